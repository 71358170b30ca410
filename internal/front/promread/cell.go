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
	min, max    float64
	first, last promql.FPoint
	// lost is the total of the values from which a counter was reset.
	lost float64
	// lastGain and lastTook are those of the last two points that differ in time.
	lastGain, lastTook float64
}

func (c *cell) gain() float64 { return c.last.F - c.first.F + c.lost }

func gainOf(from, to float64, counter bool) float64 {
	if counter && to < from {
		return to
	}
	return to - from
}

func sampleOf(p point.Point) promql.FPoint { return promql.FPoint{T: millis(p.Time), F: p.Value} }

// cellOfPoints takes at least one, and works out only what f needs.
func cellOfPoints(run []point.Point, f *function) cell {
	c := cell{count: float64(len(run)), first: sampleOf(run[0]), last: sampleOf(run[len(run)-1])}
	switch {
	case f.instant:
	case f.slope:
		for i := 1; f.counter && i < len(run); i++ {
			if run[i].Value < run[i-1].Value {
				c.lost += run[i-1].Value
			}
		}
		for i := len(run) - 1; i > 0 && c.lastTook == 0; i-- {
			c.lastGain, c.lastTook = gainOf(run[i-1].Value, run[i].Value, f.counter), float64(millis(run[i].Time)-millis(run[i-1].Time))
		}
	case f.extremes:
		c.min, c.max = c.first.F, c.first.F
		for _, p := range run {
			c.widen(p.Value, p.Value)
		}
	default:
		var sum float64
		for _, p := range run {
			sum += p.Value
		}
		c.sum = sum
		mean := c.sum / c.count
		for i := 0; f.spread && i < len(run); i++ {
			c.spread += (run[i].Value - mean) * (run[i].Value - mean)
		}
	}
	return c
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

// cellOfBucket takes a counter that is not at its least first and at its greatest
// last to have been reset once.
func cellOfBucket(s *bucket.Summary, f *function) cell {
	first, last := s.Ends()
	c := cell{count: float64(s.Count), first: sampleOf(first), last: sampleOf(last)}
	c.sum, c.spread = s.Moments()
	c.min, c.max = s.Extremes()
	if f.counter && c.max > c.last.F {
		c.lost = c.max
	} else if f.counter && c.min < c.first.F {
		c.lost = c.first.F // It has passed its old peak, which is unknown.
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
		d := next.sum/next.count - c.sum/c.count
		c.spread += next.spread + d*d*c.count*next.count/(c.count+next.count)
	}
	if f.counter && next.first.F < c.last.F {
		c.lost += c.last.F
	}
	if next.lastTook > 0 {
		c.lastGain, c.lastTook = next.lastGain, next.lastTook
	} else if next.first.T > c.last.T {
		c.lastGain, c.lastTook = gainOf(c.last.F, next.first.F, f.counter), float64(next.first.T-c.last.T)
	}
	c.widen(next.min, next.max)
	c.count, c.sum, c.lost, c.last = c.count+next.count, c.sum+next.sum, c.lost+next.lost, next.last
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
	inner := p.count
	known := func(v float64) {
		p.sum, inner = p.sum+v, inner-1
		p.widen(v, v)
	}
	if i == 0 {
		known(c.first.F)
	}
	if j == gaps {
		known(c.last.F)
		p.last, p.lost = c.last, c.lost // Until here, a counter is drawn as if it had not been reset.
	}
	if inner > 0 {
		innerSum := c.sum
		if !math.IsInf(c.sum, 0) {
			innerSum -= c.first.F + c.last.F
		}
		p.sum, p.spread = p.sum+innerSum*inner/(c.count-2), c.spread*p.count/c.count
		p.widen(c.min, c.max)
	}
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
	const samplesPerCell = 5
	return samplesPerCell * (cap(q.older) + cap(q.newer))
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
