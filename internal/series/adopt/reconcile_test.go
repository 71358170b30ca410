package adopt

import (
	"math"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/point"
)

func TestReconcile(t *testing.T) {
	type values = []float64
	points := func(vs values) (points []point.Point) {
		for _, v := range vs {
			points = append(points, point.Point{Value: v})
		}
		return points
	}
	for _, c := range []struct {
		policy                point.Policy
		source, held, missing values
		differs               bool
	}{
		{point.Last, values{1, 2}, nil, values{1, 2}, false},
		{point.Last, values{1, 2}, values{2}, nil, false},
		{point.Last, values{1, 2}, values{1}, nil, true},
		{point.Last, values{math.NaN()}, values{-math.NaN()}, nil, false},
		{point.First, values{1, 2}, values{1}, nil, false},
		{point.Min, values{3, 1}, values{3}, values{1}, false},
		{point.Max, values{3}, values{1}, nil, true},
		{point.Sum, values{1, 2, 4}, values{3}, values{4}, false},
		{point.Sum, values{1, 2, -2}, values{1}, nil, false},
		{point.Sum, values{1, 2}, values{9}, nil, true},
		{point.Keep, values{1, 1, 2}, values{9, 1}, values{1, 2}, false},
	} {
		missing, differs := Reconcile(c.policy, points(c.source), points(c.held))
		if !slices.Equal(missing, points(c.missing)) || differs != c.differs {
			t.Errorf("%+v: got %v, %v", c, missing, differs)
		}
	}
}
