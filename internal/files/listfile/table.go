package listfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

func hasAddress(cells []string) bool { return slices.ContainsFunc(cells, isAddress) }

func namesAddress(name string) bool { return addressNames.Has(name) || firstNames.Has(name) }

// isAskedFor reports whether a cell is the name that --column gives.
func (r *reader) isAskedFor(cell string) bool {
	return table.IsWord(cell) && table.Fold(cell) == table.Fold(r.options.Column)
}

// namesAddresses reports whether a row has a known name above the addresses.
func (r *reader) namesAddresses(c table.Columns) bool {
	if isExport(c) || namesDecisions(c) {
		return true
	}
	named := c.Where(func(name string) bool { return namesAddress(name) || r.isAskedFor(name) })
	if named == nil {
		return false
	}
	first := slices.IndexFunc(c.Sample, hasAddress)
	return len(c.Names) >= min(c.UsualWidth(), 2) &&
		slices.ContainsFunc(named, func(i int) bool { return first < 0 || isAddress(table.Cell(c.Sample[first], i)) })
}

// isAddressTable reports whether a header or the place of the addresses calls for reading
// by columns. The lines of a list may each have a form of their own.
func (r *reader) isAddressTable(t *table.Reader) bool {
	if r.options.Column != "" {
		return len(t.Sample) > 0
	}
	if !slices.ContainsFunc(t.Sample, func(row []string) bool { return len(row) > 1 && hasAddress(row) }) {
		return false
	}
	// A comment, or words that blanks part, may be a title that happens to fit.
	isSurelyHeader := t.HeaderLine > 0 && t.Separator != ' '
	if isSurelyHeader || slices.ContainsFunc(t.Names, qualifies) && slices.ContainsFunc(t.Names, namesAddress) {
		return true
	}
	lines := r.filledLines()
	isList := table.Most(lines[max(len(lines)-len(t.Sample), 0):], func(line string) bool { return parseStatement(line).err == nil })
	return !isList && (t.Separator != ' ' || isAligned(t.Columns))
}

// isAligned reports whether most rows have an address in one place near their
// start, as the lines of a text or a log do not.
func isAligned(c table.Columns) bool {
	const nearStart = 4
	counts := countAddresses(c)
	return 2*slices.Max(counts[:min(len(counts), nearStart)]) > len(c.Sample) && (len(c.Sample) > 1 || counts[0] > 0)
}

func countAddresses(c table.Columns) []int {
	counts := make([]int, c.Len())
	for i := range counts {
		counts[i] = table.Count(c.Sample, func(row []string) bool { return isAddress(table.Cell(row, i)) })
	}
	return counts
}

// eachRow visits the rows that are no comments.
func (r *reader) eachRow(t *table.Reader, visit func(table.Row)) error {
	r.passOver(t.Titles...)
	for r.stopped == nil {
		row, err := t.Next()
		switch {
		case err != nil:
			return err
		case r.isAside(row.Text), r.isResavedComment(t, row.Cells):
		case row.Err != nil:
			r.Reject(row.Line, row.Err)
		default:
			visit(row)
		}
	}
	return r.stopped
}

// isResavedComment reports whether a row is "; some words" after a spreadsheet has split it.
func (r *reader) isResavedComment(t *table.Reader, cells []string) bool {
	return r.kind == ban.IP && !t.IsJSON() && table.Width(cells) == 2 && cells[0] == "" && strings.Contains(cells[1], " ") && !addressLike.MatchString(cells[1])
}

func (r *reader) readTable(t *table.Reader) error {
	r.Format = t.Format()
	if t.IsJSON() && len(t.Sample) == 1 && r.kind == ban.IP {
		rows, _ := t.Peek(1) // The sample has it.
		if hasAddressArray(rows[0].Text) {
			return table.ErrDocument
		}
	}
	p, err := r.makePlan(&t.Columns)
	if err != nil {
		return err
	}
	return r.eachRow(t, func(row table.Row) {
		width := table.Width(row.Cells)
		switch {
		case t.IsJSON() && p.value(row.Cells) == "":
			r.skipRecord(p, row)
		// Nothing in an id would show that a stray separator has shifted it.
		case r.kind != ban.IP && t.Names != nil && width > len(t.Names):
			r.Reject(row.Line, fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds the separator", width, len(t.Names)))
		default:
			r.addRow(p, row)
		}
	})
}

func hasAddressArray(record string) bool {
	return slices.ContainsFunc(gjson.Get(record, "@values").Array(), func(value gjson.Result) bool {
		return value.IsArray() && len(value.Array()) > 1 && addressLike.MatchString(value.Raw)
	})
}

// skipRecord takes a JSON record that has no value, and tells metadata from a spoilt entry.
func (r *reader) skipRecord(p *plan, row table.Row) {
	hasField := func(i int) bool { return !strings.Contains(row.Text, "{") || gjson.Get(row.Text, p.Name(i)).Exists() }
	if slices.ContainsFunc(p.values, hasField) || r.kind == ban.IP && addressLike.MatchString(row.Text) {
		r.Reject(row.Line, fmt.Errorf("the record has no single value in %s; correct it, or pick another field with --column", p.Label(p.values...)))
		return
	}
	r.Notef("records without %s are taken for metadata", p.Label(p.values...))
}
