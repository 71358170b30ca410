package timetext

import (
	"fmt"
	"strings"
	"time"
)

var unitFormats = map[time.Duration]string{time.Second: "s", time.Millisecond: "ms", time.Microsecond: "us", time.Nanosecond: "ns"}

// Format returns the value of --time-format that reads cells as those so far were read, or ""
// if they left nothing to choose.
func (c *Column) Format() string {
	switch {
	case c.layout != "":
		return c.layout
	case c.numbers == serialDays:
		return "excel"
	case c.order == dayFirst:
		return "dmy"
	case c.order == monthFirst:
		return "mdy"
	}
	return unitFormats[c.unit]
}

// LocalZone returns the zone in which cells with no offset were read, or nil if there were none.
func (c *Column) LocalZone() *time.Location {
	if !c.sawLocal {
		return nil
	}
	return c.zone
}

// HasLayout reports whether the column is read by a strftime or Go layout.
func (c *Column) HasLayout() bool { return c.layout != "" }

// HasClock reports whether any cell so far was more than a date.
func (c *Column) HasClock() bool { return c.sawClock || c.numbers == epochs }

// String says how the cells so far were read, as in "Unix seconds".
func (c *Column) String() string {
	var parts []string
	if c.unit != 0 {
		parts = append(parts, "Unix "+unitNames[c.unit])
	}
	switch {
	case c.layout != "":
		parts = append(parts, fmt.Sprintf("layout %q", c.layout))
	case c.numbers == serialDays:
		parts = append(parts, "spreadsheet days")
	case c.numbers == compactDates:
		parts = append(parts, "YYYYMMDD")
	case c.sawYearLast && c.order != unknownOrder:
		parts = append(parts, "dates with the "+string(c.order))
	case c.sawLocal || c.sawOffset:
		parts = append(parts, "dates")
	}
	if c.sawShortYear {
		parts = append(parts, "ending in a two-digit year from 1969 to 2068")
	}
	if c.sawLocal {
		parts = append(parts, "in "+c.zone.String()+" (--tz)")
	} else if c.sawOffset {
		parts = append(parts, "with their own offsets")
	}
	return strings.Join(parts, ", ")
}
