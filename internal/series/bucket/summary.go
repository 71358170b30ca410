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

// over divides the sum, and keeps what rounding leaves out of the quotient.
func (s sum) over(n float64) sum {
	high := s.high / n
	return sum{high, (math.FMA(-high, n, s.high) + s.low) / n}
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
	// second is the point after first, if that is known, and otherwise first.
	second point.Point
	// mean stays finite where sum overflows. spread is the sum of squared
	// distances from it, which unlike a sum of squares does not cancel.
	mean, spread float64
	// resets counts the falls from one point to the next, and lost adds up the values
	// that they fell from. guessed is set if either is an estimate.
	resets  int64
	lost    sum
	guessed bool
	// points has all the points, or is not to be used.
	points []point.Point

	// area is under the line through the points, over covered microseconds.
	area    sum
	covered float64
	// increase took elapsed microseconds. rate is their quotient for one series,
	// and adds up across series.
	increase sum
	elapsed  float64
	rate     float64

	// values is kept for percentiles, in any order.
	values []float64
}

// sumOf adds up the values in two sums, whose additions do not wait for each other.
func sumOf(run []point.Point) sum {
	var even, odd sum
	for i := 1; i < len(run); i += 2 {
		even, odd = even.plus(run[i-1].Value), odd.plus(run[i].Value)
	}
	if len(run)%2 == 1 {
		even = even.plus(run[len(run)-1].Value)
	}
	total := even.merge(odd)
	if finite(total.high) {
		return total
	}
	// Values of alternate signs may overflow apart and not together.
	total = sum{}
	for _, p := range run {
		total = total.plus(p.Value)
	}
	return total
}

// summarise makes an empty summary that of a run of points, without what depends on their
// neighbours. There is at least one, and no NaN. total is their sum.
func (s *Summary) summarise(run []point.Point, total sum, needs needs) {
	n := float64(len(run))
	s.Count, s.sum = int64(len(run)), total
	s.first, s.second, s.last = run[0], run[min(1, len(run)-1)], run[len(run)-1]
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
	for i := 1; needs&needResets != 0 && i < len(run); i++ {
		s.noteFall(run[i-1].Value, run[i].Value)
	}
}

func (s *Summary) noteFall(from, to float64) {
	if to < from {
		s.resets, s.lost = s.resets+1, s.lost.plus(from)
	}
}

// Merge adds other's points. Where times tie, other's count as the later.
func (s *Summary) Merge(other *Summary) {
	if other.Count == 0 {
		return
	}
	if s.Count == 0 {
		s.min, s.max, s.mean = other.min, other.max, other.mean
		s.first, s.second, s.last = other.first, other.second, other.last
	} else {
		s.min, s.max = min(s.min, other.min), max(s.max, other.max)
		s.mergeEnds(other)
		s.mergeMeans(other)
	}
	s.spread += other.spread
	s.resets, s.lost, s.guessed = s.resets+other.resets, s.lost.merge(other.lost), s.guessed || other.guessed
	s.Count += other.Count
	s.sum, s.area, s.increase = s.sum.merge(other.sum), s.area.merge(other.area), s.increase.merge(other.increase)
	s.covered, s.elapsed, s.rate = s.covered+other.covered, s.elapsed+other.elapsed, s.rate+other.rate
	s.values = append(s.values, other.values...)
}

// mergeEnds also counts a reset between the two, if one follows the other.
func (s *Summary) mergeEnds(other *Summary) {
	earlier, later := s, other
	if other.first.Time < s.first.Time {
		earlier, later = other, s
	}
	second := earlier.second
	if earlier.Count == 1 || later.first.Time < second.Time {
		second = later.first
	}
	if earlier.last.Time <= later.first.Time {
		s.noteFall(earlier.last.Value, later.first.Value)
	} else {
		s.guessed = true
	}
	s.first, s.second = earlier.first, second
	if other.last.Time >= s.last.Time {
		s.last = other.last
	}
}

// mergeMeans adds the spread that lies between the two. It takes their distance from the
// unrounded sums, since large means may differ by less than their own rounding.
func (s *Summary) mergeMeans(other *Summary) {
	a, b := float64(s.Count), float64(other.Count)
	from, to := s.sum.over(a), other.sum.over(b)
	d := (to.high - from.high) + (to.low - from.low)
	if !finite(d) {
		d = other.mean - s.mean
	}
	s.spread += d * d * (a * b / (a + b))
	if finite(d) {
		s.mean += d * (b / (a + b))
	} else {
		s.mean = s.mean*(a/(a+b)) + other.mean*(b/(a+b))
	}
}

// growth is a counter's from the first point to the last.
func (s *Summary) growth() sum {
	if s.Count == 1 {
		return sum{}
	}
	return s.lost.plus(s.last.Value).plus(-s.first.Value)
}

// Points returns the points, which must not be changed, or nil if they were not kept.
func (s *Summary) Points() []point.Point {
	if int64(len(s.points)) != s.Count {
		return nil
	}
	return s.points
}

// Second returns the point after the first, if it is known and has a later time. A rollup
// keeps it where the first lies on the bucket's edge, which a PromQL window leaves out.
func (s *Summary) Second() (point.Point, bool) { return s.second, s.second.Time > s.first.Time }

// Resets returns how often a counter fell, and the total of the values that it fell from.
func (s *Summary) Resets() (count int64, lost float64) { return s.resets, s.lost.value() }

// Guessed reports whether the resets, and so a counter's growth, are an estimate.
func (s *Summary) Guessed() bool { return s.guessed }

// MeanAboveFirst returns the mean less the first value, which is accurate however large both are.
func (s *Summary) MeanAboveFirst() float64 {
	mean := s.sum.over(float64(s.Count))
	if above := (mean.high - s.first.Value) + mean.low; finite(above) {
		return above
	}
	return s.mean - s.first.Value
}

// Ends returns the first and last points.
func (s *Summary) Ends() (first, last point.Point) { return s.first, s.last }

// Extremes returns the least and greatest values.
func (s *Summary) Extremes() (least, greatest float64) { return s.min, s.max }

// Moments returns the sum of the values, and of their squared distances from the mean.
func (s *Summary) Moments() (total, spread float64) { return s.sum.value(), s.spread }

// Held returns how many values the summary keeps for percentiles.
func (s *Summary) Held() int { return len(s.values) }
