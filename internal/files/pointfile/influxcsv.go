package pointfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// influxTables presents the CSV that InfluxDB answers a query with as one table. The file has
// a new header wherever the columns change, and from version 2 on, annotations above each.
type influxTables struct {
	// headings are the columns of all the tables so far, and places has the index of each by name.
	headings []heading
	places   map[string]int
	// columns are those of the current table.
	columns []influxColumn
	// annotations are the rows #group, #datatype and #default for the next header.
	annotations map[string][]string
}

type influxColumn struct {
	place    int
	fallback string
	// isString is set for a column of string fields, which are no readings even if they have digits.
	isString bool
}

func isFluxHeader(names []string) bool {
	has := func(name string) bool { return slices.Contains(names, name) }
	return has("result") && has("table") && (has("_time") || has("_value"))
}

// isFluxDatatype holds for a cell of the annotation #datatype, which mentions time as a header does.
func isFluxDatatype(cell string) bool { return strings.HasPrefix(cell, "dateTime:") }

func isInfluxQLHeader(names []string) bool {
	return len(names) > 3 && slices.Contains(names, "name") && slices.Contains(names, "tags") && slices.Contains(names, "time")
}

var influxQLRoles = map[string]role{"name": givesMeasurement, "tags": givesTags}

// newInfluxTables returns nil if the header is not InfluxDB's. Another table may have a name
// and tags too, but not as in host=a.
func newInfluxTables(reader *table.Reader) *influxTables {
	tags := reader.Values(reader.Index("tags"))
	isInfluxQL := isInfluxQLHeader(reader.Names) && (tags == nil || slices.ContainsFunc(tags, influxTag.MatchString))
	if reader.IsJSON() || !isFluxHeader(reader.Names) && !isInfluxQL {
		return nil
	}
	t := &influxTables{places: map[string]int{}, annotations: map[string][]string{}}
	for _, line := range slices.Concat(reader.Comments, reader.Titles) {
		t.annotate(strings.Split(strings.ReplaceAll(line.Text, `"`, ""), string(reader.Separator)))
	}
	t.start(reader.Names)
	return t
}

// annotate reports whether the cells are an annotation.
func (t *influxTables) annotate(cells []string) bool {
	isAnnotation := cells[0] == "#group" || cells[0] == "#datatype" || cells[0] == "#default"
	if isAnnotation {
		t.annotations[cells[0]] = slices.Clone(cells)
	}
	return isAnnotation
}

// start takes a table's header.
func (t *influxTables) start(names []string) {
	t.columns = t.columns[:0]
	for i, name := range names[:table.Width(names)] {
		datatype := table.Cell(t.annotations["#datatype"], i)
		place, known := t.places[name]
		if !known {
			place = len(t.headings)
			h := heading{name: name, role: influxQLRoles[name]}
			if isFluxHeader(names) {
				h.role = fluxRole(name, datatype, table.Cell(t.annotations["#group"], i) == "true", slices.Contains(names, "_value"))
				h.skipsText = name == "_value"
			}
			t.places[name], t.headings = place, append(t.headings, h)
		}
		c := influxColumn{place: place, isString: name == "_value" && datatype == "string"}
		if name != "" {
			c.fallback = table.Cell(t.annotations["#default"], i)
		}
		t.columns = append(t.columns, c)
	}
	clear(t.annotations)
}

// fluxRole takes hasValue to mean that the fields are in rows. After a pivot they are in
// columns, where only the group key tells a tag from a string field.
func fluxRole(name, datatype string, inGroupKey, hasValue bool) role {
	switch name {
	case "", "table", "_start", "_stop":
		return bookkeeping
	case "result":
		return namesResult
	case "_time":
		return undecided
	case "_measurement":
		return givesMeasurement
	case "_field":
		return givesField
	case "_value":
		return givesValues
	}
	switch {
	case inGroupKey, hasValue && (datatype == "" || datatype == "string"):
		return givesLabel
	case slices.Contains([]string{"double", "long", "unsignedLong", "boolean"}, datatype):
		return givesValues
	}
	return undecided
}

// align returns a row's cells in the places of their headings, or nil if it is not data.
func (t *influxTables) align(row record, out *output) ([]string, error) {
	cells := row.cells[:table.Width(row.cells)]
	switch {
	case len(cells) == 0:
		return nil, nil
	case t.annotate(cells):
		out.skipped[asideRows]++
		return nil, nil
	case isFluxHeader(cells), isInfluxQLHeader(cells):
		out.skipped[asideRows]++
		t.start(cells)
		if len(t.headings) > table.MaxColumns {
			return nil, fault.Newf(fault.ErrTooLarge, "line %d: the tables have more than the limit of %d columns; split the file", row.line, table.MaxColumns)
		}
		return nil, nil
	case slices.Equal(cells, []string{"", "error", "reference"}):
		return nil, fault.Invalidf("line %d starts InfluxDB's report of an error, so the export is not whole; run its query again", row.line)
	case len(cells) > len(t.columns):
		return nil, out.reject(badRows, row.line, tooManyCells(len(cells), len(t.columns)))
	}
	aligned := make([]string, len(t.headings))
	for i, c := range t.columns {
		if c.isString {
			out.skipped[stringFields]++
			return nil, nil
		}
		aligned[c.place] = cmp.Or(table.Cell(cells, i), c.fallback)
	}
	return aligned, nil
}

var (
	influxTag    = regexp.MustCompile(`^((?:\\.|[^\\=,])+)=((?:\\.?|[^\\,])*)(?:,|$)`)
	unescapeTags = strings.NewReplacer(`\,`, ",", `\=`, "=", `\ `, " ")
)

// addInfluxTags reads InfluxQL's column of tags, as in host=a,region=west.
func addInfluxTags(found map[string]string, cell string) error {
	for rest := cell; rest != ""; {
		tag := influxTag.FindStringSubmatch(rest)
		if tag == nil {
			return fmt.Errorf("%.80q is not a list of tags such as host=a,region=west; correct it, or name its column in --label-column", cell)
		}
		found[unescapeTags.Replace(tag[1])], rest = unescapeTags.Replace(tag[2]), rest[len(tag[0]):]
	}
	return nil
}
