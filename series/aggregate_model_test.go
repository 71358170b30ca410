package series_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// everyPoint is a model that never forgets a point. Its keys are series, and its points are in order.
type everyPoint map[string][]series.Point

// naiveBucket is what some series have from one time to another.
type naiveBucket struct {
	values                  []float64
	increase, area, covered float64
	rates                   []float64
}

func (n *naiveBucket) add(points []series.Point, from, to series.Time) {
	first, _ := slices.BinarySearchFunc(points, from, func(p series.Point, t series.Time) int { return cmp.Compare(p.Time, t) })
	if first == len(points) || points[first].Time > to {
		return
	}
	var increase, seconds float64
	for i := first; i < len(points) && (i == first || points[i-1].Time <= to); i++ {
		a, b := points[max(i-1, 0)], points[i]
		if b.Time <= to {
			n.values = append(n.values, b.Value)
			increase, seconds = increase+b.Value-a.Value, seconds+float64(b.Time-a.Time)/1e6
			if b.Value < a.Value {
				increase += a.Value // As in PromQL, a reset adds back the value before it.
			}
		}
		height := func(t series.Time) float64 {
			return a.Value + (b.Value-a.Value)*float64(t-a.Time)/float64(b.Time-a.Time)
		}
		if left, right := max(a.Time, from), min(b.Time, to+1); left < right {
			n.area, n.covered = n.area+(height(left)+height(right))/2*float64(right-left), n.covered+float64(right-left)
		}
	}
	n.increase += increase
	if seconds > 0 {
		n.rates = append(n.rates, increase/seconds)
	}
}

func (n *naiveBucket) of(a series.Aggregation) float64 {
	total := func(values []float64) (sum float64) {
		for _, v := range values {
			sum += v
		}
		return sum
	}
	count := float64(len(n.values))
	switch {
	case a == series.Count:
		return count
	case count == 0 || a == series.Rate && n.rates == nil:
		return math.NaN()
	case a == series.Avg || a == series.TimeWeightedAvg && n.covered == 0:
		return total(n.values) / count
	case a == series.TimeWeightedAvg:
		return n.area / n.covered
	case a == series.Increase:
		return n.increase
	case a == series.Rate:
		return total(n.rates)
	}
	p := map[series.Aggregation]float64{series.Min: 0, "p50": 50, "p99.9": 99.9, series.Max: 100}[a]
	slices.Sort(n.values)
	rank := p * (count - 1) / 100
	below, above := n.values[int(rank)], n.values[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

// check compares an answer with the model's for the range and the step that the answer names.
func (m everyPoint) check(t *testing.T, q series.BucketQuery, got series.BucketAnswer) {
	t.Helper()
	starts := []series.Time{got.Span.From}
	if got.Step != "" {
		grid, err := bucket.ParseStep(string(got.Step), cmp.Or(q.Zone, time.UTC))
		check(t, err)
		for at := grid.Bucket(int64(got.Span.From)).To + 1; at <= int64(got.Span.To); at = grid.Bucket(at).To + 1 {
			starts = append(starts, series.Time(at))
		}
	}
	if q.MaxPoints > 0 && len(starts) > q.MaxPoints {
		t.Fatalf("%+v: a step of %s gives %d buckets", q, got.Step, len(starts))
	}
	groups := map[string][]string{}
	for name := range m {
		group := name
		if q.By != nil {
			group = id(name).Name()
		}
		groups[group] = append(groups[group], name)
	}
	var want []series.Buckets
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		b, held := series.Buckets{Series: id(group), Values: make([][]float64, len(q.Aggregations))}, 0
		for i, start := range starts {
			var n naiveBucket
			for _, name := range groups[group] {
				n.add(m[name], start, append(starts, got.Span.To+1)[i+1]-1)
			}
			if n.values == nil && !q.Empty {
				continue
			}
			b.Starts, held = append(b.Starts, start), held+len(n.values)
			for a, aggregation := range q.Aggregations {
				b.Values[a] = append(b.Values[a], n.of(aggregation))
			}
		}
		if held > 0 {
			want = append(want, b)
		}
	}
	near := func(a, b float64) bool {
		return math.Abs(a-b) <= 1e-9*max(1, math.Abs(a)) || math.IsNaN(a) && math.IsNaN(b)
	}
	if diff := diffBuckets(want, got.Series, near); diff != "" || got.Approximate {
		t.Fatalf("%+v, answered for %v by %q (-model +store):\n%.2000s", q, got.Span, got.Step, diff)
	}
}

// diffBuckets is quick if there is no difference.
func diffBuckets(want, got []series.Buckets, near func(a, b float64) bool) string {
	same := func(a, b series.Buckets) bool {
		return a.Series == b.Series && slices.Equal(a.Starts, b.Starts) &&
			slices.EqualFunc(a.Values, b.Values, func(x, y []float64) bool { return slices.EqualFunc(x, y, near) })
	}
	if slices.EqualFunc(want, got, same) {
		return ""
	}
	return "they differ:\n" + gocmp.Diff(want, got, gocmp.Comparer(near), cmpopts.EquateEmpty(), gocmp.Transformer("text", series.ID.String))
}

// counter returns points about a gap apart that grow, and now and then start again. Many are on whole hours.
func counter(r *rand.Rand, span series.Span, gap series.Time) (points []series.Point) {
	value := 0.0
	for t := span.From; t <= span.To; {
		value += float64(r.IntN(5000)) / 10
		if r.IntN(30) == 0 {
			value = float64(r.IntN(100))
		}
		points = append(points, at(t, value))
		next := t + ms + series.Time(r.Int64N(int64(2*gap/ms)))*ms
		t = min(next, (t/hour+1+series.Time(r.IntN(2)))*hour)
	}
	return points
}

var (
	rangeCure = regexp.MustCompile(`ask for the range from (\S+) to (\S+)$`)
	startCure = regexp.MustCompile(`start the range at (\S+) or later$`)
	stepCure  = regexp.MustCompile(`use a step of (\w+) `)
)

// cures returns the queries that an error says will work.
func cures(t *testing.T, q series.BucketQuery, err error) (cured []series.BucketQuery) {
	t.Helper()
	wantError(t, err, series.ErrInvalid, "rollups remain")
	parse := func(text string) series.Time {
		parsed, err := time.Parse(time.RFC3339Nano, text)
		check(t, err)
		return series.At(parsed)
	}
	if m := rangeCure.FindStringSubmatch(err.Error()); m != nil {
		cured = append(cured, q)
		cured[0].Span = series.Span{From: parse(m[1]), To: parse(m[2])}
	}
	if m := startCure.FindStringSubmatch(err.Error()); m != nil {
		cured = append(cured, q)
		cured[0].Span = series.Span{From: parse(m[1]), To: max(q.Span.To, parse(m[1])+hour)}
	}
	if m := stepCure.FindStringSubmatch(err.Error()); m != nil {
		q.Step = series.Step(m[1])
		cured = append(cured, q)
	}
	if cured == nil {
		t.Fatalf("%+v: the error has no cure: %v", q, err)
	}
	return cured
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomBucketQuery(r *rand.Rand, data series.Span, zones []*time.Location) series.BucketQuery {
	when := func() series.Time {
		t := data.To + 24*hour - series.Time(r.Int64N(int64(data.To-data.From+48*hour)>>pick(r, 0, 0, 2, 3)))
		return t - t%pick(r, 1, ms, minute, hour, 24*hour)
	}
	a, b := when(), when()
	q := series.BucketQuery{
		Span: series.Span{From: min(a, b), To: max(a, b)}, Zone: pick(r, zones...),
		By:           pick(r, nil, []string{"__name__"}),
		Aggregations: []series.Aggregation{series.Count, series.Avg, series.Min, series.Max},
	}
	q.Aggregations = append(q.Aggregations, pick(r, nil, []series.Aggregation{series.Increase, series.Rate},
		[]series.Aggregation{series.Increase, series.Rate}, []series.Aggregation{"p50", series.TimeWeightedAvg})...)
	switch r.IntN(3) {
	case 0:
		q.LooseFrom, q.LooseTo = r.IntN(2) == 0, r.IntN(2) == 0
	case 1:
		q.MaxPoints, q.Empty = pick(r, 1, 2, 7, 40, 400), r.IntN(4) == 0
	default:
		q.Step, q.Empty = pick[series.Step](r, "90m", "6h", "24h", "1d", "2d", "1w", "1mo"), r.IntN(4) == 0
	}
	return q
}

func TestAnyRangeIsAnsweredExactlyOrCured(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	zones := []*time.Location{nil}
	for _, name := range []string{"Europe/Berlin", "Europe/London", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana"} {
		zone, err := time.LoadLocation(name)
		check(t, err)
		zones = append(zones, zone)
	}
	// The clocks change in these five weeks.
	data := series.Span{From: newYear + 65*24*hour, To: newYear + 100*24*hour + 17*minute}
	for seed, settings := range []series.Settings{
		{Retention: 5 * day, Rollups: []series.Rollup{{Step: time.Hour}}},
		{Retention: 12 * day, Rollups: []series.Rollup{{Step: day}}},
		{Retention: 2 * day, Rollups: []series.Rollup{{Step: 7 * day}}, Duplicates: series.KeepAll},
		{Retention: 3 * day, Rollups: []series.Rollup{{Step: 15 * time.Minute, Keep: 8 * day}, {Step: time.Hour, Keep: 20 * day}, {Step: day}}},
		// Here each series has its points from another time on.
		{KeepLast: 200, Rollups: []series.Rollup{{Step: 30 * time.Minute, Keep: 25 * day}, {Step: 6 * time.Hour}}},
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 16))
			store := start(t, redistest.Start(t).Client(), newClock(data.To).drives).create(t, settings)
			model := everyPoint{
				`m{k="a"}`: counter(r, data, 30*minute),
				`m{k="b"}`: counter(r, series.Span{From: data.From + 200*hour + 7*minute, To: data.To}, 3*hour),
				`m{k="c"}`: counter(r, series.Span{From: data.From, To: data.To - 400*hour}, hour),
			}
			// A series' first points come late, and its last are still in the log.
			for name, points := range model {
				write(t, store, name, points[40:len(points)-5]...)
			}
			sweep(t, store)
			for name, points := range model {
				write(t, store, name, slices.Concat(points[:40], points[len(points)-5:])...)
			}
			for range 60 {
				checkOrCure(t, store, model, randomBucketQuery(r, data, zones))
			}
		})
	}
}

func checkOrCure(t *testing.T, store *series.Store, model everyPoint, q series.BucketQuery) {
	t.Helper()
	got, err := store.Aggregate(t.Context(), q)
	if err != nil {
		if !slices.Contains(q.Aggregations, "p50") && (q.MaxPoints > 0 || q.LooseFrom && q.LooseTo) {
			t.Fatalf("%+v leaves the choice open, and yet: %v", q, err)
		}
		for _, cured := range cures(t, q, err) {
			got, curedErr := store.Aggregate(t.Context(), cured)
			if curedErr != nil {
				t.Fatalf("%+v: %v\nbut then: %v", q, err, curedErr)
			}
			model.check(t, cured, got)
		}
		return
	}
	exact := q.Step == "" && q.MaxPoints == 0
	if got.Span.From > q.Span.From || got.Span.To < q.Span.To ||
		exact && (!q.LooseFrom && got.Span.From != q.Span.From || !q.LooseTo && got.Span.To != q.Span.To) {
		t.Fatalf("%+v was answered for %v", q, got.Span)
	}
	model.check(t, q, got)
}
