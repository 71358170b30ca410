package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// HasKeys reports whether Redis has any key of a store of this name.
func (set *Set) HasKeys(ctx context.Context) (bool, error) {
	return set.Client.Any(ctx, set.Keyspace.storePattern(set.Store))
}

// ObjectFolder returns where the store's files are, in an object store that has them.
func (set *Set) ObjectFolder(ctx context.Context) (folder string, found bool, err error) {
	if err := set.needObjects(); err != nil {
		return "", false, err
	}
	err = set.Objects.List(ctx, set.objectMarker(), func(string, int64) error { found = true; return nil })
	return set.objectFolder(), found, objectError(err)
}

// arriving is the records of one series that are not yet stored.
type arriving struct {
	id        labels.ID
	cold, hot []chunk.Chunk
	// history is tiers, blocks and late points, in order.
	history []record

	// The rest is for a series that may have something already. replaces, if set, is deleted first.
	replaces *point.Span
	// adds is set if the history is of other points than the series has. If it is not, yielded
	// tells whether the series' own points have taken the place of some.
	adds, yielded bool
	// The points up to after are stored already. stored is told, within each step, how far it goes.
	after  int64
	stored func(through int64)
}

func newArriving(id labels.ID) *arriving {
	return &arriving{id: id, after: layout.Nothing, stored: func(int64) {}}
}

func (a *arriving) add(rec record, rules Rules) {
	switch {
	case rec.kind == coldRecord && rules.HasObjects:
		a.cold = append(a.cold, rec.chunks...)
	case rec.kind == coldRecord || rec.kind == hotRecord:
		a.hot = append(a.hot, rec.chunks...)
	default:
		a.history = append(a.history, rec)
	}
}

// wavePoints is how many points are loaded at once, and so how far that can take Redis past maxmemory.
func (set *Set) wavePoints() int {
	if set.Driver != nil {
		return 128 << 10
	}
	return 1 << 20
}

// Load fills a store that no other process uses from what Save wrote, a wave of records
// at a time. Points go straight into the layout or into cold files, past the log and
// the guards. settings is what the markers have.
func (set *Set) Load(ctx context.Context, settings string, records dump.Records) error {
	points, size := 0, 0
	var keys []Key
	byShard, byID := make([][]*arriving, set.Len()), map[labels.ID]*arriving{}
	storeWave := func() error {
		// Steps run at maxmemory, and this does not.
		if err := set.CopySettings(ctx, settings); err != nil {
			return err
		}
		if err := set.editEach(ctx, keys, (*Transactor).restore); err != nil {
			return err
		}
		err := set.eachInTurn(func(s *Shard) error { return s.loadAll(ctx, byShard[s.index]) })
		clear(byShard)
		clear(byID)
		keys, points, size = nil, 0, 0
		return err
	}
	err := records(func(data []byte) error {
		rec, err := parseRecord(data)
		if err != nil {
			return dump.Unreadable("store", set.Store, err)
		}
		if rec.kind == keyRecord {
			keys = append(keys, Key{ID: rec.id, Attributes: rec.attributes})
			return nil
		}
		a := byID[rec.id]
		if a == nil {
			a = newArriving(rec.id)
			byID[rec.id], byShard[set.ShardOf(rec.id)] = a, append(byShard[set.ShardOf(rec.id)], a)
		}
		a.add(rec, set.Rules())
		points, size = points+rec.points(), size+len(data)
		if points < set.wavePoints() && size < waveBytes {
			return nil
		}
		return storeWave()
	})
	if err == nil {
		err = storeWave()
	}
	if anotherFolds(err) {
		return ErrGone // Only a failover can have touched the lease.
	}
	return err
}

// restore is Create past the limits on the number of keys, which may have been lowered after the key came.
func (t *Transactor) restore(key Key) error {
	_, err := t.create(key.ID, key.Attributes)
	return err
}

// loadAll is never repeated, as a fold may be: nothing here is a commit point.
func (s *Shard) loadAll(ctx context.Context, series []*arriving) error {
	if len(series) == 0 {
		return nil
	}
	return s.withLease(ctx, func(c *compactor) error {
		return c.eachArrival(ctx, series, c.loadCold, c.loadHot, c.loadHistories)
	})
}

func (c *compactor) decode(chunks []chunk.Chunk) ([]point.Point, error) {
	points, err := chunk.Decode(nil, chunks, point.Always)
	if err != nil {
		return nil, dump.Unreadable("store", c.Store, err)
	}
	return points, nil
}

// undelivered returns the points of chunks that are not yet stored.
func (c *compactor) undelivered(a *arriving, chunks []chunk.Chunk) ([]point.Point, error) {
	points, err := c.decode(chunks)
	return points[point.CountBefore(points, a.after+1):], err
}

// loadCold leaves for loadHot the points that must be merged with a series' own.
func (c *compactor) loadCold(ctx context.Context, series []*arriving, heads []*staged) error {
	file, parts := newColdFile(), make([][]layout.Part, len(series))
	for i, a := range series {
		switch points, err := c.undelivered(a, a.cold); {
		case err != nil:
			return err
		case len(points) == 0:
		case heads[i].head.TakesCold(point.SpanOf(points)):
			parts[i] = file.add(a.id, points)
		default:
			a.cold, a.hot = nil, slices.Concat(a.cold, a.hot)
		}
	}
	if len(file.index) == 0 {
		return nil
	}
	if err := c.set.checkObjects(ctx); err != nil {
		return err
	}
	if err := c.lease.during(ctx, func() error { return c.upload(ctx, file) }); err != nil {
		return err
	}
	for i, h := range heads {
		if len(parts[i]) == 0 {
			continue
		}
		e, span := h.head.Edit(c.Driver), parts[i][0].Span.Hull(parts[i][len(parts[i])-1].Span)
		e.InsertCold(parts[i])
		e.MarkStale(point.Change{Deleted: []point.Span{span}})
		if err := c.store(ctx, h, e); err != nil {
			return err
		}
		series[i].stored(span.To)
	}
	return nil
}

func (c *compactor) loadHot(ctx context.Context, series []*arriving, heads []*staged) error {
	var tasks []*task
	for i, a := range series {
		points, err := c.undelivered(a, a.hot)
		if err != nil {
			return err
		} else if len(points) == 0 {
			continue
		}
		t := c.bypass(heads[i], additionOf(points))
		t.stored = func() { a.stored(t.through) }
		tasks = append(tasks, t)
	}
	return c.apply(ctx, tasks)
}

// additionOf returns the change that adds ordered points which are in no log entry.
func additionOf(points []point.Point) point.Change {
	logged := make([]point.Logged, len(points))
	for i, p := range points {
		logged[i].Point = p
	}
	return point.Change{Points: logged}
}

func (c *compactor) loadHistories(ctx context.Context, series []*arriving, heads []*staged) error {
	for i, a := range series {
		for left := a.history; len(left) > 0; {
			if left[0].kind == lateRecord {
				if err := c.loadLate(ctx, heads[i], left[0].chunks); err != nil {
					return err
				}
				left = left[1:]
				continue
			}
			e := heads[i].head.Edit(c.Driver)
			taken, err := addHistory(e, left)
			if err != nil {
				return dump.Unreadable("store", c.Store, err)
			} else if err := c.store(ctx, heads[i], e); err != nil {
				return err
			}
			left = left[taken:]
		}
	}
	return nil
}

// addHistory applies as many records as make one short step.
func addHistory(e *layout.Edit, records []record) (taken int, _ error) {
	for size := 0; taken < len(records) && size < maxCallBytes/2 && len(e.Put) < maxCallItems/2; taken++ {
		switch rec := records[taken]; {
		case rec.kind == lateRecord:
			return taken, nil
		case rec.kind == blockRecord && e.Tier(rec.step) == nil:
			return 0, wire.ErrMalformed
		case rec.kind == blockRecord:
			e.AddBlock(rec.step, rec.block.Part.Span, rec.block.Data)
			size += len(rec.block.Data)
		default:
			// Any tiers there are from a head that Save gave up on.
			for len(e.Tiers) > 0 {
				if !e.RemoveTier(e.Tiers[0].Step) {
					return taken, nil
				}
			}
			e.Expired, e.Late, e.Tiers = rec.expired, point.Never, slices.Clone(rec.tiers)
		}
	}
	return taken, nil
}
