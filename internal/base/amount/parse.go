// Package amount reads counts, sizes, shares and periods as people type them, and
// writes them as people read them. Errors match fault.ErrInvalid.
package amount

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// Day and Year are as long as in a store's settings.
const (
	Day  = 24 * time.Hour
	Year = timetext.Year
)

// A comma stands only between thousands, so that 1,5 is not taken for 15.
var numberAndUnit = regexp.MustCompile(`^((?:[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+)(?:\.\d+)?(?:e[+-]?\d+)?|\.\d+) *([a-z%×]*)$`)

var ungroup = strings.NewReplacer(",", "", "_", "", " ", "")

// split returns a number that is not negative, and its unit in lower case.
func split(text string) (n float64, unit string, ok bool) {
	parts := numberAndUnit.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, "", false
	}
	n, err := strconv.ParseFloat(ungroup.Replace(parts[1]), 64)
	return n, parts[2], err == nil
}

var multiples = map[string]float64{
	"": 1, "x": 1, "×": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6,
	"b": 1e9, "bn": 1e9, "g": 1e9, "billion": 1e9, "t": 1e12, "trillion": 1e12,
}

// ParseNumber reads 1.5, 1,000, 1e6 or 100M, after any currency sign.
func ParseNumber(text string) (float64, error) {
	n, unit, ok := split(strings.TrimLeft(text, "$€£¥"))
	n *= multiples[unit]
	if !ok || multiples[unit] == 0 || math.IsInf(n, 0) {
		return 0, fault.Invalidf("%.40q is not a number such as 2.5, 1,000, 1e6 or 100M", text)
	}
	return n, nil
}

var pointBetweenThousands = regexp.MustCompile(`^\s*\d{1,3}\.\d{3}\s*$`)

// ParseCount is ParseNumber for a whole number.
func ParseCount(text string) (int64, error) {
	n, err := ParseNumber(text)
	whole := math.Round(n)
	switch {
	case err != nil:
		return 0, err
	case math.Abs(n-whole) > n*1e-15 || pointBetweenThousands.MatchString(text):
		return 0, fault.Invalidf("%.40q is not a whole number; write a thousand as 1000, 1,000 or 1k", text)
	case whole >= math.MaxInt64:
		return 0, fault.Invalidf("%.40q is too large; use a count below 9e18", text)
	}
	return int64(whole), nil
}

// ParseBytes reads 500MB or 16GiB. The unit is required, as 16 is rarely meant as bytes.
func ParseBytes(text string) (float64, error) {
	n, unit, ok := split(text)
	scale, err := humanize.ParseBytes("1" + unit)
	n *= float64(scale)
	if !ok || err != nil || unit == "" || math.IsInf(n, 0) {
		return 0, fault.Invalidf("%.40q is not a size such as 500MB or 16GiB", text)
	}
	return n, nil
}

// ParseShare reads 20% or 0.2.
func ParseShare(text string) (float64, error) {
	n, unit, ok := split(text)
	if unit == "%" {
		n, unit = n/100, ""
	}
	if !ok || unit != "" || n > 1 {
		return 0, fault.Invalidf("%.40q is not a share such as 20%% or 0.2", text)
	}
	return n, nil
}

var periods = map[string]time.Duration{
	"sec": time.Second, "second": time.Second, "min": time.Minute, "minute": time.Minute, "hr": time.Hour, "hour": time.Hour,
	"day": Day, "week": 7 * Day, "mo": timetext.Month, "month": timetext.Month, "y": Year, "yr": Year, "year": Year,
}

// ParsePeriod is timetext.ParseDuration with units as words too.
func ParsePeriod(text string) (time.Duration, error) {
	n, unit, ok := split(text)
	if length := float64(periods[strings.TrimSuffix(unit, "s")]); ok && length > 0 && n*length < math.MaxInt64 {
		return time.Duration(math.Round(n * length)), nil
	}
	d, err := timetext.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fault.Invalidf("%.40q is not a period such as 500ms, 10s, 5m, 7d, 6mo or 2y, of up to 291 years", text)
	}
	return d, nil
}

// ParseWidth is ParsePeriod for a rollup's step, which cannot be in months or years.
func ParseWidth(text string) (time.Duration, error) {
	if _, unit, _ := split(text); periods[strings.TrimSuffix(unit, "s")] >= timetext.Month {
		return 0, timetext.ErrCalendarWidth
	}
	return ParsePeriod(text)
}
