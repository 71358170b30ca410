package seriesapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

// Query asks for points as they were written or, with Step, MaxPoints, Agg or By, for buckets.
type Query struct {
	Scope
	Step      string   `query:"step" value:"width" doc:"The width of a bucket, such as 15s, 1h, 1d, 1w, 1mo or 1y; from 1d up, it follows the calendar of tz"`
	MaxPoints int      `query:"max-points" doc:"Pick a step that gives each series at most this many buckets"`
	Agg       []string `query:"agg,explode" value:"aggregations" doc:"Aggregations, repeated or with commas (default avg); with no step there is one bucket"`
	By        []string `query:"by,explode" value:"labels" doc:"Labels by which to pool series; __name__ pools all of a name"`
	Empty     bool     `query:"empty" doc:"Include buckets that have no points"`
	Reverse   bool     `query:"reverse" doc:"Give each series' latest points first"`
	Limit     int      `query:"limit" doc:"The most points in a page, over all series"`
	Cursor    string   `query:"cursor" doc:"Where to continue: the cursor that the previous page gave"`
}

// Answer is the reply to a [Query], or one page of it.
type Answer struct {
	Series      []SeriesAnswer `json:"series"`
	Step        series.Step    `json:"step,omitempty" doc:"The buckets' width, given or picked"`
	Tier        string         `json:"tier,omitempty" doc:"What buckets were made from: the step of the coarsest rollups read, or raw"`
	Span        *Span          `json:"span,omitempty" doc:"The times that the buckets are for: the range, widened to their edges or to those of rollups"`
	Approximate bool           `json:"approximate,omitempty" doc:"Whether an increase or a rate comes from old rollups, which do not say how often a counter was reset"`
	Next        string         `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
	Remark
}

// RawTier is the tier of buckets for which no rollups were read.
const RawTier = "raw"

// Size counts the answer's points and bucket values.
func (a Answer) Size() (size int) {
	for _, s := range a.Series {
		size += len(s.Points)
		if s.Buckets != nil {
			size += len(s.Buckets.Starts) * len(s.Buckets.Values)
		}
	}
	return size
}

// SeriesAnswer has a series' points or its buckets.
type SeriesAnswer struct {
	Identity
	Points  Points   `json:"points,omitempty"`
	Buckets *Buckets `json:"buckets,omitempty"`
}

// Aggregations returns what each bucket holds, or nil for a query of raw points.
func (q Query) Aggregations() (aggregations []series.Aggregation) {
	for _, name := range splitList(q.Agg) {
		aggregations = append(aggregations, series.Aggregation(name))
	}
	if aggregations == nil && (q.Step != "" || q.MaxPoints != 0 || len(q.By) > 0) {
		return []series.Aggregation{series.Avg}
	}
	return aggregations
}

// splitList returns the distinct words of values that may each hold several.
func splitList(values []string) (words []string) {
	for _, value := range values {
		for word := range strings.SplitSeq(value, ",") {
			word = strings.TrimSpace(word)
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	return words
}

func (s *Service) parseQuery(q Query) (scope, error) {
	bucketed := q.Aggregations() != nil
	switch {
	case q.Selector == "":
		return scope{}, fault.Invalidf(`a query needs a selector, such as temp{room="A1"}; {} picks every series`)
	case bucketed && (q.Reverse || q.Limit != 0 || q.Cursor != ""):
		return scope{}, fault.Invalidf("--reverse, --limit and --cursor are for raw points; leave them out, or leave out --step, --max-points, --agg and --by")
	case q.MaxPoints != 0 && q.Step != "":
		return scope{}, fault.Invalidf("--max-points picks a step, so it cannot go with --step; leave one out")
	case q.Empty && q.Step == "" && q.MaxPoints == 0:
		return scope{}, fault.Invalidf("--empty is for buckets; give --step a width such as 1m")
	case q.From == "" && q.To == "" && !q.All:
		return scope{}, fault.Invalidf("a query needs time bounds: give --from a time such as now-1h, or --all for all times; " +
			"over a long range, add --max-points 500 or a --step such as 1h")
	}
	return q.parse(s.now(), startRequired)
}

// Query returns one page if q has a limit, and otherwise the whole answer or,
// past the store's point budget, an error.
func (s *Service) Query(ctx context.Context, store string, q Query) (Answer, error) {
	sc, err := s.parseQuery(q)
	if err != nil {
		return Answer{}, err
	}
	if q.Aggregations() != nil {
		return s.buckets(ctx, store, sc, q)
	}
	page, err := s.db.Store(store).Range(ctx, series.RangeQuery{
		Selector: sc.selector, Span: sc.span, Reverse: q.Reverse, Limit: q.Limit, Cursor: q.Cursor,
	})
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Next: page.Next}
	answer.Series, err = describeEach(ctx, page.Series, func(p series.Points) series.ID { return p.Series },
		func(p series.Points, who Identity) SeriesAnswer { return SeriesAnswer{Identity: who, Points: p.Points} })
	if err != nil {
		return Answer{}, err
	}
	switch {
	case q.Cursor != "":
	case len(page.Series) == 0:
		answer.Remark, err = s.remark(ctx, store, sc, true)
	default:
		answer.Remark, err = s.remarkOnRollups(ctx, store, sc)
	}
	return answer, err
}

// remarkOnRollups says from when an answer of points is whole, if some of its range is rolled up.
func (s *Service) remarkOnRollups(ctx context.Context, store string, sc scope) (Remark, error) {
	count, within, err := s.db.Store(store).RolledUp(ctx, sc.selector, sc.span)
	if count == 0 || err != nil {
		return Remark{}, err
	}
	return Remark{fmt.Sprintf("before %s, only rollups remain of %d series; ask for buckets to see those times", within.To+1, count)}, nil
}

// isLoose reports whether a bound is not spelled out: it is left to a default, or counted from now.
func isLoose(bound string) bool {
	return bound == "" || strings.HasPrefix(strings.ToLower(strings.TrimSpace(bound)), "now")
}

func (s *Service) buckets(ctx context.Context, store string, sc scope, q Query) (answer Answer, err error) {
	bq := series.BucketQuery{
		Selector: sc.selector, Span: sc.span, Step: series.Step(q.Step), MaxPoints: q.MaxPoints, Zone: sc.zone,
		Aggregations: q.Aggregations(), By: splitList(q.By), Empty: q.Empty, LooseFrom: isLoose(q.From), LooseTo: isLoose(q.To),
	}
	// These would otherwise start in the year 1.
	if q.All && (q.Step == "" || q.Empty) {
		if bq.Span, err = s.occupied(ctx, store, sc); err != nil {
			return Answer{}, err
		}
	}
	found, err := s.db.Store(store).Aggregate(ctx, bq)
	if err != nil {
		return Answer{}, err
	}
	answer = Answer{Step: found.Step, Tier: formatLimit(found.Tier, RawTier), Approximate: found.Approximate}
	if len(found.Series) > 0 || !q.All {
		answer.Span = spanOf(&found.Span)
	}
	answer.Series, err = describeEach(ctx, found.Series, func(b series.Buckets) series.ID { return b.Series }, func(b series.Buckets, who Identity) SeriesAnswer {
		return SeriesAnswer{Identity: who, Buckets: &Buckets{bq.Aggregations, b.Starts, b.Values}}
	})
	if err != nil {
		return Answer{}, err
	}
	answer.Remark, err = s.remark(ctx, store, sc, len(found.Series) == 0)
	return answer, err
}

// occupied returns the span over which the scope has points or rollups, or some
// instant if it has neither.
func (s *Service) occupied(ctx context.Context, store string, sc scope) (series.Span, error) {
	page, err := s.db.Store(store).List(ctx, series.ListQuery{Selector: sc.selector, Span: sc.span})
	var times []series.Time
	for _, e := range page.Series {
		if e.Points > 0 {
			times = append(times, e.Span.From, e.Span.To)
		}
		if e.RolledUp != nil {
			times = append(times, e.RolledUp.From, e.RolledUp.To)
		}
	}
	if len(times) == 0 {
		return series.Span{}, err
	}
	return series.Span{From: slices.Min(times), To: slices.Max(times)}, err
}
