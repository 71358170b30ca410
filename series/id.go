package series

import (
	"context"
	"iter"
	"maps"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// ID identifies a series by its name and labels. IDs are comparable. Making one
// costs more than writing a point, so keep those that are used again.
//
// A series has at most 64 labels and 4,096 bytes of text, which may be any UTF-8
// without NUL.
type ID labels.ID

const (
	// NameLabel is the label that stands for a series' name, as in Prometheus.
	NameLabel = labels.NameLabel
	// MaxLabels is the most labels that a series has besides its name.
	MaxLabels = labels.MaxLabels
	// MaxIDSize is the largest [ID.Size].
	MaxIDSize = labels.MaxBytes
)

// NewID returns the ID of a name and labels. A label with an empty value is the
// same as no label.
func NewID(name string, labelValues map[string]string) (ID, error) {
	id, err := labels.New(name, labelValues)
	return ID(id), err
}

// ParseID reads an ID written as in Prometheus: temp{room="A"}.
func ParseID(text string) (ID, error) {
	id, err := labels.Parse(text)
	return ID(id), err
}

// Name returns the series' name.
func (id ID) Name() string { return labels.ID(id).Name() }

// Labels returns a copy of the series' labels.
func (id ID) Labels() map[string]string { return maps.Collect(labels.ID(id).All()) }

// All yields the series' labels and their values, in order of label.
func (id ID) All() iter.Seq2[string, string] { return labels.ID(id).All() }

// Compare orders series by name, then by labels, as answers do.
func (id ID) Compare(other ID) int { return labels.Compare(labels.ID(id), labels.ID(other)) }

// Size returns the bytes of the name and the labels' names and values, with one between each.
func (id ID) Size() int { return len(labels.ID(id).Key()) }

// String returns the text that [ParseID] reads.
func (id ID) String() string { return labels.ID(id).String() }

// Selector returns the selector of this series alone.
func (id ID) Selector() Selector { return Selector{labels.Exactly(labels.ID(id))} }

// Selector picks series. The zero Selector picks all of them.
type Selector struct{ selector labels.Selector }

// ParseSelector reads a Prometheus selector, such as temp{room=~"A.*",floor!="2"}.
// A pattern must match the whole value, a missing label has the value "", the
// label __name__ is the series' name, and {} picks every series. Patterns that
// would take more than a fraction of a second to compile are refused.
func ParseSelector(text string) (Selector, error) {
	selector, err := labels.ParseSelector(text)
	return Selector{selector}, err
}

// Matches reports whether the selector picks a series.
func (s Selector) Matches(id ID) bool { return s.selector.Matches(context.Background(), labels.ID(id)) }

// Filter returns the samples of the series that the selector picks, in the same slice. Unlike
// [Selector.Matches] it stops when ctx ends, which matters if others choose the patterns.
func (s Selector) Filter(ctx context.Context, samples []Sample) ([]Sample, error) {
	picked := samples[:0]
	for _, sample := range samples {
		matches := s.selector.Matches(ctx, labels.ID(sample.Series))
		if err := labels.Stopped(ctx); err != nil {
			return nil, err
		}
		if matches {
			picked = append(picked, sample)
		}
	}
	return picked, nil
}

// String returns the selector's text.
func (s Selector) String() string { return s.selector.String() }
