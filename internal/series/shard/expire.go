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

// Steps returns those of the tiers, finest first.
func (r Rules) Steps() (steps []int64) {
	for _, tier := range r.Rollups {
		steps = append(steps, tier.Step)
	}
	return steps
}

func (c *compactor) expirePoints(ctx context.Context, sw *sweep, series []*staged) error {
	keepFrom := point.Always.From
	if sw.Retention > 0 {
		keepFrom = sw.now - sw.Retention
	}
	if sw.ColdAfter == 0 {
		keepFrom = max(keepFrom, sw.early)
	}
	if c.lease.heldUntil > sw.now {
		sw.Held = true
		return nil
	}
	firstKept, err := c.lastPoints(ctx, series, sw.KeepLast)
	if err != nil {
		return err
	}
	var tasks []*task
	for i, h := range series {
		if !h.ready() {
			continue
		}
		e := h.head.Edit(c.Driver)
		old := h.head.Span().Intersect(point.Span{From: point.Always.From, To: sw.align(max(keepFrom, firstKept[i])) - 1})
		if len(sw.Rollups) > 0 {
			// All of it stops counting with the first portion, so no bucket is ever half gone.
			if !old.Empty() {
				e.Expire(old.Align(sw.Rollups[len(sw.Rollups)-1].Step), sw.Steps())
			}
			old = e.Leftovers().Intersect(point.Always)
		}
		if old.Empty() {
			continue
		}
		expired, tiers := e.Expired, e.Tiers
		tasks = append(tasks, &task{
			staged: h, change: point.Change{Deleted: []point.Span{old}},
			amend: func(e *layout.Edit, _ point.Change, _ int64) {
				e.Expired, e.Tiers = expired, tiers
				sw.Expired += int64(h.head.Estimate(point.Always) - e.Estimate(point.Always))
			},
		})
	}
	return c.apply(ctx, tasks)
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
				i := slices.IndexFunc(sw.Rollups, func(r Rollup) bool { return r.Step == t.Step })
				if i >= 0 {
					done = e.ExpireTier(t.Step, sw.horizon(sw.Rollups[i], sw.now)) && done
				} else if !sw.stillNeeds(&h.head, t.Step) {
					done = e.RemoveTier(t.Step) && done
				}
			}
			if len(e.Tiers) == 0 && e.Leftovers().Empty() {
				e.Expired = point.Never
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
// for the expired start of a coarser bucket that can yet change.
func (sw *sweep) stillNeeds(head *layout.Head, step int64) bool {
	end := head.Expired.To + 1
	if head.Expired.Empty() || sw.Retention > 0 && sw.align(sw.now-sw.Retention) >= end {
		return false
	}
	return slices.ContainsFunc(sw.Rollups, func(r Rollup) bool { return r.Step%step == 0 && end%r.Step != 0 })
}
