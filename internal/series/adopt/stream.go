package adopt

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	errNoTimeField  flaw = "an entry lacks the time's field"
	errNoValueField flaw = "an entry has none of the values' fields"
	errFieldText    flaw = "a stream's field is not a number; choose fields with --value-field and --label-field"
	errLabelClash   flaw = "the key and its data give one label two values; rename it in the pattern"
)

// timeFields are names that cast doubt on taking an entry's time from its id.
var timeFields = []string{"t", "ts", "time", "timestamp"}

// readStream reads the entries up to the newest at its start, so that it ends
// however fast the old writer is.
func (r *reader) readStream(ctx context.Context, k key) error {
	var entries []redis.XMessage
	err := r.Client.Retry(ctx, func() (err error) {
		entries, err = r.Client.Redis.XRevRangeN(ctx, k.text, "+", "-", 1).Result()
		return err
	})
	if err != nil || len(entries) == 0 {
		return err
	}
	last, count := entries[0].ID, max(1, pageSize/max(1, len(entries[0].Values)))
	for from := "-"; ; from = "(" + entries[len(entries)-1].ID {
		err := r.Client.Retry(ctx, func() (err error) {
			entries, err = r.Client.Redis.XRangeN(ctx, k.text, from, last, int64(count)).Result()
			return err
		})
		for i := 0; i < len(entries) && err == nil; i++ {
			err = r.readEntry(k, entries[i])
		}
		if err != nil {
			return err
		}
		if err := r.Pacer.Did(ctx, len(entries)*pageSize/count); err != nil || len(entries) < count || entries[count-1].ID == last {
			return err
		}
	}
}

func (r *reader) readEntry(k key, entry redis.XMessage) error {
	text := func(field string) string { s, _ := entry.Values[field].(string); return s }
	stamp, seq, _ := strings.Cut(entry.ID, "-")
	rank := rankOf(stamp, seq)
	if field := r.Format.TimeField; field != "" {
		stamp = text(field)
		if stamp == "" {
			return r.settle(k, entry.ID, errNoTimeField)
		}
	}
	t, err := r.times.read(stamp)
	if err != nil {
		return r.settle(k, entry.ID, err)
	}
	labelValues := maps.Clone(k.labels)
	for _, field := range r.Format.LabelFields {
		if err := addLabel(labelValues, field, text(field)); err != nil {
			return r.settle(k, entry.ID, err)
		}
	}
	fields, err := r.valueFields(entry)
	if err != nil {
		return r.settle(k, entry.ID, err)
	}
	for _, field := range fields {
		var id labels.ID
		value, err := parseValue(text(field))
		if errors.Is(err, errNotNumber) && len(r.Format.ValueFields) == 0 {
			err = errFieldText
		}
		if err == nil {
			id, err = newID(r.nameOfField(k, field), labelValues)
		}
		if err == nil {
			err = r.keep(k, entry.ID, id, point.Point{Time: t, Value: value}, rank)
		}
		if err != nil {
			if err := r.settle(k, entry.ID+" "+field, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// rankOf keeps entries in their order, at up to a million in a millisecond.
func rankOf(stamp, seq string) uint64 {
	const seqBits = 20
	high, _ := strconv.ParseUint(stamp, 10, 64) // Redis wrote both.
	low, _ := strconv.ParseUint(seq, 10, 64)
	return high<<seqBits + min(low, 1<<seqBits-1)
}

func (r *reader) valueFields(entry redis.XMessage) (fields []string, err error) {
	f := r.Format
	for field := range entry.Values {
		switch {
		case len(f.ValueFields) > 0 && !slices.Contains(f.ValueFields, field), field == f.TimeField, slices.Contains(f.LabelFields, field):
		case len(f.ValueFields) == 0 && f.TimeField == "" && IsTimeField(field):
			return nil, fault.Invalidf("the time may be the entry's id or its field %q; give --time-field for the field, or --value-field to go by the id", field)
		default:
			fields = append(fields, field)
		}
	}
	if len(fields) == 0 {
		return nil, errNoValueField
	}
	return fields, nil
}

// nameOfField follows line protocol: name_field, or just the name for "value".
func (r *reader) nameOfField(k key, field string) string {
	switch name := r.name(k); {
	case name == "":
		return field
	case field == "value":
		return name
	default:
		return name + "_" + field
	}
}

func addLabel(labelValues map[string]string, label, value string) error {
	if old, taken := labelValues[label]; taken && old != value {
		return errLabelClash
	}
	labelValues[label] = value
	return nil
}
