package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A series goes from one place to another as records. This file has both ends of that for
// stores that are in use: a rename, a migration and an import differ only in what lies between.

// withFolded does work under the lease, once every head includes just the entries up to
// the lease's position. It returns when replicas have the result. Work may be called again.
func (s *Shard) withFolded(ctx context.Context, work func(*compactor) error) error {
	return s.awaitLease(ctx, func(c *compactor) error {
		if at := c.lease.at; at.folded < at.entry {
			if err := c.fold(ctx); err != nil || c.stuck != nil {
				return err
			}
		}
		if err := work(c); err != nil || c.stuck != nil {
			return err
		}
		return c.lease.confirm(ctx)
	})
}

// confirm runs the pending step, and waits until all the lease's steps are at the client's Ack level.
func (l *lease) confirm(ctx context.Context) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	s, next := l.shard, redisx.NewToken()
	if _, err := s.runAcked(ctx, s.call(stepScript, nil, l.token, next, s.Tuning.LeaseTerm.Milliseconds())); err != nil {
		return err
	}
	l.token = next
	return nil
}

// noteBypass tells those who follow the log that series are changing without it.
func (c *compactor) noteBypass() { c.lease.do("HSET", c.keys.marker(), "bypassed", redisx.NewToken()) }

// loadSound is load that fails if any of the series is damaged or stuck. It leaves them no leftovers.
func (c *compactor) loadSound(ctx context.Context, refs []uint32) ([]*staged, error) {
	series, damage, err := c.load(ctx, refs)
	if err := cmp.Or(err, cmp.Or(damage...)); err != nil {
		return nil, err
	}
	if _, err := c.removeLeftovers(ctx, series); err != nil {
		return nil, err
	}
	return series, c.firstUnready(series)
}

func (c *compactor) firstUnready(series []*staged) error {
	for _, h := range series {
		if !h.ready() {
			return cmp.Or(h.why, fault.Damagedf("%s: series %s cannot be folded; flush the store to see why", c, h.id))
		}
	}
	return nil
}

// departure is a part of a series to read, and then its records.
type departure struct {
	*staged
	// tiers has just the blocks to read, and span is of the points.
	tiers []layout.Tier
	span  point.Span

	records []record
}

// depart reads the records, as of the heads.
func (c *compactor) depart(ctx context.Context, all []*departure) error {
	var reads []*partRead
	series := make([]*staged, len(all))
	for i, d := range all {
		series[i] = d.staged
		for _, t := range d.tiers {
			reads = append(reads, c.partReads(d.ref, d.id, t.Blocks)...)
		}
	}
	if err := c.fetchUnderLease(ctx, reads); err != nil {
		return err
	}
	for _, d := range all {
		if len(d.tiers) > 0 {
			d.records = append(d.records, record{kind: tiersRecord, id: d.id, expired: d.head.Expired, tiers: d.head.History()})
		}
		for _, t := range d.tiers {
			for _, read := range reads[:len(t.Blocks)] {
				if err := read.Verify(); err != nil {
					return c.damagedPart(d.id, d.ref, err)
				}
				d.records = append(d.records, record{kind: blockRecord, id: d.id, step: t.Step, block: read.Content})
			}
			reads = reads[len(t.Blocks):]
		}
	}
	err := c.scanSettled(ctx, series, func(i int, why error) { c.skip(series[i], why) }, Scan{
		Span: func(i int) point.Span { return all[i].span },
		Visit: func(i int, points []point.Point) (int, error) {
			d := all[i]
			d.records = append(d.records, pointRecords(d.id, points, d.head.ColdThrough())...)
			return 0, nil
		},
	})
	return cmp.Or(err, c.firstUnready(series))
}

// pointRecords returns those of ordered points, which are cold up to a time.
func pointRecords(id labels.ID, points []point.Point, coldThrough int64) (records []record) {
	const chunksPerRecord = 128
	add := func(kind byte, points []point.Point) {
		for some := range slices.Chunk(chunk.EncodeAll(nil, points), chunksPerRecord) {
			records = append(records, record{kind: kind, id: id, chunks: some})
		}
	}
	cold := point.CountBefore(points, coldThrough+1)
	add(coldRecord, points[:cold])
	add(hotRecord, points[cold:])
	return records
}

// historyOf returns the tiers that have buckets of expired times, with only the blocks of those.
func historyOf(head *layout.Head) (tiers []layout.Tier) {
	for i := range head.Tiers {
		if blocks := head.HistoryBlocks(&head.Tiers[i]); len(blocks) > 0 {
			tiers = append(tiers, layout.Tier{Step: head.Tiers[i].Step, Blocks: blocks})
		}
	}
	return tiers
}

// receive adds records to what their series have. No series may be there twice.
func (c *compactor) receive(ctx context.Context, all []*arriving) error {
	c.noteBypass()
	err := c.eachArrival(ctx, all, c.clearWay, c.joinHistories, c.loadCold, c.loadHot)
	if err == nil && c.Keyed {
		c.noteBypass() // A transactor may have read the series half way.
	}
	return err
}

// eachArrival gives the series refs, and takes them through the stages, some at a time.
func (c *compactor) eachArrival(ctx context.Context, all []*arriving, stages ...func(context.Context, []*arriving, []*staged) error) error {
	ids := make([]labels.ID, len(all))
	for i, a := range all {
		ids[i] = a.id
	}
	if err := c.register(ctx, ids, redisx.Grows); err != nil {
		return err
	}
	refs, byRef := make([]uint32, len(all)), map[uint32]*arriving{}
	for i, a := range all {
		ref, listed := c.catalog.lookup(a.id)
		if !listed {
			return fault.Newf(fault.ErrConflict, "%s: series %s has the name of a key with other labels; delete that key, or use a new store", c, a.id)
		}
		refs[i], byRef[ref] = ref, a
	}
	for slices.Sort(refs); len(refs) > 0; {
		heads, err := c.loadSound(ctx, refs)
		if err != nil {
			return err
		}
		series := make([]*arriving, len(heads))
		for i, h := range heads {
			series[i] = byRef[h.ref]
		}
		for _, stage := range stages {
			if err := stage(ctx, series, heads); err != nil {
				return err
			}
			if err := c.firstUnready(heads); err != nil {
				return err
			}
		}
		refs = refs[len(heads):]
	}
	return nil
}

// clearWay deletes what the records are to replace.
func (c *compactor) clearWay(ctx context.Context, series []*arriving, heads []*staged) error {
	var tasks []*task
	for i, a := range series {
		h := heads[i]
		if a.replaces == nil || !a.replaces.Overlaps(h.head.Span().Hull(h.head.Expired)) {
			continue
		}
		if a.replaces.Overlaps(h.head.Expired) && !a.replaces.Covers(point.Always) {
			return gap("points of the copy expired before it was complete")
		}
		tasks = append(tasks, c.bypass(h, point.Change{Deleted: []point.Span{*a.replaces}}))
	}
	return c.apply(ctx, tasks)
}

// bypass returns the task of a change that is in no log entry.
func (c *compactor) bypass(h *staged, change point.Change) *task {
	h.head.Receive(change)
	return &task{
		staged: h, change: change, merger: point.Merger{Policy: c.Policy},
		amend: func(e *layout.Edit, portion point.Change, _ int64) { e.MarkStale(portion) },
	}
}

var roomScript = script(redisx.Grows, "room")

// checkRoom fails where a write would for lack of memory.
func (s *Shard) checkRoom(ctx context.Context) error {
	r, err := s.run(ctx, s.call(roomScript, nil))
	if err != nil {
		return err
	}
	if limit := s.budget(refuseAtPercent); limit > 0 && r.int64() >= limit && !s.Rules().AgeOut {
		return s.overBudget()
	}
	return nil
}
