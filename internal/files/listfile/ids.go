package listfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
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
	return idNames[ban.User].Has(name) || idNames[ban.Device].Has(name) || vagueNames.Has(name)
}

// parseID refuses what is left of a number that has been through a spreadsheet.
func parseID(kind ban.Kind, id string) (ban.Key, error) {
	if strings.ContainsAny(id, "+.") && mangled.MatchString(id) {
		return "", fmt.Errorf("%q seems to be an id that a spreadsheet has rewritten; get the file again, with that column as text", id)
	}
	return ban.ParseKey(kind, id)
}

// readIDs reads a user or a device from each line.
func (r *reader) readIDs() error {
	header, err := r.skipListHeader()
	if err != nil {
		return err
	}
	lines := r.filledLines()
	if header != "" || r.options.Column != "" && len(lines) > 0 {
		oneColumn := table.Columns{Separator: ',', Names: []string{strings.Trim(header, `"`)}, Sample: [][]string{lines[:min(len(lines), 1)]}}
		if _, err := r.makePlan(&oneColumn); err != nil {
			return err
		}
	}
	doubtful := header == "" && len(lines) > 1 && (headsNumbers(lines[0], lines[1:]) || headsWords(lines[0], lines[1:]))
	for {
		line, err := r.next()
		if err != nil {
			return err
		}
		if r.isAside(line) || strings.TrimSpace(line) == header {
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
			r.Reject(r.lines.Number(), err)
		} else {
			r.add(r.lines.Number(), key, "")
		}
	}
}

// idOf returns the id on a line of a list. Double quotes keep all that they enclose.
func (r *reader) idOf(line string) (string, error) {
	if table.IsDigits(line) {
		return line, nil
	}
	id := strings.TrimSpace(line)
	if !quoted.MatchString(id) {
		id = trailingComment.ReplaceAllString(id, "")
		if id != line {
			r.Notef("blanks around an id, and comments after it, are dropped; put an id in double quotes to keep them")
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
	case table.HasControl(id):
		return "", fmt.Errorf("%.60q has control characters; put it in double quotes if they belong to the id", id)
	}
	return id, nil
}

// standsAlone reports whether an id reads back as itself from any line of a list.
func standsAlone(id string) bool {
	if table.IsDigits(id) {
		return true
	}
	r := reader{kind: ban.User}
	if r.isAside(id) || strings.ContainsFunc(id, func(c rune) bool { return unicode.IsControl(c) || c == '\ufeff' }) {
		return false
	}
	read, err := r.idOf(id)
	isHeader := isIDName(id) || r.namesIDs(table.Columns{Separator: ' ', Names: strings.Fields(id)}) || slices.ContainsFunc(strings.Split(id, "|"), isIDName)
	isOtherForm := id[0] == '[' || strings.HasPrefix(id, "sep=") || table.IsObject(id) || numberAndText.MatchString(id) || table.CheckText([]string{id}) != nil
	return err == nil && read == id && !isHeader && !isOtherForm && !mangled.MatchString(id)
}

// headsNumbers reports whether a word stands above several cells that are all numbers.
func headsNumbers(first string, below []string) bool {
	isNumber := func(cell string) bool { return table.IsDigits(strings.TrimSpace(cell)) }
	return len(below) > 1 && table.IsWord(first) && !strings.ContainsFunc(first, unicode.IsDigit) && table.All(below, isNumber)
}

// headsWords reports whether a phrase such as "Banned users" stands above single words.
func headsWords(first string, below []string) bool {
	isPhrase := func(line string) bool { return strings.Contains(strings.TrimSpace(line), " ") }
	return isPhrase(first) && slices.ContainsFunc(strings.Fields(first), isIDName) && !table.Most(below, isPhrase)
}

// isHeading reports whether a cell is a name that a header of ids is known to have.
func (r *reader) isHeading(cell string) bool { return isIDName(cell) || r.isAskedFor(cell) }

// skipListHeader takes the header of a list of ids, if it has one, and returns it. Only
// lines of several words, or those above an empty one, pass for its titles.
func (r *reader) skipListHeader() (header string, err error) {
	head := r.lines.Peek(table.HeadLines)
	var titles []table.Remark
	for i, line := range head[:min(len(head), maxTitleLines)] {
		line = strings.TrimSpace(line)
		if r.isAside(line) {
			continue
		}
		// Quotes mark an id, unless the program that wrote the file put them on every line.
		allQuoted := table.All(head[i+1:], func(line string) bool { return r.isAside(line) || quoted.MatchString(strings.TrimSpace(line)) })
		if r.isHeading(line) && (!quoted.MatchString(line) || allQuoted) {
			r.passOver(titles...)
			r.Notef("line %d, %.60q, is taken for the header; put it in double quotes if it is an id", r.lines.Number()+i+1, line)
			for range i + 1 {
				_, err = r.lines.Next()
			}
			return line, err
		}
		if !strings.Contains(line, " ") && (i+1 == len(head) || !r.isAside(head[i+1])) {
			break
		}
		titles = append(titles, table.Remark{Line: r.lines.Number() + i + 1, Text: line})
	}
	return "", nil
}

// isIDTable reports whether a header, or a separator on most lines, makes a table.
func (r *reader) isIDTable(t *table.Reader) bool {
	if r.namesIDs(t.Columns) {
		return true
	}
	return t.Separator != '|' && table.Most(r.filledLines(), func(line string) bool {
		line = trailingComment.ReplaceAllString(line, "")
		if t.Separator == ' ' {
			return numberAndText.MatchString(line)
		}
		return strings.IndexByte(line, t.Separator) >= 0 && !quoted.MatchString(line)
	})
}

func startsWithNumber(cells []string) bool {
	return table.IsDigits(table.Cell(cells, 0)) && !strings.ContainsAny(strings.Join(cells, ""), idSeparators)
}

func isMastodonFollows(c table.Columns) bool { return c.Index("showboosts") >= 0 }

// namesIDs reports whether a row names several columns, one of which holds ids.
func (r *reader) namesIDs(c table.Columns) bool {
	isKnown := func(name string) bool {
		return r.isHeading(name) || otherNames.Has(name) || kindNames.Has(name) || table.Fold(name) == "status" || table.Fold(name) == "action"
	}
	column := slices.IndexFunc(c.Names, r.isHeading)
	switch {
	case namesDecisions(c), isMastodonFollows(c):
		return true
	case len(c.Names) < 2 || column < 0 || slices.ContainsFunc(c.Names, table.IsDigits):
		return false
	case c.Separator == ' ':
		return table.All(c.Names, isKnown) && !r.isHeading(strings.Join(c.Names, ""))
	}
	// In "user,alice" above "user,bob", the word is data.
	return len(c.Sample) == 0 || table.Most(c.Sample, func(row []string) bool { return len(row) > 1 }) && !table.Most(c.Values(column), r.isHeading)
}

func (r *reader) guessIDHeader(c table.Columns) (bool, error) {
	number, _ := strconv.Atoi(r.options.Column)
	return headsNumbers(c.Name(number-1), c.Values(number-1)) || slices.ContainsFunc(c.Names, otherNames.Has), nil
}
