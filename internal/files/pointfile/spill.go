package pointfile

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"github.com/redoubt/redoubt/internal/files/table"
)

const maxSpilledBytes = 1 << 30

// spill is the temporary file in which rows wait for a date to settle the order of day and month.
type spill struct {
	file    *os.File
	decoder *gob.Decoder
	spilled int
}

// spillUntil reads on past the sample until enough accepts a row, the table ends, or
// maxSpilledBytes are waiting.
func (s *source) spillUntil(enough func(record) bool) error {
	row, err := s.read()
	if err != nil {
		return ignoreEOF(err)
	}
	if s.file, err = os.CreateTemp("", "redoubt-import-"); err != nil {
		return explainSpill(err)
	}
	_ = os.Remove(s.file.Name()) // Where the system allows this, even a kill leaves nothing behind.
	buffered := bufio.NewWriter(s.file)
	encoder := gob.NewEncoder(buffered)
	for size := 0; err == nil; row, err = s.read() {
		saved := table.Row{Line: row.line, Cells: row.cells}
		if err := encoder.Encode(saved); err != nil {
			return explainSpill(err)
		}
		s.spilled++
		size += saved.Bytes()
		if enough(row) || size >= maxSpilledBytes {
			break
		}
	}
	if ignoreEOF(err) != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return explainSpill(err)
	}
	s.decoder = gob.NewDecoder(s.file)
	_, err = s.file.Seek(0, io.SeekStart)
	return err
}

func explainSpill(err error) error {
	return fmt.Errorf("holding rows back until a date shows the order of day and month: %w; pass --time-format dmy or mdy", err)
}

func (s *spill) unspill() (record, error) {
	s.spilled--
	var saved table.Row
	err := s.decoder.Decode(&saved)
	return record{saved.Line, saved.Cells}, err
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
