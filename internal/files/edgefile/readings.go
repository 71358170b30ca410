package edgefile

import (
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
)

// timesReadings reports whether one column seems to hold times, and another what was read at each.
// The ends of edges are drawn from the same users, and so look alike.
func (r *reader) timesReadings(p *plan, column, other int) bool {
	when, what := p.values(column), p.values(other)
	shared := table.Count(what, func(cell string) bool { return slices.Contains(when, cell) })
	if !varies(when) || 2*shared > len(what) {
		return false
	}
	like := r.likeness(p, column)
	switch {
	case like > unlikeTimes && r.likeness(p, other) == unlikeTimes && runsOneWay(when):
		return true
	case len(when) < enoughRows:
		return false
	case like == recentEpochs && varies(what) && !slices.ContainsFunc(what, timetext.IsRecentEpoch):
		return true
	case table.All(when, isYearOrMonth) && !table.Most(what, isYearOrMonth):
		return runsOneWay(when)
	}
	// Users are often numbered in turn, so a step of one says nothing.
	return interval(when) > 1 && varies(what) && interval(what) == 0
}

func varies(values []string) bool { return len(slices.Compact(slices.Clone(values))) > 1 }

// runsOneWay reports whether numbers only rise, or only fall.
func runsOneWay(values []string) bool {
	falling := func(x, y string) int { return compareNumbers(y, x) }
	return len(slices.Compact(slices.Clone(values))) == len(values) &&
		(slices.IsSortedFunc(values, compareNumbers) || slices.IsSortedFunc(values, falling))
}

// interval returns how far each number is from the one before, or zero if that varies.
func interval(values []string) int64 {
	var last, step int64
	for i, value := range values {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || i > 1 && n-last != step {
			return 0
		}
		last, step = n, n-last
	}
	return max(step, -step)
}

// isYearOrMonth holds for 2024 and 202403.
func isYearOrMonth(cell string) bool {
	return isYear(cell) || len(cell) == 6 && isYear(cell[:4]) && cell[4:] >= "01" && cell[4:] <= "12"
}
