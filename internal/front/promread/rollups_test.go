package promread

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

const (
	exact       = "otherwise exact"
	approximate = "approximate: "
)

// These have all their digits, so a tier keeps summaries of them wherever buckets are dense.
func warmth(hours float64) float64 { return 20 + 5*math.Sin(hours/24) }

func requests(hours float64) float64 { return hours*3600 + 1000*math.Sin(hours/24) }

func TestRollupsAgreeUnlessTheyWarn(t *testing.T) {
	t.Parallel()
	const age = 3 * day
	random := rand.New(rand.NewPCG(1, 0))
	f := newFixture(t, series.Settings{Retention: 12 * time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: 36 * time.Hour}, {Step: time.Hour}}})
	noise := func(float64) float64 { return float64(random.IntN(1000)) / 10 }
	f.write(`x{on="edges"}`, steady(0, age, 20*time.Second, noise)...)
	f.write(`x{on="none"}`, steady(time.Second/2, age, 23*time.Second, noise)...)
	if f.sweepAt(age).Expired == 0 {
		t.Fatal("no points expired")
	}
	f.write(`x{on="edges"}`, at(age-5*time.Hour+time.Second, 1000), at(age, 7))
	summarised := slices.DeleteFunc(slices.Clone(allFunctions), func(name string) bool { return functions[name].of == nil })
	checked, warned := 0, 0
	for range 400 {
		units := pick(random, []time.Duration{time.Minute}, []time.Duration{time.Hour}, []time.Duration{time.Minute, 25 * time.Second})
		r := asker{random, age, units, []string{"x", `x{on="none"}`}}
		a := r.ask(r.leaf(summarised))
		if random.IntN(5) == 0 {
			a.text = r.subquery([]string{"last_over_time"}, a.text)
		}
		result := f.exec(a)
		check(t, result.Err)
		if strings.Contains(notes(result), approximate) {
			warned++
		} else if f.agree(a, result, rounding) > 0 && strings.Contains(notes(result), exact) {
			checked++
		}
	}
	if checked < 40 || warned < 40 {
		t.Errorf("only %d exact answers came from rollups, and %d approximate ones", checked, warned)
	}
}

func TestPanelsOverAnHourAndAYear(t *testing.T) {
	t.Parallel()
	const year = 365 * day
	f := newFixture(t, series.Settings{Retention: 7 * day, Rollups: []series.Rollup{{Step: 10 * time.Minute, Keep: 30 * day}, {Step: time.Hour}}})
	f.write(`temp{room="A"}`, steady(0, year, 3*time.Minute, warmth)...)
	f.write(`temp{room="B"}`, steady(340*day+time.Second, year, 3*time.Minute, warmth)...)
	f.write("x", steady(300*day, year, 2*time.Minute, requests)...)
	f.sweepAt(year)
	byRoom := func(interval string) string { return fmt.Sprintf("avg by (room)(avg_over_time(temp[%s]))", interval) }
	for _, text := range []string{byRoom("15s"), "rate(x[5m])", "temp"} {
		f.answers(ask{text, year - time.Hour, year, 15 * time.Second}, rounding, "")
	}
	f.answers(ask{byRoom("6h"), 0, year, 6 * time.Hour}, rounding, exact)
	f.answers(ask{byRoom("6h"), 17 * time.Minute, year, 6 * time.Hour}, 0.01, "the windows' edges cut through their buckets")
	f.answers(ask{byRoom("20m"), 0, year, 6 * time.Hour}, 0.01, "each window of 20m is estimated")
	f.answers(ask{"rate(x[5m])", 0, year, 6 * time.Hour}, 0.01, approximate+"rate of x was read from 1h rollups")
	f.answers(ask{"temp", 0, year, 6 * time.Hour}, rounding, approximate+"an instant value of temp")

	f.answers(ask{text: "quantile_over_time(0.9, temp[1d])", from: year}, rounding, "")
	f.refuses(ask{"quantile_over_time(0.9, temp[1d])", 0, year, day}, fault.ErrInvalid, "quantile_over_time needs the points; it can answer from 2026-12-26T00:00:00Z")
	f.answers(ask{"quantile_over_time(0.9, temp[1d])", year - 6*day, year, day}, rounding, "")
	f.refuses(ask{"max_over_time(changes(temp[1h] offset 2h)[4h:1m])", 0, year, day}, fault.ErrInvalid, "it can answer from 2026-12-25T07:00:00Z")
	f.refuses(ask{text: "temp[1y]", from: year}, fault.ErrInvalid, "a range of points needs the points")
}

func TestRollupsStandInForPointsOnlyWhereTheyAreExact(t *testing.T) {
	t.Parallel()
	const points = 3 * 8640
	f := newFixture(t, series.Settings{PointBudget: 1000, Rollups: []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}})
	f.write("temp", steady(0, 3*day, 10*time.Second, warmth)...)
	f.write("odd", append(steady(time.Second, 3*day, 10*time.Second, warmth), at(day, math.NaN()))...)
	spiked := steady(0, 3*day, 10*time.Second, func(hours float64) float64 { return warmth(500 * hours) })
	spiked[8640].F = 9.9e37
	f.write("spiked", spiked...)
	f.sweepAt(3 * day)
	for a, quick := range map[ask]bool{
		{"avg_over_time(temp[1h])", 0, 3 * day, time.Hour}:                 true,
		{"rate(temp[2h])", -time.Millisecond, 3 * day, time.Hour}:          true,
		{text: "sum_over_time(temp[70h])", from: 3*day - 1234*time.Second}: true,
		{"avg_over_time(temp[1h])", time.Second, 3 * day, time.Hour}:       false,
		{"avg_over_time(temp[30s])", 0, 3 * day, time.Hour}:                false,
		{"irate(temp[1h])", 0, 3 * day, time.Hour}:                         false,
		{"temp", 0, 3 * day, time.Hour}:                                    false,
		// The least value of a bucket is on its edge, which belongs to the window before.
		{"min_over_time(temp[1h])", 0, 3 * day, time.Hour}: false,
		// Taking the spike on an edge out of its bucket's sum would leave nothing of the rest.
		{"avg_over_time(spiked[2h])", 0, 3 * day, time.Hour}: false,
		{"increase(spiked[2h])", 0, 3 * day, time.Hour}:      false,
		{"avg_over_time(odd[1h])", 0, 3 * day, time.Hour}:    false,
	} {
		f.answers(a, rounding, "")
		if result, _ := f.evaluate(t.Context(), a); result.Read < points/10 != quick {
			t.Errorf("%v read %d of %d points", a, result.Read, points)
		}
	}
}

func TestRollupsKeepAStoppedSeriesStoppedAndACounterReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	const reset = 150 * time.Minute
	f.write("x", steady(0, reset, 10*time.Second, requests)...)
	f.write("x", steady(reset, 5*time.Hour+10*time.Minute, 10*time.Second, func(hours float64) float64 { return requests(hours - reset.Hours()) })...)
	f.sweepAt(day)
	f.answers(ask{"increase(x[2h])", time.Hour, day, time.Hour}, rounding, exact)
	f.answers(ask{"rate(x[1m])", 3*time.Hour - 15*time.Second, 4 * time.Hour, 10 * time.Second}, 0.03, approximate)
	f.answers(ask{"x > bool -1", 0, day, 10 * time.Minute}, rounding, approximate)
	f.answers(ask{"count_over_time(x[10m])", 0, day, 10 * time.Minute}, rounding, approximate)
}

func TestCountersFromRollupsAreExactOnTheEdges(t *testing.T) {
	t.Parallel()
	const age = 2 * day
	random := rand.New(rand.NewPCG(2, 0))
	f := newFixture(t, series.Settings{Retention: time.Hour, Rollups: []series.Rollup{
		{Step: time.Minute, Keep: 6 * time.Hour}, {Step: 10 * time.Minute, Keep: day}, {Step: time.Hour},
	}})
	var total float64
	restarting := func(float64) float64 {
		total += float64(random.IntN(50))
		if random.IntN(40) == 0 {
			total = float64(random.IntN(10))
		}
		return total
	}
	f.write(`x{on="edges"}`, steady(0, age, 15*time.Second, restarting)...)
	f.write(`x{on="none"}`, steady(7*time.Second, age, 15*time.Second, restarting)...)
	f.sweepAt(age)
	for _, name := range []string{"increase", "rate", "resets", "delta", "first_over_time"} {
		f.answers(ask{name + "(x[3h])", 0, age, time.Hour}, rounding, exact)
		f.answers(ask{name + "(x[20m])", day + time.Hour, age, 10 * time.Minute}, rounding, exact)
		// This tier has kept its points, so any window is exact.
		f.answers(ask{name + "(x[50s])", age - 5*time.Hour, age, 37 * time.Second}, rounding, exact)
	}
}

// The engine is no judge here, as its own running mean is rounded.
func TestVarianceAtLargeMeans(t *testing.T) {
	t.Parallel()
	const age, width = day, 4 * time.Hour
	random := rand.New(rand.NewPCG(3, 0))
	f := newFixture(t, series.Settings{Retention: 4 * time.Hour, Rollups: []series.Rollup{
		{Step: time.Minute, Keep: 8 * time.Hour}, {Step: 10 * time.Minute, Keep: 16 * time.Hour}, {Step: time.Hour},
	}})
	written := map[string][]promql.FPoint{
		"billion":     steady(0, age, 10*time.Second, func(float64) float64 { return 1e9 + random.NormFloat64()/1e4 }),
		"quadrillion": steady(time.Second, age, 10*time.Second, func(float64) float64 { return 1e15 + random.NormFloat64() }),
	}
	for name, points := range written {
		f.write(name, points...)
	}
	f.sweepAt(age)
	for name, points := range written {
		for end := width; end <= age; end += width / 2 {
			a := ask{text: fmt.Sprintf("stdvar_over_time(%s[4h])", name), from: end}
			result, want := f.exec(a), exactVariance(points, at(end-width, 0).T, at(end, 0).T)
			got := slices.Collect(maps.Values(flatten(t, a, result)))
			if len(got) != 1 || !(math.Abs(got[0]-want) <= rounding*want) || strings.Contains(notes(result), approximate) {
				t.Errorf("%v is %v, want %v; the notes are %q", a, got, want, notes(result))
			}
		}
	}
}

func exactVariance(points []promql.FPoint, after, through int64) float64 {
	var n, sum, squares big.Rat
	for _, p := range points {
		if v := new(big.Rat).SetFloat64(p.F); after < p.T && p.T <= through {
			n.Add(&n, big.NewRat(1, 1))
			sum.Add(&sum, v)
			squares.Add(&squares, v.Mul(v, v))
		}
	}
	mean := sum.Quo(&sum, &n)
	variance, _ := squares.Sub(squares.Quo(&squares, &n), mean.Mul(mean, mean)).Float64()
	return variance
}
