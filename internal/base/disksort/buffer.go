package disksort

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

// buffer is the records of one run, in memory.
type buffer struct {
	// records has each behind its length, as the file does.
	records []byte
	index   []entry
	sorted  bool
}

// entry is a record's offset, and the eight of its bytes that are being compared.
type entry struct {
	key uint64
	at  int
}

const entryBytes = 16

func (b *buffer) add(record []byte, mostBytes int) {
	b.index, b.records = withRoom(b.index, 1, mostBytes/entryBytes), withRoom(b.records, 1+len(record), mostBytes)
	b.index, b.sorted = append(b.index, entry{at: len(b.records)}), false
	b.records = append(append(b.records, byte(len(record))), record...)
}

// withRoom doubles a slice that is full, up to a size. append would copy a large one far more often.
func withRoom[T any](items []T, more, most int) []T {
	if len(items)+more <= cap(items) {
		return items
	}
	return append(make([]T, 0, min(2*len(items), most)+more), items...)
}

func (b *buffer) bytes() int { return len(b.records) + entryBytes*len(b.index) }

// record returns the one at an offset, with its length in front.
func (b *buffer) record(e entry) []byte { return b.records[e.at : e.at+1+int(b.records[e.at])] }

func (b *buffer) sort() {
	if !b.sorted {
		b.sortFrom(b.index, 0)
		b.sorted = true
	}
}

// drain writes the records in order, and empties the buffer.
func (b *buffer) drain(file io.Writer) error {
	b.sort()
	w := bufio.NewWriterSize(file, 1<<16)
	for _, e := range b.index {
		_, _ = w.Write(b.record(e)) // Flush returns the error.
	}
	b.records, b.index = b.records[:0], b.index[:0]
	return w.Flush()
}

// sortFrom sorts records that agree up to a depth. It compares eight bytes at a time, from
// the index, since fetching the records for each comparison would mostly miss the cache.
func (b *buffer) sortFrom(index []entry, depth int) {
	longest := 0
	for i, e := range index {
		record := b.record(e)[1:]
		index[i].key, longest = keyOf(record[min(depth, len(record)):]), max(longest, len(record))
	}
	if longest <= depth { // They differ only in how many zeros they end with.
		slices.SortFunc(index, func(x, y entry) int { return len(b.record(x)) - len(b.record(y)) })
		return
	}
	sortByKey(index)
	for start, end := 0, 0; start < len(index); start = end {
		for end < len(index) && index[end].key == index[start].key {
			end++
		}
		if end-start > 1 {
			b.sortFrom(index[start:end], depth+8)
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
