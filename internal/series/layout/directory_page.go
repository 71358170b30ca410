package layout

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// In a page a directory is packed. Its first byte says whether the directory follows, or the
// part that holds it. All that depends only on times comes first, because series that
// were scraped together have the same, and a page stores that once.
const (
	directoryInline byte = iota
	directorySpilled

	// These keep a page small, however long its series are. The first leaves out inline blocks.
	maxInlineEntries   = 1 << 10
	maxInlineDirectory = 12 << 10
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
	var p packer
	p.head(&e.Head)
	packed := append(wire.AppendBytes([]byte{directoryInline}, p.shared), p.own...)
	if len(packed)-p.inline <= maxInlineEntries && len(packed) <= maxInlineDirectory {
		return packed
	}
	data := packed[1:]
	e.spilled = Part{Kind: Directory, Number: e.number(), Size: len(data), checksum: wire.Checksum(data)}
	e.Put = append(e.Put, Content{Part: e.spilled, Data: data})
	return appendParts([]byte{directorySpilled}, []Part{e.spilled})
}

// SplitDirectory cuts a packed directory into what its neighbours may share, and the rest.
func SplitDirectory(packed []byte) (shared, own []byte) {
	r := wire.NewReader(packed)
	if r.Byte() != directoryInline || len(r.Bytes()) == 0 {
		return nil, packed
	}
	return packed[:len(packed)-len(r.Rest())], r.Rest()
}

// Unpack returns the head of a packed directory and a tail. If [Head.Spilled] then
// names a part, the head is not whole until [Head.ReadSpilled] has had that.
func Unpack(packed []byte, tail []chunk.Chunk, commit Commit) (Head, error) {
	h := Head{Commit: commit, Tail: tail, Expired: point.Never, Late: point.Never}
	if len(packed) == 0 {
		return h, nil
	}
	if packed[0] == directoryInline {
		err := h.unpack(packed[1:])
		return h, err
	}
	r := wire.NewReader(packed[1:])
	parts := readParts(&r)
	if packed[0] != directorySpilled || len(parts) != 1 || parts[0].Size == 0 {
		return h, wire.ErrMalformed
	}
	h.spilled = parts[0]
	return h, r.Close()
}

// Spilled returns the part that holds the head's directory, if one does.
func (h *Head) Spilled() (Part, bool) { return h.spilled, h.spilled.Size > 0 }

// ReadSpilled takes the directory from that part's content. A bad one gives a *PartError.
func (h *Head) ReadSpilled(c *Content) error {
	if err := c.Verify(); err != nil {
		return err
	}
	return c.blame(h.unpack(c.Data))
}

// timeUnits are those in which a packed directory may give a length of time.
var timeUnits = [4]int64{3600e6, 60e6, 1e6, 1}

// usualTimes returns the horizon of a tier that has lost nothing, and the end of its last stale span.
func usualTimes(step int64) (horizon, end int64) {
	all := point.Always.Align(step)
	return all.From, all.To + 1
}

type packer struct {
	shared, own []byte
	// previous is the time from which the next is counted.
	previous int64
	// inline counts the bytes of inline blocks.
	inline int
}

func (p *packer) count(n int) { p.shared = binary.AppendUvarint(p.shared, uint64(n)) }

// length never writes 0.
func (p *packer) length(d int64) {
	unit := slices.IndexFunc(timeUnits[:], func(unit int64) bool { return d%unit == 0 })
	p.shared = binary.AppendUvarint(p.shared, 1+(wire.Zigzag(d/timeUnits[unit])<<2|uint64(unit)))
}

func (p *packer) time(t, usual int64) {
	if t == usual {
		p.count(0)
		return
	}
	p.length(t - p.previous)
	p.previous = t
}

func (p *packer) span(s point.Span, usualEnd int64) {
	p.time(s.From, p.previous)
	p.time(s.To+1, usualEnd)
}

func (p *packer) spans(spans []point.Span, usualEnd int64) {
	p.count(len(spans))
	for _, s := range spans {
		p.span(s, usualEnd)
	}
}

func (p *packer) head(h *Head) {
	p.own = appendParts(p.own, h.Parts)
	p.spans(slices.DeleteFunc([]point.Span{h.Expired, h.Late}, point.Span.Empty), 0)
	p.count(len(h.Tiers))
	for _, t := range h.Tiers {
		horizon, end := usualTimes(t.Step)
		p.length(t.Step)
		p.time(t.Horizon, horizon)
		p.count(len(t.Blocks))
		for _, b := range t.Blocks {
			p.span(b.Span, end)
			p.block(b)
		}
		p.spans(t.Stale, end)
	}
}

func (p *packer) block(b Part) {
	p.count(int(b.Kind))
	if b.Kind == InlineBlock {
		p.shared, p.own = wire.AppendBytes(p.shared, b.inline[:b.shared]), wire.AppendBytes(p.own, b.inline[b.shared:])
		p.inline += b.Size
		return
	}
	p.own = binary.AppendUvarint(binary.AppendUvarint(p.own, b.Number), uint64(b.Count))
	p.own = binary.LittleEndian.AppendUint32(binary.AppendUvarint(p.own, uint64(b.Size)), b.checksum)
}

type unpacker struct {
	shared, own wire.Reader
	previous    int64
}

func (u *unpacker) count() int { return u.shared.Count(len(u.shared.Rest())) }

func lengthOf(code uint64) int64 { return wire.Unzigzag((code-1)>>2) * timeUnits[(code-1)&3] }

func (u *unpacker) time(usual int64) int64 {
	code := u.shared.Uvarint()
	if code == 0 {
		return usual
	}
	u.previous += lengthOf(code)
	return u.previous
}

func (u *unpacker) span(usualEnd int64) point.Span {
	from := u.time(u.previous)
	return point.Span{From: from, To: u.time(usualEnd) - 1}
}

func (u *unpacker) spans(usualEnd int64) (spans []point.Span) {
	for range u.count() {
		spans = append(spans, u.span(usualEnd))
	}
	return spans
}

func (h *Head) unpack(data []byte) error {
	u := unpacker{own: wire.NewReader(data)}
	u.shared = wire.NewReader(u.own.Bytes())
	h.Parts = readParts(&u.own)
	spans := append(u.spans(0), point.Never, point.Never)
	h.Expired, h.Late = spans[0], spans[1]
	for range u.count() {
		t := Tier{Step: lengthOf(u.shared.Uvarint())}
		if t.Step <= 0 {
			return wire.ErrMalformed
		}
		horizon, end := usualTimes(t.Step)
		t.Horizon, t.Blocks = u.time(horizon), make([]Part, u.count())
		for i := range t.Blocks {
			t.Blocks[i] = u.block(u.span(end))
		}
		t.Stale = u.spans(end)
		h.Tiers = append(h.Tiers, t)
	}
	if err := u.shared.Close(); err != nil {
		return err
	}
	return u.own.Close()
}

func (u *unpacker) block(span point.Span) Part {
	b := Part{Kind: Kind(u.shared.Count(int(InlineBlock))), Span: span}
	if b.Kind != InlineBlock {
		b.Number, b.Count, b.Size, b.checksum = u.own.Uvarint(), u.own.Count(math.MaxInt32), u.own.Count(math.MaxInt32), u.own.Uint32()
		return b
	}
	shared := u.shared.Bytes()
	header, err := bucket.ReadHeader(shared)
	if err != nil {
		u.shared.Fail()
	}
	b.inline, b.shared = string(shared)+string(u.own.Bytes()), len(shared)
	b.Count, b.Size = header.Buckets, len(b.inline)
	return b
}
