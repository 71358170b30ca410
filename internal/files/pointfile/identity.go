package pointfile

import (
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// newID returns the series of a row's cell in a column of values.
func (t *tableReader) newID(values *column, row record) (id labels.ID, err error) {
	name, found := norm.NFC.String(values.name), map[string]string{}
	// An export's series have their whole identity already, so they get no file label.
	measurement, exported := "", false
	for _, c := range t.identifiers {
		switch cell := c.cell(row); c.role {
		case givesSeries:
			id, err = parseSeries(cell)
			if err == nil {
				name = id.Name()
				maps.Insert(found, id.All())
			}
		case givesMeasurement:
			measurement = cell
		case givesField:
			if values.name == "_value" && cell != "" {
				name = cell
			}
		case givesTags:
			err = addInfluxTags(found, cell)
		default:
			if cell != "" || found[c.name] == "" {
				found[norm.NFC.String(c.name)] = norm.NFC.String(cell)
			}
		}
		if err != nil {
			return id, err
		}
		exported = exported || c.role == givesSeries || c.role == givesMeasurement
	}
	if err := withLabels(found, t.opts.Labels); err != nil {
		return id, err
	}
	if _, taken := found["file"]; !taken && !exported {
		stem, _ := splitName(t.opts.Name)
		found["file"] = norm.NFC.String(strings.ToValidUTF8(stem, "\uFFFD"))
	}
	switch {
	case measurement == "":
		id, err = labels.New(name, found)
	case name == "_value":
		id, err = lineproto.ID(measurement, "value", found)
	default:
		id, err = lineproto.ID(measurement, name, found)
	}
	if err != nil && !utf8.ValidString(name+strings.Join(row.cells, "")) {
		err = fmt.Errorf("%w; save the file as UTF-8", err)
	}
	return id, err
}

// withLabels adds the user's labels to those found in the data.
func withLabels(found, given map[string]string) error {
	for label, value := range given {
		if old := found[label]; old != "" && old != value {
			return fmt.Errorf("the data has the label %s=%.80q, and replacing it could merge series; give --label another name", label, old)
		}
		found[label] = value
	}
	return nil
}
