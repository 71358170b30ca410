package point

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// FormatTime returns a time in RFC 3339, in UTC.
func FormatTime(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }

const nanPrefix, nanSuffix = "NaN(0x", ")"

// FormatValue returns the shortest text from which ParseValue recovers every
// bit of v. A NaN other than math.NaN() is written as NaN(0x7ff0000000000002).
func FormatValue(v float64) string { return string(AppendValue(nil, v)) }

// AppendValue appends what FormatValue returns.
func AppendValue(dst []byte, v float64) []byte {
	switch bits, size := math.Float64bits(v), math.Abs(v); {
	case math.IsNaN(v) && bits != math.Float64bits(math.NaN()):
		return append(strconv.AppendUint(append(dst, nanPrefix...), bits, 16), nanSuffix...)
	case math.IsInf(v, 1):
		return append(dst, "Inf"...) // A spreadsheet takes +Inf for a formula.
	case size != 0 && size < 1e-7 || size >= 1e21:
		return strconv.AppendFloat(dst, v, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, 64)
}

// ParseValue is the inverse of FormatValue. Errors match fault.ErrInvalid.
func ParseValue(text string) (float64, error) {
	if payload, ok := strings.CutPrefix(text, nanPrefix); ok {
		payload, closed := strings.CutSuffix(payload, nanSuffix)
		bits, err := strconv.ParseUint(payload, 16, 64)
		if v := math.Float64frombits(bits); closed && err == nil && math.IsNaN(v) {
			return v, nil
		}
	} else if v, ok := ParseFloat(text); ok {
		return v, nil
	}
	return 0, fault.Invalidf("%.80q is not a number that a float64 holds; write it as 21.5, 1e-9, Inf or NaN", text)
}

// ParseFloat is strconv's, less the spellings that only Go source uses.
func ParseFloat(text string) (float64, bool) {
	for i := range len(text) {
		if c := text[i]; c == '_' || c == 'x' || c == 'X' {
			return 0, false
		}
	}
	v, err := strconv.ParseFloat(text, 64)
	return v, err == nil
}
