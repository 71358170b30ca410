package promwrite

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

// No series that a store takes has labels this long on the wire.
const maxKeyBytes = 2 * series.MaxIDSize

var (
	errLongLabels = fmt.Errorf("a series' name and labels are over the limit of %d bytes; shorten them", series.MaxIDSize)
	errManyLabels = fmt.Errorf("a series has more than the limit of %d labels; drop some", series.MaxLabels)
	errBadRefs    = errors.New("a series' label references are odd in number, or not in the symbol table; check the sender")
)

// decoder reads a request's series. A key is a series' labels as 1.0 encodes them.
type decoder struct {
	batch *ingest.Batch
	// place counts the series, from 1.
	place   int
	symbols [][]byte
	key     []byte
}

func decodeV1(body []byte, batch *ingest.Batch) error {
	d, request := decoder{batch: batch}, fields{message: body}
	for batch.Err() == nil && request.next() {
		switch request.tag {
		case v1Series:
			if err := d.seriesV1(request.bytes); err != nil {
				return err
			}
		case v2Series: // Skipping it as unknown would lose all of a mislabelled request.
			return errMalformed
		}
	}
	return request.err
}

func (d *decoder) seriesV1(message []byte) error {
	var from, to, samplesFrom, samples int
	var scattered bool
	// A key is whole labels and nothing else, so those that match one need no reading.
	if key := d.batch.Expected(); len(key) <= len(message) && key == string(message[:len(key)]) {
		to = len(key)
	}
	f := fields{message: message, end: to}
	for start := f.end; f.next(); start = f.end {
		switch f.tag {
		case v1Label:
			if to == 0 {
				from = start
			} else if start != to {
				scattered = true
			}
			to = f.end
		case seriesSample:
			samples++
			if samples == 1 {
				samplesFrom = start
			}
		case v1Histogram:
			d.batch.Skip(ingest.Histogram)
		case v1Exemplar:
			d.batch.Skip(ingest.Exemplar)
		}
	}
	d.place++
	if f.err != nil || samples == 0 {
		return f.err
	}
	key := message[from:to]
	if scattered {
		key = d.gatherLabels(key)
	}
	return d.add(key, message[samplesFrom:], samples)
}

// gatherLabels is for an encoder that puts other fields between the labels.
func (d *decoder) gatherLabels(message []byte) []byte {
	d.key = d.key[:0]
	f := fields{message: message}
	for start := 0; len(d.key) <= maxKeyBytes && f.next(); start = f.end {
		if f.tag == v1Label {
			d.key = append(d.key, message[start:min(f.end, start+maxKeyBytes+1)]...)
		}
	}
	return d.key
}

func decodeV2(body []byte, batch *ingest.Batch) error {
	var symbols int
	request := fields{message: body}
	for request.next() {
		switch request.tag {
		case v2Symbol:
			symbols++
		case v1Series:
			return errMalformed
		}
	}
	if request.err != nil || !batch.Hold(symbols*int(unsafe.Sizeof(body))) {
		return request.err
	}
	// The symbols may come after the series that use them.
	d := decoder{batch: batch, symbols: make([][]byte, 0, symbols)}
	for request = (fields{message: body}); len(d.symbols) < symbols && request.next(); {
		if request.tag == v2Symbol {
			d.symbols = append(d.symbols, request.bytes)
		}
	}
	for request = (fields{message: body}); batch.Err() == nil && request.next(); {
		if request.tag == v2Series {
			if err := d.seriesV2(request.bytes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) seriesV2(message []byte) error {
	// Labels with empty values do not count towards the limit, so it leaves room for some.
	var space [4 * (series.MaxLabels + 1)]uint64
	refs, samples := space[:0], 0
	addRef := func(ref uint64) {
		if len(refs) <= len(space) {
			refs = append(refs, ref)
		}
	}
	f := fields{message: message}
	for f.next() {
		switch f.tag {
		case v2Ref:
			addRef(f.number)
		case v2Refs:
			for packed := f.bytes; len(packed) > 0; {
				ref, size := protowire.ConsumeVarint(packed)
				if size < 0 {
					return errMalformed
				}
				addRef(ref)
				packed = packed[size:]
			}
		case seriesSample:
			samples++
		case v2Histogram:
			d.batch.Skip(ingest.Histogram)
		case v2Exemplar:
			d.batch.Skip(ingest.Exemplar)
		}
	}
	d.place++
	if f.err != nil || samples == 0 {
		return f.err
	}
	err := errManyLabels
	if len(refs) <= len(space) {
		err = d.spellLabels(refs)
	}
	if err != nil {
		d.batch.Reject(d.place, samples, ingest.Invalid, err)
		return nil
	}
	return d.add(d.key, message, samples)
}

// spellLabels makes the key of a 2.0 series, since its references mean nothing
// outside its request.
func (d *decoder) spellLabels(refs []uint64) error {
	for d.key = d.key[:0]; len(refs) > 0; refs = refs[2:] {
		if len(refs) == 1 || max(refs[0], refs[1]) >= uint64(len(d.symbols)) {
			return errBadRefs
		}
		name, value := d.symbols[refs[0]], d.symbols[refs[1]]
		if len(d.key)+len(name)+len(value) > maxKeyBytes {
			return errLongLabels
		}
		size := 2 + protowire.SizeBytes(len(name)) + protowire.SizeBytes(len(value))
		key := protowire.AppendVarint(append(d.key, byte(v1Label)), uint64(size))
		key = protowire.AppendBytes(append(key, byte(labelName)), name)
		d.key = protowire.AppendBytes(append(key, byte(labelValue)), value)
	}
	return nil
}

// add adds the samples among a series' fields, which are known to be well formed.
func (d *decoder) add(key, message []byte, samples int) error {
	id, err := d.batch.ID(key, parseLabels)
	if errors.Is(err, errMalformed) {
		return err
	} else if err != nil {
		d.batch.Reject(d.place, samples, ingest.Invalid, err)
		return nil
	}
	all := series.AllTime()
	for f := (fields{message: message}); d.batch.Err() == nil && f.next(); {
		if f.tag != seriesSample {
			continue
		}
		var bits uint64
		var milliseconds series.Time
		sample := fields{message: f.bytes}
		for sample.next() {
			switch sample.tag {
			case sampleValue:
				bits = sample.number
			case sampleTime:
				milliseconds = series.Time(sample.number)
			}
		}
		switch {
		case sample.err != nil:
			return sample.err
		case milliseconds < all.From/1000 || milliseconds > all.To/1000:
			d.batch.Reject(d.place, 1, ingest.Invalid, timeError{id, int64(milliseconds)})
		default:
			d.batch.Add(d.place, series.Sample{Series: id, Time: milliseconds * 1000, Value: math.Float64frombits(bits)})
		}
	}
	return nil
}

// timeError is formatted only if it is shown.
type timeError struct {
	series series.ID
	time   int64
}

func (e timeError) Error() string {
	return fmt.Sprintf("%.200s: the time %d is not in the years 1 to 9999; send milliseconds", e.series, e.time)
}

func parseLabels(key []byte) (series.ID, error) {
	if len(key) > maxKeyBytes {
		return series.ID{}, errLongLabels
	}
	found, text := make([]labels.Label, 0, labels.UsualLabels), string(key)
	for f := (fields{message: key}); f.next(); {
		if f.tag != v1Label {
			continue
		}
		var name, value string
		label := fields{message: f.bytes}
		for label.next() {
			// Slices of one string spare an allocation for each.
			switch end := f.end - len(f.bytes) + label.end; label.tag {
			case labelName:
				name = text[end-len(label.bytes) : end]
			case labelValue:
				value = text[end-len(label.bytes) : end]
			}
		}
		if label.err != nil {
			return series.ID{}, label.err
		}
		found = append(found, labels.Label{Name: name, Value: value})
	}
	var name string
	isName := func(l labels.Label) bool { return l.Name == labels.NameLabel }
	if i := slices.IndexFunc(found, isName); i >= 0 {
		name = found[i].Value
		found = slices.Delete(found, i, i+1)
	}
	if slices.ContainsFunc(found, isName) {
		return series.ID{}, fmt.Errorf("series %.80q has the label %q twice; keep one", name, labels.NameLabel)
	}
	id, err := labels.FromList(name, found)
	return series.ID(id), err
}
