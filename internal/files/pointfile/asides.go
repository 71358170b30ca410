package pointfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
)

// readUntimed skips a row with no readable time if it was never meant as data.
func (t *tableReader) readUntimed(row record, cause error) error {
	if errors.Is(cause, timetext.ErrDayOrder) {
		return lineError(row.line, cause)
	}
	cells := row.cells[:table.Width(row.cells)]
	first := cells[slices.IndexFunc(cells, func(cell string) bool { return cell != "" })]
	var inPlace, moved int
	for i, cell := range cells {
		if i < len(t.columns) && strings.EqualFold(cell, t.columns[i].name) {
			inPlace++
		} else if t.taken[cell] > 0 {
			moved++
		}
	}
	switch {
	case first[0] == '#', first[0] == '%', table.All(cells, rdbFormat.MatchString):
	case moved > 0 && inPlace+moved > 1, inPlace > 0 && !table.StartsWithDigit(first) && t.renamesColumn(cells):
		return fault.Invalidf("line %d starts a table with other columns (%s); import each table from its own file", row.line, listed(cells))
	case inPlace > 1, slices.ContainsFunc(wordsOf(first), table.IsTotal) && !hasDigit(t.time.text(row)):
	case table.StartsWithDigit(first) || slices.ContainsFunc(cells, isNumber):
		return t.out.reject(badRows, row.line, cause)
	}
	t.out.skipped[asideRows]++
	return nil
}

func hasDigit(cell string) bool { return strings.ContainsAny(cell, "0123456789") }

// renamesColumn takes the cells of a header that stands among the data.
func (t *tableReader) renamesColumn(cells []string) bool {
	return slices.ContainsFunc(t.columns[:min(len(cells), len(t.columns))], func(c *column) bool {
		return !c.unnamed && !strings.HasPrefix(strings.ToLower(c.name), strings.ToLower(cells[c.index]))
	})
}
