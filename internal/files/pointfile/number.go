package pointfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/point"
)

// decimalMark is a set, so that it can also say which marks a cell may have.
type decimalMark uint8

const (
	decimalPoint decimalMark = 1 << iota
	decimalComma
	eitherMark = decimalPoint | decimalComma
)

var decimalMarks = map[string]decimalMark{"": eitherMark, "point": decimalPoint, "comma": decimalComma}

func isMissing(cell string) bool {
	if cell == "" || table.IsDigits(cell[len(cell)-1:]) {
		return cell == ""
	}
	switch strings.ToLower(cell) {
	case "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", `\n`, "none", "nil", "-", "--", "---", "–", "—", ".", "?",
		"undefined", "unavailable", "unknown", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?":
		return true
	}
	return cell == "MM" // NOAA's buoys write this.
}

// numeral is a cell taken apart. It has a value for each mark that it fits:
// 1.234 fits both, with different values.
type numeral struct {
	fits                 decimalMark
	withPoint, withComma float64
	unit                 string
}

var (
	// A sign may stand on either side of a currency, after the digits, or as brackets.
	dressedNumber = regexp.MustCompile(`^(\(?)([-+]?)(\p{Sc}?) ?([-+]?)([\d.,](?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)(-?)` +
		`( ?(?:%|\p{Sc}|°[CF]?)| \pL[\pL\d/]{0,7})?(\)?)$`)
	// The groups of two are India's lakhs and crores.
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:[' ]\d{3})+)(?:\.\d*)?$`)

	plainSigns = strings.NewReplacer("−", "-", "’", "'")
	swapMarks  = strings.NewReplacer(",", ".", ".", ",")
	dropGroups = strings.NewReplacer(",", "", "'", "", " ", "")
)

// scanNumeral returns a numeral that fits no mark if the cell is not a number.
func scanNumeral(cell string) numeral {
	if v, ok := point.ParseFloat(cell); ok {
		const groupDigits = 3
		_, fraction, hasPoint := strings.Cut(cell, ".")
		if !hasPoint {
			return numeral{fits: eitherMark, withPoint: v, withComma: v}
		}
		if len(fraction) != groupDigits && table.IsDigits(fraction) {
			return numeral{fits: decimalPoint, withPoint: v}
		}
	}
	switch {
	case strings.EqualFold(cell, "true"):
		return numeral{fits: eitherMark, withPoint: 1, withComma: 1}
	case strings.EqualFold(cell, "false"):
		return numeral{fits: eitherMark}
	}
	// Grafana and others put an apostrophe before a sign, so that a spreadsheet sees no formula.
	cell = strings.TrimPrefix(cell, "'")
	parts := dressedNumber.FindStringSubmatch(plainSigns.Replace(norm.NFKC.String(cell)))
	if parts == nil {
		return numeral{}
	}
	digits, sign := parts[5], 1.0
	switch parts[1] + parts[2] + parts[4] + parts[6] + parts[8] {
	case "-", "()":
		sign = -1
	case "", "+":
	default:
		return numeral{}
	}
	n := numeral{unit: parts[3] + strings.TrimSpace(parts[7])}
	if v, ok := parseGrouped(digits); ok {
		n.fits, n.withPoint = n.fits|decimalPoint, sign*v
	}
	if v, ok := parseGrouped(swapMarks.Replace(digits)); ok {
		n.fits, n.withComma = n.fits|decimalComma, sign*v
	}
	return n
}

func parseGrouped(digits string) (float64, bool) {
	if strings.ContainsAny(digits, ",' ") && groupedNumber.MatchString(digits) {
		digits = dropGroups.Replace(digits)
	}
	return point.ParseFloat(digits)
}

func isNumber(cell string) bool { return !isMissing(cell) && scanNumeral(cell).fits != 0 }

func (n numeral) isAmbiguous() bool { return n.fits == eitherMark && n.withPoint != n.withComma }

// notation is how one column writes its numbers. What the look-ahead left open,
// the first cell that shows it settles.
type notation struct {
	mark decimalMark
	unit string
}

var errDecimal = errors.New("pass --decimal point or --decimal comma")

// parse takes a cell that is not missing.
func (f *notation) parse(cell string) (float64, error) {
	if v, ok := f.parsePlain(cell); ok {
		return v, nil
	}
	n := scanNumeral(cell)
	switch {
	case n.fits == 0:
		return 0, errors.New("is not a number; correct it, or name the column in --label-column if it holds names")
	case n.fits&f.mark == 0:
		return 0, errors.New("does not have the column's decimal mark; correct it, or check --decimal")
	case f.mark == eitherMark && n.isAmbiguous():
		return 0, fmt.Errorf("is ambiguous: it could be %s or %s; %w", point.FormatValue(n.withPoint), point.FormatValue(n.withComma), errDecimal)
	case n.unit != "" && f.unit != "" && n.unit != f.unit:
		return 0, fmt.Errorf("is not in %s like the cells above; export it without formatting, convert it, or name the column in --label-column if it holds names", f.unit)
	case n.unit != "":
		f.unit = n.unit
	}
	f.mark &= n.fits
	if f.mark == decimalComma {
		return n.withComma, nil
	}
	return n.withPoint, nil
}

// isBare reports whether a cell is a number with no unit.
func (f *notation) isBare(cell string) bool {
	if _, ok := f.parsePlain(cell); ok {
		return true
	}
	n := scanNumeral(cell)
	return n.fits != 0 && n.unit == ""
}

// parsePlain is the fast path, for numbers with no groups or unit.
func (f *notation) parsePlain(cell string) (float64, bool) {
	if f.mark != decimalPoint && strings.Contains(cell, ".") {
		return 0, false
	}
	if f.mark == decimalComma {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	return point.ParseFloat(cell)
}
