package amount

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/redoubt/redoubt/internal/base/timetext"
)

// rounded keeps so many significant digits.
func rounded(n float64, digits int) float64 {
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', digits, 64), 64) // It reads what it wrote.
	return n
}

// scaled writes n in the largest of units, each a thousand of the last, that it reaches.
func scaled(n float64, digits int, units ...string) string {
	n = rounded(n, digits)
	for ; math.Abs(n) >= 1000 && len(units) > 1; units = units[1:] {
		n /= 1000
	}
	return humanize.Commaf(rounded(n, digits)) + " " + units[0]
}

// Bytes writes three digits of a size, in decimal units: 60.5 GB.
func Bytes(n float64) string { return scaled(n, 3, "B", "kB", "MB", "GB", "TB", "PB", "EB") }

// Count writes 2.5, 86,400 or 604.8 million.
func Count(n float64) string {
	switch {
	case n >= 999_999.5:
		return scaled(n/1e6, 4, "million", "billion", "trillion", "quadrillion")
	case n >= 100:
		return humanize.Commaf(math.Round(n))
	}
	return humanize.Commaf(rounded(n, 3))
}

// Of writes an exact count with its noun, as in "1,204 entries".
func Of[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + inflect(noun, n == 1)
}

// About writes an estimate with its noun, as in "604.8 million points".
func About(n float64, noun string) string { return Count(n) + " " + inflect(noun, n == 1) }

func inflect(noun string, one bool) string {
	if one {
		return noun
	}
	return english.PluralWord(2, noun, "")
}

// Money writes a sum in no particular currency.
func Money(n float64) string {
	switch {
	case n > 0 && n < 0.005:
		return "<0.01"
	case n < 100:
		return strconv.FormatFloat(n, 'f', 2, 64)
	}
	return Count(n)
}

// Share writes 0.2 as 20%.
func Share(share float64) string { return Count(100*share) + "%" }

// Period is timetext.FormatDuration with years.
func Period(d time.Duration) string {
	if d > 0 && d%Year == 0 {
		return strconv.Itoa(int(d/Year)) + "y"
	}
	return timetext.FormatDuration(d)
}
