package promread

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/series"
)

var rounds = flag.Int("rounds", 150, "how many random queries to compare with the engine, for each seed")

func TestAgreesWithTheEngineAcrossColdTierLayoutAndLog(t *testing.T) {
	const age = 4 * time.Hour
	for seed, layout := range []series.Layout{series.Packed, series.Packed, series.SortedSets} {
		t.Run(fmt.Sprint(layout, seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			f := newFixture(t, series.Settings{Layout: layout, Shards: 2, ColdAfter: 2 * time.Hour})
			logged := map[string][]promql.FPoint{}
			for _, s := range []struct {
				name        string
				from, until time.Duration
			}{
				{`x{job="a",n="1",le="1"}`, 0, age}, {`x{job="a",n="1",le="+Inf"}`, 0, age}, {`x{job="a",n="2",le="5"}`, time.Hour, age},
				{`x{job="b",n="3",le="+Inf"}`, 0, age / 3}, {`x{job="b",n="4",le="+Inf"}`, age / 2, age},
				{`y{job="a",n="1",le="1"}`, age / 2, age}, {`y{job="b",n="1"}`, 0, age}, {`z{job="b",n="3",le="+Inf"}`, age / 2, age},
			} {
				name := s.name
				var settled []promql.FPoint
				for _, p := range erratic(random, s.from, s.until) {
					if late := random.IntN(100) == 0; late || p.T > at(3*time.Hour, 0).T {
						logged[name] = append(logged[name], p)
					} else {
						settled = append(settled, p)
					}
				}
				f.write(name, settled...)
			}
			if f.sweepAt(age).Archived == 0 {
				t.Fatal("nothing went to the cold tier")
			}
			for name, points := range logged {
				f.write(name, points...)
			}
			r := asker{random, age, []time.Duration{time.Second, 7 * time.Second, time.Minute, 5 * time.Minute, 1234 * time.Millisecond},
				[]string{"x", "x", "y", `x{n="1"}`, `{__name__=~"x|z"}`, `{job="a"}`}}
			values := 0
			for range *rounds {
				a := r.ask(r.vector(random.IntN(4), false))
				result := f.exec(a)
				tolerance := rounding
				if strings.Contains(a.text, "predict_linear") {
					tolerance = 1e-2 // The engine loses most digits for close points that are far from the step.
				}
				values += f.agree(a, result, tolerance)
				if strings.Contains(notes(result), approximate) {
					t.Fatalf("%v: got the notes %q", a, notes(result))
				}
			}
			if values < 1000 {
				t.Errorf("only %d values were compared", values)
			}
		})
	}
}

func TestStaleMarkerEndsASeries(t *testing.T) {
	f := newFixture(t, series.Settings{})
	f.write("up", at(0, 1), at(time.Minute, 3), at(90*time.Second, stale), at(4*time.Minute, 5))
	for text, want := range map[string]string{"up": "0:1 1:3 4:5", "avg_over_time(up[2m])": "0:1 1:2 2:3 4:5"} {
		matrix, err := f.exec(ask{text, 0, 4 * time.Minute, time.Minute}).Matrix()
		check(t, err)
		var got []string
		for _, p := range matrix[0].Floats {
			got = append(got, fmt.Sprint(time.UnixMilli(p.T).Sub(epoch).Minutes(), ":", p.F))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, want %s", text, got, want)
		}
	}
}

func TestPointsThatShareAMillisecond(t *testing.T) {
	f := newFixture(t, series.Settings{Duplicates: series.KeepAll})
	f.write("x", at(0, 1), at(0, 2), at(time.Second, 6))
	for text, want := range map[string]struct {
		value float64
		warns bool
	}{"avg_over_time(x[1m])": {3, false}, "x offset 1s": {2, false}, "quantile_over_time(0, x[1m])": {1, false}, "changes(x[1m] anchored)": {1, true}} {
		result := f.exec(ask{text: text, from: time.Second})
		vector, err := result.Vector()
		check(t, err)
		if vector[0].F != want.value || strings.Contains(notes(result), "share a millisecond") != want.warns {
			t.Errorf("%s gave %v with the notes %q, want %v", text, vector, notes(result), want)
		}
	}
}

func TestThePointBudgetBoundsOnlyWhatIsHeld(t *testing.T) {
	f := newFixture(t, series.Settings{PointBudget: 100})
	f.write("x", steady(0, 4*time.Hour, time.Second, math.Sin)...)
	f.sweepAt(0)
	f.answers(ask{"max_over_time(x[10m])", time.Hour, 2 * time.Hour, 5 * time.Minute}, rounding, "")
	f.answers(ask{"changes(x[10s])", time.Hour, 2 * time.Hour, 20 * time.Minute}, rounding, "")
	f.answers(ask{text: "max_over_time(x[4h])", from: 4 * time.Hour}, rounding, "")
	f.answers(ask{text: "quantile_over_time(0.5, x[1h])", from: 2 * time.Hour}, rounding, "")
	f.refuses(ask{"max_over_time(x[10m])", time.Hour, 2 * time.Hour, time.Second}, fault.ErrTooLarge, "lengthen the step")
	f.refuses(ask{text: "x[1h]", from: 2 * time.Hour}, fault.ErrTooLarge, "a range of points would hold")
}

// Prometheus 3.16 reads such a selector at the wrong time if the subquery's first step happens to
// be the query's. An @ means its time wherever it stands.
func TestAtInsideAMovedSubquery(t *testing.T) {
	f := newFixture(t, series.Settings{})
	f.write("x", steady(0, 2*time.Hour, time.Minute, func(hours float64) float64 { return math.Round(60 * hours) })...)
	for _, moved := range []string{"offset -4m", "offset -3m", "offset 9m", fmt.Sprint("@ ", epoch.Add(64*time.Minute).Unix())} {
		a := ask{text: fmt.Sprintf("max_over_time((x @ %d)[5m:1m] %s)", epoch.Add(30*time.Minute).Unix(), moved), from: time.Hour}
		if got := slices.Collect(maps.Values(flatten(t, a, f.exec(a)))); !slices.Equal(got, []float64{30}) {
			t.Errorf("%v gave %v, want 30", a, got)
		}
	}
	// It also forgets the offset here.
	a := ask{text: fmt.Sprintf("timestamp(x @ %d offset 10m) - %d", epoch.Add(time.Hour).Unix(), epoch.Unix())}
	if got := slices.Collect(maps.Values(flatten(t, a, f.exec(a)))); !slices.Equal(got, []float64{3000}) {
		t.Errorf("%v gave %v, want 3000", a, got)
	}
}

// A series that is longer than one read is streamed, by other code than a short one.
func TestAFeedAgreesWithTheKernels(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	var points []point.Point
	for _, p := range erratic(random, 0, 3*time.Hour) {
		points = append(points, point.Point{Time: 1000 * (p.T - p.T%2), Value: p.F})
	}
	e := &evaluation{maxSamples: maxSamples, reader: seam.NewReader(&shard.Set{}, maxSamples)}
	for name, function := range functions {
		for _, width := range []time.Duration{3 * time.Second, time.Minute, time.Hour} {
			g := grid{epoch.UnixMilli(), 19_000, 600}
			c := &rangeCall{evaluation: e, function: function, grid: g, windows: windowsOf(g, width, 0, nil)}
			f := newFeed(newFrame(t.Context(), c, []scalar{{0.3}}), e.newHolding())
			for some := range slices.Chunk(points, 1+random.IntN(300)) {
				check(t, f.addPoints(some))
			}
			check(t, f.finish())
			f.load(points)
			whole, err := f.whole()
			check(t, err)
			if got, want := g.appendSamples(nil, f.result()), g.appendSamples(nil, whole); len(want) == 0 || !slices.EqualFunc(got, want, func(a, b promql.FPoint) bool {
				return a.T == b.T && near(a.F, b.F, rounding)
			}) {
				t.Errorf("%s over %v gave %d values, which are not the kernel's %d", name, width, len(got), len(want))
			}
		}
	}
}

func TestALongSeriesIsStreamed(t *testing.T) {
	t.Parallel()
	const age = 2 * day
	f := newFixture(t, series.Settings{})
	f.write("x", steady(0, age, time.Second, func(hours float64) float64 { return math.Round(1000 * math.Sin(40*hours)) })...)
	f.sweepAt(0)
	for _, text := range []string{"quantile_over_time(0.95, x[3h])", "rate(x[9h])", "x", "increase(x[2h] smoothed)"} {
		f.answers(ask{text, 0, age, 11 * time.Hour}, rounding, "")
	}
	for _, extremes := range [][2]float64{{1e17, -1e17}, {1e308, 1e308}} {
		points, name := steady(0, age, time.Second, func(float64) float64 { return 0.5 }), fmt.Sprintf(`y{last="%v"}`, extremes[1])
		points[5].F, points[len(points)-5].F = extremes[0], extremes[1]
		f.write(name, points...)
	}
	f.answers(ask{"avg_over_time(y[2d])", age - time.Hour, age, time.Hour}, rounding, "")
	f.MaxSamples = 10_000
	f.answers(ask{text: "avg_over_time(x[2d])", from: age}, rounding, "")
	f.refuses(ask{text: "quantile_over_time(0.5, x[2d])", from: age}, fault.ErrTooLarge, "too many samples")
}

func TestMemoryFollowsTheAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, series.Settings{})
	var samples []series.Sample
	for n := range 1500 {
		id, err := series.NewID("x", map[string]string{"job": fmt.Sprint(n % 3), "n": fmt.Sprint(n)})
		check(t, err)
		f.model[id] = []promql.FPoint{at(0, float64(n)), at(time.Duration(n)*time.Millisecond+time.Second, 2*float64(n))}
		for _, p := range f.model[id] {
			samples = append(samples, series.Sample{Series: id, Time: series.Time(1000 * p.T), Value: p.F})
		}
	}
	check(t, f.Store.Write(t.Context(), samples))
	f.MaxSamples = 1000 * runtime.GOMAXPROCS(0)
	for _, text := range []string{"sum by (job) (x)", "avg by (job) (2 * delta(x[5m]) > 1)", "topk(2, x)", "count(x unless on (job) max by (job) (x) > 2997)"} {
		f.answers(ask{text, 0, time.Minute, time.Second}, rounding, "")
	}
	f.MaxSamples = 50_000
	f.answers(ask{"sum(x > 9 or sgn(x)) + sum(x and x)", 0, time.Minute, time.Second}, rounding, "")
	f.refuses(ask{"x", 0, time.Minute, time.Second}, fault.ErrTooLarge, "too many samples")
}

// Queries reuse what they have read of a page for as long as nobody has changed it.
func TestQueriesSeeEveryWriteFoldAndDelete(t *testing.T) {
	f := newFixture(t, series.Settings{Shards: 2})
	random := rand.New(rand.NewPCG(5, 0))
	for i := range 120 {
		name := fmt.Sprintf(`x{n="%d"}`, random.IntN(1+i/10))
		switch random.IntN(6) {
		case 0:
			check(t, f.Store.Flush(t.Context()))
		case 1:
			id, err := series.ParseID(name)
			check(t, err)
			_, err = f.Store.Delete(t.Context(), id.Selector(), series.AllTime())
			check(t, err)
			delete(f.model, id)
		default:
			f.write(name, at(time.Duration(i)*time.Second, float64(i)))
		}
		for range 2 {
			a := ask{text: "sum_over_time(x[1h])", from: time.Hour - time.Second}
			f.agree(a, f.exec(a), 0)
		}
	}
}

func TestInstantAnswersKeepTheirOrder(t *testing.T) {
	f := newFixture(t, series.Settings{})
	for n, v := range []float64{2, 9, math.NaN(), 5, 5} {
		f.write(fmt.Sprintf(`x{n="%d"}`, n), at(0, v))
	}
	for text, want := range map[string]string{
		"x": "01234", "topk(2, x)": "13", "bottomk(9, x) * 2": "03412", `label_replace(sort(x{n!="4"}), "m", "", "", "")`: "0312",
		`sort_desc(x > 4) / on (n) x`: "134", `topk(1, x) or sort(x{n=~"[02]"})`: "102",
	} {
		vector, err := f.exec(ask{text: text}).Vector()
		check(t, err)
		got := ""
		for _, s := range vector {
			got += s.Metric.Get("n")
		}
		if got != want {
			t.Errorf("%s gave the order %s, want %s", text, got, want)
		}
	}
}

// endingContext ends once it has been asked so many times.
type endingContext struct {
	context.Context
	left atomic.Int64
}

func (c *endingContext) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// Each of these would take minutes, so one that did not stop would not pass for slow.
func TestCostlyQueriesStop(t *testing.T) {
	t.Parallel()
	f := newFixture(t, series.Settings{})
	f.write("x", steady(0, day, time.Second, math.Sin)...)
	for _, text := range []string{
		"max_over_time(changes(x[1d] anchored)[1d:100ms])",
		"max_over_time(rate(x[1d] anchored)[1d:100ms])",
		"max_over_time(deriv(vector(1e200 * time())[6h:1s])[5d:1s])",
	} {
		ctx := &endingContext{Context: t.Context()}
		ctx.left.Store(100)
		if _, err := f.evaluate(ctx, ask{text: text, from: day}); err == nil || ctx.left.Load() >= 0 {
			t.Errorf("%.50s gave %v, before its context had ended", text, err)
		}
	}
	// This one has 80 billion samples in its windows, which slide.
	result := f.exec(ask{text: "max_over_time(max_over_time(vector(1)[1d:1s])[10d:1s])"})
	if got := slices.Collect(maps.Values(flatten(t, ask{}, result))); !slices.Equal(got, []float64{1}) {
		t.Errorf("the greatest of ones is %v", got)
	}
	f.write("y", at(0, 1))
	doubled := "y"
	for range 40 {
		doubled = fmt.Sprintf(`label_join(%s, "__name__", "", "__name__", "__name__")`, doubled)
	}
	f.refuses(ask{text: doubled}, fault.ErrTooLarge, "build a shorter one")
}
