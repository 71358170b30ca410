package pointfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// tableReader turns a source's rows into points.
type tableReader struct {
	source *source
	opts   Options
	out    *output

	columns []*column
	taken   map[string]int // columns by name
	time    *timeColumns
	// identifiers are the columns that say which series a row belongs to.
	undecided, identifiers, values []*column
	ignoresNumbers                 bool
	// series is the column that holds whole IDs, if the table is an export.
	series    *column
	usualMark decimalMark
	suspects  []suspect
	// all follows the times of all rows, while there are suspects.
	all timeline

	entities cache[*entity]
	// entity is the last row's, and lastKey its label cells.
	entity       *entity
	key, lastKey []byte

	sampleTies, shortRows, placedTimes int
}

// entity stands for the rows that have the same labels.
type entity struct {
	timeline
	// ids has a slot for each value column, filled on first use.
	ids []labels.ID
}

var errNoData = fault.Invalidf("the file has no times and numbers in columns; give the layout of its times as --time-format, " +
	"or if it is JSON Lines or line protocol, --format shows what is wrong with it")

func readTable(source *source, opts Options, out *output) error {
	defer source.close()
	if len(source.headings) == 0 && len(source.sample) > 0 {
		return errNoData
	}
	if len(source.sample) == 0 {
		namesTime := slices.ContainsFunc(source.headings, func(h heading) bool { return wordsOf(h.name).mentionsTime() || h.name == homeAssistantTime })
		if len(source.headings) > 0 && !namesTime && opts.TimeColumn == "" {
			return errNoData
		}
		out.notef("the file has no rows of data")
		return nil
	}
	t := &tableReader{source: source, opts: opts, out: out, taken: map[string]int{}}
	out.cached = &t.entities.bytes
	if err := t.plan(); err != nil {
		return err
	}
	defer t.describe()
	for {
		row, err := source.next()
		if err != nil {
			return ignoreEOF(err)
		}
		if err := t.read(row); err != nil {
			return err
		}
	}
}

func (t *tableReader) read(row record) error {
	reading, err := t.time.parse(row)
	if err != nil {
		return t.readUntimed(row, err)
	}
	width := table.Width(row.cells)
	if width > len(t.source.headings) {
		return t.out.reject(badRows, row.line, tooManyCells(width, len(t.source.headings)))
	}
	if err := t.fitColumns(row); err != nil {
		return err
	}
	e, at := t.entityOf(row), reading.Time
	if reading.Repeat != 0 {
		if at, err = e.place(reading); err != nil {
			return t.out.reject(badRows, row.line, t.time.explain(row, err))
		}
		t.placedTimes++
	}
	if err := t.checkSuspects(row, e, at); err != nil {
		return err
	}
	e.advance(at)

	for _, c := range t.values {
		value, ok, err := t.value(c, row)
		if err != nil {
			return err
		} else if !ok {
			continue
		}
		id := &e.ids[c.slot]
		if id.Key() == "" {
			if *id, err = t.newID(c, row); err != nil {
				return t.out.reject(badRows, row.line, err)
			}
			t.entities.charge(len(id.Key()))
		}
		t.out.add(*id, value)
	}
	return t.out.endRow(row.line, at)
}

// fitColumns finds roles for the columns that have their first cell in the row.
func (t *tableReader) fitColumns(row record) error {
	changed := len(t.columns) < len(t.source.headings)
	if changed {
		t.addColumns()
		t.undecided = t.withRole(undecided)
	}
	if len(row.cells) < len(t.columns) && !t.source.reader.IsJSON() && t.source.influx == nil {
		t.shortRows++
	}
	for _, c := range t.undecided {
		if isMissing(c.cell(row)) {
			c.missing++
			continue
		}
		if err := t.assignLate(c, row); err != nil {
			return err
		}
		changed = true
	}
	if changed {
		t.collectRoles()
	}
	return nil
}

func tooManyCells(cells, columns int) error {
	return fmt.Errorf("it has %d cells, but the table has %d columns; put quotes around a cell that holds the separator, such as a decimal comma", cells, columns)
}

func (t *tableReader) entityOf(row record) *entity {
	t.key = t.key[:0]
	for _, c := range t.identifiers {
		t.key = append(append(t.key, c.cell(row)...), 0)
	}
	if t.entity != nil && bytes.Equal(t.key, t.lastKey) {
		return t.entity
	}
	e, known := t.entities.get(t.key)
	if !known {
		const idBytes = 24
		e = &entity{ids: make([]labels.ID, len(t.values))}
		t.entities.put(t.key, e)
		t.entities.charge(idBytes * len(e.ids))
	}
	t.entity, t.key, t.lastKey = e, t.lastKey, t.key
	return e
}

// value returns false for a cell that is skipped.
func (t *tableReader) value(c *column, row record) (v float64, ok bool, err error) {
	cell := c.cell(row)
	if t.series != nil && len(cell) >= 3 && strings.EqualFold(cell[:3], "NaN") {
		if v, err := point.ParseValue(cell); err == nil {
			return v, true, nil
		}
	}
	if isMissing(cell) {
		c.missing++
		return 0, false, nil
	}
	if c.skipsText {
		cell = cmp.Or(switchStates[cell], cell)
		if !c.notation.isBare(cell) {
			t.out.skipped[textValues]++
			return 0, false, nil
		}
	}
	v, err = c.notation.parse(cell)
	if errors.Is(err, errDecimal) {
		c.notation.mark = t.markFor(cell)
		if c.notation.mark != eitherMark {
			v, err = c.notation.parse(cell)
		}
	}
	if err != nil {
		err = fmt.Errorf("column %q: %.80q %w", c.name, cell, err)
		if errors.Is(err, errDecimal) {
			return 0, false, lineError(row.line, err)
		}
		return 0, false, t.out.reject(badValues, row.line, err)
	}
	if math.Abs(v) >= 1<<53 && t.series == nil {
		if n, err := strconv.ParseUint(strings.TrimPrefix(cell, "-"), 10, 64); err == nil && !lineproto.FitsFloat(n) {
			t.out.roundedNumbers++
		}
	}
	return v, true, nil
}
