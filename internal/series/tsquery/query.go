package tsquery

import (
	"math"
	"slices"
	"sort"
)

// Query is what the range commands ask of one key.
type Query struct {
	// From and To are both included, and not negative.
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

// Input is what a query needs of a key. Run changes none of it.
type Input struct {
	// Samples has those in the query's range, in time order.
	Samples []Sample
	// Before and After are for a query that NeedsNeighbours. Each has at least the nearest Neighbours
	// samples on its side of the range for which IsNeighbour holds, or else all, in time order.
	Before, After []Sample
	// Latest, unless it is nil, is a rule's open bucket, which is later than all of Samples.
	Latest *Sample
}

// Neighbours is how many samples on each side of its range a query may need.
const Neighbours = 2

// NeedsNeighbours reports whether the rows depend on samples outside the range.
func (q *Query) NeedsNeighbours() bool {
	return slices.Contains(q.Aggregators, TWA) || q.Symmetric && q.Empty
}

// IsNeighbour reports whether a sample outside the range may affect the rows.
func (q *Query) IsNeighbour(s Sample) bool { return !math.IsNaN(s.Value) && q.keeps(s) }

// Filters reports whether the query may leave out samples that are in its range.
func (q *Query) Filters() bool { return q.Times != nil || q.Values != nil }

func (q *Query) keeps(s Sample) bool {
	if q.Values != nil && !(q.Values.Min <= s.Value && s.Value <= q.Values.Max) {
		return false
	}
	_, listed := slices.BinarySearch(q.Times, s.Time)
	return listed || q.Times == nil
}

// Runner runs queries, and reuses its memory from one to the next. It is not safe for concurrent use.
type Runner struct {
	// Table has the rows of the last query.
	Table
	kept, line []Sample
}

// Run replaces the table's rows. It fails only if they would be too many.
func (r *Runner) Run(q *Query, in Input) error {
	r.reset(max(len(q.Aggregators), 1))
	if q.From > q.To {
		return nil
	}
	backwards := q.Reverse && !q.Symmetric
	samples, err := r.filter(q, in, backwards)
	if err != nil {
		return err
	}
	limit := q.Count
	if limit == 0 || q.Reverse != backwards {
		limit = math.MaxInt64
	}
	if len(q.Aggregators) == 0 {
		err = r.addSamples(samples[:min(int64(len(samples)), limit)])
	} else {
		err = r.aggregate(q, in, samples, backwards, limit)
	}
	r.Arrange(q.Reverse != backwards, q.Count)
	return err
}

// filter returns the samples that the query keeps, in the order in which it reads them.
func (r *Runner) filter(q *Query, in Input, backwards bool) ([]Sample, error) {
	if !q.Filters() && !backwards && in.Latest == nil {
		return in.Samples, nil
	}
	var err error
	if r.kept, err = reserve(&r.Table, r.kept[:0], len(in.Samples)+1); err != nil {
		return nil, err
	}
	r.kept = append(r.kept, in.Samples...)
	if in.Latest != nil && q.From <= in.Latest.Time && in.Latest.Time <= q.To {
		r.kept = append(r.kept, *in.Latest)
	}
	if q.Filters() {
		r.kept = slices.DeleteFunc(r.kept, func(s Sample) bool { return !q.keeps(s) })
	}
	if backwards {
		slices.Reverse(r.kept)
	}
	return r.kept, nil
}

// Within returns the part of the ordered samples from one time to another, both included.
func Within(samples []Sample, from, to int64) []Sample {
	_, samples = split(samples, from)
	return samples[:sort.Search(len(samples), func(i int) bool { return samples[i].Time > to })]
}

// split cuts ordered samples into those before t, and the rest.
func split(samples []Sample, t int64) (before, rest []Sample) {
	n := sort.Search(len(samples), func(i int) bool { return samples[i].Time >= t })
	return samples[:n], samples[n:]
}
