package ingest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Reason is why a point was rejected: one of these, or a [series.Guard].
type Reason string

const (
	// Invalid is bad syntax, or a name, label or time that no series can have.
	Invalid Reason = "invalid"
	// Crowded is a point that the store's precision cannot tell from another of the request.
	Crowded Reason = "precision"
)

// Unsupported is a kind of data that is not a float at a time.
type Unsupported int

const (
	Histogram Unsupported = iota
	Exemplar
	StringField
	// RoundedInteger is stored, as the nearest float64.
	RoundedInteger
)

var unsupportedNames = [...]string{"histogram", "exemplar", "string_field", "rounded_integer"}

// Each example is a sentence, so all of them could dwarf the request.
const maxExamples = 10

// Omitted is what was left out of a request whose other points are stored.
type Omitted struct {
	Skipped [len(unsupportedNames)]int
	// Rejected counts points.
	Rejected map[Reason]int
	// Origins is where they all were, in order, and Examples explains some.
	Origins  []int32
	Examples []Example
}

// Example is one rejection.
type Example struct {
	Origin int
	Why    string
}

// Total returns the number of points rejected.
func (o *Omitted) Total() (points int) {
	for _, n := range o.Rejected {
		points += n
	}
	return points
}

// SetWarning counts in a header what was skipped or rounded, since a 204 has no body.
func (o *Omitted) SetWarning(h http.Header) {
	var counts []string
	for kind, n := range o.Skipped {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%s=%d", unsupportedNames[kind], n))
		}
	}
	if len(counts) > 0 {
		h.Set("X-Redoubt-Unsupported", strings.Join(counts, ", "))
	}
}

func (o *Omitted) reject(origin, points int, reason Reason, why func() string) {
	if o.Rejected == nil {
		o.Rejected = map[Reason]int{}
	}
	repeated := len(o.Origins) > 0 && o.Origins[len(o.Origins)-1] == int32(origin)
	if o.Rejected[reason] == 0 || !repeated && len(o.Examples) < maxExamples {
		o.Examples = append(o.Examples, Example{origin, why()})
	}
	o.Rejected[reason] += points
	if !repeated {
		o.Origins = append(o.Origins, int32(origin))
	}
}

// sort merges the later rejections with the decoder's.
func (o *Omitted) sort() {
	slices.Sort(o.Origins)
	o.Origins = slices.Compact(o.Origins)
	slices.SortStableFunc(o.Examples, func(a, b Example) int { return cmp.Compare(a.Origin, b.Origin) })
}
