package timetext

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const day = 24 * time.Hour

// Month and Year are the longest that the calendar has, so that a retention or a
// ban never ends before the date that its writer had in mind.
const (
	Month = 31 * day
	Year  = 366 * day
)

var (
	calendarTerm = regexp.MustCompile(`[\d.]+(mo|y)`)
	// A capital M is months in Grafana and minutes in lower case.
	capitalM = regexp.MustCompile(`[\d.] *M([^A-Za-z]|$)`)
)

// ParseDuration is time.ParseDuration with d (24 hours), w (7 days), mo ([Month])
// and y ([Year]) added. Errors match fault.ErrInvalid.
func ParseDuration(text string) (time.Duration, error) {
	if err := checkUnambiguous(text); err != nil {
		return 0, err
	}
	inSeconds := calendarTerm.ReplaceAllStringFunc(strings.TrimSpace(text), func(term string) string {
		count, unit, ok := splitCalendarTerm(term)
		if !ok {
			return term
		}
		return strconv.FormatFloat(math.Round(count*unit.Seconds()), 'f', 0, 64) + "s"
	})
	d, err := str2duration.ParseDuration(inSeconds)
	if err != nil {
		return 0, fault.Invalidf("%.80q is not a duration such as 90s, 1h30m, 7d or 6mo (units: ns, us, ms, s, m, h, d, w, mo, y; at most 291 years)", text)
	}
	return d, nil
}

func checkUnambiguous(text string) error {
	if capitalM.MatchString(text) {
		return fault.Invalidf("the M in %.80q could mean minutes or months; write m for minutes, or mo for months", text)
	}
	return nil
}

func splitCalendarTerm(term string) (count float64, unit time.Duration, ok bool) {
	unit = Month
	if strings.HasSuffix(term, "y") {
		unit = Year
	}
	count, err := strconv.ParseFloat(strings.TrimRight(term, "moy"), 64)
	return count, unit, err == nil
}

// ErrCalendarWidth is the error of a month or a year as the width of stored buckets.
var ErrCalendarWidth = fault.Invalidf("stored buckets all have one width, which months and years do not; use 1d, from which a query can make calendar months")

// ParseWidth is ParseDuration for buckets of one width. It refuses months and years,
// since such buckets would not be the calendar's.
func ParseWidth(text string) (time.Duration, error) {
	if calendarTerm.MatchString(text) {
		return 0, ErrCalendarWidth
	}
	return ParseDuration(text)
}

// FormatDuration writes d in the largest unit, up to days, that it is a whole number of.
func FormatDuration(d time.Duration) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if d != 0 && d%unit.size == 0 {
			return strconv.FormatInt(int64(d/unit.size), 10) + unit.name
		}
	}
	return d.String()
}

// shifted returns now moved by a signed duration in either letter case. Whole months
// and years go by the calendar of now's zone.
func shifted(now time.Time, shift string) (time.Time, error) {
	if shift == "" {
		return now, nil
	}
	// A URL turns an unescaped plus into a space, so a space alone counts as one.
	if !strings.ContainsAny(shift[:1], "+- ") {
		return time.Time{}, errSpelling
	}
	if err := checkUnambiguous(shift); err != nil {
		return time.Time{}, err
	}
	shift = strings.ToLower(strings.ReplaceAll(shift, " ", ""))
	rest, err := ParseDuration(shift)
	if err != nil {
		return time.Time{}, err
	}
	months, sign := 0, 1
	if rest < 0 {
		sign = -1
	}
	for _, term := range calendarTerm.FindAllString(shift, -1) {
		count, unit, _ := splitCalendarTerm(term)
		whole := sign * int(count)
		rest -= time.Duration(whole) * unit
		if unit == Year {
			whole *= 12
		}
		months += whole
	}
	return addMonths(now, months).Add(rest), nil
}

// addMonths stops at the last day of a month that is too short for t's.
func addMonths(t time.Time, months int) time.Time {
	if months == 0 {
		return t // AddDate could pick the other of two equal clock times.
	}
	lastDay := time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return t.AddDate(0, months, min(lastDay-t.Day(), 0))
}
