package pointfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// plan gives the columns their roles and notations, from the sample.
func (t *tableReader) plan() (err error) {
	t.addColumns()
	t.recognizeExport()
	if t.time, err = findTimeColumns(t.columns, t.source.sample, t.opts); err != nil {
		return err
	}
	if err := t.time.settle(t.source); err != nil {
		return err
	}
	for _, c := range t.time.all() {
		c.role = givesTime
	}
	if err := t.checkZone(); err != nil {
		return err
	}
	if err := t.applyColumnFlags(); err != nil {
		return err
	}

	s, err := t.survey(t.source.sample)
	if err != nil {
		return err
	}
	if doubts := s.assignRoles(!t.choosesLabels()); len(doubts) > 0 {
		return t.explainDoubts(doubts)
	}
	for _, p := range s.profiles {
		if p.role == givesValues && !p.given && len(t.opts.ValueColumns) > 0 {
			p.ignore("not in --value-column")
		}
		t.ignoresNumbers = t.ignoresNumbers || p.role == ignored && p.isNumeric()
		if t.choosesLabels() && len(s.rows) > 0 {
			t.watch(p, s)
		}
	}
	if t.choosesLabels() {
		t.sampleTies = s.series.ties(s.times)
	}
	t.chooseMarks(s.profiles)
	t.nameLoneValue()
	t.collectRoles()
	if len(t.values) == 0 && len(s.rows) > 0 && len(t.undecided) == 0 {
		return fault.Invalidf("line %d: no column but the time holds numbers (found %s); check the separator and --time-column",
			s.rows[0].line, listed(namesOf(t.columns)))
	}
	return nil
}

// checkZone refuses to read local times as UTC where a column says that they are not.
func (t *tableReader) checkZone() error {
	if t.opts.Zone != nil || t.time.parser.LocalZone() == nil {
		return nil
	}
	for _, c := range t.columns {
		if !c.words.isZone() {
			continue
		}
		i := slices.IndexFunc(t.source.sample, func(row record) bool {
			cell := c.cell(row)
			return !isMissing(cell) && !rdbFormat.MatchString(cell) && !utcNames.Has(cell)
		})
		if i >= 0 {
			row := t.source.sample[i]
			return fault.Invalidf("line %d: column %q gives the zone %.40q, and the times have no offset; pass their zone as in --tz America/New_York, or --tz UTC",
				row.line, c.name, c.cell(row))
		}
	}
	return nil
}

func (t *tableReader) choosesLabels() bool { return len(t.opts.LabelColumns) == 0 && t.series == nil }

// addColumns takes on the headings that the source has found since the last call.
func (t *tableReader) addColumns() {
	for _, h := range t.source.headings[len(t.columns):] {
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
	case strings.Contains(cell, ".") && (t.series != nil || t.source.reader.Separator != ';'):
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
	known := len(t.identifiers) + len(t.values)
	t.undecided, t.values = t.withRole(undecided), t.withRole(givesValues)
	t.identifiers = slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !c.role.identifies() })
	if len(t.identifiers)+len(t.values) == known {
		return
	}
	for slot, c := range t.values {
		c.slot = slot
	}
	t.entities, t.entity = cache[*entity]{}, nil
}
