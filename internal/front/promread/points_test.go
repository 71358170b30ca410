package promread

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomAsk looks at a metric within an age, in multiples of units.
func randomAsk(random *rand.Rand, metric string, age time.Duration, units ...time.Duration) ask {
	some := func(most int) time.Duration { return time.Duration(1+random.IntN(most)) * pick(random, units...) }
	when := func() time.Duration { return time.Duration(random.Int64N(int64(age))).Truncate(some(1)) }
	modifier := func() string {
		return pick(random, "", "", "", "", " @ end()", fmt.Sprintf(" @ %d", epoch.Add(when()).Unix()),
			fmt.Sprintf(" offset %dms", some(5).Milliseconds()), fmt.Sprintf(" offset -%dms", some(5).Milliseconds()))
	}
	a := ask{from: when(), step: pick(random, 0, some(3), some(3), some(10))}
	a.to = a.from + time.Duration(random.IntN(30))*a.step + pick(random, 0, a.step/2)
	switch name := pick(random, append(slices.Sorted(maps.Keys(functions)), "", "")...); name {
	case "", "timestamp":
		a.text = fmt.Sprintf("%s(%s%s)", name, metric, modifier())
	default:
		a.text = fmt.Sprintf("%s(%s[%dms]%s)", name, metric, some(8).Milliseconds(), modifier())
	}
	if random.IntN(5) == 0 {
		// The engine can misplace an @ within a subquery that is itself moved.
		moved := ""
		if !strings.Contains(a.text, "@") {
			moved = modifier()
		}
		a.text = fmt.Sprintf("last_over_time(%s[%dms:%dms]%s)", a.text, some(4).Milliseconds(), max(some(3), age/500).Milliseconds(), moved)
	}
	return a
}

// erratic returns a counter with resets, gaps, stale markers and a few odd values.
func erratic(random *rand.Rand, until time.Duration) (points []promql.FPoint) {
	var total float64
	for age := time.Duration(0); age < until; age += pick(random, time.Millisecond, time.Second, time.Second, 5*time.Second, 7*time.Second) {
		total += float64(random.IntN(50)) / 10
		v := total
		switch n := random.IntN(1000); {
		case n < 10:
			total = 0
		case n < 30:
			v = stale
		case n < 32:
			v = math.NaN()
		case n < 35:
			age += 8 * time.Minute
		}
		points = append(points, at(age, v))
	}
	return points
}

func TestAgreesWithTheEngineAcrossColdTierLayoutAndLog(t *testing.T) {
	const age = 4 * time.Hour
	for seed, layout := range []series.Layout{series.Packed, series.Packed, series.SortedSets} {
		t.Run(fmt.Sprint(layout, seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			f := newFixture(t, series.Settings{Layout: layout, Shards: 2, ColdAfter: 2 * time.Hour})
			logged := map[string][]promql.FPoint{}
			for _, name := range []string{`x{n="1"}`, `x{n="2"}`, `y`} {
				var settled []promql.FPoint
				for _, p := range erratic(random, age) {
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
			values := 0
			for range 150 {
				a := randomAsk(random, "x", age, time.Second, 7*time.Second, time.Minute, 5*time.Minute, 1234*time.Millisecond)
				for _, f.summariseAll = range []bool{false, true} {
					result := f.exec(a)
					values += f.agree(a, result, rounding)
					if notes(result) != "" {
						t.Fatalf("%v: got the notes %q", a, notes(result))
					}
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
	for _, f.summariseAll = range []bool{false, true} {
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
}

func TestPointsThatShareAMillisecond(t *testing.T) {
	f := newFixture(t, series.Settings{Duplicates: series.KeepAll})
	f.write("x", at(0, 1), at(0, 2), at(time.Second, 6))
	for text, want := range map[string]struct {
		value float64
		warns bool
	}{"avg_over_time(x[1m])": {3, false}, "x offset 1s": {2, false}, "quantile_over_time(0, x[1m])": {2, true}} {
		result := f.exec(ask{text: text, from: time.Second})
		vector, err := result.Vector()
		check(t, err)
		if vector[0].F != want.value || strings.Contains(notes(result), "share a millisecond") != want.warns {
			t.Errorf("%s gave %v with the notes %q, want %v", text, vector, notes(result), want)
		}
	}
}

func TestOverThePointBudgetWithoutRollups(t *testing.T) {
	f := newFixture(t, series.Settings{PointBudget: 100})
	f.write("x", steady(0, 4*time.Hour, time.Second, math.Sin)...)
	f.sweepAt(0)
	f.answers(ask{"max_over_time(x[10m])", time.Hour, 2 * time.Hour, 5 * time.Minute}, rounding, "")
	f.answers(ask{"changes(x[10s])", time.Hour, 2 * time.Hour, 20 * time.Minute}, rounding, "")
	f.refuses(ask{"max_over_time(x[10m])", time.Hour, 2 * time.Hour, time.Second}, fault.ErrTooLarge, "lengthen the step")
	f.refuses(ask{text: "max_over_time(x[4h])", from: 4 * time.Hour}, fault.ErrTooLarge, "give the store rollups")
	f.refuses(ask{text: "quantile_over_time(0.5, x[1h])", from: 2 * time.Hour}, fault.ErrTooLarge, "quantile_over_time would hold")
}
