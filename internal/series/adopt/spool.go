package adopt

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// record is a point on its way through the sort.
type record struct {
	point.Point
	// rank orders the points that share a time.
	rank uint64
	// origin is a hash of the key and item that held the point. It tells a true
	// repeat from an item that SCAN returned twice.
	origin uint64
}

// A record is sorted as its series' number, time, rank, origin and value, all big-endian.
const (
	timeAt, valueAt, recordSize = 4, 28, 36
	// signBit is flipped in a time, so that negative ones come first.
	signBit = 1 << 63
)

// Spool sorts points by series and time in bounded memory, with a temporary file
// for what does not fit. SCAN gives keys in no order; unsorted, every batch would
// span a whole series, and points that share a time could not be compared together.
type Spool struct {
	ids     []labels.ID
	numbers map[labels.ID]uint32
	sorter  *disksort.Sorter
	count   int64
}

// NewSpool returns an empty Spool, which must be closed.
func NewSpool() *Spool { return &Spool{numbers: map[labels.ID]uint32{}, sorter: disksort.New("")} }

func (s *Spool) add(id labels.ID, r record) error {
	number, known := s.numbers[id]
	if !known {
		number = uint32(len(s.ids))
		s.numbers[id], s.ids = number, append(s.ids, id)
	}
	data := binary.BigEndian.AppendUint32(make([]byte, 0, recordSize), number)
	for _, word := range [...]uint64{uint64(r.Time) ^ signBit, r.rank, r.origin, math.Float64bits(r.Value)} {
		data = binary.BigEndian.AppendUint64(data, word)
	}
	s.count++
	return s.sorter.Add(data)
}

// Len returns the number of points, counting any that SCAN returned twice.
func (s *Spool) Len() int64 { return s.count }

// Each visits every point once, series by series, in order of time.
func (s *Spool) Each(visit func(labels.ID, point.Point) error) error {
	var last []byte
	for data, err := range s.sorter.All() {
		if err != nil {
			return err
		}
		if bytes.Equal(data[:valueAt], last) {
			continue
		}
		last = append(last[:0], data[:valueAt]...)
		time, value := binary.BigEndian.Uint64(data[timeAt:])^signBit, binary.BigEndian.Uint64(data[valueAt:])
		if err := visit(s.ids[binary.BigEndian.Uint32(data)], point.Point{Time: int64(time), Value: math.Float64frombits(value)}); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Spool) Close() { s.sorter.Close() }
