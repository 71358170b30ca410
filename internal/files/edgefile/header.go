package edgefile

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	maxTitleRows = 20
	titleNote    = "line %d, %.60q, is taken for a title"
)

// findHeader sets the names of t, if a row gives them, and the lines above its edges.
func (r *reader) findHeader(t *table, rows []headRow) error {
	if r.Format != "" {
		return nil
	}
	first := r.findKnownHeader(rows, t.separator)
	isHeader := first >= 0
	if !isHeader {
		first = skipTitles(rows, t.separator)
		if first == len(rows) {
			return nil
		}
		isHeader = r.options.Header == "yes"
		if row := rows[first]; r.options.Header == "" && r.findCommentedHeader(table{separator: t.separator, sample: unmarked(rows[first:])}) == nil {
			var sure bool
			isHeader, sure = r.heads(row.cells, unmarked(rows[first+1:]))
			if !sure {
				return fault.Invalidf("line %d: %.80q could be a header or an edge; pass --header yes or --header no",
					r.lines.Number()+row.index+1, strings.Join(row.cells, string(t.separator)))
			}
			if isHeader {
				r.notef("line %d is taken for the header; pass --header no if it is an edge", r.lines.Number()+row.index+1)
			}
		}
	}
	for _, row := range rows[:first] {
		if !row.marked {
			r.notef(titleNote, r.lines.Number()+row.index+1, strings.Join(row.cells, string(t.separator)))
			t.above = row.index + 1
		}
	}
	if isHeader {
		t.names, t.above = rows[first].cells, rows[first].index+1
	}
	return nil
}

// findKnownHeader returns the row whose words make it the header, or -1.
func (r *reader) findKnownHeader(rows []headRow, separator byte) int {
	if r.options.Header == "no" {
		return -1
	}
	for i, row := range rows[:min(len(rows), maxTitleRows)] {
		below := unmarked(rows[i+1:])
		if r.namesEnds(row.cells) && (separator != ' ' || !isProse(row.cells, below)) {
			return i
		}
		if !row.marked && (count(row.cells, isDigits) > 1 && isDigits(row.cells[0]) || len(row.cells) > 1 && recurs(row.cells, below)) {
			break // The edges have begun, and one may join users called "fan" and "leader".
		}
	}
	return -1
}

// isProse reports whether words that blanks part are a sentence, such as "Follower
// and followee", and so not in the places of the columns below.
func isProse(words []string, below [][]string) bool {
	return slices.ContainsFunc(words, proseWord.has) || slices.ContainsFunc(words, preposition.has) && count(words, namesSide) > 2 ||
		all(below, func(row []string) bool { return len(row) < len(words) }) && !all(words, isKnownName)
}

// isAskedFor reports whether an option gives a cell as the name of a column.
func (r *reader) isAskedFor(cell string) bool {
	o := r.options
	return isWord(cell) && !isNone(cell) && slices.ContainsFunc([]string{o.FollowerColumn, o.FolloweeColumn, o.TimeColumn, o.ActionColumn},
		func(option string) bool { return strings.EqualFold(option, cell) })
}

// namesEnds reports whether cells are known names of an edge's two ends.
func (r *reader) namesEnds(cells []string) bool {
	ends, sided := 0, false
	for _, cell := range cells {
		if r.isAskedFor(cell) || namesSide(cell) {
			ends, sided = ends+1, true
		} else if userName.has(cell) {
			ends++
		}
	}
	_, twins := findTwins(cells)
	return sided && ends > 1 || twins
}

// findCommentedHeader returns the names in a comment such as "# FromNodeId ToNodeId".
func (r *reader) findCommentedHeader(t table) []string {
	width := t.columns()
	for _, comment := range slices.Backward(r.preamble.comments) {
		if label, list, found := strings.Cut(comment, ":"); found && listName.has(label) {
			comment = list
		}
		for _, separator := range []byte(string(t.separator) + separators) {
			names := textfile.Split(comment, separator)
			if separator == ' ' {
				names = slices.DeleteFunc(names, func(name string) bool { return !isWord(name) }) // Such as an arrow.
			}
			names = names[:textfile.Width(names)]
			if len(names) > width && names[0] == "" {
				names = names[1:]
			}
			if len(names) > 1 && len(names) <= width && r.namesEnds(names) && (separator != ' ' || isKnownName(names[0]) && !isProse(names, nil)) {
				return names
			}
		}
	}
	return nil
}

// skipTitles returns the first row that is neither a comment nor too unlike those
// below to be their header or one of them.
func skipTitles(rows []headRow, separator byte) int {
	titles := 0
	for i, row := range rows {
		if row.marked {
			continue
		}
		below := unmarked(rows[i+1:])
		var isTitle bool
		switch usual := usualWidth(below); {
		case !slices.ContainsFunc(row.cells, isWord) || usual < 2:
		case count(row.cells, func(cell string) bool { return cell != "" }) < 2:
			isTitle = len(row.cells) < 2 || row.cells[0] == ""
		case isDigits(row.cells[0]) || recurs(row.cells, below):
		case separator == ' ' && len(row.cells) > 2 && count(row.cells, namesSide) > 1 && isProse(row.cells, below):
			isTitle = true
		case len(row.cells) != usual:
			isTitle = separator == ' ' && len(row.cells) > usual && count(row.cells, isWord) > 1 || most(below, startsWithNumbers) && isWord(row.cells[0]) && !isDigits(row.cells[1])
		}
		titles++
		if !isTitle || titles > maxTitleRows {
			return i
		}
	}
	return len(rows)
}

// heads says whether a first row with no known names is a header, and whether that is sure.
func (r *reader) heads(row []string, below [][]string) (isHeader, sure bool) {
	if slices.ContainsFunc(row, r.isAskedFor) {
		return true, true
	}
	if len(below) == 0 {
		return all(row, isKnownName) && !sampleUser.has(row[0]), true
	}
	if recurs(row, below) {
		return false, true
	}
	// Each column votes by whether its first cell is of the same sort as the others.
	t := table{sample: below}
	like, unlike := 0, 0
	for i, cell := range row {
		values := t.values(i)
		switch sort := r.sortOf(cell); {
		case cell == "" || isMissing(cell) || values == nil:
		case sort == "":
			if count(values, func(value string) bool { return r.sortOf(value) == "" }) == 0 {
				unlike++
			}
		case slices.ContainsFunc(values, func(value string) bool { return r.sortOf(value) == sort }), sort == sortNumber:
			like++
		case isKnownName(cell):
			unlike++
		}
	}
	known := count(row, isKnownName) > 1 && len(row[0]) != 1 || slices.ContainsFunc(row, followName.has)
	switch {
	case like > 0:
		// "Follows 2026" above numbers is a title, unless ids of both sorts are mixed.
		return false, !isWord(row[0]) || len(row) > 2 || len(below) < 2 || !all(below, startsWithNumbers)
	case unlike > 0:
		return true, len(below) > 1 || known || all(row, isKnownName)
	}
	return known, known || !slices.ContainsFunc(row, isWord)
}

const sortNumber = "number"

// sortOf tells apart the cells that cannot be a name, such as times, and the forms
// that ids share, such as u17. It is empty for a plain word.
func (r *reader) sortOf(cell string) string {
	if _, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil && !isWord(cell[:1]) || isDigits(strings.TrimPrefix(cell, textfile.EscapeMark)) {
		return sortNumber
	}
	switch stem := strings.TrimRight(cell, "0123456789"); {
	case r.times.Kind(cell) != timetext.NoTime:
		return "time"
	case verbOf(cell) != 0:
		return "action"
	case strings.ContainsAny(cell, "@/{"):
		return "address"
	case strings.ContainsFunc(stem, unicode.IsDigit):
		return "code"
	case stem != cell:
		return "numbered " + stem
	case len(cell) == 1:
		return "letter"
	}
	return ""
}

// recurs reports whether one of a row's first two cells is an id further down.
func recurs(row []string, below [][]string) bool {
	ids := row[:min(len(row), 2)]
	return slices.ContainsFunc(below, func(other []string) bool {
		return !slices.Equal(row, other) && slices.ContainsFunc(other[:min(len(other), 2)], func(cell string) bool {
			return cell != "" && slices.Contains(ids, cell) && !isDigits(cell) && !isKnownName(cell)
		})
	})
}

func isWord(cell string) bool { return strings.ContainsFunc(cell, unicode.IsLetter) }

func startsWithNumbers(row []string) bool {
	return isDigits(textfile.Cell(row, 0)) && isDigits(textfile.Cell(row, 1))
}
