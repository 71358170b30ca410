package pointfile

import (
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
)

// cellJudge tells the table reader which rows are data and which is the header.
type cellJudge struct {
	times      *timetext.Column
	timeColumn string
}

func (j cellJudge) dialect() table.Dialect {
	return table.Dialect{IsData: j.isData, IsHeader: j.isHeader, GuessHeader: j.guessHeader, KeepHeaders: true, SplitTimes: true}
}

func (j cellJudge) isDate(cell string) bool { return j.times.Kind(cell) >= timetext.Epoch }

func (j cellJudge) isData(cells []string) bool {
	return slices.ContainsFunc(cells, j.isDate) && j.couldBeData(cells)
}

// couldBeData reports whether two cells are times or numbers.
func (j cellJudge) couldBeData(cells []string) bool {
	isValue := func(cell string) bool { return j.times.Kind(cell) > timetext.Clock || isNumber(cell) }
	first := slices.IndexFunc(cells, isValue)
	return first >= 0 && slices.ContainsFunc(cells[first+1:], isValue)
}

// isHeader looks for the time's name. A title may mention time too, but does not span the table.
func (j cellJudge) isHeader(c table.Columns) bool {
	const longestName = 40
	if len(c.Names) < 2 || slices.ContainsFunc(c.Names, j.isDate) || slices.ContainsFunc(c.Names, isFluxDatatype) {
		return false
	}
	return hasTickerRow(c) || slices.ContainsFunc(c.Names, func(name string) bool {
		if len(name) >= longestName || !table.IsWord(name) {
			return false
		}
		w := wordsOf(name)
		return w.isTime() || name == homeAssistantTime || strings.EqualFold(name, j.timeColumn) || w.mentionsTime() && len(c.Names) >= c.UsualWidth()
	})
}

// guessHeader lets numbers be names, as those of depths or channels are.
func (j cellJudge) guessHeader(c table.Columns) (bool, error) {
	isName := func(cell string) bool { return table.IsWord(cell) && !isNumber(cell) }
	return slices.ContainsFunc(c.Names, isName) && !table.StartsWithDigit(c.Name(0)) && !slices.ContainsFunc(c.Names, j.isDate), nil
}

// headings returns the columns of a delimited table.
func (j cellJudge) headings(c table.Columns) []heading {
	var first []string
	width := 0
	for _, row := range c.Sample {
		if table.Width(row) <= width || !j.couldBeData(row) {
			continue
		}
		if first == nil {
			first = row
		}
		width = table.Width(row)
	}
	if c.Names == nil {
		return make([]heading, width)
	}
	// Only a header that has the empty cells vouches for unnamed columns at the end.
	names := c.Names[:max(table.Width(c.Names), min(len(c.Names), width))]
	if len(first) > len(names) && width <= len(names)+1 && j.startsWithRowName(names, first, c.Separator) {
		names = slices.Concat([]string{""}, names)
	}
	headings := make([]heading, len(names))
	for i, name := range names {
		headings[i] = heading{name: name, savedIndex: i == 0 && name == "" || strings.HasPrefix(name, "Unnamed: 0")}
		if i > 0 && hasTickerRow(c) {
			headings[i].name += "_" + table.Cell(c.Sample[0], i)
		}
	}
	return headings
}

// startsWithRowName reports whether a row has a first cell that the header does not name, as R
// writes them. A decimal comma without quotes also makes one cell too many, so the time must
// bear it out.
func (j cellJudge) startsWithRowName(names, cells []string, separator byte) bool {
	// A separator at the end of each row also makes the rows wider.
	filled := table.Width(cells) > len(names)
	i := slices.IndexFunc(names, func(name string) bool { return wordsOf(name).isTime() })
	switch {
	case i >= 0:
		return j.isDate(cells[i+1]) && !j.isDate(cells[i]) && (filled || !wordsOf(table.Cell(names, i+1)).mentionsTime())
	case filled && j.isDate(cells[0]):
		return separator != ',' || slices.ContainsFunc(cells[1:], func(cell string) bool { return strings.Contains(cell, ".") })
	}
	return filled && cells[0] == "1"
}
