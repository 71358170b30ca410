package bucket

import (
	"math"

	"github.com/redoubt/redoubt/internal/series/point"
)

// sum carries the rounding error of its additions, so that small terms survive
// beside large ones.
type sum struct{ high, low float64 }

// plus is Knuth's two-sum, which needs no branch.
func (s sum) plus(v float64) sum {
	high := s.high + v
	kept := high - s.high
	return sum{high, s.low + ((s.high - (high - kept)) + (v - kept))}
}

func (s sum) merge(other sum) sum {
	s = s.plus(other.high)
	s.low += other.low
	return s
}

func (s sum) value() float64 {
	if !finite(s.low) {
		return s.high // The error term is lost at, or just short of, overflow.
	}
	return s.high + s.low
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// Summary describes the points of one bucket, as far as a query needs. Two
// summaries merge into that of all their points.
type Summary struct {
	Start int64
	Count int64

	sum         sum
	min, max    float64
	first, last point.Point
	// mean stays finite where sum overflows. spread is the sum of squared
	// distances from it, which unlike a sum of squares does not cancel.
	mean, spread float64

	// area is under the line through the points, over covered microseconds.
	area    sum
	covered float64
	// increase took elapsed microseconds. rate is their quotient for one series,
	// and adds up across series.
	increase sum
	elapsed  float64
	rate     float64

	values []float64
	sorted bool
}

// summarise returns the summary of a run of points, without what depends on
// their neighbours. There is at least one, and no NaN.
func summarise(run []point.Point, needs needs) Summary {
	n := float64(len(run))
	s := Summary{Count: int64(len(run)), first: run[0], last: run[len(run)-1]}
	var total sum
	for _, p := range run {
		total = total.plus(p.Value)
	}
	s.sum = total
	s.mean = total.value() / n
	if needs&needExtremes != 0 || !finite(s.mean) {
		low, high := run[0].Value, run[0].Value
		for _, p := range run {
			low, high = min(low, p.Value), max(high, p.Value)
		}
		s.min, s.max = low, high
	}
	if !finite(s.mean) {
		s.mean = 0
		for _, p := range run {
			s.mean += p.Value / n
		}
		s.mean = max(s.min, min(s.mean, s.max)) // Rounding alone can overflow.
	}
	if needs&needSpread != 0 {
		var squares, residue float64
		for _, p := range run {
			d := p.Value - s.mean
			squares, residue = squares+d*d, residue+d
		}
		s.spread = squares
		if finite(squares) {
			s.spread = max(squares-residue*residue/n, 0) // The mean was rounded.
		}
	}
	return s
}

// Merge adds other's points. Where times tie, other's count as the later.
func (s *Summary) Merge(other *Summary) {
	if other.Count == 0 {
		return
	}
	if s.Count == 0 {
		s.min, s.max, s.first, s.last, s.mean = other.min, other.max, other.first, other.last, other.mean
	}
	s.min, s.max = min(s.min, other.min), max(s.max, other.max)
	if other.first.Time < s.first.Time {
		s.first = other.first
	}
	if other.last.Time >= s.last.Time {
		s.last = other.last
	}
	a, b := float64(s.Count), float64(other.Count)
	s.spread += other.spread
	if d := other.mean - s.mean; finite(d) {
		s.spread += d * d * (a * b / (a + b))
		s.mean += d * (b / (a + b))
	} else if a > 0 {
		s.spread += d * d
		s.mean = s.mean*(a/(a+b)) + other.mean*(b/(a+b))
	}
	s.Count += other.Count
	s.sum, s.area, s.increase = s.sum.merge(other.sum), s.area.merge(other.area), s.increase.merge(other.increase)
	s.covered, s.elapsed, s.rate = s.covered+other.covered, s.elapsed+other.elapsed, s.rate+other.rate
	s.values, s.sorted = append(s.values, other.values...), false
}

// Ends returns the first and last points.
func (s *Summary) Ends() (first, last point.Point) { return s.first, s.last }

// Extremes returns the least and greatest values.
func (s *Summary) Extremes() (least, greatest float64) { return s.min, s.max }

// Moments returns the sum of the values, and of their squared distances from the mean.
func (s *Summary) Moments() (total, spread float64) { return s.sum.value(), s.spread }

// Held returns how many values the summary keeps for percentiles.
func (s *Summary) Held() int { return len(s.values) }
