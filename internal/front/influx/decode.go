package influx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/series"
)

const (
	// No series that a store takes is spelled this long, even with every byte escaped.
	maxKeyBytes = 3 * series.MaxIDSize
	// This is enough for any float64 in full, with no exponent.
	maxNumberBytes = 1100
)

var (
	errSyntax      = errors.New("unable to parse it; write it as measurement,tag=text field=1.5 timestamp")
	errOpenString  = errors.New(`unable to parse a string; close it with a quote, and write \" for a quote inside it`)
	errOnlyStrings = fault.Invalidf("every field is a string, and a store holds only numbers, so nothing was stored; send numbers without quotes, and text as tags")
	errValue       = errors.New("it is not a number")
	errLongName    = fmt.Errorf("its measurement, tags and field name are over the limit of %d bytes; shorten them", series.MaxIDSize)
)

// bySize is the unit of timestamps that have the unit which their size suggests.
const bySize time.Duration = 0

// decoder reads a request's lines. A key is a line's measurement and tags, a space
// and one field's name, as they were sent.
type decoder struct {
	batch *ingest.Batch
	unit  time.Duration
	// now is the time of a line that has none.
	now series.Time
	// The last timestamp is kept, since lines in a row tend to share it.
	stamp []byte
	time  series.Time

	// database is the request's own name, if any. It stands in for firstDumped, the
	// first that the body gives. dumpMoved is set by a line that may have given another.
	database, firstDumped string
	dump                  lineproto.Dump
	dumpMoved             bool

	line int
	key  []byte
	// These count the line's fields that are skipped, and that are rounded.
	strings, rounded int
}

func newDecoder(batch *ingest.Batch, database string, unit time.Duration, now time.Time) *decoder {
	return &decoder{batch: batch, database: database, unit: unit, now: series.At(now.Truncate(unit)), line: 1}
}

func (d *decoder) decode(body []byte) error {
	d.batch.SetDatabase(d.database)
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	for len(body) > 0 && d.batch.Err() == nil {
		if size := d.addExpected(body); size > 0 {
			body, d.line = body[size:], d.line+1
			continue
		}
		if isBlank(body[0]) {
			body = body[1:]
			continue
		}
		line, rest, feeds := cutLine(body)
		for len(line) > 0 && isBlank(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		switch {
		case len(line) == 0:
		case d.dump.Take(line):
			d.dumpMoved = true
		default:
			if err := d.followDump(); err != nil {
				return fmt.Errorf("before line %d: %w", d.line, err)
			}
			d.addLine(line, feeds)
		}
		body, d.line = rest, d.line+feeds
	}
	// Beside numbers, strings are no error: Telegraf sends some by default, and takes an
	// error to mean that the whole request was lost.
	if omitted := d.batch.Omitted(); len(d.batch.Samples()) == 0 && omitted.Total() == 0 && omitted.Skipped[ingest.StringField] > 0 {
		return errOnlyStrings
	}
	return nil
}

// followDump tells the batch of a database that a dump's comments have named.
func (d *decoder) followDump() error {
	if !d.dumpMoved {
		return nil
	}
	d.dumpMoved = false
	name := d.dump.Database()
	if err := lineproto.CheckDatabase(name); err != nil || name == "" {
		return err
	}
	d.firstDumped = cmp.Or(d.firstDumped, name)
	switch name {
	case d.firstDumped:
		name = cmp.Or(d.database, name)
	case d.database:
		return fault.Invalidf("the request's database %.80q would merge the dump's of that name with its first, %.80q; "+
			"name no database, and send it under /stores/STORE/ (nothing was stored)", name, d.firstDumped)
	}
	d.batch.SetDatabase(name)
	return nil
}

// addLine adds none of the points of a line that is wrong anywhere.
func (d *decoder) addLine(line []byte, feeds int) {
	first := len(d.batch.Samples())
	d.strings, d.rounded = 0, 0
	stamp, err := d.addFields(line)
	at := d.now
	if err == nil && len(stamp) > 0 {
		at, err = d.parseTime(stamp)
	}
	if err != nil {
		if errors.Is(err, errSyntax) && lineproto.EscapesItsSpace(line) {
			err = lineproto.ErrTrailingBackslash
		}
		if feeds > 1 {
			err = fmt.Errorf("%w (a string in it runs on to line %d)", err, d.line+bytes.Count(line, []byte("\n")))
		}
		d.batch.Truncate(first)
		d.batch.Reject(d.line, 1, ingest.Invalid, err)
		return
	}
	added := d.batch.Samples()[first:]
	for i := range added {
		added[i].Time = at
	}
	for range d.strings {
		d.batch.Skip(ingest.StringField)
	}
	for range d.rounded {
		d.batch.Skip(ingest.RoundedInteger)
	}
}

// addFields adds a line's points without their time, and returns its timestamp.
func (d *decoder) addFields(line []byte) (stamp []byte, err error) {
	head := line[:indexUnescaped(line, ' ')]
	for rest := skipSpaces(line[len(head):]); d.batch.Err() == nil; rest = rest[1:] {
		var name, value []byte
		if name, value, rest, err = cutField(rest); err != nil {
			return nil, err
		}
		if value[0] == '"' {
			d.strings++
		} else if err := d.addField(head, name, value); err != nil {
			return nil, err
		}
		if len(rest) == 0 || rest[0] == ' ' {
			return skipSpaces(rest), nil
		}
	}
	return nil, nil
}

func (d *decoder) addField(head, name, text []byte) error {
	value, exact, err := parseValue(text)
	switch {
	case err != nil:
		return fmt.Errorf("unable to parse field %.80q (%.80w); write 1.5, 2i, true or \"text\"", name, err)
	case len(head)+len(name) > maxKeyBytes:
		return errLongName
	case !exact:
		d.rounded++
	}
	d.key = append(append(append(d.key[:0], head...), ' '), name...)
	id, err := d.batch.ID(d.key, parseKey)
	if err == nil {
		d.batch.Add(d.line, series.Sample{Series: id, Value: value})
	}
	return err
}

func parseValue(text []byte) (_ float64, exact bool, _ error) {
	if value, size := plainNumber(text); size == len(text) {
		return value, true, nil
	}
	kind := lineprotocol.Float
	switch first, last := text[0], len(text)-1; {
	case first == 't' || first == 'T' || first == 'f' || first == 'F':
		kind = lineprotocol.Bool
	case first != '-' && first != '.' && (first < '0' || first > '9') || len(text) > maxNumberBytes:
		return 0, false, errValue
	case text[last] == 'i':
		kind, text = lineprotocol.Int, text[:last]
	case text[last] == 'u':
		kind, text = lineprotocol.Uint, text[:last]
	}
	value, err := lineprotocol.NewValueFromBytes(kind, text)
	if err != nil {
		return 0, false, err
	}
	number, exact := lineproto.Float(value)
	return number, exact, nil
}

// likelyUnit has InfluxDB 3's bounds. It is right for any time from March 1970 to 2128.
func likelyUnit(stamp int64) time.Duration {
	switch size := uint64(max(stamp, -stamp)); {
	case size < 5e9:
		return time.Second
	case size < 5e12:
		return time.Millisecond
	case size < 5e15:
		return time.Microsecond
	}
	return time.Nanosecond
}

func (d *decoder) parseTime(stamp []byte) (series.Time, error) {
	if bytes.Equal(stamp, d.stamp) {
		return d.time, nil
	}
	const maxDigits = 24
	n, err := strconv.ParseInt(string(stamp[:min(len(stamp), maxDigits)]), 10, 64)
	if err != nil || len(stamp) > maxDigits {
		return 0, fmt.Errorf("unable to parse the timestamp %.40q; write a whole number of at most 19 digits", stamp)
	}
	at, all := series.At(time.Unix(0, n)), series.AllTime()
	if scale := series.Time(cmp.Or(d.unit, likelyUnit(n)) / time.Microsecond); scale > 0 {
		at = series.Time(n)
		if at < all.From/scale || at > all.To/scale {
			return 0, fmt.Errorf("the timestamp %d is not in the years 1 to 9999; check the precision", n)
		}
		at *= scale
	}
	d.stamp, d.time = stamp, at
	return at, nil
}
