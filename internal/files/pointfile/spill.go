package pointfile

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/redoubt/redoubt/internal/files/table"
)

const maxSpilledBytes = 1 << 30

// spill is the temporary file in which rows wait for a later one to settle how they are read.
// All of them are written before the first is read back.
type spill struct {
	file          *os.File
	buffered      *bufio.Writer
	encoder       *gob.Encoder
	decoder       *gob.Decoder
	spilled, size int
}

// spillUntil reads on until enough accepts a row, the table ends, or maxSpilledBytes are waiting.
func (s *source) spillUntil(enough func(record) bool) error {
	for s.size < maxSpilledBytes {
		row, err := s.read()
		if err != nil {
			return ignoreEOF(err)
		}
		if err := s.save(table.Row{Line: row.line, Cells: row.cells}); err != nil {
			return fmt.Errorf("holding rows back until a later one shows how to read them: %w; make room for temporary files", err)
		}
		if enough(row) {
			break
		}
	}
	return nil
}

func (s *spill) save(row table.Row) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "redoubt-import-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where the system allows this, even a kill leaves nothing behind.
		s.buffered = bufio.NewWriter(s.file)
		s.encoder, s.decoder = gob.NewEncoder(s.buffered), gob.NewDecoder(io.NewSectionReader(s.file, 0, math.MaxInt64))
	}
	s.spilled++
	s.size += row.Bytes()
	return s.encoder.Encode(row)
}

func (s *spill) unspill() (record, error) {
	if err := s.buffered.Flush(); err != nil {
		return record{}, err
	}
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
