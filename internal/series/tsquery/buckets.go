package tsquery

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// MaxEmptyBuckets is the most buckets without samples that a query may return for one key.
const MaxEmptyBuckets = 10_000_000

// aggregation is one query's pass over one key's samples.
type aggregation struct {
	*Query
	table     *Table
	backwards bool
	// limit is the most rows to make, and filled counts those of buckets without samples.
	limit, filled int64
	// line has, if the query needs neighbours, the samples in and around its range that it can use.
	line []Sample
	// columns has the current bucket.
	columns []Accumulator
	// carried is the last value read, which Last repeats in an empty bucket.
	carried float64
}

// aggregate adds a row for each bucket. The samples are in the order of reading.
func (r *Runner) aggregate(q *Query, in Input, samples []Sample, backwards bool, limit int64) (err error) {
	a := aggregation{Query: q, table: &r.Table, backwards: backwards, limit: limit, carried: math.NaN()}
	a.columns = make([]Accumulator, len(q.Aggregators))
	if q.NeedsNeighbours() {
		if a.line, err = r.drawLine(q, in); err != nil {
			return err
		}
	}
	if earlier, _ := split(a.line, q.From); q.Symmetric && len(earlier) > 0 {
		a.carried = earlier[len(earlier)-1].Value
	}
	return a.run(samples)
}

func (r *Runner) drawLine(q *Query, in Input) (_ []Sample, err error) {
	if r.line, err = reserve(&r.Table, r.line[:0], len(in.Before)+len(in.Samples)+len(in.After)); err != nil {
		return nil, err
	}
	r.line = append(append(append(r.line, in.Before...), in.Samples...), in.After...)
	r.line = slices.DeleteFunc(r.line, func(s Sample) bool { return !q.IsNeighbour(s) })
	return r.line, nil
}

// none stands for a sample that is missing. An accumulator ignores it.
var none = Sample{Value: math.NaN()}

func (a *aggregation) run(samples []Sample) error {
	// next is the first time in the range that no row has dealt with, and last is the range's far end.
	next, last := a.ordered(a.From, a.To)
	before := none
	for first := true; len(samples) > 0 && !a.full(); first = false {
		start, end := a.Grid.Bucket(samples[0].Time)
		behind, ahead := a.ordered(start-1, end)
		if err := a.fill(next, behind, first); err != nil {
			return err
		}
		n := 1
		for n < len(samples) && start <= samples[n].Time && samples[n].Time < end {
			n++
		}
		if first {
			before = a.neighbour(samples[0].Time, a.backwards)
		}
		var after Sample
		if n < len(samples) {
			after = samples[n]
		} else {
			after = a.neighbour(samples[n-1].Time, !a.backwards)
		}
		before = a.accumulate(start, end, before, samples[:n], after)
		if a.Empty || slices.ContainsFunc(a.columns, func(c Accumulator) bool { return c.count > 0 }) {
			if err := a.addRow(start, end); err != nil {
				return err
			}
		}
		samples, next = samples[n:], ahead
	}
	return a.fill(next, last, true)
}

// ordered turns an earlier and a later time into the order of reading, or back.
func (a *aggregation) ordered(x, y int64) (_, _ int64) {
	if a.backwards {
		return y, x
	}
	return x, y
}

func (a *aggregation) full() bool { return int64(len(a.table.Times)) >= a.limit }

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

// accumulate makes the columns those of a bucket, and returns its last sample that is not NaN, or none.
func (a *aggregation) accumulate(start, end int64, before Sample, samples []Sample, after Sample) Sample {
	opening, closing := a.ordered(max(start, a.From), min(end, a.To))
	for i, aggregator := range a.Aggregators {
		column := &a.columns[i]
		*column = NewAccumulator(aggregator)
		column.Enter(opening, before)
		column.addAll(samples)
		column.Leave(closing, after)
	}
	for _, s := range slices.Backward(samples) {
		if !math.IsNaN(s.Value) {
			a.carried = s.Value
			return s
		}
	}
	return none
}

// addRow adds the columns as a bucket's row.
func (a *aggregation) addRow(start, end int64) error {
	t := a.table
	if err := t.reserveRows(1); err != nil {
		return err
	}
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
	if !a.Empty || from > to || a.full() {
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
	n = min(n, a.limit-int64(len(a.table.Times)))
	a.filled += n
	if a.filled > MaxEmptyBuckets {
		return fault.Newf(fault.ErrTooLarge,
			"EMPTY would add more than %d buckets; use a longer bucket, a shorter range or COUNT", MaxEmptyBuckets)
	}
	if err := a.table.reserveRows(int(n)); err != nil {
		return err
	}
	a.accumulate(0, 0, none, nil, none)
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
