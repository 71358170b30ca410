package regex

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"
)

// list is a pattern such as (a|b\.c|d.*): plain texts, each of which may have .* at either
// end. Dashboards send these with thousands of items, which the regexp package tries one by one.
type list struct {
	whole                       map[string]bool
	prefixes, suffixes, infixes []string
}

const (
	operators = `\.+*?()|[]{}^$`
	// escapable are the characters that dashboards escape, whether or not they must.
	escapable = operators + `/-:'"`
)

func parseList(pattern string) (l list, ok bool) {
	if strings.HasPrefix(pattern, "(") && strings.HasSuffix(pattern, ")") {
		pattern = pattern[1 : len(pattern)-1]
	}
	l.whole = map[string]bool{}
	for rest, more := pattern, true; more; {
		var text string
		var openStart, openEnd bool
		rest, openStart = strings.CutPrefix(rest, ".*")
		text, rest = cutLiteral(rest)
		rest, openEnd = strings.CutPrefix(rest, ".*")
		rest, more = strings.CutPrefix(rest, "|")
		switch {
		case !more && rest != "":
			return list{}, false
		case openStart && openEnd:
			l.infixes = append(l.infixes, text)
		case openStart:
			l.suffixes = append(l.suffixes, text)
		case openEnd:
			l.prefixes = append(l.prefixes, text)
		default:
			l.whole[text] = true
		}
	}
	return l, utf8.ValidString(pattern)
}

// cutLiteral returns the plain text at the start of a pattern, and what follows it.
func cutLiteral(pattern string) (text, rest string) {
	var literal []byte
	for ; pattern != ""; pattern = pattern[1:] {
		if len(pattern) > 1 && pattern[0] == '\\' && strings.IndexByte(escapable, pattern[1]) >= 0 {
			pattern = pattern[1:]
		} else if strings.IndexByte(operators, pattern[0]) >= 0 {
			break
		}
		literal = append(literal, pattern[0])
	}
	return string(literal), pattern
}

func (l list) matches(ctx context.Context, value string) bool {
	return l.whole[value] ||
		slices.ContainsFunc(l.prefixes, func(text string) bool { return strings.HasPrefix(value, text) }) ||
		slices.ContainsFunc(l.suffixes, func(text string) bool { return strings.HasSuffix(value, text) }) ||
		slices.ContainsFunc(l.infixes, func(text string) bool { return ctx.Err() != nil || strings.Contains(value, text) })
}
