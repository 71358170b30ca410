package point

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestAlwaysIsWhatRFC3339CanWrite(t *testing.T) {
	if got := FormatTime(Always.From) + " " + FormatTime(Always.To); got != "0001-01-01T00:00:00Z 9999-12-31T23:59:59.999999Z" {
		t.Error(got)
	}
}

func TestSpansIncludeBothEnds(t *testing.T) {
	s := Span{1, 3}
	for claim, holds := range map[string]bool{
		"has its ends":          s.Has(1) && s.Has(3) && !s.Has(0) && !s.Has(4),
		"overlaps at one time":  s.Overlaps(Span{3, 9}) && !s.Overlaps(Span{4, 9}) && !s.Overlaps(Never),
		"covers itself":         s.Covers(s) && !s.Covers(Span{1, 4}),
		"is the hull of itself": Never.Hull(s) == s,
	} {
		if !holds {
			t.Errorf("untrue that %v %s", s, claim)
		}
	}
}

func arriving(points ...Point) (c Change) {
	for _, p := range points {
		c.Points = append(c.Points, Logged{Point: p})
	}
	return c
}

func TestWithin(t *testing.T) {
	points := []Point{{1, 0}, {2, 1}, {2, 2}, {4, 3}}
	for _, span := range []Span{{2, 2}, {3, 3}, {0, 2}, {2, 9}, {4, 1}, Always, Never, {math.MinInt64, math.MaxInt64}} {
		want := slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return !span.Has(p.Time) })
		if got := Within(points, span); !slices.Equal(got, want) {
			t.Errorf("points within %v: got %v, want %v", span, got, want)
		}
		if got := arriving(points...).Within(span); !slices.Equal(got.Points, arriving(want...).Points) {
			t.Errorf("change within %v: got %v, want %v", span, got.Points, want)
		}
	}
}

func TestPolicies(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct {
		policy Policy
		values []float64
		want   string
	}{
		{Last, []float64{2, 1, 3, nan}, "[{0 NaN}]"},
		{First, []float64{2, 1, 3}, "[{0 2}]"},
		{Min, []float64{nan, 2, 1, 3, nan}, "[{0 1}]"},
		{Max, []float64{nan, 2, 3, 1, nan}, "[{0 3}]"},
		{Sum, []float64{0.1, 0.2, 0.3}, "[{0 0.6000000000000001}]"},
		{Keep, []float64{2, 1, 2}, "[{0 2} {0 1} {0 2}]"},
	} {
		var points []Point
		for _, v := range c.values {
			points = append(points, Point{0, v})
		}
		m := Merger{Policy: c.policy}
		for fold := range points {
			stored := m.Merge(nil, nil, arriving(points[:fold]...))
			if got := fmt.Sprint(m.Merge(nil, stored, arriving(points[fold:]...))); got != c.want {
				t.Errorf("%s, folded after %d: got %s, want %s", c.policy, fold, got, c.want)
			}
		}
	}
}

func TestMergeDeletesFirstAndReportsRepeats(t *testing.T) {
	var repeats []string
	m := Merger{Sum, func(p Logged, differs bool) { repeats = append(repeats, fmt.Sprint(p.Time, differs)) }}
	c := arriving(Point{1, 5}, Point{3, 30}, Point{4, 7})
	c.Deleted = []Span{{1, 2}}
	got := m.Merge([]Point{{1, -1}}, []Point{{1, 10}, {2, 20}, {3, 30}, {4, 40}}, c)
	if want := []Point{{1, -1}, {1, 5}, {3, 60}, {4, 47}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if want := []string{"3 false", "4 true"}; !slices.Equal(repeats, want) {
		t.Errorf("heard of %q, want %q", repeats, want)
	}
}

func TestClipAndWithout(t *testing.T) {
	c := arriving(Point{1, 1}, Point{3, 2}, Point{3, 3}, Point{5, 4}, Point{7, 5})
	c.Deleted = []Span{{0, 3}, {4, 4}, {6, 9}}
	all := slices.Clone(c.Points)
	if got := c.Clip(Span{3, 5}); !slices.Equal(got.Points, all[1:4]) || !slices.Equal(got.Deleted, []Span{{3, 3}, {4, 4}}) {
		t.Errorf("clipped to %v", got)
	}
	if got := c.Clip(Span{Always.To + 1, Always.To}); !got.Empty() {
		t.Errorf("past the end of time there is %v", got)
	}
	if rest := c.Without(Span{3, 5}); !slices.Equal(rest.Points, []Logged{all[0], all[4]}) || !slices.Equal(rest.Deleted, c.Deleted) {
		t.Errorf("it left %v", rest)
	}
	if rest := c.Without(Never); !slices.Equal(rest.Points, all) {
		t.Errorf("an empty span left %v", rest)
	}
	if !slices.Equal(c.Points, all) {
		t.Errorf("the change itself became %v", c.Points)
	}
}
