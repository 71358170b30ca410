package pointfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// source is a file that has rows and columns.
type source interface {
	// next returns a row whose slice of cells the next call may reuse, or io.EOF.
	next() (textfile.Row, error)
	// headings may grow from row to row.
	headings() []heading
	// separator is what stands between cells, or 0 if keys name them.
	separator() byte
}

// tableReader turns a source's rows into points.
type tableReader struct {
	source source
	opts   Options
	out    *output

	columns                   []*column
	taken                     map[string]int // columns by name
	time                      *timeColumns
	undecided, labels, values []*column
	// series is the column that holds whole IDs, if the table is an export.
	series    *column
	usualMark decimalMark
	suspects  []suspect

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

var errNoData = fault.Invalidf("the file has no times and numbers in columns; if it is JSON Lines or line protocol, --format shows what is wrong with it")

func readTable(source source, opts Options, out *output) error {
	rows := newLookahead(source)
	defer rows.close()
	if err := rows.failure(); err != nil {
		return err
	}
	headings := source.headings()
	if len(headings) == 0 && len(rows.sample) > 0 {
		return errNoData
	}
	if len(rows.sample) == 0 {
		namesTime := slices.ContainsFunc(headings, func(h heading) bool { return wordsOf(h.name).mentionsTime() })
		if len(headings) > 0 && !namesTime && opts.TimeColumn == "" {
			return errNoData
		}
		out.notef("the file has no rows of data")
		return nil
	}
	t := &tableReader{source: source, opts: opts, out: out, taken: map[string]int{}}
	out.cached = &t.entities.bytes
	if err := t.plan(rows); err != nil {
		return err
	}
	defer t.describe()
	for {
		row, err := rows.next()
		if err == nil {
			err = t.read(row)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (t *tableReader) read(row textfile.Row) error {
	if t.isComment(row) {
		t.out.skipped[asideRows]++
		return nil
	}
	reading, err := t.time.parse(row)
	if err != nil {
		return t.readUntimed(row, err)
	}
	if err := t.fitColumns(row); err != nil {
		return t.out.reject(badRows, err)
	}
	e, at := t.entityOf(row), reading.Time
	if reading.Repeat != 0 {
		if at, err = e.place(reading); err != nil {
			return t.out.reject(badRows, t.time.explain(row, err))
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
				return t.out.reject(badRows, fmt.Errorf("line %d: %w", row.Line, err))
			}
			t.entities.charge(len(id.Key()))
		}
		t.out.add(*id, value)
	}
	return t.out.endRow(row.Line, at)
}

// fitColumns checks the row's width, and finds roles for columns that have their
// first cell in it.
func (t *tableReader) fitColumns(row textfile.Row) error {
	changed := len(t.columns) < len(t.source.headings())
	if changed {
		t.addColumns()
		t.undecided = t.withRole(undecided)
	}
	if width := len(trimEmpty(row.Cells)); width > len(t.columns) {
		return fmt.Errorf("line %d has %d cells, but the table has %d columns; put quotes around a cell that holds the separator, such as a decimal comma",
			row.Line, width, len(t.columns))
	}
	if len(row.Cells) < len(t.columns) && t.source.separator() != 0 {
		t.shortRows++
	}
	for _, c := range t.undecided {
		cell := c.cell(row)
		if isMissing(cell) {
			continue
		}
		switch number := isNumber(cell); {
		case t.choosesLabels() && (c.words.isKey() || !number && c.words.endsIn(entityWords)):
			c.role = givesLabel
		case number && t.series == nil:
			c.role = givesValues
		default:
			c.ignore("text that first comes late in the file")
			t.watchLate(c)
		}
		changed = true
	}
	if changed {
		t.collectRoles()
	}
	return nil
}

func (t *tableReader) entityOf(row textfile.Row) *entity {
	t.key = t.key[:0]
	for _, c := range t.labels {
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
func (t *tableReader) value(c *column, row textfile.Row) (v float64, ok bool, err error) {
	cell := c.cell(row)
	if t.series != nil && len(cell) >= 3 && strings.EqualFold(cell[:3], "NaN") {
		if v, err := point.ParseValue(cell); err == nil {
			return v, true, nil
		}
	}
	if isMissing(cell) {
		t.out.skipped[missingCells]++
		return 0, false, nil
	}
	v, err = c.notation.parse(cell)
	if errors.Is(err, errDecimal) {
		c.notation.mark = t.markFor(cell)
		if c.notation.mark != eitherMark {
			v, err = c.notation.parse(cell)
		}
	}
	if err != nil {
		err = fault.Invalidf("line %d, column %q: %.80q %w", row.Line, c.name, cell, err)
		if errors.Is(err, errDecimal) {
			return 0, false, err
		}
		return 0, false, t.out.reject(badValues, err)
	}
	if math.Abs(v) >= 1<<53 && t.series == nil {
		if n, err := strconv.ParseUint(strings.TrimPrefix(cell, "-"), 10, 64); err == nil && !lineproto.FitsFloat(n) {
			t.out.roundedNumbers++
		}
	}
	return v, true, nil
}

func (t *tableReader) newID(values *column, row textfile.Row) (labels.ID, error) {
	name, found := norm.NFC.String(values.name), map[string]string{}
	for _, c := range t.labels {
		if c != t.series {
			found[norm.NFC.String(c.name)] = norm.NFC.String(c.cell(row))
			continue
		}
		id, err := labels.Parse(c.cell(row))
		if err != nil {
			return id, err
		}
		name = id.Name()
		maps.Insert(found, id.All())
	}
	if err := withLabels(found, t.opts.Labels); err != nil {
		return labels.ID{}, err
	}
	if _, taken := found["file"]; !taken && t.series == nil {
		stem, _ := splitName(t.opts.Name)
		found["file"] = norm.NFC.String(strings.ToValidUTF8(stem, "\uFFFD"))
	}
	id, err := labels.New(name, found)
	if err != nil && !utf8.ValidString(name+strings.Join(row.Cells, "")) {
		err = fmt.Errorf("%w; save the file as UTF-8", err)
	}
	return id, err
}
