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
	return s.withLease(ctx, func(f *folder) error { return f.fold(ctx) })
}

// fold settles every entry that was in the log when the lease began.
//
// It may stop anywhere: each series' head says how far that series has got, and
// entries leave the log only when all have got past them, or have them in a queue.
func (f *folder) fold(ctx context.Context) error {
	var log tail
	log.restart(f.lease.at.folded)
	if err := f.extend(ctx, &log, f.lease.at); err != nil {
		return err
	}
	retry := time.Now().UnixNano() >= f.retryAt.Load()
	var refs []uint32
	for ref := range uint32(len(log.series)) {
		if log.mentions(ref) {
			refs = append(refs, ref)
		}
	}
	if retry {
		refs = slices.AppendSeq(refs, maps.Keys(f.lease.at.queues))
		slices.Sort(refs)
		refs = slices.Compact(refs)
	}
	var emptied []*held
	// A series that is skipped is no failure of the fold, unless it holds the log back.
	var behind error
	defer func(before error) { f.stuck = cmp.Or(before, behind) }(f.stuck)
	for len(refs) > 0 {
		series, err := f.loadToFold(ctx, &log, refs, retry)
		if err != nil {
			return err
		}
		// A fold that stopped in the middle of a series is finished first.
		for range 2 {
			if err := f.apply(ctx, f.foldTasks(&log, series)); err != nil {
				return err
			}
		}
		for _, h := range series {
			if _, queued := f.lease.at.queues[h.ref]; queued && !h.skipped {
				err = f.dequeue(ctx, h)
			} else if h.skipped && !queued && len(f.lease.at.queues) >= maxStuck {
				behind = cmp.Or(behind, h.why)
			} else if h.skipped {
				err = f.enqueue(ctx, &log, h)
			}
			if err := cmp.Or(err, f.lease.makeRoom(ctx, 1)); err != nil {
				return err
			}
		}
		if err := f.roll(ctx, slices.DeleteFunc(slices.Clone(series), func(h *held) bool { return !f.worthRolling(h) })); err != nil {
			return err
		}
		refs = refs[len(series):]
		emptied = append(emptied, slices.DeleteFunc(series, func(h *held) bool { return !h.empty() })...)
	}
	if behind != nil {
		return f.lease.flush(ctx)
	}
	if err := f.advance(ctx, &log); err != nil {
		return err
	}
	if retry {
		f.retryAt.Store(time.Now().Add(f.Tuning.FoldAfter).UnixNano())
	}
	return f.retire(ctx, f.lease, emptied)
}

// loadToFold is load that skips the series which cannot be folded. A stuck one is tried
// again with retry, or after a delete, which may be its cure; log then gains its queue.
func (f *folder) loadToFold(ctx context.Context, log *tail, refs []uint32, retry bool) ([]*held, error) {
	series, damage, err := f.load(ctx, refs)
	for i, h := range series {
		if logged := log.of(h.ref); h.skipped && (retry || len(logged.deletions) > 0) {
			h.skipped = false
			queued, tallies, err := f.queued(ctx, f.lease.at, h.ref)
			switch {
			case err == nil:
				log.prepend(h.ref, queued, tallies)
			case errors.Is(err, errMoved):
				damage[i] = f.damagedQueue(h.ref)
			default:
				return nil, err
			}
		}
		// Deleting the whole series is the way out of any damage but a refusal.
		if f.refused[h.ref] != nil || !log.of(h.ref).erases() {
			f.skip(h, damage[i])
		}
	}
	return series, err
}

func (f *folder) foldTasks(log *tail, series []*held) (tasks []*task) {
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
			tasks = append(tasks, f.foldTask(log, h, logged.change(), goal))
		}
	}
	return tasks
}

func (f *folder) foldTask(log *tail, h *held, change point.Change, goal uint64) *task {
	var counts tallies
	count := func(p point.Logged) (tallies, TallyID) {
		if counts == nil {
			counts = tallies{}
		}
		return counts, log.tally(p.Entry)
	}
	t := &task{held: h}
	var late []point.Logged
	t.change, late = h.head.Screen(change)
	t.merger = point.Merger{Policy: f.Policy, Repeated: func(p point.Logged, differs bool) {
		counts, id := count(p)
		counts.countRepeat(id, p.Time, differs)
	}}
	t.amend = func(e *layout.Edit, bite point.Change, through int64) {
		e.MarkStale(bite)
		e.Partial, e.Through = goal, through
		if t.change.Empty() {
			e.Commit, t.through = layout.Commit{Folded: goal}, point.Always.To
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
			f.lease.do("HINCRBY", f.keys.refusals(), GuardExpired, n)
			f.Logger.Error("acknowledged points were dropped: their times have expired, and only rollups cover them",
				"store", f.Store, "series", h.id.String(), "points", n)
		}
		counts.queue(f.lease, h.ref)
	}
	return t
}

// advance marks the entries as folded, and removes those that nothing awaits.
func (f *folder) advance(ctx context.Context, log *tail) error {
	weight := 0
	for _, e := range log.entries {
		weight += e.weight
	}
	f.lease.do("HSET", f.keys.marker(), "folded", log.last(), "since", f.lease.began)
	f.lease.do("HINCRBY", f.keys.marker(), "backlog", -weight)
	f.lease.do("HINCRBY", f.keys.marker(), "kept", weight)
	if err := f.lease.commit(ctx); err != nil {
		return err
	}
	return f.trim(ctx)
}

func (s *Shard) trim(ctx context.Context) error {
	for {
		r, err := s.run(ctx, s.call(trimScript, []string{s.keys.log(), s.keys.groups()}, s.Tuning.MaxKept/s.set.Len(), maxCallItems, maxCallBytes))
		if err != nil || r.int() == 0 {
			return err
		}
	}
}
