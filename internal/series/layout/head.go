// Package layout says how one series' settled points lie in Redis.
//
// Whatever the layout, a series is a head and some parts. The head has the fold's
// commit point and a directory of the parts, each with a checksum. So a head is a
// snapshot for as long as its parts can be fetched and verified, and everything else
// (late points, deletes, retention, rollups, the cold tier) is written once, as edits
// of a head.
//
// In the packed layout, the head also has a tail of the newest points, and lives in a
// page with its neighbours. Most series are only a tail. A long one has parts as well,
// which are compressed segments. The other layouts' parts are slices, which a Driver stores.
package layout

import (
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Head is a series' root.
type Head struct {
	Commit
	// Parts, then Tail, hold the points in time order. Neighbours share a time
	// only under the keep policy.
	Parts []Part
	Tail  []chunk.Chunk
	// Tiers are the rollups, finest first.
	Tiers []Tier
	// Expired is where the rollups have replaced the points. Late is the part of it in which
	// points count all the same, since they came afterwards.
	Expired, Late point.Span
	// NextNumber is past those of all parts that the series has had.
	NextNumber uint64

	// spilled is the part that holds the directory, if that is long.
	spilled Part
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
func NewHead() Head { return Head{Expired: point.Never, Late: point.Never} }

// Nothing is the Latest of a head that has none.
var Nothing = point.Always.From - 1

// Latest returns the last time of which the head says anything. A later point changes
// only its tail, and a reader of later times does not need it. A tier's blocks say nothing
// within its last stale span, so a bucket that is still filling does not count.
func (h *Head) Latest() int64 {
	latest := max(Nothing, h.Span().To, h.Expired.To)
	for _, t := range h.Tiers {
		// Even a tier that is stale throughout must be read, to be rolled or removed.
		latest = max(latest, point.Always.From, t.Stale[len(t.Stale)-1].From-1)
	}
	return latest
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

// Footprint estimates the bytes that the series' parts take in Redis.
func (h *Head) Footprint() (total int64) {
	if h.spilled.Size > 0 {
		total = h.spilled.Footprint()
	}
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
		size += c.Size()
	}
	return size
}

func countOf(chunks []chunk.Chunk) (count int) {
	for _, c := range chunks {
		count += c.Count
	}
	return count
}
