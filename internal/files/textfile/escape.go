package textfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EscapeMark starts an exported cell that does not stand for itself. After the
// mark, \xNN stands for a byte, and all else for itself.
const EscapeMark = "'"

// Spreadsheets show, and save, a longer number with an exponent.
const maxSafeDigits = 11

var (
	// converted matches what a spreadsheet may take for a number, date or truth value.
	converted = regexp.MustCompile(`(?i)^(true|false|\PL*((e|t|z|[ap]m?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*)\PL+){0,2}(z|[ap]m?|\pL{3})?)$`)
	// splitFormula matches a formula that another choice of separator would set free.
	splitFormula = regexp.MustCompile(`^[;,][ "]*[=+\-@]`)
)

// Escape returns a cell that neither a spreadsheet nor a CSV reader alters.
func Escape(text string) string {
	if strings.Trim(text, "0123456789") == "" {
		if len(text) > maxSafeDigits || len(text) > 1 && text[0] == '0' {
			return EscapeMark + text
		}
		return text
	}
	plain := !strings.ContainsAny(text[:1], "=+-@#"+EscapeMark) && !isConverted(text)
	for i := range text {
		plain = plain && !mustSpell(text, i)
	}
	if plain {
		return text
	}
	cell := []byte(EscapeMark)
	for i := 0; i < len(text); {
		_, size := utf8.DecodeRuneInString(text[i:])
		if text[i] == '\\' || mustSpell(text, i) {
			for _, b := range []byte(text[i : i+size]) {
				cell = fmt.Appendf(cell, `\x%02x`, b)
			}
		} else {
			cell = append(cell, text[i:i+size]...)
		}
		i += size
	}
	return string(cell)
}

func isConverted(text string) bool {
	if !strings.ContainsFunc(text, unicode.IsDigit) {
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	}
	return converted.MatchString(text)
}

// mustSpell reports whether the character at i would not survive in a cell.
func mustSpell(text string, i int) bool {
	switch r, _ := utf8.DecodeRuneInString(text[i:]); r {
	case ' ':
		return i == 0 || i == len(text)-1
	case ';', ',':
		return splitFormula.MatchString(text[i:])
	default:
		return r == utf8.RuneError || !unicode.IsPrint(r)
	}
}

// Unescape is the inverse of Escape.
func Unescape(cell string) string {
	rest, marked := strings.CutPrefix(cell, EscapeMark)
	if !marked || !strings.Contains(rest, `\x`) {
		return rest
	}
	var text []byte
	for rest != "" {
		if len(rest) >= 4 && rest[:2] == `\x` {
			if b, err := strconv.ParseUint(rest[2:4], 16, 8); err == nil {
				text, rest = append(text, byte(b)), rest[4:]
				continue
			}
		}
		text, rest = append(text, rest[0]), rest[1:]
	}
	return string(text)
}
