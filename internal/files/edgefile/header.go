package edgefile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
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
		return table.StartsWithDigit(cell) && !table.IsWord(cell) && !isYear(cell) || strings.HasPrefix(cell, "{")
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

// isSentence reports whether a row is a title, such as "My graph", or only mentions the sides,
// as "Follower and followee" does.
func isSentence(c table.Columns) bool {
	sides := table.Count(c.Names, namesSide)
	return c.Separator == ' ' && (sides == 0 && slices.ContainsFunc(c.Names, proseWord.has) && table.Most(c.Sample, startsWithNumbers) ||
		len(c.Names) > 2 && sides > 1 && isProse(c.Names, c.Sample))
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
	return sided && (ends > 1 || r.options.oneEnd()) || twins
}

func (r *reader) guessHeader(c table.Columns) (bool, error) {
	if !r.options.oneEnd() && max(len(c.Names), c.UsualWidth()) < 2 {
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
// It is an edge if a cell has the form of those below it, and a header if it has a word in their place.
func (r *reader) heads(c table.Columns) (isHeader, sure bool) {
	row, below := c.Names, c.Sample
	switch {
	case slices.ContainsFunc(row, r.isAskedFor), isSentence(c):
		return true, true
	case len(below) == 0:
		isHeader = table.All(row, isKnownName) && !sampleUser.has(row[0])
		ends := row[:min(len(row), 2)]
		return isHeader, isHeader || slices.ContainsFunc(ends, isNoName) || table.All(ends, hasLongNumber)
	case c.FirstRecurs() && !table.All(row, isKnownName):
		return false, true
	}
	stem := numberedStem(row)
	like, unlike := !slices.ContainsFunc(row, table.IsWord), false
	for i, cell := range row {
		values := slices.DeleteFunc(c.Values(i), isMissing)
		if cell == "" || isMissing(cell) || values == nil {
			continue
		}
		form := formOf(cell)
		recurs := slices.ContainsFunc(values, func(value string) bool {
			return formOf(value) == form && (i > 1 || strings.HasPrefix(value, stem))
		})
		like = like || recurs && form != plainWords || form == numbers
		unlike = unlike || !recurs && (form == plainWords || isKnownName(cell))
	}
	if !like && !unlike {
		return true, table.All(row, isKnownName) || slices.ContainsFunc(row, followName.has)
	}
	return unlike, like != unlike
}

// numberedStem returns the word of a row such as "col1,col2", or "". Such a row is like
// the others only if their ids start so too.
func numberedStem(row []string) string {
	stem := strings.TrimRight(table.Cell(row, 0), "01")
	second := table.Cell(row, 1)
	if !table.IsWord(stem) || second != stem+"1" && second != stem+"2" {
		return ""
	}
	return stem
}

// isNoName reports whether a cell is spelled as no column's name is.
func isNoName(cell string) bool {
	form := formOf(cell)
	return cell != "" && !table.IsWord(cell) || form == addresses || form == accounts || strings.Contains(cell, "://")
}

// hasLongNumber holds for many an id, and for the odd column, such as sensor_10293.
func hasLongNumber(cell string) bool { return table.Count([]rune(cell), unicode.IsDigit) > 4 }

func startsWithNumbers(row []string) bool {
	return table.IsDigits(table.Cell(row, 0)) && table.IsDigits(table.Cell(row, 1))
}
