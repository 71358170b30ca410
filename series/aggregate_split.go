package series

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// This file keeps a query's memory bounded. Percentiles hold the values of open buckets, and
// groups hold every bucket until their last series. A scan that would hold too much is given
// up, and done as two: of half the groups each, or else of half the time. That is safe because
// a bucket has the same value in any range. One bucket that is still too large is searched.

// errHoldsTooMuch ends a scan that must be split.
var errHoldsTooMuch = errors.New("the scan holds too much")

// gathering is what the scans of one answer share.
type gathering struct {
	bucketPlan
	// extent has all the data, once the first scan has been admitted.
	extent   point.Span
	admitted bool

	// These describe what the scans that have succeeded put in the answer.
	values      int64
	tier        int64
	approximate bool
}

func (q query) aggregate(ctx context.Context, p bucketPlan) (BucketAnswer, error) {
	g := gathering{bucketPlan: p}
	q = q.over(p.span)
	series, err := g.gather(ctx, q)
	if err == nil && p.empty {
		err = g.fillEmpty(ctx, q, series)
	}
	if err != nil {
		return BucketAnswer{}, err
	}
	return BucketAnswer{
		Series: series, Span: p.answered(series), Step: p.step,
		Tier: time.Duration(g.tier) * time.Microsecond, Approximate: g.approximate,
	}, nil
}

// gather returns the buckets of q, which has whole groups and whole buckets.
func (g *gathering) gather(ctx context.Context, q query) ([]Buckets, error) {
	series, err := g.scan(ctx, q, g.funcs)
	if !errors.Is(err, errHoldsTooMuch) {
		return series, err
	}
	first, second := q, q
	// Points that came since the estimate may lie outside it.
	occupied := g.grid.Widen(q.span)
	if q.span.Overlaps(g.extent) {
		occupied = g.grid.Widen(q.span.Intersect(g.extent))
	}
	switch groups := g.groups(q.ids); {
	case len(groups) > 1:
		first.ids, second.ids = slices.Concat(groups[:len(groups)/2]...), slices.Concat(groups[len(groups)/2:]...)
	case g.grid.Count(q.span) > 1:
		edge := g.edgeWithin(q.span, occupied.From+(occupied.To-occupied.From)/2)
		first.span.To, second.span.From = edge-1, edge
	default:
		return g.search(ctx, q)
	}
	if series, err = g.gather(ctx, first); err != nil {
		return nil, err
	}
	rest, err := g.gather(ctx, second)
	return join(series, rest), err
}

// edgeWithin returns an edge of the bucket that holds t, and one that divides span.
func (g *gathering) edgeWithin(span point.Span, t int64) int64 {
	around := g.grid.Bucket(t)
	if around.To < span.To {
		return around.To + 1
	}
	return around.From
}

// join appends the answer for later groups, or for later buckets of the one group.
func join(series, rest []Buckets) []Buckets {
	if len(series) != 1 || len(rest) != 1 || series[0].Series != rest[0].Series {
		return append(series, rest...)
	}
	b := &series[0]
	b.Starts = append(b.Starts, rest[0].Starts...)
	for i := range b.Values {
		b.Values[i] = append(b.Values[i], rest[0].Values[i]...)
	}
	return series
}

// search answers for one bucket of one group, whose values do not fit in memory.
func (g *gathering) search(ctx context.Context, q query) ([]Buckets, error) {
	percents, others := map[int]float64{}, slices.Clone(g.funcs)
	for i, f := range g.funcs {
		if p, ok := f.Percentile(); ok {
			percents[i], others[i] = p, bucket.Counting
		}
	}
	series, err := g.scan(ctx, q, others)
	if err != nil || len(series) == 0 {
		return nil, err
	}
	room := q.heldValuesLimit()
	if err := q.hold(heldValueBytes*room + answerValueBytes*g.values); err != nil {
		return nil, err
	}
	searches := map[int]*bucket.Search{}
	for i, p := range percents {
		searches[i] = bucket.NewSearch(p, int(room)/len(percents))
	}
	// A pass narrows the search at least tenfold, unless the points change under it.
	const passes = 20
	for range passes {
		if err := q.searchPass(ctx, g.grid, g.funcs, slices.Collect(maps.Values(searches))); err != nil {
			return nil, err
		}
		for i, search := range searches {
			if err := stopped(ctx); err != nil {
				return nil, err
			}
			if value, found := search.EndPass(); found {
				series[0].Values[i][0] = value
				delete(searches, i)
			}
		}
		if len(searches) == 0 {
			return series, nil
		}
	}
	return nil, fault.TryAgainf("the points of %s kept changing while their percentiles were sought; try again", series[0].Series)
}

func (q query) searchPass(ctx context.Context, grid bucket.Grid, funcs bucket.Funcs, searches []*bucket.Search) error {
	var mu sync.Mutex
	return q.shards.Run(ctx, shard.Scan{
		Series: q.ids, Span: sameSpan(q.span), Grid: &grid, Funcs: funcs,
		Visit: func(_ int, points []point.Point) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			for _, search := range searches {
				if err := stopped(ctx); err != nil {
					return 0, err
				}
				search.Add(points)
			}
			return 0, nil
		},
	})
}
