package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	// headLines are looked at to find the format, the header and the columns.
	headLines = 1000
	maxFaults = 100
	maxNotes  = 20
	// none is the value of an option that turns a column off.
	none = "none"
)

// Read calls each with the rows of a plain or gzipped file, in file order and
// repeats included. Memory does not grow with the file.
//
// Bad lines are counted and passed over. A file with nothing readable, or one that
// is ambiguous, is a fault.ErrInvalid. Errors from r and each come back as they are.
func Read(r io.Reader, options Options, each func(Row) error) (Summary, error) {
	if !slices.Contains([]string{"", "yes", "no"}, options.Header) {
		return Summary{}, fault.Invalidf("--header %.40q is unknown; use yes or no", options.Header)
	}
	times, err := timetext.NewColumn(options.TimeFormat, options.Zone)
	if err != nil {
		return Summary{}, err
	}
	lines, err := textfile.NewLines(r)
	if err != nil {
		return Summary{}, err
	}
	in := &reader{options: options, lines: lines, times: times, each: each}
	err = in.read()
	if in.stopped != nil || !errors.Is(err, io.EOF) {
		return in.Summary, err
	}
	err = in.finish()
	return in.Summary, err
}

// reader is one pass over a file. Its read methods end with io.EOF.
type reader struct {
	Summary
	options  Options
	lines    *textfile.Lines
	times    *timetext.Column
	preamble preamble
	each     func(Row) error
	// stopped is the error that each returned.
	stopped error
}

func (r *reader) read() error {
	if err := r.readPreamble(); err != nil {
		return err
	}
	head := slices.Clone(r.lines.Peek(headLines))
	filled := slices.DeleteFunc(slices.Clone(head), isAside)
	if len(filled) == 0 {
		_, err := r.lines.Next()
		return err
	}
	if err := refuseOtherShapes(filled); err != nil {
		return err
	}
	if most(filled, isObject) {
		return r.readJSONLines(filled)
	}
	return r.readTable(head)
}

func (r *reader) readTable(head []string) error {
	t, err := r.findTable(head)
	if err != nil {
		return err
	}
	r.Format = cmp.Or(r.Format, map[byte]string{'\t': "tsv", ',': "csv", ';': "csv"}[t.separator], "table")
	p, err := r.makePlan(t)
	if err != nil {
		return err
	}
	for range t.above {
		if _, err := r.lines.Next(); err != nil {
			return err
		}
	}
	rows := textfile.NewRows(r.lines, t.separator)
	for {
		line, err := r.lines.Next()
		if err != nil {
			return err
		}
		if isAside(line) {
			continue
		}
		if isMarked(line) && !isMissing(textfile.Cell(textfile.Split(line, t.separator), 0)) {
			if cells := t.split(line); !p.numeric && len(cells) >= p.needed && !t.repeatsHeader(cells) {
				r.reject(r.lines.Number(), errMarked(line))
			}
			continue
		}
		row, err := rows.From(cutComment(line, t.separator, p.needed))
		if err != nil {
			return err
		}
		row.Cells = t.glue(row.Cells)
		if t.repeatsHeader(row.Cells) {
			continue
		}
		if err := r.addRow(p, row); err != nil {
			return err
		}
	}
}

func errMarked(line string) error {
	return fmt.Errorf("%.60q could be a comment or an edge; put a blank after a comment's mark, and double quotes around an id", line)
}

func (r *reader) finish() error {
	rows := r.Read + r.SelfFollows + r.Ended
	if rows == 0 && r.Bad > 0 {
		return fault.Invalidf("no edge could be read from this file; line %d: %s", r.Faults[0].Line, r.Faults[0].Text)
	}
	if size := r.preamble.size; size.line > 0 && size.entries != rows+r.Bad {
		r.reject(size.line, fmt.Errorf("the matrix declares %d entries and has %d; get a whole copy of the file", size.entries, rows+r.Bad))
	}
	if how := r.times.String(); how != "" {
		r.notef("times are read as %s", how)
	}
	return nil
}

func (r *reader) reject(line int, err error) {
	r.Bad++
	if len(r.Faults) < maxFaults {
		r.Faults = append(r.Faults, Remark{line, err.Error()})
	}
}

func (r *reader) notef(format string, args ...any) {
	if len(r.Notes) == maxNotes {
		return
	}
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func count[T any](items []T, test func(T) bool) (passed int) {
	for _, item := range items {
		if test(item) {
			passed++
		}
	}
	return passed
}

// most reports whether at least half of the items, and at least one, pass a test.
func most[T any](items []T, test func(T) bool) bool {
	return len(items) > 0 && 2*count(items, test) >= len(items)
}

// all reports whether there are items, and each passes a test.
func all[T any](items []T, test func(T) bool) bool {
	return len(items) > 0 && count(items, test) == len(items)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func leadingDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isDigits(text string) bool { return text != "" && leadingDigits(text) == len(text) }

func isNone(option string) bool { return strings.EqualFold(option, none) }
