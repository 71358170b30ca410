package labels

import (
	"context"
	"errors"
	"iter"
	"regexp/syntax"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/regex"
)

// Selector picks series. The zero Selector picks all of them.
type Selector struct {
	text     string
	matchers []Matcher
	only     ID
}

// Exactly returns the selector of one series, and not of those that have more
// labels besides.
func Exactly(id ID) Selector {
	s := Selector{text: id.String(), only: id, matchers: []Matcher{{Label: NameLabel, Value: id.Name()}}}
	for label, value := range id.All() {
		s.matchers = append(s.matchers, Matcher{Label: label, Value: value})
	}
	return s
}

// Matching returns the selector of the series that meet all of some conditions.
func Matching(matchers []Matcher) Selector { return Selector{text: "{...}", matchers: matchers} }

// Only returns the series of a selector that Exactly made.
func (s Selector) Only() (ID, bool) { return s.only, s.only != ID{} }

// IsZero reports whether the selector is the zero Selector.
func (s Selector) IsZero() bool { return s.text == "" }

// Matcher is a condition on a label's value, which is "" if the label is missing.
type Matcher struct {
	Label string
	// The value must equal Value or, if Pattern is set, satisfy that. Negated turns that around.
	Value   string
	Pattern regex.Matcher
	Negated bool
}

// Matches reports whether a value meets the condition. Its answer means nothing once ctx has ended.
func (m Matcher) Matches(ctx context.Context, value string) bool {
	if m.Pattern != nil {
		return m.Pattern(ctx, value) != m.Negated
	}
	return (value == m.Value) != m.Negated
}

// Stopped returns the error of matching whose context has ended, or nil if it has not.
func Stopped(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fault.TryAgainf("stopped matching the selector: %w", err)
	}
	return nil
}

// Matchers returns the conditions that a picked series meets. They must not be changed.
func (s Selector) Matchers() []Matcher { return s.matchers }

// ParseSelector reads a Prometheus selector such as temp{room=~"A.*"}. A
// pattern must match the whole value, and a missing label has the value "".
func ParseSelector(text string) (Selector, error) {
	terms, err := parseTerms(text, maxSelectorText)
	if err != nil {
		return Selector{}, fault.Invalidf(`selector %.200q: %w; write it as name{label="value",other=~"pattern"}`, text, err)
	}
	selector := Selector{text: text}
	var budget regex.Budget
	for _, t := range terms {
		m := Matcher{Label: t.label, Value: t.value, Negated: t.op == opNotEqual || t.op == opNotMatch}
		if t.op == opMatch || t.op == opNotMatch {
			m.Pattern, err = budget.Compile(t.value)
			if errors.As(err, new(*syntax.Error)) {
				return Selector{}, fault.Invalidf("selector %.200q: label %s: %w; patterns use RE2 syntax", text, t.label, err)
			} else if err != nil {
				return Selector{}, fault.Invalidf("selector %.200q: %w", text, err)
			}
		}
		selector.matchers = append(selector.matchers, m)
	}
	return selector, nil
}

// String returns the text that the selector was parsed from.
func (s Selector) String() string {
	if s.text == "" {
		return "{}"
	}
	return s.text
}

// Matches reports whether the selector picks id. Its answer means nothing once ctx has ended.
func (s Selector) Matches(ctx context.Context, id ID) bool {
	if only, ok := s.Only(); ok {
		return id == only
	}
	for _, m := range s.matchers {
		if !m.Matches(ctx, id.Get(m.Label)) || m.Pattern != nil && ctx.Err() != nil {
			return false
		}
	}
	return true
}

// Required yields the labels that every picked series has, with their values.
func (s Selector) Required() iter.Seq2[string, string] {
	return func(yield func(label, value string) bool) {
		for _, m := range s.matchers {
			if m.Pattern == nil && !m.Negated && m.Value != "" && !yield(m.Label, m.Value) {
				return
			}
		}
	}
}
