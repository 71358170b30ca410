package shard

import (
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Expiring or rolling up a little of a series costs about as much as a lot: a segment, a
// block of each tier and a page are written again. This file is what a sweep in the
// background may therefore leave for a later one.

// unhurried reports whether nobody has asked for the sweep, and it need not make room.
func (sw *sweep) unhurried() bool { return !sw.thorough && sw.early == point.Always.From }

// expiryTime returns the time by which ages are measured. In the packed layout it moves in
// strides, so that all series expire in one sweep and most sweeps write nothing. What is
// overdue stays within a twentieth of the shortest age, and within half a day.
func (c *compactor) expiryTime(sw *sweep) int64 {
	stride := min(sw.shortestAge()/20, (12*time.Hour).Microseconds()) - sw.sweepInterval()
	if c.Driver != nil || !sw.unhurried() || stride <= 0 {
		return sw.now
	}
	return point.Floor(sw.now, stride)
}

// rollDue brings up to date the series that cannot wait.
func (c *compactor) rollDue(ctx context.Context, sw *sweep, series []*staged) error {
	return c.roll(ctx, slices.DeleteFunc(slices.Clone(series), func(h *staged) bool { return c.mayRollLater(sw, h) }))
}

// mayRollLater reports whether a series' tiers lack only a few new points, and no point is about to leave Redis.
func (c *compactor) mayRollLater(sw *sweep, h *staged) bool {
	points := h.head.Span()
	switch {
	case !sw.unhurried() || sw.lastDelete != "" || points.Empty() || c.worthRolling(h):
		return false
	case points.From < sw.align(c.keepFrom(sw)):
		return false
	case sw.KeepLast > 0 && h.head.Estimate(point.Always) > keepLastTolerance(sw.KeepLast):
		return false
	}
	for _, rollup := range sw.Rollups {
		r := c.planRoll(h, rollup)
		if r == nil {
			continue
		}
		t := r.edit.Tier(r.Step)
		stale := t.Stale[0]
		onlyNewest := len(t.Stale) == 1 && stale.From+t.Step > t.Span().To && !stale.Overlaps(h.head.Expired)
		if !onlyNewest || sw.ColdAfter > 0 && max(stale.From, points.From) < sw.now-sw.ColdAfter {
			return false
		}
	}
	return true
}
