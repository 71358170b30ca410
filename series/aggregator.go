package series

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// What a scan holds takes this many bytes, each with its slice's or its map's room to grow.
const heldValueBytes, answerValueBytes, summaryBytes = 12, 24, 320

// heldValuesLimit is how many values a scan may hold for percentiles.
func (q query) heldValuesLimit() int64 { return max(int64(q.settings().PointBudget), 4096) }

// heldSummariesLimit is how many buckets a scan may hold for groups.
func (q query) heldSummariesLimit() int64 {
	return max(q.heldValuesLimit()*heldValueBytes/summaryBytes, 8192)
}

// aggregator turns one scan into buckets.
type aggregator struct {
	query
	grid  bucket.Grid
	funcs bucket.Funcs
	by    []string
	// stopped reports the end of the query's context.
	stopped func() error

	// before and after have each series' neighbours of the span, and closing its point at the
	// end of the span if the scan leaves that out. Each is nil unless it is needed.
	before, after, closing []*point.Point
	// working holds the series under way, by index.
	working []*seriesBuckets
	answer  []Buckets
	groups  map[labels.ID]map[int64]*bucket.Summary

	values, heldValues, heldSummaries, tier atomic.Int64
	guessed                                 atomic.Bool
}

// seriesBuckets is one series' closed buckets: as values or, if they are yet to
// be merged into a group, as summaries.
type seriesBuckets struct {
	cutter    *bucket.Cutter
	buckets   Buckets
	summaries []*bucket.Summary
	// closedValues is how many values the summaries hold for percentiles.
	closedValues int
	// counted is how much of all this the aggregator's totals include.
	counted struct{ buckets, summaries, values int }
}

// scan answers q in one reading of it, or fails with errHoldsTooMuch.
func (g *gathering) scan(ctx context.Context, q query, funcs bucket.Funcs) (_ []Buckets, err error) {
	a := aggregator{
		query: q, grid: g.grid, funcs: funcs, by: g.by, stopped: func() error { return stopped(ctx) },
		working: make([]*seriesBuckets, len(q.ids)), groups: map[labels.ID]map[int64]*bucket.Summary{},
	}
	a.values.Store(g.values)
	if err := a.findNeighbours(ctx); err != nil {
		return nil, err
	}
	span := q.span
	if g.endsOnEdge {
		span.To = q.lastInstant() - 1
		if a.closing, err = q.pointsAt(ctx, q.lastInstant()); err != nil {
			return nil, err
		}
	}
	scan := shard.Scan{Series: q.ids, Span: sameSpan(span), Grid: &g.grid, Funcs: funcs, Visit: a.visit, VisitSummaries: a.visitSummaries, Done: a.finish}
	if !g.admitted {
		scan.Admit = func(e shard.Estimate) error {
			g.extent, g.admitted = e.Span, true
			return q.admitBuckets(g.bucketPlan, e)
		}
	}
	if err := q.shards.Run(ctx, scan); err != nil {
		return nil, err
	}
	if err := a.finishGroups(); err != nil {
		return nil, err
	}
	g.values, g.tier, g.approximate = a.values.Load(), max(g.tier, a.tier.Load()), g.approximate || a.guessed.Load()
	return a.answer, nil
}

// findNeighbours makes a bucket the same whatever range it is asked in.
func (a *aggregator) findNeighbours(ctx context.Context) (err error) {
	needBefore, needAfter := a.funcs.NeedNeighbours()
	if needBefore {
		if a.before, err = a.lastBefore(ctx, a.span.From); err != nil {
			return err
		}
	}
	if needAfter {
		a.after, err = a.firstAfter(ctx, a.span.To)
	}
	return err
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
	w := a.work(i)
	if err := w.cutter.AddSummaries(summaries); err != nil {
		return 0, err
	}
	return 0, a.count(w)
}

func (a *aggregator) visit(i int, points []point.Point) (int, error) {
	w := a.work(i)
	if len(a.by) == 0 && len(w.buckets.Starts) == 0 {
		w.buckets.reserve(min(len(points), int(a.grid.Count(point.SpanOf(points))), countEvery))
	}
	if err := w.cutter.Add(points); err != nil {
		return 0, err
	}
	return 0, a.count(w)
}

func (b *Buckets) reserve(n int) {
	b.Starts = slices.Grow(b.Starts, n)
	for i := range b.Values {
		b.Values[i] = slices.Grow(b.Values[i], n)
	}
}

// The totals are shared among processors, so a series adds to them only every so many buckets.
const countEvery = 512

// count adds what a series has gained to the totals, and checks them.
func (a *aggregator) count(w *seriesBuckets) error {
	was := w.counted
	w.counted.buckets, w.counted.summaries, w.counted.values = len(w.buckets.Starts), len(w.summaries), w.closedValues+w.cutter.Held()
	a.values.Add(int64((w.counted.buckets - was.buckets) * len(a.funcs)))
	a.heldSummaries.Add(int64(w.counted.summaries - was.summaries))
	a.heldValues.Add(int64(w.counted.values - was.values))
	return a.check()
}

func (a *aggregator) check() error {
	values, heldValues, heldSummaries := a.values.Load(), a.heldValues.Load(), a.heldSummaries.Load()
	if values > MaxReply {
		return tooManyBuckets(MaxReply, "values")
	}
	if heldValues > a.heldValuesLimit() || heldSummaries > a.heldSummariesLimit() {
		return errHoldsTooMuch
	}
	if err := a.stopped(); err != nil {
		return err
	}
	return a.hold(answerValueBytes*values + heldValueBytes*heldValues + summaryBytes*heldSummaries)
}

func (a *aggregator) closed(w *seriesBuckets, s *bucket.Summary) error {
	if s.Guessed() && a.funcs.NeedGrowth() {
		a.guessed.Store(true)
	}
	if len(a.by) > 0 {
		kept := &bucket.Summary{Start: s.Start}
		kept.Merge(s)
		w.summaries, w.closedValues = append(w.summaries, kept), w.closedValues+s.Held()
	} else if err := a.evaluate(&w.buckets, s); err != nil {
		return err
	}
	if (len(w.buckets.Starts)+len(w.summaries))%countEvery == 0 {
		return a.count(w)
	}
	return nil
}

// finish runs in order of series, so that a group's rounding is repeatable.
func (a *aggregator) finish(i int) error {
	if a.closing != nil && a.closing[i] != nil {
		if _, err := a.visit(i, []point.Point{*a.closing[i]}); err != nil {
			return err
		}
	}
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
	if len(w.summaries) > 0 {
		a.addToGroup(a.ids[i].Keep(a.by), w.summaries)
	}
	return a.count(w)
}

func (a *aggregator) addToGroup(id labels.ID, summaries []*bucket.Summary) {
	if a.groups[id] == nil {
		a.groups[id] = map[int64]*bucket.Summary{}
	}
	group := a.groups[id]
	had := len(group)
	for _, s := range summaries {
		if held := group[s.Start]; held != nil {
			held.Merge(s)
		} else {
			group[s.Start] = s
		}
	}
	a.heldSummaries.Add(int64(len(group) - had - len(summaries)))
}

func (a *aggregator) finishGroups() error {
	for _, id := range slices.SortedFunc(maps.Keys(a.groups), labels.Compare) {
		group, buckets := a.groups[id], a.newBuckets(id)
		for _, start := range slices.Sorted(maps.Keys(group)) {
			if err := a.evaluate(&buckets, group[start]); err != nil {
				return err
			}
			a.values.Add(int64(len(a.funcs)))
			if err := a.check(); err != nil {
				return err
			}
		}
		a.answer = append(a.answer, buckets)
	}
	return nil
}

func (a *aggregator) evaluate(b *Buckets, s *bucket.Summary) error {
	b.Starts = append(b.Starts, Time(s.Start))
	for i, f := range a.funcs {
		b.Values[i] = append(b.Values[i], f.Of(s))
		// Each percentile goes through all of the bucket's values.
		if s.Held() > 0 {
			if err := a.stopped(); err != nil {
				return err
			}
		}
	}
	return nil
}
