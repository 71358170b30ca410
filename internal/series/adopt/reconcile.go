package adopt

import (
	"math"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Reconcile compares the source's points at one time of one series, in order,
// with what the target holds there. It returns those still to be written, or
// reports that the target has a value of its own, which must stay.
func Reconcile(policy point.Policy, source, held []point.Point) (missing []point.Point, differs bool) {
	switch {
	case len(held) == 0:
		return source, false
	case len(held) == 1 && len(source) == 1 && same(held[0], source[0]):
		return nil, false
	case policy == point.Keep:
		return without(source, held), false
	}
	// An earlier run may have seen only the first few. Find the most that give
	// what is held.
	seen := 0
	var merged []point.Point
	for i, p := range source {
		merged = point.Merger{Policy: policy}.Merge(nil, merged, point.Change{Points: []point.Logged{{Point: p}}})
		if same(merged[0], held[0]) {
			seen = i + 1
		}
	}
	// Under Last the rest would replace the value, and a live writer may have put it there.
	if seen == 0 || seen < len(source) && policy == point.Last {
		return nil, true
	}
	return source[seen:], false
}

// same takes all NaNs as one, since a layout that holds text keeps no payload.
func same(a, b point.Point) bool { return identity(a) == identity(b) }

func identity(p point.Point) uint64 {
	if math.IsNaN(p.Value) {
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(p.Value)
}

// without is the difference of two multisets.
func without(source, held []point.Point) (rest []point.Point) {
	counts := make(map[uint64]int, len(held))
	for _, p := range held {
		counts[identity(p)]++
	}
	for _, p := range source {
		counts[identity(p)]--
		if counts[identity(p)] < 0 {
			rest = append(rest, p)
		}
	}
	return rest
}
