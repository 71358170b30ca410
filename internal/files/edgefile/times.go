package edgefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// likeness is how far a column's cells look like times.
type likeness int

const (
	unlikeTimes likeness = iota
	// maybeTimes could as well be weights or ids.
	maybeTimes
	recentEpochs
	dates
)

func (r *reader) findTime(p *plan) (err error) {
	if r.options.TimeColumn == "" {
		if p.time, err = r.chooseTime(p); err != nil {
			return err
		}
	}
	if p.time == absent {
		if r.options.TimeFormat != "" && r.options.TimeColumn == "" {
			return fault.Invalidf("--time-format is given, but no column is plainly the time; name it with --time-column")
		}
		return nil
	}
	if table.Most(p.timeValues(p.time), r.isKind(timetext.Date)) {
		p.clock = firstOf(p.free(func(i int) bool {
			return (i == p.time+1 || namesTime(p.Name(i))) && !weightName.has(p.Name(i)) && table.Most(p.values(i), r.isKind(timetext.Clock))
		}))
	}
	return r.settleTimes(p)
}

func (r *reader) isKind(kind timetext.Kind) func(string) bool {
	return func(cell string) bool { return r.times.Kind(cell) == kind }
}

func (r *reader) chooseTime(p *plan) (int, error) {
	const konectTime = 3
	switch {
	case r.Format == formatKONECT && p.width() > konectTime && !slices.Contains(p.taken(), konectTime):
		return konectTime, nil
	case r.Format == formatKONECT, r.Format == formatMatrix:
		return absent, nil
	}
	for _, name := range timeNames {
		switch named := slices.DeleteFunc(p.named(name), func(i int) bool { return table.Most(p.values(i), r.isKind(timetext.Clock)) }); {
		case len(named) == 1:
			return named[0], nil
		case len(named) > 1:
			return absent, p.errWhichTime(named)
		}
	}

	// Of the columns that the ids will be taken from, only dates stand out, and
	// epochs where the others have none.
	var forIDs []int
	if missing := p.missingEnds(); missing > 0 {
		forIDs = p.free(p.isFilled)
		if len(forIDs) > missing && r.likeness(p, forIDs[0]) == recentEpochs && r.likeness(p, forIDs[1]) == unlikeTimes &&
			(missing == 1 || r.likeness(p, forIDs[2]) < recentEpochs) {
			if p.action != absent && len(forIDs) == missing+1 {
				return forIDs[0], nil // A log has no weights.
			}
			return absent, p.errWhichTime(forIDs[:1])
		}
		forIDs = forIDs[:min(len(forIDs), missing)]
	}
	candidates := p.free(func(i int) bool {
		like, name := r.likeness(p, i), p.Name(i)
		return !weightName.has(name) && (like == dates || like > unlikeTimes && !slices.Contains(forIDs, i) && !idName.has(name))
	})
	if candidates == nil {
		return absent, nil
	}
	// A name that is not known may be that of another time, such as a birthday.
	if only := candidates[0]; len(candidates) == 1 && r.likeness(p, only) > maybeTimes && p.Name(only) == "" {
		return only, nil
	}
	return absent, p.errWhichTime(candidates)
}

func (p *plan) errWhichTime(columns []int) error {
	return fault.Invalidf("column %s could hold the time of a follow, or something else; pass --time-column %d or --time-column none",
		strings.ReplaceAll(p.Label(columns...), ", ", " or "), columns[0]+1)
}

// isNoTime reports whether a cell stands for an unknown time.
func isNoTime(cell string) bool {
	return cell == "" || cell == "0" || cell == "-" || strings.HasPrefix(cell, "0000-00-00") || isMissing(cell)
}

func (p *plan) timeValues(column int) []string { return slices.DeleteFunc(p.values(column), isNoTime) }

func (r *reader) likeness(p *plan, column int) likeness {
	values := p.timeValues(column)
	isDate := func(cell string) bool { return r.times.Kind(cell) >= timetext.Date }
	recent := func(unit time.Duration) func(string) bool {
		return func(cell string) bool { return timetext.RecentUnit(cell) == unit }
	}
	switch {
	case table.Most(values, func(cell string) bool { return !table.IsDigits(cell) && isDate(cell) }):
		return dates
	case table.All(values, recent(time.Second)), table.All(values, recent(time.Millisecond)):
		return recentEpochs
	// In finer units, times look like Snowflake ids.
	case table.Most(values, timetext.IsRecentEpoch), table.All(values, isDate):
		return maybeTimes
	}
	return unlikeTimes
}

// settleTimes lets any row of the head settle the order of day and month, and fails
// before the first edge if the column cannot be read.
func (r *reader) settleTimes(p *plan) error {
	var failure, ambiguity error
	read := 0
	for _, row := range p.Sample {
		_, timed, err := r.parseTime(p, p.timeText(row))
		switch {
		case errors.Is(err, timetext.ErrDayOrder):
			if ambiguity == nil {
				ambiguity = err
			}
		case err != nil && failure == nil:
			failure = err
		case timed:
			read++
		}
	}
	switch {
	case ambiguity != nil && r.times.Undecided():
		return fault.Invalidf("%w", ambiguity)
	case read == 0 && failure != nil:
		return fault.Invalidf("%w, or pass --time-column none", failure)
	}
	return nil
}

// dayOrder returns the order of day and month that the cells showed, if any. The unit of Unix
// times is not worth a flag, and naming it would make a time of 0.
func (r *reader) dayOrder() string {
	format := r.times.Format()
	if format == "dmy" || format == "mdy" {
		return format
	}
	return ""
}

func (p *plan) timeText(cells []string) string {
	text := table.Cell(cells, p.time)
	if clock := table.Cell(cells, p.clock); clock != "" {
		return text + " " + clock
	}
	return text
}

var errSmallNumber = errors.New("it is too small for a recent Unix time, like a weight or a year; say what it is with --time-format (s, excel or %Y)")

func (r *reader) parseTime(p *plan, text string) (since follow.Seconds, timed bool, err error) {
	if isNoTime(text) && (text != "0" || r.options.TimeFormat == "") {
		return 0, false, nil
	}
	// Nine digits make an epoch, and Kind is too slow to ask of every one.
	if r.options.TimeFormat == "" && leadingDigits(text) < 9 && strings.IndexByte(text, ':') < 0 && r.times.Kind(text) == timetext.Number {
		err = errSmallNumber
	}
	var reading timetext.Reading
	if err == nil {
		reading, err = r.times.Parse(text)
	}
	if err == nil {
		since, err = follow.SecondsAt(reading.Time)
	}
	if err != nil {
		return 0, false, fmt.Errorf("the time %.60q in column %s: %w", text, p.Label(p.time), err)
	}
	if reading.Repeat != 0 {
		r.Notef("a time that the clocks showed twice is read as the first of the two")
	}
	return since, true, nil
}
