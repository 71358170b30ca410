package layout

import (
	"cmp"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// History returns the tiers less all that the points can rebuild, which it marks
// stale. They then suit the series' points as read at any earlier moment.
func (h *Head) History() []Tier {
	tiers := slices.Clone(h.Tiers)
	for i := range tiers {
		t := &tiers[i]
		kept, rebuilt := point.Never, []point.Span{point.Span{From: t.Horizon, To: point.Always.To}.Align(t.Step)}
		if !h.Expired.Empty() {
			kept = h.Expired.Align(t.Step)
		}
		t.Stale = union(append(without(rebuilt, kept), t.Stale...), kept)
		t.Blocks = slices.DeleteFunc(slices.Clone(t.Blocks), func(b Part) bool { return !b.Span.Overlaps(kept) })
	}
	return tiers
}

// AddBlock gives a tier an encoded block, where it has none.
func (e *Edit) AddBlock(step int64, span point.Span, data []byte) {
	t := e.Tier(step)
	at, _ := slices.BinarySearchFunc(t.Blocks, span.From, func(b Part, from int64) int { return cmp.Compare(b.Span.From, from) })
	t.Blocks = slices.Insert(slices.Clip(t.Blocks), at, e.newBlock(span, data))
	e.limitInline(t.Blocks)
}
