package series

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
)

// fillEmpty gives each series the buckets in which it has no points.
func (g *gathering) fillEmpty(ctx context.Context, q query, series []Buckets) error {
	count := g.grid.Count(g.span)
	values := count * int64(len(series)*len(g.funcs))
	if values > MaxReply {
		return tooManyBuckets(MaxReply, "values")
	}
	if err := q.hold(answerValueBytes * values); err != nil || values == 0 {
		return err
	}
	starts := make([]Time, 0, count)
	for t := g.span.From; t <= g.span.To; t = g.grid.Bucket(t).To + 1 {
		if err := stopped(ctx); err != nil {
			return err
		}
		starts = append(starts, Time(t))
	}
	for i := range series {
		if err := stopped(ctx); err != nil {
			return err
		}
		b := &series[i]
		for a, f := range g.funcs {
			filled, at := slices.Repeat([]float64{f.Of(&bucket.Summary{})}, len(starts)), 0
			for j, start := range b.Starts {
				for starts[at] != start {
					at++
				}
				filled[at] = b.Values[a][j]
			}
			b.Values[a] = filled
		}
		b.Starts = slices.Clone(starts)
	}
	return nil
}
