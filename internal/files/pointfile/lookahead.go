package pointfile

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	sampleRows  = 10_000
	sampleBytes = 8 << 20
	// maxHeldBytes bounds the rows that wait on disk for a date to settle the
	// order of day and month.
	maxHeldBytes = 1 << 30
)

// lookahead reads rows ahead of their turn and then replays them: first a
// sample in memory, then those held in a temporary file.
type lookahead struct {
	source source
	sample []textfile.Row
	// end is the error that stopped the source, io.EOF included.
	end      error
	replayed int

	file     *os.File
	held     *gob.Decoder
	heldRows int
}

func newLookahead(source source) *lookahead {
	l := &lookahead{source: source}
	for size := 0; len(l.sample) < sampleRows && size < sampleBytes; {
		row, ok := l.read()
		if !ok {
			break
		}
		// A cell would keep its whole line alive, with all that the source dropped.
		row.Cells = slices.Clone(row.Cells)
		for i, cell := range row.Cells {
			row.Cells[i] = strings.Clone(cell)
		}
		l.sample = append(l.sample, row)
		size += rowBytes(row)
	}
	return l
}

func rowBytes(row textfile.Row) (size int) {
	const stringHeader = 16
	for _, cell := range row.Cells {
		size += stringHeader + len(cell)
	}
	return size
}

// read returns the source's next row that is not empty.
func (l *lookahead) read() (row textfile.Row, ok bool) {
	for l.end == nil {
		row, l.end = l.source.next()
		if len(trimEmpty(row.Cells)) > 0 {
			return row, true
		}
	}
	return row, false
}

// failure returns the error that cut the look-ahead short, if any.
func (l *lookahead) failure() error {
	if errors.Is(l.end, io.EOF) {
		return nil
	}
	return l.end
}

// holdUntil reads on past the sample until enough accepts a row, the source
// ends, or maxHeldBytes are waiting.
func (l *lookahead) holdUntil(enough func(textfile.Row) bool) (err error) {
	if l.end != nil {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("holding rows back until a date shows the order of day and month: %w; pass --time-format dmy or mdy", err)
		}
	}()
	if l.file, err = os.CreateTemp("", "redoubt-import-"); err != nil {
		return err
	}
	_ = os.Remove(l.file.Name()) // Where the system allows this, even a kill leaves nothing behind.
	buffered := bufio.NewWriter(l.file)
	encoder := gob.NewEncoder(buffered)
	for size := 0; size < maxHeldBytes; {
		row, ok := l.read()
		if !ok {
			break
		}
		if err := encoder.Encode(row); err != nil {
			return err
		}
		l.heldRows++
		size += rowBytes(row)
		if enough(row) {
			break
		}
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	l.held = gob.NewDecoder(l.file)
	_, err = l.file.Seek(0, io.SeekStart)
	return err
}

// next returns every row in turn, from the first, and then io.EOF.
func (l *lookahead) next() (textfile.Row, error) {
	if l.replayed < len(l.sample) {
		l.replayed++
		return l.sample[l.replayed-1], nil
	}
	if l.heldRows > 0 {
		l.heldRows--
		var row textfile.Row
		err := l.held.Decode(&row)
		return row, err
	}
	row, _ := l.read()
	return row, l.end
}

func (l *lookahead) close() {
	if l.file != nil {
		_ = l.file.Close()
		_ = os.Remove(l.file.Name())
	}
}
