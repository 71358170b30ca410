package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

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
}

// newSnapshot treats the change as the fold will, and hides expired points that
// a sweep has not yet removed.
func newSnapshot(ref uint32, head layout.Head, change point.Change) *snapshot {
	change, _ = head.Screen(change)
	head.MarkStale(change)
	if leftovers := head.Leftovers(); !leftovers.Empty() {
		change.Deleted = append(change.Deleted, leftovers)
	}
	return &snapshot{ref, head, change}
}

// recentLog is the unfolded entries that this process's readers have seen, so
// that a query fetches only those written since the last.
type recentLog struct {
	busy mutex
	tail tail
	// forgotten counts the times that the tail's start has moved.
	forgotten atomic.Int64
}

// forget lets go of the entries up to folded.
func (r *recentLog) forget(folded uint64) {
	if folded > r.tail.after {
		r.tail.forget(folded)
		r.forgotten.Add(1)
	}
}

// readHeads returns the log's position and, from the same instant, the stored
// heads of the first refs: at least one, and fewer than all if they are large.
func (s *Shard) readHeads(ctx context.Context, refs []uint32) (position, []string, error) {
	keys := make([]string, min(len(refs), maxCallItems))
	for i := range keys {
		keys[i] = s.keys.head(refs[i])
	}
	r, err := s.run(ctx, s.call(snapshotScript, keys, maxCallBytes))
	if err != nil {
		return position{}, nil, err
	}
	at := r.position()
	return at, r, nil
}

func parseHead(stored string) (layout.Head, error) {
	if stored == "" {
		return layout.Head{}, layout.ErrMissing
	}
	return layout.ParseHead([]byte(stored))
}

// takeSnapshots gives each reading a snapshot. A series that has left the
// catalog gets an empty one.
func (s *Shard) takeSnapshots(ctx context.Context, readings []*reading) error {
	for len(readings) > 0 {
		var listed []*reading
		var refs []uint32
		for _, r := range readings {
			if ref, ok := s.catalog.lookup(r.id); ok {
				listed, refs = append(listed, r), append(refs, ref)
			} else {
				r.snapshot = &snapshot{head: layout.NewHead(0)}
			}
		}
		readings = nil
		for len(listed) > 0 {
			at, heads, logged, err := s.readSeries(ctx, refs)
			if err != nil {
				return err
			}
			for i, stored := range heads {
				r := listed[i]
				head, err := parseHead(stored)
				if err == nil && head.Owner != r.id.Hash() {
					err = errors.New("it belongs to another series")
				}
				if err == nil {
					r.snapshot = newSnapshot(refs[i], head, logged[i].beyond(head.Commit, at.entry).change())
					continue
				}
				r.badHeads++
				// Most likely the mirror is behind, and the ref has passed on.
				if r.badHeads == 3 {
					return s.damagedHead(r.id, refs[i], err)
				}
				readings = append(readings, r)
			}
			listed, refs = listed[len(heads):], refs[len(heads):]
		}
		if len(readings) > 0 {
			if err := s.refreshCatalog(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// readSeries is readHeads with each series' unfolded entries.
func (s *Shard) readSeries(ctx context.Context, refs []uint32) (position, []string, []pending, error) {
	var failedAt position
	failures := 0
	for {
		forgotten := s.recent.forgotten.Load()
		at, heads, err := s.readHeads(ctx, refs)
		if err != nil {
			return at, nil, nil, err
		}
		logged, err := s.unfolded(ctx, at, refs[:len(heads)], forgotten)
		if err == nil {
			err = s.addQueued(ctx, at, refs, logged)
		}
		if !errors.Is(err, errMoved) {
			return at, heads, logged, err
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
			return at, nil, nil, s.damagedQueue(lost.ref)
		}
		return at, nil, nil, s.damaged(s.keys.log(), err)
	}
}

// addQueued puts before each stuck series' entries those of its queue.
func (s *Shard) addQueued(ctx context.Context, at position, refs []uint32, logged []pending) error {
	for i := range logged {
		if _, stuck := at.queues[refs[i]]; stuck {
			queued, _, err := s.queued(ctx, at, refs[i])
			if err != nil {
				return err
			}
			logged[i] = queued.then(logged[i])
		}
	}
	return nil
}

// unfolded returns what the log held for each series at a position. forgotten is
// the recent log's count from before the position was read.
func (s *Shard) unfolded(ctx context.Context, at position, refs []uint32, forgotten int64) ([]pending, error) {
	logged := make([]pending, len(refs))
	if at.entry == at.folded {
		return logged, nil
	}
	if err := s.recent.busy.lock(ctx); err != nil {
		return nil, err
	}
	defer s.recent.busy.unlock()
	t := &s.recent.tail
	if t.after > at.folded {
		if s.recent.forgotten.Load() != forgotten {
			return nil, errMoved // Someone saw a later fold meanwhile.
		}
		t.restart(at.folded) // A failover took the fold back.
	}
	s.recent.forget(at.folded)
	if err := s.extend(ctx, t, at); err != nil {
		t.restart(at.folded)
		return nil, err
	}
	for i, ref := range refs {
		logged[i] = t.of(ref)
	}
	return logged, nil
}

// damagedHead and damagedPart name the delete that would remove the damage.
func (s *Shard) damagedHead(id labels.ID, ref uint32, cause error) error {
	return fault.Damagedf("%s: series %s: key %s: %w; restore it from a backup, or delete the series", s, id, s.keys.head(ref), cause)
}

// damagedPart takes an error that is not a part's for one of the head's tail.
func (s *Shard) damagedPart(id labels.ID, ref uint32, cause error) error {
	bad, ok := errors.AsType[*layout.PartError](cause)
	if !ok {
		return s.damagedHead(id, ref, cause)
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
	return set.eachSnapshot(ctx, ids, func(r *reading) error { return visit(r.index, &r.snapshot.head) })
}

func (set *Set) eachSnapshot(ctx context.Context, ids []labels.ID, visit func(*reading) error) error {
	for start := 0; start < len(ids); start += roundSeries {
		var readings []*reading
		for i := start; i < min(start+roundSeries, len(ids)); i++ {
			readings = append(readings, set.newReading(i, ids[i], point.Always))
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
