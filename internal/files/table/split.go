package table

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/textfile"
)

// MaxColumns bounds the cells of a row.
const MaxColumns = 10_000

var (
	errUnclosed = errors.New("a quote opens a cell and does not close at its end")
	errTooWide  = errors.New("too many columns")
)

// splitter cuts lines into cells, with RFC 4180's quoting. Unlike encoding/csv it
// bounds a row, so an unclosed quote cannot swallow the file, and it takes padded
// cells and stray quotes without giving up that check.
type splitter struct {
	// separator is ' ' for any run of blanks.
	separator byte
	// joinTimes keeps a date and its time of day in one cell where blanks part them.
	joinTimes bool
	// commentAfter, unless zero, is the number of cells after which " # " starts a comment.
	commentAfter int

	cells    []string
	rowBytes int
}

func noMoreLines() (string, error) { return "", io.EOF }

// try returns a new slice of as many cells as it can read from one line.
func (s splitter) try(line string) []string {
	s.cells = nil
	_ = s.split(line, noMoreLines) // The cells before a fault are evidence enough.
	return s.cells
}

// split fills s.cells. It calls more for the next line of a quoted cell that goes on.
func (s *splitter) split(line string, more func() (string, error)) (err error) {
	if s.commentAfter > 0 && strings.IndexByte(line, '#') >= 0 {
		line = s.cutComment(line)
	}
	s.cells, s.rowBytes = s.cells[:0], len(line)
	if s.separator == ' ' {
		line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
	}
	for len(s.cells) < MaxColumns {
		for line != "" && line[0] == ' ' {
			line = line[1:]
		}
		var quoted string
		if line != "" && line[0] == '"' {
			if quoted, line, err = s.unquote(line[1:], more); err != nil {
				return err
			}
		}
		end := strings.IndexByte(line, s.separator)
		if end < 0 {
			s.cells = append(s.cells, strings.TrimSpace(quoted+line))
			if s.separator == ' ' {
				s.rejoin()
			}
			return nil
		}
		s.cells, line = append(s.cells, strings.TrimSpace(quoted+line[:end])), line[end+1:]
	}
	return errTooWide
}

// unquote takes the text after an opening quote, and returns the cell and what
// follows its closing quote.
func (s *splitter) unquote(text string, more func() (string, error)) (cell, rest string, err error) {
	var joined strings.Builder
	spansLines := false
	for {
		before, after, found := strings.Cut(text, `"`)
		switch {
		case !found:
			joined.WriteString(before + "\n")
			spansLines = true
			text, err = more()
			s.rowBytes += len(text) + 1
			if errors.Is(err, io.EOF) || s.rowBytes > textfile.MaxLineBytes {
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

var trailingComment = regexp.MustCompile(`\s#(\s|$)`)

func (s *splitter) cutComment(line string) string {
	at := trailingComment.FindStringIndex(line)
	if at == nil {
		return line
	}
	before := line[:at[0]]
	if strings.Count(before, `"`)%2 != 0 || len(s.try(before)) < s.commentAfter {
		return line
	}
	return before
}

var clockSuffix = regexp.MustCompile(`^([AaPp][Mm]|Z|UTC|GMT|CES?T|[ECMP][SD]T|[+-]\d\d:\d\d|[+-](0\d|1[0-4])(00|30|45))$`)

// rejoin puts together what blanks have parted: a date and its time of day, and the
// attributes that NetworkX writes in braces.
func (s *splitter) rejoin() {
	for i := 1; i < len(s.cells); i++ {
		cell, before := s.cells[i], s.cells[i-1]
		switch {
		case i > 1 && strings.HasPrefix(cell, "{") && strings.HasSuffix(s.cells[len(s.cells)-1], "}"):
			s.cells = append(s.cells[:i], strings.Join(s.cells[i:], " "))
		case s.joinTimes && isClock(cell) && isDate(before):
			end := i + 1
			for end < len(s.cells) && clockSuffix.MatchString(s.cells[end]) {
				end++
			}
			s.cells = slices.Replace(s.cells, i-1, end, strings.Join(s.cells[i-1:end], " "))
		}
	}
}

func isClock(cell string) bool {
	colon := strings.IndexByte(cell[:min(len(cell), 3)], ':')
	return colon > 0 && IsDigits(cell[:colon]) && len(cell) > colon+2 && StartsWithDigit(cell[colon+1:])
}

// isDate wants exactly three parts, so that neither a number nor an address passes.
func isDate(cell string) bool {
	return StartsWithDigit(cell) && !strings.Contains(cell, ":") && strings.Count(cell, "-")+strings.Count(cell, "/")+strings.Count(cell, ".") == 2
}
