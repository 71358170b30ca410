package shard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

func (s *Shard) foldNow(ctx context.Context) error {
	return s.withLease(ctx, func(c *compactor) error { return c.fold(ctx) })
}

// fold settles every entry that was in the log when the lease began. It may stop
// anywhere, since under the lease:
//
//  1. A series' commit point changes in the same step as its points. So each entry is
//     applied to it once, and readers take from the log exactly what it lacks.
//  2. A change too large for one step is applied in portions, in order of time. The
//     commit point then also says how far, and that change is finished before any other.
//  3. The marker's folded passes an entry only when every series has it, or has it in
//     its queue. Only then may the entry leave the log.
//  4. Readers merge unfolded entries just as the fold does, so no answer depends on
//     whether it has run.
func (c *compactor) fold(ctx context.Context) error {
	var log tail
	log.restart(c.lease.at.folded)
	if err := c.extend(ctx, &log, c.lease.at); err != nil {
		return err
	}
	retry := time.Now().UnixNano() >= c.retryAt.Load()
	var refs []uint32
	for ref := range uint32(len(log.series)) {
		if log.mentions(ref) {
			refs = append(refs, ref)
		}
	}
	if retry {
		refs = slices.AppendSeq(refs, maps.Keys(c.lease.at.queues))
		slices.Sort(refs)
		refs = slices.Compact(refs)
	}
	var emptied []*staged
	// A series that is skipped is no failure of the fold, unless it holds the log back.
	var behind error
	defer func(before error) { c.stuck = cmp.Or(before, behind) }(c.stuck)
	for len(refs) > 0 {
		series, err := c.loadToFold(ctx, &log, refs, retry)
		if err != nil {
			return err
		}
		// A fold that stopped in the middle of a series is finished first.
		for range 2 {
			if err := c.apply(ctx, c.foldTasks(&log, series)); err != nil {
				return err
			}
		}
		for _, h := range series {
			if _, queued := c.lease.at.queues[h.ref]; queued && !h.skipped {
				err = c.dequeue(ctx, h)
			} else if h.skipped && !queued && len(c.lease.at.queues) >= maxStuck {
				behind = cmp.Or(behind, h.why)
			} else if h.skipped {
				err = c.enqueue(ctx, &log, h)
			}
			if err := cmp.Or(err, c.lease.makeRoom(ctx, 1)); err != nil {
				return err
			}
		}
		if err := c.roll(ctx, slices.DeleteFunc(slices.Clone(series), func(h *staged) bool { return !c.worthRolling(h) })); err != nil {
			return err
		}
		refs = refs[len(series):]
		emptied = append(emptied, slices.DeleteFunc(series, func(h *staged) bool { return !h.empty() })...)
	}
	if behind != nil {
		return c.lease.flush(ctx)
	}
	if err := c.advance(ctx, &log); err != nil {
		return err
	}
	if retry {
		c.retryAt.Store(time.Now().Add(c.Tuning.FoldAfter).UnixNano())
	}
	return c.retire(ctx, c.lease, emptied)
}

// loadToFold is load that skips the series which cannot be folded. A stuck one is tried
// again with retry, or after a delete, which may be its cure; log then gains its queue.
func (c *compactor) loadToFold(ctx context.Context, log *tail, refs []uint32, retry bool) ([]*staged, error) {
	series, damage, err := c.load(ctx, refs)
	for i, h := range series {
		if logged := log.of(h.ref); h.skipped && (retry || len(logged.deletions) > 0) {
			h.skipped = false
			queued, tallies, err := c.queued(ctx, c.lease.at, h.ref)
			switch {
			case err == nil:
				log.prepend(h.ref, queued, tallies)
			case errors.Is(err, errMoved):
				damage[i] = c.damagedQueue(h.ref)
			default:
				return nil, err
			}
		}
		// Deleting the whole series is the way out of any damage but a refusal.
		if c.refused[h.ref] != nil || !log.of(h.ref).erases() {
			c.skip(h, damage[i])
		}
	}
	return series, err
}

func (c *compactor) foldTasks(log *tail, series []*staged) (tasks []*task) {
	for _, h := range series {
		if h.skipped || h.head.Folded >= log.last() {
			continue
		}
		all, goal := log.of(h.ref), cmp.Or(h.head.Partial, log.last())
		logged := all.beyond(h.head.Commit, goal)
		if h.head.Partial != 0 {
			// A later delete may remove the damage that stopped the earlier fold. It is made
			// again in its turn, and removes now only what it would remove then.
			later := pending{deletions: all.between(goal, log.last()).deletions}
			logged = logged.then(later.beyond(layout.Commit{Partial: log.last(), Through: h.head.Through}, log.last()))
		}
		if !logged.empty() || h.head.Partial != 0 {
			tasks = append(tasks, c.foldTask(log, h, logged.change(), goal))
		}
	}
	return tasks
}

func (c *compactor) foldTask(log *tail, h *staged, change point.Change, goal uint64) *task {
	var counts tallies
	count := func(p point.Logged) (tallies, TallyID) {
		if counts == nil {
			counts = tallies{}
		}
		return counts, log.tally(p.Entry)
	}
	t := &task{staged: h}
	var late []point.Logged
	t.change, late = h.head.Screen(change)
	t.merger = point.Merger{Policy: c.Policy, Repeated: func(p point.Logged, differs bool) {
		counts, id := count(p)
		counts.countRepeat(id, p.Time, differs)
	}}
	t.amend = func(e *layout.Edit, portion point.Change, through int64) {
		e.MarkStale(portion)
		if t.change.Empty() {
			e.Commit, t.through = layout.Commit{Folded: goal}, point.Always.To
		} else {
			e.Partial, e.Through = goal, through
		}
	}
	t.stored = func() {
		for ; len(late) > 0 && late[0].Time <= t.through; late = late[1:] {
			counts, id := count(late[0])
			tally := counts[id]
			tally.Expired++
			counts[id] = tally
		}
		if n := counts[0].Expired; n > 0 {
			c.lease.do("HINCRBY", c.keys.refusals(), GuardExpired, n)
			c.Logger.Error("acknowledged points were dropped: their times have expired, and only rollups cover them",
				"store", c.Store, "series", h.id.String(), "points", n)
		}
		counts.queue(c.lease, h.ref)
	}
	return t
}

// advance marks the entries as folded, and removes those that nothing awaits.
func (c *compactor) advance(ctx context.Context, log *tail) error {
	weight := 0
	for _, e := range log.entries {
		weight += e.weight
	}
	c.lease.do("HSET", c.keys.marker(), "folded", log.last(), "since", c.lease.began)
	c.lease.do("HINCRBY", c.keys.marker(), "backlog", -weight)
	c.lease.do("HINCRBY", c.keys.marker(), "kept", weight)
	if err := c.lease.commit(ctx); err != nil {
		return err
	}
	return c.trim(ctx)
}

func (s *Shard) trim(ctx context.Context) error {
	for {
		r, err := s.run(ctx, s.call(trimScript, []string{s.keys.log(), s.keys.groups()}, s.Tuning.MaxKept/s.set.Len(), maxCallItems, maxCallBytes))
		if err != nil || r.int() == 0 {
			return err
		}
	}
}
