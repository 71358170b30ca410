package resp

import (
	"strconv"
	"strings"
)

const (
	spaces = " \t\r\v\f"

	errQuotes = ProtocolError("unbalanced quotes in request")
	// ErrHTTP ends a connection that speaks HTTP. Any web page can have a browser post to a port
	// on loopback, and the lines of the body would be taken for commands.
	ErrHTTP = ProtocolError("this port speaks the protocol of Redis, not HTTP")
)

// appendInline splits a command as a person types it: at spaces, except within quotes.
func appendInline(arguments []string, line string) ([]string, error) {
	line = strings.Trim(line, spaces)
	if isHTTP(line) {
		return nil, ErrHTTP
	}
	for line != "" {
		end := strings.IndexAny(line, spaces+`"'`)
		if end < 0 {
			return append(arguments, line), nil
		}
		word, rest := line[:end], line[end:]
		if rest[0] == '"' || rest[0] == '\'' {
			quoted, after, ok := cutQuoted(rest)
			if !ok || after != "" && !strings.Contains(spaces, after[:1]) {
				return nil, errQuotes
			}
			word, rest = word+quoted, after
		}
		arguments, line = append(arguments, word), strings.TrimLeft(rest, spaces)
	}
	return arguments, nil
}

func isHTTP(line string) bool {
	first, _, _ := strings.Cut(line, " ")
	return strings.EqualFold(first, "POST") || strings.EqualFold(first, "Host:") ||
		strings.HasSuffix(line, " HTTP/1.1") || strings.HasSuffix(line, " HTTP/1.0")
}

// cutQuoted reads the quotation with which text begins. Double quotes take C's escapes, and single ones only \'.
func cutQuoted(text string) (quoted, rest string, ok bool) {
	var b strings.Builder
	quote := text[0]
	for rest = text[1:]; rest != ""; {
		c, size := rest[0], 1
		if c == quote {
			return b.String(), rest[1:], true
		}
		if c == '\\' && len(rest) > 1 && (quote == '"' || rest[1] == quote) {
			c, size = unescape(rest)
		}
		b.WriteByte(c)
		rest = rest[size:]
	}
	return "", "", false
}

func unescape(text string) (c byte, size int) {
	if text[1] == 'x' && len(text) >= 4 {
		if n, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if at := strings.IndexByte("nrtba", text[1]); at >= 0 {
		return "\n\r\t\b\a"[at], 2
	}
	return text[1], 2
}
