package promread

import (
	"context"
	"math"
)

// pointFunction works out a value from another, and from up to two scalars. One that the call
// does not give is 1. It may return absent.
type pointFunction func(v, a, b float64) float64

func ofValue(f func(float64) float64) pointFunction {
	return func(v, _, _ float64) float64 { return f(v) }
}

var pointwiseFunctions = map[string]pointFunction{
	"abs": ofValue(math.Abs), "ceil": ofValue(math.Ceil), "floor": ofValue(math.Floor), "sqrt": ofValue(math.Sqrt),
	"exp": ofValue(math.Exp), "ln": ofValue(math.Log), "log2": ofValue(math.Log2), "log10": ofValue(math.Log10),
	"sin": ofValue(math.Sin), "cos": ofValue(math.Cos), "tan": ofValue(math.Tan),
	"asin": ofValue(math.Asin), "acos": ofValue(math.Acos), "atan": ofValue(math.Atan),
	"deg": func(v, _, _ float64) float64 { return v * (180 / math.Pi) },
	"rad": func(v, _, _ float64) float64 { return v * (math.Pi / 180) },
	"sgn": func(v, _, _ float64) float64 {
		if v == 0 || math.IsNaN(v) {
			return v
		}
		return math.Copysign(1, v)
	},
	"clamp":     clamp,
	"clamp_min": func(v, least, _ float64) float64 { return clamp(v, least, math.Inf(1)) },
	"clamp_max": func(v, most, _ float64) float64 { return clamp(v, math.Inf(-1), most) },
	"round": func(v, nearest, _ float64) float64 {
		inverse := 1 / nearest
		return math.Floor(float64(v*inverse)+0.5) / inverse
	},
}

func clamp(v, least, most float64) float64 {
	if most < least {
		return absent
	}
	return math.Max(least, math.Min(most, v))
}

// pointwise applies a function to each of a node's values.
func (e *evaluation) pointwise(input node, arguments []argument, f pointFunction) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		scalars, err := evaluateArguments(ctx, h, arguments)
		if err != nil {
			return err
		}
		scalars = append(scalars, scalar{1}, scalar{1})
		a, b := scalars[0], scalars[1]
		return input(ctx, func(worker int, r row) error {
			for i, v := range r.values {
				if !isAbsent(v) {
					r.values[i] = f(v, a.at(r.from+i), b.at(r.from+i))
				}
			}
			return emit.trimmed(worker, r)
		})
	}
}

// generate returns the node of a scalar that follows from the time.
func (e *evaluation) generate(g grid, at func(millis int64) float64) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		values, err := h.values(new([]float64), g.count)
		if err != nil {
			return err
		}
		for i := range values {
			values[i] = at(g.time(i))
		}
		return parallel(ctx, 1, 1, func(worker, _ int) error { return emit(worker, row{values: values}) })
	}
}

// repeat gives every step the values that a node has at its only one.
func (e *evaluation) repeat(g grid, input node) node {
	if g.count == 1 {
		return input
	}
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		buffers := make([][]float64, e.workers)
		return input(ctx, func(worker int, r row) (err error) {
			v := r.values[0]
			if r.values, err = h.values(&buffers[worker], g.count); err != nil {
				return err
			}
			fill(r.values, v)
			return emit(worker, r)
		})
	}
}
