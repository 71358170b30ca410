// Package disksort sorts any number of short records in a fixed amount of memory.
//
// What does not fit goes to a file in sorted runs. Only its owner can read that file, and it
// loses its name as soon as it is made. So the system frees it when the process ends, however
// it ends, and the garbage collector does if a Sorter is abandoned.
package disksort

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"
	"os"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// MaxRecord is the most bytes in a record.
	MaxRecord = math.MaxUint8
	// RunBytes is how much is sorted in memory, counting the index. One run is sorted and
	// written while the next fills.
	RunBytes = 8 << 20
)

// Sorter puts records in the order of their bytes. It is for one goroutine.
type Sorter struct {
	dir      string
	runBytes int

	filling, draining *buffer
	// drained, if not nil, hears when draining is in the file. Until then, that is another goroutine's.
	drained chan error

	file *os.File
	// ends has the offset at which each run of the file ends.
	ends []int64
}

// New returns a Sorter that makes its file in dir, or in TMPDIR if that is empty.
func New(dir string) *Sorter { return newSorter(dir, RunBytes) }

func newSorter(dir string, runBytes int) *Sorter {
	return &Sorter{dir: dir, runBytes: runBytes, filling: &buffer{}, draining: &buffer{}}
}

// Add copies a record. After an error the Sorter is only good for closing.
func (s *Sorter) Add(record []byte) error {
	if len(record) > MaxRecord {
		return fmt.Errorf("a record of %d bytes is too long to sort", len(record))
	}
	s.filling.add(record, s.runBytes)
	if s.filling.bytes() < s.runBytes {
		return nil
	}
	return s.explain(s.spill())
}

// Bytes returns the memory that its records fill, which is at most about twice RunBytes.
func (s *Sorter) Bytes() int {
	if s.file != nil {
		return 2 * s.runBytes
	}
	return s.filling.bytes()
}

// spill starts to write a run, once the one before it is written.
func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "redoubt-sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file keeps its name, Close removes it.
	}
	if err := s.wait(); err != nil {
		return err
	}
	s.ends = append(s.ends, s.startOf(len(s.ends))+int64(len(s.filling.records)))
	full, file, drained := s.filling, s.file, make(chan error, 1)
	s.filling, s.draining, s.drained = s.draining, full, drained
	go func() { drained <- full.drain(file) }()
	return nil
}

func (s *Sorter) wait() error {
	drained := s.drained
	if drained == nil {
		return nil
	}
	s.drained = nil
	return <-drained
}

func (s *Sorter) startOf(run int) int64 {
	if run == 0 {
		return 0
	}
	return s.ends[run-1]
}

func (s *Sorter) explain(err error) error {
	if err == nil {
		return nil
	}
	return fault.TryAgainf("cannot sort in a temporary file in %s (%w); make room there, or name another folder in TMPDIR", cmp.Or(s.dir, os.TempDir()), err)
}

// All yields the records in order, repeats included, afresh at each call. Each is valid until
// the next. An error comes last. Nothing may be added meanwhile.
func (s *Sorter) All() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if s.file != nil {
			if err := s.mergeRuns(yield); err != nil {
				yield(nil, s.explain(err))
			}
			return
		}
		s.filling.sort()
		for _, e := range s.filling.index {
			if !yield(s.filling.record(e)[1:], nil) {
				return
			}
		}
	}
}

// mergeRuns first gives up the memory of the last runs, for whatever the caller sorts next.
func (s *Sorter) mergeRuns(yield func([]byte, error) bool) error {
	if len(s.filling.index) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	if err := s.wait(); err != nil {
		return err
	}
	s.filling, s.draining = &buffer{}, &buffer{}
	const leastBuffer, mostBuffer = 1 << 10, 1 << 16
	size := min(max(s.runBytes/2/len(s.ends), leastBuffer), mostBuffer)
	runs := make([]*run, len(s.ends))
	for i, end := range s.ends {
		runs[i] = &run{file: io.NewSectionReader(s.file, s.startOf(i), end-s.startOf(i)), left: end - s.startOf(i), buffer: make([]byte, size)}
	}
	return merge(runs, yield)
}

// Close frees the memory and the file. The Sorter is then empty, and may be used again.
func (s *Sorter) Close() {
	if s.file != nil {
		_, _ = s.wait(), s.file.Close() // Nothing in it is wanted any more.
		_ = os.Remove(s.file.Name())
	}
	*s = *newSorter(s.dir, s.runBytes)
}
