package pointfile

import (
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/timetext"
)

// survey is the sample's rows that have a time, from which the columns get their roles.
type survey struct {
	rows  []record
	times []int64
	// hasClock is set if the times are more than dates.
	hasClock bool
	// profiles are of all columns but the time's.
	profiles []profile
	// series groups the rows by the labels chosen so far.
	series grouping
}

func (t *tableReader) survey(sample []record) (*survey, error) {
	s := &survey{}
	for _, row := range sample {
		reading, err := t.time.parse(row)
		if errors.Is(err, timetext.ErrDayOrder) {
			return nil, lineError(row.line, err)
		} else if err == nil {
			s.rows, s.times = append(s.rows, row), append(s.times, reading.Time.UnixMicro())
		}
	}
	s.hasClock = t.time.parser.HasClock()
	s.series = make(grouping, len(s.rows))
	for _, c := range t.columns {
		if c.role != givesTime {
			s.profiles = append(s.profiles, s.profile(c, t.time.parser))
		}
	}
	return s, nil
}

func (s *survey) hasSeveralTimes() bool {
	return slices.ContainsFunc(s.times, func(t int64) bool { return t != s.times[0] })
}

func (s *survey) splitBy(p profile) grouping { return s.series.split(p.column, s.rows) }

// rowsToldApart counts the rows that share their time and labels with another, but not their
// cell of p. It returns 0 if they are few beside the cell's changes, since a row that is there
// twice must not make a label of a column that it happens to differ in.
func (s *survey) rowsToldApart(p profile) int {
	parted := s.series.ties(s.times) - s.splitBy(p).ties(s.times)
	if 4*parted < s.series.changes(p.column, s.rows) {
		return 0
	}
	return parted
}

// formsGrid reports whether nearly every time of every series has a row for each of p's cells.
func (s *survey) formsGrid(p profile) bool {
	moments := len(s.rows) - s.series.ties(s.times)
	filled := len(s.rows) - s.splitBy(p).ties(s.times)
	return moments > 1 && 5*filled >= 4*p.distinct*moments
}

// grouping gives each row the number of its group.
type grouping []int

func (g grouping) split(c *column, rows []record) grouping {
	type key struct {
		group int
		cell  string
	}
	numbers, finer := map[key]int{}, make(grouping, len(g))
	for i, group := range g {
		k := key{group, c.cell(rows[i])}
		if _, known := numbers[k]; !known {
			numbers[k] = len(numbers)
		}
		finer[i] = numbers[k]
	}
	return finer
}

// ties counts the rows whose time an earlier row of their group has.
func (g grouping) ties(times []int64) int {
	seen := make(map[[2]int64]bool, len(g))
	for i, group := range g {
		seen[[2]int64{int64(group), times[i]}] = true
	}
	return len(g) - len(seen)
}

// changes counts the rows whose cell differs from that of their group's row before.
func (g grouping) changes(c *column, rows []record) (n int) {
	last := map[int]string{}
	for i, group := range g {
		cell := c.cell(rows[i])
		if before, started := last[group]; started && cell != before {
			n++
		}
		last[group] = cell
	}
	return n
}
