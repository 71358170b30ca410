package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// saving is one series on its way into a backup.
type saving struct {
	// coldThrough is the end of the cold tier. It stays put from the first later point on.
	coldThrough int64
	// through is the time of the last point that has been saved.
	through int64
	dump.Counts
}

func newSavings(n int) []saving {
	return slices.Repeat([]saving{{coldThrough: layout.Nothing, through: layout.Nothing}}, n)
}

// recordSink is safe for concurrent use, and keeps no slice.
type recordSink interface{ Write(record []byte) error }

// inStorageOrder sorts selected series by page, so that a reader of them all fetches each
// block once. The shards' pages take turns.
func (set *Set) inStorageOrder(ids []labels.ID) []labels.ID {
	type stored struct {
		id    labels.ID
		shard int
		ref   uint32
	}
	all := make([]stored, len(ids))
	for i, id := range ids {
		all[i] = stored{id: id, shard: set.ShardOf(id)}
		all[i].ref, _ = set.shards[all[i].shard].catalog.lookup(id)
	}
	slices.SortFunc(all, func(a, b stored) int {
		return cmp.Or(cmp.Compare(pageOf(a.ref), pageOf(b.ref)), cmp.Compare(a.shard, b.shard), cmp.Compare(a.ref, b.ref))
	})
	sorted := make([]labels.ID, len(all))
	for i, s := range all {
		sorted[i] = s.id
	}
	return sorted
}

// Save writes every series as records, and only reads.
//
// A series' points are read first and its rollups after, so whatever expires in
// between is in the rollups by then. That needs no hold on sweeps, which would leave
// the writers of a store with a memory budget waiting for room.
func (set *Set) Save(ctx context.Context, sink dump.Sink) (total dump.Counts, err error) {
	if set.Keyed && len(set.Rules().Rollups) == 0 {
		return set.savePinned(ctx, sink)
	}
	err = set.WithoutRenames(ctx, labels.Selector{}, func() (err error) {
		total, err = set.saveAll(ctx, sink)
		return err
	})
	return total, err
}

func (set *Set) saveAll(ctx context.Context, sink recordSink) (total dump.Counts, err error) {
	all, err := set.Select(ctx, labels.Selector{})
	if err != nil {
		return total, err
	}
	keys, err := set.saveKeys(all, sink.Write)
	if err != nil {
		return total, err
	}
	for ids := range slices.Chunk(set.inStorageOrder(all), roundSeries) {
		series := newSavings(len(ids))
		if err := set.savePoints(ctx, ids, series, sink); err != nil {
			return total, err
		}
		err := set.eachSnapshot(ctx, ids, allTimes, func(r *reading) (err error) {
			series[r.index].Summaries, err = r.saveHistory(ctx, sink)
			return err
		})
		if err != nil {
			return total, err
		}
		for _, s := range series {
			total.Series += min(s.Points+s.Summaries, 1)
			total.Points, total.ColdPoints, total.Summaries = total.Points+s.Points, total.ColdPoints+s.ColdPoints, total.Summaries+s.Summaries
		}
	}
	total.Series = max(total.Series, int64(keys)) // A key counts even if it is empty.
	return total, nil
}

func (set *Set) savePoints(ctx context.Context, ids []labels.ID, series []saving, sink recordSink) error {
	return set.Run(ctx, savingScan(ids, series, sink))
}

func savingScan(ids []labels.ID, series []saving, sink recordSink) Scan {
	return Scan{
		Series: ids,
		Span:   allTimes,
		Plan: func(i int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
			for _, p := range head.Parts {
				if s := &series[i]; p.Kind == layout.Cold && s.Points == s.ColdPoints {
					s.coldThrough = p.Span.To
				}
			}
			return []layout.Piece{{Span: span}}, nil
		},
		Visit: func(i int, points []point.Point) (int, error) {
			s := &series[i]
			if len(points) > 0 {
				s.through = points[len(points)-1].Time
			}
			cold := point.CountBefore(points, s.coldThrough+1)
			s.Points, s.ColdPoints = s.Points+int64(len(points)), s.ColdPoints+int64(cold)
			for _, rec := range pointRecords(ids[i], points, s.coldThrough) {
				if err := sink.Write(rec.encode()); err != nil {
					return 0, err
				}
			}
			return 0, nil
		},
	}
}

// saveHistory writes the rollups that no points could rebuild, all from one head. If a
// block has been replaced meanwhile, it starts again from another.
func (r *reading) saveHistory(ctx context.Context, sink recordSink) (summaries int64, err error) {
	for begun := false; ; begun = true {
		if head := &r.snapshot.head; !begun && len(head.Tiers) == 0 && head.Expired.Empty() {
			return 0, nil
		}
		summaries, err = r.saveTiers(ctx, sink)
		bad, ok := errors.AsType[*layout.PartError](err)
		if !ok {
			return summaries, err
		} else if bad.Part == r.badPart {
			return 0, r.shard.damagedPart(r.id, r.snapshot.ref, err)
		}
		r.badPart = bad.Part
		if err := r.shard.takeSnapshots(ctx, []*reading{r}); err != nil {
			return 0, err
		}
	}
}

func (r *reading) saveTiers(ctx context.Context, sink recordSink) (summaries int64, _ error) {
	const blocksPerTrip = 32
	tiers := r.snapshot.head.History()
	if err := sink.Write(record{kind: tiersRecord, id: r.id, expired: r.snapshot.head.Expired, tiers: tiers}.encode()); err != nil {
		return 0, err
	}
	var blocks []record
	for _, t := range tiers {
		for _, b := range t.Blocks {
			blocks = append(blocks, record{kind: blockRecord, id: r.id, step: t.Step, block: layout.Content{Part: b}})
		}
	}
	// The newest are the ones that folds replace, so they go while the head is fresh.
	slices.SortFunc(blocks, func(a, b record) int { return cmp.Compare(b.block.Part.Span.To, a.block.Part.Span.To) })
	for some := range slices.Chunk(blocks, blocksPerTrip) {
		reads := make([]*partRead, len(some))
		for i, rec := range some {
			reads[i] = &partRead{shard: r.shard, ref: r.snapshot.ref, id: r.id, Content: rec.block}
		}
		if err := r.shard.set.fetch(ctx, reads); err != nil {
			return 0, err
		}
		for i, read := range reads {
			if err := read.Verify(); err != nil {
				return 0, err
			} else if err := sink.Write(record{kind: blockRecord, id: r.id, step: some[i].step, block: read.Content}.encode()); err != nil {
				return 0, err
			}
			summaries += int64(read.Part.Count)
		}
	}
	// These may be among the points that were saved, but only this head tells what the tiers lack.
	return summaries, r.eachLate(ctx, func(points []point.Point) error {
		return sink.Write(record{kind: lateRecord, id: r.id, chunks: chunk.EncodeAll(nil, points)}.encode())
	})
}
