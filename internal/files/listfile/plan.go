package listfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// plan says how to read the rows of a table, or the records of JSON.
type plan struct {
	*table.Columns
	// values are the columns of the value, of which a row fills one.
	values []int
	// last and mask are the columns that make the value a range, or -1.
	last, mask int
	objections []func(cell string) bool
}

func (r *reader) makePlan(c *table.Columns) (*plan, error) {
	p := &plan{Columns: c, last: -1, mask: -1}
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
	switch taken := p.Label(p.values...); {
	case p.last >= 0:
		r.Notef("ranges are read from column %s to column %s", taken, p.Label(p.last))
	case p.mask >= 0:
		r.Notef("networks are read from column %s, with the mask in column %s", taken, p.Label(p.mask))
	default:
		r.Notef("the %s is read from column %s", r.noun(), taken)
	}
	if expiries := p.Where(expiryNames.Has); len(expiries) > 0 {
		r.Notef("column %s is not read, so each entry lasts as long as the import says (--for), or else for ever", p.Label(expiries...))
	}
	switch {
	case p.last >= 0:
		r.Flag("--column", fmt.Sprintf("%d-%d", p.values[0]+1, p.last+1))
	case len(p.values) == 1:
		r.Flag("--column", p.FlagValue(p.values[0]))
	}
	return p, nil
}

func (p *plan) takeColumn(column string, kind ban.Kind) error {
	from, to, _ := strings.Cut(column, "-")
	isRange := kind == ban.IP && table.IsDigits(from) && table.IsDigits(to)
	if isRange {
		column = from
	}
	value, err := p.Find("--column", column)
	p.values = []int{value}
	if err == nil && isRange {
		p.last, err = p.Find("--column", to)
	}
	return err
}

func (p *plan) findAddresses() error {
	counts := countAddresses(*p.Columns)
	for i, count := range counts {
		if count > 0 {
			p.values = append(p.values, i)
		}
	}
	if p.values == nil {
		return fault.Invalidf("no column holds an address as its whole value (the columns are %s); pass --kind for users or devices, or --column", p.AllLabels())
	}
	// A column of remarks may hold an address now and then, and one of masks holds none.
	commonest := slices.Max(counts)
	p.values = slices.DeleteFunc(p.values, func(i int) bool {
		return 10*counts[i] < commonest && !namesAddress(p.Name(i)) ||
			counts[i] < commonest && otherNames.Has(p.Name(i))
	})
	if len(p.values) == 2 {
		first, second := p.values[0], p.values[1]
		if lastNames.Has(p.Name(first)) {
			first, second = second, first
		}
		switch {
		case p.areEnds(first, second), p.Names == nil && p.holdsNetworks(first, second):
			p.values, p.last = []int{first}, second
		case p.holdsMasks(second):
			p.values = []int{first}
		}
	}
	// Columns that take turns, such as ipv4 and ipv6, leave no doubt.
	for _, row := range p.Sample {
		if table.Count(p.values, func(i int) bool { return isAddress(table.Cell(row, i)) }) > 1 {
			return p.errSeveral()
		}
	}
	return nil
}

// errSeveral offers a range only where each pair is a narrow one, since two unrelated
// addresses would span a great part of the internet.
func (p *plan) errSeveral() error {
	advice := "put one on each line if all are to be banned, or pick the column to ban with --column"
	if len(p.values) == 2 && p.allPairs(p.values[0], p.values[1], isSpan) {
		advice += fmt.Sprintf(", or pass --column %d-%d if they are the ends of a range", p.values[0]+1, p.values[1]+1)
	}
	return fault.Invalidf("a line has several addresses, in columns %s; %s", p.Label(p.values...), advice)
}

func (p *plan) holdsMasks(column int) bool {
	return table.Most(p.Sample, func(row []string) bool { return isMask(table.Cell(row, column)) })
}

// areEnds reports whether a header makes two columns the ends of ranges. "From" and
// "to" may as well be the two sides of a connection.
func (p *plan) areEnds(first, last int) bool {
	name := p.Name(first)
	return firstNames.Has(name) && lastNames.Has(p.Name(last)) &&
		(!strings.Contains(table.Fold(name), "from") || p.allPairs(first, last, isSpan))
}

// holdsNetworks reports whether two unnamed columns are plainly the ends of ranges.
func (p *plan) holdsNetworks(first, last int) bool {
	return p.allPairs(first, last, isSpan) &&
		table.Most(p.Sample, func(row []string) bool { return isBlock(table.Cell(row, first), table.Cell(row, last)) })
}

// allPairs reports whether the rows with an address in both columns pass a test.
func (p *plan) allPairs(first, last int, test func(first, last string) bool) bool {
	return !slices.ContainsFunc(p.Sample, func(row []string) bool {
		from, to := table.Cell(row, first), table.Cell(row, last)
		return isAddress(from) && isAddress(to) && !test(from, to)
	})
}

// findPartner looks for the column that completes the value.
func (p *plan) findPartner() {
	if p.last >= 0 || p.mask >= 0 || len(p.values) > 1 {
		return
	}
	value := p.values[0]
	for i := range p.Len() {
		isLength := func(row []string) bool {
			_, err := withMask(table.Cell(row, value), table.Cell(row, i))
			return err == nil
		}
		isEnd := func(row []string) bool { return isAddress(table.Cell(row, i)) }
		if maskNames.Has(p.Name(i)) && table.Most(p.Sample, isLength) || i != value && p.holdsMasks(i) {
			p.mask = i
		} else if p.areEnds(value, i) && table.Most(p.Sample, isEnd) {
			p.last = i
		}
	}
}

func (p *plan) findIDs(kind ban.Kind) error {
	p.values = p.Where(func(name string) bool { return idNames[kind].Has(name) || idNames[kind].Has(leaf(name)) })
	if p.values == nil {
		// Beside "value" or "email", a bare "id" may well number the rows.
		p.values = p.Where(vagueNames.Has)
		if len(p.values) > 1 && p.Where(kindNames.Has) != nil {
			p.values = p.Where(func(name string) bool { return table.Fold(name) == "value" })
		}
		if p.Where(func(name string) bool { return isIDName(name) && !vagueNames.Has(name) }) != nil {
			p.values = nil
		}
	}
	if p.Len() == 1 && p.values == nil && !isIDName(p.Name(0)) {
		p.values = []int{0}
	}
	if len(p.values) != 1 {
		choices := cmp.Or(p.Label(p.values...), p.AllLabels())
		return fault.Invalidf("it is not clear which of the columns %s holds the %s; pick one with --column, or put double quotes around ids that hold a separator",
			choices, kind)
	}
	return nil
}

func (r *reader) addRow(p *plan, row table.Row) {
	for i, cell := range row.Cells {
		if i == len(p.objections) {
			p.objections = append(p.objections, objection(leaf(p.Name(i)), r.kind, r.options.Note.Action))
		}
		if !slices.Contains(p.values, i) && p.objections[i](cell) {
			r.skip(row.Line, fmt.Sprintf("%.60q has %.40q in column %s", p.value(row.Cells), cell, p.Label(i)))
			return
		}
	}
	key, err := p.key(r.kind, row.Cells)
	if err != nil {
		r.Reject(row.Line, err)
		return
	}
	r.add(row.Line, key, "")
}

func (p *plan) value(cells []string) string {
	for _, i := range p.values {
		if cell := table.Cell(cells, i); cell != "" && (len(p.values) == 1 || addressLike.MatchString(cell)) {
			return cell
		}
	}
	return ""
}

func (p *plan) key(kind ban.Kind, cells []string) (ban.Key, error) {
	value := p.value(cells)
	switch {
	case value == "":
		return "", fmt.Errorf("there is no value in column %s", p.Label(p.values...))
	case kind != ban.IP && table.IsTotal(value) && table.Most(p.Sample, func(row []string) bool { return table.IsDigits(p.value(row)) }):
		return "", fmt.Errorf("%q stands among numbers, like a row of totals; take it out", value)
	case kind != ban.IP:
		return parseID(kind, value)
	case len(p.values) > 1 && slices.ContainsFunc(p.values, func(i int) bool { return table.Cell(cells, i) != value && isAddress(table.Cell(cells, i)) }):
		return "", fmt.Errorf("the line has several addresses, in columns %s; pick one with --column", p.Label(p.values...))
	case table.Cell(cells, p.last) != "":
		return ban.ParseKey(ban.IP, value+"-"+cells[p.last])
	case table.Cell(cells, p.mask) != "":
		return withMask(value, cells[p.mask])
	}
	return parseAddress(cutComment(value))
}
