package promread

import (
	"math"

	"github.com/prometheus/prometheus/promql/parser"
)

// compensated is a sum that keeps its rounding errors, and so hardly depends on the order of its terms.
type compensated struct{ sum, lost float64 }

func (c compensated) plus(v float64) compensated {
	sum := c.sum + v
	taken := sum - c.sum
	return compensated{sum, c.lost + ((c.sum - (sum - taken)) + (v - taken))}
}

func (c compensated) plusAll(other compensated) compensated {
	c.lost += other.lost
	return c.plus(other.sum)
}

func (c compensated) value() float64 {
	if math.IsInf(c.sum, 0) {
		return c.sum
	}
	return c.sum + c.lost
}

func (c compensated) over(count float64) float64 {
	if math.IsInf(c.sum, 0) {
		return c.sum
	}
	return c.sum/count + c.lost/count
}

// No sum of values below huge overflows. Larger ones are left to the engine, which has a way round that.
const huge = 1e290

func isHuge(v float64) bool { return math.Abs(v) > huge && !math.IsInf(v, 0) }

// total is a group at one step. What a and b hold is up to the reduction.
type total struct{ count, a, b float64 }

// reduction is an aggregation that needs only a total of each group.
type reduction struct {
	// add reports false if it has met a value that it cannot take.
	add func(totals []total, values []float64) bool
	// merge and value are given totals whose count is not zero. The caller of merge adds up the counts.
	merge func(into *total, other total)
	value func(total) float64
}

func (r reduction) giving(value func(total) float64) reduction {
	r.value = value
	return r
}

var (
	counting = reduction{
		add: func(totals []total, values []float64) bool {
			for i, v := range values {
				if !isAbsent(v) {
					totals[i].count++
				}
			}
			return true
		},
		merge: func(*total, total) {},
	}

	summing = reduction{
		add: func(totals []total, values []float64) bool {
			for i, v := range values {
				if !(math.Abs(v) <= huge) {
					if isAbsent(v) {
						continue
					} else if isHuge(v) {
						return false
					}
				}
				t := &totals[i]
				c := compensated{t.a, t.b}.plus(v)
				*t = total{t.count + 1, c.sum, c.lost}
			}
			return true
		},
		merge: func(into *total, other total) {
			c := compensated{into.a, into.b}.plusAll(compensated{other.a, other.b})
			into.a, into.b = c.sum, c.lost
		},
	}

	// spreading keeps the mean and the sum of squared distances from it, by Welford's method.
	spreading = reduction{
		add: func(totals []total, values []float64) bool {
			for i, v := range values {
				if isAbsent(v) {
					continue
				}
				t := &totals[i]
				distance := v - t.a
				t.count++
				t.a += distance / t.count
				t.b += distance * (v - t.a)
			}
			return true
		},
		merge: func(into *total, other total) {
			distance, share := other.a-into.a, other.count/(into.count+other.count)
			into.a, into.b = into.a+distance*share, into.b+other.b+distance*distance*into.count*share
		},
	}
)

// greater prefers a number to NaN.
func greater(a, b float64) float64 {
	if b > a || math.IsNaN(a) {
		return b
	}
	return a
}

// extreme keeps the greatest value if sign is 1, and the least if it is -1.
func extreme(sign float64) reduction {
	return reduction{
		add: func(totals []total, values []float64) bool {
			for i, v := range values {
				switch t := &totals[i]; {
				case isAbsent(v):
				case t.count == 0:
					t.count, t.a = 1, sign*v
				default:
					t.a = greater(t.a, sign*v)
				}
			}
			return true
		},
		merge: func(into *total, other total) { into.a = greater(into.a, other.a) },
		value: func(t total) float64 { return sign * t.a },
	}
}

var reductions = map[parser.ItemType]reduction{
	parser.COUNT:  counting.giving(func(t total) float64 { return t.count }),
	parser.GROUP:  counting.giving(func(total) float64 { return 1 }),
	parser.SUM:    summing.giving(func(t total) float64 { return compensated{t.a, t.b}.value() }),
	parser.AVG:    summing.giving(func(t total) float64 { return compensated{t.a, t.b}.over(t.count) }),
	parser.STDVAR: spreading.giving(func(t total) float64 { return t.b / t.count }),
	parser.STDDEV: spreading.giving(func(t total) float64 { return math.Sqrt(t.b / t.count) }),
	parser.MAX:    extreme(1),
	parser.MIN:    extreme(-1),
}

// accumulator fails with giveUp at a value that the reduction cannot take.
func (r reduction) accumulator(giveUp error) accumulator[total] {
	return accumulator[total]{
		cellBytes: 24,
		add: func(totals []total, input row) (int, error) {
			if !r.add(totals, input.values) {
				return 0, giveUp
			}
			return 0, nil
		},
		merge: func(into, totals []total, _ int) int {
			for i, t := range totals {
				if into[i].count == 0 {
					into[i] = t
				} else if t.count > 0 {
					r.merge(&into[i], t)
					into[i].count += t.count
				}
			}
			return 0
		},
	}
}
