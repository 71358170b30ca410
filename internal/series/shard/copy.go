package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Hold keeps sweeps from removing points for a term, or with zero ends the hold
// of that name. History arrives in no order, and a bucket that has expired takes no
// point between its first and its last.
func (set *Set) Hold(ctx context.Context, name string, term time.Duration) error {
	now := set.Now()
	_, err := set.changeEach(ctx, set.shards, func(s *Shard) *redisx.Call {
		return s.call(holdScript, []string{s.keys.holds()}, name, now+term.Microseconds(), now)
	})
	return err
}

// WhileNothingExpires runs change, which checks heads and then appends to the log,
// and folds the result before any sweep can make what it checked untrue.
func (set *Set) WhileNothingExpires(ctx context.Context, change func() error) error {
	name := redisx.NewToken()
	if err := set.Hold(ctx, name, set.Tuning.RepeatWindow); err != nil {
		return err
	}
	// A sweep learns of a hold when it takes the lease, so wait for one that has it.
	err := set.each(func(s *Shard) error {
		return untilDone(ctx, func() error { return s.withLease(ctx, func(*compactor) error { return nil }) })
	})
	if err == nil {
		err = change()
	}
	// Otherwise an entry may be in the log unfolded, and the hold is left to lapse.
	if errors.Is(err, fault.ErrInvalid) || err == nil && set.Fold(ctx) == nil {
		_ = set.Hold(ctx, name, 0)
	}
	return err
}

// CopyRollups gives a series the history that another store has only as rollups.
// It does nothing for a series that has expired points of its own by now.
func (set *Set) CopyRollups(ctx context.Context, from *Set, id labels.ID) error {
	var source layout.Head
	err := from.Heads(ctx, []labels.ID{id}, func(_ int, head *layout.Head) error { source = *head; return nil })
	if err != nil || source.RolledUp(point.Always).Empty() {
		return err
	}
	s := set.shards[set.ShardOf(id)]
	if err := s.register(ctx, []labels.ID{id}, redisx.Grows); err != nil {
		return err
	}
	return untilDone(ctx, func() error {
		return s.withLease(ctx, func(c *compactor) error {
			ref, _ := c.catalog.lookup(id)
			series, damage, err := c.load(ctx, []uint32{ref})
			if err != nil || damage[0] != nil {
				return cmp.Or(err, damage[0])
			}
			if h := series[0]; h.id != id {
				return fault.TryAgainf("%s: series %s left the catalog during the copy; try again", s, id)
			} else if h.head.Expired.Empty() {
				return c.copyTiers(ctx, from, &source, h)
			}
			return nil
		})
	})
}

// copyTiers stores the blocks first, still marked stale, and makes them count with
// its last edit. So a copy that stops half way can simply be made again.
func (c *compactor) copyTiers(ctx context.Context, from *Set, source *layout.Head, h *staged) error {
	span := source.Expired
	rollups := c.Rules().Rollups
	homeless := func(t layout.Tier) bool {
		return len(t.Blocks) > 0 && !slices.ContainsFunc(rollups, func(r Rollup) bool { return r.Step%t.Step == 0 })
	}
	if slices.ContainsFunc(source.Tiers, homeless) || span.Align(rollups[len(rollups)-1].Step) != span {
		return fault.Invalidf("%s: series %s has history only as rollups, which this store's tiers cannot hold; give it the source's", c, h.id)
	}
	if h.head.Estimate(span) > 0 {
		return nil // An earlier copy brought the points themselves.
	}
	horizons := map[int64]int64{}
	for _, rollup := range rollups {
		horizon := span.To + 1
		for _, t := range source.Tiers {
			if rollup.Step%t.Step == 0 {
				horizon = min(horizon, t.Horizon)
			}
		}
		horizons[rollup.Step] = point.Floor(horizon, rollup.Step)
		for left := (point.Span{From: max(span.From, horizon), To: span.To}); !left.Empty(); {
			r := c.newRolling(h, rollup)
			r.span = left
			scan := rollScan([]*rolling{r})
			scan.Series = []labels.ID{h.id}
			if err := c.lease.during(ctx, func() error { return from.Run(ctx, scan) }); err != nil {
				return err
			}
			stale := r.edit.Tier(r.Step).Stale
			r.edit.ReplaceBlocks(r.Step, r.span, r.blocks)
			r.edit.Tier(r.Step).Stale = stale
			if err := c.store(ctx, h, r.edit); err != nil {
				return err
			}
			left.From = r.span.To + 1
		}
	}
	e := h.head.Edit(c.Driver)
	e.Inherit(span, horizons)
	stored, err := c.storeExpiries(ctx, []expiry{{h, e, span}})
	if err == nil && len(stored) == 0 {
		return fault.TryAgainf("%s: series %s was written to during the copy, at times that are to be rollups; try again", c, h.id)
	}
	return err
}
