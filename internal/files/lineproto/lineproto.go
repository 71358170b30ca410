// Package lineproto is what Influx line protocol means as series, so that the write
// routes and the importer agree on it.
package lineproto

import (
	"bytes"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// ID names a field's series measurement_field, or measurement for the field "value".
func ID(measurement, field string, tags map[string]string) (labels.ID, error) {
	return IDFromList(measurement, field, labels.AppendMap(make([]labels.Label, 0, labels.UsualLabels), tags))
}

// IDFromList is ID for a list of tags, which it may change.
func IDFromList(measurement, field string, tags []labels.Label) (labels.ID, error) {
	// InfluxDB keeps a Prometheus metric's name as the measurement and as this tag.
	if i := slices.Index(tags, labels.Label{Name: labels.NameLabel, Value: measurement}); i >= 0 {
		tags = slices.Delete(tags, i, i+1)
	}
	if field != "value" {
		measurement += "_" + field
	}
	return labels.FromList(measurement, tags)
}

// InDatabase returns id with the label of a database. A tag of that name gets exported_
// before it, and so does a tag that it could then be taken for.
func InDatabase(id labels.ID, database string) (labels.ID, error) {
	const prefix = "exported_"
	tags := append(make([]labels.Label, 0, labels.UsualLabels), labels.Label{Name: labels.DatabaseLabel, Value: database})
	for tag, value := range id.All() {
		stem := tag
		for strings.HasPrefix(stem, prefix) {
			stem = stem[len(prefix):]
		}
		if stem == labels.DatabaseLabel {
			tag = prefix + tag
		}
		tags = append(tags, labels.Label{Name: tag, Value: value})
	}
	return labels.FromList(id.Name(), tags)
}

// Database returns the one name of a database and a retention policy, each of which has
// series of its own in InfluxDB. The default policy adds nothing to the name.
func Database(name, policy string) string {
	if name == "" || policy == "" || policy == "autogen" {
		return name
	}
	return name + "/" + policy
}

// Dump follows the lines with which influx_inspect export says where points came from.
type Dump struct{ name, database string }

// Database returns the name of the points that come next, or "" if none was given.
func (d *Dump) Database() string { return d.database }

// Take reports whether a trimmed line is a comment or a dump's statement, and so has no points.
func (d *Dump) Take(line []byte) bool {
	comment, isComment := bytes.CutPrefix(line, []byte("#"))
	if !isComment {
		return bytes.HasPrefix(line, []byte("CREATE DATABASE ")) // No point starts so: a field has an =.
	}
	key, value, _ := bytes.Cut(bytes.TrimSpace(comment), []byte(":"))
	switch string(key) {
	case "CONTEXT-DATABASE":
		d.name = string(bytes.TrimSpace(value))
		d.database = d.name
	case "CONTEXT-RETENTION-POLICY":
		d.database = Database(d.name, string(bytes.TrimSpace(value)))
	}
	return true
}

// CheckDatabase refuses a name that cannot be a label's value.
func CheckDatabase(name string) error { return labels.CheckDatabase(name) }

// Float returns a field that is not a string as a float64, and whether that holds it exactly.
func Float(value lineprotocol.Value) (_ float64, exact bool) {
	switch value.Kind() {
	case lineprotocol.Int:
		n := value.IntV()
		return float64(n), FitsFloat(uint64(max(n, -n)))
	case lineprotocol.Uint:
		return float64(value.UintV()), FitsFloat(value.UintV())
	case lineprotocol.Bool:
		if value.BoolV() {
			return 1, true
		}
		return 0, true
	}
	return value.FloatV(), true
}

// FitsFloat reports whether a float64 holds an integer of this magnitude exactly.
func FitsFloat(n uint64) bool { return bits.Len64(n)-bits.TrailingZeros64(n) <= 53 }

// EscapesItsSpace reports whether a line would have fields, but for a backslash at the end of its last tag.
func EscapesItsSpace(line []byte) bool { return escapedSpace.Match(line) }

var escapedSpace = regexp.MustCompile(`^(?:[^ ]|\\ )*\\ [^ =,]+=`)

// ErrTrailingBackslash is for a line that cannot be parsed and [EscapesItsSpace].
var ErrTrailingBackslash = fault.Invalidf("unable to parse it: a trailing backslash in its measurement or last tag escapes the space before the fields; " +
	"line protocol cannot spell one, so drop it")
