package bucket

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// percentile reorders values, of which there is at least one.
func percentile(values []float64, p float64) float64 {
	rank, weight := rankOf(p, int64(len(values)))
	below := nth(values, int(rank))
	if weight == 0 {
		return below
	}
	return interpolate(below, slices.Min(values[rank+1:]), weight)
}

// rankOf places a percentile of n values between a rank and the next, as Prometheus and NumPy do.
func rankOf(p float64, n int64) (rank int64, weight float64) {
	whole, weight := math.Modf(p * float64(n-1) / 100)
	return int64(whole), weight
}

func interpolate(below, above, weight float64) float64 {
	if below == above {
		return below
	}
	return below*(1-weight) + above*weight
}

// nth returns the value that sorting would put at index n. It moves it there, with none
// greater before it and none less after it. This is Hoare's quickselect, in linear time.
func nth(values []float64, n int) float64 {
	for low, high := 0, len(values)-1; low < high; {
		pivot, i, j := values[low+rand.IntN(high-low+1)], low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			low = i
		}
		if n < i {
			high = j
		}
	}
	return values[n]
}

// Search finds the exact percentile of more values than fit in memory, by going through them
// more than once. A pass counts the values outside two bounds, and keeps those between. If
// those are too many it keeps a random sample, which gives closer bounds for the next pass.
//
// The result comes from the last pass alone, so values may be added between passes.
type Search struct {
	percent   float64
	room      int
	low, high float64

	// These count the pass's values: all of them, and then by where they lie.
	count, below, atLow, between, atHigh int64
	kept                                 []float64
}

// leastRoom is a sample that narrows the bounds about tenfold.
const leastRoom = 4096

// NewSearch returns a search for the pth percentile that keeps about room values.
func NewSearch(p float64, room int) *Search {
	return &Search{percent: p, room: max(room, leastRoom), low: math.Inf(-1), high: math.Inf(1)}
}

// Add takes some of a pass's points, in any order. It passes over NaN.
func (s *Search) Add(points []point.Point) {
	for _, p := range points {
		switch v := p.Value; {
		case math.IsNaN(v):
			continue
		case v < s.low:
			s.below++
		case v == s.low:
			s.atLow++
		case v < s.high:
			s.keep(v)
		case v == s.high:
			s.atHigh++
		}
		s.count++
	}
}

// keep is reservoir sampling: each value between the bounds is as likely to be kept as any other.
func (s *Search) keep(v float64) {
	s.between++
	if len(s.kept) < s.room {
		s.kept = append(s.kept, v)
	} else if i := rand.Int64N(s.between); i < int64(s.room) {
		s.kept[i] = v
	}
}

// EndPass returns the percentile, which is NaN for no values, or reports that it takes another pass.
func (s *Search) EndPass() (value float64, found bool) {
	if s.count == 0 {
		return math.NaN(), true
	}
	rank, weight := rankOf(s.percent, s.count)
	next := rank + int64(math.Ceil(weight))
	below, hasBelow := s.at(rank)
	above, hasAbove := s.at(next)
	if hasBelow && hasAbove {
		return interpolate(below, above, weight), true
	}
	low, high := math.Inf(-1), math.Inf(1)
	if rank >= s.below && next < s.below+s.atLow+s.between+s.atHigh {
		low, high = s.closerBounds(rank)
	}
	*s = Search{percent: s.percent, room: s.room, low: low, high: high, kept: s.kept[:0]}
	return 0, false
}

// at returns the value of a rank, if this pass has it.
func (s *Search) at(rank int64) (value float64, known bool) {
	rank -= s.below + s.atLow
	switch {
	case rank < 0:
		return s.low, rank >= -s.atLow
	case rank >= s.between:
		return s.high, rank < s.between+s.atHigh
	case s.between > int64(len(s.kept)):
		return 0, false
	}
	return nth(s.kept, int(rank)), true
}

// closerBounds leaves six standard deviations of the sample on each side of a rank. It leaves
// more if the next pass has room, in case values are added meanwhile.
func (s *Search) closerBounds(rank int64) (low, high float64) {
	n := float64(len(s.kept))
	share := n / float64(s.between)
	middle, margin := float64(rank-s.below-s.atLow)*share, max(3*math.Sqrt(n), share*n/4)
	low, high = s.low, s.high
	if i := middle - margin; i >= 0 {
		low = nth(s.kept, int(i))
	}
	if i := middle + margin; i < n {
		high = nth(s.kept, int(i))
	}
	return low, high
}
