package page

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// maxBlockSize is what a read must fetch to reach any series in a block. It leaves room
// for Redis's string header in a 16 KiB allocation. Only a single record can be larger.
const maxBlockSize = 16<<10 - 16

// Record is a series' head, or more chunks for its tail.
type Record struct {
	// Directory is what [layout.Edit.PackDirectory] returned, if anything.
	Directory []byte
	Tail      []chunk.Chunk
}

func (r *Record) empty() bool { return len(r.Directory) == 0 && len(r.Tail) == 0 }

// size is about the record's bytes in a block, if its times are shared.
func (r *Record) size() int {
	size := len(r.Directory) + 2
	for i := range r.Tail {
		size += len(r.Tail[i].Values) + 2
	}
	return size
}

// Extend adds a newer record of the same series.
func (r *Record) Extend(newer Record) {
	if len(newer.Directory) > 0 {
		r.Directory = newer.Directory
	}
	if len(r.Tail) == 0 {
		r.Tail = newer.Tail
	} else {
		r.Tail = append(slices.Clip(r.Tail), newer.Tail...)
	}
}

// Content is a verified block. It is safe for concurrent use.
type Content struct {
	// base is the time from which clocks count. A clock is a chunk without its values.
	base            int64
	clocks, records []byte
	// ends is where in records each slot's record ends.
	ends [Size]uint32
}

// Open verifies the bytes that were fetched for a block. The result shares them.
func (b Block) Open(data []byte) (*Content, error) {
	if len(data) == 0 {
		return nil, layout.ErrMissing
	}
	if len(data) != b.Size || wire.Checksum(data) != b.Checksum {
		return nil, wire.ErrChecksum
	}
	r := wire.NewReader(data)
	if r.Byte() != version {
		return nil, wire.ErrVersion
	}
	c := &Content{base: r.Varint()}
	first := r.Count(Size)
	lengths, end := wire.NewReader(r.Bytes()), 0
	for slot := first; slot < Size; slot++ {
		if len(lengths.Rest()) > 0 {
			end += lengths.Count(len(data))
		}
		c.ends[slot] = uint32(end)
	}
	c.clocks, c.records = r.Bytes(), r.Take(end)
	if lengths.Close() != nil {
		r.Fail()
	}
	return c, r.Close()
}

// Record returns a series' record. It shares nothing with the block, and so keeps
// none of the other series in memory.
func (c *Content) Record(slot int) (record Record, _ error) {
	var start uint32
	if slot > 0 {
		start = c.ends[slot-1]
	}
	r := wire.NewReader(slices.Clone(c.records[start:c.ends[slot]]))
	header := r.Count(math.MaxInt32)
	if header&1 != 0 {
		record.Directory = c.directory(&r)
	}
	if header>>1 > len(r.Rest()) {
		return Record{}, wire.ErrMalformed
	}
	record.Tail = make([]chunk.Chunk, header>>1)
	for i := range record.Tail {
		clock := wire.NewReader(c.clocks[r.Count(len(c.clocks)):])
		t := &record.Tail[i]
		t.Count = clock.Count(chunk.MaxPoints)
		t.Span.From = c.base + clock.Varint()
		t.Span.To = t.Span.From + int64(clock.Uvarint())
		t.Times, t.Values = slices.Clone(clock.Bytes()), r.Bytes()
		if t.Count == 0 || t.Span.Empty() || clock.Err() != nil {
			r.Fail()
		}
	}
	return record, r.Close()
}

// directory puts together a record's directory, whose shared sections are among the clocks.
func (c *Content) directory(r *wire.Reader) []byte {
	offset := r.Count(len(c.clocks))
	if offset == 0 {
		return r.Bytes()
	}
	times := wire.NewReader(c.clocks[offset-1:])
	outline := wire.NewReader(c.clocks[times.Count(len(c.clocks)):])
	directory := layout.JoinDirectory(outline.Bytes(), times.Bytes(), r.Bytes())
	if times.Err() != nil || outline.Err() != nil {
		r.Fail()
	}
	return directory
}

// blockWriter builds a block from records in the order of their slots.
type blockWriter struct {
	slots                    slotSet
	first, next              int
	base                     int64
	hasBase                  bool
	lengths, clocks, records []byte
	// offsets has where in clocks each distinct one starts.
	offsets map[string]int
	clock   []byte
}

func (w *blockWriter) reset() {
	clear(w.offsets)
	*w = blockWriter{lengths: w.lengths[:0], clocks: w.clocks[:0], records: w.records[:0], offsets: w.offsets, clock: w.clock}
}

// add reports false if the record would overfill the block. Then only finish may follow.
func (w *blockWriter) add(slot int, r *Record) bool {
	const headerSize = 1 + binary.MaxVarintLen64 + 1 + 2 + 3
	if w.slots.empty() {
		w.first, w.next = slot, slot
	}
	lengths, clocks, records := len(w.lengths), len(w.clocks), len(w.records)
	w.appendRecord(r)
	w.lengths = append(w.lengths, make([]byte, slot-w.next)...)
	w.lengths = binary.AppendUvarint(w.lengths, uint64(len(w.records)-records))
	if !w.slots.empty() && headerSize+len(w.lengths)+len(w.clocks)+len(w.records) > maxBlockSize {
		w.lengths, w.clocks, w.records = w.lengths[:lengths], w.clocks[:clocks], w.records[:records]
		return false
	}
	w.slots.add(slot)
	w.next = slot + 1
	return true
}

func (w *blockWriter) appendRecord(r *Record) {
	header := uint64(len(r.Tail)) << 1
	if len(r.Directory) > 0 {
		w.records = binary.AppendUvarint(w.records, header|1)
		w.appendDirectory(r.Directory)
	} else {
		w.records = binary.AppendUvarint(w.records, header)
	}
	for i := range r.Tail {
		w.records = binary.AppendUvarint(w.records, uint64(w.clockOf(&r.Tail[i])))
		w.records = wire.AppendBytes(w.records, r.Tail[i].Values)
	}
}

func (w *blockWriter) appendDirectory(directory []byte) {
	outline, times, own := layout.SplitDirectory(directory)
	offset := 0
	if len(outline) > 0 {
		w.clock = wire.AppendBytes(w.clock[:0], outline)
		outlineAt := w.share()
		w.clock = wire.AppendBytes(binary.AppendUvarint(w.clock[:0], uint64(outlineAt)), times)
		offset = 1 + w.share()
	}
	w.records = wire.AppendBytes(binary.AppendUvarint(w.records, uint64(offset)), own)
}

// clockOf returns the offset of a chunk's clock, which it adds if no other chunk has it.
func (w *blockWriter) clockOf(c *chunk.Chunk) int {
	if !w.hasBase {
		w.base, w.hasBase = c.Span.From, true
	}
	w.clock = binary.AppendVarint(binary.AppendUvarint(w.clock[:0], uint64(c.Count)), c.Span.From-w.base)
	w.clock = wire.AppendBytes(binary.AppendUvarint(w.clock, uint64(c.Span.To-c.Span.From)), c.Times)
	return w.share()
}

// share returns the offset among the clocks of the bytes in w.clock.
func (w *blockWriter) share() int {
	offset, known := w.offsets[string(w.clock)]
	if !known {
		offset = len(w.clocks)
		w.offsets[string(w.clock)], w.clocks = offset, append(w.clocks, w.clock...)
	}
	return offset
}

func (w *blockWriter) finish() []byte {
	header := binary.AppendUvarint(binary.AppendVarint([]byte{version}, w.base), uint64(w.first))
	header = binary.AppendUvarint(wire.AppendBytes(header, w.lengths), uint64(len(w.clocks)))
	return bytes.Join([][]byte{header, w.clocks, w.records}, nil)
}
