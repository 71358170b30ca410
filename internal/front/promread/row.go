package promread

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
)

// grid is the times at which a node is evaluated, which are its steps.
type grid struct {
	start, step int64
	count       int
}

func gridOf(q Query) grid {
	start, step := q.Start.UnixMilli(), max(q.Step.Milliseconds(), 1)
	return grid{start, step, int((q.End.UnixMilli()-start)/step) + 1}
}

func (g grid) time(step int) int64 { return g.start + int64(step)*g.step }

func (g grid) index(t int64) int { return int((t - g.start) / g.step) }

func (g grid) first() grid { return grid{g.start, g.step, 1} }

// absent stands where a series has no value. It is the stale marker, which no arithmetic gives.
var absent = math.Float64frombits(value.StaleNaN)

func isAbsent(v float64) bool { return math.Float64bits(v) == value.StaleNaN }

func fill(values []float64, v float64) {
	if len(values) > 0 {
		values[0] = v
	}
	for n := 1; n < len(values); n *= 2 {
		copy(values[n:], values[:n])
	}
}

// row is one series' values at consecutive steps. It has none at the others.
type row struct {
	labels labels.Labels
	from   int
	values []float64
	// rank puts an instant answer in order, where sort or topk has asked for one.
	rank int
}

func (r *row) end() int { return r.from + len(r.values) }

// set gives a value to a step after those that have one.
func (r *row) set(step int, v float64) {
	if len(r.values) == 0 {
		r.from = step
	}
	for r.end() < step {
		r.values = append(r.values, absent)
	}
	r.values = append(r.values, v)
}

// node evaluates an expression, and may be run again. A scalar's has one row, with every
// step and no labels. No two of its rows have the same labels.
type node func(ctx context.Context, emit sink) error

// sink takes a row, whose values it may change but not keep. Calls for different workers
// are concurrent.
type sink func(worker int, r row) error

// trimmed passes a row on less the absent values at its ends, unless that leaves none.
func (emit sink) trimmed(worker int, r row) error {
	for len(r.values) > 0 && isAbsent(r.values[0]) {
		r.from, r.values = r.from+1, r.values[1:]
	}
	for len(r.values) > 0 && isAbsent(r.values[len(r.values)-1]) {
		r.values = r.values[:len(r.values)-1]
	}
	if len(r.values) == 0 {
		return nil
	}
	return emit(worker, r)
}

func noRows(context.Context, sink) error { return nil }

// scalar has a value for each step, or one for all.
type scalar []float64

func (s scalar) at(step int) float64 {
	if len(s) == 1 {
		return s[0]
	}
	return s[step]
}

// argument gives the values of a function's scalar argument, which h then holds.
type argument func(ctx context.Context, h *holding) (scalar, error)

func argumentOf(input node) argument {
	return func(ctx context.Context, h *holding) (s scalar, err error) {
		err = input(ctx, func(_ int, r row) error {
			s = slices.Clone(r.values)
			return h.add(len(s) / 2)
		})
		return s, err
	}
}

func evaluateArguments(ctx context.Context, h *holding, arguments []argument) (values []scalar, err error) {
	values = make([]scalar, len(arguments))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = arguments[i](ctx, h)
	}
	return values, err
}
