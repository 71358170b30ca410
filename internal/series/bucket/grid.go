// Package bucket cuts time into buckets and summarises the points in them.
package bucket

import (
	"regexp"
	"strconv"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Grid divides time into buckets. It has a fixed width, a calendar width or one bucket.
type Grid struct {
	// every is a fixed width in microseconds, counted from the Unix epoch.
	every int64
	// days and months are calendar widths, counted from 1 January 1970 in zone,
	// moved by firstDay.
	days, months, firstDay int64
	zone                   *time.Location
	// whole is a single bucket.
	whole *point.Span
	// start, if set, cuts short the bucket that holds it.
	start *int64
}

var calendarStep = regexp.MustCompile(`^(\d{1,4})(d|w|mo|y)$`)

// Every returns the grid of a fixed step, in microseconds.
func Every(step int64) Grid { return Grid{every: step} }

// Whole returns the grid that has span as its one bucket.
func Whole(span point.Span) Grid { return Grid{whole: &span} }

// ParseStep returns the grid of a step such as 90s or 1mo. Whole days, weeks,
// months and years follow zone's calendar, and weeks start on Monday.
func ParseStep(step string, zone *time.Location) (Grid, error) {
	const firstMonday = 4
	if m := calendarStep.FindStringSubmatch(step); m != nil {
		if n, _ := strconv.ParseInt(m[1], 10, 64); n > 0 {
			return map[string]Grid{
				"d":  {zone: zone, days: n},
				"w":  {zone: zone, days: 7 * n, firstDay: firstMonday},
				"mo": {zone: zone, months: n},
				"y":  {zone: zone, months: 12 * n},
			}[m[2]], nil
		}
	}
	d, err := str2duration.ParseDuration(step)
	if err != nil || d <= 0 || d%time.Microsecond != 0 {
		return Grid{}, fault.Invalidf("step %.40q is not a length of time; write one such as 500ms, 15s, 5m, 1h, 1d, 1w, 1mo or 1y", step)
	}
	return Grid{every: d.Microseconds()}, nil
}

// StartingAt returns the grid without the times before t.
func (g Grid) StartingAt(t int64) Grid {
	g.start = &t
	return g
}

// Bucket returns the span of the bucket that holds t.
func (g Grid) Bucket(t int64) (span point.Span) {
	switch {
	case g.whole != nil:
		span = *g.whole
	case g.every > 0:
		span = point.Span{From: t, To: t}.Align(g.every)
	default:
		_, span = g.calendarBucket(t)
	}
	if g.start != nil {
		span.From = max(span.From, *g.start)
	}
	return span
}

// calendarBucket also returns the bucket's first day or month, counted from 1970.
func (g Grid) calendarBucket(t int64) (unit int64, span point.Span) {
	local, width := time.UnixMicro(t).In(g.zone), max(g.days, g.months)
	if g.months > 0 {
		unit = point.Floor(int64(local.Year()-1970)*12+int64(local.Month()-1), width)
	} else {
		unit = point.Floor(dayOf(local)-g.firstDay, width) + g.firstDay
	}
	// Clocks set back across midnight show yesterday's date after today began.
	end := g.startOf(unit + width)
	for end <= t {
		unit += width
		end = g.startOf(unit + width)
	}
	return unit, point.Span{From: g.startOf(unit), To: end - 1}
}

// Count returns how many buckets span touches. It includes any day that a zone skipped.
func (g Grid) Count(span point.Span) int64 {
	switch {
	case g.whole != nil:
		return 1
	case g.every > 0:
		return (point.Floor(span.To, g.every)-point.Floor(span.From, g.every))/g.every + 1
	}
	first, _ := g.calendarBucket(span.From)
	last, _ := g.calendarBucket(span.To)
	return (last-first)/max(g.days, g.months) + 1
}

// Widen returns the span of all the buckets that span touches.
func (g Grid) Widen(span point.Span) point.Span {
	return g.Bucket(span.From).Hull(g.Bucket(span.To))
}

// Fixed returns the step of a grid that follows no calendar: 0 for a single bucket.
func (g Grid) Fixed() (step int64, ok bool) { return g.every, g.zone == nil }

// Nests reports whether, within span, no bucket of a fixed step crosses the edge
// of one of the grid's.
func (g Grid) Nests(step int64, span point.Span) bool {
	if g.zone == nil && g.every%step == 0 {
		return true
	}
	if span.Empty() {
		return false
	}
	regular := g.zone != nil && max(g.days, 1)*secondsPerDay*1e6%step == 0
	for t := span.From; t < span.To; {
		edge := g.Bucket(t).To + 1
		if edge <= span.To && edge%step != 0 {
			return false
		}
		t = edge
		if !regular {
			continue
		}
		// Until the clocks change, the next edges are whole steps after this one.
		began, ends := time.UnixMicro(edge).In(g.zone).ZoneBounds()
		switch {
		case began.UnixMicro() == edge: // It may be a day that has no midnight.
		case ends.IsZero():
			return true
		default:
			t = max(edge, ends.UnixMicro()-1)
		}
	}
	return true
}

// startOf returns the first instant of a day or month, counted from 1970. That
// is not midnight where the clocks skip it, and the first where they repeat it.
func (g Grid) startOf(unit int64) int64 {
	day := unit
	if g.months > 0 {
		day = dayOf(time.Date(1970, time.Month(unit+1), 1, 0, 0, 0, 0, time.UTC))
	}
	t := time.Date(1970, 1, int(day+1), 0, 0, 0, 0, g.zone)
	began, ends := t.ZoneBounds()
	if dayOf(t) < day {
		return ends.UnixMicro()
	}
	if before := began.Add(-time.Microsecond); !began.IsZero() && dayOf(before) >= day {
		_, offset := before.Zone()
		return time.Unix(day*secondsPerDay-int64(offset), 0).UnixMicro()
	}
	return t.UnixMicro()
}

const secondsPerDay = 24 * 60 * 60

// dayOf counts the days from 1 January 1970 to t's date.
func dayOf(t time.Time) int64 {
	_, offset := t.Zone()
	return point.Floor(t.Unix()+int64(offset), secondsPerDay) / secondsPerDay
}
