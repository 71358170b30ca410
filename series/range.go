package series

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// RangeQuery asks for points as they were written.
type RangeQuery struct {
	Selector Selector
	Span     Span
	// Reverse gives each series' points from the latest back.
	Reverse bool
	// Limit is the most points in a page, over all series, up to [MaxReply]. With
	// zero the answer is whole, or an error if it would pass [Settings.PointBudget].
	Limit int
	// Cursor is the previous page's Next. Paging neither skips nor repeats a
	// point, also among those that share a time.
	Cursor string
}

// RangePage is series in order of name, then labels. Each has a point at least.
type RangePage struct {
	Series []Points
	// Next continues the range. It is empty on the last page.
	Next string
}

// Points is some of one series' points.
type Points struct {
	Series ID
	Points []Point
}

// Range returns the selected series' points in the query's span.
func (s *Store) Range(ctx context.Context, rq RangeQuery) (page RangePage, err error) {
	if rq.Limit < 0 || rq.Limit > MaxReply {
		return page, fault.Invalidf("a page cannot have %d points; use a limit from 1 to %d", rq.Limit, MaxReply)
	}
	kind := wire.SeriesForwardCursor
	if rq.Reverse {
		kind = wire.SeriesReverseCursor
	}
	from, err := parseCursor(rq.Cursor, kind)
	if err != nil {
		return page, err
	}
	err = s.query(ctx, rq.Selector, rq.Span, func(q query) (err error) {
		q.ids = from.skip(q.ids)
		p := pager{query: q, from: from, kind: kind, limit: cmp.Or(rq.Limit, q.settings().PointBudget), read: make([]pageSeries, len(q.ids))}
		// One point more than the limit shows where the next page starts.
		scan := shard.Scan{Series: q.ids, Span: p.spanOf, Reverse: rq.Reverse, Limit: p.limit + 1, Visit: p.take}
		var estimate shard.Estimate
		if rq.Limit == 0 {
			scan.Admit = func(e shard.Estimate) error { estimate = e; return q.admitPoints(e) }
		}
		if err = q.shards.Run(ctx, scan); err != nil {
			return err
		}
		page = p.page()
		if rq.Limit == 0 && page.Next != "" {
			estimate.Points = int64(p.limit) + 1 // It was too low.
			return q.admitPoints(estimate)
		}
		return nil
	})
	if err != nil {
		return RangePage{}, err
	}
	return page, nil
}

// pager gathers one page.
type pager struct {
	query
	from  position
	kind  wire.CursorKind
	limit int
	read  []pageSeries
	taken atomic.Int64
}

// pageSeries holds points in the page's direction. It has all of those that
// share a time, or none, but for the ones that earlier pages gave.
type pageSeries []Point

func (p *pager) resumes(series int) bool { return p.ids[series] == p.from.series }

func (p *pager) spanOf(series int) point.Span {
	span := p.span
	if p.resumes(series) && p.kind == wire.SeriesReverseCursor {
		span.To = min(span.To, p.from.time)
	} else if p.resumes(series) {
		span.From = max(span.From, p.from.time)
	}
	return span
}

func (p *pager) take(series int, points []point.Point) (int, error) {
	reverse := p.kind == wire.SeriesReverseCursor
	if p.resumes(series) {
		ties := len(point.Within(points, point.Span{From: p.from.time, To: p.from.time}))
		if reverse {
			points = points[:len(points)-max(ties-p.from.rank-1, 0)]
		} else {
			points = points[min(ties, p.from.rank):]
		}
	}
	if reverse {
		slices.Reverse(points)
	}
	n := min(len(points), p.limit+1)
	for n < len(points) && points[n].Time == points[n-1].Time {
		n++
	}
	const pointBytes = 24 // With its slice's room to grow.
	if err := p.hold(pointBytes * p.taken.Add(int64(n))); err != nil {
		return 0, err
	}
	taken := slices.Grow(p.read[series], n)
	for _, pt := range points[:n] {
		taken = append(taken, Point{Time(pt.Time), pt.Value})
	}
	p.read[series] = taken
	return n, nil
}

func (p *pager) page() (page RangePage) {
	room := p.limit
	for i, points := range p.read {
		n := min(len(points), room)
		room -= n
		if n > 0 {
			page.Series = append(page.Series, Points{ID(p.ids[i]), points[:n:n]})
		}
		if n < len(points) {
			page.Next = position{p.kind, p.ids[i], int64(points[n].Time), p.rank(i, n)}.String()
			break
		}
	}
	return page
}

// rank counts the points that arrived before point n of a series, at its time.
func (p *pager) rank(series, n int) (rank int) {
	points := p.read[series]
	time, earlier := points[n].Time, points[:n]
	if p.kind == wire.SeriesReverseCursor {
		earlier = points[n+1:]
	} else if p.resumes(series) && int64(time) == p.from.time {
		rank = p.from.rank
	}
	for _, other := range earlier {
		if other.Time == time {
			rank++
		}
	}
	return rank
}
