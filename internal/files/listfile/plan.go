package listfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// plan says how to read the rows of a table, or the records of JSON Lines.
type plan struct {
	table
	// values are the columns of the value, of which a row fills one.
	values []int
	// last and mask are the columns that make the value a range, or -1.
	last, mask int
	objections []func(cell string) bool
}

func (r *reader) makePlan(t table) (*plan, error) {
	p := &plan{table: t, last: -1, mask: -1}
	var err error
	switch {
	case r.options.Column != "":
		err = p.takeColumn(r.options.Column, r.kind)
	case r.kind == ban.IP:
		err = p.findAddresses()
	default:
		err = p.findIDs(r.kind)
	}
	if err != nil {
		return nil, err
	}
	if r.kind == ban.IP {
		p.findPartner()
	}
	switch taken := p.labels(p.values); {
	case p.last >= 0:
		r.notef("ranges are read from column %s to column %s", taken, p.label(p.last))
	case p.mask >= 0:
		r.notef("networks are read from column %s, with the mask in column %s", taken, p.label(p.mask))
	default:
		r.notef("the %s is read from column %s", r.noun(), taken)
	}
	return p, nil
}

// labels lists some columns, or with nil all of them.
func (p *plan) labels(columns []int) string {
	var labels []string
	for i := range p.columns() {
		if (columns == nil || slices.Contains(columns, i)) && len(labels) < 20 {
			labels = append(labels, p.label(i))
		}
	}
	return strings.Join(labels, ", ")
}

// where returns the columns whose name passes a test.
func (t table) where(test func(name string) bool) (columns []int) {
	for i, name := range t.names {
		if test(name) {
			columns = append(columns, i)
		}
	}
	return columns
}

func (p *plan) takeColumn(column string, kind ban.Kind) error {
	p.values = p.where(func(name string) bool { return name == column })
	if p.values == nil {
		p.values = p.where(func(name string) bool { return name != "" && textfile.Fold(name) == textfile.Fold(column) })
	}
	index := func(text string) int {
		if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= p.columns() {
			return n - 1
		}
		return -1
	}
	from, to, _ := strings.Cut(column, "-")
	switch {
	case len(p.values) > 1:
		return fault.Invalidf("%d columns are named %.40q; give --column the number of one", len(p.values), column)
	case p.values != nil:
	case index(column) >= 0:
		p.values = []int{index(column)}
	case kind == ban.IP && index(from) >= 0 && index(to) >= 0:
		p.values, p.last = []int{index(from)}, index(to)
	default:
		return fault.Invalidf("--column %.40q is not in this file, whose columns are %s", column, p.labels(nil))
	}
	return nil
}

func (p *plan) findAddresses() error {
	counts := p.countAddresses()
	for i, count := range counts {
		if count > 0 {
			p.values = append(p.values, i)
		}
	}
	if p.values == nil {
		return fault.Invalidf("no column holds an address as its whole value (the columns are %s); pass --kind for users or devices, or --column", p.labels(nil))
	}
	// A column of remarks may hold an address now and then, and one of masks holds none.
	commonest := slices.Max(counts)
	p.values = slices.DeleteFunc(p.values, func(i int) bool {
		return 10*counts[i] < commonest && !namesAddress(textfile.Cell(p.names, i)) ||
			counts[i] < commonest && otherNames.has(textfile.Cell(p.names, i))
	})
	if len(p.values) == 2 {
		first, second := p.values[0], p.values[1]
		if lastNames.has(textfile.Cell(p.names, first)) {
			first, second = second, first
		}
		switch {
		case p.areEnds(first, second), p.names == nil && p.holdsNetworks(first, second):
			p.values, p.last = []int{first}, second
		case most(p.sample, func(row []string) bool { return isMask(textfile.Cell(row, second)) }):
			p.values, p.mask = []int{first}, second
		}
	}
	// Columns that take turns, such as ipv4 and ipv6, leave no doubt.
	for _, row := range p.sample {
		if filled := slices.DeleteFunc(slices.Clone(p.values), func(i int) bool { return !isAddress(textfile.Cell(row, i)) }); len(filled) > 1 {
			return fault.Invalidf("a line has several addresses, in columns %s; pick one with --column, or pass --column %d-%d if they are the ends of a range",
				p.labels(p.values), filled[0]+1, filled[1]+1)
		}
	}
	return nil
}

// areEnds reports whether a header makes two columns the ends of ranges. "From" and
// "to" may as well be the two sides of a connection.
func (t table) areEnds(first, last int) bool {
	name := textfile.Cell(t.names, first)
	return firstNames.has(name) && lastNames.has(textfile.Cell(t.names, last)) &&
		(!strings.Contains(textfile.Fold(name), "from") || t.allPairs(first, last, isSpan))
}

// holdsNetworks reports whether two unnamed columns are plainly the ends of ranges.
func (t table) holdsNetworks(first, last int) bool {
	return t.allPairs(first, last, isSpan) &&
		most(t.sample, func(row []string) bool { return isBlock(textfile.Cell(row, first), textfile.Cell(row, last)) })
}

// allPairs reports whether the rows with an address in both columns pass a test.
func (t table) allPairs(first, last int, test func(first, last string) bool) bool {
	return !slices.ContainsFunc(t.sample, func(row []string) bool {
		from, to := textfile.Cell(row, first), textfile.Cell(row, last)
		return isAddress(from) && isAddress(to) && !test(from, to)
	})
}

// findPartner looks for the column that a header says completes the value.
func (p *plan) findPartner() {
	if p.last >= 0 || p.mask >= 0 || len(p.values) > 1 {
		return
	}
	value := p.values[0]
	for i, name := range p.names {
		isLength := func(row []string) bool {
			_, err := withMask(textfile.Cell(row, value), textfile.Cell(row, i))
			return err == nil
		}
		isEnd := func(row []string) bool { return isAddress(textfile.Cell(row, i)) }
		if maskNames.has(name) && most(p.sample, isLength) {
			p.mask = i
		} else if p.areEnds(value, i) && most(p.sample, isEnd) {
			p.last = i
		}
	}
}

func (p *plan) findIDs(kind ban.Kind) error {
	p.values = p.where(func(name string) bool { return idNames[kind].has(name) || idNames[kind].has(leaf(name)) })
	if p.values == nil {
		// Beside "value" or "email", a bare "id" may well number the rows.
		p.values = p.where(vagueNames.has)
		if len(p.values) > 1 && p.where(kindNames.has) != nil {
			p.values = p.where(func(name string) bool { return textfile.Fold(name) == "value" })
		}
		if p.where(func(name string) bool { return isIDName(name) && !vagueNames.has(name) }) != nil {
			p.values = nil
		}
	}
	if p.columns() == 1 && p.values == nil && !isIDName(textfile.Cell(p.names, 0)) {
		p.values = []int{0}
	}
	if len(p.values) != 1 {
		return fault.Invalidf("it is not clear which of the columns %s holds the %s; pick one with --column, or put double quotes around ids that hold a separator",
			p.labels(p.values), kind)
	}
	return nil
}

func (r *reader) addRow(p *plan, row textfile.Row) {
	for i, cell := range row.Cells {
		if i == len(p.objections) {
			p.objections = append(p.objections, objection(leaf(textfile.Cell(p.names, i)), r.kind, r.options.Note.Action))
		}
		if !slices.Contains(p.values, i) && p.objections[i](cell) {
			r.skip(row.Line, fmt.Sprintf("%.60q has %.40q in column %s", p.value(row.Cells), cell, p.label(i)))
			return
		}
	}
	key, err := p.key(r.kind, row.Cells)
	if err != nil {
		r.reject(row.Line, err)
		return
	}
	r.add(row.Line, key, "")
}

func (p *plan) value(cells []string) string {
	for _, i := range p.values {
		if cell := textfile.Cell(cells, i); cell != "" && (len(p.values) == 1 || addressLike.MatchString(cell)) {
			return cell
		}
	}
	return ""
}

func (p *plan) key(kind ban.Kind, cells []string) (ban.Key, error) {
	value := p.value(cells)
	switch {
	case value == "":
		return "", fmt.Errorf("there is no value in column %s", p.labels(p.values))
	case kind != ban.IP && totalWords.has(value) && most(p.sample, func(row []string) bool { return isDigits(p.value(row)) }):
		return "", fmt.Errorf("%q stands among numbers, like a row of totals; take it out", value)
	case kind != ban.IP:
		return parseID(kind, value)
	case len(p.values) > 1 && slices.ContainsFunc(p.values, func(i int) bool { return textfile.Cell(cells, i) != value && isAddress(textfile.Cell(cells, i)) }):
		return "", fmt.Errorf("the line has several addresses, in columns %s; pick one with --column", p.labels(p.values))
	case textfile.Cell(cells, p.last) != "":
		return ban.ParseKey(ban.IP, value+"-"+cells[p.last])
	case textfile.Cell(cells, p.mask) != "":
		return withMask(value, cells[p.mask])
	}
	return parseAddress(cutComment(value))
}
