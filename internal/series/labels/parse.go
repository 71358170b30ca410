package labels

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// maxIDText leaves room for an ID of MaxBytes in which every byte is escaped.
	maxIDText = 5 * MaxBytes
	// maxSelectorText does so for the longest selector that PromQL takes.
	maxSelectorText = 5 * 64 << 10
)

const (
	opEqual    = "="
	opNotEqual = "!="
	opMatch    = "=~"
	opNotMatch = "!~"
)

// term is one condition as written, such as room="A".
type term struct{ label, op, value string }

// Parse reads one series, written as String writes it.
func Parse(text string) (ID, error) {
	terms, err := parseTerms(text, maxIDText)
	if err != nil {
		return ID{}, fault.Invalidf(`series %.200q: %w; write it as name{label="value"}`, text, err)
	}
	labels := make(map[string]string, len(terms))
	for _, t := range terms {
		if t.op != opEqual {
			return ID{}, fault.Invalidf("series %.200q: %s belongs in a selector; a series' labels take =", text, t.op)
		}
		if _, twice := labels[t.label]; twice {
			return ID{}, fault.Invalidf("series %.200q gives %s twice; keep one", text, t.label)
		}
		labels[t.label] = t.value
	}
	name := labels[NameLabel]
	delete(labels, NameLabel)
	return New(name, labels)
}

// parseTerms is more lenient than Prometheus in one way: a name or label such
// as cpu.load or air temp needs no quotes, since no operator can follow it here.
func parseTerms(text string, maxText int) ([]term, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("it is longer than %d bytes", maxText)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not UTF-8 text")
	}
	var terms []term
	name, rest, braces := strings.Cut(text, "{")
	name = strings.TrimSpace(name)
	if strings.ContainsAny(name, `}="`) {
		return nil, errors.New("labels and quoted names go inside braces")
	} else if name != "" {
		terms = append(terms, term{NameLabel, opEqual, name})
	}
	if !braces {
		if name == "" {
			return nil, errors.New("it is empty")
		}
		return terms, nil
	}
	s := scanner{text: strings.TrimRightFunc(text, unicode.IsSpace), rest: rest}
	for !s.take("}") {
		t, err := s.term()
		if err != nil {
			return nil, err
		}
		terms = append(terms, t)
		if !s.take(",") && !strings.HasPrefix(s.rest, "}") {
			return nil, s.expected("a comma or }")
		}
	}
	s.skipSpace()
	if s.rest != "" {
		return nil, s.expected("nothing after }")
	}
	return terms, nil
}

// scanner has yet to read rest, which is the end of text.
type scanner struct{ text, rest string }

func (s *scanner) skipSpace() { s.rest = strings.TrimSpace(s.rest) }

func (s *scanner) take(prefix string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) expected(what string) error {
	position := utf8.RuneCountInString(s.text) - utf8.RuneCountInString(s.rest)
	if s.rest == "" {
		return fault.At(position, fmt.Errorf("expected %s at the end", what))
	}
	return fault.At(position, fmt.Errorf("expected %s at %.20q", what, s.rest))
}

func (s *scanner) atQuote() bool {
	s.skipSpace()
	return strings.IndexAny(s.rest, "\"'`") == 0
}

func (s *scanner) term() (t term, err error) {
	quoted := s.atQuote()
	if quoted {
		if t.label, err = s.quoted(); err != nil {
			return t, err
		}
	} else {
		end := strings.IndexAny(s.rest, "=!,{}\"'`")
		if end <= 0 {
			return t, s.expected("a label and its value, or }")
		}
		t.label, s.rest = strings.TrimSpace(s.rest[:end]), s.rest[end:]
	}
	for _, t.op = range []string{opMatch, opNotMatch, opNotEqual, opEqual} {
		if !s.take(t.op) {
			continue
		}
		if !s.atQuote() {
			return t, s.expected("a value in quotes")
		}
		t.value, err = s.quoted()
		return t, err
	}
	if quoted {
		return term{NameLabel, opEqual, t.label}, nil
	}
	return t, s.expected("=, !=, =~ or !~")
}

// quoted reads a string in any of PromQL's three quotes.
func (s *scanner) quoted() (string, error) {
	quote := s.rest[0]
	s.rest = s.rest[1:]
	var text []byte
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c == quote:
			s.rest = s.rest[1:]
			return string(text), nil
		case c != '\\' || quote == '`':
			text, s.rest = append(text, c), s.rest[1:]
		default:
			r, multibyte, rest, err := strconv.UnquoteChar(s.rest, quote)
			if err != nil {
				return "", s.expected(`a known escape (a backslash itself is \\)`)
			}
			s.rest = rest
			if multibyte {
				text = utf8.AppendRune(text, r)
			} else {
				text = append(text, byte(r))
			}
		}
	}
	return "", s.expected("a closing quote")
}
