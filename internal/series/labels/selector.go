package labels

import (
	"iter"
	"regexp"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Selector picks series. The zero Selector picks all of them.
type Selector struct {
	text     string
	matchers []matcher
	only     ID
}

// Exactly returns the selector of one series, and not of those that have more
// labels besides.
func Exactly(id ID) Selector {
	s := Selector{text: id.String(), only: id, matchers: []matcher{{term: term{NameLabel, opEqual, id.Name()}}}}
	for label, value := range id.All() {
		s.matchers = append(s.matchers, matcher{term: term{label, opEqual, value}})
	}
	return s
}

// Only returns the series of a selector that Exactly made.
func (s Selector) Only() (ID, bool) { return s.only, s.only != ID{} }

// IsZero reports whether the selector was neither parsed nor made by Exactly.
func (s Selector) IsZero() bool { return s.text == "" }

type matcher struct {
	term
	pattern *regexp.Regexp
}

// ParseSelector reads a Prometheus selector such as temp{room=~"A.*"}. A
// pattern must match the whole value, and a missing label has the value "".
func ParseSelector(text string) (Selector, error) {
	terms, err := parseTerms(text)
	if err != nil {
		return Selector{}, fault.Invalidf(`selector %.200q: %w; write it as name{label="value",other=~"pattern"}`, text, err)
	}
	selector := Selector{text: text}
	for _, t := range terms {
		m := matcher{term: t}
		if t.op == opMatch || t.op == opNotMatch {
			// Compiled alone first, so that "a)|(b" cannot escape the anchors.
			_, err = regexp.Compile(t.value)
			if err == nil {
				m.pattern, err = regexp.Compile("^(?s:" + t.value + ")$")
			}
			if err != nil {
				return Selector{}, fault.Invalidf("selector %.200q: label %s: %w; patterns use RE2 syntax", text, t.label, err)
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

// Matches reports whether the selector picks id.
func (s Selector) Matches(id ID) bool {
	if only, ok := s.Only(); ok {
		return id == only
	}
	for _, m := range s.matchers {
		value := id.Get(m.label)
		hit := value == m.value
		if m.pattern != nil {
			hit = m.pattern.MatchString(value)
		}
		if hit != (m.op == opEqual || m.op == opMatch) {
			return false
		}
	}
	return true
}

// Required yields the labels that every picked series has, with their values.
func (s Selector) Required() iter.Seq2[string, string] {
	return func(yield func(label, value string) bool) {
		for _, m := range s.matchers {
			if m.op == opEqual && m.value != "" && !yield(m.label, m.value) {
				return
			}
		}
	}
}
