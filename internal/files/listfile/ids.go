package listfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// idSeparators leave out the bar and the blank, which ids often hold. Those part
// cells only under a header.
const idSeparators = "\t,;"

var (
	trailingComment = regexp.MustCompile(`\s+(#|//|;)(\s.*)?$`)
	numberAndText   = regexp.MustCompile(`^\s*\d+ +[^\s#;/]`)
	// mangled matches a whole number that a program has saved as a fraction.
	mangled = regexp.MustCompile(`^(\d([.,]\d+)?[Ee]\+\d\d|\d+\.0)$`)
	quoted  = regexp.MustCompile(`^"([^"]|"")*"$`)
)

func isIDName(name string) bool {
	return idNames[ban.User].has(name) || idNames[ban.Device].has(name) || vagueNames.has(name)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// parseID refuses what is left of a number that has been through a spreadsheet.
func parseID(kind ban.Kind, id string) (ban.Key, error) {
	if strings.ContainsAny(id, "+.") && mangled.MatchString(id) {
		return "", fmt.Errorf("%q seems to be an id that a spreadsheet has rewritten; get the file again, with that column as text", id)
	}
	return ban.ParseKey(kind, id)
}

// readIDs reads users or devices from a table, or else one from each line.
func (r *reader) readIDs(head []string, preamble string) error {
	t := r.findListHeader(head)
	if wide, ok := r.findIDTable(head, preamble); ok && (t.names == nil || wide.separator != ' ') {
		return r.readTable(wide)
	}
	if r.options.Column != "" || t.names != nil {
		if _, err := r.makePlan(t); err != nil {
			return err
		}
	}
	if err := r.skipHeader(t); err != nil {
		return err
	}
	if t.names != nil {
		r.notef("line %d, %.60q, is taken for the header; put it in double quotes if it is an id", r.lines.Number(), t.names[0])
	}
	doubtful := t.names == nil && (headsNumbers(t.sample, 0) || headsWords(t.sample))
	for {
		line, err := r.next()
		if err != nil {
			return err
		}
		if r.isAside(line) || t.names != nil && strings.TrimSpace(line) == t.names[0] {
			continue
		}
		id, err := r.idOf(line)
		if doubtful && err == nil && !strings.HasPrefix(line, `"`) {
			err = fmt.Errorf("%.60q stands above ids of another form, like a header; put it in double quotes if it is an id", id)
		}
		var key ban.Key
		doubtful = false
		if err == nil {
			key, err = parseID(r.kind, id)
		}
		if err != nil {
			r.reject(r.lines.Number(), err)
		} else {
			r.add(r.lines.Number(), key, "")
		}
	}
}

// idOf returns the id on a line of a list. Double quotes keep all that they enclose.
func (r *reader) idOf(line string) (string, error) {
	if isDigits(line) {
		return line, nil
	}
	id := strings.TrimSpace(line)
	if !quoted.MatchString(id) {
		id = trailingComment.ReplaceAllString(id, "")
		if id != line {
			r.notef("blanks around an id, and comments after it, are dropped; put an id in double quotes to keep them")
		}
	}
	if quoted.MatchString(id) {
		return strings.ReplaceAll(id[1:len(id)-1], `""`, `"`), nil
	}
	switch {
	case id[0] == '#' || strings.Contains(id, " #"):
		return "", fmt.Errorf("%.60q could be an id or a comment; put an id in double quotes, and a blank after a comment's #", id)
	case strings.ContainsAny(id, idSeparators):
		return "", fmt.Errorf("%.60q could be an id or several columns; put an id in double quotes, or pick a column with --column", id)
	case isBinary(id):
		return "", fmt.Errorf("%.60q has control characters; put it in double quotes if they belong to the id", id)
	}
	return id, nil
}

// standsAlone reports whether an id reads back as itself from any line of a list.
func standsAlone(id string) bool {
	if isDigits(id) {
		return true
	}
	r := reader{kind: ban.User}
	if r.isAside(id) || strings.ContainsFunc(id, func(c rune) bool { return unicode.IsControl(c) || c == '\ufeff' }) {
		return false
	}
	read, err := r.idOf(id)
	_, isTable := r.findIDTable([]string{id}, "")
	return err == nil && read == id && !isTable && !isIDName(id) && !isObject(id) && !mangled.MatchString(id) && refuseOtherShapes([]string{id}) == nil
}

// headsNumbers reports whether a column's first cell is a word and its others, of
// which there are several, are all numbers.
func headsNumbers(rows [][]string, column int) bool {
	return len(rows) > 2 && strings.ContainsFunc(textfile.Cell(rows[0], column), unicode.IsLetter) && !strings.ContainsFunc(textfile.Cell(rows[0], column), unicode.IsDigit) &&
		!slices.ContainsFunc(rows[1:], func(row []string) bool { return !isDigits(textfile.Cell(row, column)) })
}

// headsWords reports whether a phrase such as "Banned users" stands above single words.
func headsWords(rows [][]string) bool {
	isPhrase := func(row []string) bool { return strings.Contains(row[0], " ") }
	return len(rows) > 1 && isPhrase(rows[0]) && slices.ContainsFunc(strings.Fields(rows[0][0]), isIDName) && !most(rows[1:], isPhrase)
}

// isHeading reports whether a cell is a name that a header of ids is known to have.
func (r *reader) isHeading(cell string) bool {
	_, isNumber := strconv.Atoi(r.options.Column)
	named := isNumber != nil && cell != "" && textfile.Fold(cell) != "" && textfile.Fold(cell) == textfile.Fold(r.options.Column)
	return named || isIDName(cell)
}

// findListHeader looks for the header of a list of ids. Only lines of several
// words, or those above an empty one, pass for its titles.
func (r *reader) findListHeader(head []string) table {
	rows := make([][]string, len(head))
	for i, line := range head {
		if !r.isAside(line) {
			rows[i] = []string{strings.TrimSpace(line)}
		}
	}
	for i, row := range rows[:min(len(rows), maxTitleLines)] {
		if row == nil {
			continue
		}
		// Quotes mark an id, unless the program that wrote the file put them on every line.
		isQuoted := func(row []string) bool { return row == nil || quoted.MatchString(row[0]) }
		if r.isHeading(row[0]) && (!isQuoted(row) || i+1 < len(rows) && !slices.ContainsFunc(rows[i:], func(row []string) bool { return !isQuoted(row) })) {
			return newTable(rows, ',', i)
		}
		if !strings.Contains(row[0], " ") && !strings.HasPrefix(row[0], "sep=") && (i+1 == len(rows) || rows[i+1] != nil) {
			break
		}
	}
	return newTable(rows, ',', -1)
}

// findIDTable reports whether a header, or a separator on most lines, makes a table.
func (r *reader) findIDTable(head []string, preamble string) (table, bool) {
	for _, separator := range []byte(separators) {
		rows := r.split(head, separator)
		for i, row := range rows[:min(len(rows), maxTitleLines)] {
			if t := newTable(rows, separator, i); r.isHeader(row, t) && !r.isHeading(head[i]) {
				return t, true
			}
			if textfile.Width(row) > 1 && separator != ' ' && i+1 < len(rows) && textfile.Width(rows[i+1]) == textfile.Width(row) {
				break // The rows have begun, and one of them may hold the word "user".
			}
		}
	}
	for _, separator := range []byte(idSeparators + " ") {
		var rows [][]string
		for _, line := range head {
			rows = append(rows, r.split([]string{trailingComment.ReplaceAllString(line, "")}, separator)[0])
		}
		t := newTable(rows, separator, -1)
		if !most(t.sample, func(row []string) bool { return len(row) > 1 }) ||
			separator == ' ' && !most(slices.DeleteFunc(slices.Clone(head), r.isAside), numberAndText.MatchString) {
			continue
		}
		column, _ := strconv.Atoi(r.options.Column)
		if names := textfile.Split(preamble, separator); r.isHeader(names, t) {
			t.names, t.commented = names, true
		} else if headsNumbers(t.sample, column-1) || slices.ContainsFunc(t.sample[0], otherNames.has) {
			t = newTable(rows, separator, slices.IndexFunc(rows, func(row []string) bool { return row != nil }))
		}
		return t, true
	}
	return table{}, false
}

// isHeader reports whether a row names the columns of t's sample.
func (r *reader) isHeader(row []string, t table) bool {
	known := func(cell string) bool {
		return r.isHeading(cell) || otherNames.has(cell) || kindNames.has(cell) || textfile.Fold(cell) == "status" || textfile.Fold(cell) == "action"
	}
	switch {
	case len(row) < 2 || !slices.ContainsFunc(row, r.isHeading) || slices.ContainsFunc(row, isDigits):
		return false
	case t.separator == ' ':
		return !slices.ContainsFunc(row, func(cell string) bool { return !known(cell) })
	case len(t.sample) == 0:
		return true
	}
	// In "user,alice" above "user,bob", the word is data.
	column := slices.IndexFunc(row, r.isHeading)
	return most(t.sample, func(row []string) bool { return len(row) > 1 }) && !most(t.sample, func(row []string) bool { return r.isHeading(textfile.Cell(row, column)) })
}
