package bucket

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Cutter takes one series' points in time order and emits a summary for each
// bucket that has any. NaN is no measurement, so it is passed over.
type Cutter struct {
	grid  Grid
	needs needs
	// emit may copy the summary, unless it has values for percentiles, but not keep it.
	emit func(*Summary) error

	open Summary
	span point.Span
	// previous is the latest point seen, which may be before the first bucket.
	previous    point.Point
	hasPrevious bool
}

// NewCutter returns a cutter whose summaries serve funcs.
func NewCutter(grid Grid, funcs Funcs, emit func(*Summary) error) *Cutter {
	return &Cutter{grid: grid, needs: funcs.needs(), emit: emit}
}

// Numbers removes the NaNs from points, in place.
func Numbers(points []point.Point) []point.Point {
	// There are rarely any, and this loop is several times quicker than DeleteFunc's.
	for i := range points {
		if math.IsNaN(points[i].Value) {
			return points[:i+len(slices.DeleteFunc(points[i:], func(p point.Point) bool { return math.IsNaN(p.Value) }))]
		}
	}
	return points
}

// Before gives the last point before the first bucket.
func (c *Cutter) Before(p point.Point) { c.previous, c.hasPrevious = p, true }

// Add takes the next points, and may overwrite them.
func (c *Cutter) Add(points []point.Point) error {
	for n := 1; len(points) > 0; {
		if math.IsNaN(points[0].Value) {
			points = points[1:]
			continue
		}
		if err := c.advance(points[0].Time, &points[0]); err != nil {
			return err
		}
		// A bucket mostly has as many points as the one before.
		if n > len(points) || points[n-1].Time > c.span.To {
			n = 1
		}
		for end := c.span.To; n < len(points) && points[n].Time <= end; {
			n++
		}
		c.addRun(points[:n])
		points = points[n:]
	}
	return nil
}

// AddSummaries takes summaries in the place of their points. None may cross the
// edge of a bucket.
func (c *Cutter) AddSummaries(summaries []Summary) error {
	for i := range summaries {
		if err := c.advance(summaries[i].Start, nil); err != nil {
			return err
		}
		c.add(&summaries[i])
	}
	return nil
}

// advance makes sure that the open bucket is the one that holds t.
func (c *Cutter) advance(t int64, next *point.Point) error {
	if c.open.Count > 0 && t <= c.span.To {
		return nil
	}
	err := c.Close(next)
	c.span = c.grid.Bucket(t)
	c.open.Start = c.span.From
	return err
}

// Held returns how many values the open bucket keeps for percentiles.
func (c *Cutter) Held() int { return c.open.Held() }

// Close emits the open bucket. next is the first point after it, if there is one.
func (c *Cutter) Close(next *point.Point) error {
	s := &c.open
	if s.Count == 0 {
		return nil
	}
	if next != nil && c.needs&needArea != 0 {
		c.addArea(c.previous, *next)
	}
	if s.elapsed > 0 {
		s.rate = s.increase.value() / (s.elapsed / 1e6)
	}
	err := c.emit(s)
	*s = Summary{values: s.values[:0], points: s.points[len(s.points):]}
	return err
}

// addRun takes points of the open bucket, of which the first is a number.
func (c *Cutter) addRun(run []point.Point) {
	// The sum shows whether there is any NaN, which saves a pass over the points.
	total := sumOf(run)
	if math.IsNaN(total.high) {
		run = Numbers(run)
		total = sumOf(run)
	}
	if c.needs&needValues != 0 {
		values := slices.Grow(c.open.values, len(run))
		for _, p := range run {
			values = append(values, p.Value)
		}
		c.open.values = values
	}
	if c.needs&needArea != 0 {
		if c.hasPrevious {
			c.addArea(c.previous, run[0])
		}
		for i := range run[1:] {
			c.addArea(run[i], run[i+1])
		}
	}
	if c.open.Count == 0 && c.needs&(needKeptPoints|needIncrease) == 0 {
		c.open.summarise(run, total, c.needs)
		c.Before(c.open.last)
		return
	}
	added := Summary{points: run}
	added.summarise(run, total, c.needs)
	c.add(&added)
}

func (c *Cutter) add(added *Summary) {
	follows := !c.hasPrevious || added.first.Time >= c.previous.Time
	if follows && c.needs&needKeptPoints != 0 {
		c.keep(added.Points())
	}
	if follows && c.needs&needIncrease != 0 {
		c.addIncrease(added)
	}
	if follows {
		c.Before(added.last)
	}
	c.open.Merge(added)
}

// maxKeptPoints is so many that their summary is smaller, whatever they are.
const maxKeptPoints = 4096

// keep copies points to the open bucket, unless that already lacks some. Buckets take
// their room from one array in turn.
func (c *Cutter) keep(points []point.Point) {
	s := &c.open
	n := len(s.points) + len(points)
	if int64(len(s.points)) < s.Count || n > maxKeptPoints {
		return
	}
	if n > cap(s.points) {
		s.points = append(make([]point.Point, 0, max(n, 256)), s.points...)
	}
	s.points = append(s.points, points...)
}

// addIncrease adds a counter's growth from the previous point to the last one added.
func (c *Cutter) addIncrease(added *Summary) {
	s, since := &c.open, added.first.Time
	if c.hasPrevious {
		gain := added.first.Value - c.previous.Value
		if gain < 0 {
			gain = added.first.Value // The counter started again from zero.
		}
		s.increase, since = s.increase.plus(gain), c.previous.Time
	}
	s.increase, s.elapsed = s.increase.merge(added.growth()), s.elapsed+float64(added.last.Time-since)
}

// addArea adds the part of the straight line from a to b that is in the bucket.
func (c *Cutter) addArea(a, b point.Point) {
	from, to := max(a.Time, c.span.From), min(b.Time, c.span.To+1)
	if to <= from {
		return
	}
	middle := float64(from+to-2*a.Time) / float64(2*(b.Time-a.Time))
	height := a.Value
	if b.Value != a.Value {
		height = a.Value*(1-middle) + b.Value*middle
	}
	c.open.area, c.open.covered = c.open.area.plus(height*float64(to-from)), c.open.covered+float64(to-from)
}
