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
			ops[j].Kind, ops[j].Key, ops[j].Time = kind, []byte(keys[i].Name), v.now
		}
		if err := v.get(ops); err != nil {
			return nil, err
		}
		for j, i := range some {
			samples[i] = Sample{Time: ops[j].N, Value: ops[j].Found}
			if err := ops[j].Err; errors.Is(err, ErrNoKey) {
				samples[i], keys[i].Gone = none, true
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
	return v.tx.do(ops)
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
	if err := v.run(scan.Keys, s); err != nil {
		return err
	}
	var empty []*Key
	for i, k := range scan.Keys {
		if s.readings[i].taken == 0 {
			empty = append(empty, k)
		}
	}
	return v.verify(empty)
}

// verify fails if any of some keys that seem empty has lost its name. A scan finds nothing of one that
// has been deleted, or replaced by a RENAME, though the name was never without samples.
func (v *View) verify(empty []*Key) error {
	if v.tx != nil || len(empty) == 0 {
		return nil
	}
	if err := v.in.set.RefreshKeys(v.ctx); err != nil {
		return err
	}
	for _, k := range empty {
		if slot, found := v.in.set.Key(k.slot.ID.Name()); k.Gone || !found || slot.Ref != k.slot.Ref {
			return shard.ErrRelabelled
		}
	}
	return nil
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
		return v.tx.note(v.runInDraft(keys, s))
	}
	pins, done := make([]shard.Pin, len(keys)), s.done
	for i, k := range keys {
		pins[i] = k.slot
	}
	s.done = func(i int) error {
		if err := v.resume(keys[i].slot, s, i); err != nil || done == nil {
			return err
		}
		return done(i)
	}
	return s.run(v.engine(pins))
}

func (v *View) engine(pins []shard.Pin) func(shard.Scan) error {
	return func(scan shard.Scan) error { return v.in.set.RunPinned(v.ctx, pins, scan) }
}

// resume reads what is left of a key whose labels or name changed under the scan, which then
// found its series empty.
func (v *View) resume(pin shard.Pin, s *scanner, i int) error {
	for !s.satisfied(i) {
		if moved, err := v.in.set.Follow(v.ctx, &pin); !moved {
			return err
		}
		if s.restart != nil {
			s.restart()
		}
		rest := s.only(i)
		if err := rest.run(v.engine([]shard.Pin{pin})); err != nil {
			return err
		}
		s.readings[i] = rest.readings[0]
	}
	return nil
}

// only returns a scanner that goes on with one of the readings, and calls no done.
func (s *scanner) only(i int) *scanner {
	one := &scanner{readings: []reading{s.readings[i]}, reverse: s.reverse, limit: s.limit}
	one.visit = func(_ int, samples []Sample) (int, error) { return s.visit(i, samples) }
	if s.skim != nil {
		one.skim = func(_, count int, first int64) { s.skim(i, count, first) }
	}
	return one
}

func (v *View) runInDraft(keys []*Key, s *scanner) error {
	// The view found the keys in the writer's draft, so it finds them too.
	w, cached := v.tx.w, make([]*key, len(keys))
	for i, k := range keys {
		cached[i] = w.lookup(k.Name)
	}
	if slices.Contains(cached, nil) {
		return ErrNoKey
	}
	return w.read(cached, s)
}

// Stats describe a key's samples within its retention. The times are 0 if it has none.
type Stats struct {
	Samples, First, Last int64
	// Bytes estimates the key's memory in Redis.
	Bytes int64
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
	if c.count == 0 {
		if err := v.verify(keys); err != nil {
			return Stats{}, err
		}
	}
	stats := Stats{Samples: c.count, First: c.first, Last: max(key.last.Time, 0)}
	err := v.in.set.Heads(v.ctx, []labels.ID{key.slot.ID}, func(_ int, head *layout.Head) error {
		// What is not folded yet is in the log, at about this size for a sample.
		const loggedBytes = 4
		size := len(key.slot.ID.Key()) + len(key.slot.Attributes) + loggedBytes*max(int(c.count)-head.Estimate(point.Always), 0)
		for _, chunk := range head.Tail {
			size += chunk.Size()
		}
		stats.Bytes = head.Footprint() + int64(size)
		return nil
	})
	return stats, err
}
