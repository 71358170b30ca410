package tsapi

import (
	"math"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

const (
	errValue             = refusal("ERR TSDB: invalid value")
	errTimestamp         = refusal("ERR TSDB: invalid timestamp")
	errNegativeTimestamp = refusal("ERR TSDB: invalid timestamp, must be a nonnegative integer")
)

func parseTimestamp(text string) (int64, bool) {
	t, ok := resp.ParseInt(text)
	return t, ok && t >= 0
}

// parseBound reads one end of a range, for whose extreme a sign may stand.
func parseBound(text, sign string, extreme int64) (int64, bool) {
	if text == sign {
		return extreme, true
	}
	return parseTimestamp(text)
}

func parseBounds(fromText, toText string) (from, to int64, _ error) {
	from, ok := parseBound(fromText, "-", 0)
	if !ok {
		return 0, 0, refusal("ERR TSDB: wrong fromTimestamp")
	}
	to, ok = parseBound(toText, "+", math.MaxInt64)
	if !ok {
		return 0, 0, refusal("ERR TSDB: wrong toTimestamp")
	}
	return from, to, nil
}

func parseSample(timeText, valueText string) (time int64, value float64, err error) {
	value, ok := parseSampleValue(valueText)
	if !ok {
		return 0, 0, errValue
	}
	time, err = parseSampleTime(timeText)
	return time, value, err
}

func parseSampleTime(text string) (int64, error) {
	time, ok := resp.ParseInt(text)
	switch {
	case text == "*":
		return keyspace.Now, nil
	case !ok:
		return 0, errTimestamp
	case time < 0:
		return 0, errNegativeTimestamp
	}
	return time, nil
}

// parseSampleValue takes a finite number as JSON spells it, or NaN.
func parseSampleValue(text string) (float64, bool) {
	unsigned := strings.TrimPrefix(text, "-")
	rest, whole, digits := cutDigits(unsigned, 0)
	if whole == 0 {
		return math.NaN(), isWord(unsigned, "nan") || isWord(text, "+nan")
	}
	ok := whole == 1 || unsigned[0] != '0'
	decimals := 0
	if fraction, found := strings.CutPrefix(rest, "."); found {
		rest, decimals, digits = cutDigits(fraction, digits)
		ok = ok && decimals > 0
	}
	if rest == "" && whole+decimals <= 15 && text == unsigned { // Both are exact, so the quotient is the nearest float.
		return float64(digits) / math.Pow10(decimals), ok
	}
	// ParseFloat judges the exponent, but would let an underscore or hexadecimal pass.
	ok = ok && (rest == "" || (rest[0] == 'e' || rest[0] == 'E') && !strings.Contains(rest, "_"))
	value, err := strconv.ParseFloat(text, 64)
	return value, ok && err == nil
}

// cutDigits also appends the digits to a number, which may overflow.
func cutDigits(text string, number int64) (rest string, count int, _ int64) {
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		number = 10*number + int64(text[count]-'0')
	}
	return text[count:], count, number
}
