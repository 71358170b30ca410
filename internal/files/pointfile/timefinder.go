package pointfile

import (
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/point"
)

var (
	yearNames  = []string{"year", "yr", "yy", "yyyy"}
	hourNames  = []string{"hour", "hr", "hh"}
	clockNames = []string{"time", "zeit", "uhrzeit", "hora", "heure", "ora", "tijd", "tid", "aika", "klo"}
)

// timeFinder works out which columns give the time.
type timeFinder struct {
	columns []*column
	rows    []record
	parser  *timetext.Column
	// kinds has, for each column, the kind of most of its cells.
	kinds []timetext.Kind
}

func findTimeColumns(columns []*column, sample []record, opts Options) (*timeColumns, error) {
	parser, err := timetext.NewColumn(opts.TimeFormat, opts.Zone)
	if err != nil {
		return nil, err
	}
	// Rows of units and the like would outvote the data of a short file.
	rows := slices.DeleteFunc(slices.Clone(sample[:min(len(sample), headRows)]), func(row record) bool { return !slices.ContainsFunc(row.cells, hasDigit) })
	f := timeFinder{columns: columns, rows: rows, parser: parser}
	for _, c := range columns {
		f.kinds = append(f.kinds, f.usualKind(c))
	}
	f.markDottedClocks()

	t := &timeColumns{parser: parser}
	if opts.TimeColumn != "" {
		if t.date, err = findColumns(columns, "--time-column", opts.TimeColumn); err != nil {
			return nil, err
		}
		// A layout spells out how its columns are joined, which is by spaces.
		if hour := slices.IndexFunc(t.date, func(c *column) bool { return c.words.is(hourNames...) }); hour > 0 && !parser.HasLayout() {
			t.date, t.clock = t.date[:hour], t.date[hour:]
			return t, f.refuseDecimalHours(t)
		}
	} else {
		if t.date, err = f.date(); err != nil {
			return nil, err
		}
	}
	first := t.date[0]
	if kind := f.kinds[first.index]; len(t.date) == 3 || len(t.date) == 1 && (kind == timetext.Date || kind == timetext.NoTime) {
		t.clock = slices.DeleteFunc(f.clock(), func(c *column) bool {
			return slices.Contains(t.date, c) || opts.TimeColumn != "" && f.kinds[c.index] != timetext.Clock
		})
	}
	if len(t.clock) == 1 && f.holdsMeridiem(t.clock[0].index+1) {
		t.date, t.clock = append(t.all(), columns[t.clock[0].index+1]), nil
	}
	if len(t.date) == 1 && f.kinds[first.index] == timetext.Number && opts.TimeFormat == "" {
		t.parser, err = f.smallNumbers(first, opts)
		return t, err
	}
	return t, f.refuseDecimalHours(t)
}

// refuseDecimalHours stops at a column of clocks such as 18.50, which may be half past six.
func (f timeFinder) refuseDecimalHours(t *timeColumns) error {
	columns := t.all()
	if len(columns) == 1 || f.parser.HasLayout() {
		return nil
	}
	c := columns[len(columns)-1]
	for _, row := range f.rows {
		cell := c.cell(row)
		if dot := strings.IndexByte(cell, '.'); dot > 0 && dot <= 2 && len(t.clock) <= 1 && isNumber(cell) {
			return fault.Invalidf("line %d: column %q: %.80q could be hours and minutes, or a decimal number; "+
				"pass a --time-format such as %q, or leave the column out of --time-column", row.line, c.name, cell, "%d.%m.%Y %H.%M")
		}
	}
	return nil
}

func (f timeFinder) usualKind(c *column) timetext.Kind {
	var counts [timetext.DateTime + 1]int
	for _, cell := range f.cells(c) {
		counts[f.parser.Kind(cell)]++
	}
	usual := timetext.NoTime
	for kind, count := range counts {
		if count > 0 && count >= counts[usual] {
			usual = timetext.Kind(kind)
		}
	}
	return usual
}

// markDottedClocks settles the columns of cells such as 10.10.00, which alone could be a date.
// They are clocks if one cell can be nothing else, or if they are called so beside a date.
func (f timeFinder) markDottedClocks() {
	for _, c := range f.columns {
		cells := slices.DeleteFunc(f.cells(c), func(cell string) bool { return !table.StartsWithDigit(cell) })
		if f.kinds[c.index] != timetext.Date || !table.All(cells, timetext.IsDottedClock) {
			continue
		}
		dates := table.Count(f.kinds, func(kind timetext.Kind) bool { return kind == timetext.Date })
		proven := slices.ContainsFunc(cells, func(cell string) bool { return f.parser.Kind(cell) == timetext.Clock })
		if dates > 1 && (proven || c.words.is(clockNames...)) {
			f.kinds[c.index] = timetext.Clock
		}
	}
}

// run returns the columns with the given names, up to the first that is absent. Where two
// fit, as MM and mm do, it takes the one after the column before.
func (f timeFinder) run(names ...[]string) (found []*column) {
	from := 0
	for _, synonyms := range names {
		columns := slices.Concat(f.columns[from:], f.columns[:from])
		i := slices.IndexFunc(columns, func(c *column) bool { return c.words.is(synonyms...) })
		if i < 0 {
			break
		}
		found, from = append(found, columns[i]), columns[i].index
	}
	return found
}

func (f timeFinder) date() ([]*column, error) {
	var best []*column
	bestRank := 1
	for _, c := range f.columns {
		switch rank := f.rank(c); {
		case rank > bestRank:
			best, bestRank = []*column{c}, rank
		case rank == bestRank:
			best = append(best, c)
		}
	}
	if bestRank == unnamedEpochs && !f.agree(best) {
		return nil, fault.Invalidf("the columns %s could each hold Unix times, or ids or amounts; name the time with --time-column", listed(namesOf(best)))
	}
	if best != nil && f.kinds[best[0].index] >= timetext.Epoch {
		return best[:1], nil
	}
	parts := f.run(yearNames, []string{"month", "mon", "mo", "mm"}, []string{"day", "dy", "dd"})
	if len(parts) > 0 && f.mostly(parts[0], within(1000, 9999)) {
		return parts, nil
	}
	if best == nil {
		return nil, fault.Invalidf("no column holds dates or Unix epochs (found %s); name one with --time-column, and its layout with --time-format",
			listed(namesOf(f.columns)))
	}
	return best[:1], nil
}

// agree reports whether columns of epochs are near one another, as the start and the end of a
// period are. A hundredth of today's epoch is half a year.
func (f timeFinder) agree(columns []*column) bool {
	return table.Most(f.rows, func(row record) bool {
		first, _ := point.ParseFloat(columns[0].cell(row))
		return table.All(columns[1:], func(c *column) bool {
			other, _ := point.ParseFloat(c.cell(row))
			return within(0.99, 1.01)(other / first)
		})
	}) || len(columns) == 1
}

// unnamedEpochs is the rank of a column that only the size of its numbers speaks for.
const unnamedEpochs = 10

// rank is 0 for a column that cannot be the time. One that has only the name
// ranks above that, so that the error can show its cell.
func (f timeFinder) rank(c *column) int {
	kind := f.kinds[c.index]
	recent := table.Most(f.cells(c), timetext.IsRecentEpoch)
	switch named := c.words.isTime(); {
	case c.role == givesValues, c.role.identifies():
		return 0
	case named && kind == timetext.Epoch && recent:
		return 40 + int(timetext.DateTime) // It is finer than a date beside it.
	case named && kind >= timetext.Epoch:
		return 40 + int(kind)
	case kind >= timetext.Date && c.words.mentionsTime():
		return 30 + int(kind)
	case kind >= timetext.Date:
		return 20 + int(kind)
	case kind == timetext.Epoch && c.words.mentionsTime() && recent:
		return unnamedEpochs + 1
	case kind == timetext.Epoch && (c.index == 0 && !c.words.isKey() || c.unnamed) && recent:
		return unnamedEpochs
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
	parts := f.run(hourNames, []string{"minute", "mn", "mm"}, []string{"second", "sec", "ss"})
	if len(parts) > 1 && parts[1].words.is("mm") && (!parts[0].words.is("hh") || parts[1].index != parts[0].index+1) {
		parts = parts[:1] // It is the month, or the rain.
	}
	if parts != nil && f.mostly(parts[0], within(0, 24)) {
		return parts
	}
	// This is HHMM or HHMMSS, or something that had better be refused than dropped.
	named := f.run(clockNames)
	if named != nil && f.kinds[named[0].index] < timetext.Epoch && len(f.cells(named[0])) > 0 {
		return named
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
	case c.words.is(yearNames...), years && c.words.is("date"):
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
	return nil, fault.Invalidf("line %d: column %q: numbers such as %.80q could be %s", row.line, c.name, c.cell(row), doubt)
}

// holdsMeridiem reports whether a column is the AM or PM of the clock before it.
func (f timeFinder) holdsMeridiem(index int) bool {
	return index < len(f.columns) && table.Most(f.rows, func(row record) bool {
		cell := table.Cell(row.cells, index)
		return strings.EqualFold(cell, "AM") || strings.EqualFold(cell, "PM")
	})
}

// cells returns those of a column that are not missing.
func (f timeFinder) cells(c *column) (cells []string) {
	for _, row := range f.rows {
		cells = append(cells, c.cell(row))
	}
	return slices.DeleteFunc(cells, isMissing)
}

// mostly reports whether nine in ten of the column's numbers pass the test.
func (f timeFinder) mostly(c *column, test func(float64) bool) bool {
	var numbers, passed int
	for _, cell := range f.cells(c) {
		v, ok := point.ParseFloat(strings.Replace(cell, ",", ".", 1))
		if ok {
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
