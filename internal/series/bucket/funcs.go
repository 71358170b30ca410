package bucket

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// needs is the work that a function asks for beyond a count and a sum.
type needs uint8

const (
	needExtremes needs = 1 << iota
	needSpread
	needEnds
	needResets
	// needKeptPoints is a rollup's, which may store a bucket's points in place of its summary.
	needKeptPoints
	needArea
	needIncrease
	needValues

	needGrowth = needEnds | needResets | needIncrease
)

// Func turns a summary into a number.
type Func struct {
	needs needs
	of    func(*Summary) float64
	// zeroIfEmpty is set if an empty bucket gives 0 rather than NaN.
	zeroIfEmpty bool
	// percent is a percentile's.
	percent float64
}

var funcs = map[string]Func{
	"count":           {of: func(s *Summary) float64 { return float64(s.Count) }, zeroIfEmpty: true},
	"sum":             {of: func(s *Summary) float64 { return s.sum.value() }},
	"avg":             {of: average},
	"first":           {needs: needEnds, of: func(s *Summary) float64 { return s.first.Value }},
	"last":            {needs: needEnds, of: func(s *Summary) float64 { return s.last.Value }},
	"min":             {needs: needExtremes, of: func(s *Summary) float64 { return s.min }},
	"max":             {needs: needExtremes, of: func(s *Summary) float64 { return s.max }},
	"range":           {needs: needExtremes, of: func(s *Summary) float64 { return s.max - s.min }},
	"variance":        {needs: needSpread, of: func(s *Summary) float64 { return variance(s, 0) }},
	"stddev":          {needs: needSpread, of: func(s *Summary) float64 { return math.Sqrt(variance(s, 0)) }},
	"variance_sample": {needs: needSpread, of: func(s *Summary) float64 { return variance(s, 1) }},
	"stddev_sample":   {needs: needSpread, of: func(s *Summary) float64 { return math.Sqrt(variance(s, 1)) }},
	"twa":             {needs: needArea, of: timeWeightedAverage},
	"increase":        {needs: needGrowth, of: func(s *Summary) float64 { return s.increase.value() }},
	"rate":            {needs: needGrowth, of: rate},
}

// Other tools' names for the same functions.
var synonyms = map[string]string{"mean": "avg", "median": "p50", "var": "variance", "stdvar": "variance", "std": "stddev"}

var percentileName = regexp.MustCompile(`^p\d+(\.\d+)?$`)

// Funcs is the functions of one query.
type Funcs []Func

// ParseFuncs looks functions up by name, in any letter case.
func ParseFuncs(names []string) (Funcs, error) {
	var parsed Funcs
	for _, given := range names {
		name := strings.ToLower(strings.TrimSpace(given))
		if usual, ok := synonyms[name]; ok {
			name = usual
		}
		f, ok := funcs[name]
		if percentileName.MatchString(name) {
			p, _ := strconv.ParseFloat(name[1:], 64)
			f, ok = Func{needs: needValues, percent: p, of: func(s *Summary) float64 { return percentile(s.values, p) }}, p <= 100
		}
		if !ok {
			return nil, fault.Invalidf("%.40q is not an aggregation; use %s, or a percentile from p0 to p100",
				given, strings.Join(slices.Sorted(maps.Keys(funcs)), ", "))
		}
		parsed = append(parsed, f)
	}
	return parsed, nil
}

func (fs Funcs) needs() (all needs) {
	for _, f := range fs {
		all |= f.needs
	}
	return all
}

// Mergeable asks for all that a rollup keeps.
var Mergeable = Funcs{{needs: needExtremes | needSpread | needEnds | needResets | needKeptPoints}}

// Counting is the function that costs least.
var Counting = funcs["count"]

// NeedPoints reports whether any function needs more than a rollup keeps.
func (fs Funcs) NeedPoints() bool { return fs.needs()&(needArea|needValues) != 0 }

// NeedGrowth reports whether any function is of a counter's growth.
func (fs Funcs) NeedGrowth() bool { return fs.needs()&needIncrease != 0 }

// NeedNeighbours reports whether a bucket's values depend on the points just
// before it, and just after.
func (fs Funcs) NeedNeighbours() (before, after bool) {
	return fs.needs()&(needArea|needIncrease) != 0, fs.needs()&needArea != 0
}

// NeedOnlyTotals reports whether count, sum, min and max serve every function.
func (fs Funcs) NeedOnlyTotals() bool { return fs.needs()&^needExtremes == 0 }

// Percentile returns p for the function that is the pth percentile.
func (f Func) Percentile() (p float64, ok bool) { return f.percent, f.needs&needValues != 0 }

// Of returns the function's value for a bucket, or NaN if it has none.
func (f Func) Of(s *Summary) float64 {
	if s.Count == 0 && !f.zeroIfEmpty {
		return math.NaN()
	}
	return f.of(s)
}

func average(s *Summary) float64 {
	if total := s.sum.value(); finite(total) {
		return total / float64(s.Count)
	}
	return s.mean
}

func variance(s *Summary, degreesLost int64) float64 { return s.spread / float64(s.Count-degreesLost) }

func timeWeightedAverage(s *Summary) float64 {
	if s.covered == 0 {
		return average(s)
	}
	return s.area.value() / s.covered
}

func rate(s *Summary) float64 {
	if s.elapsed == 0 {
		return math.NaN()
	}
	return s.rate
}
