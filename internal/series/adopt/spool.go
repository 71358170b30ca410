package adopt

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// runLength is how many records are sorted in memory: 20 MiB of them.
const runLength = 1 << 19

// record is a point on its way through the sort.
type record struct {
	point.Point
	series uint64
	// rank orders the points that share a time.
	rank uint64
	// origin is a hash of the key and item that held the point. It tells a true
	// repeat from an item that SCAN returned twice.
	origin uint64
}

const recordSize = 40

func compareRecords(a, b record) int {
	switch {
	case a.series != b.series:
		return cmp.Compare(a.series, b.series)
	case a.Time != b.Time:
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.origin, b.origin))
}

func (r record) append(dst []byte) []byte {
	for _, word := range [...]uint64{uint64(r.Time), math.Float64bits(r.Value), r.series, r.rank, r.origin} {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

func parseRecord(data []byte) record {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
	return record{point.Point{Time: int64(word(0)), Value: math.Float64frombits(word(1))}, word(2), word(3), word(4)}
}

// Spool sorts points by series and time in bounded memory, with a temporary file
// for what does not fit. SCAN gives keys in no order; unsorted, every batch would
// span a whole series, and points that share a time could not be compared together.
type Spool struct {
	ids     []labels.ID
	numbers map[labels.ID]uint64

	runLength int
	pending   []record
	// file holds sorted runs of runLength records each.
	file *os.File
	runs int
}

// NewSpool returns an empty Spool, which must be closed.
func NewSpool() *Spool { return &Spool{numbers: map[labels.ID]uint64{}, runLength: runLength} }

func (s *Spool) add(id labels.ID, r record) error {
	number, known := s.numbers[id]
	if !known {
		number = uint64(len(s.ids))
		s.numbers[id], s.ids = number, append(s.ids, id)
	}
	r.series = number
	s.pending = append(s.pending, r)
	if len(s.pending) < s.runLength {
		return nil
	}
	return fileError(s.spill())
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "redoubt-adopt-"); err != nil {
			return err
		}
		// Where an open file can be removed, even a kill leaves nothing behind.
		_ = os.Remove(s.file.Name())
	}
	slices.SortFunc(s.pending, compareRecords)
	w := bufio.NewWriterSize(s.file, 1<<16)
	for _, r := range s.pending {
		_, _ = w.Write(r.append(w.AvailableBuffer())) // Flush returns the error.
	}
	s.pending, s.runs = s.pending[:0], s.runs+1
	return w.Flush()
}

func fileError(err error) error {
	if err == nil {
		return nil
	}
	return fault.TryAgainf("cannot sort the points in a temporary file (%w); make room or set TMPDIR, or adopt fewer keys at a time", err)
}

// Len returns the number of points, counting any that SCAN returned twice.
func (s *Spool) Len() int64 { return int64(s.runs)*int64(s.runLength) + int64(len(s.pending)) }

// Each visits every point once, series by series, in order of time.
func (s *Spool) Each(visit func(labels.ID, point.Point) error) error {
	slices.SortFunc(s.pending, compareRecords)
	all := []*run{{memory: s.pending}}
	for i, size := int64(0), int64(s.runLength)*recordSize; i < int64(s.runs); i++ {
		all = append(all, &run{file: bufio.NewReaderSize(io.NewSectionReader(s.file, i*size, size), 1<<14)})
	}
	var open runHeap
	for _, r := range all {
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			heap.Push(&open, r)
		}
	}
	for last := (record{series: math.MaxUint64}); len(open) > 0; {
		r := open[0]
		if compareRecords(r.head, last) != 0 {
			if err := visit(s.ids[r.head.series], r.head.Point); err != nil {
				return err
			}
		}
		last = r.head
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is wanted any more.
		_ = os.Remove(s.file.Name())
	}
}

// run is sorted records, in the file or in memory.
type run struct {
	head   record
	file   *bufio.Reader
	memory []record
	buf    [recordSize]byte
}

func (r *run) advance() (more bool, err error) {
	if r.file == nil {
		more = len(r.memory) > 0
		if more {
			r.head, r.memory = r.memory[0], r.memory[1:]
		}
		return more, nil
	}
	_, err = io.ReadFull(r.file, r.buf[:])
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	r.head = parseRecord(r.buf[:])
	return err == nil, fileError(err)
}

type runHeap []*run

func (h *runHeap) Len() int           { return len(*h) }
func (h *runHeap) Less(i, j int) bool { return compareRecords((*h)[i].head, (*h)[j].head) < 0 }
func (h *runHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(r any)         { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
