package series_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

// model is the obvious store: each series' values by time, in order of arrival.
type model struct {
	policy series.Duplicates
	series map[string]map[series.Time][]float64
}

func (m *model) write(s series.Sample) {
	name := s.Series.String()
	if m.series[name] == nil {
		m.series[name] = map[series.Time][]float64{}
	}
	held := m.series[name][s.Time]
	switch {
	case len(held) == 0 || m.policy == series.KeepAll:
		m.series[name][s.Time] = append(held, s.Value)
	case m.policy == series.KeepSum:
		held[0] += s.Value
	case m.policy == series.KeepLast,
		m.policy == series.KeepMin && (s.Value < held[0] || math.IsNaN(held[0])),
		m.policy == series.KeepMax && (s.Value > held[0] || math.IsNaN(held[0])):
		held[0] = s.Value
	}
}

func (m *model) points(name string, span series.Span) (points []series.Point) {
	held := m.series[name]
	var times []series.Time
	for t := range held {
		if span.From <= t && t <= span.To {
			times = append(times, t)
		}
	}
	slices.Sort(times)
	for _, t := range times {
		for _, v := range held[t] {
			points = append(points, at(t, v))
		}
	}
	return points
}

// trial drives two processes and the model with one seed.
type trial struct {
	*testing.T
	*rand.Rand
	settings series.Settings
	// model has every point that was not deleted, even those that have expired. unexpired has the others.
	model, unexpired model
	stores           []*series.Store
	// In-order writes began at start and continue at the clock's time.
	start series.Time
	clock *clock
	// kept is the time before which the last sweep left only rollups.
	kept series.Time
}

// In the store's order, with the selectors that pick runs of them.
var (
	trialSeries    = []string{`a{k="1"}`, `a{k="2"}`, `a{k="3"}`, `b`, `c{k="1"}`}
	trialSelectors = map[string][]string{
		`{}`: trialSeries, `a`: trialSeries[:3], `a{k!="1"}`: trialSeries[1:3], `{k=""}`: trialSeries[3:4],
		`{k=~"[12]",__name__!~"c"}`: trialSeries[:2], `c`: trialSeries[4:],
	}
)

func (tr *trial) store() *series.Store { return tr.stores[tr.IntN(len(tr.stores))] }

func (tr *trial) selection() (series.Selector, []string) {
	texts := slices.Sorted(maps.Keys(trialSelectors))
	text := texts[tr.IntN(len(texts))]
	return selector(text), trialSelectors[text]
}

// past returns a whole second from since until now.
func (tr *trial) past(since series.Time) series.Time {
	return since + series.Time(tr.Int64N(int64((tr.clock.time()-since)/second)+1))*second
}

// retained returns the earliest time whose points a sweep would keep.
func (tr *trial) retained() series.Time {
	if tr.settings.Retention == 0 {
		return tr.start
	}
	return max(tr.start, tr.clock.time()-series.Time(tr.settings.Retention.Microseconds()))
}

// raw returns the points that the store must have as they were written.
func (tr *trial) raw(name string, span series.Span) []series.Point {
	return tr.unexpired.points(name, span)
}

const trialStep = 10 * minute

func startOf(t series.Time) series.Time { return t - (t%trialStep+trialStep)%trialStep }

func (tr *trial) sweep() {
	_, err := tr.store().Sweep(tr.Context())
	check(tr.T, err)
	tr.kept = startOf(tr.retained())
	for _, name := range trialSeries {
		maps.DeleteFunc(tr.unexpired.series[name], func(t series.Time, _ []float64) bool { return t < tr.kept })
		// Rollups have no trace of a NaN.
		maps.DeleteFunc(tr.model.series[name], func(t series.Time, held []float64) bool {
			return t < tr.kept && !slices.ContainsFunc(held, func(v float64) bool { return !math.IsNaN(v) })
		})
	}
}

// expired reports whether only the rollups have a series' point at a time.
func (tr *trial) expired(name string, t series.Time) bool {
	return len(tr.model.series[name][t]) > 0 && len(tr.unexpired.series[name][t]) == 0
}

// mayRepeat reports whether a sample lies between two expired points of its bucket.
func (tr *trial) mayRepeat(s series.Sample) bool {
	name, before, after := s.Series.String(), false, false
	for t := s.Time; t >= startOf(s.Time) && !before; t -= second {
		before = tr.expired(name, t)
	}
	for t := s.Time; t < startOf(s.Time)+trialStep && !after; t += second {
		after = tr.expired(name, t)
	}
	return before && after
}

// acknowledge gives the model a sample that the store has not refused.
func (tr *trial) acknowledge(s series.Sample) {
	name := s.Series.String()
	if !tr.expired(name, s.Time) {
		tr.model.write(s)
		tr.unexpired.write(s)
		return
	}
	// The rollups cannot change a point, so this must be a repeat that changes nothing.
	held := slices.Clone(tr.model.series[name][s.Time])
	tr.model.write(s)
	if now := tr.model.series[name][s.Time]; !slices.EqualFunc(now, held, sameBits) {
		tr.Fatalf("%v changed the expired values %v to %v", s, held, now)
	}
}

func (tr *trial) span() series.Span {
	if tr.IntN(5) == 0 {
		return series.AllTime()
	}
	from := tr.past(tr.start)
	return series.Span{From: from, To: from + series.Time(tr.IntN(1<<tr.IntN(14)))*second}
}

func (tr *trial) value() float64 {
	odd := []float64{math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.Float64frombits(0x7ff0000000000002), 1e300}
	switch n := tr.IntN(200); {
	case n < len(odd) && tr.model.policy != series.KeepSum && tr.settings.Layout != series.Module:
		return odd[n]
	case n < 50:
		return tr.NormFloat64()
	default:
		return float64(tr.IntN(500)) / 10
	}
}

func (tr *trial) write() {
	var batch []series.Sample
	_, names := tr.selection()
	n, style, tied := 1+tr.IntN(1<<tr.IntN(12)), tr.IntN(10), tr.past(tr.retained())
	for _, name := range names[:1+tr.IntN(len(names))] {
		of := id(name)
		for i := range series.Time(n) {
			t := tr.clock.time() + i*second
			switch style {
			case 0:
				t = tr.past(tr.retained())
			case 1:
				t = tied + i%2*second
			case 2, 3:
				t = tr.past(tr.start)
			}
			batch = append(batch, series.Sample{Series: of, Time: t, Value: tr.value()})
		}
	}
	refused := refusedAsLate(tr.T, tr.store().Write(tr.Context(), batch))
	if style > 3 {
		tr.clock.advance(series.Time(n) * second)
	}
	for i, sample := range batch {
		if _, is := slices.BinarySearch(refused, i); !is {
			tr.acknowledge(sample)
		} else if !tr.mayRepeat(sample) {
			tr.Fatalf("%v was refused, but cannot be a repeat", sample)
		}
	}
}

func (tr *trial) delete() {
	selector, names := tr.selection()
	span := tr.span()
	if span.From < tr.kept && span != series.AllTime() {
		span = series.Span{From: startOf(span.From), To: startOf(span.To) + trialStep - ms}
	}
	deleted, err := tr.store().Delete(tr.Context(), selector, span)
	check(tr.T, err)
	var want int64
	for _, name := range names {
		want += int64(len(tr.raw(name, span)))
		for _, m := range []model{tr.model, tr.unexpired} {
			maps.DeleteFunc(m.series[name], func(t series.Time, _ []float64) bool { return span.From <= t && t <= span.To })
		}
	}
	equal(tr.T, deleted.Points, want)
}

func (tr *trial) checkRange(selector series.Selector, names []string, span series.Span) {
	total, got, want := 0, map[string][]series.Point{}, map[string][]series.Point{}
	for _, name := range names {
		want[name] = tr.raw(name, span)
		total += len(want[name])
	}
	query := series.RangeQuery{Selector: selector, Span: span, Reverse: tr.IntN(2) == 0, Limit: 1 + total/(1+tr.IntN(9))}
	for {
		page, err := tr.store().Range(tr.Context(), query)
		check(tr.T, err)
		size := 0
		for _, s := range page.Series {
			got[s.Series.String()], size = append(got[s.Series.String()], s.Points...), size+len(s.Points)
		}
		query.Cursor = page.Next
		if page.Next == "" {
			break
		}
		equal(tr.T, size, query.Limit)
	}
	for _, name := range trialSeries {
		if query.Reverse {
			slices.Reverse(want[name])
		}
		samePoints(tr.T, got[name], want[name])
	}
}

func (tr *trial) checkSummaries(selector series.Selector, names []string, span series.Span) {
	var extents []series.Extent
	var latest []series.Sample
	for _, name := range names {
		if points := tr.raw(name, span); len(points) > 0 {
			extents = append(extents, series.Extent{Series: id(name), Points: int64(len(points)), Span: series.Span{From: points[0].Time, To: points[len(points)-1].Time}})
		}
		if points := tr.raw(name, series.AllTime()); len(points) > 0 {
			latest = append(latest, samples(name, points[len(points)-1])...)
		}
	}
	list, err := tr.store().List(tr.Context(), series.ListQuery{Selector: selector, Span: span})
	check(tr.T, err)
	listed := slices.DeleteFunc(list.Series, func(e series.Extent) bool { return e.Points == 0 })
	for i := range listed {
		listed[i].RolledUp = nil
	}
	equal(tr.T, append([]series.Extent(nil), listed...), extents)
	gotLatest, err := tr.store().Latest(tr.Context(), selector)
	check(tr.T, err)
	equal(tr.T, gotLatest, latest)
}

func (tr *trial) checkBuckets(selector series.Selector, names []string, span series.Span) {
	var want []series.Buckets
	for _, name := range names {
		b := series.Buckets{Series: id(name), Values: make([][]float64, 3)}
		for _, p := range tr.model.points(name, series.Span{From: startOf(span.From), To: startOf(span.To) + trialStep - 1}) {
			if math.IsNaN(p.Value) {
				continue
			}
			if n := len(b.Starts); n == 0 || b.Starts[n-1] != startOf(p.Time) {
				b.Starts = append(b.Starts, startOf(p.Time))
				b.Values = [][]float64{append(b.Values[0], 0), append(b.Values[1], p.Value), append(b.Values[2], 0)}
			}
			i := len(b.Starts) - 1
			b.Values[0][i], b.Values[1][i], b.Values[2][i] = b.Values[0][i]+1, max(b.Values[1][i], p.Value), p.Value
		}
		if b.Starts != nil {
			want = append(want, b)
		}
	}
	got, err := tr.store().Aggregate(tr.Context(), series.BucketQuery{
		Selector: selector, Span: span, Step: "10m", Aggregations: []series.Aggregation{series.Count, series.Max, series.Last},
	})
	check(tr.T, err)
	equal(tr.T, got.Series, want)

	// Without the last point, the zset layout leaves the work to Redis.
	got, err = tr.store().Aggregate(tr.Context(), series.BucketQuery{Selector: selector, Span: span, Step: "10m", Aggregations: []series.Aggregation{series.Count, series.Max}})
	check(tr.T, err)
	for i := range want {
		want[i].Values = want[i].Values[:2]
	}
	equal(tr.T, got.Series, want)
}

func runTrial(t *testing.T, seed uint64, steps int, settings series.Settings, client redis.UniversalClient, tweaks ...tweak) {
	tr := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), settings: settings, start: -3000 * second}
	if settings.Layout == series.Streams || settings.Layout == series.Module {
		tr.start = 0
	}
	tr.clock, tr.kept, settings.MaxAhead = newClock(tr.start), series.AllTime().From, -1
	tr.model = model{cmp.Or(settings.Duplicates, series.KeepLast), map[string]map[series.Time][]float64{}}
	tr.unexpired = model{tr.model.policy, map[string]map[series.Time][]float64{}}
	tweaks = append(tweaks, tr.clock.drives, withFolder(t.TempDir()), func(o *series.Options, _ *shard.Tuning) {
		o.Prefix = fmt.Sprint(cmp.Or(o.Prefix, "trial"), "-", seed)
	})
	var db process
	for range 2 {
		db = start(t, client, tweaks...)
		tr.stores = append(tr.stores, db.create(t, settings))
	}
	t.Cleanup(func() { check(t, db.Drop(context.Background(), "s")) })
	for range steps {
		switch n := tr.IntN(21); {
		case n < 8:
			tr.write()
		case n < 12:
			flush(t, tr.store())
		case n < 14:
			tr.sweep()
		case n < 16:
			tr.delete()
		default:
			selector, names := tr.selection()
			span := tr.span()
			tr.checkRange(selector, names, span)
			tr.checkSummaries(selector, names, span)
			checkListings(t, tr.stores[0], selector, span, "k")
			tr.checkBuckets(selector, names, span)
		}
	}
	flush(t, tr.store())
	tr.checkRange(series.Selector{}, trialSeries, series.AllTime())
	tr.checkBuckets(series.Selector{}, trialSeries, series.AllTime())

	// Whatever happened, deleting the points leaves no key of any series behind.
	remove(t, tr.store(), "{}", series.AllTime())
	tr.sweep()
	if node, ok := client.(*redis.Client); ok {
		left := slices.DeleteFunc(keys(t, node, fmt.Sprintf("*-%d:ts:s:*", seed)), func(key string) bool { return !seriesKey.MatchString(key) })
		equal(t, left, []string{})
	}
}

var seriesKey = regexp.MustCompile(`\}:(s|p:\d+|series|slice|point):`)

// firstSeed lets a longer hunt try others.
var firstSeed = flag.Uint64("seed", 0, "the model tests' first seed")

// aging returns settings under which, by seed, points are rolled up, go cold or expire.
func aging(seed uint64, s series.Settings) series.Settings {
	if seed%3 > 0 {
		s.Rollups = []series.Rollup{{Step: time.Minute, Keep: 2 * time.Hour}, {Step: 10 * time.Minute}}
	}
	if seed%3 == 2 {
		s.Retention = time.Hour
	}
	if seed%2 == 1 {
		s.ColdAfter = 20 * time.Minute
	}
	return s
}

func TestMatchesModel(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for i, policy := range []series.Duplicates{series.KeepLast, series.KeepFirst, series.KeepMin, series.KeepMax, series.KeepSum, series.KeepAll} {
		t.Run(string(policy), func(t *testing.T) {
			t.Parallel()
			seed := *firstSeed + uint64(i)
			runTrial(t, seed, 80/testproc.Stride(), aging(seed, series.Settings{Duplicates: policy, Shards: 1 + i%3}), client)
		})
	}
}

func TestEveryLayoutMatchesModel(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		policies := []series.Duplicates{series.KeepSum, series.KeepLast}
		if layout == series.SortedSets || layout == series.Streams {
			policies[1] = series.KeepAll
		}
		for i, policy := range policies {
			seed := *firstSeed + 5*uint64(i) + 12
			runTrial(t, seed, 50/testproc.Stride(), aging(seed, series.Settings{Layout: layout, Duplicates: policy, Shards: 1 + i}), client, own)
		}
	})
}

func TestMatchesModelInACluster(t *testing.T) {
	t.Parallel()
	client := redistest.StartCluster(t, 3, 0).Client()
	for i, layout := range []series.Layout{series.Packed, series.SortedSets, series.Strings} {
		seed := *firstSeed + 6*uint64(i) + 5
		runTrial(t, seed, 35/testproc.Stride(), aging(seed, series.Settings{Layout: layout, Duplicates: series.KeepSum, Shards: 6}), client)
	}
}
