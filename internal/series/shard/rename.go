package shard

import (
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// No step can change two shards, so a series goes to its new name in parcels. A parcel has
// points, or blocks of one tier, in order of time. Under the two shards' leases, one at a time:
//
//  1. A parcel enters the old shard's outbox in the step that takes its content from the series.
//  2. The new shard's inbox notes how far it has been delivered, in the step that stores that much.
//  3. It leaves the outbox once it is wholly delivered, and only then the inbox.
//  4. Replicas confirm each of these before the next.
//
// So whoever goes on, be it the same rename or a sweep, moves each point once. Writes to either
// name are folded as ever. rename_moves.go has how readers are kept from a series meanwhile.

const (
	parcelPoints = 32 << 10
	parcelBytes  = 32 << 10
	// An outbox, which is read in one call, has about this many parcels' worth.
	outboxParcels = 16
)

// Rename moves all that each series has to the one that names gives for it.
func (set *Set) Rename(ctx context.Context, names map[labels.ID]labels.ID) error {
	if _, err := set.FreshRules(ctx); err != nil {
		return err
	}
	left, targets := make([][]renaming, set.Len()), make([][]labels.ID, set.Len())
	for _, id := range set.inStorageOrder(slices.Collect(maps.Keys(names))) {
		from, to := set.ShardOf(id), set.ShardOf(names[id])
		left[from], targets[to] = append(left[from], renaming{id, names[id]}), append(targets[to], names[id])
	}
	if err := set.eachInTurn(func(s *Shard) error { return s.expect(ctx, targets[s.index]) }); err != nil {
		return err
	}
	for i, s := range set.shards {
		err := s.finishMoves(ctx)
		for pairs := left[i]; len(pairs) > 0 && err == nil; {
			pairs, err = s.openMove(ctx, pairs)
			if err == nil {
				err = s.finishMoves(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expect fails, before anything has left its old name, if the series could not take parcels.
func (s *Shard) expect(ctx context.Context, ids []labels.ID) error {
	if len(ids) == 0 {
		return nil
	}
	var all []*arriving
	listed := map[labels.ID]bool{}
	for _, id := range ids {
		if !listed[id] {
			listed[id], all = true, append(all, newArriving(id))
		}
	}
	for some := range slices.Chunk(all, roundSeries) {
		err := s.withFolded(ctx, func(c *compactor) error {
			c.lease.do("HSET", c.keys.marker(), "renamed", 1) // Its readers then look at the other shards' moves.
			return c.eachArrival(ctx, some)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sendParcels takes a parcel from as many of the series as an outbox has room for. It returns
// those that have more.
func (c *compactor) sendParcels(ctx context.Context, ids []labels.ID, names map[labels.ID]labels.ID) (unfinished []labels.ID, _ error) {
	var refs []uint32
	for _, id := range ids {
		if ref, listed := c.catalog.lookup(id); listed {
			refs = append(refs, ref)
		}
	}
	if len(refs) == 0 {
		return nil, nil
	}
	slices.Sort(refs)
	series, err := c.loadSound(ctx, refs)
	if err != nil {
		return nil, err
	}
	// A stale bucket could not be built once the finer ones have left.
	if err := c.roll(ctx, slices.DeleteFunc(slices.Clone(series), func(h *staged) bool { return len(historyOf(&h.head)) == 0 })); err != nil {
		return nil, err
	}
	var parcels []*departure
	for room, rest := float64(outboxParcels), series; room > 0 && len(rest) > 0; rest = rest[1:] {
		if d, share := c.nextParcel(rest[0]); d != nil {
			parcels, room = append(parcels, d), room-share
		}
	}
	if err := c.depart(ctx, parcels); err != nil {
		return nil, err
	}
	if err := c.post(ctx, parcels, names); err != nil {
		return nil, err
	}
	var emptied []*staged
	for _, h := range series {
		if h.head.Runs() == 0 && len(historyOf(&h.head)) == 0 {
			emptied = append(emptied, h)
		} else {
			unfinished = append(unfinished, h.id)
		}
	}
	for _, ref := range refs[len(series):] {
		unfinished = append(unfinished, c.catalog.idOf(ref))
	}
	return unfinished, c.rollAndRetire(ctx, emptied)
}

// nextParcel returns what one edit can take from a series, history first, and how many parcels' worth that is.
func (c *compactor) nextParcel(h *staged) (_ *departure, share float64) {
	const mostBlocks = 16
	// All tiers give some. One that has no history left may be given a block that reaches across it.
	d := &departure{staged: h, tiers: historyOf(&h.head), span: point.Never}
	for i, t := range d.tiers {
		n, size := 0, 0
		for ; n < min(len(t.Blocks), mostBlocks) && size < parcelBytes; n++ {
			size += t.Blocks[n].Size
		}
		d.tiers[i].Blocks, share = t.Blocks[:n], share+float64(size)/parcelBytes
	}
	if len(d.tiers) > 0 {
		return d, share
	}
	if h.head.Runs() == 0 {
		return nil, 0
	}
	d.span = h.head.Span()
	if cold := h.head.ColdThrough(); cold >= d.span.From {
		d.span.To = cold
	}
	d.span.To = (&snapshot{head: h.head}).endAfter(d.span, parcelPoints)
	d.span.To = min(d.span.To, h.head.PortionEnd(point.Change{Deleted: []point.Span{d.span}}, c.Driver))
	return d, max(float64(h.head.Estimate(d.span))/parcelPoints, float64(bytesIn(&h.head, d.span))/parcelBytes)
}

// bytesIn returns about the bytes of a series' points in span.
func bytesIn(head *layout.Head, span point.Span) (size int) {
	for _, p := range head.Parts {
		size += layout.Share(p.Size, p.Span, span)
	}
	for _, c := range head.Tail {
		size += layout.Share(c.Size(), c.Span, span)
	}
	return size
}

// post moves the parcels' content from their series to the outbox.
func (c *compactor) post(ctx context.Context, parcels []*departure, names map[labels.ID]labels.ID) error {
	if len(parcels) == 0 {
		return nil
	}
	c.noteBypass()
	var tasks []*task
	for _, d := range parcels {
		t := &task{staged: d.staged, whole: true}
		if !d.span.Empty() {
			t.change.Deleted = []point.Span{d.span}
		}
		t.amend = func(e *layout.Edit, portion point.Change, _ int64) {
			e.MarkStale(portion)
			for _, tier := range d.tiers {
				e.GiveUpBlocks(tier.Step, tier.Blocks[0].Span.Hull(tier.Blocks[len(tier.Blocks)-1].Span))
			}
			if len(historyOf(&e.Head)) == 0 {
				e.ForgetExpired()
			}
		}
		t.stored = func() {
			for _, data := range packParcels(d.records, names[d.id]) {
				token := redisx.NewToken()
				c.lease.do("HSET", c.keys.outbox(), token, wire.Seal(data, 0))
				c.lease.do("HSET", c.keys.marker(), "deleted", token)
				c.lease.bytes += len(data)
			}
		}
		tasks = append(tasks, t)
	}
	return c.apply(ctx, tasks)
}

// packParcels gives records a new name. It makes one parcel of points, and one of each tier's blocks.
func packParcels(records []record, name labels.ID) (parcels [][]byte) {
	var tiers []byte
	for i, rec := range records {
		rec.id = name
		data := wire.AppendBytes(nil, rec.encode())
		switch {
		case rec.kind == tiersRecord:
			tiers = data
		case i == 0 || rec.step != records[i-1].step:
			parcels = append(parcels, slices.Concat(tiers, data))
		default:
			parcels[len(parcels)-1] = append(parcels[len(parcels)-1], data...)
		}
	}
	return parcels
}
