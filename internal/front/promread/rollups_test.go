package promread

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

const (
	exact       = "otherwise exact"
	approximate = "approximate: "
)

func warmth(hours float64) float64 { return 20 + math.Round(50*math.Sin(hours/24))/10 }

func requests(hours float64) float64 { return math.Round(hours*3600 + 1000*math.Sin(hours/24)) }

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
	checked, warned := 0, 0
	for range 400 {
		units := pick(random, []time.Duration{time.Minute}, []time.Duration{time.Hour}, []time.Duration{time.Minute, 25 * time.Second})
		a := randomAsk(random, pick(random, "x", `x{on="none"}`), age, units...)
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
	f.write(`temp{room="A"}`, steady(0, year, 5*time.Minute, warmth)...)
	f.write(`temp{room="B"}`, steady(340*day+time.Second, year, 5*time.Minute, warmth)...)
	f.write("x", steady(0, year, 2*time.Minute, requests)...)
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
	f.refuses(ask{"quantile_over_time(0.9, temp[1d])", 0, year, day}, fault.ErrInvalid, "only rollups remain, and quantile_over_time needs the points")
	f.refuses(ask{text: "temp[1y]", from: year}, fault.ErrInvalid, "a range of points needs the points")
}

func TestTierIsChosenByThePointBudget(t *testing.T) {
	t.Parallel()
	f := newFixture(t, series.Settings{PointBudget: 500, Rollups: []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}})
	f.write("temp", steady(0, day, 10*time.Second, warmth)...)
	f.sweepAt(day)
	f.answers(ask{"avg_over_time(temp[5m])", time.Hour, 2 * time.Hour, 5 * time.Minute}, rounding, "")
	f.answers(ask{"avg_over_time(temp[5m])", time.Hour, 6 * time.Hour, 5 * time.Minute}, rounding, "1m rollups, which leave out NaN")
	f.answers(ask{"avg_over_time(temp[1h])", time.Hour, day, time.Hour}, rounding, "1h rollups, which leave out NaN")
	f.answers(ask{"avg_over_time(temp[5m])", time.Hour, day, 5 * time.Minute}, 0.01, "1h rollups, so each window of 5m is estimated")
}

func TestRollupsKeepAStoppedSeriesStoppedAndACounterReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	const reset = 150 * time.Minute
	f.write("x", steady(0, reset, 10*time.Second, requests)...)
	f.write("x", steady(reset, 5*time.Hour+10*time.Minute, 10*time.Second, func(hours float64) float64 { return requests(hours - reset.Hours()) })...)
	f.sweepAt(day)
	f.answers(ask{"increase(x[2h])", time.Hour, day, time.Hour}, 0.01, "at most one counter reset")
	f.answers(ask{"rate(x[1m])", 3*time.Hour - 15*time.Second, 4 * time.Hour, 10 * time.Second}, 0.03, approximate)
	f.answers(ask{"x > bool -1", 0, day, 10 * time.Minute}, rounding, approximate)
	f.answers(ask{"count_over_time(x[10m])", 0, day, 10 * time.Minute}, rounding, approximate)
}
