package column

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
)

const (
	maxEntries     = 256
	dictionaryBits = 10
)

// dictionary is a small open-addressed table of distinct floats, by their bits.
type dictionary struct {
	// slots holds an index into entries, plus one.
	slots   [1 << dictionaryBits]uint16
	entries []entry
}

type entry struct {
	bits         uint64
	index, count int
}

// index numbers values by first appearance. It gives up past limit entries.
func (d *dictionary) index(indexes []int64, values []float64, limit int) bool {
	clear(d.slots[:])
	d.entries = d.entries[:0]
	for i, v := range values {
		bits := math.Float64bits(v)
		slot := bits * 0x9e3779b97f4a7c15 >> (64 - dictionaryBits)
		for d.slots[slot] != 0 && d.entries[d.slots[slot]-1].bits != bits {
			slot = (slot + 1) % uint64(len(d.slots))
		}
		if d.slots[slot] == 0 {
			if len(d.entries) == limit {
				return false
			}
			d.entries = append(d.entries, entry{bits: bits, index: len(d.entries)})
			d.slots[slot] = uint16(len(d.entries))
		}
		indexes[i] = int64(d.slots[slot] - 1)
		d.entries[indexes[i]].count++
	}
	return true
}

// appendDictionary reports false if values has too many distinct ones.
func (c *Codec) appendDictionary(buf []byte, values []float64) ([]byte, bool) {
	indexes := c.borrow(len(values))
	defer c.release(indexes)
	if !c.dictionary.index(indexes, values, min(maxEntries, len(values)/2)) {
		return nil, false
	}
	// Values in order compress well, and so do the steps between their indexes.
	// When a handful dominate, ranking by count does better: small indexes get
	// codes of their own.
	entries := c.dictionary.entries
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.count, a.count) })
	common := 0
	for _, e := range entries[:min(len(entries), literalSymbols/2)] {
		common += e.count
	}
	if len(entries) <= literalSymbols || common < len(values)*2/3 {
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.bits, b.bits) })
	}
	var distinct [maxEntries]float64
	var rank [maxEntries]int64
	for i, e := range entries {
		distinct[i], rank[e.index] = math.Float64frombits(e.bits), int64(i)
	}
	for i, index := range indexes {
		indexes[i] = rank[index]
	}
	buf = binary.AppendUvarint(append(buf, formDictionary), uint64(len(entries)))
	buf = c.appendDirect(buf, distinct[:len(entries)], Thorough)
	return c.AppendInts(buf, indexes, Thorough), true
}

func (c *Codec) readDictionary(r *wire.Reader, n, from int, values []float64) {
	var table [maxEntries]float64
	distinct := table[:r.Count(maxEntries)]
	c.readDirect(r, r.Byte(), len(distinct), 0, distinct)
	indexes := c.borrow(n)
	defer c.release(indexes)
	c.ReadInts(r, indexes)
	for i, index := range indexes[from:][:len(values)] {
		if uint64(index) >= uint64(len(distinct)) {
			r.Fail()
			return
		}
		values[i] = distinct[index]
	}
}
