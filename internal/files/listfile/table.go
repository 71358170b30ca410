package listfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// separators are in the order in which they win a tie. The blank stands for any
// run of blanks.
const separators = "\t,;| "

// table is what the head of a file shows of its columns.
type table struct {
	separator byte
	// names is nil without a header.
	names []string
	// commented is set if the header is the comment before the first row.
	commented bool
	// above counts the lines of titles and header.
	above  int
	sample [][]string
}

// split returns the cells of each line, and nil for comments and empty rows.
func (r *reader) split(head []string, separator byte) [][]string {
	rows := make([][]string, len(head))
	for i, line := range head {
		if cells := textfile.Split(line, separator); !r.isAsideRow(cells, separator) {
			rows[i] = cells
		}
	}
	return rows
}

func (r *reader) isAsideRow(cells []string, separator byte) bool {
	if textfile.Width(cells) == 0 {
		return true
	}
	if cells[0] == "" {
		return separator == ';' && textfile.Width(cells) == 2 && strings.Contains(cells[1], " ") && r.kind == ban.IP
	}
	return strings.ContainsAny(cells[0][:1], "#/;`") && r.isAside(cells[0])
}

// newTable takes rows[header] for the names, or has none if header is negative.
func newTable(rows [][]string, separator byte, header int) table {
	t := table{separator: separator, above: header + 1}
	if header >= 0 {
		t.names = rows[header]
	}
	for _, row := range rows[t.above:] {
		if row != nil {
			t.sample = append(t.sample, row)
		}
	}
	return t
}

// findAddressTable picks the separator that leaves the most rows with an address as
// a cell among others. The table has no sample if there is no such row.
func (r *reader) findAddressTable(head []string, preamble string) table {
	hasAddress := func(row []string) bool { return slices.ContainsFunc(row, isAddress) }
	var rows [][]string
	separator, best := byte(','), 0
	for _, candidate := range []byte(separators) {
		split, score := r.split(head, candidate), 0
		for _, row := range split {
			if len(row) > 1 && hasAddress(row) {
				score++
			}
		}
		if score > best {
			rows, separator, best = split, candidate, score
		}
	}
	if best == 0 {
		if r.options.Column == "" {
			return table{}
		}
		rows = r.split(head, separator)
	}
	first := max(slices.IndexFunc(rows, hasAddress), 0)
	t := newTable(rows, separator, findHeader(rows[:first], rows[first], separator))
	if names := textfile.Split(preamble, separator); t.names == nil && len(names) == len(rows[first]) && !hasAddress(names) &&
		slices.ContainsFunc(names, func(name string) bool { return namesAddress(name) || strings.EqualFold(name, r.options.Column) }) {
		t.names, t.commented = names, true
	}
	return t
}

func namesAddress(name string) bool { return addressNames.has(name) || firstNames.has(name) }

// findHeader returns the row above the first with an address that names its
// columns, or -1. Others may be titles, units, or rows whose address is missing.
func findHeader(above [][]string, first []string, separator byte) int {
	column, header := slices.IndexFunc(first, isAddress), -1
	for i, row := range above {
		name := textfile.Cell(row, column)
		switch {
		case name == "" || addressLike.MatchString(name), separator == ' ' && len(row) < len(first) && !namesAddress(name):
		case textfile.Width(row) < min(textfile.Width(first), 2):
		case namesAddress(name):
			return i
		case header < 0 || textfile.Width(row) > textfile.Width(above[header]):
			header = i
		}
	}
	return header
}

// needsHeader reports whether reading the rows as a list could miss something.
func (t table) needsHeader() bool {
	if t.commented || t.separator == ' ' {
		return slices.ContainsFunc(t.names, qualifies) && slices.ContainsFunc(t.names, namesAddress)
	}
	return t.names != nil
}

// isAligned reports whether most rows have an address in one place near their
// start, as the lines of a text or a log do not.
func (t table) isAligned() bool {
	const nearStart = 4
	counts := t.countAddresses()
	return 2*slices.Max(counts[:min(len(counts), nearStart)]) > len(t.sample) && (len(t.sample) > 1 || counts[0] > 0)
}

func (t table) countAddresses() []int {
	counts := make([]int, t.columns())
	for _, row := range t.sample {
		for i, cell := range row {
			if isAddress(cell) {
				counts[i]++
			}
		}
	}
	return counts
}

func (t table) columns() int {
	n := len(t.names)
	for _, row := range t.sample {
		n = max(n, len(row))
	}
	return n
}

// label names a column for the user.
func (t table) label(i int) string {
	if name := textfile.Cell(t.names, i); name != "" {
		return fmt.Sprintf("%.40q", name)
	}
	return fmt.Sprint(i + 1)
}

// skipHeader consumes the titles and the header.
func (r *reader) skipHeader(t table) error {
	for i := range t.above {
		line, err := r.next()
		if err != nil {
			return err
		}
		if i < t.above-1 && !r.isAside(line) {
			r.passOver(r.lines.Number(), line)
		}
	}
	return nil
}

// eachRow visits the rows that are not empty, a comment, or the header again.
func (r *reader) eachRow(t table, visit func(textfile.Row)) error {
	rows := textfile.NewRows(r.lines, t.separator)
	names := t.names[:textfile.Width(t.names)]
	for r.stopped == nil {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		if !r.isAsideRow(row.Cells, t.separator) && !slices.EqualFunc(row.Cells[:textfile.Width(row.Cells)], names, strings.EqualFold) {
			visit(row)
		}
	}
	return r.stopped
}

func (r *reader) readTable(t table) error {
	r.Format = cmp.Or(map[byte]string{'\t': "tsv", ' ': "table", '|': "table"}[t.separator], "csv")
	p, err := r.makePlan(t)
	if err != nil {
		return err
	}
	if err := r.skipHeader(t); err != nil {
		return err
	}
	return r.eachRow(t, func(row textfile.Row) {
		// Nothing in an id would show that a stray separator has shifted it.
		if r.kind != ban.IP && t.names != nil && textfile.Width(row.Cells) > len(t.names) {
			r.reject(row.Line, fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds the separator", textfile.Width(row.Cells), len(t.names)))
			return
		}
		r.addRow(p, row)
	})
}
