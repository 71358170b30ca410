package layout

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// In a page a directory is packed. Its first byte says whether the directory follows, or the
// part that holds it. It has three sections, because a page stores equal ones once: an outline,
// which series of one age share; its inline blocks' times, which those scraped together
// share; and the series' own.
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
	packed := JoinDirectory(p.outline, p.times, p.own)
	if len(packed)-p.inline <= maxInlineEntries && len(packed) <= maxInlineDirectory {
		return packed
	}
	data := packed[1:]
	e.spilled = Part{Kind: Directory, Number: e.number(), Size: len(data), checksum: wire.Checksum(data)}
	e.Put = append(e.Put, Content{Part: e.spilled, Data: data})
	return appendParts([]byte{directorySpilled}, []Part{e.spilled})
}

// SplitDirectory cuts a packed directory into its sections. One that has spilled is all its own.
func SplitDirectory(packed []byte) (outline, times, own []byte) {
	r := wire.NewReader(packed)
	if r.Byte() != directoryInline {
		return nil, nil, packed
	}
	outline, times = r.Bytes(), r.Bytes()
	if len(outline) == 0 || r.Err() != nil {
		return nil, nil, packed
	}
	return outline, times, r.Rest()
}

// JoinDirectory undoes SplitDirectory. The result shares nothing with its sections.
func JoinDirectory(outline, times, own []byte) []byte {
	packed := make([]byte, 0, 1+2*binary.MaxVarintLen32+len(outline)+len(times)+len(own))
	if len(outline) > 0 {
		packed = wire.AppendBytes(wire.AppendBytes(append(packed, directoryInline), outline), times)
	}
	return append(packed, own...)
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
	outline, times, own []byte
	// previous is the time from which the next is counted.
	previous int64
	// inline counts the bytes of inline blocks.
	inline int
}

func (p *packer) count(n int) { p.outline = binary.AppendUvarint(p.outline, uint64(n)) }

// length never writes 0.
func (p *packer) length(d int64) {
	unit := slices.IndexFunc(timeUnits[:], func(unit int64) bool { return d%unit == 0 })
	p.outline = binary.AppendUvarint(p.outline, 1+(wire.Zigzag(d/timeUnits[unit])<<2|uint64(unit)))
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
	p.count(min(len(h.Parts), 1))
	if len(h.Parts) > 0 {
		p.own = appendParts(p.own, h.Parts)
	}
	p.spans(slices.DeleteFunc([]point.Span{h.Expired, h.Late}, point.Span.Empty), 0)
	p.count(len(h.Tiers))
	for i, t := range h.Tiers {
		horizon, end := usualTimes(t.Step)
		p.length(t.Step)
		p.time(t.Horizon, horizon)
		p.count(len(t.Blocks))
		for j, b := range t.Blocks {
			p.span(b.Span, end)
			p.block(b, i == len(h.Tiers)-1 && j == len(t.Blocks)-1)
		}
		p.spans(t.Stale, end)
	}
}

// block spares the length of the last block of all, which ends the directory.
func (p *packer) block(b Part, last bool) {
	p.count(int(b.Kind))
	if b.Kind == InlineBlock {
		if !last {
			p.own = binary.AppendUvarint(p.own, uint64(b.Size-b.shared))
		}
		p.times, p.own = append(p.times, b.inline[:b.shared]...), append(p.own, b.inline[b.shared:]...)
		p.inline += b.Size
		return
	}
	p.own = binary.AppendUvarint(binary.AppendUvarint(p.own, b.Number), uint64(b.Count))
	p.own = binary.LittleEndian.AppendUint32(binary.AppendUvarint(p.own, uint64(b.Size)), b.checksum)
}

type unpacker struct {
	outline, times, own wire.Reader
	previous            int64
}

func (u *unpacker) count() int { return u.outline.Count(len(u.outline.Rest())) }

func lengthOf(code uint64) int64 { return wire.Unzigzag((code-1)>>2) * timeUnits[(code-1)&3] }

func (u *unpacker) time(usual int64) int64 {
	code := u.outline.Uvarint()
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
	u.outline, u.times = wire.NewReader(u.own.Bytes()), wire.NewReader(u.own.Bytes())
	if u.outline.Count(1) == 1 {
		h.Parts = readParts(&u.own)
	}
	spans := append(u.spans(0), point.Never, point.Never)
	h.Expired, h.Late = spans[0], spans[1]
	for left := u.count(); left > 0; left-- {
		t := Tier{Step: lengthOf(u.outline.Uvarint())}
		if t.Step <= 0 {
			return wire.ErrMalformed
		}
		horizon, end := usualTimes(t.Step)
		t.Horizon, t.Blocks = u.time(horizon), make([]Part, u.count())
		for i := range t.Blocks {
			t.Blocks[i] = u.block(u.span(end), left == 1 && i == len(t.Blocks)-1)
		}
		t.Stale = u.spans(end)
		h.Tiers = append(h.Tiers, t)
	}
	return cmp.Or(u.outline.Close(), u.times.Close(), u.own.Close())
}

func (u *unpacker) block(span point.Span, last bool) Part {
	b := Part{Kind: Kind(u.outline.Count(int(InlineBlock))), Span: span}
	if b.Kind != InlineBlock {
		b.Number, b.Count, b.Size, b.checksum = u.own.Uvarint(), u.own.Count(math.MaxInt32), u.own.Count(math.MaxInt32), u.own.Uint32()
		return b
	}
	header, err := bucket.ReadHeader(u.times.Rest())
	if err != nil {
		u.times.Fail()
	}
	size := len(u.own.Rest())
	if !last {
		size = u.own.Count(size)
	}
	b.inline, b.shared = string(u.times.Take(header.Shared))+string(u.own.Take(size)), header.Shared
	b.Count, b.Size = header.Buckets, len(b.inline)
	return b
}
