package adopt

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/point"
)

// flaw is why one key or item cannot be read. It is counted and the reading goes
// on, whereas any other error casts doubt on the whole source and ends it.
type flaw string

func (f flaw) Error() string { return string(f) }

const (
	errNotTime   flaw = "the time is neither a Unix epoch nor a date in the years 1 to 9999"
	errTwice     flaw = "the zone's clocks showed this time twice"
	errNotNumber flaw = "the value is not a number"
	errInexact   flaw = "the value is an integer that a float64 would round"
)

var epochUnits = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// earliestEpoch is 1990, in Unix seconds. From then until next year each unit
// has numbers of its own, which are unlike offsets and dates such as 2026032914.
const earliestEpoch = 631152000

// clock reads times in one format, as Unix microseconds.
type clock struct {
	// flag is what the user sets to state the format.
	flag string
	// At most one of these is set: the length of the buckets that numbers count,
	// the reader of a layout, or that of epochs in a stated unit.
	bucket         time.Duration
	layout, stated *timetext.Column

	dates  *timetext.Column
	epochs map[time.Duration]*timetext.Column
	latest float64
}

// newClock takes an epoch's unit, a bucket's length, a layout, or "" to go by
// each number's size.
func newClock(flag, format string, zone *time.Location) (c *clock, err error) {
	c = &clock{flag: flag, epochs: map[time.Duration]*timetext.Column{}, latest: float64(time.Now().AddDate(1, 0, 0).Unix())}
	if c.dates, err = timetext.NewColumn("", zone); err != nil {
		return nil, err
	}
	for name, unit := range epochUnits {
		if c.epochs[unit], err = timetext.NewColumn(name, zone); err != nil {
			return nil, err
		}
	}
	if unit, ok := epochUnits[format]; ok || format == "" {
		c.stated = c.epochs[unit]
	} else if length, notLength := timetext.ParseWidth(format); notLength == nil && length >= time.Microsecond {
		c.bucket = length
	} else if c.layout, err = timetext.NewColumn(format, zone); err != nil {
		return nil, fault.Invalidf("%s %.40q is not s, ms, us, ns, a bucket's length such as 1h, or a layout such as %%Y%%m%%d", flag, format)
	}
	return c, nil
}

func (c *clock) read(text string) (int64, error) {
	n, err := parseDecimal(text)
	switch isNumber := err == nil && !math.IsNaN(n) && !math.IsInf(n, 0); {
	case c.layout != nil:
		return c.readWith(c.layout, text)
	case c.bucket != 0:
		if t := n * float64(c.bucket.Microseconds()); !isNumber || n != math.Trunc(n) || t < float64(point.Always.From) || t >= float64(point.Always.To) {
			return 0, errNotTime
		}
		return int64(n) * c.bucket.Microseconds(), nil
	case !isNumber && c.dates.Kind(text) < timetext.Date:
		return 0, errNotTime
	case !isNumber:
		return c.readWith(c.dates, text)
	case c.stated != nil:
		return c.readWith(c.stated, text)
	}
	for unit, column := range c.epochs {
		if seconds := n * unit.Seconds(); earliestEpoch <= seconds && seconds <= c.latest {
			return c.readWith(column, text)
		}
	}
	return 0, fault.Invalidf("%.40s is not a time from 1990 to next year in seconds, ms, us or ns; say what it is with %s", text, c.flag)
}

func (c *clock) readWith(column *timetext.Column, text string) (int64, error) {
	reading, err := column.Parse(text)
	switch {
	case errors.Is(err, timetext.ErrDayOrder), column.Undecided():
		return 0, fault.Invalidf("%.40s does not show whether the day or the month comes first; in a key, say so with --key-time", text)
	case err != nil:
		return 0, errNotTime
	case reading.Repeat != 0:
		return 0, errTwice
	}
	return reading.Time.UnixMicro(), nil
}

// parseDecimal is ParseFloat without Go's own spellings, which data does not mean.
func parseDecimal(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.ContainsAny(text, "xX_") {
		return 0, errNotNumber
	}
	return n, nil
}

func parseValue(text string) (float64, error) {
	text = strings.TrimSpace(text)
	n, err := parseDecimal(text)
	if digits := strings.TrimLeft(text, "+-0"); math.Abs(n) >= 1<<53 && strings.Trim(digits, "0123456789") == "" {
		// A float64 may have been printed in full, or with its fewest digits.
		if size := math.Abs(n); digits != strconv.FormatFloat(size, 'f', 0, 64) && digits != strconv.FormatFloat(size, 'f', -1, 64) {
			return 0, errInexact
		}
	}
	return n, err
}
