package pointfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/labels"
)

func isLineProtocol(line string) bool {
	d := lineprotocol.NewDecoderWithBytes([]byte(line))
	if !d.Next() {
		return false
	}
	if _, err := d.Measurement(); err != nil {
		return false
	}
	field, _, err := d.NextField()
	return field != nil && err == nil
}

type lineProtocol struct {
	out    *output
	labels map[string]string
	times  *timetext.Column
	now    time.Time
	ids    cache[labels.ID]
	// key is label, the line's measurement, its tags' names and values, and one field's
	// name, with a line feed, which none can hold, between each.
	key     []byte
	line    []byte
	untimed int64

	dump lineproto.Dump
	// claim reports whether a database's points go without its label.
	claim func(database string) (bool, error)
	// database is that of the last line, and label its name if its points are labelled.
	database, label string
	// labelled is the first of the databases whose points were.
	labelled []string
}

func readLineProtocol(lines *textfile.Lines, opts Options, out *output) error {
	times, err := timetext.NewColumn(cmp.Or(opts.TimeFormat, "epoch"), opts.Zone)
	if err != nil {
		return err
	}
	p := &lineProtocol{out: out, labels: opts.Labels, times: times, now: cmp.Or(opts.Now, time.Now()).Truncate(time.Microsecond)}
	out.cached = &p.ids.bytes
	p.claim = opts.ClaimDatabase
	if p.claim == nil {
		p.claim = claimFirst()
	}
	defer p.describe()
	for {
		line, err := lines.Next()
		if err != nil {
			return ignoreEOF(err)
		}
		p.line = append(p.line[:0], strings.TrimSpace(line)...)
		// A decoder for each line lets a bad one be skipped, and bounds a string.
		d := lineprotocol.NewDecoderWithBytes(p.line)
		if p.dump.Take(p.line) || !d.Next() {
			continue
		}
		if err := p.followDump(); err != nil {
			return fmt.Errorf("before line %d: %w", lines.Number(), err)
		}
		t, err := p.decode(d)
		if err == nil {
			err = out.endRow(lines.Number(), t)
		} else {
			err = out.reject(badRows, lines.Number(), p.explain(line, err))
		}
		if err != nil {
			return err
		}
	}
}

// explain adds the cure to an error of syntax.
func (p *lineProtocol) explain(line string, err error) error {
	syntax, isSyntax := errors.AsType[*lineprotocol.DecodeError](err)
	switch {
	case !isSyntax:
		return err
	case len(p.out.row) == 0 && lineproto.EscapesItsSpace([]byte(line)):
		return lineproto.ErrTrailingBackslash
	}
	return fmt.Errorf("byte %d: %.200w; write it as measurement,tag=text field=1.5 timestamp", syntax.Column, syntax.Err)
}

// claimFirst stands in for a store that has had no database name.
func claimFirst() func(string) (bool, error) {
	first := ""
	return func(database string) (bool, error) {
		first = cmp.Or(first, database)
		return database == first, nil
	}
}

// followDump settles the label of the database that the next line is in.
func (p *lineProtocol) followDump() error {
	database := p.dump.Database()
	if database == p.database || database == "" {
		return nil
	}
	if err := labels.CheckDatabase(database); err != nil {
		return err
	}
	plain, err := p.claim(database)
	if err != nil {
		return err
	}
	p.database, p.label = database, ""
	if !plain {
		const mostNoted = 12
		p.label = database
		if len(p.labelled) < mostNoted && !slices.Contains(p.labelled, database) {
			p.labelled = append(p.labelled, database)
		}
	}
	return nil
}

// decode adds the points of one line and returns their time.
func (p *lineProtocol) decode(d *lineprotocol.Decoder) (time.Time, error) {
	if err := p.decodeTags(d); err != nil {
		return time.Time{}, err
	}
	if err := p.decodeFields(d); err != nil {
		return time.Time{}, err
	}
	stamp, err := d.TimeBytes()
	if err != nil {
		return time.Time{}, err
	}
	if stamp == nil {
		p.untimed++
		return p.now, nil
	}
	reading, err := p.times.Parse(string(stamp))
	if err != nil {
		return time.Time{}, fmt.Errorf("timestamp %.80q: %w", stamp, err)
	}
	return reading.Time, nil
}

func (p *lineProtocol) decodeTags(d *lineprotocol.Decoder) error {
	measurement, err := d.Measurement()
	if err != nil {
		return err
	}
	p.key = append(append(p.key[:0], p.label...), '\n')
	p.key = append(append(p.key, measurement...), '\n')
	for {
		tag, value, err := d.NextTag()
		if tag == nil || err != nil {
			return err
		}
		p.key = append(append(p.key, tag...), '\n')
		p.key = append(append(p.key, value...), '\n')
	}
}

func (p *lineProtocol) decodeFields(d *lineprotocol.Decoder) error {
	tagsEnd := len(p.key)
	for {
		field, value, err := d.NextField()
		if field == nil || err != nil {
			return err
		}
		if value.Kind() == lineprotocol.String {
			p.out.skipped[stringFields]++
			continue
		}
		if len(p.out.row) == table.MaxColumns {
			return fault.Newf(fault.ErrTooLarge, "it has more than the limit of %d fields; split the line", table.MaxColumns)
		}
		p.key = append(p.key[:tagsEnd], field...)
		id, known := p.ids.get(p.key)
		if !known {
			if id, err = p.newID(); err != nil {
				return err
			}
			p.ids.put(p.key, id)
			p.ids.charge(len(id.Key()))
		}
		number, exact := lineproto.Float(value)
		if !exact {
			p.out.roundedNumbers++
		}
		p.out.add(id, number)
	}
}

func (p *lineProtocol) newID() (labels.ID, error) {
	parts := strings.Split(string(p.key), "\n")[1:]
	name, tags, field := parts[0], parts[1:len(parts)-1], parts[len(parts)-1]
	found := map[string]string{}
	for ; len(tags) > 1; tags = tags[2:] {
		if _, twice := found[tags[0]]; twice {
			return labels.ID{}, fmt.Errorf("the tag %.80q is given twice; keep one", tags[0])
		}
		found[tags[0]] = tags[1]
	}
	if err := withLabels(found, p.labels); err != nil {
		return labels.ID{}, err
	}
	id, err := lineproto.ID(name, field, found)
	if err != nil || p.label == "" {
		return id, err
	}
	return lineproto.InDatabase(id, p.label)
}

func (p *lineProtocol) describe() {
	noteTimeFlags(&p.out.report, p.times)
	if how := p.times.String(); how != "" {
		p.out.notef("time: %s (--time-format)", how)
	}
	if len(p.labelled) > 0 {
		p.out.notef("databases kept apart from the store's first by the label %s: %s", labels.DatabaseLabel, listed(p.labelled))
	}
	if p.untimed > 0 {
		p.out.notef("lines with no timestamp, given the time %s: %d", timetext.Format(p.now.UTC()), p.untimed)
	}
}
