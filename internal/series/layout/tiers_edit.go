package layout

import (
	"cmp"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// AddTier adds a tier in which everything is stale.
func (h *Head) AddTier(step int64) {
	h.Tiers = append(slices.Clip(h.Tiers), Tier{Step: step, Horizon: h.reach(step), Stale: []point.Span{point.Always.Align(step)}})
	slices.SortFunc(h.Tiers, func(a, b Tier) int { return cmp.Compare(a.Step, b.Step) })
}

// reach returns how far back a tier can be built: as far as the points go, or a
// finer tier.
func (h *Head) reach(step int64) int64 {
	known, coarsest := h.Expired.To+1, true
	for _, t := range h.Tiers {
		if t.Step < step && step%t.Step == 0 {
			known = min(known, t.Horizon)
		}
		coarsest = coarsest && t.Step <= step
	}
	// A first bucket that lacks its start is all there is, unless a coarser tier has more.
	known = max(known, point.Always.From)
	if !coarsest && known > point.Always.From {
		known += step - 1
	}
	return point.Floor(known, step)
}

// ExtendTier moves a tier's horizon back towards wanted, as far as it can be built.
// That matters once the tier is to be kept for longer.
func (e *Edit) ExtendTier(step, wanted int64) {
	t := e.Tier(step)
	horizon := point.Floor(wanted, step)
	if !e.goesBackFurthest(t) {
		horizon = max(horizon, e.reach(step))
	}
	if horizon < t.Horizon {
		t.Stale = union(append(slices.Clone(t.Stale), point.Span{From: horizon, To: t.Horizon - 1}), e.Expired)
		t.Horizon = horizon
	}
}

// NextRoll returns the span for which a tier's blocks should next be rebuilt: its
// first stale buckets that can have data, and the blocks that they belong in. It
// is empty if the tier is up to date. open tells a block that may still grow.
func (h *Head) NextRoll(step int64, open func(Part) bool) point.Span {
	t, data := h.Tier(step), h.sourceSpan(step)
	if data.Empty() {
		return point.Never
	}
	span := point.Span{From: t.Stale[0].From, To: min(t.Stale[0].To, data.Align(step).To)}
	replaced := 0
	for i, b := range t.Blocks {
		lastBefore := b.Span.To < span.From && (i+1 == len(t.Blocks) || t.Blocks[i+1].Span.From > span.From)
		if span.Empty() || !b.Span.Overlaps(span) && (!lastBefore || !open(b)) {
			continue
		}
		span, replaced = span.Hull(b.Span), replaced+1
		if replaced == portionRemovals {
			span.To = b.Span.To
		}
	}
	return span
}

// sourceSpan returns a span that ends with the last data from which a tier can be built.
func (h *Head) sourceSpan(step int64) point.Span {
	data := h.Span()
	for _, source := range h.Tiers {
		if n := len(source.Blocks); n > 0 && step%source.Step == 0 {
			data = data.Hull(source.Blocks[n-1].Span)
		}
	}
	return data
}

// ReplaceBlocks makes blocks the tier's summaries for a span of whole buckets,
// which no old block crosses the edge of.
func (e *Edit) ReplaceBlocks(step int64, span point.Span, blocks []bucket.Block) {
	t := e.Tier(step)
	kept := make([]Part, 0, len(t.Blocks)+len(blocks))
	for _, b := range t.Blocks {
		if b.Span.Overlaps(span) {
			e.dropBlock(b)
		} else {
			kept = append(kept, b)
		}
	}
	for _, b := range blocks {
		kept = append(kept, e.newBlock(b.Span, b.Data))
	}
	slices.SortFunc(kept, func(a, b Part) int { return cmp.Compare(a.Span.From, b.Span.From) })
	e.limitInline(kept)
	end := t.Stale[len(t.Stale)-1].To
	t.Blocks, t.Stale = kept, without(t.Stale, span)
	if len(t.Stale) == 0 || t.Stale[len(t.Stale)-1].To != end {
		t.Stale = append(t.Stale, point.Span{From: end + 1, To: end + step}) // The last bucket of all was rolled.
	}
}

// ExpireTier moves a tier's horizon up and drops some of the blocks before it.
// It reports whether none of those is left.
func (e *Edit) ExpireTier(step, horizon int64) (done bool) {
	t := e.Tier(step)
	if len(t.Blocks) > 0 && t.Blocks[0].Span.From < horizon {
		t.Horizon = max(t.Horizon, horizon)
	}
	for n := 0; len(t.Blocks) > 0 && t.Blocks[0].Span.To < horizon; n++ {
		if n == portionRemovals {
			return false
		}
		e.dropBlock(t.Blocks[0])
		t.Blocks = t.Blocks[1:]
	}
	return true
}

// RemoveTier drops some of a tier's blocks, and with the last of them the tier.
func (e *Edit) RemoveTier(step int64) (done bool) {
	done = e.ExpireTier(step, point.Always.Align(step).To+1)
	if done {
		e.Tiers = slices.DeleteFunc(e.Tiers, func(t Tier) bool { return t.Step == step })
	}
	return done
}

// Expire makes leftovers of the points in span that are not late, if the tiers of the given
// steps all have them. The head must have no leftovers yet.
func (e *Edit) Expire(span point.Span, steps []int64) {
	tiers, expired := slices.Clone(e.Tiers), span.Hull(e.Expired)
	for i := range tiers {
		if t := &tiers[i]; slices.Contains(steps, t.Step) {
			// After an idle series' last point there is nothing to roll, and now never will be.
			idle := expired
			if data := e.sourceSpan(t.Step); !data.Empty() {
				idle.From = data.Align(t.Step).To + 1
			}
			t.Stale = without(t.Stale, idle)
			if slices.ContainsFunc(t.Stale, expired.Overlaps) {
				return
			}
		}
	}
	// Points between span and the times that have expired are to be kept, so they become late ones.
	if kept := (point.Span{From: span.To + 1, To: e.Expired.From - 1}); !e.Expired.Empty() && e.Estimate(kept) > 0 {
		if e.Splits(kept) != nil {
			return
		}
		for i := range tiers {
			tiers[i].Stale = union(append([]point.Span{kept.Align(tiers[i].Step)}, tiers[i].Stale...), expired)
		}
		e.Late = e.Late.Hull(kept)
	}
	e.Tiers, e.Expired = tiers, expired
}
