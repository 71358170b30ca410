// Package table reads the rows of a file for the importers of points, lists and edges.
// It finds the separator and the header of delimited text, and flattens JSON to the same
// rows. docs/reference/files.md has the rules.
package table

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	// HeadLines are looked at to find the format, the separator and the header.
	HeadLines = 1000
	// maxAheadBytes bounds the rows that are held ahead of their turn.
	maxAheadBytes = 8 << 20
	// maxComments are kept from each end of a long run of comments.
	maxComments = 20
)

// Dialect is what an importer knows about its tables. IsData and IsHeader are required.
type Dialect struct {
	// IsData reports whether cells plainly are data, such as a time and a number.
	IsData func(cells []string) bool
	// IsHeader reports whether c.Names have words that the importer knows as a header's.
	// The rows below them are in c.Sample.
	IsHeader func(c Columns) bool
	// GuessHeader decides about a first row that is neither, and fails if it cannot tell.
	// By default such a row is the header unless it has a number.
	GuessHeader func(c Columns) (bool, error)
	// Header is "yes" or "no" if the user has said whether there is one.
	Header string
	// Separator, unless zero, is the only one that is tried, and rules JSON out.
	Separator byte
	// JSON says that the file is JSON, whatever it looks like.
	JSON bool
	// TrailingComments lets " # " after a row's last cell start a comment.
	TrailingComments bool
	// KeepHeaders hands over the headers further down as rows.
	KeepHeaders bool
	// SplitTimes leaves a date and its time of day in two columns where blanks part them
	// and there is no header.
	SplitTimes bool
	// UnwrapArrays lets a JSON array of one value stand for that value.
	UnwrapArrays bool
}

// Row is one record of a table.
type Row struct {
	// Line is where the row starts, from 1.
	Line int
	// Cells have no quotes or blanks around them, though JSON strings are exact.
	Cells []string
	// Marked is set if the line starts with # or % and no blank. It may be a comment, or
	// data whose first cell starts so.
	Marked bool
	// Text is the row's first line, or its whole JSON record.
	Text string
	// Err says why a JSON record has no cells. The rows after it can still be read.
	Err error
}

// Reader reads the rows of one table.
type Reader struct {
	Columns
	// Paths has the keys that lead to each column of JSON.
	Paths [][]string
	// HeaderLine is the line of the header, or zero if there is none or it is in a comment.
	HeaderLine int
	// Titles are the lines above the table, and Comments the comments there with their marks.
	Titles   []Remark
	Comments []Remark
	// Whole is set if the sample reaches the end of the file.
	Whole bool
	// Skipped counts the titles, comments and repeated headers that were passed over, and
	// Arrays the JSON arrays inside records, which give no cells.
	Skipped, Arrays int

	lines   *textfile.Lines
	dialect Dialect
	splitter
	// header is the names as the file has them, whatever the importer does to Names.
	header []string
	// above counts the lines of titles and header that are yet to be passed over.
	above int
	json  *flattener
	// ahead has the rows that Peek has read, and end the error that came after them.
	ahead []Row
	end   error
}

// Open works out the layout of a table. It takes only the comments at the top from
// lines, so a caller that finds the file to be no table can read on from there.
func Open(lines *textfile.Lines, dialect Dialect) (*Reader, error) {
	r := &Reader{lines: lines, dialect: dialect, Columns: Columns{Separator: ','}}
	if err := r.readPreamble(); err != nil {
		return nil, err
	}
	head := lines.Peek(HeadLines)
	r.Whole = lines.PeekedAll()
	filled := slices.DeleteFunc(slices.Clone(head), isCommentRow)
	if len(filled) == 0 {
		r.separator = r.Separator
		return r, nil
	}
	if lines.IsArray() || dialect.JSON || dialect.Separator == 0 && Most(filled, IsObject) {
		return r, r.openJSON(filled)
	}
	if err := CheckText(filled); err != nil {
		return nil, err
	}
	return r, r.findLayout(head)
}

// readPreamble takes the comments at the top, which may be longer than the head. Only
// here does a semicolon start one, since further down it may follow an empty cell.
func (r *Reader) readPreamble() error {
	for !r.lines.IsArray() {
		next := r.lines.Peek(1)
		if len(next) == 0 {
			break
		}
		line := next[0]
		separator, declares := declaredSeparator(line)
		if !declares && !isCommentRow(line) && (!strings.HasPrefix(line, "; ") || strings.Count(line, ";") > 1) {
			break
		}
		if _, err := r.lines.Next(); err != nil {
			return err
		}
		if declares && r.dialect.Separator == 0 {
			r.dialect.Separator = separator
		}
		r.addComment(r.lines.Number(), line)
		r.countSkipped(line)
	}
	return r.lines.Failure()
}

// declaredSeparator reads the line "sep=;", with which a file tells Excel its separator.
func declaredSeparator(line string) (byte, bool) {
	rest, found := strings.CutPrefix(strings.Trim(line, `"`), "sep=")
	if !found || rest == "" || strings.Trim(rest[1:], separators+`"`) != "" {
		return 0, false
	}
	return rest[0], true
}

func (r *Reader) addComment(line int, text string) {
	if !IsWord(text) {
		return
	}
	if len(r.Comments) == 2*maxComments {
		r.Comments = slices.Delete(r.Comments, maxComments, maxComments+1)
	}
	r.Comments = append(r.Comments, Remark{line, strings.TrimPrefix(strings.TrimSpace(text), `"`)})
}

func (r *Reader) countSkipped(line string) {
	if strings.Trim(line, separators+`"`) != "" {
		r.Skipped++
	}
}

// Format is jsonl, csv, tsv or, for any other separator, table.
func (r *Reader) Format() string {
	switch r.Separator {
	case 0:
		return "jsonl"
	case ',', ';':
		return "csv"
	case '\t':
		return "tsv"
	}
	return "table"
}

// Next returns the next row that is not empty, a comment or the header again, and then
// io.EOF. The next call may reuse the slice of cells.
func (r *Reader) Next() (Row, error) {
	if len(r.ahead) > 0 {
		row := r.ahead[0]
		r.ahead = r.ahead[1:]
		return row, nil
	}
	if r.end != nil {
		return Row{}, r.end
	}
	return r.read()
}

// Peek returns the next n rows, or as many as fit in 8 MiB, and Next gives them again.
// The error is one that cut them short, other than io.EOF.
func (r *Reader) Peek(n int) ([]Row, error) {
	for size := 0; len(r.ahead) < n && size < maxAheadBytes && r.end == nil; {
		var row Row
		row, r.end = r.read()
		if r.end == nil {
			row.Cells = slices.Clone(row.Cells)
			r.ahead = append(r.ahead, row)
			size += row.Bytes()
		}
	}
	rows := r.ahead[:min(n, len(r.ahead))]
	if errors.Is(r.end, io.EOF) {
		return rows, nil
	}
	return rows, r.end
}

// Bytes is about the memory that a row holds.
func (row Row) Bytes() int {
	const stringHeader = 16
	size := len(row.Text)
	for _, cell := range row.Cells {
		size += stringHeader + len(cell)
	}
	return size
}

func (r *Reader) read() (Row, error) {
	for {
		line, err := r.lines.Next()
		if err != nil {
			return Row{}, err
		}
		row := Row{Line: r.lines.Number(), Text: line, Marked: isMarked(line)}
		switch {
		case r.above > 0:
			r.above--
			if row.Line != r.HeaderLine {
				r.countSkipped(line)
			}
		case !r.lines.IsArray() && isCommentRow(line), r.json != nil && row.Marked:
			r.countSkipped(line)
		case r.json != nil:
			return r.readRecord(row)
		default:
			if row.Cells, err = r.readCells(row); err != nil {
				return Row{}, err
			}
			if r.dialect.KeepHeaders || !r.hasNames(row.Cells) {
				return row, nil
			}
			if !r.repeatsHeader(row.Cells) {
				return Row{}, fault.Invalidf("line %d starts a table with other columns (%.80q); import each table from its own file", row.Line, line)
			}
			r.Skipped++
		}
	}
}

func (r *Reader) readCells(row Row) ([]string, error) {
	if row.Marked {
		return r.try(row.Text), nil // A quote in a comment need not close.
	}
	err := r.split(row.Text, r.lines.Next)
	switch {
	case err == nil:
		return r.cells, nil
	case errors.Is(err, errUnclosed):
		return nil, fault.Invalidf(`line %d: %w; close it, and write a quote inside a cell as ""`, row.Line, err)
	case errors.Is(err, errTooWide):
		return nil, fault.Newf(fault.ErrTooLarge, "line %d has more than the limit of %d columns; split the file", row.Line, MaxColumns)
	}
	return nil, err
}

// hasNames reports whether a row is the header's names in any order, as where files
// were joined end to end.
func (r *Reader) hasNames(cells []string) bool {
	n := Width(r.header)
	if n == 0 || Width(cells) != n {
		return false
	}
	for _, cell := range cells[:n] {
		if !slices.ContainsFunc(r.header, func(name string) bool { return isName(cell, name) }) {
			return false
		}
	}
	return r.repeatsHeader(cells) || All(r.header[:n], func(name string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return isName(cell, name) })
	})
}

func (r *Reader) repeatsHeader(cells []string) bool {
	return r.header != nil && slices.EqualFunc(cells[:Width(cells)], r.header[:Width(r.header)], isName)
}

func isName(cell, name string) bool {
	if len(cell) > len(name) && (cell[0] == '#' || cell[0] == "\ufeff"[0]) {
		cell = strings.TrimLeft(cell, "\ufeff# ")
		cell = strings.Trim(cell, `"`) // The byte-order mark hid the quotes from the splitter.
	}
	return len(cell) == len(name) && strings.EqualFold(cell, name)
}
