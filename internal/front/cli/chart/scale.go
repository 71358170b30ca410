package chart

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/series"
)

// valueRange is the least and the greatest of some finite values.
type valueRange struct{ low, high float64 }

func noValues() valueRange { return valueRange{math.Inf(1), math.Inf(-1)} }

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func (r *valueRange) include(v float64) {
	if isFinite(v) {
		r.low, r.high = min(r.low, v), max(r.high, v)
	}
}

// halfWidth cannot overflow, as the whole width can.
func (r valueRange) halfWidth() float64 { return r.high/2 - r.low/2 }

func (r valueRange) fraction(v float64) float64 { return (v/2 - r.low/2) / cmp.Or(r.halfWidth(), 1) }

func (r valueRange) at(fraction float64) float64 { return blend(r.low, r.high, fraction) }

// format gives v the digits that tell one row from the next.
func (r valueRange) format(v float64) string {
	if r.halfWidth() == 0 {
		return strconv.FormatFloat(v, 'g', 10, 64)
	}
	decimals := int(math.Ceil(-math.Log10(r.halfWidth() / height)))
	if decimals > 9 || max(-r.low, r.high) >= 1e13 {
		return strconv.FormatFloat(v, 'e', 4, 64)
	}
	return strconv.FormatFloat(v, 'f', max(decimals, 0), 64)
}

func extent(lines ...Line) (series.Span, valueRange) {
	span, values := series.Span{From: math.MaxInt64, To: math.MinInt64}, noValues()
	for _, line := range lines {
		for _, p := range line.Points {
			span.From, span.To = min(span.From, p.Time), max(span.To, p.Time)
			values.include(p.Value)
		}
	}
	return span, values
}

// blend stays between a and b, so that rounding draws no noise on a constant.
func blend(a, b, fraction float64) float64 {
	return min(max(a*(1-fraction)+b*fraction, min(a, b)), max(a, b))
}

// resample returns a value for each column: the mean of its points, a point on
// the straight line between its neighbours, or NaN in a gap.
func resample(points []series.Point, span series.Span, columns int) []float64 {
	curve := slices.Repeat([]float64{math.NaN()}, columns)
	last, count, joined := -1, 0.0, false
	for _, p := range points {
		if !isFinite(p.Value) {
			joined = false
			continue
		}
		x := int(math.Round(float64(p.Time-span.From) / float64(max(span.To-span.From, 1)) * float64(columns-1)))
		if x == last {
			count++
			curve[x] = blend(curve[x], p.Value, 1/count)
		} else {
			for between := last + 1; joined && between < x; between++ {
				curve[between] = blend(curve[last], p.Value, float64(between-last)/float64(x-last))
			}
			curve[x], last, count = p.Value, x, 1
		}
		joined = true
	}
	return curve
}
