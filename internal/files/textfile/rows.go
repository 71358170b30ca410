package textfile

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// MaxColumns bounds the cells of a row.
const MaxColumns = 10_000

// Row is one record of a table.
type Row struct {
	// Line is where the row starts.
	Line int
	// Cells have no quotes or space around them.
	Cells []string
}

// Cell returns cells[i], or "" if there is none.
func Cell(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

// Width counts cells up to the last that is filled.
func Width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

// Fold drops a name's case and punctuation, so that "User ID" is userid.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Rows reads a table with RFC 4180's quoting. Unlike encoding/csv it bounds a
// row, so an unclosed quote cannot swallow the file, and it takes padded cells
// and stray quotes without giving up that check.
type Rows struct {
	lines *Lines
	splitter
}

// NewRows reads rows from lines. The separator ' ' stands for any run of blanks.
func NewRows(lines *Lines, separator byte) *Rows {
	return &Rows{lines, splitter{separator: separator, more: lines.Next}}
}

// Next returns the next row, or io.EOF. The next call reuses the slice of cells.
func (r *Rows) Next() (Row, error) {
	line, err := r.lines.Next()
	if err != nil {
		return Row{}, err
	}
	return r.From(line)
}

// From is Next for a caller that has itself just taken the row's first line.
func (r *Rows) From(line string) (Row, error) {
	number := r.lines.Number()
	switch err := r.split(line); {
	case errors.Is(err, errUnclosed):
		return Row{}, fault.Invalidf(`line %d: %w; close it, and write a quote inside a cell as ""`, number, err)
	case errors.Is(err, errTooWide):
		return Row{}, fault.Newf(fault.ErrTooLarge, "line %d has more than the limit of %d columns; split the file", number, MaxColumns)
	case err != nil:
		return Row{}, err
	}
	return Row{number, r.cells}, nil
}

// Split returns as many cells as it can read from one line. It is for trying
// separators out.
func Split(line string, separator byte) []string {
	s := splitter{separator: separator, more: func() (string, error) { return "", io.EOF }}
	_ = s.split(line) // The cells before a fault are evidence enough.
	return s.cells
}

var (
	errUnclosed = errors.New("a quote opens a cell and does not close at its end")
	errTooWide  = errors.New("too many columns")
)

type splitter struct {
	separator byte
	// more returns the next line, for a quoted cell that goes on.
	more     func() (string, error)
	cells    []string
	rowBytes int
}

func (s *splitter) split(line string) (err error) {
	s.cells, s.rowBytes = s.cells[:0], len(line)
	if s.separator == ' ' {
		line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
	}
	comment := strings.HasPrefix(line, "# ")
	for len(s.cells) < MaxColumns {
		for line != "" && line[0] == ' ' {
			line = line[1:]
		}
		var quoted string
		if !comment && line != "" && line[0] == '"' {
			if quoted, line, err = s.unquote(line[1:]); err != nil {
				return err
			}
		}
		end := strings.IndexByte(line, s.separator)
		if end < 0 {
			s.cells = append(s.cells, strings.TrimSpace(quoted+line))
			return nil
		}
		s.cells, line = append(s.cells, strings.TrimSpace(quoted+line[:end])), line[end+1:]
	}
	return errTooWide
}

// unquote takes the text after an opening quote, and returns the cell and what
// follows its closing quote.
func (s *splitter) unquote(text string) (cell, rest string, err error) {
	var joined strings.Builder
	spansLines := false
	for {
		before, after, found := strings.Cut(text, `"`)
		switch {
		case !found:
			joined.WriteString(before + "\n")
			spansLines = true
			text, err = s.more()
			s.rowBytes += len(text) + 1
			if errors.Is(err, io.EOF) || s.rowBytes > MaxLineBytes {
				err = errUnclosed
			}
			if err != nil {
				return "", "", err
			}
		case strings.HasPrefix(after, `"`):
			joined.WriteString(text[:len(before)+1])
			text = after[1:]
		case spansLines && strings.TrimSpace(after) != "" && after[0] != s.separator:
			// This quote most likely opens a cell of a later row.
			return "", "", errUnclosed
		case joined.Len() == 0:
			return before, after, nil
		default:
			joined.WriteString(before)
			return joined.String(), after, nil
		}
	}
}
