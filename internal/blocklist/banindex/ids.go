package banindex

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"strconv"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// ids is the users or the devices of a list, each with the number of its terms. An id
// that is a decimal number is kept as that number's bytes.
type ids struct{ numbers, texts arena }

// shortest spells a number in buf, in as few bytes as it needs.
func shortest(buf *[8]byte, n uint64) []byte {
	binary.BigEndian.PutUint64(buf[:], n)
	return buf[bits.LeadingZeros64(n|1)/8:]
}

func (s *ids) add(id string, terms uint32) {
	if n, ok := ban.ParseNumber(id); ok {
		s.numbers.add(string(shortest(new([8]byte), n)), terms)
	} else {
		s.texts.add(id, terms)
	}
}

func (s *ids) seal() {
	s.numbers.seal()
	s.texts.seal()
}

// find returns 0 for an id that is absent.
func (s *ids) find(id string) (terms uint32) {
	if n, ok := ban.ParseNumber(id); ok {
		return s.numbers.find(string(shortest(new([8]byte), n)))
	}
	return s.texts.find(id)
}

func (s *ids) count() int { return s.numbers.count + s.texts.count }

func (s *ids) all(yield func(id string, terms uint32) bool) {
	for value, terms := range s.numbers.all {
		var whole [8]byte
		copy(whole[len(whole)-len(value):], value)
		if !yield(strconv.FormatUint(binary.BigEndian.Uint64(whole[:]), 10), terms) {
			return
		}
	}
	for value, terms := range s.texts.all {
		if !yield(string(value), terms) {
			return
		}
	}
}

// arena is a hash table of values of 1 to 256 bytes, which never changes once it is sealed.
// Its records lie end to end, by bucket, so it has no empty slots and no pointers. A lookup
// waits for memory twice, and compares the whole value.
type arena struct {
	// A record is the value's length less one, the value, and the number of its terms as a uvarint.
	records []byte
	count   int
	// starts has where each bucket begins in records, and where the last ends.
	starts []int
}

const recordsPerBucket = 4

// add takes each value once.
func (a *arena) add(value string, terms uint32) {
	a.records = binary.AppendUvarint(append(append(a.records, byte(len(value)-1)), value...), uint64(terms))
	a.count++
}

func cutRecord(records []byte) (value []byte, terms uint32, size int) {
	end := int(records[0]) + 2
	n, width := binary.Uvarint(records[end:])
	return records[1:end], uint32(n), end + width
}

func (a *arena) bucket(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(a.starts)-1))
	return int(i)
}

// seal sorts the records by bucket.
func (a *arena) seal() {
	a.starts = make([]int, a.count/recordsPerBucket+2)
	each := func(visit func(bucket int, record []byte)) {
		for rest := a.records; len(rest) > 0; {
			value, _, size := cutRecord(rest)
			visit(a.bucket(maphash.Bytes(seed, value)), rest[:size])
			rest = rest[size:]
		}
	}
	each(func(bucket int, record []byte) { a.starts[bucket] += len(record) })
	for i := 1; i < len(a.starts); i++ {
		a.starts[i] += a.starts[i-1]
	}
	// Each bucket is filled from its end, which leaves starts at its beginning.
	sorted := make([]byte, len(a.records))
	each(func(bucket int, record []byte) {
		a.starts[bucket] -= len(record)
		copy(sorted[a.starts[bucket]:], record)
	})
	a.records = sorted
}

func (a *arena) find(value string) (terms uint32) {
	i := a.bucket(maphash.String(seed, value))
	for rest := a.records[a.starts[i]:a.starts[i+1]]; len(rest) > 0; {
		held, terms, size := cutRecord(rest)
		if string(held) == value {
			return terms
		}
		rest = rest[size:]
	}
	return 0
}

func (a *arena) all(yield func(value []byte, terms uint32) bool) {
	for rest := a.records; len(rest) > 0; {
		value, terms, size := cutRecord(rest)
		if !yield(value, terms) {
			return
		}
		rest = rest[size:]
	}
}
