package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// snapshot is a series at one instant: what is settled, and what the log adds.
type snapshot struct {
	ref    uint32
	head   layout.Head
	change point.Change
	// late has the late points that a scan reads, once it has planned.
	late point.Span
	// token is the log's at that instant, or empty if the series is not in the catalog.
	token string
}

// newSnapshot treats the change as the fold will, and hides expired points that
// a sweep has not yet removed.
func newSnapshot(ref uint32, head layout.Head, change point.Change) snapshot {
	leftovers := head.Leftovers()
	head.Receive(change)
	if !change.Empty() {
		head.MarkStale(change)
	}
	change.Deleted = append(change.Deleted, leftovers...)
	return snapshot{ref: ref, head: head, change: change}
}

// takeSnapshots gives each reading a snapshot. A series that has left the
// catalog gets an empty one.
func (s *Shard) takeSnapshots(ctx context.Context, readings []*reading) error {
	err := s.coverSeries(ctx, func(yield func(labels.ID) bool) {
		for _, r := range readings {
			if !yield(r.id) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	for backoff := s.Client.Backoff(); len(readings) > 0; {
		readings, err = s.trySnapshots(ctx, readings)
		if errors.Is(err, errStale) {
			if !backoff.Pause(ctx) {
				return fault.TryAgainf("%s: series kept leaving the catalog during the read; try again", s)
			}
			err = s.updateCatalog(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trySnapshots returns the readings that it has not served, which must be tried again.
func (s *Shard) trySnapshots(ctx context.Context, readings []*reading) (again []*reading, _ error) {
	named, seen := s.catalog.current(), readings[0].seen
	for _, r := range readings {
		if r.seen == nil {
			seen = nil
		}
		r.seen = nil // It may be the reason for a second try.
	}
	listed, snapshots := make([]*reading, 0, len(readings)), make([]snapshot, len(readings))
	s.catalog.lookupAll(len(readings), func(i int) labels.ID { return readings[i].id }, func(i int, ref uint32, ok bool) {
		snapshots[i].ref, readings[i].snapshot = ref, &snapshots[i]
		if ok {
			listed = append(listed, readings[i])
		} else {
			snapshots[i].head = layout.NewHead()
		}
	})
	slices.SortFunc(listed, func(a, b *reading) int { return cmp.Compare(a.snapshot.ref, b.snapshot.ref) })
	reads, all := make([]*headRead, len(listed)), make([]headRead, len(listed))
	for i, r := range listed {
		read := &all[i]
		read.ref, read.id, read.from, reads[i] = r.snapshot.ref, r.id, r.left.From, read
	}
	for len(listed) > 0 {
		at, logged, err := s.readSeries(ctx, named, seen, reads)
		if err != nil {
			return append(again, listed...), err
		}
		for i, unfolded := range logged {
			r, read := listed[i], reads[i]
			switch {
			case read.damage == nil:
				*r.snapshot = newSnapshot(read.ref, read.head, unfolded.beyond(read.head.Commit, at.entry).change())
				r.snapshot.token = at.token
			case read.damage.key == r.badKey:
				return nil, s.damagedHead(r.id, read.damage)
			default:
				r.badKey, again = read.damage.key, append(again, r)
			}
		}
		listed, reads = listed[len(logged):], reads[len(logged):]
	}
	return again, nil
}

// readSeries is readHeads, and returns the unfolded entries of each series that it has read.
// It reads them as of a state that has been seen, if there is one and the cache allows.
func (s *Shard) readSeries(ctx context.Context, named revision, seen *state, reads []*headRead) (position, []pending, error) {
	var failedAt position
	failures := 0
	for ; ; seen = nil {
		var at position
		var err error
		forgotten, n := s.recent.forgotten.Load(), len(reads)
		if s.recall(seen, named, reads) {
			at, forgotten, err = seen.at, seen.forgotten, s.assembleHeads(ctx, reads, s.Cache)
		} else {
			at, n, err = s.readHeads(ctx, named, reads)
		}
		if err != nil {
			return at, nil, err
		}
		refs := make([]uint32, n)
		for i := range refs {
			refs[i] = reads[i].ref
		}
		logged, err := s.unfolded(ctx, at, refs, forgotten)
		if err == nil {
			err = s.addQueued(ctx, at, refs, logged)
		}
		if !errors.Is(err, errMoved) {
			return at, logged, err
		}
		// A fold or a failover explains missing entries only if it moves the log.
		if at.folded != failedAt.folded {
			failedAt, failures = at, 0
		}
		failures++
		if failures < 3 {
			continue
		}
		if lost, ok := errors.AsType[lostQueueError](err); ok {
			return at, nil, s.damagedQueue(lost.ref)
		}
		return at, nil, s.damaged(s.keys.log(), err)
	}
}

// addQueued puts before each stuck series' entries those of its queue.
func (s *Shard) addQueued(ctx context.Context, at position, refs []uint32, logged []pending) error {
	for i := range logged {
		if _, stuck := at.queues[refs[i]]; stuck {
			queued, _, err := s.readQueue(ctx, at, refs[i])
			if err != nil {
				return err
			}
			logged[i] = queued.then(logged[i])
		}
	}
	return nil
}

// damagedPart names the delete that would remove the damage. It takes an error that is
// not a part's for one of the head's tail.
func (s *Shard) damagedPart(id labels.ID, ref uint32, cause error) error {
	bad, ok := errors.AsType[*layout.PartError](cause)
	if !ok {
		return s.damagedHead(id, &keyError{s.headKey(ref), cause})
	}
	place := "key " + s.keys.segment(ref, bad.Part.Number)
	switch bad.Part.Kind {
	case layout.Cold:
		place = "file " + s.fileName(bad.Part.Number)
	case layout.Slice:
		place = fmt.Sprintf("slice %d of key %s", bad.Part.Number, s.series(id).Keys.Root())
	}
	return fault.Damagedf("%s: series %s: %s: %w; restore it from a backup, or delete its points from %s to %s",
		s, id, place, bad.Err, point.FormatTime(bad.Part.Span.From), point.FormatTime(bad.Part.Span.To))
}

// Heads visits each series' head, in order. Its tiers are marked stale by what is
// still in the log.
func (set *Set) Heads(ctx context.Context, ids []labels.ID, visit func(series int, head *layout.Head) error) error {
	return set.eachSnapshot(ctx, ids, allTimes, func(r *reading) error { return visit(r.index, &r.snapshot.head) })
}

func allTimes(int) point.Span { return point.Always }

func (set *Set) eachSnapshot(ctx context.Context, ids []labels.ID, span func(series int) point.Span, visit func(*reading) error) error {
	for start := 0; start < len(ids); start += roundSeries {
		var readings []*reading
		for i := start; i < min(start+roundSeries, len(ids)); i++ {
			readings = append(readings, set.newReading(i, ids[i], span(i)))
		}
		if err := set.snapshotAll(ctx, readings); err != nil {
			return err
		}
		for _, r := range readings {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (set *Set) snapshotAll(ctx context.Context, readings []*reading) error {
	byShard := make([][]*reading, set.Len())
	for _, r := range readings {
		if r.snapshot == nil && !r.left.Empty() {
			byShard[r.shard.index] = append(byShard[r.shard.index], r)
		}
	}
	byShard = slices.DeleteFunc(byShard, func(readings []*reading) bool { return len(readings) == 0 })
	return concurrently(byShard, func(readings []*reading) error { return readings[0].shard.takeSnapshots(ctx, readings) })
}
