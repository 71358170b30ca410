package series

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/series/adopt"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// stretch is a batch's part of one series.
type stretch struct {
	id ID
	// source is in order of time, and held is the target's points at those times.
	source, held []point.Point
}

func (s *stretch) span() point.Span { return point.SpanOf(s.source) }

// comparison sorts a batch's points by how they stand with the target.
type comparison struct {
	present, differing, refused, expired int64
	// example is one of the differing points.
	example Sample
	lacking []Sample
	// repeats is how many of lacking will arrive at a time that is taken.
	repeats int64
	// late has the points that the target's rollups have, or may have.
	late shard.Verdicts
}

func (c *copier) compare(ctx context.Context) (found comparison, err error) {
	const readers = 4
	c.guards = newTimeGuards(&c.settings, layout.DriverOf(string(c.settings.Layout), 0), Time(c.now()))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, s := range c.batch {
		s.held = s.held[:0]
		if c.target != nil {
			group.Go(func() error { return c.readTarget(groupCtx, s) })
		}
	}
	if err := group.Wait(); err != nil {
		return found, err
	}
	if found.late, err = c.judgeLate(ctx); err != nil {
		return found, err
	}
	for _, s := range c.batch {
		for source, held := s.source, s.held; len(source) > 0; {
			t := source[0].Time
			ours, theirs := cutTime(&source, t), cutTime(&held, t)
			c.compareTime(&found, s, ours, theirs)
		}
	}
	return found, nil
}

// cutTime takes the points at time t off the front of points.
func cutTime(points *[]point.Point, t int64) (cut []point.Point) {
	n := 0
	for n < len(*points) && (*points)[n].Time == t {
		n++
	}
	cut, *points = (*points)[:n], (*points)[n:]
	return cut
}

func (c *copier) compareTime(found *comparison, s *stretch, source, held []point.Point) {
	missing, differs := adopt.Reconcile(point.Policy(c.settings.Duplicates), source, held)
	first := Sample{s.id, Time(source[0].Time), source[0].Value}
	if differs {
		if found.differing == 0 {
			found.example = first
		}
		found.differing += int64(len(source))
		return
	}
	found.present += int64(len(source) - len(missing))
	switch n, verdict := int64(len(missing)), found.late.Of(c.settings.Precision.stored(first)); {
	case n == 0:
	case verdict != shard.Verdict{} && !verdict.NameTaken:
		found.expired += n
	case verdict.NameTaken || !c.admits(first):
		found.refused += n
	default:
		for _, p := range missing {
			found.lacking = append(found.lacking, Sample{s.id, Time(p.Time), p.Value})
		}
		found.repeats += n
		if len(held) == 0 {
			found.repeats--
		}
	}
}

// readTarget keeps only the points at the source's times, since the target may
// have any number between them.
func (c *copier) readTarget(ctx context.Context, s *stretch) error {
	source := s.source
	return c.target.eachPoint(ctx, s.id, s.span(), func(p point.Point) error {
		for len(source) > 0 && source[0].Time < p.Time {
			source = source[1:]
		}
		if len(source) > 0 && source[0].Time == p.Time {
			s.held = append(s.held, p)
		}
		return nil
	})
}

// eachPoint visits a series' raw points in span, in order, a page at a time.
func (s *Store) eachPoint(ctx context.Context, id ID, span point.Span, visit func(point.Point) error) error {
	for rq := (RangeQuery{Selector: id.Selector(), Span: spanOf(span), Limit: copyPoints}); ; {
		page, err := s.Range(ctx, rq)
		if err != nil {
			return err
		}
		for _, series := range page.Series {
			for _, p := range series.Points {
				if err := visit(point.Point{Time: int64(p.Time), Value: p.Value}); err != nil {
					return err
				}
			}
		}
		rq.Cursor = page.Next
		if rq.Cursor == "" {
			return nil
		}
	}
}
