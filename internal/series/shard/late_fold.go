package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file is how a compactor stores late points, and later puts them into the tiers.

// removeLeftovers returns how many points it has removed.
func (c *compactor) removeLeftovers(ctx context.Context, series []*staged) (removed int64, _ error) {
	var tasks []*task
	for _, h := range series {
		leftovers := h.head.Leftovers()
		if h.skipped || len(leftovers) == 0 {
			continue
		}
		t := &task{staged: h, change: point.Change{Deleted: leftovers}}
		t.amend = func(e *layout.Edit, _ point.Change, _ int64) {
			removed += int64(h.head.Estimate(point.Always) - e.Estimate(point.Always))
			if t.change.Empty() {
				e.NoteNoLeftovers()
			}
		}
		tasks = append(tasks, t)
	}
	err := c.apply(ctx, tasks)
	return removed, err
}

// makeWayForLate removes what a sweep that was cut off has left where late points are to go.
func (f *fold) makeWayForLate(ctx context.Context, series []*staged) error {
	_, err := f.removeLeftovers(ctx, slices.DeleteFunc(slices.Clone(series), func(h *staged) bool {
		return len(h.head.Leftovers()) == 0 || !h.head.BringsLate(f.of(h.ref).beyond(h.head.Commit, f.log.last()).change())
	}))
	return err
}

// loadLate stores late points that come from a backup.
func (c *compactor) loadLate(ctx context.Context, h *staged, chunks []chunk.Chunk) error {
	points, err := c.decode(chunks)
	if err != nil {
		return err
	}
	if _, err := c.removeLeftovers(ctx, []*staged{h}); err != nil {
		return err
	}
	t := &task{staged: h, merger: point.Merger{Policy: c.Policy}, change: additionOf(points)}
	h.head.Receive(t.change)
	return c.apply(ctx, []*task{t})
}

// absorption puts a series' late points into its tiers, the earliest first.
type absorption struct {
	*staged
	// end is the time from which the points are to be kept.
	end int64
	// span is what the next edit takes, into all tiers at once. rolls have its new blocks.
	span  point.Span
	rolls []*rolling
}

// absorbLate makes leftovers of the late points before each series' time in ends.
func (c *compactor) absorbLate(ctx context.Context, series []*staged, ends []int64) error {
	var queue []*absorption
	for i, h := range series {
		if a := (&absorption{staged: h, end: ends[i]}); h.ready() && a.plan() {
			queue = append(queue, a)
		}
	}
	for len(queue) > 0 {
		if err := c.rollLate(ctx, queue); err != nil {
			return err
		}
		var expiries []expiry
		for _, a := range queue {
			if !a.skipped && a.rolledAlike() {
				expiries = append(expiries, expiry{a.staged, a.edit(c.Driver), a.buckets()})
			}
		}
		stored, err := c.storeExpiries(ctx, expiries)
		if err != nil {
			return err
		}
		queue = slices.DeleteFunc(queue, func(a *absorption) bool {
			if slices.ContainsFunc(stored, func(x expiry) bool { return x.staged == a.staged }) {
				return !a.plan()
			}
			return a.skipped || a.rolledAlike() // More points are on their way, for the next sweep.
		})
	}
	return nil
}

// plan chooses a span that replaces few blocks of any tier. It reports whether anything is left.
func (a *absorption) plan() bool {
	a.span = a.head.LateSpan()
	a.span.To = min(a.span.To, a.end-1)
	for _, t := range a.head.Tiers {
		if blocks := overlapping(t.Blocks, a.span); len(blocks) > blocksPerRoll {
			a.span.To = blocks[blocksPerRoll-1].Span.To
		}
	}
	return !a.span.Empty()
}

func overlapping(blocks []layout.Part, span point.Span) []layout.Part {
	return slices.DeleteFunc(slices.Clone(blocks), func(b layout.Part) bool { return !b.Span.Overlaps(span) })
}

// rollLate builds each series' new blocks. A tier that comes to have too many cuts the span short.
func (c *compactor) rollLate(ctx context.Context, queue []*absorption) error {
	var steps []int64
	for _, a := range queue {
		a.rolls = nil
		for _, t := range a.head.Tiers {
			steps = append(steps, t.Step)
		}
	}
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		var rolls []*rolling
		var owners []*absorption
		for _, a := range queue {
			if r := c.planLateRoll(a, step); r != nil {
				rolls, owners, a.rolls = append(rolls, r), append(owners, a), append(a.rolls, r)
			}
		}
		if len(rolls) == 0 {
			continue
		}
		if err := c.buildBlocks(ctx, rolls); err != nil {
			return err
		}
		for i, a := range owners {
			a.span.To = min(a.span.To, rolls[i].span.To)
		}
	}
	return nil
}

// planLateRoll also serves a tier that the store no longer has, as a coarser one may be built from it.
func (c *compactor) planLateRoll(a *absorption, step int64) *rolling {
	t := a.head.Tier(step)
	if a.skipped || t == nil || a.span.To < t.Horizon {
		return nil
	}
	rollup, _ := c.Rules().rollup(step)
	r := c.newRolling(a.staged, rollup)
	r.edit, r.late = a.head.Edit(c.Driver), a.span
	r.span = point.Span{From: max(a.span.From, t.Horizon), To: a.span.To}.Align(step)
	for _, b := range overlapping(t.Blocks, r.span) {
		r.span = r.span.Hull(b.Span)
	}
	return r
}

// rolledAlike reports whether every tier's new blocks have just the late points of the span.
// If not, they must be built again for what the span has been cut to.
func (a *absorption) rolledAlike() bool {
	return !slices.ContainsFunc(a.rolls, func(r *rolling) bool { return min(r.late.To, r.span.To) > a.span.To })
}

// buckets returns the whole buckets that the edit adds to. A point that is still in the log
// must not come to lie between the first and last of one, where its order would be lost.
func (a *absorption) buckets() point.Span {
	span := a.span
	for _, r := range a.rolls {
		span = span.Align(r.Step)
	}
	return span
}

func (a *absorption) edit(driver *layout.Driver) *layout.Edit {
	e := a.head.Edit(driver)
	for _, r := range a.rolls {
		e.ReplaceBlocks(r.Step, r.span, r.blocks)
	}
	e.Late.From = a.span.To + 1
	return e
}
