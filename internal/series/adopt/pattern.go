package adopt

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// The placeholders that are not labels.
const (
	namePart = "name"
	timePart = "time"
)

// pattern picks keys and takes them apart.
type pattern struct {
	// glob is for SCAN. It matches every key that expr does, and some more.
	glob string
	expr *regexp.Regexp
	// parts names expr's groups. A * is "".
	parts []string
	// words is the literal text as a name: cpu_load for cpu:load:{host}.
	words string
}

// keyParts is what a key says about its points.
type keyParts struct {
	name, time string
	labels     map[string]string
	// tail is what a * matched at the key's very end.
	tail string
}

var placeholder = regexp.MustCompile(`^\{([A-Za-z_][A-Za-z0-9_]*)(\.\.\.)?\}`)

func parsePattern(text string) (*pattern, error) {
	if text == "" || !utf8.ValidString(text) {
		return nil, fault.Invalidf("%.80q is not a key pattern; write one such as ts:{name}:{id}:*", text)
	}
	var (
		p                   pattern
		glob, expr, literal strings.Builder
		afterPart           bool
	)
	for rest := text; rest != ""; {
		m := placeholder.FindStringSubmatch(rest)
		if m == nil && rest[0] != '*' {
			if rest[0] == '\\' && len(rest) > 1 {
				rest = rest[1:]
			}
			c, size := utf8.DecodeRuneInString(rest)
			if strings.ContainsRune(`*?[]\`, c) {
				glob.WriteByte('\\')
			}
			glob.WriteRune(c)
			literal.WriteRune(c)
			expr.WriteString(regexp.QuoteMeta(string(c)))
			rest, afterPart = rest[size:], false
			continue
		}
		token, part, group := "*", "", "(.*)"
		if m != nil {
			token, part, group = m[0], m[1], "([^:]+?)"
			if part == timePart || m[2] != "" {
				group = "(.+)"
			}
		}
		switch {
		case afterPart:
			return nil, fault.Invalidf("pattern %.80q does not show where %s starts; put the text that separates the parts before it", text, token)
		case part != "" && slices.Contains(p.parts, part):
			return nil, fault.Invalidf("pattern %.80q has {%s} twice; rename one, or replace it with *", text, part)
		}
		p.parts = append(p.parts, part)
		glob.WriteByte('*')
		literal.WriteByte(' ')
		expr.WriteString(group)
		rest, afterPart = rest[len(token):], true
	}
	p.glob, p.expr = glob.String(), regexp.MustCompile(`(?s)^`+expr.String()+`$`)
	p.words = strings.Join(strings.FieldsFunc(literal.String(), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), "_")
	return &p, nil
}

func (p *pattern) has(part string) bool { return slices.Contains(p.parts, part) }

func (p *pattern) match(key string) (parts keyParts, ok bool) {
	at := p.expr.FindStringSubmatchIndex(key)
	if at == nil {
		return parts, false
	}
	parts.labels = map[string]string{}
	for i, part := range p.parts {
		start, end := at[2*i+2], at[2*i+3]
		switch text := key[start:end]; part {
		case "":
			if end == len(key) {
				parts.tail = text
			}
		case namePart:
			parts.name = text
		case timePart:
			parts.time = text
		default:
			parts.labels[part] = text
		}
	}
	return parts, true
}
