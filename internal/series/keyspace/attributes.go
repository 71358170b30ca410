package keyspace

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// Label is one of a key's. Its name and value may hold any bytes.
type Label = labels.Label

// DefaultChunkSize is what a ChunkSize of zero stands for.
const DefaultChunkSize = 4096

// Settings are what TS.CREATE sets. The zero Settings are the defaults.
type Settings struct {
	// Retention is how many milliseconds before the key's last sample are kept. Zero keeps all.
	Retention int64
	// Policy is Block if it is not set.
	Policy Policy
	Ignore Ignore
	// ChunkSize and Uncompressed are only reported.
	ChunkSize    int64
	Uncompressed bool
	// Labels keep their order.
	Labels []Label
}

// Ignore drops a sample that is this close to the last, under the policy Last.
type Ignore struct {
	Time  int64
	Value float64
}

// Rule aggregates each bucket of a key into one sample of another.
type Rule struct {
	Destination string
	Aggregator  tsquery.Aggregator
	Grid        tsquery.Grid

	// A rule leaves out the samples that its source already had, which are those before since,
	// and has no open bucket until another one comes. Once a late sample or a delete has
	// touched the open bucket, whole is set and they count after all.
	since int64
	whole bool
}

// Attributes are all that a key has but its name and samples.
type Attributes struct {
	Settings
	Rules []Rule
	// Source is the key whose rule writes to this one, if HasSource is set.
	Source    string
	HasSource bool
	// ExpiresAt is in Unix milliseconds, or zero for never.
	ExpiresAt int64
}

func (a *Attributes) expired(now int64) bool { return a.ExpiresAt != 0 && a.ExpiresAt < now }

// floor returns the earliest time that is within retention, given that of the last sample.
func (a *Attributes) floor(last int64) int64 {
	if a.Retention == 0 || last < a.Retention {
		return 0
	}
	return last - a.Retention
}

// writesTo reports whether a rule leads from one key to another. Deleting a key leaves its
// partners as they are, so a rule counts only while both ends name each other.
func (a *Attributes) writesTo(name string, destination *Attributes, destinationName string) bool {
	return destination.HasSource && destination.Source == name && a.ruleTo(destinationName) >= 0
}

// ruleTo returns the index of the rule with a destination, or -1.
func (a *Attributes) ruleTo(destination string) int {
	return slices.IndexFunc(a.Rules, func(r Rule) bool { return r.Destination == destination })
}

// Stored attributes are empty if all are the defaults. Otherwise they are a version byte, and then
// each field that is not its default, as a tag and its values. Numbers are uvarints, and a text has
// its length before it.
const attributesVersion = 1

const (
	tagRetention = iota + 1
	tagPolicy
	tagIgnore
	tagChunkSize
	tagUncompressed
	// For each label in the key's order, its index among the series' labels.
	tagLabelOrder
	// The destination, aggregator, width, alignment, since and whole of one rule.
	tagRule
	tagSource
	tagExpiry
)

// Encode returns the series that stores a key, and the attributes of its slot in the catalog.
func (a *Attributes) Encode(key string) (id labels.ID, stored string, err error) {
	escaped := make([]Label, len(a.Labels))
	for i, l := range a.Labels {
		if l.Value == "" {
			return id, "", fault.Invalidf("key %.80q: the label %.80q has no value; give it one", key, l.Name)
		}
		escaped[i] = Label{Name: escapeLabel(l.Name), Value: Escape(l.Value)}
	}
	sorted := slices.Clone(escaped)
	if id, err = labels.FromList(Escape(key), sorted); err != nil {
		return id, "", err
	}
	e := append(make(encoder, 0, 64), attributesVersion)
	e.optional(tagRetention, a.Retention)
	if a.Policy != Block {
		e.optional(tagPolicy, int64(a.Policy))
	}
	if a.Ignore != (Ignore{}) {
		e.numbers(tagIgnore, a.Ignore.Time, int64(math.Float64bits(a.Ignore.Value)))
	}
	if a.ChunkSize != DefaultChunkSize {
		e.optional(tagChunkSize, a.ChunkSize)
	}
	if a.Uncompressed {
		e.numbers(tagUncompressed)
	}
	if !slices.Equal(escaped, sorted) {
		e.numbers(tagLabelOrder, int64(len(escaped)))
		for _, l := range escaped {
			e.numbers(int64(slices.Index(sorted, l)))
		}
	}
	for _, r := range a.Rules {
		e.text(tagRule, r.Destination)
		e.numbers(int64(r.Aggregator), r.Grid.Width, r.Grid.Align, r.since, count(r.whole))
	}
	if a.HasSource {
		e.text(tagSource, a.Source)
	}
	e.optional(tagExpiry, a.ExpiresAt)
	if len(e) == 1 {
		return id, "", nil
	}
	return id, string(e), nil
}

// count returns 1 for true.
func count(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

type encoder []byte

func (e *encoder) numbers(numbers ...int64) {
	for _, n := range numbers {
		*e = binary.AppendUvarint(*e, uint64(n))
	}
}

func (e *encoder) optional(tag, n int64) {
	if n != 0 {
		e.numbers(tag, n)
	}
}

func (e *encoder) text(tag int64, s string) {
	e.numbers(tag, int64(len(s)))
	*e = append(*e, s...)
}

// Decode is the inverse of Encode.
func Decode(id labels.ID, stored string) (Attributes, error) { return decode(id, stored, true) }

// decode can leave out the labels, which are most of the work.
func decode(id labels.ID, stored string, withLabels bool) (a Attributes, _ error) {
	if withLabels {
		for name, value := range id.All() {
			a.Labels = append(a.Labels, Label{Name: unescape(name), Value: unescape(value)})
		}
	}
	d := decoder{rest: stored}
	d.require(stored == "" || d.number() == attributesVersion)
	for d.rest != "" {
		switch d.number() {
		case tagRetention:
			a.Retention = d.number()
		case tagPolicy:
			a.Policy = Policy(d.number())
			d.require(a.Policy <= Sum)
		case tagIgnore:
			a.Ignore = Ignore{d.number(), math.Float64frombits(uint64(d.number()))}
		case tagChunkSize:
			a.ChunkSize = d.number()
		case tagUncompressed:
			a.Uncompressed = true
		case tagLabelOrder:
			a.Labels = reorder(a.Labels, d.text())
		case tagRule:
			a.Rules = append(a.Rules, d.rule())
		case tagSource:
			a.Source, a.HasSource = d.text(), true
		case tagExpiry:
			a.ExpiresAt = d.number()
		default:
			d.require(false)
		}
	}
	if d.failed {
		return a, fault.Damagedf("the settings of key %s are damaged, or of a later format; upgrade Redoubt, or delete the series", id)
	}
	return a, nil
}

// reorder leaves the labels sorted if the order is not theirs, as after a series was renamed.
func reorder(sorted []Label, order string) []Label {
	if len(order) != len(sorted) {
		return sorted
	}
	ordered := make([]Label, len(sorted))
	for i := range ordered {
		ordered[i] = sorted[int(order[i])%len(sorted)]
	}
	return ordered
}

type decoder struct {
	rest   string
	failed bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.failed = "", true
	}
}

func (d *decoder) number() int64 {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	d.rest = d.rest[max(size, 0):]
	d.require(size > 0)
	return int64(n)
}

func (d *decoder) text() string {
	size := uint64(d.number())
	if size > uint64(len(d.rest)) {
		d.require(false)
		return ""
	}
	text := d.rest[:size]
	d.rest = d.rest[size:]
	return text
}

func (d *decoder) rule() Rule {
	r := Rule{Destination: d.text(), Aggregator: tsquery.Aggregator(d.number())}
	r.Grid = tsquery.Grid{Width: d.number(), Align: d.number()}
	r.since, r.whole = d.number(), d.number() != 0
	d.require(r.Aggregator.Valid() && r.Grid.Width > 0 && r.Grid.Align >= 0)
	return r
}
