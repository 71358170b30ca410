package timetext

import (
	"errors"
	"fmt"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// spelling is a time as written, before a zone makes it an instant.
type spelling struct {
	year, month, day           int
	hour, minute, second, nano int
	hasClock                   bool
	// yearLast marks a date such as 02/03/2024. Until inOrder has run, day holds
	// its first number and month its second.
	yearLast  bool
	shortYear bool
	hasOffset bool
	offset    int // seconds east of UTC
	// abbreviation, such as CET, means something only within a zone.
	abbreviation string
}

func wallClock(t time.Time) spelling {
	s := spelling{year: t.Year(), month: int(t.Month()), day: t.Day(), nano: t.Nanosecond(), hasClock: true}
	s.hour, s.minute, s.second = t.Clock()
	return s
}

// dayOrder says how to read a date whose year comes last.
type dayOrder string

const (
	unknownOrder dayOrder = ""
	dayFirst     dayOrder = "day first"
	monthFirst   dayOrder = "month first"
)

// ErrDayOrder matches the errors about the order of day and month. They cast
// doubt on a whole column, not on one cell.
var ErrDayOrder = errors.New("day and month")

var errAmbiguous = fmt.Errorf("%w are ambiguous", ErrDayOrder)

// provenOrder returns the order of a yearLast date, if just one makes it real.
func (s spelling) provenOrder() dayOrder {
	switch asIs, swapped := s.exists(), s.inOrder(monthFirst).exists(); {
	case asIs && !swapped:
		return dayFirst
	case swapped && !asIs:
		return monthFirst
	}
	return unknownOrder
}

func (s spelling) inOrder(order dayOrder) spelling {
	if order == monthFirst {
		s.day, s.month = s.month, s.day
	}
	return s
}

func (s spelling) exists() bool {
	if s.month < 1 || s.month > 12 || s.day < 1 {
		return false
	}
	if s.day > 28 && s.day > time.Date(s.year, time.Month(s.month+1), 0, 0, 0, 0, 0, time.UTC).Day() {
		return false
	}
	endOfDay := s.hour == 24 && s.minute == 0 && s.second == 0 && s.nano == 0
	return endOfDay || s.hour < 24 && s.minute < 60 && s.second < 60
}

// in returns the instant at which zone's clocks show s. If they show it twice,
// t is the first and repeat is how much later the second comes.
func (s spelling) in(zone *time.Location) (t time.Time, repeat time.Duration, err error) {
	if !s.exists() {
		return t, 0, errors.New("the calendar has no such day or hour")
	}
	wall := time.Date(s.year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.nano, time.UTC)
	if s.hasOffset || zone == time.UTC && s.abbreviation == "" {
		return wall.Add(-time.Duration(s.offset) * time.Second), 0, nil
	}

	// No offset reaches a day, so these two surround any change of the clocks.
	_, before := wall.Add(-24 * time.Hour).In(zone).Zone()
	_, after := wall.Add(24 * time.Hour).In(zone).Zone()
	at := func(offset int) (time.Time, bool) {
		t := wall.Add(-time.Duration(offset) * time.Second)
		name, actual := t.In(zone).Zone()
		return t, actual == offset && (s.abbreviation == "" || s.abbreviation == name)
	}
	first, firstFits := at(before)
	second, secondFits := at(after)
	switch {
	case firstFits && secondFits && s.hasClock:
		return first, second.Sub(first), nil
	case firstFits:
		return first, 0, nil
	case secondFits:
		return second, 0, nil
	case s.abbreviation != "":
		return t, 0, zoneError(fmt.Sprintf("%s is not in use in the zone %s at that time", s.abbreviation, zone))
	case !s.hasClock:
		return first, 0, nil // A day whose midnight is skipped starts at the change.
	}
	return t, 0, zoneError(fmt.Sprintf("the clocks in %s skip that time", zone))
}

// zoneError is an error that another zone would cure.
type zoneError string

func (e zoneError) Error() string { return string(e) }
