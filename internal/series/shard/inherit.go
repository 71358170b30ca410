package shard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file is how a series that is in use gains history of which only rollups remain. Its
// expired times are first widened to cover that history, and then the blocks are added one
// by one. The series can be read, written and swept after any step.

// CheckTiers refuses rollups of a step from which none of the store's tiers can be built.
func (set *Set) CheckTiers(steps []int64) error {
	if set.Keyed && len(steps) > 0 {
		return fault.Invalidf("the source has history only as rollups, which the keyed store %s cannot hold; use a store that is not keyed", set.Store)
	}
	for _, step := range steps {
		if step <= 0 || !slices.ContainsFunc(set.Rules().Rollups, func(r Rollup) bool { return r.Step%step == 0 }) {
			text := timetext.FormatDuration(time.Duration(step) * time.Microsecond)
			return fault.Invalidf("the source has history only as %s rollups, which store %s's tiers cannot hold; give it such a tier, as with --rollup %s:forever",
				text, set.Store, text)
		}
	}
	return nil
}

// heir is a series with the history that it is to gain.
type heir struct {
	*staged
	*arriving
	// source has the expired times and the tiers, without blocks, that the history comes from.
	source layout.Head
	blocks []record
}

func (c *compactor) joinHistories(ctx context.Context, series []*arriving, heads []*staged) error {
	var heirs []*heir
	var rolled, changed []*staged
	for i, a := range series {
		if len(a.history) == 0 {
			continue
		}
		h := &heir{staged: heads[i], arriving: a, source: layout.Head{Expired: a.history[0].expired, Tiers: a.history[0].tiers}, blocks: a.history[1:]}
		if !a.adds {
			h.yieldToPoints(c.Rules())
		}
		if h.source.Expired.Empty() {
			continue
		}
		// A renamed series comes from this store, whose tiers keep the same times of each series.
		if !a.adds {
			if err := c.checkNothingIsHidden(h); err != nil {
				return err
			}
		}
		heirs, changed = append(heirs, h), append(changed, h.staged)
		if h.head.RollupSpan().Empty() {
			continue
		}
		// Its own buckets must first be built without the points that become late.
		e := h.head.Edit(c.Driver)
		e.Widen(h.source.Expired)
		if err := c.store(ctx, h.staged, e); err != nil {
			return err
		}
		rolled = append(rolled, h.staged)
	}
	if err := c.roll(ctx, rolled); err != nil {
		return err
	}
	for _, h := range heirs {
		if err := c.store(ctx, h.staged, c.openTiers(h)); err != nil {
			return err
		}
		for _, block := range h.blocks {
			if err := c.joinBlock(ctx, h, block); err != nil {
				return err
			}
		}
	}
	return c.roll(ctx, changed)
}

// yieldToPoints ends the history before any points that the series has at its times. They
// may be the very ones that it sums up.
func (h *heir) yieldToPoints(rules Rules) {
	expired := &h.source.Expired
	for i := range h.head.Runs() {
		run, _ := h.head.Run(i)
		shared := run.Intersect(*expired)
		if h.head.Expired.Has(shared.From) {
			shared.From = h.head.Expired.To + 1
		}
		if !shared.Empty() {
			expired.To, h.yielded = rules.align(shared.From)-1, true
			return
		}
	}
}

// horizon returns the time from which the history can give buckets of a step.
func (h *heir) horizon(step int64) int64 {
	earliest := h.source.Expired.To + 1
	if t := h.source.Tier(step); t != nil {
		return min(t.Horizon, earliest)
	}
	for _, t := range h.source.Tiers {
		if step%t.Step == 0 {
			earliest = min(earliest, t.Horizon)
		}
	}
	return earliest
}

// checkNothingIsHidden refuses history that is coarser than older rollups of the series. A tier
// answers from one time on, so it would have to give those up.
func (c *compactor) checkNothingIsHidden(h *heir) error {
	rules := c.Rules()
	for _, rollup := range rules.Rollups {
		t := h.head.Tier(rollup.Step)
		if t == nil {
			continue
		}
		hidden := point.Span{From: rules.horizon(rollup, c.Now()), To: point.Floor(h.horizon(rollup.Step), rollup.Step) - 1}
		hidden = hidden.Intersect(t.Span()).Intersect(h.head.Expired)
		if !hidden.Empty() {
			return fault.Invalidf("series %s has %s rollups from %s to %s, which it would lose to later history that has only coarser ones; load that into another store",
				h.staged.id, timetext.FormatDuration(time.Duration(rollup.Step)*time.Microsecond), point.FormatTime(hidden.From), point.FormatTime(hidden.To))
		}
	}
	return nil
}

// openTiers readies the store's tiers, and any others of which blocks are to come. A sweep
// removes those once the store's have been built from them.
func (c *compactor) openTiers(h *heir) *layout.Edit {
	e := h.head.Edit(c.Driver)
	e.Widen(h.source.Expired)
	for _, step := range c.Rules().Steps() {
		e.OpenTier(step, h.horizon(step), e.Expired)
	}
	for _, block := range h.blocks {
		e.OpenTier(block.step, h.horizon(block.step), h.source.Expired)
	}
	return e
}

func (c *compactor) joinBlock(ctx context.Context, h *heir, rec record) error {
	theirs, step := h.source.Tier(rec.step), rec.step
	span := rec.block.Part.Span.Intersect(h.source.Expired)
	if span.Empty() {
		return nil
	}
	added, err := bucket.Block{Step: step, Span: rec.block.Part.Span, Data: rec.block.Data}.Decode(nil, span, bucket.Mergeable)
	if err != nil {
		return fault.Invalidf("series %s: a block of its rollups cannot be read: %w", rec.id, err)
	}
	added = slices.DeleteFunc(added, func(s bucket.Summary) bool { return !theirs.Answers(s.Start, h.source.Expired) })
	held, replaced, err := c.readSummaries(ctx, h.staged, step, span)
	if err != nil {
		return err
	}
	e := h.head.Edit(c.Driver)
	e.SwapBlocks(step, replaced.Hull(span), c.blocksOf(step, mergeSummaries(held, added, h.adds)))
	e.MarkUnbuilt(step, span, &h.source)
	if err := c.store(ctx, h.staged, e); err != nil {
		return err
	}
	c.lease.openFence() // Writers must judge their late points again.
	h.stored(rec.block.Part.Span.To)
	return nil
}

// readSummaries returns all those of a tier's blocks that overlap span, and the span of the blocks.
func (c *compactor) readSummaries(ctx context.Context, h *staged, step int64, span point.Span) (held []bucket.Summary, _ point.Span, err error) {
	reads, hull := c.partReads(h.ref, h.id, overlapping(h.head.Tier(step).Blocks, span)), point.Never
	if err := c.fetchUnderLease(ctx, reads); err != nil {
		return nil, hull, err
	}
	for _, read := range reads {
		err = read.Verify()
		if err == nil {
			held, err = read.Summaries(held, layout.Piece{Span: read.Part.Span, Tier: h.head.Tier(step)}, bucket.Mergeable)
		}
		if err != nil {
			return nil, hull, c.damagedPart(h.id, h.ref, err)
		}
		hull = hull.Hull(read.Part.Span)
	}
	return held, hull, nil
}

// mergeSummaries returns both in order. Of two for one bucket it keeps the held one, unless both are wanted.
func mergeSummaries(held, added []bucket.Summary, both bool) []bucket.Summary {
	all := slices.Concat(held, added)
	slices.SortStableFunc(all, func(a, b bucket.Summary) int { return cmp.Compare(a.Start, b.Start) })
	if both {
		return all
	}
	return slices.CompactFunc(all, func(a, b bucket.Summary) bool { return a.Start == b.Start })
}

// blocksOf encodes ordered summaries, and makes one of those that share a bucket.
func (c *compactor) blocksOf(step int64, summaries []bucket.Summary) []bucket.Block {
	rollup, _ := c.Rules().rollup(step)
	builder := bucket.NewBuilder(step, rollup.longestBlock())
	cutter := bucket.NewCutter(bucket.Every(step), bucket.Mergeable, func(s *bucket.Summary) error {
		builder.Add(s)
		return nil
	})
	_ = cutter.AddSummaries(summaries) // The cutter fails only if that function does.
	_ = cutter.Close(nil)
	builder.Flush()
	return builder.Blocks
}
