package tsquery

import (
	"math"
	"testing"
)

var nan = math.NaN()

func same(a, b float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= 1e-9*math.Abs(b)
}

func aggregate(a Aggregator, values ...float64) float64 {
	bucket := NewAccumulator(a)
	for i, v := range values {
		bucket.Add(Sample{int64(i), v})
	}
	return bucket.Value()
}

func TestEachAggregatorLeavesOutNaNUnlessItCountsIt(t *testing.T) {
	for name, want := range map[string][3]float64{
		// Of several values, of one, and of none.
		"min": {1, 7, nan}, "max": {6, 7, nan}, "SUM": {12, 7, 0}, "avg": {3, 7, nan}, "count": {4, 1, 0},
		"first": {2, 7, nan}, "last": {3, 7, nan}, "range": {5, 0, nan}, "twa": {(4 + 3.5 + 2*2) / 4, 7, nan},
		"var.p": {3.5, 0, nan}, "var.s": {14. / 3, 0, nan}, "std.p": {math.Sqrt(3.5), 0, nan}, "Std.S": {math.Sqrt(14. / 3), 0, nan},
		"countnan": {3, 0, 0}, "countall": {7, 1, 0},
	} {
		a, ok := ParseAggregator(name)
		if !ok {
			t.Fatalf("%s is unknown", name)
		}
		got := [3]float64{aggregate(a, nan, 2, 6, 1, nan, 3, nan), aggregate(a, 7), aggregate(a)}
		if !same(got[0], want[0]) || !same(got[1], want[1]) || !same(got[2], want[2]) {
			t.Errorf("%s gave %v, want %v", name, got, want)
		}
	}
	for _, name := range []string{"", "mean", "avg "} {
		if a, ok := ParseAggregator(name); ok || a.Valid() {
			t.Errorf("%q is an aggregator", name)
		}
	}
}

func TestLargeValuesNeitherCancelNorOverflow(t *testing.T) {
	a, b := 12345.6789, 12345.679
	for _, c := range []struct {
		aggregator Aggregator
		values     []float64
		want       float64
	}{
		{StdP, []float64{a, b}, (b - a) / 2},
		{VarS, []float64{1e15 + 1, 1e15 + 2, 1e15 + 3}, 1},
		{StdP, []float64{1e308, 1e308}, 0},
		{VarP, []float64{1e308, -1e308}, math.Inf(1)},
		{Avg, []float64{math.MaxFloat64, math.MaxFloat64}, math.MaxFloat64},
		{Avg, []float64{1e308, 1e308, -1e308, 1e308}, 5e307},
	} {
		if got := aggregate(c.aggregator, c.values...); !same(got, c.want) {
			t.Errorf("%s of %v is %v, want %v", c.aggregator, c.values, got, c.want)
		}
	}
}

func TestBucketsStartAtZeroAndEndWithoutOverflow(t *testing.T) {
	for _, c := range []struct {
		grid          Grid
		t, start, end int64
	}{
		{Grid{10, 0}, 25, 20, 30}, {Grid{10, 7}, 27, 27, 37}, {Grid{10, 107}, 26, 17, 27}, {Grid{10, 7}, 3, 0, 7},
		{Grid{math.MaxInt64, 5}, 9, 5, math.MaxInt64}, {Grid{10, math.MaxInt64}, 9, 7, 17},
	} {
		if start, end := c.grid.Bucket(c.t); start != c.start || end != c.end {
			t.Errorf("%v puts %d in %d to %d, want %d to %d", c.grid, c.t, start, end, c.start, c.end)
		}
	}
}
