package labels

import (
	"iter"
	"regexp"

	"github.com/redoubt/redoubt/internal/base/fault"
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

// Only returns the series of a selector that Exactly made.
func (s Selector) Only() (ID, bool) { return s.only, s.only != ID{} }

// IsZero reports whether the selector is the zero Selector.
func (s Selector) IsZero() bool { return s.text == "" }

// Matcher is a condition on a label's value, which is "" if the label is missing.
type Matcher struct {
	Label string
	// The value must equal Value or, if Pattern is set, satisfy that. Negated turns that around.
	Value   string
	Pattern func(value string) bool
	Negated bool
}

// Matches reports whether a value meets the condition.
func (m Matcher) Matches(value string) bool {
	if m.Pattern != nil {
		return m.Pattern(value) != m.Negated
	}
	return (value == m.Value) != m.Negated
}

// NewSelector is for a caller who has parsed text already.
func NewSelector(text string, matchers []Matcher) Selector {
	return Selector{text: text, matchers: matchers}
}

// Matchers returns the conditions that a picked series meets. They must not be changed.
func (s Selector) Matchers() []Matcher { return s.matchers }

// ParseSelector reads a Prometheus selector such as temp{room=~"A.*"}. A
// pattern must match the whole value, and a missing label has the value "".
func ParseSelector(text string) (Selector, error) {
	terms, err := parseTerms(text)
	if err != nil {
		return Selector{}, fault.Invalidf(`selector %.200q: %w; write it as name{label="value",other=~"pattern"}`, text, err)
	}
	selector := Selector{text: text}
	for _, t := range terms {
		m := Matcher{Label: t.label, Value: t.value, Negated: t.op == opNotEqual || t.op == opNotMatch}
		if t.op == opMatch || t.op == opNotMatch {
			// Compiled alone first, so that "a)|(b" cannot escape the anchors.
			pattern, err := regexp.Compile(t.value)
			if err == nil {
				pattern, err = regexp.Compile("^(?s:" + t.value + ")$")
			}
			if err != nil {
				return Selector{}, fault.Invalidf("selector %.200q: label %s: %w; patterns use RE2 syntax", text, t.label, err)
			}
			m.Pattern = pattern.MatchString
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

// Matches reports whether the selector picks id.
func (s Selector) Matches(id ID) bool {
	if only, ok := s.Only(); ok {
		return id == only
	}
	for _, m := range s.matchers {
		if !m.Matches(id.Get(m.Label)) {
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
