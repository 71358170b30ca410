package keyspace

import (
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// lastsAtOnce bounds how long a wide read can hold up the writes.
const lastsAtOnce = 2048

// Last returns a sample for each key, whose Time is -1 if there is none. kind is Get, GetLatest or GetOpen.
func (v *View) Last(keys []*Key, kind Kind) ([]Sample, error) {
	samples := make([]Sample, len(keys))
	var asked []int
	for i, k := range keys {
		switch {
		case kind == GetOpen && !k.HasSource:
			samples[i] = none
		case kind == Get && k.hasLast:
			samples[i] = k.last
		default:
			asked = append(asked, i)
		}
	}
	for some := range slices.Chunk(asked, lastsAtOnce) {
		ops := make([]Op, len(some))
		for j, i := range some {
			ops[j].Kind, ops[j].Key = kind, []byte(keys[i].Name)
		}
		if err := v.get(ops); err != nil {
			return nil, err
		}
		for j, i := range some {
			samples[i] = Sample{Time: ops[j].N, Value: ops[j].Found}
			if err := ops[j].Err; errors.Is(err, ErrNoKey) {
				samples[i] = none // It has been deleted since the view found it.
			} else if err != nil {
				return nil, err
			}
			if kind == Get {
				keys[i].last, keys[i].hasLast = samples[i], true
			}
		}
	}
	return samples, nil
}

func (v *View) get(ops []Op) error {
	if v.tx == nil {
		return v.in.do(v.ctx, ops)
	}
	v.in.route(ops, true)
	return v.tx.do(ops, false)
}

// Scan reads the samples of many keys that are within their retention.
type Scan struct {
	Keys []*Key
	// From and To are both included.
	From, To int64
	// Reverse takes each key's windows from the latest back.
	Reverse bool
	// Limit, if not zero, ends a key once Visit has taken so many of its samples. It may be offered more.
	Limit int
	// Visit receives a window's samples in time order, whichever the direction, and returns how many it
	// took. It may change the slice but not keep it, and runs concurrently for different keys.
	Visit func(key int, samples []Sample) (taken int, err error)
	// Done, if set, is called for each key that has been read, in order, on the caller's goroutine.
	Done func(key int) error
}

// Scan carries out a scan.
func (v *View) Scan(scan Scan) error {
	var retaining []*Key
	for _, k := range scan.Keys {
		if k.Retention > 0 {
			retaining = append(retaining, k)
		}
	}
	if _, err := v.Last(retaining, Get); err != nil {
		return err
	}
	s := newScanner(len(scan.Keys), func(i int) point.Span { return scan.Keys[i].retained(scan.From, scan.To) }, scan.Visit)
	s.reverse, s.limit, s.done = scan.Reverse, scan.Limit, scan.Done
	return v.run(scan.Keys, s)
}

// retained returns the times from one to another that are within the key's retention. That ends at
// the last sample that the view has seen, since a later one would have moved its start.
func (k *Key) retained(from, to int64) point.Span {
	if k.Retention == 0 {
		return point.Span{From: from, To: to}
	}
	return point.Span{From: max(from, k.floor(k.last.Time)), To: min(to, k.last.Time)}
}

func (v *View) run(keys []*Key, s *scanner) error {
	if v.tx != nil {
		return v.tx.note(v.runInDrafts(keys, s))
	}
	ids, done := make([]labels.ID, len(keys)), s.done
	for i, k := range keys {
		ids[i] = k.slot.ID
	}
	s.done = func(i int) error {
		if err := v.resume(keys[i], s, i); err != nil || done == nil {
			return err
		}
		return done(i)
	}
	return s.run(v.engine(ids))
}

func (v *View) engine(ids []labels.ID) func(shard.Scan) error {
	return func(scan shard.Scan) error {
		scan.Series = ids
		return v.in.set.Run(v.ctx, scan)
	}
}

// resume reads what is left of a key whose labels or name changed under the scan, which then
// found its series empty.
func (v *View) resume(k *Key, s *scanner, i int) error {
	set, slot, relabels := v.in.set, k.slot, k.relabels
	for !s.satisfied(i) && set.Relabelled(relabels, func(old labels.ID) bool { return old == slot.ID }) {
		relabels = set.Relabels()
		next, found := keyAt(set, v.in.shardOf(k.Name), slot.Ref)
		if !found {
			return nil
		}
		slot = next
		if s.restart != nil {
			s.restart()
		}
		rest := s.part([]int{i})
		if err := rest.run(v.engine([]labels.ID{slot.ID})); err != nil {
			return err
		}
		s.readings[i] = rest.readings[0]
	}
	return nil
}

func keyAt(set *shard.Set, index int, ref uint32) (slot shard.Key, found bool) {
	for slot = range set.Keys(index, ref) {
		return slot, slot.Ref == ref
	}
	return slot, false
}

// part returns a scanner that goes on with some of the readings, and calls no done.
func (s *scanner) part(indexes []int) *scanner {
	part := &scanner{reverse: s.reverse, limit: s.limit}
	part.visit = func(j int, samples []Sample) (int, error) { return s.visit(indexes[j], samples) }
	if s.skim != nil {
		part.skim = func(j, count int, first int64) { s.skim(indexes[j], count, first) }
	}
	for _, i := range indexes {
		part.readings = append(part.readings, s.readings[i])
	}
	return part
}

// runInDrafts reads one shard's keys after another's.
func (v *View) runInDrafts(keys []*Key, s *scanner) error {
	byShard := make([][]int, len(v.in.writers))
	for i, k := range keys {
		index := v.in.shardOf(k.Name)
		byShard[index] = append(byShard[index], i)
	}
	for index, indexes := range byShard {
		// The view found the keys in the writer's draft, so it finds them too.
		w, cached := v.in.writers[index], make([]*key, len(indexes))
		for j, i := range indexes {
			cached[j] = w.lookup(keys[i].Name)
		}
		if slices.Contains(cached, nil) {
			return ErrNoKey
		}
		if err := w.read(cached, s.part(indexes)); err != nil {
			return err
		}
	}
	for i := 0; s.done != nil && i < len(keys); i++ {
		if err := s.done(i); err != nil {
			return err
		}
	}
	return nil
}

// Stats describe a key's samples within its retention. The times are 0 if it has none.
type Stats struct {
	Samples, First, Last int64
	// Bytes estimates the key's memory in Redis, and Chunks counts the runs in which it is stored.
	Bytes, Chunks int64
}

// Stats measures a key.
func (v *View) Stats(key *Key) (Stats, error) {
	keys := []*Key{key}
	if _, err := v.Last(keys, Get); err != nil {
		return Stats{}, err
	}
	var c census
	if err := v.run(keys, c.scanner(key.retained(0, key.last.Time))); err != nil {
		return Stats{}, err
	}
	stats := Stats{Samples: c.count, First: c.first, Last: max(key.last.Time, 0)}
	err := v.in.set.Heads(v.ctx, []labels.ID{key.slot.ID}, func(_ int, head *layout.Head) error {
		// What is not folded yet is in the log, at about this size for a sample.
		const loggedBytes = 4
		size := len(key.slot.ID.Key()) + len(key.slot.Attributes) + loggedBytes*max(int(c.count)-head.Estimate(point.Always), 0)
		for _, chunk := range head.Tail {
			size += chunk.Size()
		}
		stats.Bytes, stats.Chunks = head.Footprint()+int64(size), int64(max(head.Runs(), 1))
		return nil
	})
	return stats, err
}
