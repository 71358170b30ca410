package edgefile

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

var (
	// mangled matches a whole number that has been through a float, or a number format.
	mangled = regexp.MustCompile(`^(\d([.,]\d+)?[Ee]\+\d+|\d[.,]\d+[Ee]\d+|\d+[.,]0+|\d{1,3}([,\x{a0}\x{202f}]\d{3})+)$`)
	grouped = regexp.MustCompile(`^\d{1,3}([ .']\d{3})+$`)
	// damagedNumber matches what is suspect only where the other ids are numbers.
	damagedNumber = regexp.MustCompile(`^\d+([\s,;|].*|:|\.\d+|(['.]\d{3})+)$`)
)

func (r *reader) parseID(p *plan, cell string, line int) (follow.User, error) {
	if table.IsDigits(cell) {
		if p.rounded && table.IsRounded(cell) {
			return "", fmt.Errorf("%.60q seems to be an id that a spreadsheet has rounded to 15 digits; get the file again with that column as text, or put a ' before the id", cell)
		}
		return follow.ParseUser(cell)
	}
	id := cell
	var err error
	switch {
	case p.IsJSON():
		err = checkNumber(cell, false)
	case strings.HasPrefix(cell, textfile.EscapeMark):
		id = unescapeID(cell)
	case isMissing(cell) || cell == "-":
		err = fmt.Errorf("%q seems to stand for a missing id; if it is one, put a ' before it", cell)
	case table.IsDigits(width.Narrow.String(cell)):
		err = fmt.Errorf("%.60q has full-width digits, which would make it another user than the number; use plain digits, or put a ' before it", cell)
	default:
		err = checkNumber(cell, p.numeric)
	}
	if err != nil {
		return "", err
	}
	if p.numeric && !p.recent.sawText && !table.IsDigits(id) {
		p.recent.sawText = true
		r.Notef("most ids are numbers, but line %d has the id %.64q", line, id)
	}
	return follow.ParseUser(id)
}

// CheckID refuses a whole number that has been through a float, as in a database's column of that type.
func CheckID(id string) error {
	if checkNumber(id, false) != nil {
		return fault.Invalidf("%.60q seems to be an id that has been through a float, which can lose digits; make its column whole numbers or text", id)
	}
	return nil
}

// checkNumber refuses what is left of a number that another program has rewritten.
func checkNumber(id string, amongNumbers bool) error {
	switch digits := leadingDigits(id); {
	// The first test spares UUIDs and hashes the patterns.
	case digits == 0 || digits == len(id) || id[digits] < 0x80 && !strings.ContainsAny(id, ".,+;|:' \t"):
	case mangled.MatchString(id):
		return fmt.Errorf("%.60q seems to be an id that a spreadsheet has rewritten as a number, which can lose digits; get the file again, with that column as text", id)
	case amongNumbers && damagedNumber.MatchString(id):
		return fmt.Errorf("%.60q stands among whole numbers, and seems to be one with a number format or a stray separator; if it is an id, put a ' before it", id)
	}
	return nil
}

func isNumber(id string) bool { return table.IsDigits(id) || grouped.MatchString(id) }

// areRounded reports whether all the long ids end in zeros, too many for chance.
func areRounded(ids []string) bool {
	const enoughZeros = 6
	zeros, seen := 0, map[string]bool{}
	for _, id := range ids {
		if len(id) <= table.SpreadsheetDigits || !table.IsDigits(id) || seen[id] {
			continue
		} else if !table.IsRounded(id) {
			return false
		}
		// A number such as 10^18 was round to begin with.
		seen[id] = true
		if !strings.HasSuffix(id[:table.SpreadsheetDigits], "000") {
			zeros += len(id) - table.SpreadsheetDigits
		}
	}
	return zeros >= enoughZeros
}

// isFooter reports whether two cells are a row such as "Total 7" or "(7 rows)".
func isFooter(first, second string) bool {
	return isTotal(first) && table.StartsWithDigit(second) || second == "rows)" || second == "row)" || second == "rows" && table.IsDigits(first)
}

func isTotal(id string) bool {
	return len(id) >= len("total") && len(id) <= len("total:") && strings.EqualFold(strings.TrimSuffix(id, ":"), "total")
}

// escapeID returns a cell that a spreadsheet leaves alone and parseID gives back.
func escapeID(id string) string {
	cell := textfile.Escape(id)
	if cell == id && (id[0] == '%' || strings.HasPrefix(id, "```") || strings.HasPrefix(id, "// ") || isMissing(id) || isTotal(id) || id == "rows" || id == "rows)" || id == "row)" || checkNumber(id, true) != nil) {
		cell = textfile.EscapeMark + strings.ReplaceAll(id, `\`, `\x5c`)
	}
	// With an apostrophe at both ends, it would be an id in quotes.
	if start, found := strings.CutSuffix(cell, "'"); found && cell != id {
		return start + `\x27`
	}
	return cell
}

// unescapeID takes a cell that starts with an apostrophe. That is part of the id,
// as in 'tis, unless it is a quote or the id has need of a mark.
func unescapeID(cell string) string {
	if len(cell) > 1 && strings.HasSuffix(cell, "'") {
		return cell[1 : len(cell)-1]
	}
	if id := textfile.Unescape(cell); id != "" && (table.IsDigits(id) || escapeID(id) != id) {
		return id
	}
	return cell
}
