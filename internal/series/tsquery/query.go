package tsquery

import (
	"slices"
	"sort"
)

// Query is what the range commands ask of one key.
type Query struct {
	// From and To are both included. They are not negative, and less than the greatest int64.
	From, To int64
	// Times, unless it is nil, has the only times to read, in order.
	Times []int64
	// Values, unless it is nil, bounds the values to read.
	Values *Bounds
	// Reverse puts the latest row first.
	Reverse bool
	// Count is the most rows to return, or 0 for all.
	Count int64

	// Aggregators has one for each column. With none, the rows are the samples.
	Aggregators []Aggregator
	Grid        Grid
	// Offset is added to a bucket's start to give its row's time.
	Offset int64
	// Empty asks for a row for each bucket that has no sample, but lies between two that do.
	Empty bool
	// Symmetric asks for buckets as RedisTimeSeries 8.10 has them. Reverse then changes only the order
	// of the rows, and Empty looks for samples beyond the range. In 8.8, First and Last follow the
	// direction of reading, and only a query with TWA looks beyond the range.
	Symmetric bool
}

// Bounds is the values from Min to Max, both included.
type Bounds struct{ Min, Max float64 }

// Neighbours is how many samples on each side of its range a query may need.
const Neighbours = 2

// NeedsNeighbours reports whether the rows depend on samples outside the range.
func (q *Query) NeedsNeighbours() bool {
	return slices.Contains(q.Aggregators, TWA) || q.Symmetric && q.Empty
}

// Backwards reports whether the query reads from the latest sample back.
func (q *Query) Backwards() bool { return q.Reverse && (!q.Symmetric || len(q.Aggregators) == 0) }

// Narrow cuts from a span the ends where the query keeps no sample.
func (q *Query) Narrow(from, to int64) (_, _ int64) {
	if len(q.Times) == 0 {
		return from, to
	}
	return max(from, q.Times[0]), min(to, q.Times[len(q.Times)-1])
}

// Enough returns how many rows end the reading, or 0 if it takes all the samples.
func (q *Query) Enough() int64 {
	if q.Reverse != q.Backwards() || q.looksAhead() {
		return 0
	}
	return q.Count
}

// looksAhead reports whether a row may depend on samples any number of buckets further on.
func (q *Query) looksAhead() bool {
	takesNaN := func(a Aggregator) bool { return a == CountNaN || a == CountAll }
	return q.NeedsNeighbours() && (q.Empty || slices.ContainsFunc(q.Aggregators, takesNaN))
}

func (q *Query) keeps(s Sample) bool {
	if q.Values != nil && !(q.Values.Min <= s.Value && s.Value <= q.Values.Max) {
		return false
	}
	_, listed := slices.BinarySearch(q.Times, s.Time)
	return listed || q.Times == nil
}

// split cuts ordered samples into those before t, and the rest.
func split(samples []Sample, t int64) (before, rest []Sample) {
	n := sort.Search(len(samples), func(i int) bool { return samples[i].Time >= t })
	return samples[:n], samples[n:]
}
