package promread

import (
	"math"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/series/bucket"
)

// function is a PromQL function of a window. Its kernel takes samples that are at hand. Most
// can also be answered by the window's cell, which may be made of rollups.
type function struct {
	kernel kernel
	// of takes the cell of a window that is after start and up to end.
	of func(c *cell, start, end int64) float64
	// instant functions see stale markers; the others pass over them.
	instant bool
	// slope functions need two times, and counter ones take a fall for a reset.
	slope, counter   bool
	extremes, spread bool
	// first is the function of the first point, and pace ones look at the last two.
	first, pace bool
	// peels, if set, reports whether a bucket less its first point is known exactly. Where
	// needsSecond, that takes the second point too.
	peels func(*cell) bool
}

func (f *function) needsSecond() bool { return f.slope || f.counter || f.spread || f.first }

// columns returns what must be decoded of a rollup.
func (f *function) columns() bucket.Funcs {
	names := []string{"first"}
	if f.extremes {
		names = append(names, "range")
	}
	if f.counter {
		names = append(names, "increase")
	}
	if f.spread {
		names = append(names, "variance")
	}
	funcs, _ := bucket.ParseFuncs(names) // These names are always valid.
	return funcs
}

// caveat returns what rollups lack even for windows that fall on their edges.
func (f *function) caveat() string {
	switch {
	case f.instant:
		return "which keep no stale markers, and may keep only each bucket's first and last points"
	case f.pace:
		return "which show no change of pace within a bucket"
	}
	return ""
}

func (f *function) answers(c *cell) bool { return c.count > 0 && (!f.slope || c.last.T > c.first.T) }

func always(*cell) bool { return true }

// survives reports whether enough digits of a total are left once a term is taken away from it.
func survives(total, term float64) bool {
	return math.Abs(total) <= math.MaxFloat64 && math.Abs(term) <= 1e6*max(math.Abs(total-term), 1)
}

func sumSurvives(c *cell) bool { return survives(c.sum, c.first.F) }

// mostlyOthers reports whether enough of the spread remains without the first point to be accurate.
func mostlyOthers(c *cell) bool { return c.above*c.above*c.count/(c.count-1) <= 0.9*c.spread }

func growthSurvives(c *cell) bool {
	return !math.IsInf(c.first.F, 0) && (c.resets < 2 || survives(c.lost, c.first.F))
}

var (
	instantValue = function{kernel: lastValues, instant: true, of: func(c *cell, _, _ int64) float64 { return c.last.F }}
	presence     = function{
		kernel: ofEnds(func([]promql.FPoint) float64 { return 1 }), peels: always, of: func(*cell, int64, int64) float64 { return 1 },
	}
)

var functions = map[string]function{
	"count_over_time": {
		kernel: ofEnds(func(window []promql.FPoint) float64 { return float64(len(window)) }),
		peels:  always, of: func(c *cell, _, _ int64) float64 { return c.count },
	},
	"sum_over_time": {kernel: slidingSum(false), peels: sumSurvives, of: func(c *cell, _, _ int64) float64 { return c.over(1) }},
	"avg_over_time": {kernel: slidingSum(true), peels: sumSurvives, of: func(c *cell, _, _ int64) float64 { return c.over(c.count) }},
	"min_over_time": {
		kernel: slidingExtreme(-1), extremes: true,
		peels: func(c *cell) bool { return c.first.F > c.min || c.last.F == c.min }, of: func(c *cell, _, _ int64) float64 { return c.min },
	},
	"max_over_time": {
		kernel: slidingExtreme(1), extremes: true,
		peels: func(c *cell) bool { return c.first.F < c.max || c.last.F == c.max }, of: func(c *cell, _, _ int64) float64 { return c.max },
	},
	"first_over_time": {
		kernel: ofEnds(func(window []promql.FPoint) float64 { return window[0].F }),
		first:  true, peels: always, of: func(c *cell, _, _ int64) float64 { return c.first.F },
	},
	"last_over_time": {kernel: lastValues, peels: always, of: instantValue.of},
	"stdvar_over_time": {
		kernel: slidingMoments(variance), spread: true, peels: mostlyOthers, of: func(c *cell, _, _ int64) float64 { return c.spread / c.count },
	},
	"stddev_over_time": {
		kernel: slidingMoments(deviation), spread: true, peels: mostlyOthers, of: func(c *cell, _, _ int64) float64 { return math.Sqrt(c.spread / c.count) },
	},
	"present_over_time": presence,
	"absent_over_time":  presence,

	"resets": {kernel: slidingCount(fell), counter: true, peels: always, of: func(c *cell, _, _ int64) float64 { return c.resets }},
	"delta": {
		kernel: slidingGain(false, false), slope: true, peels: always,
		of: func(c *cell, start, end int64) float64 { return extrapolate(c, start, end, false) },
	},
	"increase": {
		kernel: slidingGain(true, false), slope: true, counter: true, peels: growthSurvives,
		of: func(c *cell, start, end int64) float64 { return extrapolate(c, start, end, true) },
	},
	"rate": {
		kernel: slidingGain(true, true), slope: true, counter: true, peels: growthSurvives,
		of: func(c *cell, start, end int64) float64 { return extrapolate(c, start, end, true) / seconds(end-start) },
	},
	"idelta": {kernel: lastPace(false), slope: true, pace: true, of: func(c *cell, _, _ int64) float64 { return c.lastGain }},
	"irate":  {kernel: lastPace(true), slope: true, pace: true, counter: true, of: func(c *cell, _, _ int64) float64 { return c.lastGain / c.lastTook * 1000 }},

	"timestamp": {kernel: ofEnds(timeOfLast), instant: true, of: func(c *cell, _, _ int64) float64 { return timeOfLast([]promql.FPoint{c.last}) }},

	"changes":            {kernel: slidingCount(changed)},
	"deriv":              {kernel: slidingMoments(derivative)},
	"predict_linear":     {kernel: slidingMoments(prediction)},
	"quantile_over_time": {kernel: slidingQuantile},
}

// extrapolate stretches a cell's gain over its window by PromQL's rules: to an edge
// that is about one gap away, else by half a gap, and never to a negative counter.
func extrapolate(c *cell, start, end int64, counter bool) float64 {
	gain, took := c.gain(), seconds(c.last.T-c.first.T)
	gap := took / (c.count - 1)
	reach := func(distance float64) float64 {
		if distance >= 1.1*gap {
			return gap / 2
		}
		return distance
	}
	before, after := reach(seconds(c.first.T-start)), reach(seconds(end-c.last.T))
	if toZero := took * (c.first.F / gain); counter && gain > 0 && c.first.F >= 0 && toZero < before {
		before = toZero
	}
	return gain * ((took + before + after) / took)
}
