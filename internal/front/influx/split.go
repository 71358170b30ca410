package influx

import "bytes"

// These functions only find where a line's parts end. The line-protocol library
// reads what is in them, but names just once for each series: its decoder would
// unescape and check every tag of every line, at more than the cost of storing it.

// cutLine returns the first line, which goes on past a line feed inside a string.
func cutLine(body []byte) (line, rest []byte, feeds int) {
	line, rest, _ = bytes.Cut(body, []byte("\n"))
	if bytes.IndexByte(line, '"') < 0 || line[0] == '#' {
		return line, rest, 1
	}
	end := indexUnescaped(line, ' ')
	for ; end < len(body) && body[end] != '\n'; end++ {
		if body[end] == '"' && body[end-1] == '=' && body[end-2] != '\\' {
			size, _ := measureString(body[end:])
			end += size - 1
		}
	}
	line = body[:end]
	return line, body[min(end+1, len(body)):], 1 + bytes.Count(line, []byte("\n"))
}

// indexUnescaped returns the place of the first c with no backslash before it, or
// the text's length. Outside strings, a backslash cannot itself be escaped.
func indexUnescaped(text []byte, c byte) int {
	for from := 0; ; {
		i := bytes.IndexByte(text[from:], c)
		if i < 0 {
			return len(text)
		}
		i += from
		if i == 0 || text[i-1] != '\\' {
			return i
		}
		from = i + 1
	}
}

// measureString returns the size, with its quotes, of the string that starts text.
func measureString(text []byte) (size int, closed bool) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1, true
		}
	}
	return len(text), false
}

// cutField returns the first field, and the rest from the comma or space that ends it.
func cutField(text []byte) (name, value, rest []byte, err error) {
	end := 0
	for end < len(text) && (!endsName(text[end]) || end > 0 && text[end-1] == '\\') {
		end++
	}
	if end == 0 || end == len(text) || text[end] != '=' {
		return nil, nil, nil, errSyntax
	}
	name, text, end = text[:end], text[end+1:], 0
	if len(text) > 0 && text[0] == '"' {
		var closed bool
		end, closed = measureString(text)
		if !closed || end < len(text) && !endsValue(text[end]) {
			return nil, nil, nil, errOpenString
		}
	}
	for end < len(text) && !endsValue(text[end]) {
		end++
	}
	if end == 0 {
		return nil, nil, nil, errSyntax
	}
	return name, text[:end], text[end:], nil
}

func endsValue(c byte) bool { return c == ',' || c == ' ' }
func endsName(c byte) bool  { return c == '=' || endsValue(c) }

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }
