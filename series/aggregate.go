package series

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Step is the width of a bucket: a duration such as "90s" or "1h", counted from
// the Unix epoch, or a number of calendar units: "1d", "2w", "3mo", "1y". Weeks
// start on Monday.
type Step string

// Every returns the step of a fixed duration.
func Every(d time.Duration) Step { return Step(d.String()) }

// Aggregation turns a bucket's points into a number. All pass over NaN values.
type Aggregation string

// The aggregations, besides [Percentile].
const (
	Count Aggregation = "count"
	Sum   Aggregation = "sum"
	Avg   Aggregation = "avg"
	Min   Aggregation = "min"
	Max   Aggregation = "max"
	// Range is Max minus Min.
	Range Aggregation = "range"
	First Aggregation = "first"
	Last  Aggregation = "last"
	// Variance and StdDev divide by the count; their Sample forms by one less.
	Variance       Aggregation = "variance"
	StdDev         Aggregation = "stddev"
	VarianceSample Aggregation = "variance_sample"
	StdDevSample   Aggregation = "stddev_sample"
	// TimeWeightedAvg is the mean height of the straight lines between points,
	// those that cross the bucket's edges included.
	TimeWeightedAvg Aggregation = "twa"
	// Increase is a counter's growth from the point before the bucket to the
	// bucket's last. A fall is a restart from zero.
	Increase Aggregation = "increase"
	// Rate is Increase divided by the seconds between those two points.
	Rate Aggregation = "rate"
)

// Percentile returns the aggregation for p from 0 to 100. It is exact, and
// interpolates between the two nearest points.
func Percentile(p float64) Aggregation { return Aggregation("p" + strconv.FormatFloat(p, 'f', -1, 64)) }

// BucketQuery asks for points summarised by time.
type BucketQuery struct {
	Selector Selector
	// Span is widened to whole buckets.
	Span Span
	// Step, if empty, is chosen to give each series at most MaxPoints buckets or,
	// if that is zero too, makes the whole span one bucket.
	Step      Step
	MaxPoints int
	// Zone is the calendar that a step of days or more follows. Nil is UTC.
	Zone *time.Location
	// Aggregations defaults to [Avg].
	Aggregations []Aggregation
	// By, if not empty, pools the points of series that have the same name and the
	// same values for these labels. Rates and increases are added up instead.
	// "__name__" alone pools all series of a name.
	By []string
	// Empty includes buckets without points. Their count is 0, and the rest NaN.
	Empty bool
}

// BucketAnswer is the answer to a [BucketQuery].
type BucketAnswer struct {
	// Series is in order of name, then labels.
	Series []Buckets
	// Step is the query's, or the one chosen for it.
	Step Step
	// Tier is the step of the coarsest rollups that were read, or zero if only
	// points were. Finer data fills in wherever a tier is not up to date.
	Tier time.Duration
	// Approximate is set if an increase or a rate comes from rollups that do not say how
	// often the counter was reset. Those of stored format 1 do not.
	Approximate bool
}

// Buckets is the answer for one series or group that has points.
type Buckets struct {
	// Series has only the By labels, for a group.
	Series ID
	// Starts holds each bucket's first instant, in order.
	Starts []Time
	// Values[a][b] is aggregation a of bucket b, or NaN if that is undefined.
	Values [][]float64
}

const (
	maxAggregations = 32
	// Exact percentiles hold a bucket's values in memory, up to this many.
	maxHeldValues = 50_000_000
	// A group's bucket is far larger than its values in the answer.
	maxGroupBuckets = 1_000_000
)

// Aggregate returns buckets for each selected series or group. It reads the
// coarsest rollups that give the same answer as the points would, but for rounding
// in the last digits. Where only rollups remain and they cannot, that is an error.
func (s *Store) Aggregate(ctx context.Context, bq BucketQuery) (answer BucketAnswer, err error) {
	if bq.MaxPoints < 0 {
		return answer, fault.Invalidf("max-points cannot be negative")
	}
	plan, err := bq.plan()
	if err != nil {
		return answer, err
	}
	err = s.query(ctx, bq.Selector, spanOf(plan.span), func(q query) (err error) {
		if bq.Step == "" && bq.MaxPoints > 0 {
			answer, err = q.aggregateToFit(ctx, bq)
		} else {
			answer, err = q.aggregate(ctx, plan)
		}
		return err
	})
	return answer, err
}

// aggregateToFit chooses the step: a coarser one if that is all that remains.
func (q query) aggregateToFit(ctx context.Context, bq BucketQuery) (BucketAnswer, error) {
	span := q.span
	if span == point.Always {
		series, all, err := q.total(ctx)
		if series == 0 || err != nil {
			return BucketAnswer{}, err
		}
		if all.Points == 0 {
			all.Span = *all.RolledUp
		}
		bq.Span = hull(all.Span, *cmp.Or(all.RolledUp, &all.Span))
		span, _ = bq.Span.checked()
	}
	for least := time.Duration(0); ; {
		bq.Step = q.settings().stepFor(span, bq.MaxPoints, least)
		plan, err := bq.plan()
		if err != nil {
			return BucketAnswer{}, err
		}
		q.span = plan.span
		answer, err := q.aggregate(ctx, plan)
		lost, ok := errors.AsType[*shard.Unanswerable](err)
		if !ok || lost.Step <= least.Microseconds() {
			return answer, err
		}
		least = time.Duration(lost.Step) * time.Microsecond
	}
}

// bucketPlan is a checked BucketQuery.
type bucketPlan struct {
	grid  bucket.Grid
	funcs bucket.Funcs
	span  point.Span
	step  Step
	by    []string
	// allStarts is set if empty buckets are wanted.
	allStarts []Time
}

func (bq BucketQuery) plan() (p bucketPlan, err error) {
	names := []string{string(Avg)}
	if n := len(bq.Aggregations); n > maxAggregations {
		return p, fault.Invalidf("a query has %d aggregations and the limit is %d; ask for fewer", n, maxAggregations)
	} else if n > 0 {
		names = names[:0]
	}
	for _, a := range bq.Aggregations {
		names = append(names, string(a))
	}
	if p.funcs, err = bucket.ParseFuncs(names); err != nil {
		return p, err
	}
	if p.span, err = bq.Span.checked(); err != nil {
		return p, err
	} else if p.span.Empty() {
		return p, fault.Invalidf("the range is not in the years 1 to 9999; a Time is in microseconds")
	}
	p.grid = bucket.Whole(p.span)
	if bq.Step != "" {
		if p.grid, err = bucket.ParseStep(string(bq.Step), cmp.Or(bq.Zone, time.UTC)); err != nil {
			return p, err
		}
	}
	p.span, p.step, p.by = p.grid.Widen(p.span), bq.Step, bq.By
	for t := p.span.From; bq.Empty && t <= p.span.To; t = p.grid.Bucket(t).To + 1 {
		p.allStarts = append(p.allStarts, Time(t))
		if len(p.allStarts) > maxGroupBuckets {
			return p, tooManyBuckets(maxGroupBuckets, "buckets")
		}
	}
	return p, nil
}

func tooManyBuckets(limit int, what string) error {
	return fault.Newf(fault.ErrTooLarge, "the answer has more than %d %s; use a longer step, a shorter range or fewer series", limit, what)
}
