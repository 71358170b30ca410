package bucket

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/point"
)

func TestSearchFindsWhatSortingDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for name, value := range map[string]func(i int) float64{
		"noise":      func(int) float64 { return r.NormFloat64() },
		"rising":     func(i int) float64 { return float64(i) },
		"ties":       func(int) float64 { return float64(r.IntN(3)) },
		"infinities": func(i int) float64 { return []float64{math.Inf(-1), r.Float64(), r.Float64(), math.Inf(1)}[i%4] },
		"a jump":     func(i int) float64 { return float64(i/10_000)*1e6 + r.Float64() },
	} {
		for _, p := range []float64{0, 50, 99.9} {
			search, points, values := NewSearch(p, 0), []point.Point{{Value: math.NaN()}}, []float64(nil)
			got, found := 0.0, false
			for pass := 0; !found; pass++ {
				if pass == 8 || len(search.kept) > leastRoom {
					t.Fatalf("%s, p%v: pass %d keeps %d values", name, p, pass, len(search.kept))
				}
				// The second pass finds half as many again.
				for len(values) < 10_000*min(2+pass, 3) {
					values = append(values, value(len(values)))
					points = append(points, point.Point{Value: values[len(values)-1]})
				}
				search.Add(points)
				got, found = search.EndPass()
			}
			slices.Sort(values)
			rank := p * float64(len(values)-1) / 100
			want, above := values[int(rank)], values[int(math.Ceil(rank))]
			if above != want {
				want += (above - want) * (rank - math.Floor(rank))
			}
			if !near(got, want, 1e-12) {
				t.Errorf("%s, p%v: got %v, want %v", name, p, got, want)
			}
		}
	}
}
