package resp

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// ParseInt reads an integer as strictly as Redis does: with no plus sign, leading zero or space.
func ParseInt(text string) (n int64, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if digits == "" || len(digits) > 19 || digits[0] == '0' {
		return 0, text == "0"
	}
	var size uint64
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return 0, false
		}
		size = 10*size + uint64(digit)
	}
	if negative {
		return -int64(size), size <= 1<<63
	}
	return int64(size), size < 1<<63
}

// ParseDouble reads a number as Redis does. It takes an infinity and hexadecimal, but
// neither NaN nor a number that is too large or too small to hold.
func ParseDouble(text string) (x float64, ok bool) {
	if strings.Contains(text, "_") {
		return 0, false
	}
	exponentMarks := "eE"
	if strings.ContainsAny(text, "xX") {
		exponentMarks = "pP"
		if !strings.ContainsAny(text, exponentMarks) {
			text += "p0" // Go wants the exponent that C does without.
		}
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(x) {
		return 0, false
	}
	if at := strings.IndexAny(text, exponentMarks); at >= 0 {
		text = text[:at]
	}
	underflowed := x == 0 && strings.Trim(text, "+-.0xX") != ""
	return x, !underflowed
}

// appendValue spells a number with the fewest digits that identify it: plainly from 1 up to 1E16,
// unless it is too large to have a fraction and ends in a zero.
func appendValue(to []byte, x float64) []byte {
	switch size := math.Abs(x); {
	case size >= 1 && size < 1<<52, size == 0, size >= 1 && size < 1e16 && math.Mod(size, 10) != 0:
		return appendPlain(to, x)
	case math.IsNaN(x):
		return append(to, "NaN"...)
	case math.IsInf(x, 1):
		return append(to, "Infinity"...)
	case math.IsInf(x, -1):
		return append(to, "-Infinity"...)
	}
	to, _, exponent := appendMantissa(to, x)
	return strconv.AppendInt(append(to, 'E'), int64(exponent), 10)
}

// appendDouble spells a number as Redis does, with an exponent only where it saves several zeros.
func appendDouble(to []byte, x float64) []byte {
	switch size := math.Abs(x); {
	case size >= 1e-3 && size < 1e4 || size == 0:
		return appendPlain(to, x)
	case math.IsNaN(x):
		return append(to, "nan"...)
	case math.IsInf(x, 1):
		return append(to, "inf"...)
	case math.IsInf(x, -1):
		return append(to, "-inf"...)
	case size <= 1<<62 && x == math.Trunc(x):
		return strconv.AppendInt(to, int64(x), 10)
	}
	mantissa, digits, exponent := appendMantissa(to, x)
	if lastPlace := exponent - digits + 1; lastPlace > -7 && lastPlace < 8 {
		return appendPlain(to, x)
	}
	mantissa = append(mantissa, 'e')
	if exponent >= 0 {
		mantissa = append(mantissa, '+')
	}
	return strconv.AppendInt(mantissa, int64(exponent), 10)
}

// appendPlain has a quick way for numbers of up to two decimals, as most readings are.
func appendPlain(to []byte, x float64) []byte {
	hundredths := math.RoundToEven(x * 100)
	if size := math.Abs(x); size < 1 || size >= 1e12 || hundredths/100 != x {
		return strconv.AppendFloat(to, x, 'f', -1, 64)
	}
	n := int64(hundredths)
	to = strconv.AppendInt(to, n/100, 10)
	switch fraction := byte(max(n, -n) % 100); {
	case fraction == 0:
		return to
	case fraction%10 == 0:
		return append(to, '.', '0'+fraction/10)
	default:
		return append(to, '.', '0'+fraction/10, '0'+fraction%10)
	}
}

// appendMantissa appends what stands before the exponent in scientific notation.
func appendMantissa(to []byte, x float64) (_ []byte, digits, exponent int) {
	start := len(to)
	to = strconv.AppendFloat(to, x, 'e', -1, 64)
	end := bytes.LastIndexByte(to, 'e')
	exponent, _ = strconv.Atoi(string(to[end+1:])) // AppendFloat wrote it.
	for _, c := range to[start:end] {
		if c >= '0' {
			digits++
		}
	}
	return to[:end], digits, exponent
}
