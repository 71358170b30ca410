package timetext

import (
	"strconv"
	"strings"
	"time"
)

// number is a decimal held exactly, to nine places.
type number struct {
	negative          bool
	whole, billionths uint64
}

func scanNumber(text string) (n number, ok bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	whole, rest := cutDigits(text)
	if whole == "" {
		return n, false
	}
	var fraction string
	if rest != "" && (rest[0] == '.' || rest[0] == ',') {
		fraction, rest = cutDigits(rest[1:])
	}
	if rest != "" {
		if rest[0] != 'e' && rest[0] != 'E' {
			return n, false
		}
		exponent, err := strconv.ParseUint(strings.TrimPrefix(rest[1:], "+"), 10, 5)
		if err != nil {
			return n, false
		}
		fraction += strings.Repeat("0", int(exponent))
		whole, fraction = whole+fraction[:exponent], fraction[exponent:]
	}
	var err error
	n.whole, err = strconv.ParseUint(whole, 10, 64)
	n.billionths = uint64(billionths(fraction))
	return n, err == nil
}

// likelyUnit picks the unit that puts n between 1973 and 5138, or else seconds.
func (n number) likelyUnit() time.Duration {
	switch {
	case n.whole < 1e11:
		return time.Second
	case n.whole < 1e14:
		return time.Millisecond
	case n.whole < 1e17:
		return time.Microsecond
	}
	return time.Nanosecond
}

// RecentUnit returns the unit in which text is a Unix time from 1990 to 2099, or 0.
func RecentUnit(text string) time.Duration {
	n, ok := scanNumber(text)
	t, err := n.since1970(n.likelyUnit())
	if !ok || err != nil || t.UTC().Year() < 1990 || t.UTC().Year() > 2099 {
		return 0
	}
	return n.likelyUnit()
}

// IsRecentEpoch reports whether text has a [RecentUnit].
func IsRecentEpoch(text string) bool { return RecentUnit(text) != 0 }

// since1970 takes a unit of at most a second.
func (n number) since1970(unit time.Duration) (time.Time, error) {
	perSecond := uint64(time.Second / unit)
	if n.whole/perSecond > lastSecond {
		return time.Time{}, errRange
	}
	seconds := int64(n.whole / perSecond)
	nanos := int64(n.whole%perSecond*uint64(unit) + n.billionths/perSecond)
	if n.negative {
		seconds, nanos = -seconds, -nanos
	}
	return time.Unix(seconds, nanos), nil
}

// asSerial reads n as a spreadsheet's count of days.
func (n number) asSerial() (spelling, error) {
	// Spreadsheets disagree about the days before March 1900.
	const first, last = 61, 2958465
	if n.negative || n.whole < first || n.whole > last {
		return spelling{}, errRange
	}
	// Days are saved with about ten decimals, so finer digits are noise.
	clock := (time.Duration(n.billionths) * secondsPerDay).Round(time.Millisecond)
	s := wallClock(time.Date(1899, time.December, 30+int(n.whole), 0, 0, 0, 0, time.UTC).Add(clock))
	s.hasClock = clock != 0
	return s, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// value takes a few digits and nothing else.
func value(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

// billionths takes the digits after a decimal point.
func billionths(digits string) int {
	if digits == "" {
		return 0
	}
	n := value(digits[:min(len(digits), 9)])
	for range 9 - len(digits) {
		n *= 10
	}
	return n
}
