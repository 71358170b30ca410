// Package layout says how one series' settled points lie in Redis.
//
// Whatever the layout, a series is a head and some parts. The head is a string
// with the fold's commit point and a directory of the parts, each with a
// checksum. So a head is a snapshot for as long as its parts can be fetched and
// verified, and everything else (late points, deletes, retention, rollups, the
// cold tier) is written once, as edits of a head.
//
// The packed layout's parts are compressed segments, and its newest points are
// in the head. The other layouts' parts are slices, which a Driver stores.
package layout

import (
	"encoding/binary"
	"math"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

const version = 1

// Head is a series' root.
type Head struct {
	// Owner is the hash of the series' name. A series' number can pass to
	// another series; this tells a reader that it has.
	Owner uint64
	Commit
	// Parts, then Tail, hold the points in time order. Neighbours share a time
	// only under the keep policy.
	Parts []Part
	Tail  []chunk.Chunk
	// Tiers are the rollups, finest first.
	Tiers []Tier
	// Expired is where only rollups remain. Any points still there do not count.
	Expired point.Span

	nextNumber uint64
	stored     []byte
	// directoryLen is where in stored the records begin.
	directoryLen int
}

// Commit is how much of the log a head includes.
type Commit struct {
	// Folded is the last entry that is wholly included.
	Folded uint64
	// A change too large for one step is applied in order of time. Meanwhile the
	// entries up to Partial, if that is not zero, are included up to the time Through.
	Partial uint64
	Through int64
}

// NewHead returns the head of a series with no points.
func NewHead(owner uint64) Head {
	h := Head{Owner: owner, Expired: point.Never}
	h.stored = appendRecord(h.directory(), Commit{}, nil)
	return h
}

// Bytes returns the stored form.
func (h *Head) Bytes() []byte { return h.stored }

// ParseHead verifies and reads a stored head, which the result shares.
func ParseHead(data []byte) (Head, error) {
	r, err := wire.Open(data, version)
	if err != nil {
		return Head{}, err
	}
	afterVersion := len(r.Rest())
	h := Head{Owner: r.Uint64(), nextNumber: r.Uvarint(), Expired: point.Never, stored: data}
	h.Parts = readParts(&r)
	if expired := readSpans(&r); len(expired) > 0 {
		h.Expired = expired[0]
	}
	for range r.Count(len(r.Rest())) {
		h.Tiers = append(h.Tiers, Tier{Step: r.Varint(), Horizon: r.Varint(), Stale: readSpans(&r), Blocks: readParts(&r)})
	}
	h.directoryLen = 1 + afterVersion - len(r.Rest())
	for {
		h.Commit = (Commit{Folded: r.Uvarint(), Partial: r.Uvarint()})
		if h.Partial != 0 {
			h.Through = r.Varint()
		}
		if h.Tail, err = chunk.Split(h.Tail, r.Bytes()); err != nil {
			return Head{}, err
		}
		if len(r.Rest()) == 0 {
			return h, r.Err()
		}
		r.Uint32() // The last record's checksum covers this one.
	}
}

func (h *Head) directory() []byte {
	buf := binary.LittleEndian.AppendUint64(append(make([]byte, 0, 128), version), h.Owner)
	buf = appendParts(binary.AppendUvarint(buf, h.nextNumber), h.Parts)
	if h.Expired.Empty() {
		buf = appendSpans(buf, nil)
	} else {
		buf = appendSpans(buf, []point.Span{h.Expired})
	}
	buf = binary.AppendUvarint(buf, uint64(len(h.Tiers)))
	for _, t := range h.Tiers {
		buf = binary.AppendVarint(binary.AppendVarint(buf, t.Step), t.Horizon)
		buf = appendParts(appendSpans(buf, t.Stale), t.Blocks)
	}
	return buf
}

// appendRecord adds chunks to a stored head's tail. The commit point is in the
// same record, so one APPEND changes both.
func appendRecord(head []byte, commit Commit, chunks []chunk.Chunk) []byte {
	head = binary.AppendUvarint(binary.AppendUvarint(head, commit.Folded), commit.Partial)
	if commit.Partial != 0 {
		head = binary.AppendVarint(head, commit.Through)
	}
	head = binary.AppendUvarint(head, uint64(sizeOf(chunks)))
	return wire.Seal(chunk.Join(head, chunks), 0)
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
		p.Kind, p.Number, p.Span = Kind(r.Count(int(Block))), r.Uvarint(), readSpan(r, &end)
		p.Count, p.Size, p.checksum = r.Count(math.MaxInt32), r.Count(math.MaxInt32), r.Uint32()
		if p.Kind == Cold {
			p.Offset = int64(r.Uvarint())
		}
	}
	return parts
}

// Runs returns how many parts and tail chunks there are.
func (h *Head) Runs() int { return len(h.Parts) + len(h.Tail) }

// Run returns the span and count of one of them, in time order.
func (h *Head) Run(i int) (point.Span, int) {
	if i < len(h.Parts) {
		return h.Parts[i].Span, h.Parts[i].Count
	}
	c := &h.Tail[i-len(h.Parts)]
	return c.Span, c.Count
}

// Span returns the span of the points.
func (h *Head) Span() point.Span {
	if h.Runs() == 0 {
		return point.Never
	}
	first, _ := h.Run(0)
	last, _ := h.Run(h.Runs() - 1)
	return first.Hull(last)
}

// Estimate returns about how many points lie in span, and 0 only if none can.
func (h *Head) Estimate(span point.Span) int { return h.EstimateBut(span, nil) }

// EstimateBut is Estimate less the runs that skip, which may be nil, picks.
func (h *Head) EstimateBut(span point.Span, skip func(point.Span) bool) (count int) {
	for i := range h.Runs() {
		if run, n := h.Run(i); skip == nil || !skip(run) {
			count += Share(n, run, span)
		}
	}
	return count
}

// Share returns about how many of the n items spread over run lie in span.
func Share(n int, run, span point.Span) int {
	overlap := run.Intersect(span)
	if overlap.Empty() {
		return 0
	}
	return 1 + int(float64(n-1)*(float64(overlap.To-overlap.From+1)/float64(run.To-run.From+1)))
}

// Empty reports whether the series has neither points nor rollups.
func (h *Head) Empty() bool { return h.Runs() == 0 && h.RollupSpan().Empty() }

// Footprint estimates the series' bytes in Redis, from what keys and allocations
// were measured to cost.
func (h *Head) Footprint() int64 {
	if h.Empty() {
		return 0
	}
	total := 2*keyBytes + allocated(len(h.stored))
	for _, p := range h.Parts {
		total += p.Footprint()
	}
	for _, t := range h.Tiers {
		for _, b := range t.Blocks {
			total += b.Footprint()
		}
	}
	return total
}

func sizeOf(chunks []chunk.Chunk) (size int) {
	for _, c := range chunks {
		size += len(c.Bytes)
	}
	return size
}

func countOf(chunks []chunk.Chunk) (count int) {
	for _, c := range chunks {
		count += c.Count
	}
	return count
}
