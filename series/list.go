package series

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Extent is how much of a series lies in a span.
type Extent struct {
	Series ID
	Points int64
	// Span runs from the first of those points to the last.
	Span Span
	// RolledUp, if not nil, is where only rollups remain.
	RolledUp *Span
}

func (e Extent) empty() bool { return e.Points == 0 && e.RolledUp == nil }

func hull(a, b Span) Span { return Span{min(a.From, b.From), max(a.To, b.To)} }

// extents returns one for each series, empty ones too. It reads few points:
// most are counted from their chunks' headers.
func (q query) extents(ctx context.Context, ids []labels.ID) ([]Extent, error) {
	extents := make([]Extent, len(ids))
	add := func(i, count int, span point.Span) {
		e := &extents[i]
		if e.Points > 0 {
			span = span.Hull(point.Span{From: int64(e.Span.From), To: int64(e.Span.To)})
		}
		e.Series, e.Points, e.Span = ID(ids[i]), e.Points+int64(count), spanOf(span)
	}
	if len(q.settings().Rollups) > 0 {
		err := q.shards.Heads(ctx, ids, func(i int, head *layout.Head) error {
			if span := head.RolledUp(q.span); !span.Empty() {
				extents[i] = Extent{Series: ID(ids[i]), RolledUp: new(spanOf(span))}
			}
			return nil
		})
		if err != nil {
			return extents, err
		}
	}
	return extents, q.shards.Run(ctx, shard.Scan{
		Series: ids, Span: sameSpan(q.span), Skim: add,
		Visit: func(i int, points []point.Point) (int, error) {
			add(i, len(points), point.SpanOf(points))
			return 0, nil
		},
	})
}

// total adds up the extents of all the query's series.
func (q query) total(ctx context.Context) (series int, all Extent, err error) {
	extents, err := q.extents(ctx, q.ids)
	for _, e := range slices.DeleteFunc(extents, Extent.empty) {
		series++
		if all.Points == 0 {
			all.Span = e.Span
		} else if e.Points > 0 {
			all.Span = hull(all.Span, e.Span)
		}
		all.Points += e.Points
		if e.RolledUp != nil {
			all.RolledUp = new(hull(*cmp.Or(all.RolledUp, e.RolledUp), *e.RolledUp))
		}
	}
	return series, all, err
}

// Count returns how many points the selected series have in span.
func (s *Store) Count(ctx context.Context, selector Selector, span Span) (count int64, err error) {
	err = s.query(ctx, selector, span, func(q query) error {
		_, all, err := q.total(ctx)
		if err == nil {
			count = all.Points
		}
		return err
	})
	return count, err
}

// ListQuery asks which series have points in a span.
type ListQuery struct {
	Selector Selector
	Span     Span
	// Limit is the most series in a page. Zero is no limit.
	Limit int
	// Cursor is the previous page's Next.
	Cursor string
}

// ListPage is series in order of name, then labels.
type ListPage struct {
	Series []Extent
	// Next continues the list. It is empty on the last page.
	Next string
}

// List returns the selected series that have points or rollups in the query's span.
func (s *Store) List(ctx context.Context, lq ListQuery) (page ListPage, err error) {
	if lq.Limit < 0 {
		return page, fault.Invalidf("a page cannot have %d series; use a limit from 1 up", lq.Limit)
	}
	from, err := parseCursor(lq.Cursor, wire.SeriesListCursor)
	if err != nil {
		return page, err
	}
	err = s.query(ctx, lq.Selector, lq.Span, func(q query) error {
		page = ListPage{}
		for ids := range slices.Chunk(from.skip(q.ids), 2000) {
			extents, err := q.extents(ctx, ids)
			if err != nil {
				return err
			}
			for _, e := range extents {
				if e.empty() {
					continue
				}
				if lq.Limit > 0 && len(page.Series) == lq.Limit {
					page.Next = position{kind: wire.SeriesListCursor, series: labels.ID(e.Series)}.String()
					return nil
				}
				page.Series = append(page.Series, e)
			}
		}
		return nil
	})
	if err != nil {
		return ListPage{}, err
	}
	return page, nil
}

// Series returns, in order, the selected series that have points or rollups in span: the
// first limit of them, or all if that is zero. It is quicker than [Store.List], which counts points.
func (s *Store) Series(ctx context.Context, selector Selector, span Span, limit int) (found []ID, err error) {
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	err = s.list(ctx, selector, span, func(shards *shard.Set, l shard.Listing) error {
		ids, err := shards.ListSeries(ctx, l, cmp.Or(limit, math.MaxInt))
		found = make([]ID, len(ids))
		for i, id := range ids {
			found[i] = ID(id)
		}
		return err
	})
	return found, err
}

// LabelNames returns, in order, the labels of the selected series that have
// points or rollups in span.
func (s *Store) LabelNames(ctx context.Context, selector Selector, span Span) (names []string, err error) {
	err = s.list(ctx, selector, span, func(shards *shard.Set, l shard.Listing) (err error) {
		names, err = shards.ListNames(ctx, l)
		return err
	})
	return names, err
}

// LabelValues is [Store.LabelNames] for one label's values. Those of __name__
// are the series' names.
func (s *Store) LabelValues(ctx context.Context, label string, selector Selector, span Span) ([]string, error) {
	return s.FirstLabelValues(ctx, label, selector, span, 0)
}

// FirstLabelValues returns the first limit of [Store.LabelValues], or all if that is zero.
func (s *Store) FirstLabelValues(ctx context.Context, label string, selector Selector, span Span, limit int) (values []string, err error) {
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	err = s.list(ctx, selector, span, func(shards *shard.Set, l shard.Listing) (err error) {
		values, err = shards.ListValues(ctx, l, label, cmp.Or(limit, math.MaxInt))
		return err
	})
	return values, err
}

func checkLimit(limit int) error {
	if limit < 0 {
		return fault.Invalidf("a list cannot have %d items; use a limit from 1 up, or 0 for none", limit)
	}
	return nil
}

// list is [Store.query] for a listing, which never holds all the selected series' IDs.
func (s *Store) list(ctx context.Context, selector Selector, span Span, do func(*shard.Set, shard.Listing) error) error {
	checked, err := span.checked()
	if err != nil {
		return err
	}
	return s.use(ctx, emptyIfAbsent, func(in *instance) error {
		if checked.Empty() {
			return nil
		}
		return in.shards.WithoutRenames(ctx, selector.selector, func() error {
			return do(in.shards, shard.Listing{Selector: selector.selector, Span: checked})
		})
	})
}
