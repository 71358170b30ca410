package pointfile

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// plan gives the columns their roles and notations, from the look-ahead.
func (t *tableReader) plan(rows *lookahead) (err error) {
	t.addColumns()
	t.recognizeExport(rows.sample)
	if t.time, err = findTimeColumns(t.columns, rows.sample, t.opts); err != nil {
		return err
	}
	if err := t.time.settle(rows); err != nil {
		return err
	}
	for _, c := range t.time.all() {
		c.role = givesTime
	}
	if err := t.applyLabelColumns(); err != nil {
		return err
	}

	s, err := t.survey(rows)
	if err != nil {
		return err
	}
	if t.choosesLabels() {
		s.chooseLabels()
	}
	for _, p := range s.open {
		switch {
		case p.role != undecided, p.isEmpty():
		case p.isNumeric():
			p.role = givesValues
		default:
			p.ignore("not in --label-column")
		}
		if t.choosesLabels() && len(s.rows) > 0 {
			t.watch(p, s.rows[0])
		}
	}
	if t.choosesLabels() {
		t.sampleTies = s.entities.ties(s.times)
	}
	t.chooseMarks(s.open)
	t.nameLoneValue()
	t.collectRoles()
	if len(t.values) == 0 && len(s.rows) > 0 && !slices.ContainsFunc(t.columns, func(c *column) bool { return c.role == undecided }) {
		return fault.Invalidf("line %d: no column but the time holds numbers (found %s); check the separator and --time-column",
			s.rows[0].Line, listed(namesOf(t.columns)))
	}
	return nil
}

func (t *tableReader) choosesLabels() bool { return len(t.opts.LabelColumns) == 0 && t.series == nil }

// addColumns takes on the headings that the source has found since the last call.
func (t *tableReader) addColumns() {
	for _, h := range t.source.headings()[len(t.columns):] {
		c := newColumn(len(t.columns), h)
		// Two columns of one name would merge.
		for name := c.name; t.taken[c.name] > 0; {
			t.taken[name]++
			c.name = name + "_" + strconv.Itoa(t.taken[name])
		}
		t.taken[c.name]++
		c.notation.mark = decimalMarks[t.opts.Decimal]
		t.columns = append(t.columns, c)
	}
}

// recognizeExport takes a table with further columns for an export only if its
// series have labels, since series is also a common name for a label's column.
func (t *tableReader) recognizeExport(sample []textfile.Row) {
	named := map[string]*column{}
	for _, c := range t.columns {
		if !c.unnamed {
			named[strings.ToLower(c.name)] = c
		}
	}
	series := named[exportSeries]
	if series == nil || named[exportTime] == nil || named[exportValue] == nil {
		return
	}
	if len(named) > 3 && !slices.ContainsFunc(sample, func(row textfile.Row) bool { return strings.HasSuffix(series.cell(row), `"}`) }) {
		return
	}
	for _, c := range t.columns {
		c.ignore("not part of an export")
	}
	t.series = series
	t.series.role, named[exportValue].role = givesLabel, givesValues
}

func (t *tableReader) applyLabelColumns() error {
	if slices.Equal(t.opts.LabelColumns, []string{"none"}) {
		return nil
	}
	for _, list := range t.opts.LabelColumns {
		columns, err := findColumns(t.columns, list, "--label-column")
		if err != nil {
			return err
		}
		for _, c := range columns {
			if c.role == givesTime {
				return fault.Invalidf("--label-column: %q gives the time; name another column as --time-column", c.name)
			}
			c.role = givesLabel
		}
	}
	return nil
}

func (t *tableReader) survey(rows *lookahead) (*survey, error) {
	s := &survey{}
	for _, row := range rows.sample {
		if t.isComment(row) {
			continue
		}
		reading, err := t.time.parse(row)
		if errors.Is(err, timetext.ErrDayOrder) {
			return nil, fault.Invalidf("%w", err)
		} else if err == nil {
			s.rows, s.times = append(s.rows, row), append(s.times, reading.Time.UnixMicro())
		}
	}
	s.entities = make(grouping, len(s.rows))
	for _, c := range t.columns {
		if c.role != givesTime {
			s.open = append(s.open, profileOf(c, s.rows, t.time.parser))
		}
	}
	return s, nil
}

// chooseMarks goes by a column's own cells, then by the other columns'. With no
// proof at all 1.234 has a decimal point, except among semicolons, and 1,234
// stays ambiguous.
func (t *tableReader) chooseMarks(profiles []profile) {
	if t.opts.Decimal != "" {
		return
	}
	var proven decimalMark
	for _, p := range profiles {
		if p.role == givesValues {
			proven |= p.provenMark
		}
	}
	if proven == decimalPoint || proven == decimalComma {
		t.usualMark = proven
	}
	for _, p := range profiles {
		p.notation.mark = cmp.Or(p.provenMark, t.markFor(p.ambiguous))
	}
}

// markFor returns the mark of a column whose only evidence is an ambiguous cell.
func (t *tableReader) markFor(cell string) decimalMark {
	switch {
	case cell == "":
		return eitherMark
	case t.usualMark != 0:
		return t.usualMark
	case strings.Contains(cell, ".") && (t.series != nil || t.source.separator() != ';'):
		return decimalPoint
	}
	return eitherMark
}

// nameLoneValue calls the one series of a table with no header "value".
func (t *tableReader) nameLoneValue() {
	if values := t.withRole(givesValues); len(values) == 1 && values[0].unnamed && t.taken[exportValue] == 0 {
		values[0].name = exportValue
	}
}

func (t *tableReader) withRole(r role) (found []*column) {
	for _, c := range t.columns {
		if c.role == r {
			found = append(found, c)
		}
	}
	return found
}

func (t *tableReader) collectRoles() {
	known := len(t.labels) + len(t.values)
	t.undecided, t.labels, t.values = t.withRole(undecided), t.withRole(givesLabel), t.withRole(givesValues)
	if len(t.labels)+len(t.values) == known {
		return
	}
	for slot, c := range t.values {
		c.slot = slot
	}
	t.entities, t.entity = cache[*entity]{}, nil
}
