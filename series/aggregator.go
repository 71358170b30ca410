package series

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// aggregator runs one BucketQuery.
type aggregator struct {
	bucketPlan
	query
	before, after []*point.Point
	// working holds the series under way, by index.
	working []*seriesBuckets
	answer  []Buckets
	groups  map[labels.ID]map[int64]*bucket.Summary

	values, heldValues, heldSummaries, tier atomic.Int64
	guessed                                 atomic.Bool
	groupBuckets                            int
}

// seriesBuckets is one series' closed buckets: as values or, if they are yet to
// be merged into a group, as summaries.
type seriesBuckets struct {
	cutter    *bucket.Cutter
	buckets   Buckets
	summaries []*bucket.Summary
}

func (q query) aggregate(ctx context.Context, plan bucketPlan) (BucketAnswer, error) {
	a := aggregator{bucketPlan: plan, query: q}
	series, err := a.run(ctx)
	if err != nil {
		return BucketAnswer{}, err
	}
	return BucketAnswer{Series: series, Step: plan.step, Tier: time.Duration(a.tier.Load()) * time.Microsecond, Approximate: a.guessed.Load()}, nil
}

func (a *aggregator) run(ctx context.Context) (_ []Buckets, err error) {
	span := a.query.span
	a.working, a.groups = make([]*seriesBuckets, len(a.ids)), map[labels.ID]map[int64]*bucket.Summary{}
	// With its neighbours, a bucket is the same whatever range it is asked in.
	needBefore, needAfter := a.funcs.NeedNeighbours()
	if needBefore {
		if a.before, err = a.lastBefore(ctx, span.From); err != nil {
			return nil, err
		}
	}
	if needAfter {
		if a.after, err = a.nearest(ctx, point.Span{From: span.To + 1, To: point.Always.To}, false, bucket.Numbers); err != nil {
			return nil, err
		}
	}
	err = a.shards.Run(ctx, shard.Scan{
		Series: a.ids, Span: sameSpan(span), Grid: &a.grid, Funcs: a.funcs,
		Admit: a.admit, Visit: a.visit, VisitSummaries: a.visitSummaries, Done: a.finish,
	})
	if err != nil {
		return nil, err
	}
	for _, id := range slices.SortedFunc(maps.Keys(a.groups), labels.Compare) {
		group, buckets := a.groups[id], a.newBuckets(id)
		for _, start := range slices.Sorted(maps.Keys(group)) {
			if err := a.evaluate(&buckets, group[start]); err != nil {
				return nil, err
			}
		}
		a.answer = append(a.answer, buckets)
	}
	for i := range a.answer {
		if err := a.fillEmpty(&a.answer[i]); err != nil {
			return nil, err
		}
	}
	return a.answer, nil
}

func (a *aggregator) newBuckets(id labels.ID) Buckets {
	return Buckets{Series: ID(id), Values: make([][]float64, len(a.funcs))}
}

func (a *aggregator) work(i int) *seriesBuckets {
	w := a.working[i]
	if w == nil {
		w = &seriesBuckets{buckets: a.newBuckets(a.ids[i])}
		w.cutter = bucket.NewCutter(a.grid, a.funcs, func(s *bucket.Summary) error { return a.closed(w, s) })
		if a.before != nil && a.before[i] != nil {
			w.cutter.Before(*a.before[i])
		}
		a.working[i] = w
	}
	return w
}

func (a *aggregator) visitSummaries(i int, summaries []bucket.Summary, step int64) (int, error) {
	for seen := a.tier.Load(); step > seen && !a.tier.CompareAndSwap(seen, step); {
		seen = a.tier.Load()
	}
	return 0, a.work(i).cutter.AddSummaries(summaries)
}

func (a *aggregator) visit(i int, points []point.Point) (int, error) {
	w := a.work(i)
	if err := w.cutter.Add(points); err != nil {
		return 0, err
	}
	return 0, a.checkHeld(a.heldValues.Load() + int64(w.cutter.Held()))
}

// checkHeld is given the points that percentiles hold, and charges for the buckets too.
func (a *aggregator) checkHeld(values int64) error {
	if values > maxHeldValues {
		return fault.Newf(fault.ErrTooLarge, "the percentiles would hold more than %d points in memory; use a shorter range, or fewer series in a group", maxHeldValues)
	}
	// Each with its slice's or its map's room to grow.
	const heldBytes, valueBytes, summaryBytes = 12, 24, 320
	return a.hold(heldBytes*values + valueBytes*a.values.Load() + summaryBytes*a.heldSummaries.Load())
}

func (a *aggregator) closed(w *seriesBuckets, s *bucket.Summary) error {
	if s.Guessed() && a.funcs.NeedGrowth() {
		a.guessed.Store(true)
	}
	if len(a.by) == 0 {
		return a.evaluate(&w.buckets, s)
	}
	kept := &bucket.Summary{Start: s.Start}
	kept.Merge(s)
	w.summaries = append(w.summaries, kept)
	if len(w.summaries) > maxGroupBuckets {
		return tooManyBuckets(maxGroupBuckets, "grouped buckets")
	}
	a.heldSummaries.Add(1)
	return a.checkHeld(a.heldValues.Add(int64(s.Held())))
}

// finish runs in order of series, so that a group's rounding is repeatable.
func (a *aggregator) finish(i int) error {
	w := a.working[i]
	a.working[i] = nil
	if w == nil {
		return nil
	}
	var next *point.Point
	if a.after != nil {
		next = a.after[i]
	}
	if err := w.cutter.Close(next); err != nil {
		return err
	}
	if len(w.buckets.Starts) > 0 {
		a.answer = append(a.answer, w.buckets)
	}
	if len(w.summaries) == 0 {
		return nil
	}
	id := a.ids[i].Keep(a.by)
	if a.groups[id] == nil {
		a.groups[id] = map[int64]*bucket.Summary{}
	}
	group := a.groups[id]
	for _, s := range w.summaries {
		if held := group[s.Start]; held != nil {
			held.Merge(s)
			a.heldSummaries.Add(-1)
			continue
		}
		group[s.Start] = s
		a.groupBuckets++
		if a.groupBuckets > maxGroupBuckets {
			return tooManyBuckets(maxGroupBuckets, "grouped buckets")
		}
	}
	return nil
}

func (a *aggregator) evaluate(b *Buckets, s *bucket.Summary) error {
	b.Starts = append(b.Starts, Time(s.Start))
	for i, f := range a.funcs {
		b.Values[i] = append(b.Values[i], f.Of(s))
	}
	if a.values.Add(int64(len(a.funcs))) > MaxReply {
		return tooManyBuckets(MaxReply, "values")
	}
	return a.checkHeld(a.heldValues.Load())
}

func (a *aggregator) fillEmpty(b *Buckets) error {
	if a.allStarts == nil {
		return nil
	}
	full, next := a.newBuckets(labels.ID(b.Series)), 0
	for _, start := range a.allStarts {
		if next == len(b.Starts) || b.Starts[next] != start {
			if err := a.evaluate(&full, &bucket.Summary{Start: int64(start)}); err != nil {
				return err
			}
			continue
		}
		full.Starts = append(full.Starts, start)
		for i := range full.Values {
			full.Values[i] = append(full.Values[i], b.Values[i][next])
		}
		next++
	}
	*b = full
	return nil
}
