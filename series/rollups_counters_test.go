package series_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// throughEveryTier returns two stores with a day of the same series. In the first, each six
// hours are in a coarser form than the next. The second has only points.
func throughEveryTier(t *testing.T, value func() float64) (rolled, plain *series.Store, points []series.Point) {
	t.Helper()
	clock := newClock(newYear)
	db := start(t, redistest.Start(t).Client(), clock.drives)
	rolled, plain = db.create(t, series.Settings{Retention: 6 * time.Hour, Rollups: []series.Rollup{
		{Step: time.Minute, Keep: 12 * time.Hour}, {Step: 10 * time.Minute, Keep: 18 * time.Hour}, {Step: time.Hour},
	}}), db.Store(series.DefaultStore)
	for clock.time() < newYear+24*hour {
		had := len(points)
		for t0 := clock.time(); t0 < clock.time()+90*minute; t0 += 15 * second {
			points = append(points, at(t0, value()))
		}
		clock.advance(90 * minute)
		write(t, rolled, "a", points[had:]...)
		write(t, plain, "a", points[had:]...)
		sweep(t, rolled)
	}
	equal(t, count(t, rolled), 6*240)
	return rolled, plain, points
}

func TestGrowthIsKeptThroughResets(t *testing.T) {
	t.Parallel()
	r, total := rand.New(rand.NewPCG(1, 2)), 0.0
	rolled, plain, _ := throughEveryTier(t, func() float64 {
		if r.IntN(50) == 0 {
			total = 0
		}
		total += float64(r.IntN(500)) / 10
		return total
	})
	for _, c := range []struct {
		from series.Time
		step series.Step
	}{{0, ""}, {0, "1h"}, {3 * hour, "3h"}, {6 * hour, "10m"}, {12 * hour, "1m"}, {18 * hour, "15s"}} {
		query := series.BucketQuery{
			Span: series.Span{From: newYear + c.from, To: newYear + 24*hour - ms}, Step: c.step,
			Aggregations: []series.Aggregation{series.Increase, series.Rate},
		}
		got := ask(t, rolled, query)
		equal(t, got.Approximate, false)
		if diff := cmp.Diff(ask(t, plain, query).Series, got.Series, cmpopts.EquateApprox(1e-12, 0), cmp.Transformer("text", series.ID.String)); diff != "" {
			t.Errorf("step %q (-points +rollups):\n%.2000s", c.step, diff)
		}
	}
}

func exactVariance(points []series.Point) float64 {
	var sum, squares big.Rat
	for _, p := range points {
		v := new(big.Rat).SetFloat64(p.Value)
		sum.Add(&sum, v)
		squares.Add(&squares, v.Mul(v, v))
	}
	n := big.NewRat(int64(len(points)), 1)
	mean := sum.Quo(&sum, n)
	variance, _ := squares.Sub(squares.Quo(&squares, n), mean.Mul(mean, mean)).Float64()
	return variance
}

func TestVarianceAtLargeMeans(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(3, 4))
	for mean, deviation := range map[float64]float64{1e9: 1e-4, 1e15: 1} {
		rolled, plain, points := throughEveryTier(t, func() float64 { return mean + deviation*r.NormFloat64() })
		for step, each := range map[series.Step]int{"": len(points), "3h": 3 * 240} {
			for _, store := range []*series.Store{rolled, plain} {
				variances := aggregate(t, store, series.BucketQuery{Span: series.AllTime(), Step: step}, series.Variance)[0].Values[0]
				equal(t, len(variances), len(points)/each)
				for i, got := range variances {
					if want := exactVariance(points[i*each:][:each]); !(math.Abs(got-want) <= 1e-9*want) {
						t.Errorf("around %v, bucket %d of step %q has the variance %v, want %v", mean, i, step, got, want)
					}
				}
			}
		}
	}
}
