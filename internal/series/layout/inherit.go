package layout

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file is how rollups that have outlived their points go from one series to another.

// HistoryBlocks returns those of a tier's blocks that have buckets of expired times.
func (h *Head) HistoryBlocks(t *Tier) []Part {
	expired := wholeBuckets(h.Expired, t.Step)
	return slices.DeleteFunc(slices.Clone(t.Blocks), func(b Part) bool { return !b.Span.Overlaps(expired) })
}

// Answers reports whether the tier's bucket at start is up to date, and lies within span.
func (t *Tier) Answers(start int64, span point.Span) bool {
	one := point.Span{From: start, To: start + t.Step - 1}
	return start >= t.Horizon && span.Covers(one) && !slices.ContainsFunc(t.Stale, one.Overlaps)
}

// Widen makes the times in span expired too. The head must have no leftovers. Its points
// there become late ones, so the buckets that include them become stale.
func (e *Edit) Widen(span point.Span) {
	expired := e.Expired.Hull(span)
	for i := range e.Tiers {
		e.markStale(&e.Tiers[i], without([]point.Span{expired}, e.Expired))
	}
	e.Expired = expired
	e.NoteNoLeftovers()
}

func (e *Edit) markStale(t *Tier, spans []point.Span) {
	stale := slices.Clone(t.Stale)
	for _, s := range spans {
		stale = append(stale, s.Align(t.Step))
	}
	t.Stale = union(stale, e.Expired)
}

// OpenTier makes a tier's buckets in span count as they are, from a horizon on, so
// that blocks can be added there. It adds the tier if need be.
func (e *Edit) OpenTier(step, horizon int64, span point.Span) {
	horizon = point.Floor(horizon, step)
	if e.Tier(step) == nil {
		e.AddTier(step)
		e.Tier(step).Horizon = horizon
	}
	t := e.Tier(step)
	t.Horizon, t.Stale = max(t.Horizon, horizon), without(t.Stale, wholeBuckets(span, step))
}

// SwapBlocks is ReplaceBlocks that leaves stale what was.
func (e *Edit) SwapBlocks(step int64, span point.Span, blocks []bucket.Block) {
	stale := e.Tier(step).Stale
	e.ReplaceBlocks(step, span, blocks)
	e.Tier(step).Stale = stale
}

// GiveUpBlocks removes a tier's blocks in span. What they had of times that have not
// expired is left to be built again.
func (e *Edit) GiveUpBlocks(step int64, span point.Span) {
	e.SwapBlocks(step, span, nil)
	e.markStale(e.Tier(step), without([]point.Span{span}, wholeBuckets(e.Expired, step)))
}

// ForgetExpired is for a head whose history has left. Its late points become ordinary ones.
func (e *Edit) ForgetExpired() {
	if !e.Expired.Empty() {
		e.MarkStale(point.Change{Deleted: []point.Span{e.Expired}})
		e.Expired, e.Late = point.Never, point.Never
	}
}

// MarkUnbuilt follows the addition of a step's buckets in span, which came from the tiers
// of source. It makes stale the coarser buckets that those tiers do not bring.
func (e *Edit) MarkUnbuilt(step int64, span point.Span, source *Head) {
	for i := range e.Tiers {
		t := &e.Tiers[i]
		if t.Step == step || t.Step%step != 0 || span.To < t.Horizon {
			continue
		}
		buckets := point.Span{From: max(span.From, t.Horizon), To: span.To}.Align(t.Step)
		unbuilt := []point.Span{buckets}
		if theirs := source.Tier(t.Step); theirs != nil {
			for _, valid := range theirs.valid(buckets.Intersect(source.Expired)) {
				unbuilt = without(unbuilt, valid)
			}
		}
		e.markStale(t, unbuilt)
	}
}

// ColdThrough returns the end of the cold parts with which the series starts, or Nothing.
func (h *Head) ColdThrough() int64 {
	through := Nothing
	for i := 0; i < len(h.Parts) && h.Parts[i].Kind == Cold; i++ {
		through = h.Parts[i].Span.To
	}
	return through
}

// TakesCold reports whether cold parts for span can go straight after the series' own.
func (h *Head) TakesCold(span point.Span) bool {
	through := h.ColdThrough()
	return through < span.From && !span.Overlaps(h.Expired) && h.Estimate(point.Span{From: through + 1, To: span.To}) == 0
}
