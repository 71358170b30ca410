package tsquery

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// maxEmptyBuckets is the most buckets without samples that a query may return for one key.
const maxEmptyBuckets = 10_000_000

// aggregation is one query's pass over one key's samples, which it is given in the order of reading.
type aggregation struct {
	*Query
	table     *Table
	backwards bool
	// room is how many more rows to make, and filled counts those of buckets without samples.
	room, filled int64
	// line has, in time order, the query's neighbours, and if it looks ahead all the samples that it can use.
	line []Sample

	// While open is set, columns has the bucket from start until end.
	open       bool
	start, end int64
	columns    []Accumulator
	// reached is the time of the last sample read. last is the bucket's last that is not NaN, or none.
	reached int64
	last    Sample
	// carried is the last value read, which Last repeats in an empty bucket.
	carried float64
}

// none stands for a sample that is missing. An accumulator ignores it.
var none = Sample{Value: math.NaN()}

// add adds a row for each bucket that the samples complete.
func (a *aggregation) add(samples []Sample) error {
	for len(samples) > 0 && a.room > 0 {
		n := a.inBucket(samples)
		if n > 0 {
			a.accumulate(samples[:n])
			samples = samples[n:]
		} else if err := a.advance(samples[0]); err != nil {
			return err
		}
	}
	return nil
}

// inBucket returns how many samples are in the open bucket. It takes few steps whether they are few or many.
func (a *aggregation) inBucket(samples []Sample) int {
	start, end := a.start, a.end
	outside := func(i int) bool { return samples[i].Time < start || samples[i].Time >= end }
	n, step := 0, 1
	for n+step <= len(samples) && !outside(n+step-1) {
		n, step = n+step, 2*step
	}
	for ; step > 0; step /= 2 {
		if n+step <= len(samples) && !outside(n+step-1) {
			n += step
		}
	}
	return n
}

func (a *aggregation) accumulate(samples []Sample) {
	for i := range a.columns {
		a.columns[i].addAll(samples)
	}
	a.reached = samples[len(samples)-1].Time
	for _, s := range slices.Backward(samples) {
		if !math.IsNaN(s.Value) {
			a.last, a.carried = s, s.Value
			break
		}
	}
}

// advance closes the open bucket, and opens that of the next sample.
func (a *aggregation) advance(next Sample) error {
	before, first := a.last, !a.open
	if first {
		before = a.neighbour(next.Time, a.backwards)
	}
	gapStart, err := a.closeBucket(next)
	if err != nil {
		return err
	}
	a.start, a.end = a.Grid.Bucket(next.Time)
	gapEnd, _ := a.ordered(a.start-1, a.end)
	if err := a.fill(gapStart, gapEnd, first); err != nil {
		return err
	}
	a.open, a.last = true, none
	edge, _ := a.ordered(max(a.start, a.From), min(a.end, a.To))
	for i := range a.columns {
		a.columns[i].Enter(edge, before)
	}
	return nil
}

// finish adds the rows that remain once all samples have been read.
func (a *aggregation) finish() error {
	gapStart, err := a.closeBucket(a.neighbour(a.reached, !a.backwards))
	if err != nil {
		return err
	}
	_, gapEnd := a.ordered(a.From, a.To)
	return a.fill(gapStart, gapEnd, true)
}

// closeBucket adds the open bucket's row and empties the columns. It returns the next time to read.
func (a *aggregation) closeBucket(after Sample) (next int64, err error) {
	if !a.open {
		next, _ = a.ordered(a.From, a.To)
		return next, nil
	}
	_, edge := a.ordered(max(a.start, a.From), min(a.end, a.To))
	wanted := a.Empty
	for i := range a.columns {
		a.columns[i].Leave(edge, after)
		wanted = wanted || !a.columns[i].Empty()
	}
	if wanted && a.room > 0 {
		err = a.addRow(a.start, a.end)
	}
	for i, aggregator := range a.Aggregators {
		a.columns[i] = NewAccumulator(aggregator)
	}
	_, next = a.ordered(a.start-1, a.end)
	return next, err
}

// ordered turns an earlier and a later time into the order of reading, or back.
func (a *aggregation) ordered(x, y int64) (_, _ int64) {
	if a.backwards {
		return y, x
	}
	return x, y
}

// neighbour returns the sample of the line that is nearest to t on one side, or none.
func (a *aggregation) neighbour(t int64, later bool) Sample {
	if _, rest := split(a.line, t+1); later && len(rest) > 0 {
		return rest[0]
	}
	if earlier, _ := split(a.line, t); !later && len(earlier) > 0 {
		return earlier[len(earlier)-1]
	}
	return none
}

// addRow adds the columns as a bucket's row.
func (a *aggregation) addRow(start, end int64) error {
	t := a.table
	if err := t.reserveRows(1); err != nil {
		return err
	}
	a.room--
	t.Times = append(t.Times, start+min(a.Offset, math.MaxInt64-start))
	for i := range a.columns {
		column := &a.columns[i]
		value := column.Value()
		switch {
		case column.Empty() && column.aggregator == Last:
			value = a.carried
		case column.Empty() && column.aggregator == TWA:
			value = a.emptyAverage(max(start, a.From), min(end, a.To))
		}
		t.values = append(t.values, value)
	}
	return nil
}

// fill adds, if the query wants them, the empty buckets from one time to another in the order of reading.
// atEdge says that they are the range's first or last.
func (a *aggregation) fill(first, last int64, atEdge bool) error {
	from, to := a.ordered(first, last)
	if !a.Empty || from > to || a.room == 0 {
		return nil
	}
	start, _ := a.Grid.Bucket(first)
	earlier, later := split(a.line, max(start, a.From))
	if (atEdge || slices.Contains(a.Aggregators, TWA)) && (len(earlier) == 0 || len(later) == 0) {
		return nil
	}
	_, second := a.Grid.Bucket(from)
	n := int64(1)
	if to >= second {
		n += (to-second)/a.Grid.Width + 1
	}
	n = min(n, a.room)
	a.filled += n
	if a.filled > maxEmptyBuckets {
		return fault.Newf(fault.ErrTooLarge,
			"EMPTY would add more than %d buckets; use a longer bucket, a shorter range or COUNT", maxEmptyBuckets)
	}
	if err := a.table.reserveRows(int(n)); err != nil {
		return err
	}
	for t := first; n > 0; n-- {
		start, end := a.Grid.Bucket(t)
		if err := a.addRow(start, end); err != nil {
			return err
		}
		_, t = a.ordered(start-1, end)
	}
	return nil
}

// emptyAverage returns the time-weighted average of a stretch without samples. Past an end of the line,
// the value at that end holds for half of the step that led to it.
func (a *aggregation) emptyAverage(from, to int64) float64 {
	earlier, _ := split(a.line, from)
	_, later := split(a.line, to)
	n := len(earlier)
	switch {
	case n > 0 && len(later) > 0:
		return (interpolate(earlier[n-1], later[0], from) + interpolate(earlier[n-1], later[0], to)) / 2
	case len(later) > 1 && later[0].Time-to < (later[1].Time-later[0].Time)/2:
		return later[0].Value
	case n > 1 && from-earlier[n-1].Time < (earlier[n-1].Time-earlier[n-2].Time)/2:
		return earlier[n-1].Value
	}
	return math.NaN()
}
