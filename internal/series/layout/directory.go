package layout

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A directory is a head without its commit point and its tail. In a page it is packed:
// its first byte says whether the directory follows, or the part that holds it.
const (
	directoryInline byte = iota
	directorySpilled

	// This keeps a page small, however long its series are.
	maxInlineDirectory = 1 << 10
)

// PackDirectory ends an edit of a head that is kept in a page. It returns nil for a
// series that is only a tail. A long directory becomes a part, so Put and Drop may grow.
func (e *Edit) PackDirectory() []byte {
	if e.spilled.Size > 0 {
		e.Drop, e.spilled = append(e.Drop, e.spilled), Part{}
	}
	if len(e.Parts) == 0 && len(e.Tiers) == 0 && e.Expired.Empty() {
		return nil
	}
	packed := e.appendDirectory([]byte{directoryInline})
	if len(packed) <= maxInlineDirectory {
		return packed
	}
	data := packed[1:]
	e.spilled = Part{Kind: Directory, Number: e.number(), Size: len(data), checksum: wire.Checksum(data)}
	e.Put = append(e.Put, Content{Part: e.spilled, Data: data})
	return appendParts([]byte{directorySpilled}, []Part{e.spilled})
}

// Unpack returns the head of a packed directory and a tail. If [Head.Spilled] then
// names a part, the head is not whole until [Head.ReadSpilled] has had that.
func Unpack(packed []byte, tail []chunk.Chunk, commit Commit) (Head, error) {
	h := Head{Commit: commit, Tail: tail, Expired: point.Never, Late: point.Never}
	if len(packed) == 0 {
		return h, nil
	}
	r := wire.NewReader(packed)
	switch r.Byte() {
	case directoryInline:
		h.readDirectory(&r)
	case directorySpilled:
		if parts := readParts(&r); len(parts) == 1 && parts[0].Size > 0 {
			h.spilled = parts[0]
		} else {
			r.Fail()
		}
	default:
		r.Fail()
	}
	return h, r.Close()
}

// Spilled returns the part that holds the head's directory, if one does.
func (h *Head) Spilled() (Part, bool) { return h.spilled, h.spilled.Size > 0 }

// ReadSpilled takes the directory from that part's content. A bad one gives a *PartError.
func (h *Head) ReadSpilled(c *Content) error {
	if err := c.Verify(); err != nil {
		return err
	}
	r := wire.NewReader(c.Data)
	h.readDirectory(&r)
	return c.blame(r.Close())
}

func (h *Head) appendDirectory(buf []byte) []byte {
	buf = appendParts(buf, h.Parts)
	buf = appendSpans(buf, slices.DeleteFunc([]point.Span{h.Expired, h.Late}, point.Span.Empty))
	buf = binary.AppendUvarint(buf, uint64(len(h.Tiers)))
	for _, t := range h.Tiers {
		buf = binary.AppendVarint(binary.AppendVarint(buf, t.Step), t.Horizon)
		buf = appendParts(appendSpans(buf, t.Stale), t.Blocks)
	}
	return buf
}

func (h *Head) readDirectory(r *wire.Reader) {
	h.Parts = readParts(r)
	spans := append(readSpans(r), point.Never, point.Never)
	h.Expired, h.Late = spans[0], spans[1]
	for range r.Count(len(r.Rest())) {
		h.Tiers = append(h.Tiers, Tier{Step: r.Varint(), Horizon: r.Varint(), Stale: readSpans(r), Blocks: readParts(r)})
	}
}

// A span is stored as its distance from the end of the one before, and its length.
func appendSpan(buf []byte, s point.Span, end *int64) []byte {
	buf = binary.AppendUvarint(binary.AppendVarint(buf, s.From-*end), uint64(s.To-s.From))
	*end = s.To
	return buf
}

func readSpan(r *wire.Reader, end *int64) point.Span {
	from := *end + r.Varint()
	*end = from + int64(r.Uvarint())
	return point.Span{From: from, To: *end}
}

func appendSpans(buf []byte, spans []point.Span) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(spans)))
	var end int64
	for _, s := range spans {
		buf = appendSpan(buf, s, &end)
	}
	return buf
}

func readSpans(r *wire.Reader) (spans []point.Span) {
	var end int64
	for range r.Count(len(r.Rest())) {
		spans = append(spans, readSpan(r, &end))
	}
	return spans
}

func appendParts(buf []byte, parts []Part) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(parts)))
	var end int64
	for _, p := range parts {
		buf = appendSpan(binary.AppendUvarint(append(buf, byte(p.Kind)), p.Number), p.Span, &end)
		buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(p.Count)), uint64(p.Size))
		buf = binary.LittleEndian.AppendUint32(buf, p.checksum)
		if p.Kind == Cold {
			buf = binary.AppendUvarint(buf, uint64(p.Offset))
		}
	}
	return buf
}

func readParts(r *wire.Reader) []Part {
	parts := make([]Part, r.Count(len(r.Rest())))
	var end int64
	for i := range parts {
		p := &parts[i]
		p.Kind, p.Number, p.Span = Kind(r.Count(int(Directory))), r.Uvarint(), readSpan(r, &end)
		p.Count, p.Size, p.checksum = r.Count(math.MaxInt32), r.Count(math.MaxInt32), r.Uint32()
		if p.Kind == Cold {
			p.Offset = int64(r.Uvarint())
		}
	}
	return parts
}
