package shard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

func (s *Shard) foldNow(ctx context.Context) error {
	return s.withLease(ctx, func(c *compactor) error { return c.fold(ctx) })
}

// fold is one pass from the log into the layout.
type fold struct {
	*compactor
	log *memtable
	// retry is set if the stuck series are due another try. queued then gains their queues,
	// and queuedTallies the tallies of those entries.
	retry         bool
	queued        map[uint32]pending
	queuedTallies map[uint64]TallyID

	emptied []*staged
	// behind is why a series that could be neither folded nor queued holds the log back.
	behind error

	// bySlot has the points of the page that is being folded, in the packed layout.
	bySlot [page.Size][]point.Logged
	// These are scratch space.
	sorted []point.Logged
	points []point.Point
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
	log, err := c.logAt(ctx, c.lease.at)
	if err != nil {
		return err
	}
	f := &fold{
		compactor: c, log: log, retry: time.Now().UnixNano() >= c.retryAt.Load(),
		queued: map[uint32]pending{}, queuedTallies: map[uint64]TallyID{},
	}
	// A series that is skipped is no failure of the fold, unless it holds the log back.
	defer func(before error) { c.stuck = cmp.Or(before, f.behind) }(c.stuck)
	if c.Driver == nil {
		err = f.foldPages(ctx, f.refs())
	} else {
		err = f.foldSeries(ctx, f.refs())
	}
	if err != nil {
		return err
	}
	if f.behind != nil {
		return c.lease.flush(ctx)
	}
	if err := c.advance(ctx, log); err != nil {
		return err
	}
	if f.retry {
		c.retryAt.Store(time.Now().Add(c.Tuning.FoldAfter).UnixNano())
	}
	return c.retire(ctx, f.emptied)
}

// refs returns, in order, the series that may have something to fold.
func (f *fold) refs() []uint32 {
	refs := f.log.refs()
	if f.retry && len(f.lease.at.queues) > 0 {
		refs = slices.AppendSeq(refs, maps.Keys(f.lease.at.queues))
		slices.Sort(refs)
	}
	return slices.Compact(refs)
}

// of returns a series' entries: those of its queue, if that has been read, and the log's.
func (f *fold) of(ref uint32) pending {
	if queued, ok := f.queued[ref]; ok {
		return queued.then(f.logged(ref))
	}
	return f.logged(ref)
}

// logged returns a series' entries in the log. In the packed layout it must be of the page
// that is being folded.
func (f *fold) logged(ref uint32) pending {
	if f.Driver != nil {
		return f.log.of(ref)
	}
	slot := slotOf(ref)
	return pending{f.bySlot[slot], f.log.pageOf(ref).deletions.of(byte(slot))}.between(f.log.after, f.log.last())
}

func (f *fold) tally(entry uint64) TallyID {
	if entry <= f.log.after {
		return f.queuedTallies[entry]
	}
	return f.log.entry(entry).tally
}

// foldSeries folds each series by an edit of its head.
func (f *fold) foldSeries(ctx context.Context, refs []uint32) error {
	for len(refs) > 0 {
		series, err := f.loadToFold(ctx, refs)
		if err != nil {
			return err
		}
		if err := f.makeWayForLate(ctx, series); err != nil {
			return err
		}
		// A fold that stopped in the middle of a series is finished first.
		for range 2 {
			if err := f.apply(ctx, f.tasks(series)); err != nil {
				return err
			}
		}
		for _, h := range series {
			if err := f.updateQueue(ctx, h); err != nil {
				return err
			}
		}
		if err := f.roll(ctx, slices.DeleteFunc(slices.Clone(series), func(h *staged) bool { return !f.worthRolling(h) })); err != nil {
			return err
		}
		refs = refs[len(series):]
		f.emptied = append(f.emptied, slices.DeleteFunc(series, func(h *staged) bool { return !h.empty() })...)
	}
	return nil
}

// updateQueue gives a series that was skipped its entries to keep, or ends the queue of one that was not.
func (f *fold) updateQueue(ctx context.Context, h *staged) (err error) {
	switch _, queued := f.lease.at.queues[h.ref]; {
	case queued && !h.skipped:
		err = f.dequeue(ctx, h)
	case h.skipped && !queued && len(f.lease.at.queues) >= maxStuck:
		f.behind = cmp.Or(f.behind, h.why)
	case h.skipped:
		err = f.enqueue(ctx, h)
	}
	if err != nil {
		return err
	}
	return f.lease.makeRoom(ctx, 1)
}

// loadToFold is load that skips the series which cannot be folded. A stuck one is tried
// again with retry, or after a delete, which may be its cure.
func (f *fold) loadToFold(ctx context.Context, refs []uint32) ([]*staged, error) {
	series, damage, err := f.load(ctx, refs)
	for i, h := range series {
		if h.skipped && (f.retry || len(f.logged(h.ref).deletions) > 0) {
			h.skipped = false
			queued, tallies, err := f.readQueue(ctx, f.lease.at, h.ref)
			switch {
			case err == nil:
				f.queued[h.ref] = queued
				maps.Copy(f.queuedTallies, tallies)
			case errors.Is(err, errMoved):
				damage[i] = f.damagedQueue(h.ref)
			default:
				return nil, err
			}
		}
		// Deleting the whole series is the way out of any damage but a refusal.
		if damage[i] != nil && (f.refused[h.ref] != nil || !f.of(h.ref).erases()) {
			f.skip(h, damage[i])
		}
	}
	return series, err
}

func (f *fold) tasks(series []*staged) (tasks []*task) {
	for _, h := range series {
		if h.skipped || h.head.Folded >= f.log.last() {
			continue
		}
		all, goal := f.of(h.ref), cmp.Or(h.head.Partial, f.log.last())
		logged := all.beyond(h.head.Commit, goal)
		if h.head.Partial != 0 {
			// A later delete may remove the damage that stopped the earlier fold. It is made
			// again in its turn, and removes now only what it would remove then.
			later := pending{deletions: all.between(goal, f.log.last()).deletions}
			logged = logged.then(later.beyond(layout.Commit{Partial: f.log.last(), Through: h.head.Through}, f.log.last()))
		}
		if !logged.empty() || h.head.Partial != 0 {
			tasks = append(tasks, f.task(h, logged.change(), goal))
		}
	}
	return tasks
}

func (f *fold) task(h *staged, change point.Change, goal uint64) *task {
	var counts tallies
	h.head.Receive(change)
	t := &task{staged: h, change: change}
	t.merger = point.Merger{Policy: f.Policy, Repeated: func(p point.Logged, differs bool) {
		if counts == nil {
			counts = tallies{}
		}
		counts.countRepeat(f.tally(p.Entry), p.Time, differs)
	}}
	t.amend = func(e *layout.Edit, portion point.Change, through int64) {
		e.MarkStale(portion)
		if t.change.Empty() {
			e.Commit = layout.Commit{Folded: goal}
		} else {
			e.Partial, e.Through = goal, through
		}
	}
	t.stored = func() { counts.queue(f.lease, h.ref) }
	return t
}

// advance marks the entries as folded, and removes those that nothing awaits.
func (c *compactor) advance(ctx context.Context, log *memtable) error {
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
	c.forgetFolded(ctx, log.last())
	return c.trim(ctx)
}

func (s *Shard) trim(ctx context.Context) error {
	for {
		r, err := s.run(ctx, s.call(trimScript, []string{s.keys.log(), s.keys.groups(), s.keys.logIndex()}, s.Tuning.MaxKept/s.set.Len(), maxCallItems, maxCallBytes))
		if err != nil || r.int() == 0 {
			return err
		}
	}
}
