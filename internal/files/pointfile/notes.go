package pointfile

import (
	"fmt"
	"strings"
)

// describe notes how the table was read.
func (t *tableReader) describe() {
	if how := t.time.parser.String(); how != "" {
		t.out.notef("time: column %s, read as %s", listed(namesOf(t.time.all())), how)
	}
	if t.placedTimes > 0 {
		t.out.notef("local times that the clocks show twice, placed by the order of the rows: %d", t.placedTimes)
	}
	if t.series != nil {
		t.out.notef("series: named by the column %q, as in an export", t.series.name)
	} else if len(t.values) > 0 {
		t.out.notef("series: %s", listed(namesOf(t.values)))
	}
	if labels := t.withRole(givesLabel); len(labels) > 0 {
		t.out.notef("labels: %s (--label-column chooses others, or none)", listed(namesOf(labels)))
	}
	t.noteFlags()
	t.describeMissing()
	t.describeNotations()
	t.describeIgnored()
	if t.sampleTies > 0 {
		t.out.notef("some rows share their time and labels; if a column tells them apart, name it in --label-column")
	}
	if t.shortRows > 0 {
		t.out.notef("rows with fewer cells than the header, read as if the last ones were empty: %d", t.shortRows)
	}
}

// describeMissing counts a column with no cell at all as well, unless its name says that it
// would hold no readings.
func (t *tableReader) describeMissing() {
	const mostNoted = 12
	var counts []string
	for _, c := range t.columns {
		if c.missing == 0 || c.role != givesValues && !c.awaitsReadings() {
			continue
		}
		t.out.skipped[missingCells] += c.missing
		t.out.summary.Missing = append(t.out.summary.Missing, Missing{c.name, c.missing})
		counts = append(counts, fmt.Sprintf("%d in %.60q", c.missing, c.name))
	}
	if len(counts) > mostNoted {
		counts = append(counts[:mostNoted], "and more in other columns")
	}
	if counts != nil {
		t.out.notef("empty or NA cells: %s", strings.Join(counts, ", "))
	}
}

func (t *tableReader) describeNotations() {
	var commas, units []string
	for _, c := range t.values {
		if c.notation.mark == decimalComma {
			commas = append(commas, c.name)
		}
		if c.notation.unit != "" {
			units = append(units, c.name+" in "+c.notation.unit)
		}
	}
	if commas != nil {
		t.out.notef("decimal commas: %s (--decimal)", listed(commas))
	}
	if units != nil {
		t.out.notef("units dropped from the cells: %s", listed(units))
	}
}

func (t *tableReader) describeIgnored() {
	var reasons []string
	names := map[string][]string{}
	for _, c := range t.withRole(ignored) {
		if names[c.why] == nil {
			reasons = append(reasons, c.why)
		}
		names[c.why] = append(names[c.why], c.name)
		t.out.skipped[ignoredColumns]++
	}
	for _, why := range reasons {
		t.out.notef("ignored: %s (%s; --label-column or --value-column keeps a column)", listed(names[why]), why)
	}
}
