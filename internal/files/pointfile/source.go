package pointfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
)

// sampleRows are read before any is stored, to give the columns their roles.
const sampleRows = 10_000

// record is a row of data, with its cells in the order of the source's headings.
type record struct {
	line  int
	cells []string
}

// source hands over the rows of a table: first the sample, then those that were spilled to
// a file, and then the rest.
type source struct {
	reader *table.Reader
	out    *output
	// headings grow as rows of JSON, or InfluxDB's further tables, bring new columns.
	headings []heading
	// influx is set if the file is InfluxDB's CSV.
	influx *influxTables

	sample   []record
	replayed int
	spill
}

func newSource(reader *table.Reader, cells cellJudge, out *output) (*source, error) {
	s := &source{reader: reader, out: out, influx: newInfluxTables(reader)}
	if s.influx == nil && !reader.IsJSON() {
		s.headings = cells.headings(reader.Columns)
	}
	peeked, err := reader.Peek(sampleRows)
	if err != nil {
		return nil, err
	}
	for range peeked {
		row, err := s.readLine()
		if err != nil {
			return nil, err
		}
		if row.cells != nil {
			s.sample = append(s.sample, row)
		}
	}
	return s, nil
}

// next returns every row in turn, and then io.EOF. The next call may reuse its cells.
func (s *source) next() (record, error) {
	if s.replayed < len(s.sample) {
		s.replayed++
		return s.sample[s.replayed-1], nil
	}
	if s.spilled > 0 {
		return s.unspill()
	}
	return s.read()
}

func (s *source) read() (row record, err error) {
	for row.cells == nil && err == nil {
		row, err = s.readLine()
	}
	return row, err
}

// readLine takes one row from the reader. It has no cells if it holds no data.
func (s *source) readLine() (record, error) {
	read, err := s.reader.Next()
	row := record{read.Line, read.Cells}
	switch {
	case err != nil:
		return record{}, err
	case read.Err != nil:
		return record{}, s.out.reject(badRows, row.line, read.Err)
	case s.influx != nil:
		row.cells, err = s.influx.align(row, s.out)
		s.headings = s.influx.headings
	case s.reader.IsJSON():
		for _, keys := range s.reader.Paths[len(s.headings):] {
			s.headings = append(s.headings, headingOfKeys(keys))
		}
		for i, cell := range row.cells {
			row.cells[i] = strings.TrimSpace(cell)
		}
	}
	if table.Width(row.cells) == 0 {
		row.cells = nil
	}
	return row, err
}

// headingOfKeys knows the envelopes that Telegraf, Vector and their like write.
func headingOfKeys(keys []string) heading {
	var h heading
	if len(keys) > 1 && slices.Contains([]string{"labels", "tags", "fields"}, keys[0]) {
		if keys[0] != "fields" {
			h.role = givesLabel
		}
		keys = keys[1:]
	}
	h.name = strings.Join(keys, "_")
	return h
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
