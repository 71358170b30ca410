package promread

import (
	"math"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// cell sums up consecutive points of a series. Unlike a bucket.Summary it treats
// NaN as PromQL does, and can be cut into estimates of its parts.
type cell struct {
	count       float64
	sum, spread float64
	// sum lacks its rounding errors, and the huge values, which are added up in hugeUnits.
	rounding, hugeSum float64
	// above is the mean less the first value. Unlike the mean, it is as accurate as the spread.
	above       float64
	min, max    float64
	first, last promql.FPoint
	// resets counts a counter's falls, and lost is the total of the values that it fell from.
	resets, lost float64
	// lastGain and lastTook are those of the last two points that differ in time.
	lastGain, lastTook float64
}

func (c *cell) gain() float64 { return c.last.F - c.first.F + c.lost }

const hugeUnit = 1 << 64

// over divides the sum, which does not overflow unless the result does.
func (c *cell) over(n float64) float64 {
	return compensated{c.sum, c.rounding}.over(n) + c.hugeSum/n*hugeUnit
}

func gainOf(from, to float64, counter bool) float64 {
	if counter && to < from {
		return to
	}
	return to - from
}

func sampleOf(p point.Point) promql.FPoint { return promql.FPoint{T: millis(p.Time), F: p.Value} }

// cellOf takes at least one sample, and works out only what f needs.
func cellOf(run []promql.FPoint, f *function) cell {
	c := cell{count: float64(len(run)), first: run[0], last: run[len(run)-1]}
	switch {
	case f.instant:
	case f.slope || f.counter:
		for i := 1; f.counter && i < len(run); i++ {
			c.noteFall(run[i-1].F, run[i].F)
		}
		for i := len(run) - 1; i > 0 && c.lastTook == 0; i-- {
			c.lastGain, c.lastTook = gainOf(run[i-1].F, run[i].F, f.counter), float64(run[i].T-run[i-1].T)
		}
	case f.extremes:
		c.min, c.max = c.first.F, c.first.F
		for _, p := range run {
			c.widen(p.F, p.F)
		}
	case f.spread:
		var total float64
		for _, p := range run {
			total += p.F - c.first.F
		}
		c.above = total / c.count
		for _, p := range run {
			d := (p.F - c.first.F) - c.above
			c.spread += d * d
		}
	default:
		var sum compensated
		for _, p := range run {
			if isHuge(p.F) {
				c.hugeSum += p.F / hugeUnit
			} else {
				sum = sum.plus(p.F)
			}
		}
		c.sum, c.rounding = sum.sum, sum.lost
	}
	return c
}

func (c *cell) noteFall(from, to float64) {
	if to < from {
		c.resets, c.lost = c.resets+1, c.lost+from
	}
}

// widen prefers a number to NaN.
func (c *cell) widen(least, greatest float64) {
	if least < c.min || math.IsNaN(c.min) {
		c.min = least
	}
	if greatest > c.max || math.IsNaN(c.max) {
		c.max = greatest
	}
}

func cellOfBucket(s *bucket.Summary, f *function) cell {
	first, last := s.Ends()
	c := cell{count: float64(s.Count), first: sampleOf(first), last: sampleOf(last)}
	c.sum, c.spread = s.Moments()
	c.min, c.max = s.Extremes()
	if f.spread {
		c.above = s.MeanAboveFirst()
	}
	if f.counter {
		resets, lost := s.Resets()
		c.resets, c.lost = float64(resets), lost
	}
	if c.count > 1 {
		c.lastGain, c.lastTook = c.gain()/(c.count-1), float64(c.last.T-c.first.T)/(c.count-1)
	}
	return c
}

// extend adds the points of next, which come later.
func (c *cell) extend(next *cell, f *function) {
	if next.count == 0 {
		return
	}
	if c.count == 0 {
		*c = *next
		return
	}
	if f.spread {
		d, share := (next.first.F-c.first.F)+(next.above-c.above), next.count/(c.count+next.count)
		c.spread, c.above = c.spread+next.spread+d*d*c.count*share, c.above+d*share
	}
	if f.counter {
		c.noteFall(c.last.F, next.first.F)
	}
	if next.lastTook > 0 {
		c.lastGain, c.lastTook = next.lastGain, next.lastTook
	} else if next.first.T > c.last.T {
		c.lastGain, c.lastTook = gainOf(c.last.F, next.first.F, f.counter), float64(next.first.T-c.last.T)
	}
	c.widen(next.min, next.max)
	sum := compensated{c.sum, c.rounding}.plusAll(compensated{next.sum, next.rounding})
	c.sum, c.rounding, c.hugeSum = sum.sum, sum.lost, c.hugeSum+next.hugeSum
	c.count, c.last = c.count+next.count, next.last
	c.resets, c.lost = c.resets+next.resets, c.lost+next.lost
}

// from returns the cell of all points but the first, given the second. Its extremes may be the first's.
func (c *cell) from(second promql.FPoint, f *function) cell {
	rest := *c
	rest.count, rest.sum, rest.first = c.count-1, c.sum-c.first.F, second
	if f.spread {
		above := c.above * c.count / rest.count
		rest.spread, rest.above = max(c.spread-c.above*above, 0), above-(second.F-c.first.F)
	}
	if f.counter && second.F < c.first.F {
		rest.resets, rest.lost = c.resets-1, c.lost-c.first.F
	}
	return rest
}

// part estimates the cell of the points from one time to another, taking them to
// be evenly spaced. The cell's first and last times differ.
func (c *cell) part(from, to int64, f *function) cell {
	gaps, took := c.count-1, float64(c.last.T-c.first.T)
	upTo := func(t int64) float64 { return math.Floor(float64(t-c.first.T) * gaps / took) }
	i, j := max(upTo(from-1)+1, 0), min(upTo(to), gaps)
	if i > j {
		return cell{}
	}
	at := func(i float64) promql.FPoint {
		if i == gaps && !f.slope {
			return c.last
		}
		p := promql.FPoint{T: min(max(c.first.T+int64(math.Ceil(i*took/gaps)), from), to), F: c.first.F}
		if f.slope && i > 0 {
			p.F += c.gain() * i / gaps
		}
		return p
	}
	p := cell{count: j - i + 1, first: at(i), last: at(j), min: math.NaN(), max: math.NaN()}
	// excess is the total by which its values are above the whole cell's first.
	inner, excess := p.count, 0.0
	known := func(v float64) {
		p.sum, excess, inner = p.sum+v, excess+(v-c.first.F), inner-1
		p.widen(v, v)
	}
	if i == 0 {
		known(c.first.F)
	}
	if j == gaps {
		known(c.last.F)
		p.last, p.resets, p.lost = c.last, c.resets, c.lost // Until here, a counter is drawn as if it had not been reset.
	}
	if inner > 0 {
		innerSum := c.sum
		if !math.IsInf(c.sum, 0) {
			innerSum -= c.first.F + c.last.F
		}
		p.sum, p.spread = p.sum+innerSum*inner/(c.count-2), c.spread*p.count/c.count
		excess += (c.above*c.count - (c.last.F - c.first.F)) * inner / (c.count - 2)
		p.widen(c.min, c.max)
	}
	p.above = excess/p.count - (p.first.F - c.first.F)
	if j > i {
		p.lastGain, p.lastTook = c.lastGain, c.lastTook
	}
	return p
}

// cellQueue gives the total of a sliding run of cells in constant time, on average.
type cellQueue struct {
	// older has the oldest cell last. Each is extended by all that are before it
	// in the slice, and so keeps its own first point.
	older, newer []cell
	newerTotal   cell
}

func (q *cellQueue) empty() bool { return len(q.older)+len(q.newer) == 0 }

// samples returns how many samples would take as much memory.
func (q *cellQueue) samples() int {
	const each = 8
	return each * (cap(q.older) + cap(q.newer))
}

func (q *cellQueue) push(c *cell, f *function) {
	if f.instant { // It looks only at the last.
		q.newer, q.newerTotal = q.newer[:0], cell{}
	}
	q.newer = append(q.newer, *c)
	q.newerTotal.extend(c, f)
}

// after drops the cells that begin at or before t, and returns the total of the rest.
func (q *cellQueue) after(t int64, f *function) (total cell) {
	for len(q.older) > 0 && q.older[len(q.older)-1].first.T <= t {
		q.older = q.older[:len(q.older)-1]
	}
	if len(q.newer) > 0 && q.newer[0].first.T <= t {
		for i := len(q.newer) - 1; i >= 0 && q.newer[i].first.T > t; i-- {
			if n := len(q.older); n > 0 {
				q.newer[i].extend(&q.older[n-1], f)
			}
			q.older = append(q.older, q.newer[i])
		}
		q.newer, q.newerTotal = q.newer[:0], cell{}
	}
	if len(q.older) == 0 {
		return q.newerTotal
	}
	total = q.older[len(q.older)-1]
	total.extend(&q.newerTotal, f)
	return total
}
