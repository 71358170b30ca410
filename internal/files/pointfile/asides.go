package pointfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// isComment wants a blank after the #, since a name may start with one too.
func (t *tableReader) isComment(row textfile.Row) bool {
	return (row.Cells[0] == "#" || strings.HasPrefix(row.Cells[0], "# ")) && t.source.separator() != 0
}

var totalWords = wordSet(`total totals subtotal sum summe gesamt average avg mean median min max minimum maximum count`)

// readUntimed skips a row with no readable time if it was never meant as data.
func (t *tableReader) readUntimed(row textfile.Row, cause error) error {
	if errors.Is(cause, timetext.ErrDayOrder) {
		return fault.Invalidf("%w", cause)
	}
	cells := trimEmpty(row.Cells)
	first := cells[slices.IndexFunc(cells, func(cell string) bool { return cell != "" })]
	hasDigit := func(cell string) bool { return strings.ContainsAny(cell, "0123456789") }
	var inPlace, moved int
	for i, cell := range cells {
		if i < len(t.columns) && strings.EqualFold(cell, t.columns[i].name) {
			inPlace++
		} else if t.taken[cell] > 0 {
			moved++
		}
	}
	switch {
	case first[0] == '#':
	case moved > 0 && inPlace+moved > 1, inPlace > 0 && t.renamesColumn(cells):
		return fault.Invalidf("line %d starts a table with other columns (%s); import each table from its own file", row.Line, listed(cells))
	case inPlace > 1, wordsOf(first).has(totalWords) && !hasDigit(t.time.text(row)):
	case isDigit(first[0]) || slices.ContainsFunc(cells, isNumber):
		return t.out.reject(badRows, cause)
	}
	t.out.skipped[asideRows]++
	return nil
}

// renamesColumn takes the cells of a header that stands among the data.
func (t *tableReader) renamesColumn(cells []string) bool {
	return slices.ContainsFunc(t.columns[:min(len(cells), len(t.columns))], func(c *column) bool {
		return !c.unnamed && !strings.HasPrefix(strings.ToLower(c.name), strings.ToLower(cells[c.index]))
	})
}
