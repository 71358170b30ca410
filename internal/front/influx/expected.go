package influx

import (
	"bytes"
	"math"
)

// Collectors send the same series in the same order, and most values are short decimals.
// These functions read such text in one pass, and leave all else to the general ones.

// addExpected takes the first line, if it is the expected series with one plain number and
// the last line's timestamp. It returns the line's size, or 0.
func (d *decoder) addExpected(body []byte) int {
	key := d.batch.Expected()
	if key == "" || len(d.stamp) == 0 || d.dumpMoved || len(body) <= len(key) || body[len(key)] != '=' || string(body[:len(key)]) != key {
		return 0
	}
	value, size := plainNumber(body[len(key)+1:])
	rest := body[len(key)+1+size:]
	end := 1 + len(d.stamp)
	if size == 0 || len(rest) <= end || rest[0] != ' ' || rest[end] != '\n' || !bytes.Equal(rest[1:end], d.stamp) {
		return 0
	}
	d.batch.AddExpected(d.line, d.time, value)
	return len(body) - len(rest) + end + 1
}

// plainNumber reads a number such as -21.5 or 7i from the start of text. Its size is 0 if
// there is none, or if it has too many digits for one division to give the nearest float.
func plainNumber(text []byte) (value float64, size int) {
	const maxDigits = 15
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		size++
	}
	var mantissa int64
	digits, whole := 0, 0
	for ; size < len(text) && digits <= maxDigits; size++ {
		if c := text[size]; '0' <= c && c <= '9' {
			mantissa, digits = 10*mantissa+int64(c-'0'), digits+1
		} else if c == '.' && whole == 0 && digits > 0 {
			whole = digits
		} else {
			break
		}
	}
	value = float64(mantissa)
	switch {
	case digits == 0 || digits > maxDigits || whole == digits || negative && mantissa == 0:
		return 0, 0
	case whole > 0:
		value /= math.Pow10(digits - whole)
	case size < len(text) && text[size] == 'i':
		size++
	}
	if negative {
		value = -value
	}
	return value, size
}
