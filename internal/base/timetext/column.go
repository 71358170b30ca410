package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Kind is what a cell looks like, taken alone.
type Kind int

// The kinds, from the least to the most telling.
const (
	NoTime   Kind = iota
	Clock         // 14:30
	Number        // too small to stand out as an epoch
	Epoch         // a number of nine digits or more
	Date          // 2026-03-29, 20260329
	DateTime      // 2026-03-29 14:30
)

const smallestEpoch = 1e8

// Reading is the time in one cell.
type Reading struct {
	// Time lies in the years 0001 to 9999.
	Time time.Time
	// Repeat is not zero if the zone's clocks showed this time twice. Time is
	// then the first instant, and the second comes Repeat later.
	Repeat time.Duration
}

// Column reads the times of one column of a file. The first cell that shows the
// order of day and month, or an epoch's unit, settles it for all the others.
type Column struct {
	zone *time.Location
	// layout is the strftime or Go layout, if the user gave one.
	layout  string
	numbers numberStyle
	unit    time.Duration
	order   dayOrder
	// given is set if the user chose the unit or the order.
	given bool

	sawYearLast, sawShortYear, sawLocal, sawOffset, sawClock bool
}

type numberStyle int

const (
	unknownNumbers numberStyle = iota
	epochs
	compactDates
	serialDays
)

var (
	units = map[string]time.Duration{
		"unix": time.Second, "s": time.Second, "ms": time.Millisecond,
		"us": time.Microsecond, "µs": time.Microsecond, "ns": time.Nanosecond,
	}
	unitNames = map[time.Duration]string{
		time.Second: "seconds", time.Millisecond: "milliseconds",
		time.Microsecond: "microseconds", time.Nanosecond: "nanoseconds",
	}
)

// NewColumn takes the value of --time-format: "" to go by the cells, dmy, mdy,
// epoch (the unit follows from the size), unix or s, ms, us, ns, excel, or a
// strftime or Go layout. Times with no offset are in zone; nil is UTC.
func NewColumn(format string, zone *time.Location) (*Column, error) {
	c := &Column{zone: cmp.Or(zone, time.UTC)}
	switch name := strings.ToLower(format); {
	case name == "":
	case name == "dmy":
		c.order, c.given = dayFirst, true
	case name == "mdy":
		c.order, c.given = monthFirst, true
	case name == "epoch":
		c.numbers = epochs
	case name == "excel":
		c.numbers = serialDays
	case units[name] != 0:
		c.numbers, c.unit, c.given = epochs, units[name], true
	case containsAny(format, "06", "%Y", "%y", "%G", "%F", "%D", "%s", "%c", "%x", "%v", "%+"):
		c.layout = format
	default:
		return nil, fault.Invalidf("--time-format %.80q is unknown or has no year; use dmy, mdy, s, ms, us, ns, excel, or a layout such as %q",
			format, "%d.%m.%Y %H:%M")
	}
	return c, nil
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// Kind says what a cell looks like, and learns nothing from it.
func (c *Column) Kind(text string) Kind {
	if c.layout != "" {
		if s, err := c.byLayout(text); err == nil && s.hasClock {
			return DateTime
		} else if err == nil {
			return Date
		}
	}
	if n, ok := scanNumber(text); ok && (hasEpochLength(text) || !isCompactDate(text)) {
		if n.whole < smallestEpoch {
			return Number
		}
		return Epoch
	}
	s := scanner{rest: text}
	switch ok := s.tokens(); {
	case ok && s.hasClock && s.count == 0:
		return Clock
	case !ok || !s.arrangeDate() || min(s.day, s.month) > 12 || max(s.day, s.month) > 31:
		return dottedClockOr(NoTime, text)
	case min(s.day, s.month) == 0:
		return dottedClockOr(Date, text)
	case s.hasClock:
		return DateTime
	}
	return Date
}

func dottedClockOr(kind Kind, text string) Kind {
	if IsDottedClock(text) {
		return Clock
	}
	return kind
}

// Undecided reports whether the column has dates that end in their year, and
// none so far has shown whether the day or the month comes first.
func (c *Column) Undecided() bool { return c.sawYearLast && c.order == unknownOrder }

// Parse reads a cell. Its error names the flag that cures it, but not the cell.
func (c *Column) Parse(text string) (r Reading, err error) {
	n, isNumber := scanNumber(text)
	if isNumber && c.numbers == unknownNumbers && c.layout == "" {
		switch {
		case !isCompactDate(text):
			c.numbers = epochs
		case hasEpochLength(text):
			return r, errors.New("it could be YYYYMMDDHH or Unix seconds; pass --time-format %Y%m%d%H or --time-format s")
		default:
			c.numbers = compactDates
		}
	}
	if isNumber && c.numbers == epochs {
		r.Time, err = c.epoch(n)
	} else {
		r, err = c.date(text, n, isNumber)
	}
	if err == nil && !inRange(r.Time) {
		err = fmt.Errorf("%w; check --time-format", errRange)
	}
	return r, err
}

func (c *Column) epoch(n number) (time.Time, error) {
	if n.whole < smallestEpoch && !c.given && (c.sawLocal || c.sawOffset) {
		return time.Time{}, errors.New("it is a number among dates; correct it")
	}
	if c.unit == 0 {
		c.unit = n.likelyUnit()
	}
	if unit := n.likelyUnit(); unit != c.unit && !c.given {
		return time.Time{}, fmt.Errorf("its size suggests %s, but earlier times are in %s; pass --time-format s, ms, us or ns",
			unitNames[unit], unitNames[c.unit])
	}
	t, err := n.since1970(c.unit)
	if err != nil {
		return t, fmt.Errorf("in %s %w; check --time-format", unitNames[c.unit], err)
	}
	return t, nil
}

func (c *Column) date(text string, n number, isNumber bool) (r Reading, err error) {
	var s spelling
	switch {
	case c.layout != "":
		s, err = c.byLayout(text)
	case isNumber && c.numbers == serialDays:
		s, err = n.asSerial()
	default:
		s, err = c.byTokens(text)
	}
	if err == nil {
		r.Time, r.Repeat, err = s.in(c.zone)
	}
	if err == nil {
		c.sawShortYear = c.sawShortYear || s.shortYear
		c.sawClock = c.sawClock || s.hasClock
		c.sawOffset = c.sawOffset || s.hasOffset
		c.sawLocal = c.sawLocal || !s.hasOffset
		return r, nil
	}
	if errors.Is(err, ErrDayOrder) {
		return r, err
	}
	if _, ok := errors.AsType[zoneError](err); ok {
		return r, fmt.Errorf("%w; pass the zone that the file was written in as --tz", err)
	}
	return r, fmt.Errorf("%w; correct it, or give its layout as --time-format", err)
}

var errAmbiguousCell = fmt.Errorf("%w; pass --time-format dmy or --time-format mdy", errAmbiguous)

func (c *Column) byTokens(text string) (spelling, error) {
	s, ok := scan(text)
	if !ok && c.Kind(text) == Clock {
		return s, errors.New("it has no date")
	} else if !ok {
		return s, errSpelling
	}
	if !s.yearLast {
		return s, nil
	}
	c.sawYearLast = true
	switch proven := s.provenOrder(); {
	case proven == unknownOrder:
		if c.order == unknownOrder && s.day != s.month && s.exists() {
			return s, errAmbiguousCell
		}
	case c.order == unknownOrder:
		c.order = proven
	case c.order != proven:
		return s, fmt.Errorf("its %w are swapped, as the column is read %s; make the dates agree, or check --time-format", ErrDayOrder, c.order)
	}
	return s.inOrder(c.order), nil
}

func (c *Column) byLayout(text string) (spelling, error) {
	var t time.Time
	var err error
	if strings.Contains(c.layout, "%") {
		t, err = timefmt.ParseInLocation(text, c.layout, time.UTC)
		// timefmt rolls 30 February over into March.
		if err == nil && t.Day() <= 3 && nonzeroDigits(timefmt.Format(t, c.layout)) != nonzeroDigits(text) {
			err = errSpelling
		}
	} else {
		t, err = time.ParseInLocation(c.layout, text, time.UTC)
	}
	if err != nil {
		return spelling{}, fmt.Errorf("it does not fit the layout %q", c.layout)
	}
	s := wallClock(t)
	s.hasClock = containsAny(c.layout, "15", "04", "%H", "%I", "%M", "%k", "%l", "%T", "%R", "%r", "%X", "%c", "%s", "%+")
	name, offset := t.Zone()
	switch {
	case containsAny(c.layout, "%z", ":z", "%s", "Z07", "-07"), strings.HasSuffix(text, "Z"), containsAny(text, "UTC", "GMT"):
		s.hasOffset, s.offset = true, offset
	case name != "UTC":
		// Both parsers give an abbreviation that they do not know the offset 0.
		s.abbreviation = name
	}
	return s, nil
}

// nonzeroDigits is what stays the same however a time is padded.
func nonzeroDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '1' || r > '9' {
			return -1
		}
		return r
	}, text)
}
