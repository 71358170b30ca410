package pointfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// delimited is a table with a separator between its cells, past its header.
type delimited struct {
	rows    *textfile.Rows
	between byte
	found   []heading
}

func (d *delimited) next() (textfile.Row, error) { return d.rows.Next() }

func (d *delimited) headings() []heading { return d.found }

func (d *delimited) separator() byte { return d.between }

func newDelimited(lines *textfile.Lines, tabs bool, opts Options, out *output) (*delimited, error) {
	times, err := timetext.NewColumn(opts.TimeFormat, opts.Zone)
	if err != nil {
		return nil, err
	}
	text := lines.Peek(headLines)
	separators := "\t;|, "
	if tabs {
		separators = "\t"
	}
	h := bestSplit(text, separators, times)
	if h.separator == '\t' {
		out.summary.Format = formatTSV
	}
	d := &delimited{rows: textfile.NewRows(lines, h.separator), between: h.separator}

	header, data := h.findHeader(opts.TimeColumn)
	for i := range max(header, 0) {
		if _, err := lines.Next(); err != nil {
			return nil, err
		}
		if h.rows[i].filled > 0 {
			out.skipped[asideRows]++
		}
	}
	if header < 0 {
		d.found = make([]heading, h.dataWidth(data))
		if len(d.found) > 0 {
			out.notef("no header row: columns are named by their number")
		}
		return d, nil
	}

	row, err := d.rows.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	names := trimEmpty(row.Cells)
	if len(names) > 0 {
		names[0] = strings.TrimLeft(names[0], "# ")
		if names[0] == "" && h.separator == ' ' {
			names = names[1:]
		}
	}
	if h.startsWithRowNames(names, data) {
		d.found = append(d.found, heading{})
	}
	for _, name := range names {
		d.found = append(d.found, heading{name: name})
	}
	// Only a header that has the empty cells vouches for unnamed columns at the end.
	for range min(len(row.Cells), h.dataWidth(data)) - len(d.found) {
		d.found = append(d.found, heading{})
	}
	return d, nil
}

func trimEmpty(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// head is the first lines of a table, split at one separator.
type head struct {
	separator byte
	times     *timetext.Column
	rows      []headRow
}

type headRow struct {
	cells                         []string // without the empty ones at the end
	width, filled, dates, numbers int
	comment                       bool
	// readable is the bytes in the cells that are times or numbers.
	readable int
}

// bestSplit picks the separator that leaves the most text as whole times and
// numbers. Counting separators would be misled by decimal commas.
func bestSplit(text []string, separators string, times *timetext.Column) head {
	best, bestScore := head{}, -1
	for _, separator := range []byte(separators) {
		h, score, splitsAll := head{separator: separator, times: times}, 0, true
		for _, line := range text {
			row := h.examine(line)
			h.rows = append(h.rows, row)
			if len(row.cells) > 1 {
				score += 1 + row.readable
			} else if row.filled > 0 && !row.comment {
				splitsAll = false
			}
		}
		if score > bestScore {
			best, bestScore = h, score
		}
		// Blanks split dates into numbers, so they are tried only as a last resort.
		if separator == ',' && bestScore > 0 && (splitsAll || best.separator != ',') {
			break
		}
	}
	return best
}

func (h head) examine(line string) headRow {
	cells := textfile.Split(line, h.separator)
	row := headRow{cells: trimEmpty(cells), width: len(cells)}
	row.comment = len(row.cells) > 0 && strings.HasPrefix(row.cells[0], "#")
	for _, cell := range row.cells {
		if cell == "" {
			continue
		}
		row.filled++
		switch kind := h.times.Kind(cell); {
		case kind >= timetext.Epoch:
			row.dates++
		case kind == timetext.Number, kind == timetext.NoTime && isNumber(cell):
			row.numbers++
		case kind != timetext.Clock:
			continue
		}
		row.readable += len(cell)
	}
	return row
}

// findHeader returns the indexes of the header, or -1, and of the first row of data.
func (h head) findHeader(timeColumn string) (header, data int) {
	namesTime := func(row headRow) bool {
		return row.dates == 0 && len(row.cells) > 1 && slices.ContainsFunc(row.cells, func(cell string) bool {
			return len(cell) < 40 && wordsOf(cell).mentionsTime() || cell != "" && strings.EqualFold(cell, timeColumn)
		})
	}
	data, sawTimeName := len(h.rows), false
	for i, row := range h.rows {
		isData := !row.comment && row.dates+row.numbers > 1 && (row.dates > 0 || sawTimeName && !namesTime(row))
		// Details such as a start time and a serial number can look like data.
		if isData && (sawTimeName || !slices.ContainsFunc(h.rows[i:min(i+4, len(h.rows))], func(next headRow) bool {
			return !next.comment && next.numbers == 0 && namesTime(next)
		})) {
			data = i
			break
		}
		sawTimeName = sawTimeName || !row.comment && namesTime(row)
	}

	header, bestScore, width := -1, 0, h.dataWidth(data)
	for i, row := range h.rows[:data] {
		if row.dates > 0 || row.filled == row.numbers {
			continue
		}
		// A title may mention time too, but does not span the table.
		named := namesTime(row) && (len(row.cells) >= width || h.hasTimeNameAt(i))
		startsWithDigit := row.cells[0] != "" && isDigit(row.cells[0][0])
		if !named && (row.comment || startsWithDigit || 2*len(row.cells) <= width) {
			continue
		}
		score := 2*row.filled - min(row.numbers, 1)
		if named {
			score += 2 * textfile.MaxColumns
		}
		if row.comment {
			score = 3
		}
		// Units follow the names they belong to, whereas titles come before.
		if score > bestScore || score == bestScore && data < len(h.rows) && !h.hasTimeNameAt(header) {
			header, bestScore = i, score
		}
	}
	return header, data
}

func (h head) hasTimeNameAt(index int) bool {
	return slices.ContainsFunc(h.rows[index].cells, func(cell string) bool { return wordsOf(cell).isTime() })
}

// dataWidth is the most cells in a row of data, given the index of the first.
func (h head) dataWidth(data int) (width int) {
	for _, row := range h.rows[data:] {
		if !row.comment && row.dates+row.numbers > 1 {
			width = max(width, len(row.cells))
		}
	}
	return width
}

// startsWithRowNames reports whether the rows have a first cell that the header
// does not name, as R writes them. A decimal comma without quotes also makes one
// cell too many, so the times must bear it out.
func (h head) startsWithRowNames(names []string, data int) bool {
	if data == len(h.rows) || h.rows[data].width <= len(names) || h.dataWidth(data) > len(names)+1 {
		return false
	}
	cells := slices.Concat(h.rows[data].cells, make([]string, len(names)))
	// A separator at the end of each row also makes the rows wider.
	filled := h.dataWidth(data) > len(names)
	isDate := func(cell string) bool { return h.times.Kind(cell) >= timetext.Epoch }
	if i := slices.IndexFunc(names, func(name string) bool { return wordsOf(name).isTime() }); i >= 0 {
		if !filled && i+1 < len(names) && wordsOf(names[i+1]).mentionsTime() {
			return false
		}
		// The second form is a date and a clock that a blank parts under one name.
		return isDate(cells[i+1]) && !isDate(cells[i]) || filled && i == 0 && h.times.Kind(cells[1]) == timetext.Clock
	}
	if !filled {
		return false
	}
	if isDate(cells[0]) {
		return h.separator != ',' || slices.ContainsFunc(cells[1:], func(cell string) bool { return strings.Contains(cell, ".") })
	}
	return cells[0] == "1"
}
