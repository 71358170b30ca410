package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// align keeps a time before which data expires from cutting any tier's bucket.
func (r Rules) align(t int64) int64 {
	if len(r.Rollups) == 0 {
		return t
	}
	return point.Floor(t, r.Rollups[len(r.Rollups)-1].Step)
}

// horizon returns the time before which a tier's buckets expire.
func (r Rules) horizon(tier Rollup, now int64) int64 {
	if tier.Keep == 0 {
		return point.Always.From
	}
	return r.align(now - tier.Keep)
}

// rollup returns the tier of a step. If the store has none, it returns one that is kept for ever.
func (r Rules) rollup(step int64) (_ Rollup, found bool) {
	for _, tier := range r.Rollups {
		if tier.Step == step {
			return tier, true
		}
	}
	return Rollup{Step: step}, false
}

// Steps returns those of the tiers, finest first.
func (r Rules) Steps() (steps []int64) {
	for _, tier := range r.Rollups {
		steps = append(steps, tier.Step)
	}
	return steps
}

func (c *compactor) expirePoints(ctx context.Context, sw *sweep, series []*staged) error {
	if c.lease.heldUntil > sw.now {
		sw.Held = true
		return nil
	}
	series = slices.DeleteFunc(slices.Clone(series), func(h *staged) bool { return !h.ready() })
	removeLeftovers := func() error {
		removed, err := c.removeLeftovers(ctx, series)
		sw.Expired += removed
		return err
	}
	if err := removeLeftovers(); err != nil {
		return err
	}
	ends, err := c.lastPoints(ctx, series, sw.KeepLast)
	if err != nil {
		return err
	}
	for i := range ends {
		ends[i] = sw.align(max(ends[i], c.keepFrom(sw)))
	}
	if len(sw.Rollups) == 0 {
		return c.removeBefore(ctx, sw, series, ends)
	}
	if err := c.expireIntoTiers(ctx, sw, series, ends); err != nil {
		return err
	}
	if err := c.absorbLate(ctx, series, ends); err != nil {
		return err
	}
	return removeLeftovers()
}

// keepFrom returns the time before which every series' points expire.
func (c *compactor) keepFrom(sw *sweep) int64 {
	from := point.Always.From
	if sw.Retention > 0 {
		from = c.expiryTime(sw) - sw.Retention
	}
	if sw.ColdAfter == 0 {
		from = max(from, sw.early)
	}
	return from
}

func before(end int64) point.Span { return point.Span{From: point.Always.From, To: end - 1} }

func (c *compactor) removeBefore(ctx context.Context, sw *sweep, series []*staged, ends []int64) error {
	var tasks []*task
	for i, h := range series {
		old := h.head.Span().Intersect(before(ends[i]))
		if h.skipped || old.Empty() {
			continue
		}
		tasks = append(tasks, &task{
			staged: h, change: point.Change{Deleted: []point.Span{old}},
			amend: func(e *layout.Edit, _ point.Change, _ int64) {
				sw.Expired += int64(h.head.Estimate(point.Always) - e.Estimate(point.Always))
			},
		})
	}
	return c.apply(ctx, tasks)
}

// expireIntoTiers makes leftovers of a series' old points in one edit, so no bucket is ever half gone.
func (c *compactor) expireIntoTiers(ctx context.Context, sw *sweep, series []*staged, ends []int64) error {
	var expiries []expiry
	for i, h := range series {
		// What has expired already may have to grow to whole buckets of a new tier.
		old := h.head.Span().Hull(h.head.Expired).Intersect(before(ends[i]))
		if h.skipped || old.Empty() {
			continue
		}
		e := h.head.Edit(c.Driver)
		old = old.Align(sw.Rollups[len(sw.Rollups)-1].Step)
		e.Expire(old, sw.Steps())
		if e.Expired != h.head.Expired {
			expiries = append(expiries, expiry{h, e, old})
		}
	}
	_, err := c.storeExpiries(ctx, expiries)
	return err
}

// keepLastTolerance is how many points a series may have before it is cut back to n.
func keepLastTolerance(n int) int { return n + n/20 }

// lastPoints returns, for each series, the time of the first of its last n points.
// It gives Always.From for one that has only a few more, to spare its rewriting.
func (c *compactor) lastPoints(ctx context.Context, series []*staged, n int) ([]int64, error) {
	from := slices.Repeat([]int64{point.Always.From}, len(series))
	if n == 0 {
		return from, nil
	}
	// Whole runs are counted from the head. Only the one with the boundary is read.
	spans, wanted := make([]point.Span, len(series)), make([]int, len(series))
	for i, h := range series {
		spans[i], wanted[i] = point.Never, n
		if !h.ready() || h.head.Estimate(point.Always) <= keepLastTolerance(n) {
			continue
		}
		for run := h.head.Runs() - 1; spans[i].Empty(); run-- {
			if span, count := h.head.Run(run); count >= wanted[i] {
				spans[i] = span
			} else {
				wanted[i] -= count
			}
		}
	}
	return from, c.scanSettled(ctx, series, func(i int, why error) { c.skip(series[i], why) }, Scan{
		Span: func(i int) point.Span { return spans[i] }, Reverse: true, LimitEach: 1,
		Visit: func(i int, points []point.Point) (int, error) {
			wanted[i] -= len(points)
			if wanted[i] > 0 {
				return 0, nil
			}
			from[i] = points[-wanted[i]].Time
			return 1, nil
		},
	})
}

// expireTiers also removes those that the store no longer has.
func (c *compactor) expireTiers(ctx context.Context, sw *sweep, series []*staged) error {
	if c.lease.heldUntil > sw.now {
		return nil
	}
	for _, h := range series {
		for done := !h.ready() || len(h.head.Tiers) == 0; !done; {
			e := h.head.Edit(c.Driver)
			done = true
			for _, t := range h.head.Tiers {
				if rollup, kept := sw.rollup(t.Step); kept {
					done = e.ExpireTier(t.Step, sw.horizon(rollup, c.expiryTime(sw))) && done
				} else if !sw.stillNeeds(&h.head, t.Step) {
					done = e.RemoveTier(t.Step) && done
				}
			}
			if len(e.Tiers) == 0 && len(e.Leftovers()) == 0 {
				e.Expired, e.Late = point.Never, point.Never
			}
			if !slices.EqualFunc(e.Tiers, h.head.Tiers, func(a, b layout.Tier) bool { return a.Horizon == b.Horizon && len(a.Blocks) == len(b.Blocks) }) {
				if err := c.store(ctx, h, e); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// stillNeeds reports whether a tier that the store no longer has is the only source
// for the expired part of a coarser bucket that can yet change.
func (sw *sweep) stillNeeds(head *layout.Head, step int64) bool {
	return !head.Expired.Empty() &&
		slices.ContainsFunc(sw.Rollups, func(r Rollup) bool { return r.Step%step == 0 && head.Expired.Align(r.Step) != head.Expired })
}
