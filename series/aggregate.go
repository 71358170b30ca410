package series

import (
	"context"
	"strconv"
	"time"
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
	// LooseFrom and LooseTo say that an end of Span is not meant exactly, as in "the last
	// 30 days". They matter when the span is one bucket. Where only rollups remain, a loose
	// end moves outward to the edge of one, and an exact end that cuts one is an error.
	LooseFrom, LooseTo bool
	// Step, if empty, is chosen to give each series at most MaxPoints buckets or,
	// if that is zero too, makes the whole span one bucket. A chosen step is one that
	// the remaining rollups can serve, so it may be 24h where 1d would follow Zone.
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
	// Span is the times that the answer is for: the query's, once widened. With a step, an
	// end of [AllTime] is given as that of the first or last bucket.
	Span Span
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

// Aggregate returns buckets for each selected series or group. It reads the
// coarsest rollups that give the same answer as the points would, but for rounding
// in the last digits. Where only rollups remain and they cannot, the error says what
// range or step they can answer. Its memory does not grow with the points that it reads.
func (s *Store) Aggregate(ctx context.Context, bq BucketQuery) (answer BucketAnswer, err error) {
	plan, err := bq.plan()
	if err != nil {
		return answer, err
	}
	answer.Span = plan.answered(nil)
	err = s.query(ctx, bq.Selector, spanOf(plan.span), func(q query) (err error) {
		answer, err = q.aggregateAsServed(ctx, plan)
		return err
	})
	if err != nil {
		return BucketAnswer{}, err
	}
	return answer, nil
}
