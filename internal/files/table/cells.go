package table

import (
	"slices"
	"strings"
	"unicode"
)

// Cell returns cells[i], or "" if there is none.
func Cell(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

// Width counts cells up to the last that is filled.
func Width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

// Fold drops a name's case and punctuation, so that "User ID" is userid.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Words is a set of folded names.
type Words map[string]bool

// NewWords takes the names with blanks between them.
func NewWords(list string) Words {
	set := Words{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// Has reports whether a name is in the set once it is folded.
func (w Words) Has(name string) bool { return len(name) <= 40 && w[Fold(name)] }

// SpreadsheetDigits is how many digits of a number a spreadsheet keeps.
const SpreadsheetDigits = 15

// IsRounded reports whether a cell is a longer number whose other digits are zeros.
func IsRounded(cell string) bool {
	return len(cell) > SpreadsheetDigits && IsDigits(cell) && strings.Trim(cell[SpreadsheetDigits:], "0") == ""
}

// IsDigits reports whether a cell is a whole number with no sign.
func IsDigits(cell string) bool {
	for i := range len(cell) {
		if cell[i]-'0' > 9 {
			return false
		}
	}
	return cell != ""
}

// IsWord reports whether a cell has a letter.
func IsWord(cell string) bool { return strings.ContainsFunc(cell, unicode.IsLetter) }

// StartsWithDigit reports whether a cell starts as a number or a date does.
func StartsWithDigit(cell string) bool { return cell != "" && cell[0]-'0' <= 9 }

var totalWords = NewWords(`total totals subtotal sum summe gesamt average avg mean median min max minimum maximum count`)

// IsTotal reports whether a cell is a word that starts a footer, such as "Total:".
func IsTotal(cell string) bool { return totalWords.Has(cell) }

// IsComment reports whether a line is plainly no data: a comment, a row of empty
// cells, a drawn rule or a code fence. An id or a name may start with #, % or // too,
// so a comment has a blank or another mark after its own.
func IsComment(line string) bool {
	if line != "" && (StartsWithDigit(line) || line[0]|0x20-'a' < 26) {
		return false
	}
	line = strings.TrimSpace(line)
	switch {
	case strings.Trim(line, ",;|\" \t\x1a") == "", strings.HasPrefix(line, "```"), strings.HasPrefix(line, "// "):
		return true
	case isMarked(line):
		return strings.Trim(line[1:], ",;") == "" || strings.ContainsAny(line[1:2], "#% \t")
	}
	return strings.Contains(line, "---") && strings.Trim(line, "-+:| \t") == ""
}

// isCommentRow allows for the quotes that a spreadsheet puts around a comment that holds
// its separator. Quotes that have no such reason mark an id or a name, such as "#".
func isCommentRow(line string) bool {
	text, quoted := strings.CutPrefix(line, `"`)
	if !quoted || !IsWord(text) && !strings.ContainsAny(text, "0123456789#%") {
		return IsComment(line)
	}
	return IsComment(text) && strings.ContainsAny(text, ",;\t")
}

func isMarked(line string) bool {
	for line != "" && line[0] == ' ' {
		line = line[1:]
	}
	return line != "" && (line[0] == '#' || line[0] == '%')
}

// Count returns the number of items that pass a test.
func Count[T any](items []T, test func(T) bool) (passed int) {
	for _, item := range items {
		if test(item) {
			passed++
		}
	}
	return passed
}

// Most reports whether at least half of the items, and at least one, pass a test.
func Most[T any](items []T, test func(T) bool) bool {
	return len(items) > 0 && 2*Count(items, test) >= len(items)
}

// All reports whether there are items, and each passes a test.
func All[T any](items []T, test func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
