package pointfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/point"
)

// timeColumns are the columns that together give a row's time.
type timeColumns struct {
	parser *timetext.Column
	// The date's cells are joined by spaces, and the clock's by colons.
	date, clock []*column
}

func (t *timeColumns) all() []*column { return slices.Concat(t.date, t.clock) }

func (t *timeColumns) text(row textfile.Row) string {
	text := t.date[0].cell(row)
	for _, c := range t.date[1:] {
		text += " " + c.cell(row)
	}
	joint := " "
	for _, c := range t.clock {
		text, joint = text+joint+c.cell(row), ":"
	}
	return strings.TrimSpace(text)
}

func (t *timeColumns) parse(row textfile.Row) (timetext.Reading, error) {
	text := t.text(row)
	reading, err := t.parser.Parse(text)
	if err == nil {
		return reading, nil
	}
	if text == "" {
		err = errors.New("the time is missing; fill it in")
	}
	return reading, t.explain(row, err)
}

func (t *timeColumns) explain(row textfile.Row, err error) error {
	return fmt.Errorf("line %d, column %s: %.80q: %w", row.Line, listed(namesOf(t.all())), t.text(row), err)
}

// settle shows the parser enough rows to know the order of day and month, so
// that an ambiguous file emits nothing.
func (t *timeColumns) settle(rows *lookahead) error {
	var ambiguity error
	settled := func(row textfile.Row) bool {
		if _, err := t.parser.Parse(t.text(row)); ambiguity == nil && errors.Is(err, timetext.ErrDayOrder) {
			ambiguity = t.explain(row, err)
		}
		return !t.parser.Undecided()
	}
	for _, row := range rows.sample {
		settled(row)
	}
	if t.parser.Undecided() {
		if err := rows.holdUntil(settled); err != nil {
			return err
		}
	}
	if t.parser.Undecided() && ambiguity != nil {
		return fault.Invalidf("%w", ambiguity)
	}
	return nil
}

// timeFinder works out which columns give the time.
type timeFinder struct {
	columns []*column
	rows    []textfile.Row
	parser  *timetext.Column
	// kinds has, for each column, the kind of most of its cells.
	kinds []timetext.Kind
}

func findTimeColumns(columns []*column, sample []textfile.Row, opts Options) (*timeColumns, error) {
	parser, err := timetext.NewColumn(opts.TimeFormat, opts.Zone)
	if err != nil {
		return nil, err
	}
	f := timeFinder{columns: columns, rows: sample[:min(len(sample), headLines)], parser: parser}
	for _, c := range columns {
		f.kinds = append(f.kinds, f.usualKind(c))
	}

	t := &timeColumns{parser: parser}
	if opts.TimeColumn != "" {
		if t.date, err = findColumns(columns, opts.TimeColumn, "--time-column"); err != nil {
			return nil, err
		}
	} else {
		t.date = f.date()
		if t.date == nil {
			return nil, fault.Invalidf("no column holds dates or Unix epochs (found %s); name one with --time-column, and its layout with --time-format",
				listed(namesOf(columns)))
		}
	}
	first := t.date[0]
	if kind := f.kinds[first.index]; len(t.date) == 3 || len(t.date) == 1 && (kind == timetext.Date || kind == timetext.NoTime) {
		t.clock = slices.DeleteFunc(f.clock(), func(c *column) bool {
			return slices.Contains(t.date, c) || opts.TimeColumn != "" && f.kinds[c.index] != timetext.Clock
		})
	}
	if len(t.date) == 1 && f.kinds[first.index] == timetext.Number && opts.TimeFormat == "" {
		t.parser, err = f.smallNumbers(first, opts)
	}
	return t, err
}

func (f timeFinder) usualKind(c *column) timetext.Kind {
	var counts [timetext.DateTime + 1]int
	for _, row := range f.rows {
		if cell := c.cell(row); !isMissing(cell) {
			counts[f.parser.Kind(cell)]++
		}
	}
	usual := timetext.NoTime
	for kind, count := range counts {
		if count > 0 && count >= counts[usual] {
			usual = timetext.Kind(kind)
		}
	}
	return usual
}

func (f timeFinder) named(names ...string) *column {
	if i := slices.IndexFunc(f.columns, func(c *column) bool { return c.words.is(names...) }); i >= 0 {
		return f.columns[i]
	}
	return nil
}

// run returns the columns with the given names, up to the first that is absent.
func (f timeFinder) run(names ...[]string) (found []*column) {
	for _, synonyms := range names {
		c := f.named(synonyms...)
		if c == nil {
			break
		}
		found = append(found, c)
	}
	return found
}

func (f timeFinder) date() []*column {
	var best *column
	bestRank := 0
	for _, c := range f.columns {
		if rank := f.rank(c); rank > bestRank {
			best, bestRank = c, rank
		}
	}
	if best != nil && f.kinds[best.index] >= timetext.Epoch {
		return []*column{best}
	}
	parts := f.run([]string{"year", "yr", "yyyy"}, []string{"month", "mon", "mo", "mm"}, []string{"day", "dy", "dd"})
	if len(parts) > 0 && f.mostly(parts[0], within(1000, 9999)) {
		return parts
	}
	if best == nil {
		return nil
	}
	return []*column{best}
}

// rank is 0 for a column that cannot be the time. One that has only the name
// ranks above that, so that the error can show its cell.
func (f timeFinder) rank(c *column) int {
	kind := f.kinds[c.index]
	const year1990, year2100 = 631e6, 4102e6
	plausible := func(v float64) bool {
		return slices.ContainsFunc([]float64{1, 1e3, 1e6, 1e9}, func(scale float64) bool { return within(year1990, year2100)(v / scale) })
	}
	switch named := c.words.isTime(); {
	case named && kind == timetext.Epoch && f.mostly(c, plausible):
		return 40 + int(timetext.DateTime) // It is finer than a date beside it.
	case named && kind >= timetext.Epoch:
		return 40 + int(kind)
	case kind >= timetext.Date && c.words.mentionsTime():
		return 30 + int(kind)
	case kind >= timetext.Date:
		return 20 + int(kind)
	case kind == timetext.Epoch && (c.words.mentionsTime() || c.index == 0 && !c.words.isKey() || c.unnamed) && f.mostly(c, plausible):
		return 10
	case named && kind == timetext.Number && !c.words.is("day", "month", "period"):
		return 2
	case named && kind != timetext.Number:
		return 1
	}
	return 0
}

// clock returns the columns that add a time of day to a date.
func (f timeFinder) clock() []*column {
	var clocks []*column
	for _, c := range f.columns {
		if f.kinds[c.index] == timetext.Clock {
			clocks = append(clocks, c)
		}
	}
	if i := slices.IndexFunc(clocks, func(c *column) bool { return c.words.isTime() || c.words.is("hour") || c.unnamed }); i >= 0 {
		return clocks[i : i+1]
	}
	if parts := f.run([]string{"hour", "hr", "hh"}, []string{"minute", "mn"}, []string{"second", "sec", "ss"}); parts != nil && f.mostly(parts[0], within(0, 24)) {
		return parts
	}
	// This is HHMM or HHMMSS, or something that had better be refused than dropped.
	if c := f.named("time", "zeit", "uhrzeit", "hora", "heure"); c != nil && f.kinds[c.index] < timetext.Epoch && f.hasCells(c) {
		return []*column{c}
	}
	// Under another name, only its place tells a clock from a duration or a sunrise.
	return slices.DeleteFunc(clocks, func(c *column) bool {
		return c.index == 0 || f.kinds[c.index-1] != timetext.Date || c.words.has(spanWords)
	})
}

// smallNumbers returns the parser for times that are too small to be recent
// epochs. They are seconds unless they look like something else.
func (f timeFinder) smallNumbers(c *column, opts Options) (*timetext.Column, error) {
	const serial1954, serial2118 = 20_000, 80_000
	var doubt string
	switch years := f.mostly(c, within(1500, 2200)); {
	case c.words.is("year", "yr", "yyyy"), years && c.words.is("date"):
		return timetext.NewColumn("%Y", opts.Zone)
	case years:
		doubt = "years or Unix seconds; pass --time-format %Y or --time-format s"
	case f.mostly(c, within(serial1954, serial2118)):
		doubt = "spreadsheet serial dates or Unix seconds; pass --time-format excel or --time-format s"
	case c.words.is("date", "datum"):
		doubt = "dates such as YYMMDD or Unix seconds; pass --time-format %y%m%d or --time-format s"
	case len(c.words) > 1:
		doubt = "in any unit; pass --time-format s, ms, us or ns"
	default:
		return f.parser, nil
	}
	row := f.rows[0]
	return nil, fault.Invalidf("line %d, column %q: numbers such as %.80q could be %s", row.Line, c.name, c.cell(row), doubt)
}

func (f timeFinder) hasCells(c *column) bool {
	return slices.ContainsFunc(f.rows, func(row textfile.Row) bool { return !isMissing(c.cell(row)) })
}

// mostly reports whether nine in ten of the column's numbers pass the test.
func (f timeFinder) mostly(c *column, test func(float64) bool) bool {
	var numbers, passed int
	for _, row := range f.rows {
		if v, ok := point.ParseFloat(strings.Replace(c.cell(row), ",", ".", 1)); ok {
			numbers++
			if test(v) {
				passed++
			}
		}
	}
	return passed > 0 && 10*passed >= 9*numbers
}

func within(low, high float64) func(float64) bool {
	return func(v float64) bool { return low <= v && v <= high }
}

// findColumns resolves a flag's value: a name, a number from 1, or several with
// commas between them.
func findColumns(columns []*column, list, flag string) ([]*column, error) {
	find := func(name string) int {
		if i := slices.IndexFunc(columns, func(c *column) bool { return c.name == name }); i >= 0 {
			return i
		}
		if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(columns) {
			return n - 1
		}
		return slices.IndexFunc(columns, func(c *column) bool { return strings.EqualFold(c.name, name) })
	}
	if i := find(list); i >= 0 {
		return []*column{columns[i]}, nil
	}
	var found []*column
	for name := range strings.SplitSeq(list, ",") {
		i := find(strings.TrimSpace(name))
		if i < 0 {
			return nil, fault.Invalidf("%s: there is no column %.80q; choose from %s", flag, name, listed(namesOf(columns)))
		}
		found = append(found, columns[i])
	}
	return found, nil
}
