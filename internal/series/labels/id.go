// Package labels names series and selects them, in Prometheus's notation.
package labels

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// NameLabel stands for the series' name in a selector.
	NameLabel = "__name__"
	// MaxLabels is the most labels a series may have besides its name.
	MaxLabels = 64
	// MaxBytes bounds a series' name, label names and values together, with one
	// byte between each.
	MaxBytes = 4096

	// Separator is between the parts of a key. It is the lowest byte, so that keys sort by name first.
	Separator = "\x00"
)

// ID identifies a series. It is comparable; the zero ID is no series.
type ID struct {
	key  string
	hash uint64
}

// Label is one of a series'.
type Label struct{ Name, Value string }

// UsualLabels is room for the labels of most series, for a list that is to stay on the stack.
const UsualLabels = 16

// AppendMap adds a map's labels to a list.
func AppendMap(list []Label, labels map[string]string) []Label {
	for name, value := range labels {
		list = append(list, Label{name, value})
	}
	return list
}

// New returns the ID of a name and labels. A label with an empty value is the
// same as no label.
func New(name string, labels map[string]string) (ID, error) {
	return FromList(name, AppendMap(make([]Label, 0, UsualLabels), labels))
}

// FromList is New for a list, which it sorts. It allocates only the key.
func FromList(name string, list []Label) (ID, error) {
	if name == "" {
		return ID{}, fault.Invalidf("a series needs a name, as in temp{room=\"A\"}")
	}
	slices.SortFunc(list, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	count, size := 0, len(name)
	for i, label := range list {
		switch {
		case label.Name == "" || label.Name == NameLabel:
			return ID{}, fault.Invalidf("series %.80q: %q cannot be a label's name; rename the label", name, label.Name)
		case i > 0 && label.Name == list[i-1].Name:
			return ID{}, fault.Invalidf("series %.80q has the label %.80q twice; keep one", name, label.Name)
		case label.Value != "":
			count, size = count+1, size+2*len(Separator)+len(label.Name)+len(label.Value)
		}
	}
	if count > MaxLabels {
		return ID{}, fault.Invalidf("series %.80q has %d labels and the limit is %d; drop some", name, count, MaxLabels)
	}
	if size > MaxBytes {
		return ID{}, fault.Invalidf("series %.80q: its name and labels take %d bytes and the limit is %d; shorten them", name, size, MaxBytes)
	}
	var joined strings.Builder
	joined.Grow(size)
	joined.WriteString(name)
	for _, label := range list {
		if label.Value != "" {
			joined.WriteString(Separator)
			joined.WriteString(label.Name)
			joined.WriteString(Separator)
			joined.WriteString(label.Value)
		}
	}
	key := joined.String()
	if !utf8.ValidString(key) || strings.Count(key, Separator) != 2*count {
		return ID{}, fault.Invalidf("series %.80q: names and labels must be UTF-8 text with no NUL byte", name)
	}
	return FromKey(key), nil
}

// FromKey is the inverse of Key. It trusts its input.
func FromKey(key string) ID { return ID{key, xxhash.Sum64String(key)} }

// FromHashedKey is FromKey for a caller that has kept the hash too.
func FromHashedKey(key string, hash uint64) ID { return ID{key, hash} }

// Key is the stored form: the name, then each label's name and value in byte
// order of the names, joined by NUL.
func (id ID) Key() string { return id.key }

// Hash is the XXH64 of Key. It places the series in a shard.
func (id ID) Hash() uint64 { return id.hash }

// Compare orders IDs by name, then by labels.
func Compare(a, b ID) int { return strings.Compare(a.key, b.key) }

// Name returns the series' name.
func (id ID) Name() string {
	name, _, _ := strings.Cut(id.key, Separator)
	return name
}

// All yields the labels in order, without the name.
func (id ID) All() iter.Seq2[string, string] {
	return func(yield func(label, value string) bool) {
		_, rest, more := strings.Cut(id.key, Separator)
		for more {
			var label, value string
			label, rest, _ = strings.Cut(rest, Separator)
			value, rest, more = strings.Cut(rest, Separator)
			if !yield(label, value) {
				return
			}
		}
	}
}

// Get returns a label's value, the name for NameLabel, or "" if there is none.
func (id ID) Get(label string) string {
	if label == NameLabel {
		return id.Name()
	}
	for name, value := range id.All() {
		if name == label {
			return value
		}
	}
	return ""
}

// Keep returns the ID with its name and only the given labels.
func (id ID) Keep(labels []string) ID {
	parts := []string{id.Name()}
	for label, value := range id.All() {
		if slices.Contains(labels, label) {
			parts = append(parts, label, value)
		}
	}
	return FromKey(strings.Join(parts, Separator))
}

// String returns the text that Parse reads: temp{room="A"}, or
// {"air temp",room="A"} for a name that needs quotes. It never begins with a
// character that starts a spreadsheet formula.
func (id ID) String() string {
	if id.key == "" {
		return ""
	}
	var items []string
	name := id.Name()
	if !isIdentifier(name, ":") {
		name, items = "", append(items, strconv.Quote(name))
	}
	for label, value := range id.All() {
		if !isIdentifier(label, "") {
			label = strconv.Quote(label)
		}
		items = append(items, label+"="+strconv.Quote(value))
	}
	if len(items) == 0 {
		return name
	}
	return name + "{" + strings.Join(items, ",") + "}"
}

// isIdentifier reports whether Prometheus writes s without quotes.
func isIdentifier(s, alsoAllowed string) bool {
	for i, c := range s {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		digit := i > 0 && '0' <= c && c <= '9'
		if !letter && !digit && !strings.ContainsRune(alsoAllowed, c) {
			return false
		}
	}
	return true
}
