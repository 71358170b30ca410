// Package page stores the heads of 128 neighbouring series together, so that a fold
// costs Redis a few commands for each page and none for each series.
//
// A page is a small log-structured merge tree. Its manifest is the one string that
// changes. It has each series' commit point, and lists runs of blocks that never do. A
// block has records, each of which adds chunks to one series' tail; the oldest may also
// have the series' directory. A fold writes a new run, and runs of like size are merged.
// docs/internals/series-formats.md has the bytes.
package page

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	version = 1
	// Size is the number of series in a page. Each has a slot.
	Size = 128
)

// Manifest is a page at one instant.
type Manifest struct {
	Slots [Size]Slot
	// runs are oldest first. The blocks of one run have different series.
	runs [][]Block
	// nextNumber is past those of all blocks and parts that the page has had.
	nextNumber uint64
	size       int
}

// Slot is what a fold must know of a series in order to add to it unread.
type Slot struct {
	layout.Commit
	// Latest is the head's [layout.Head.Latest], or later.
	Latest int64
	// AtPoint is set if the series has a point at Latest.
	AtPoint bool
	// Lost is set if the series' head was lost. Only a new one clears it.
	Lost bool
}

// Block is a manifest's entry for one.
type Block struct {
	Number   uint64
	Size     int
	Checksum uint32
	// latest is the greatest Latest that its series had when it was written.
	latest int64
	// live has the series whose records count, and shadowed is set if some do not.
	live     slotSet
	shadowed bool
}

// slotSet is a set of slots.
type slotSet [Size / 64]uint64

func (s *slotSet) add(slot int)     { s[slot/64] |= 1 << (slot % 64) }
func (s *slotSet) remove(slot int)  { s[slot/64] &^= 1 << (slot % 64) }
func (s slotSet) has(slot int) bool { return s[slot/64]>>(slot%64)&1 != 0 }
func (s slotSet) empty() bool       { return s == slotSet{} }

func (s slotSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// New returns the manifest of a page whose series are all empty.
func New() *Manifest {
	m := new(Manifest)
	for i := range m.Slots {
		m.Slots[i].Latest = layout.Nothing
	}
	return m
}

// Superseded yields the blocks that a later manifest of the page no longer has.
func (m *Manifest) Superseded(by *Manifest) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		kept := map[uint64]uint32{}
		for _, b := range slices.Concat(by.runs...) {
			kept[b.Number] = b.Checksum
		}
		for _, b := range slices.Concat(m.runs...) {
			if checksum, ok := kept[b.Number]; (!ok || checksum != b.Checksum) && !yield(b) {
				return
			}
		}
	}
}

// Blocks yields, oldest first, those that a series' head is made of. It leaves out the
// ones that say nothing of the times from from on.
func (m *Manifest) Blocks(slot int, from int64) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		if m.Slots[slot].Latest < from {
			return
		}
		for _, run := range m.runs {
			for i := range run {
				if b := &run[i]; b.live.has(slot) && b.latest >= from && !yield(*b) {
					return
				}
			}
		}
	}
}

// Footprint estimates the page's bytes in Redis, with its series' names.
func (m *Manifest) Footprint() (total int64) {
	const nameBytes = 16
	var used slotSet
	for _, run := range m.runs {
		for _, b := range run {
			total += layout.StringFootprint(b.Size)
			for i := range used {
				used[i] |= b.live[i]
			}
		}
	}
	for _, word := range used {
		total += nameBytes * int64(bits.OnesCount64(word))
	}
	if total > 0 {
		total += layout.StringFootprint(m.size)
	}
	return total
}

// The flags of a run of equal slots.
const (
	flagLost = 1 << iota
	flagPartial
	flagAtPoint
)

// Encode returns the stored form.
func (m *Manifest) Encode() []byte {
	buf := binary.AppendUvarint(append(make([]byte, 0, 256), version), m.nextNumber)
	var previous Slot
	for rest := m.Slots[:]; len(rest) > 0; {
		slot, n := rest[0], 1
		for n < len(rest) && rest[n] == slot {
			n++
		}
		var flags byte
		if slot.Lost {
			flags |= flagLost
		}
		if slot.Partial != 0 {
			flags |= flagPartial
		}
		if slot.AtPoint {
			flags |= flagAtPoint
		}
		buf = append(buf, byte(n), flags)
		buf = binary.AppendVarint(buf, int64(slot.Folded-previous.Folded))
		buf = binary.AppendVarint(buf, slot.Latest-previous.Latest)
		if slot.Partial != 0 {
			buf = binary.AppendVarint(binary.AppendUvarint(buf, slot.Partial), slot.Through)
		}
		previous, rest = slot, rest[n:]
	}
	for _, run := range m.runs {
		buf = binary.AppendUvarint(buf, uint64(len(run)))
		for _, b := range run {
			buf = b.append(buf, previous.Latest)
			previous.Latest = b.latest
		}
	}
	buf = wire.Seal(buf, 0)
	m.size = len(buf)
	return buf
}

func (b Block) append(buf []byte, previousLatest int64) []byte {
	sizeAndFlag := uint64(b.Size) << 1
	if b.shadowed {
		sizeAndFlag |= 1
	}
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, b.Number), sizeAndFlag)
	buf = binary.LittleEndian.AppendUint32(buf, b.Checksum)
	buf = binary.AppendVarint(buf, b.latest-previousLatest)
	for _, word := range b.live {
		buf = binary.LittleEndian.AppendUint64(buf, word)
	}
	return buf
}

// Parse verifies and reads a stored manifest.
func Parse(data []byte) (*Manifest, error) {
	if len(data) == 0 {
		return nil, layout.ErrMissing
	}
	r, err := wire.Open(data, version)
	if err != nil {
		return nil, err
	}
	m := &Manifest{nextNumber: r.Uvarint(), size: len(data)}
	var slot Slot
	for rest := m.Slots[:]; len(rest) > 0; {
		n, flags := int(r.Byte()), r.Byte()
		if n == 0 || n > len(rest) || flags > flagLost|flagPartial|flagAtPoint {
			return nil, wire.ErrMalformed
		}
		slot = Slot{Commit: layout.Commit{Folded: slot.Folded + uint64(r.Varint())}, Latest: slot.Latest + r.Varint()}
		slot.Lost, slot.AtPoint = flags&flagLost != 0, flags&flagAtPoint != 0
		if flags&flagPartial != 0 {
			slot.Partial, slot.Through = r.Uvarint(), r.Varint()
		}
		for i := range n {
			rest[i] = slot
		}
		rest = rest[n:]
	}
	for latest := slot.Latest; len(r.Rest()) > 0; {
		run := make([]Block, r.Count(Size))
		for i := range run {
			number, sizeAndFlag, checksum := r.Uvarint(), r.Count(math.MaxInt32), r.Uint32()
			latest += r.Varint()
			run[i] = Block{number, sizeAndFlag >> 1, checksum, latest, slotSet{r.Uint64(), r.Uint64()}, sizeAndFlag&1 != 0}
		}
		m.runs = append(m.runs, run)
	}
	return m, r.Err()
}

// unknown is the Latest of a series to which nothing may be added unread.
var unknown = point.Always.To
