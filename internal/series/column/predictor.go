package column

import (
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
)

const maxOrder = 2

// predictor turns values into small unsigned residuals: it differences them
// order times, starting from zeros, and subtracts base. Order 0 suits noise
// around a level, 1 a wandering gauge or a clock, 2 a smooth curve.
type predictor struct {
	order byte
	base  int64
	// zigzag is set when base is a middle value rather than the least.
	zigzag bool
}

func (p predictor) residual(difference int64) uint64 {
	if p.zigzag {
		return wire.Zigzag(difference - p.base)
	}
	return uint64(difference - p.base)
}

func (p predictor) subtract(values []int64) {
	for range p.order {
		var previous int64
		for i, v := range values {
			values[i], previous = v-previous, v
		}
	}
	for i, v := range values {
		values[i] = int64(p.residual(v))
	}
}

// restore undoes subtract, and then the division and shift that came before it.
// Order 1 is by far the most common, and takes one pass.
func (p predictor) restore(values []int64, first, divisor int64) {
	base, sum := p.base, first
	switch {
	case p.order == 1 && p.zigzag:
		for i, u := range values {
			sum += (wire.Unzigzag(uint64(u)) + base) * divisor
			values[i] = sum
		}
	case p.order == 1:
		for i, u := range values {
			sum += (u + base) * divisor
			values[i] = sum
		}
	default:
		var slope int64
		for i, u := range values {
			if p.zigzag {
				u = wire.Unzigzag(uint64(u))
			}
			u = (u + base) * divisor
			if p.order == 0 {
				values[i] = first + u
			} else {
				slope += u
				sum += slope
				values[i] = sum
			}
		}
	}
}

// choosePredictor starts from the one that packs into the fewest bits.
func choosePredictor(values []int64, effort Effort) predictor {
	low, high := values[0], values[0]
	lowStep, highStep := values[0], values[0]
	for i, v := range values[1:] {
		step := v - values[i]
		low, high = min(low, v), max(high, v)
		lowStep, highStep = min(lowStep, step), max(highStep, step)
	}
	level, steps := predictor{base: low}, predictor{order: 1, base: lowStep}
	switch {
	case lowStep == highStep:
		return steps
	case effort == Thorough:
		return cheapestPredictor(values, level, steps)
	case uint64(highStep-lowStep) < uint64(high-low):
		return steps
	default:
		return level
	}
}

// cheapestPredictor estimates, on a sample, the entropy-coded size under the
// given predictors and under each order around its median.
func cheapestPredictor(values []int64, level, steps predictor) predictor {
	const sampleLen, medianLen = 160, 23
	var samples [maxOrder + 1][sampleLen]int64
	n := min(sampleLen, max(len(values)/4, 2*medianLen), len(values)-maxOrder)
	for i := range n {
		v := values[i*(len(values)-maxOrder)/n:]
		samples[0][i], samples[1][i], samples[2][i] = v[2], v[2]-v[1], v[2]-2*v[1]+v[0]
	}
	candidates := [maxOrder + 3]predictor{level, steps}
	for order := range samples {
		var few [medianLen]int64
		for i := range few {
			few[i] = samples[order][i*n/medianLen]
		}
		slices.Sort(few[:])
		candidates[2+order] = predictor{order: byte(order), base: few[medianLen/2], zigzag: true}
	}
	best, bestCost := level, math.Inf(1)
	for _, p := range candidates {
		var counts [symbolCount]uint8
		cost, top := 0.0, byte(0)
		for _, difference := range samples[p.order][:n] {
			symbol, extra := symbolOf(p.residual(difference))
			// Summed over a symbol's occurrences, this is count × log2(count).
			cost += float64(extra) - entropyGain[counts[symbol]]
			counts[symbol]++
			top = max(top, symbol)
		}
		// Ties go to the predictor whose common residuals are nearest to zero,
		// which sparse coding and the code table both reward.
		cost += (float64(top) - float64(counts[0])) / 16
		if cost < bestCost {
			best, bestCost = p, cost
		}
	}
	return best
}

// entropyGain[k] is (k+1)·log2(k+1) − k·log2(k).
var entropyGain = func() (gain [256]float64) {
	for k := 1.0; k < 256; k++ {
		gain[int(k)] = (k+1)*math.Log2(k+1) - k*math.Log2(k)
	}
	return gain
}()
