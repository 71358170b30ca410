package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// MaxReply is the most points, or bucket values, in one answer. A store may
// set a lower [Settings.PointBudget].
const MaxReply = 5_000_000

// query is what every read starts from: the selected series, and a span.
type query struct {
	*instance
	ids  []labels.ID
	span point.Span
	// memory is charged for the answer while it is gathered.
	memory  *budget.Meter
	renames *shard.RenameWatch
}

// seriesBytes is what any read keeps for each selected series.
const seriesBytes = 128

// hold charges for an answer that has come to so many bytes.
func (q query) hold(bytes int64) error { return q.memory.Reach(seriesBytes*int64(len(q.ids)) + bytes) }

// query calls do unless the store is a default one that does not exist yet. It
// may call it again, so do must start its answer afresh.
func (s *Store) query(ctx context.Context, selector Selector, span Span, do func(query) error) error {
	return s.queryDespiteRenames(ctx, selector, span, func(q query) error {
		if q.renames.Err != nil {
			return q.renames.Err
		}
		if err := do(q); err != nil {
			return err
		}
		return q.renames.Check(ctx)
	})
}

// queryDespiteRenames is query that leaves it to do whether a series on the move matters.
func (s *Store) queryDespiteRenames(ctx context.Context, selector Selector, span Span, do func(query) error) error {
	checked, err := span.checked()
	if err != nil {
		return err
	}
	return s.use(ctx, emptyIfAbsent, func(in *instance) error {
		renames, err := in.shards.WatchRenames(ctx, selector.selector)
		if err != nil {
			return err
		}
		ids, err := in.shards.Select(ctx, selector.selector)
		if err != nil {
			return err
		}
		q := query{instance: in, ids: ids, memory: budget.Of(ctx).Meter(), renames: renames}.over(checked)
		defer q.memory.Release()
		if err := q.hold(0); err != nil {
			return err
		}
		return in.countIfTooLarge(ctx, do(q), func() string { return describeQuery(selector, span) })
	})
}

// over returns the query for another span. No point lies within a unit, so the span may as
// well end where one does. That is what lets it end where a rollup's bucket does.
func (q query) over(span point.Span) query {
	q.span = span.Intersect(point.Always)
	if !q.span.Empty() {
		q.span.To = q.span.Align(q.shards.Unit).To
	}
	return q
}

// stopped returns the error of a query whose context has ended, or nil.
func stopped(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fault.TryAgainf("the query was stopped: %w", err)
	}
	return nil
}

func sameSpan(span point.Span) func(int) point.Span { return func(int) point.Span { return span } }

// nearest returns, for each series that has one, the first point in span that
// passes filter or, in reverse, the last.
func (q query) nearest(ctx context.Context, span point.Span, reverse bool, filter func([]point.Point) []point.Point) ([]*point.Point, error) {
	found := make([]*point.Point, len(q.ids))
	return found, q.shards.Run(ctx, shard.Scan{
		Series: q.ids, Span: sameSpan(span), Reverse: reverse, LimitEach: 1,
		Visit: func(i int, points []point.Point) (int, error) {
			points = filter(points)
			if len(points) == 0 {
				return 0, nil
			}
			if reverse {
				points = points[len(points)-1:]
			}
			found[i] = new(points[0])
			return 1, nil
		},
	})
}

// Latest returns the point with the greatest time of each selected series, in
// order of series.
func (s *Store) Latest(ctx context.Context, selector Selector) (latest []Sample, err error) {
	err = s.query(ctx, selector, AllTime(), func(q query) error {
		found, err := q.nearest(ctx, q.span, true, func(points []point.Point) []point.Point { return points })
		if err != nil {
			return err
		}
		for i, p := range found {
			if p != nil {
				latest = append(latest, Sample{ID(q.ids[i]), Time(p.Time), p.Value})
			}
		}
		return nil
	})
	return latest, err
}
