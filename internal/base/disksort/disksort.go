// Package disksort sorts any number of short records in a fixed amount of memory.
//
// What does not fit goes to a file in sorted runs. Only its owner can read that file, and it
// loses its name as soon as it is made. So the system frees it when the process ends, however
// it ends, and the garbage collector does if a Sorter is abandoned.
package disksort

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// MaxRecord is the most bytes in a record.
	MaxRecord = math.MaxUint8
	// RunBytes is how much is sorted in memory, counting the index.
	RunBytes = 16 << 20
)

// Sorter puts records in the order of their bytes. It is for one goroutine.
type Sorter struct {
	dir      string
	runBytes int

	// records has each behind its length, as the file does.
	records []byte
	index   []entry
	sorted  bool

	file *os.File
	// ends has the offset at which each run of the file ends.
	ends []int64
}

// entry is a record's offset, and the eight of its bytes that are being compared.
type entry struct {
	key uint64
	at  int
}

const entryBytes = 16

// New returns a Sorter that makes its file in dir, or in TMPDIR if that is empty.
func New(dir string) *Sorter { return &Sorter{dir: dir, runBytes: RunBytes} }

// Add copies a record. After an error the Sorter is only good for closing.
func (s *Sorter) Add(record []byte) error {
	if len(record) > MaxRecord {
		return fmt.Errorf("a record of %d bytes is too long to sort", len(record))
	}
	s.index, s.records = withRoom(s.index, 1, s.runBytes/entryBytes), withRoom(s.records, 1+len(record), s.runBytes)
	s.index, s.sorted = append(s.index, entry{at: len(s.records)}), false
	s.records = append(append(s.records, byte(len(record))), record...)
	if len(s.records)+entryBytes*len(s.index) < s.runBytes {
		return nil
	}
	return s.explain(s.spill())
}

// withRoom doubles a slice that is full, up to a size. append would copy a large one far more often.
func withRoom[T any](items []T, more, most int) []T {
	if len(items)+more <= cap(items) {
		return items
	}
	return append(make([]T, 0, min(2*len(items), most)+more), items...)
}

// Bytes returns the memory that its records fill, which is at most about RunBytes.
func (s *Sorter) Bytes() int {
	if s.file != nil {
		return s.runBytes
	}
	return len(s.records) + entryBytes*len(s.index)
}

// record returns the one at an offset, with its length in front.
func (s *Sorter) record(e entry) []byte { return s.records[e.at : e.at+1+int(s.records[e.at])] }

func (s *Sorter) sort() {
	if !s.sorted {
		s.sortFrom(s.index, 0)
		s.sorted = true
	}
}

// sortFrom sorts records that agree up to a depth. It compares eight bytes at a time, from
// the index, since fetching the records for each comparison would mostly miss the cache.
func (s *Sorter) sortFrom(index []entry, depth int) {
	longest := 0
	for i, e := range index {
		record := s.record(e)[1:]
		index[i].key, longest = keyOf(record[min(depth, len(record)):]), max(longest, len(record))
	}
	if longest <= depth { // They differ only in how many zeros they end with.
		slices.SortFunc(index, func(a, b entry) int { return len(s.record(a)) - len(s.record(b)) })
		return
	}
	sortByKey(index)
	for start, end := 0, 0; start < len(index); start = end {
		for end < len(index) && index[end].key == index[start].key {
			end++
		}
		if end-start > 1 {
			s.sortFrom(index[start:end], depth+8)
		}
	}
}

// keyOf returns the first eight bytes, filled up with zeros.
func keyOf(record []byte) uint64 {
	if len(record) >= 8 {
		return binary.BigEndian.Uint64(record)
	}
	var key [8]byte
	copy(key[:], record)
	return binary.BigEndian.Uint64(key[:])
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "redoubt-sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file keeps its name, Close removes it.
	}
	s.sort()
	w := bufio.NewWriterSize(s.file, 1<<16)
	for _, e := range s.index {
		_, _ = w.Write(s.record(e)) // Flush returns the error.
	}
	s.ends = append(s.ends, s.startOf(len(s.ends))+int64(len(s.records)))
	s.records, s.index = s.records[:0], s.index[:0]
	return w.Flush()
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
		s.sort()
		for _, e := range s.index {
			if !yield(s.record(e)[1:], nil) {
				return
			}
		}
	}
}

// mergeRuns first gives up the memory of the last run, for whatever the caller sorts next.
func (s *Sorter) mergeRuns(yield func([]byte, error) bool) error {
	if len(s.index) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.records, s.index = nil, nil
	const leastBuffer, mostBuffer = 1 << 10, 1 << 16
	size := min(max(s.runBytes/4/len(s.ends), leastBuffer), mostBuffer)
	runs := make([]*run, len(s.ends))
	for i, end := range s.ends {
		runs[i] = &run{file: io.NewSectionReader(s.file, s.startOf(i), end-s.startOf(i)), left: end - s.startOf(i), buffer: make([]byte, size)}
	}
	return merge(runs, yield)
}

// Close frees the memory and the file. The Sorter is then empty, and may be used again.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
		_ = os.Remove(s.file.Name())
	}
	*s = Sorter{dir: s.dir, runBytes: s.runBytes}
}
