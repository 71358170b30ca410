package edgefile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// separators are in the order in which they win a tie. The blank stands for any
// run of blanks.
const separators = "\t;,| "

// table is what the head of a file shows of its columns.
type table struct {
	// separator is zero for JSON Lines.
	separator byte
	// names is nil without a header.
	names []string
	// commented is set if the names come from a comment, which may leave some out.
	commented bool
	// above counts the lines of titles and header.
	above  int
	sample [][]string
}

// headRow is a line of the head that may be a title, the header or an edge.
type headRow struct {
	index int
	cells []string
	// marked is set if the line starts as a comment does.
	marked bool
}

func (r *reader) findTable(head []string) (table, error) {
	var t table
	var rows []headRow
	best := -1
	for _, separator := range []byte(separators) {
		candidate := table{separator: separator}
		split, score := candidate.splitHead(head), 0
		for _, row := range split {
			score += tidiness(row.cells, separator)
		}
		if i := r.findKnownHeader(split, separator); i >= 0 && (i+1 == len(split) || usualWidth(unmarked(split[i+1:])) > 1) {
			score += headLines * maxTidiness
		}
		if score > best {
			t, rows, best = candidate, split, score
		}
	}
	if err := r.findHeader(&t, rows); err != nil {
		return t, err
	}
	for _, row := range rows {
		if row.index >= t.above && !row.marked && !t.repeatsHeader(row.cells) {
			t.sample = append(t.sample, row.cells)
		}
	}
	if t.names == nil {
		t.names = r.findCommentedHeader(t)
		t.commented = t.names != nil
	} else if usualWidth(t.sample) == len(t.names)+1 && t.countsRows(0) && textfile.Cell(t.sample[0], 0) == "1" && strings.HasPrefix(head[t.above-1], `"`) {
		t.names = slices.Insert(t.names, 0, "") // R leaves the row numbers unnamed.
	}
	if t.names == nil && usualWidth(t.sample) < 2 {
		line, number := head[rows[0].index], r.lines.Number()+rows[0].index+1
		if t.sample == nil && rows[0].marked {
			return t, fault.Invalidf("line %d: %w", number, errMarked(line))
		}
		return t, fault.Invalidf("no edge could be read from this file; line %d: %.60q is not two ids with a comma, tab, semicolon, bar or blank between them", number, line)
	}
	return t, nil
}

func (t table) splitHead(head []string) (rows []headRow) {
	for i, line := range head {
		if !isAside(line) {
			rows = append(rows, headRow{i, t.split(line), isMarked(line)})
		}
	}
	return rows
}

// split returns a line's cells up to the last that is filled.
func (t table) split(line string) []string {
	cells := t.glue(textfile.Split(cutComment(line, t.separator, 2), t.separator))
	return cells[:textfile.Width(cells)]
}

func unmarked(rows []headRow) (cells [][]string) {
	for _, row := range rows {
		if !row.marked {
			cells = append(cells, row.cells)
		}
	}
	return cells
}

const maxTidiness = 3

// tidiness is 1 for a row that a separator parts, and 1 more for each of its first
// two cells that shows no sign of another separator.
func tidiness(cells []string, separator byte) int {
	if len(cells) < 2 {
		return 0
	}
	score := maxTidiness
	for i, cell := range cells[:2] {
		if separator != ',' {
			cell = strings.Replace(cell, ", ", " ", 1) // As in "Doe, Jane".
		}
		parts := strings.FieldsFunc(cell, func(c rune) bool { return c == ' ' || c == '|' })
		if strings.ContainsAny(cell, "\t;,{") || cell == "|" || strings.Count(cell, "|") > 1 ||
			len(parts) > 1 && (isDigits(parts[0]) || isDigits(parts[len(parts)-1]) && isDigits(textfile.Cell(cells, i+1))) {
			score--
		}
	}
	return score
}

var trailingComment = regexp.MustCompile(`\s#(\s|$)`)

// cutComment drops a comment from the end of a line, if the cells needed come before it.
func cutComment(line string, separator byte, needed int) string {
	if strings.IndexByte(line, '#') < 0 {
		return line
	}
	at := trailingComment.FindStringIndex(line)
	if at == nil || strings.Count(line[:at[0]], `"`)%2 != 0 || len(textfile.Split(line[:at[0]], separator)) < needed {
		return line
	}
	return line[:at[0]]
}

var clockSuffix = regexp.MustCompile(`^([AaPp][Mm]|Z|UTC|GMT|CES?T|[ECMP][SD]T|[+-]\d\d:?\d\d)$`)

// glue rejoins what blanks have parted: a date and its time of day, and the
// attributes that NetworkX writes in braces.
func (t table) glue(cells []string) []string {
	if t.separator != ' ' {
		return cells
	}
	for i := 1; i < len(cells); i++ {
		switch cell, before := cells[i], cells[i-1]; {
		case i > 1 && strings.HasPrefix(cell, "{") && strings.HasSuffix(cells[len(cells)-1], "}"):
			return cells[:i+1]
		case isClock(cell) && strings.ContainsAny(before, "-/.") && isDigit(before[0]) && !strings.Contains(before, ":"):
			end := i + 1
			for end < len(cells) && clockSuffix.MatchString(cells[end]) {
				end++
			}
			cells = slices.Replace(cells, i-1, end, strings.Join(cells[i-1:end], " "))
		}
	}
	return cells
}

func isClock(cell string) bool {
	colon := leadingDigits(cell[:min(len(cell), 2)])
	return colon > 0 && len(cell) > colon+2 && cell[colon] == ':' && isDigit(cell[colon+1])
}

// repeatsHeader reports whether a row is the header again, as in files joined end to end.
func (t table) repeatsHeader(cells []string) bool {
	if len(t.names) == 0 || len(cells) < len(t.names) {
		return false
	}
	for i, name := range t.names {
		if !strings.EqualFold(name, strings.TrimPrefix(cells[i], "\ufeff")) {
			return false
		}
	}
	return true
}

// usualWidth returns the commonest number of cells, other than 1 if there is another.
func usualWidth(rows [][]string) (usual int) {
	counts := map[int]int{}
	for _, row := range rows {
		if len(row) > 1 {
			counts[len(row)]++
		}
		if n := len(row); counts[n] > counts[usual] || counts[n] == counts[usual] && (usual < 2 || n > 1 && n < usual) {
			usual = n
		}
	}
	return usual
}

func (t table) columns() int {
	n := len(t.names)
	if t.names == nil || t.commented {
		for _, row := range t.sample {
			n = max(n, len(row))
		}
	}
	return n
}

// values returns the filled cells of a column in the sample.
func (t table) values(column int) (values []string) {
	for _, row := range t.sample {
		if cell := textfile.Cell(row, column); cell != "" && !isMissing(cell) {
			values = append(values, cell)
		}
	}
	return values
}

// countsRows reports whether a column goes up by one from each row to the next.
func (t table) countsRows(column int) bool {
	values := t.values(column)
	first, err := strconv.Atoi(textfile.Cell(values, 0))
	for i, value := range values {
		if value != strconv.Itoa(first+i) {
			return false
		}
	}
	return err == nil
}

func (t table) name(column int) string { return textfile.Cell(t.names, column) }

// label names a column for the user.
func (t table) label(column int) string {
	if name := t.name(column); name != "" {
		return fmt.Sprintf("%.40q", name)
	}
	return strconv.Itoa(column + 1)
}

func (t table) labels(columns []int) string {
	const maxLabels = 20
	var labels []string
	for _, column := range columns[:min(len(columns), maxLabels)] {
		labels = append(labels, t.label(column))
	}
	return strings.Join(labels, ", ")
}
