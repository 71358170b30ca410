package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/redoubt/redoubt/internal/front/api"
)

// show prints the result of a call that ended with err: as JSON if that is wanted, and
// otherwise by calling asText. A failure has a result only if it carries a report.
func show[T any](a *app, result T, err error, asText func()) error {
	switch {
	case a.settings.json && err == nil:
		return writeJSON(a.out, result)
	case a.settings.json: // The JSON of an error has its report.
	case err == nil, api.ReportIn[T](err) != nil:
		asText()
	}
	return err
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// println prints a line of the result.
func (a *app) println(format string, args ...any) {
	fmt.Fprintln(a.out, printable(fmt.Sprintf(format, args...)))
}

// note prints a line that is not part of the result, after what is printed so far.
func (a *app) note(format string, args ...any) {
	_ = a.out.Flush() // Run reports the error.
	fmt.Fprintln(a.Stderr, printable(fmt.Sprintf(format, args...)))
}

// printable escapes what a terminal would obey rather than show.
func printable(text string) string {
	obeyed := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, obeyed) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if obeyed(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// table aligns the rows between one flush and the next.
type table struct {
	columns *tabwriter.Writer
	// header waits for the first row, so that an empty table prints nothing.
	header []string
	// overlong is whether the last row began with a cell wider than widestColumn.
	overlong bool
	rows     int
}

const (
	widestColumn = 120
	// alignedRows bounds the rows that wait in memory to be aligned.
	alignedRows = 100_000
)

func (a *app) newTable(header ...string) *table {
	return &table{columns: tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0), header: header}
}

func (t *table) row(cells ...string) {
	if header := t.header; header != nil {
		t.header = nil
		t.row(header...)
	}
	// Such rows are aligned apart, so that one long name does not widen them all.
	if overlong := len(cells[0]) > widestColumn; overlong != t.overlong {
		t.flush()
		t.overlong = overlong
	}
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
	t.rows++
	if t.rows%alignedRows == 0 {
		t.flush()
	}
}

// finding adds a row for a count of something unusual, unless that is zero.
func (t *table) finding(name string, count int64, meaning string) {
	if count > 0 {
		t.row(name, fmt.Sprintf("%s (%s)", comma(count), meaning))
	}
}

func (t *table) flush() { _ = t.columns.Flush() } // Run reports the error.

// printLines prints a result that is a word a line.
func (a *app) printLines(words []string) {
	for _, word := range words {
		a.println("%s", word)
	}
}

// terminalWidth returns w's columns, and whether it is a terminal at all.
func terminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

// warnUnpublished says so if a change has not reached Redis, and which command cures that.
func (a *app) warnUnpublished(p api.Publication, cure string) {
	if p.Pending() && !a.settings.json {
		a.note("stored, not yet published: %s", p.Unpublished)
		a.note("once Redis is back, a running serve publishes it, as does %s", cure)
	}
}

// formatValue quotes an id that would not show as one exact word.
func formatValue[T ~string](v T) string {
	if quoted := strconv.Quote(string(v)); len(quoted) != len(v)+2 || strings.Contains(quoted, " ") {
		return quoted
	}
	return string(v)
}

func formatMoment(t *time.Time, absent string) string {
	if t == nil {
		return absent
	}
	return t.Format(time.RFC3339)
}

func comma[N int | int64](n N) string { return humanize.Comma(int64(n)) }
