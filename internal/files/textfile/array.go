package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
)

// arrayStart matches a JSON array, but not an address in brackets or a list from Python.
var arrayStart = regexp.MustCompile(`^\s*\[\s*(\{\s*["}]|\[|"|\d+\s*,|\]\s*$)`)

func startsArray(text *bufio.Reader) bool {
	start, _ := text.Peek(256) // The decoder gives an error again when the scanner reaches it.
	return arrayStart.Match(start)
}

var (
	errArrayCut   = errors.New("the JSON array breaks off; get a whole copy of the file")
	errAfterArray = errors.New("text follows the JSON array; put one object on each line, or all in one array")
)

const jsonSpace = " \t\r\n"

// array cuts a JSON array into its elements, however they are spread over lines. It only
// counts brackets, and leaves it to the parser to find an element invalid.
type array struct {
	opened, closed bool
	// breaks counts the line ends so far, and line is where the last element starts.
	breaks, line int
}

func (a *array) split(data []byte, atEOF bool) (advance int, element []byte, err error) {
	for ; advance < len(data); advance++ {
		c := data[advance]
		switch {
		case c == '\n':
			a.breaks++
		case c == ' ' || c == '\t' || c == '\r':
		case a.closed:
			return 0, nil, errAfterArray
		case !a.opened:
			a.opened = true
		case c == ']':
			a.closed = true
		case c != ',':
			size := elementSize(data[advance:])
			if size < 0 && atEOF {
				return 0, nil, errArrayCut
			}
			if size < 0 {
				return advance, nil, nil
			}
			element = bytes.TrimRight(data[advance:advance+size], jsonSpace)
			a.line = a.breaks + 1
			a.breaks += bytes.Count(element, []byte("\n"))
			return advance + len(element), element, nil
		}
	}
	if atEOF && !a.closed {
		return 0, nil, errArrayCut
	}
	return advance, nil, nil
}

// elementSize returns the bytes before the comma or bracket that ends an element, or -1.
func elementSize(data []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth <= 0 && (c == ',' || c == ']'):
			return i
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return -1
}
