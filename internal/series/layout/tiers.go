package layout

import (
	"cmp"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Rollups are a cache of the points that can outlive them. The fold only notes
// which buckets a change makes stale, in the step that applies it; a reader takes
// those from finer data, and the roller rebuilds them later. So an open bucket, a
// point out of order, a delete and a tier added later are all the same thing.

// Tier is one series' summaries at one step. Each tier's step is a multiple of
// the finer ones'.
type Tier struct {
	Step int64
	// Horizon is the time before which the tier's buckets have expired.
	Horizon int64
	// Stale is whole buckets for which Blocks do not hold. The spans are in order
	// and apart, and the last runs to the end of time.
	Stale  []point.Span
	Blocks []Part
}

// Beyond this, neighbouring stale spans are joined.
const maxStaleSpans = 32

// Tier returns the tier of a step, or nil.
func (h *Head) Tier(step int64) *Tier {
	if i := slices.IndexFunc(h.Tiers, func(t Tier) bool { return t.Step == step }); i >= 0 {
		return &h.Tiers[i]
	}
	return nil
}

// Span returns the span of the tier's summaries, stale ones included.
func (t *Tier) Span() point.Span {
	if len(t.Blocks) == 0 {
		return point.Never
	}
	return point.Span{From: max(t.Blocks[0].Span.From, t.Horizon), To: t.Blocks[len(t.Blocks)-1].Span.To}
}

// Estimate returns about how many of the tier's summaries lie in span.
func (t *Tier) Estimate(span point.Span) (count int) {
	for _, b := range t.Blocks {
		count += Share(b.Count, b.Span, span)
	}
	return count
}

// RollupSpan returns the span of all tiers' summaries.
func (h *Head) RollupSpan() point.Span {
	span := point.Never
	for i := range h.Tiers {
		span = span.Hull(h.Tiers[i].Span())
	}
	return span
}

// MarkStale notes the buckets that a change touches, other than by late points. It
// shares nothing with copies of the head.
func (h *Head) MarkStale(c point.Change) {
	h.Tiers, c = slices.Clone(h.Tiers), c.Without(h.Expired)
	for i := range h.Tiers {
		t := &h.Tiers[i]
		open := t.Stale[len(t.Stale)-1].From
		var added []point.Span
		for _, d := range c.Deleted {
			added = append(added, d.Align(t.Step))
		}
		for _, p := range c.Points[:c.CountBefore(open)] {
			if n := len(added); n == 0 || !added[n-1].Has(p.Time) {
				added = append(added, point.Span{From: p.Time, To: p.Time}.Align(t.Step))
			}
		}
		if len(added) > 0 {
			t.Stale = union(append(added, t.Stale...), h.Expired)
		}
	}
}

// union sorts and joins spans. If they are too many it also closes gaps, but none
// that reaches into keep, where a stale bucket could never be rebuilt.
func union(spans []point.Span, keep point.Span) []point.Span {
	slices.SortFunc(spans, func(a, b point.Span) int { return cmp.Compare(a.From, b.From) })
	for reach := int64(0); ; reach = 4*reach + 1e6 {
		joined := spans[:1]
		for _, s := range spans[1:] {
			last := &joined[len(joined)-1]
			if gap := (point.Span{From: last.To + 1, To: s.From - 1}); gap.Empty() || gap.To-gap.From < reach && !gap.Overlaps(keep) {
				last.To = max(last.To, s.To)
			} else {
				joined = append(joined, s)
			}
		}
		spans = joined
		if len(spans) <= maxStaleSpans || reach > point.Always.To-point.Always.From {
			return spans
		}
	}
}

// without returns ordered spans less the times in cut.
func without(spans []point.Span, cut point.Span) (rest []point.Span) {
	for _, s := range spans {
		if !s.Overlaps(cut) {
			rest = append(rest, s)
			continue
		}
		if s.From < cut.From {
			rest = append(rest, point.Span{From: s.From, To: cut.From - 1})
		}
		if s.To > cut.To {
			rest = append(rest, point.Span{From: cut.To + 1, To: s.To})
		}
	}
	return rest
}

// valid returns the whole buckets within span that the tier can answer for.
func (t *Tier) valid(span point.Span) []point.Span {
	whole := wholeBuckets(point.Span{From: max(span.From, t.Horizon), To: span.To}, t.Step)
	if whole.Empty() {
		return nil
	}
	valid := []point.Span{whole}
	for _, stale := range t.Stale {
		valid = without(valid, stale)
	}
	return valid
}

// Piece is a span to be read from one source.
type Piece struct {
	Span point.Span
	// Tier is nil for the points themselves.
	Tier *Tier
}

// Pieces divides span, in order, among the coarsest usable tiers that can answer
// for it, and the points. If there is a time that only an unusable tier still
// knows of, it also returns the first such piece.
func (h *Head) Pieces(span point.Span, usable func(*Tier) bool) (pieces []Piece, unanswerable *Piece) {
	open := []point.Span{span}
	for i := range slices.Backward(h.Tiers) {
		if t := &h.Tiers[i]; usable(t) {
			for _, s := range open {
				for _, valid := range t.valid(s) {
					pieces, open = append(pieces, Piece{valid, t}), without(open, valid)
				}
			}
		}
	}
	for _, s := range open {
		for i := 0; i < len(h.Tiers) && unanswerable == nil; i++ {
			if known := h.onlyIn(&h.Tiers[i], s); !known.Empty() {
				unanswerable = &Piece{known, &h.Tiers[i]}
			}
		}
		pieces = append(pieces, Piece{Span: s})
	}
	slices.SortFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.Span.From, b.Span.From) })
	return pieces, unanswerable
}

// PiecesUpTo is Pieces for a reader that will take an estimate. It uses the tiers
// of at most step and, where that leaves expired times, the finest that remains.
// For those it reaches beyond span, as far as within, to whole buckets. lost is the
// expired times that no such bucket covers.
func (h *Head) PiecesUpTo(step int64, span, within point.Span) (pieces []Piece, lost point.Span) {
	pieces, _ = h.Pieces(span, func(t *Tier) bool { return t.Step <= step })
	var open []point.Span
	pieces = slices.DeleteFunc(pieces, func(p Piece) bool {
		if p.Tier == nil {
			open = append(open, p.Span)
		}
		return p.Tier == nil
	})
	for i := range h.Tiers {
		t := &h.Tiers[i]
		for _, s := range open {
			if !s.Overlaps(h.Expired) {
				continue
			}
			room, wanted := s, s.Intersect(h.Expired).Align(t.Step)
			if s.From == span.From {
				room.From = within.From
			}
			if s.To == span.To {
				room.To = within.To
			}
			for _, valid := range t.valid(wanted.Intersect(room)) {
				if valid.Overlaps(s) {
					pieces, open = append(pieces, Piece{valid, t}), without(open, valid)
				}
			}
		}
	}
	lost = point.Never
	for _, s := range open {
		pieces, lost = append(pieces, Piece{Span: s}), lost.Hull(h.RolledUp(s))
	}
	slices.SortFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.Span.From, b.Span.From) })
	return pieces, lost
}

// onlyIn returns the hull of the times in span for which a tier has data and the
// points have expired.
func (h *Head) onlyIn(t *Tier, span point.Span) point.Span {
	hull := point.Never
	span = span.Intersect(h.Expired)
	if span.Empty() {
		return hull
	}
	for _, valid := range t.valid(span.Align(t.Step)) {
		for _, b := range t.Blocks {
			if known := b.Span.Intersect(valid).Intersect(span); !known.Empty() {
				hull = hull.Hull(known)
			}
		}
	}
	return hull
}

// OnlyInTiers divides the times in span that only rollups know of among the finest tiers that
// remain for them.
func (h *Head) OnlyInTiers(span point.Span) (pieces []Piece) {
	open := []point.Span{span}
	for i := range h.Tiers {
		t := &h.Tiers[i]
		for _, s := range open {
			if known := h.onlyIn(t, s); !known.Empty() {
				pieces = append(pieces, Piece{known, t})
			}
		}
		for _, valid := range t.valid(span.Align(t.Step)) {
			open = without(open, valid)
		}
	}
	return pieces
}

// RolledUp returns the hull of the times in span that only rollups know of.
func (h *Head) RolledUp(span point.Span) point.Span {
	hull := point.Never
	for i := range h.Tiers {
		hull = hull.Hull(h.onlyIn(&h.Tiers[i], span))
	}
	return hull
}

// Splits returns a tier that has a bucket which deleting span would cut in two,
// and which no finer data could rebuild.
func (h *Head) Splits(span point.Span) *Piece {
	for _, edge := range []int64{span.From, span.To + 1} {
		whole := func(t *Tier) bool { return edge%t.Step == 0 }
		for i := range h.Tiers {
			if t := &h.Tiers[i]; !whole(t) {
				around := point.Span{From: edge, To: edge}.Align(t.Step)
				if _, lost := h.Pieces(around, whole); lost != nil {
					return lost
				}
			}
		}
	}
	return nil
}

// wholeBuckets returns the part of span that is whole buckets of a step.
func wholeBuckets(span point.Span, step int64) point.Span {
	if span.Empty() {
		return span
	}
	return point.Span{From: point.Floor(span.From+step-1, step), To: point.Floor(span.To+1, step) - 1}
}
