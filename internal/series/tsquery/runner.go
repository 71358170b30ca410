package tsquery

import (
	"cmp"
	"math"
	"slices"
)

// Surroundings is what a query needs of a key besides the samples in its range.
type Surroundings struct {
	// neighbours has, in time order, the nearest usable samples on each side of the range.
	neighbours []Sample
	// Latest, unless it is nil, is a rule's open bucket, which is later than all of the key's samples.
	Latest *Sample
}

// Runner runs a query on one key at a time, and reuses its memory for the next. It holds no samples,
// unless the query looks ahead. It fails only if the rows would be too many, and is for one goroutine.
type Runner struct {
	// Table has the rows so far. They may be taken and cleared at any time, unless the query is
	// Symmetric: then they are in order only after End.
	Table

	pass   aggregation
	around Surroundings
	// held has the samples of a query that looks ahead, and line is the memory of the pass's.
	held, line []Sample
}

// Begin starts on a key.
func (r *Runner) Begin(q *Query, around Surroundings) error {
	r.reset(max(len(q.Aggregators), 1))
	r.around, r.held = around, r.held[:0]
	columns := r.pass.columns[:0]
	for _, aggregator := range q.Aggregators {
		columns = append(columns, NewAccumulator(aggregator))
	}
	r.pass = aggregation{
		Query: q, table: &r.Table, backwards: q.Backwards(), room: math.MaxInt64,
		line: around.neighbours, columns: columns, carried: math.NaN(),
	}
	if q.Count > 0 && q.Reverse == q.Backwards() {
		r.pass.room = q.Count
	}
	if earlier, _ := split(around.neighbours, q.From); q.Symmetric && len(earlier) > 0 {
		r.pass.carried = earlier[len(earlier)-1].Value
	}
	if r.pass.backwards && !q.looksAhead() {
		return r.addLatest()
	}
	return nil
}

// Add takes the next of the samples in the query's range, which it may change, and returns how many rows it
// made. They are in time order. If the query reads Backwards, each call's are earlier than the last call's.
func (r *Runner) Add(samples []Sample) (rows int, err error) {
	q := r.pass.Query
	if q.Times != nil || q.Values != nil {
		samples = slices.DeleteFunc(samples, func(s Sample) bool { return !q.keeps(s) })
	}
	if r.pass.backwards {
		slices.Reverse(samples)
	}
	if q.looksAhead() {
		r.held, err = reserve(&r.Table, r.held, len(samples))
		if err == nil {
			r.held = append(r.held, samples...)
		}
		return 0, err
	}
	room := r.pass.room
	err = r.read(samples)
	return int(room - r.pass.room), err
}

// End adds the remaining rows.
func (r *Runner) End() error {
	q := r.pass.Query
	if q.looksAhead() {
		if err := r.readHeld(); err != nil {
			return err
		}
	}
	if err := r.addLatest(); err != nil || len(q.Aggregators) == 0 {
		return err
	}
	err := r.pass.finish()
	r.Arrange(q.Reverse != r.pass.backwards, q.Count)
	return err
}

// read takes samples that the query keeps, in the order of reading.
func (r *Runner) read(samples []Sample) error {
	if len(r.pass.columns) > 0 {
		return r.pass.add(samples)
	}
	n := min(int64(len(samples)), r.pass.room)
	r.pass.room -= n
	return r.addSamples(samples[:n])
}

// addLatest reads the open bucket, unless that has been done.
func (r *Runner) addLatest() error {
	q, latest := r.pass.Query, r.around.Latest
	r.around.Latest = nil
	if latest == nil || latest.Time < q.From || latest.Time > q.To || !q.keeps(*latest) {
		return nil
	}
	return r.read([]Sample{*latest})
}

func (r *Runner) readHeld() (err error) {
	if r.line, err = reserve(&r.Table, r.line[:0], len(r.around.neighbours)+len(r.held)); err != nil {
		return err
	}
	earlier, later := split(r.around.neighbours, r.pass.From)
	r.line = append(append(r.line, earlier...), r.held...)
	if r.pass.backwards {
		slices.Reverse(r.line[len(earlier):])
	}
	r.pass.line = slices.DeleteFunc(append(r.line, later...), func(s Sample) bool { return math.IsNaN(s.Value) })
	if r.pass.backwards {
		if err := r.addLatest(); err != nil {
			return err
		}
	}
	return r.read(r.held)
}

// AddNeighbours keeps those of some samples that a query can use, and returns how many it kept. The
// samples, which it may change, are in time order and all on one side of the range. A query that
// NeedsNeighbours is offered each side's, from the range outwards, until [Neighbours] are kept.
func (s *Surroundings) AddNeighbours(q *Query, samples []Sample) int {
	samples = slices.DeleteFunc(samples, func(s Sample) bool { return math.IsNaN(s.Value) || !q.keeps(s) })
	n := min(len(samples), Neighbours)
	if n > 0 && samples[0].Time < q.From {
		samples = samples[len(samples)-n:]
	}
	s.neighbours = append(s.neighbours, samples[:n]...)
	slices.SortFunc(s.neighbours, func(a, b Sample) int { return cmp.Compare(a.Time, b.Time) })
	return n
}
