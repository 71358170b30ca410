package influx

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

// names is what a key spells besides its tags. Those are apart, so that they can stay on the stack.
type names struct{ measurement, field string }

// parseKey runs for most points once the series outnumber the cache of their IDs.
func parseKey(key []byte) (_ series.ID, err error) {
	n, tags, plain := splitPlainKey(key, make([]labels.Label, 0, labels.UsualLabels))
	if !plain {
		if n, tags, err = decodeKey(key); err != nil {
			return series.ID{}, err
		}
	}
	id, err := lineproto.IDFromList(n.measurement, n.field, tags)
	return series.ID(id), err
}

// splitPlainKey is decodeKey for a well-formed key with no escapes, which needs only
// cutting. It appends to tags.
func splitPlainKey(key []byte, tags []labels.Label) (n names, _ []labels.Label, plain bool) {
	for _, c := range key {
		if c < ' ' || c == '\\' || c == 0x7f {
			return n, nil, false
		}
	}
	head, field, _ := strings.Cut(string(key), " ")
	measurement, rest, more := strings.Cut(head, ",")
	if measurement == "" || measurement[0] == '#' || field == "" || strings.ContainsAny(field, " ,=") {
		return n, nil, false
	}
	for more {
		var tag string
		tag, rest, more = strings.Cut(rest, ",")
		name, value, _ := strings.Cut(tag, "=")
		if name == "" || value == "" || strings.Contains(value, "=") {
			return n, nil, false
		}
		tags = append(tags, labels.Label{Name: name, Value: value})
	}
	return names{measurement, field}, tags, utf8.Valid(key)
}

func decodeKey(key []byte) (n names, tags []labels.Label, _ error) {
	d := lineprotocol.NewDecoderWithBytes(append(key, "=0"...))
	d.Next()
	measurement, err := d.Measurement()
	n.measurement = string(measurement)
	for err == nil {
		var tag, value []byte
		tag, value, err = d.NextTag()
		if tag == nil {
			break
		}
		tags = append(tags, labels.Label{Name: string(tag), Value: string(value)})
	}
	var field []byte
	if err == nil {
		field, _, _, err = d.NextFieldBytes()
	}
	if syntax, ok := errors.AsType[*lineprotocol.DecodeError](err); ok {
		return n, nil, fmt.Errorf("unable to parse its names: %.200w; put a backslash before a space, comma or = in one", syntax.Err)
	} else if err != nil || field == nil {
		return n, nil, errSyntax
	}
	n.field = string(field)
	return n, tags, nil
}
