package edgefile

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// isEdge reports whether cells are two numbers, or two ids with a number, a date or
// attributes after them.
func isEdge(cells []string) bool {
	if len(cells) < 2 || strings.ContainsAny(cells[0], ",;\t") || strings.ContainsAny(cells[1], ",;\t") {
		return false
	}
	if startsWithNumbers(cells) {
		return true
	}
	return slices.ContainsFunc(cells[2:min(len(cells), 4)], func(cell string) bool {
		return cell != "" && (isDigit(cell[0]) && !table.IsWord(cell) && !isYear(cell) || cell[0] == '{')
	})
}

// isYear holds for a number that a title or a header may have too.
func isYear(cell string) bool { return len(cell) == 4 && cell >= "1900" && cell < "2100" }

// isHeader reports whether a row's words make it the header.
func (r *reader) isHeader(c table.Columns) bool {
	return isMastodon(c) || r.namesEnds(c.Names) && (c.Separator != ' ' || !isProse(c.Names, c.Sample))
}

// isProse reports whether words that blanks part are a sentence, such as "Follower
// and followee", and so not in the places of the columns below.
func isProse(words []string, below [][]string) bool {
	return slices.ContainsFunc(words, proseWord.has) || slices.ContainsFunc(words, preposition.has) && table.Count(words, namesSide) > 2 ||
		table.All(below, func(row []string) bool { return table.Width(row) < len(words) }) && !table.All(words, isKnownName)
}

// isSentence reports whether a row only mentions the sides, as "Follower and followee" does.
func isSentence(c table.Columns) bool {
	return c.Separator == ' ' && len(c.Names) > 2 && table.Count(c.Names, namesSide) > 1 && isProse(c.Names, c.Sample)
}

// isAskedFor reports whether an option gives a cell as the name of a column.
func (r *reader) isAskedFor(cell string) bool {
	o := r.options
	return table.IsWord(cell) && !isNone(cell) && slices.ContainsFunc([]string{o.FollowerColumn, o.FolloweeColumn, o.TimeColumn, o.ActionColumn},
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
	return sided && (ends > 1 || r.options.Follower != "") || twins
}

func (r *reader) guessHeader(c table.Columns) (bool, error) {
	if r.options.Follower == "" && max(len(c.Names), c.UsualWidth()) < 2 {
		return false, nil
	}
	isHeader, sure := r.heads(c)
	if !sure {
		return false, fault.Invalidf("%.80q could be a header or an edge; pass --header yes or --header no", strings.Join(c.Names, string(c.Separator)))
	}
	if isHeader {
		r.Notef("%.80q is taken for the header; pass --header no if it is an edge", strings.Join(c.Names, string(c.Separator)))
	}
	return isHeader, nil
}

// heads says whether a first row with no known names is a header, and whether that is sure.
func (r *reader) heads(c table.Columns) (isHeader, sure bool) {
	row, below := c.Names, c.Sample
	switch {
	case slices.ContainsFunc(row, r.isAskedFor), isSentence(c):
		return true, true
	case len(below) == 0:
		return table.All(row, isKnownName) && !sampleUser.has(row[0]), true
	case c.FirstRecurs() && !table.All(row, isKnownName):
		return false, true
	}
	// Each column votes by whether its first cell is of the same sort as the others.
	like, unlike := 0, 0
	for i, cell := range row {
		values := slices.DeleteFunc(c.Values(i), isMissing)
		switch sort := r.sortOf(cell); {
		case cell == "" || isMissing(cell) || values == nil:
		case sort == "":
			if table.Count(values, func(value string) bool { return r.sortOf(value) == "" }) == 0 {
				unlike++
			}
		case slices.ContainsFunc(values, func(value string) bool { return r.sortOf(value) == sort }), sort == sortNumber:
			like++
		case isKnownName(cell):
			unlike++
		}
	}
	known := table.Count(row, isKnownName) > 1 && len(row[0]) != 1 || slices.ContainsFunc(row, followName.has)
	switch {
	case like > 0:
		// "Follows 2026" above numbers is a title, unless ids of both sorts are mixed.
		return false, !table.IsWord(row[0]) || len(row) > 2 || len(below) < 2 || !table.All(below, startsWithNumbers)
	case unlike > 0:
		return true, len(below) > 1 || known || table.All(row, isKnownName)
	}
	return known, known || !slices.ContainsFunc(row, table.IsWord)
}

const sortNumber = "number"

// sortOf tells apart the cells that cannot be a name, such as times, and the forms
// that ids share, such as u17. It is empty for a plain word.
func (r *reader) sortOf(cell string) string {
	if _, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil && !table.IsWord(cell[:1]) || table.IsDigits(strings.TrimPrefix(cell, textfile.EscapeMark)) {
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

func startsWithNumbers(row []string) bool {
	return table.IsDigits(table.Cell(row, 0)) && table.IsDigits(table.Cell(row, 1))
}
