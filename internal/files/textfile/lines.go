// Package textfile turns a file's bytes into lines of bounded size, and keeps text safe in
// the cells of an export.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// MaxLineBytes bounds a line, and a table row that spans several.
	MaxLineBytes = 1 << 20

	bufferBytes  = 64 << 10
	maxPeekBytes = 2 * MaxLineBytes
)

// Lines reads text that is plain or gzipped, in UTF-8 or, after a byte-order
// mark, UTF-16. Lines end in LF, CRLF or CR.
type Lines struct {
	scanner *bufio.Scanner
	gzipped bool
	// unended is set once the scanner has returned a line with no line end.
	unended bool
	// last is that line.
	last string
	// array is nil unless the text is one.
	array *array
	// peeked are the lines to come, and numbers where they start.
	peeked  []string
	numbers []int
	// scanned is the number of the last line scanned, and number that of the last returned.
	scanned, number int
	err             error
}

// NewLines starts reading r.
func NewLines(r io.Reader) (*Lines, error) { return open(r, false) }

// NewRecords is NewLines, except that if the text is one JSON array, or one object that wraps
// an array of objects, each element counts as a line. The array then reads like JSON Lines.
func NewRecords(r io.Reader) (*Lines, error) { return open(r, true) }

func open(r io.Reader, arrays bool) (*Lines, error) {
	l := &Lines{}
	buffered := bufio.NewReaderSize(r, bufferBytes)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r = buffered
	l.gzipped = string(magic) == "\x1f\x8b"
	if l.gzipped {
		if r, err = Gunzip(buffered); err != nil {
			return nil, l.explain(err)
		}
	}
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if arrays {
		if l.array, text, err = findArray(text); err != nil {
			return nil, err
		}
	}
	l.scanner = bufio.NewScanner(text)
	l.scanner.Buffer(make([]byte, bufferBytes), MaxLineBytes+len("\r\n"))
	l.scanner.Split(l.split)
	if l.array != nil {
		l.scanner.Split(l.array.split)
	}
	return l, nil
}

// IsArray reports whether the lines are the elements of a JSON array.
func (l *Lines) IsArray() bool { return l.array != nil }

// ArrayKey returns the name of that array in the object that wraps it, or "".
func (l *Lines) ArrayKey() string {
	if l.array == nil {
		return ""
	}
	return l.array.key
}

// Next returns the next line without its line end, or io.EOF.
func (l *Lines) Next() (line string, err error) {
	if len(l.peeked) == 0 {
		line, err = l.scan()
		l.number = l.scanned
		return line, err
	}
	line, l.number = l.peeked[0], l.numbers[0]
	l.peeked, l.numbers = l.peeked[1:], l.numbers[1:]
	return line, nil
}

// Number returns the number, from 1, of the line that Next returned last.
func (l *Lines) Number() int { return l.number }

// Unended returns the text's last line if that has no line end, once Next has returned it.
func (l *Lines) Unended() string {
	if len(l.peeked) > 0 {
		return ""
	}
	return l.last
}

// Sealed reports whether the text is in a form that cannot be cut short without an error.
func (l *Lines) Sealed() bool { return l.gzipped || l.IsArray() }

// Peek returns up to n of the lines to come. An error waits for Next to reach it.
func (l *Lines) Peek(n int) []string {
	for size := 0; len(l.peeked) < n && size < maxPeekBytes; {
		line, err := l.scan()
		if err != nil {
			break
		}
		l.peeked, l.numbers = append(l.peeked, line), append(l.numbers, l.scanned)
		size += len(line)
	}
	return l.peeked[:min(n, len(l.peeked))]
}

// PeekedAll reports whether Peek has come to the end of the text.
func (l *Lines) PeekedAll() bool { return errors.Is(l.err, io.EOF) }

// Failure returns the error that Next would return now, unless that is io.EOF.
func (l *Lines) Failure() error {
	if len(l.peeked) > 0 || l.PeekedAll() {
		return nil
	}
	return l.err
}

func (l *Lines) scan() (string, error) {
	if l.err != nil {
		return "", l.err
	}
	// A line that a failed read cut short might still parse, as a wrong value.
	if !l.scanner.Scan() || l.unended && l.scanner.Err() != nil {
		l.err = l.explain(l.scanner.Err())
		return "", l.err
	}
	if len(l.scanner.Bytes()) > MaxLineBytes {
		l.err = l.explain(bufio.ErrTooLong)
		return "", l.err
	}
	line := l.scanner.Text()
	if l.scanned == 0 && strings.Contains(line, "\x00") {
		l.err = fault.Invalidf("line 1 has a NUL byte, so this is not UTF-8 text; unpack the file, or save it as UTF-8 text")
		return "", l.err
	}
	l.scanned++
	if l.unended {
		l.last = line
	}
	if l.array != nil {
		l.scanned = l.array.line
	}
	return line, nil
}

func (l *Lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	for i, c := range data {
		switch {
		case c > '\r':
		case c == '\n':
			return i + 1, data[:i], nil
		case c != '\r':
		case bytes.HasPrefix(data[i:], []byte("\r\n")):
			return i + 2, data[:i], nil
		case i+1 < len(data) || atEOF:
			return i + 1, data[:i], nil
		}
	}
	l.unended = atEOF && len(data) > 0
	if l.unended {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (l *Lines) explain(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	corrupt = corrupt || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case err == nil:
		return io.EOF
	case errors.Is(err, errArrayCut), errors.Is(err, errAfterArray), errors.Is(err, errSeveralArrays):
		return fault.Invalidf("line %d: %w", l.array.breaks+1, err)
	case errors.Is(err, bufio.ErrTooLong) && l.array != nil:
		return fault.Newf(fault.ErrTooLarge, "line %d starts a JSON record longer than the limit of 1 MiB; export the data as CSV", l.array.breaks+1)
	case errors.Is(err, bufio.ErrTooLong):
		return fault.Newf(fault.ErrTooLarge, "line %d is longer than the limit of 1 MiB; put one record on each line", l.scanned+1)
	case l.gzipped && corrupt:
		return fault.Invalidf("the gzip data breaks off after line %d (%w); get a whole copy of the file", l.scanned, err)
	}
	return err
}
