package layout

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// naive applies a change the obvious way, and counts the repeated points.
func naive(points []point.Point, c point.Change, policy point.Policy) (after []point.Point, repeats int) {
	for _, span := range c.Deleted {
		points = slices.DeleteFunc(points, func(p point.Point) bool { return span.Has(p.Time) })
	}
	for _, p := range c.Points {
		i := point.CountBefore(points, p.Time+1)
		repeat := i > 0 && points[i-1].Time == p.Time
		if repeat {
			repeats++
		}
		if !repeat || policy == point.Keep {
			points = slices.Insert(points, i, p.Point)
			continue
		}
		switch held := &points[i-1].Value; policy {
		case point.Last:
			*held = p.Value
		case point.Min:
			*held = min(*held, p.Value)
		case point.Max:
			*held = max(*held, p.Value)
		case point.Sum:
			*held += p.Value
		}
	}
	return points, repeats
}

// randomChange aims at the edges of segments and chunks, where mistakes live.
func randomChange(r *rand.Rand, s *store, points []point.Point) (c point.Change) {
	h, edges, end := s.head(), []int64{0}, int64(0)
	chunks := h.Tail
	for _, segment := range h.Parts {
		chunks, _ = s.fetch(segment).Chunks(chunks)
	}
	for _, ch := range chunks {
		edges = append(edges, ch.Span.From, ch.Span.To)
	}
	if len(points) > 0 {
		end = point.SpanOf(points).To
	}
	edge := func() int64 { return edges[r.IntN(len(edges))] + r.Int64N(3) - 1 }
	add := func(n int, at func() int64) {
		for range n {
			c.Points = append(c.Points, point.Logged{Point: point.Point{Time: at(), Value: r.NormFloat64()}})
		}
	}
	later := func() int64 { end += 1 + r.Int64N(3); return end }
	switch r.IntN(12) {
	case 0, 1, 2:
		add(1+r.IntN(40), later)
	case 3, 4, 5, 6:
		add(chunk.MaxPoints+r.IntN(3)-1, later)
	case 7:
		tie := []int64{edge(), end}[r.IntN(2)]
		add(r.IntN(chunk.MaxPoints+100), func() int64 { return tie })
	case 8, 9:
		add(1+r.IntN(20), edge)
	case 10:
		from := edge()
		c.Deleted = []point.Span{{From: from, To: from + r.Int64N(3)}, {From: end - r.Int64N(50), To: end}}
		add(r.IntN(5), edge)
	case 11:
		c.Deleted = []point.Span{{From: edge(), To: edge()}}
		add(r.IntN(5), edge)
	}
	slices.SortStableFunc(c.Points, func(a, b point.Logged) int { return cmp.Compare(a.Time, b.Time) })
	return c
}

func TestAgainstModel(t *testing.T) {
	for seed, policy := range slices.Concat(point.Policies, []point.Policy{point.Keep, point.Keep}) {
		t.Run(string(policy), func(t *testing.T) {
			r, s := rand.New(rand.NewPCG(1, uint64(seed))), newStore(t, policy)
			var want []point.Point
			joined := false
			for step := 0; step < 40 || !joined; step++ {
				if step >= 200 {
					t.Fatal("the changes never join segments")
				}
				c := randomChange(r, s, want)
				if c.Empty() {
					continue
				}
				var repeats int
				want, repeats = naive(want, c, policy)
				s.merger.Repeated = func(point.Logged, bool) { repeats-- }
				edit := s.fold(c)
				if got := s.points(); !slices.Equal(got, want) || repeats != 0 || edit.emptied != (len(want) == 0) {
					t.Fatalf("step %d: got %d points, want %d; %d repeats unheard; emptied %t", step, len(got), len(want), repeats, edit.emptied)
				}
				joined = joined || edit.dropped == joinRun && len(c.Deleted) == 0 && edit.put < joinRun
			}
			if edit := s.fold(point.Change{Deleted: []point.Span{point.Always}}); !edit.emptied || len(s.points()) > 0 {
				t.Error("deleting everything left points")
			}
		})
	}
}
