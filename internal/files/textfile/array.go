package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var (
	// arrayStart matches a JSON array, but not an address in brackets or a list from Python.
	arrayStart  = regexp.MustCompile(`^\s*\[\s*(\{\s*["}]|\[|"|\d+\s*,|\]\s*$)`)
	objectStart = regexp.MustCompile(`^\s*\{\s*"`)
)

// findArray returns nil unless the text is a JSON array, or one object that wraps an array
// of objects. The reader that it returns starts at the array.
func findArray(text *bufio.Reader) (*array, *bufio.Reader, error) {
	start, _ := text.Peek(256) // The decoder gives an error again when the scanner reaches it.
	if arrayStart.Match(start) {
		return &array{}, text, nil
	}
	if !objectStart.Match(start) {
		return nil, text, nil
	}
	text = bufio.NewReaderSize(text, MaxLineBytes)
	head, _ := text.Peek(MaxLineBytes)
	keys, offset := findRecords(head)
	// In JSON Lines, more follows the first object.
	size := valueSize(head)
	if keys == nil || size >= 0 && len(bytes.TrimSpace(head[size:])) > 0 {
		return nil, text, nil
	}
	if len(keys) > 1 {
		return nil, nil, fault.Invalidf("%w", errSeveralArrays)
	}
	a := &array{wrapped: true, key: keys[0], breaks: bytes.Count(head[:offset], []byte("\n"))}
	_, err := text.Discard(offset)
	return a, text, err
}

// findRecords returns the keys of an object's arrays of objects, and where the last array
// starts. The object may be cut short.
func findRecords(object []byte) (keys []string, offset int) {
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		if value.IsArray() && value.Get("0").IsObject() {
			keys, offset = append(keys, key.Str), value.Index
		}
		return true
	})
	return keys, offset
}

var (
	errArrayCut   = errors.New("the JSON array breaks off; get a whole copy of the file")
	errAfterArray = errors.New("text follows the JSON array; put one object on each line, or all in one array")

	errSeveralArrays = errors.New("the JSON object has several arrays of records; take out the one to import, as jq -c '.links[]' does")
)

const jsonSpace = " \t\r\n"

// array cuts a JSON array into its elements, however they are spread over lines. It only
// counts brackets, and leaves it to the parser to find an element invalid.
type array struct {
	opened, closed bool
	// wrapped is set if the array is a member of an object, and key is its name there.
	wrapped bool
	key     string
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
		case a.closed && a.wrapped && !atEOF:
			return advance, nil, nil
		case a.closed && a.wrapped:
			a.wrapped = false
			return len(data), nil, checkObjectEnd(data[advance:])
		case a.closed:
			return 0, nil, errAfterArray
		case !a.opened:
			a.opened = true
		case c == ']':
			a.closed = true
		case c != ',':
			size := valueSize(data[advance:])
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
	if atEOF && (!a.closed || a.wrapped) {
		return 0, nil, errArrayCut
	}
	return advance, nil, nil
}

// checkObjectEnd takes what follows the array of records in an object.
func checkObjectEnd(rest []byte) error {
	object := append([]byte(`{"":0`), rest...)
	keys, _ := findRecords(object)
	switch {
	case keys != nil:
		return errSeveralArrays
	case valueSize(object) < 0:
		return errArrayCut
	case !gjson.ValidBytes(object):
		return errAfterArray
	}
	return nil
}

// valueSize returns the bytes up to the end of the first value, or -1 if it breaks off.
func valueSize(data []byte) int {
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
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
