package bucket

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

func parse(t *testing.T, name string) Funcs {
	t.Helper()
	fs, err := ParseFuncs([]string{name})
	if err != nil {
		t.Fatal(err)
	}
	return fs
}

// cut feeds points to a cutter, size at a time.
func cut(t *testing.T, g Grid, fs Funcs, points []point.Point, size int, emit func(*Summary)) {
	t.Helper()
	c := NewCutter(g, fs, func(s *Summary) error { emit(s); return nil })
	var err error
	for run := range slices.Chunk(slices.Clone(points), size) {
		err = errors.Join(err, c.Add(run))
	}
	if err = errors.Join(err, c.Close(nil)); err != nil {
		t.Fatal(err)
	}
}

func near(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || finite(want) && math.Abs(got-want) <= tolerance*math.Abs(want)
}

// moments returns the sum, and the sum of squared distances from the mean.
func moments(values []float64) (total, spread float64) {
	exact := func(v float64) *big.Float { return new(big.Float).SetPrec(256).SetFloat64(v) }
	s, squares := exact(0), exact(0)
	for _, v := range values {
		s.Add(s, exact(v))
	}
	mean := exact(0).Quo(s, exact(float64(len(values))))
	for _, v := range values {
		d := exact(0).Sub(exact(v), mean)
		squares.Add(squares, d.Mul(d, d))
	}
	total, _ = s.Float64()
	spread, _ = squares.Float64()
	return total, spread
}

// naive returns every function of the bucket span of one series.
func naive(points []point.Point, span point.Span) map[string]float64 {
	var values []float64
	var increase, elapsed, area, covered float64
	for i, b := range points {
		if span.Has(b.Time) {
			values = append(values, b.Value)
		}
		if i == 0 {
			continue
		}
		a := points[i-1]
		if span.Has(b.Time) {
			increase += b.Value
			if b.Value >= a.Value {
				increase -= a.Value
			}
			elapsed += float64(b.Time-a.Time) / 1e6
		}
		for at := max(a.Time, span.From); at < b.Time && at <= span.To; at++ {
			area += a.Value + (b.Value-a.Value)*(float64(at-a.Time)+0.5)/float64(b.Time-a.Time)
			covered++
		}
	}
	total, spread := moments(values)
	sorted, n := slices.Sorted(slices.Values(values)), float64(len(values))
	quantile := func(q float64) float64 {
		rank := q * (n - 1)
		below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
		return below + (above-below)*(rank-math.Floor(rank))
	}
	want := map[string]float64{
		"count": n, "sum": total, "avg": total / n, "first": values[0], "last": values[len(values)-1],
		"min": quantile(0), "max": quantile(1), "range": quantile(1) - quantile(0),
		"variance": spread / n, "stddev": math.Sqrt(spread / n),
		"variance_sample": spread / (n - 1), "stddev_sample": math.Sqrt(spread / (n - 1)),
		"p0": quantile(0), "p50": quantile(0.5), "p99.9": quantile(0.999), "p100": quantile(1),
		"twa": area / covered, "increase": increase, "rate": increase / elapsed,
	}
	if covered == 0 {
		want["twa"] = total / n
	}
	if elapsed == 0 {
		want["rate"] = math.NaN()
	}
	return want
}

func TestFuncsAgainstNaiveCode(t *testing.T) {
	g, r := grid(t, "100us", "UTC"), rand.New(rand.NewPCG(1, 2))
	var points []point.Point
	for at := int64(-1500); at < 1500; at += r.Int64N(4) << r.IntN(8) {
		points = append(points, point.Point{Time: at, Value: 1e4 + r.NormFloat64()})
		if r.IntN(10) == 0 {
			points[len(points)-1].Value = math.NaN()
		}
	}
	numbers, want := Numbers(slices.Clone(points)), map[int64]map[string]float64{}
	for _, p := range numbers {
		want[g.Bucket(p.Time).From] = naive(numbers, g.Bucket(p.Time))
	}
	for _, name := range append(slices.Sorted(maps.Keys(funcs)), "p0", "p50", "p99.9", "p100") {
		fs := parse(t, name)
		for _, size := range []int{1, 2, 7, len(points)} {
			var starts []int64
			cut(t, g, fs, points, size, func(s *Summary) {
				starts = append(starts, s.Start)
				if got := fs[0].Of(s); !near(got, want[s.Start][name], 1e-10) {
					t.Errorf("%s at %d, in runs of %d: got %v, want %v", name, s.Start, size, got, want[s.Start][name])
				}
			})
			if !slices.Equal(starts, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("%s, in runs of %d: buckets start at %v", name, size, starts)
			}
		}
	}
}

func TestHardNumbersHoweverTheyAreSplit(t *testing.T) {
	const huge = math.MaxFloat64
	inf, nan := math.Inf(1), math.NaN()
	_, spread := moments([]float64{12345.6789, 12345.679})
	for _, c := range []struct {
		name   string
		values []float64
		want   float64
	}{
		{"sum", []float64{1e16, 1, 1, -1e16}, 2},
		{"sum", []float64{huge, huge}, inf},
		{"sum", []float64{-0x3p970, huge}, huge - 0x1p971},
		{"sum", []float64{1, -inf, 1}, -inf},
		{"sum", []float64{inf, -inf}, nan},
		{"avg", []float64{1e16, 1, 1, -1e16}, 0.5},
		{"avg", []float64{huge, huge, huge}, huge},
		{"avg", []float64{huge, huge, -huge, huge}, huge / 2},
		{"avg", []float64{1, inf, 1}, inf},
		{"variance", []float64{12345.6789, 12345.679}, spread / 2},
		{"variance", []float64{0.1, 0.1, 0.1}, 0},
		{"variance", []float64{1e300, 1e300, 1e300}, 0},
		{"variance", []float64{huge, huge, huge}, 0},
		{"variance", []float64{huge, -huge}, inf},
		{"variance", []float64{1, inf}, nan},
		{"variance_sample", []float64{1}, nan},
		{"count", []float64{1, nan, inf}, 2},
		{"count", nil, 0},
		{"sum", []float64{nan}, nan},
		{"min", []float64{3, nan, 2}, 2},
		{"first", []float64{nan, 3, 2}, 3},
		{"last", []float64{3, 2, nan}, 2},
		{"range", []float64{-inf, 1}, inf},
		{"median", []float64{inf, 1, inf, inf}, inf},
		{"median", []float64{huge, -huge}, 0},
	} {
		fs := parse(t, c.name)
		var points []point.Point
		for i, v := range c.values {
			points = append(points, point.Point{Time: int64(i + 1), Value: v})
		}
		for size := 1; size <= len(points)+1; size++ {
			var added, merged Summary
			cut(t, Whole(point.Always), fs, points, size, added.Merge)
			for run := range slices.Chunk(points, size) {
				cut(t, Whole(point.Always), fs, run, size, merged.Merge)
				merged.Merge(new(Summary))
			}
			if a, m := fs[0].Of(&added), fs[0].Of(&merged); !near(a, c.want, 1e-15) || !near(m, c.want, 1e-15) {
				t.Errorf("%s of %v in runs of %d: %v added, %v merged, want %v", c.name, c.values, size, a, m, c.want)
			}
		}
	}
}

func TestSeriesMergeWithTheirNeighbours(t *testing.T) {
	for name, want := range map[string]float64{"rate": 2, "increase": 2, "twa": 2} {
		fs := parse(t, name)
		var group Summary
		for range 2 {
			c := NewCutter(grid(t, "2s", "UTC"), fs, func(s *Summary) error { group.Merge(s); return nil })
			c.Before(point.Point{Time: -1e6, Value: 0})
			if err := errors.Join(c.Add([]point.Point{{Time: 0, Value: 1}}), c.Close(&point.Point{Time: 4e6, Value: 5})); err != nil {
				t.Fatal(err)
			}
		}
		if before, after := fs.NeedNeighbours(); !before || after != (name == "twa") || fs[0].Of(&group) != want {
			t.Errorf("%s is %v, want %v; needs before %t, after %t", name, fs[0].Of(&group), want, before, after)
		}
	}
}

func TestFuncNames(t *testing.T) {
	for name, known := range map[string]bool{"Mean": true, "P99.9": true, "": false, "p101": false, "p-1": false, "total": false} {
		if _, err := ParseFuncs([]string{name}); errors.Is(err, fault.ErrInvalid) == known {
			t.Errorf("%q: %v", name, err)
		}
	}
}
