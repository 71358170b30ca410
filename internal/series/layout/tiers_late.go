package layout

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// A late point is one whose time has expired. It is stored like any other, and
// these hold within a head's Expired:
//
//  1. No tier includes a point that lies in Late. A reader adds it to the tier's bucket.
//  2. Every tier includes the other points, the leftovers. They do not count, and only
//     await their removal.
//  3. The edit that puts late points into the tiers takes their times out of Late.

// Leftovers returns where the head may still hold points that have expired.
func (h *Head) Leftovers() []point.Span {
	if h.Expired.Empty() {
		return nil
	}
	return slices.DeleteFunc(h.ExpiredBut(h.Late), func(s point.Span) bool { return h.Estimate(s) == 0 })
}

// ExpiredBut returns the expired times outside span.
func (h *Head) ExpiredBut(span point.Span) []point.Span {
	return without([]point.Span{h.Expired.Intersect(point.Always)}, span)
}

// NoteNoLeftovers makes whatever points remain at expired times late ones.
func (h *Head) NoteNoLeftovers() {
	h.Late = point.Never
	if h.Estimate(h.Expired) > 0 {
		h.Late = h.Expired
	}
}

// BringsLate reports whether a change has late points. A delete of all the expired
// times opens them again, so the points that follow it are not late.
func (h *Head) BringsLate(c point.Change) bool {
	return !h.Expired.Empty() && len(c.Within(h.Expired).Points) > 0 && !c.Erases(h.Expired)
}

// Receive readies the head for a change. If that brings late points, the leftovers
// must be removed before it.
func (h *Head) Receive(c point.Change) {
	if h.BringsLate(c) {
		h.Late = h.Expired
	} else if c.Erases(h.Expired) {
		h.Expired, h.Late = point.Never, point.Never
	}
}

// LateSpan returns a span that has all the stored late points.
func (h *Head) LateSpan() point.Span {
	hull := point.Never
	for i := 0; !h.Late.Empty() && i < h.Runs(); i++ {
		if run, _ := h.Run(i); run.Overlaps(h.Late) {
			hull = hull.Hull(run.Intersect(h.Late))
		}
	}
	return hull
}

// PreferFinest sends a reader of span to the finest tier there. A late point is known to
// lie outside the first and last of that tier's bucket alone, and a counter's growth
// depends on the order. It shares nothing with copies of the head.
func (h *Head) PreferFinest(span point.Span) {
	h.Tiers = slices.Clone(h.Tiers)
	for i := range h.Tiers {
		t := &h.Tiers[i]
		for _, finer := range h.Tiers[:i] {
			covered := point.Span{From: point.Floor(finer.Horizon+t.Step-1, t.Step), To: point.Always.To + t.Step}
			if stale := span.Align(t.Step).Intersect(covered); t.Step%finer.Step == 0 && !stale.Empty() {
				t.Stale = union(append([]point.Span{stale}, t.Stale...), h.Expired)
			}
		}
	}
}

// Reaches reports whether the tier of a step has, or can be given, a bucket at time t.
func (h *Head) Reaches(step, t int64) bool {
	tier := h.Tier(step)
	return h.reach(step) <= t || tier != nil && (tier.Horizon <= t || h.goesBackFurthest(tier))
}

// goesBackFurthest reports whether nothing is known of the times before a tier's horizon.
func (h *Head) goesBackFurthest(t *Tier) bool {
	return !slices.ContainsFunc(h.Tiers, func(other Tier) bool { return other.Horizon < t.Horizon })
}
