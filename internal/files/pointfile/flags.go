package pointfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
)

// noColumns is the value of --label-column that asks for no labels.
const noColumns = "none"

// findColumns resolves a flag's values. Each is a name, a number from 1, or several with
// commas between them.
func findColumns(columns []*column, flag string, values ...string) (found []*column, err error) {
	known := table.Columns{Names: namesOf(columns)}
	for _, value := range values {
		names := []string{value}
		if !slices.ContainsFunc(known.Names, func(name string) bool { return strings.EqualFold(name, value) }) {
			names = strings.Split(value, ",")
		}
		for _, name := range names {
			i, err := known.Find(flag, strings.TrimSpace(name))
			if err != nil {
				return nil, err
			}
			found = append(found, columns[i])
		}
	}
	return found, nil
}

// flagValue is the inverse of findColumns. It prefers names, which outlast a change of order.
func flagValue(columns []*column) string {
	values := namesOf(columns)
	for i, c := range columns {
		if c.unnamed || c.name == noColumns || len(columns) > 1 && strings.Contains(c.name, ",") {
			values[i] = strconv.Itoa(c.index + 1)
		}
	}
	return cmp.Or(strings.Join(values, ","), noColumns)
}

// applyColumnFlags gives the columns that the user has named their roles.
func (t *tableReader) applyColumnFlags() error {
	t.addColumns()
	labelColumns := t.opts.LabelColumns
	if slices.Equal(labelColumns, []string{noColumns}) {
		labelColumns = nil
	}
	if err := t.giveRole(givesLabel, "--label-column", labelColumns); err != nil {
		return err
	}
	if len(t.opts.ValueColumns) == 0 {
		return nil
	}
	if t.series != nil {
		return fault.Invalidf("--value-column does not apply to an export, whose column %q names the series; leave it out", t.series.name)
	}
	return t.giveRole(givesValues, "--value-column", t.opts.ValueColumns)
}

func (t *tableReader) giveRole(r role, flag string, values []string) error {
	columns, err := findColumns(t.columns, flag, values...)
	// A later row of JSON, or a later table from InfluxDB, may bring the column.
	if err != nil && (t.source.reader.IsJSON() || t.source.influx != nil) {
		failure := t.source.spillUntil(func(record) bool {
			if len(t.columns) < len(t.source.headings) {
				t.addColumns()
				columns, err = findColumns(t.columns, flag, values...)
			}
			return err == nil
		})
		if failure != nil {
			return failure
		}
	}
	for _, c := range columns {
		switch {
		case c.role == givesTime:
			return fault.Invalidf("%s: %q gives the time; name another column as --time-column", flag, c.name)
		case c.given && c.role != r:
			return fault.Invalidf("%q is in both --label-column and --value-column; keep one", c.name)
		case c.role != givesSeries:
			c.role, c.given = r, true
		}
	}
	return err
}

// chosenLabels are those that --label-column must name to keep them.
func (t *tableReader) chosenLabels() []*column {
	return slices.DeleteFunc(t.withRole(givesLabel), func(c *column) bool { return c.declared && !c.given })
}

// doubt is a column that may or may not be a label.
type doubt struct {
	profile
	why string
}

// explainDoubts spells out both ways to settle them.
func (t *tableReader) explainDoubts(doubts []doubt) error {
	const mostReasons = 5
	var reasons []string
	var columns []*column
	for _, d := range doubts {
		reasons = append(reasons, fmt.Sprintf("column %.60q (such as %.40q) %s", d.name, d.example, d.why))
		columns = append(columns, d.column)
	}
	return fault.Invalidf("%s; %s", strings.Join(reasons[:min(len(reasons), mostReasons)], "; "), labelAdvice(t.chosenLabels(), columns...))
}

func labelAdvice(sure []*column, unclear ...*column) string {
	return fmt.Sprintf("pass --label-column %q to give each value its own series, or else --label-column %q",
		flagValue(slices.Concat(sure, unclear)), flagValue(sure))
}

// noteFlags records the flags that repeat the choices about the table.
func (t *tableReader) noteFlags() {
	report := &t.out.report
	report.Flag("--time-column", flagValue(t.time.all()))
	noteTimeFlags(report, t.time.parser)
	marks := decimalMark(0)
	for _, c := range t.values {
		if c.notation.mark != eitherMark {
			marks |= c.notation.mark
		}
	}
	report.Flag("--decimal", map[decimalMark]string{decimalPoint: "point", decimalComma: "comma"}[marks])
	if chosen := t.chosenLabels(); t.series == nil || len(chosen) > 0 {
		report.Flag("--label-column", flagValue(chosen))
	}
	// Without it all numbers are series, so a wide table needs no long list.
	if len(t.opts.ValueColumns) > 0 || t.ignoresNumbers && t.series == nil && len(t.values) > 0 {
		report.Flag("--value-column", flagValue(t.values))
	}
}

func noteTimeFlags(report *table.Report, times *timetext.Column) {
	report.Flag("--time-format", times.Format())
	if zone := times.LocalZone(); zone != nil {
		report.Flag("--tz", zone.String())
	}
}

// noteGivenFlags records the flags that no file can imply.
func noteGivenFlags(report *table.Report, opts Options) {
	for _, label := range slices.Sorted(maps.Keys(opts.Labels)) {
		report.Flag("--label", label+"="+opts.Labels[label])
	}
	if opts.SkipBad {
		report.Flags = append(report.Flags, "--skip-bad")
	}
}
