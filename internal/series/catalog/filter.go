package catalog

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

const (
	// GroupSize is how many pages' filters share a key.
	GroupSize = 256

	filterVersion = 1
	// With these, about one filter in 300 passes a pair that its page does not have.
	bitsPerPair, bitsSet = 12, 8
	// maxFilterBytes keeps a group's key under 1 MiB. A page of more pairs passes more.
	maxFilterBytes = 2 << 10
)

// Probe stands for the series that have all of some label pairs, and is the hashes of
// those. The empty Probe stands for every series.
type Probe []uint64

// ProbeOf returns a probe that stands for at least the series that the selector picks.
func ProbeOf(selector labels.Selector) (probe Probe) {
	for label, value := range selector.Required() {
		// No series has more pairs than this, and every page's filter is asked about each.
		if hash := hashOf(labels.PairOf(label, value)); len(probe) <= labels.MaxLabels && !slices.Contains(probe, hash) {
			probe = append(probe, hash)
		}
	}
	return probe
}

// ProbeOfSeries returns a probe that stands for at least one series.
func ProbeOfSeries(id labels.ID) (probe Probe) {
	for _, pair := range id.AppendPairs(nil) {
		probe = append(probe, hashOf(pair))
	}
	return probe
}

// ProbeOfName returns a probe that stands for every series of the same name as one.
func ProbeOfName(id labels.ID) Probe { return ProbeOfSeries(id)[:1] }

func hashOf(pair labels.Pair) uint64 { return xxhash.Sum64String(string(pair)) }

// Includes reports whether p stands for every series that other does.
func (p Probe) Includes(other Probe) bool {
	return !slices.ContainsFunc(p, func(hash uint64) bool { return !slices.Contains(other, hash) })
}

// Filter is a Bloom filter of a page's label pairs. It tells a process which pages it
// need not fetch.
type Filter struct {
	// Page is the page's number.
	Page int
	free int
	bits []byte
}

// positions yields a pair's bits. They differ from page to page, or else a pair whose bits
// are those of the commonest pairs would pass everywhere.
func (f Filter) positions(hash uint64) iter.Seq[uint64] {
	const multiplier = 0x9e3779b97f4a7c15
	return func(yield func(uint64) bool) {
		x := hash + uint64(f.Page)
		for range bitsSet {
			x = (x ^ x>>32) * multiplier
			if !yield(x >> 32 * uint64(8*len(f.bits)) >> 32) {
				return
			}
		}
	}
}

// Passes is false only if the page has no series that the probe stands for.
func (f Filter) Passes(probe Probe) bool {
	for _, hash := range probe {
		for bit := range f.positions(hash) {
			if f.bits[bit/8]&(1<<(bit%8)) == 0 {
				return false
			}
		}
	}
	return true
}

// HasRoom reports whether any new series would be put in the page.
func (f Filter) HasRoom() bool { return f.free >= roomToShare }

// EncodeFilter returns the stored filter of the page, whose number is given.
func (p *Page) EncodeFilter(number int) []byte {
	hashes := make([]uint64, 0, 2*PageSize)
	for first := 0; first < PageSize; first += wordBits {
		for pair := range p.pairs(first, math.MaxUint64) {
			hashes = append(hashes, hashOf(pair))
		}
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	f := Filter{Page: number, bits: make([]byte, min(len(hashes)*bitsPerPair/8+1, maxFilterBytes))}
	for _, hash := range hashes {
		for bit := range f.positions(hash) {
			f.bits[bit/8] |= 1 << (bit % 8)
		}
	}
	buf := append(binary.AppendUvarint([]byte{filterVersion}, uint64(number)), byte(PageSize-p.used()))
	return wire.Seal(wire.AppendBytes(buf, f.bits), 0)
}

// Filters yields stored filters that are laid end to end, up to the first that it cannot
// read. A page with no filter must be taken to pass every probe.
func Filters(data []byte) iter.Seq[Filter] {
	return func(yield func(Filter) bool) {
		for r := wire.NewReader(data); len(r.Rest()) > 0; {
			record := r.Rest()
			r.Byte()
			f := Filter{Page: r.Count(math.MaxInt32), free: int(r.Byte()), bits: r.Bytes()}
			r.Uint32()
			_, err := wire.Open(record[:len(record)-len(r.Rest())], filterVersion)
			if err != nil || r.Err() != nil || len(f.bits) == 0 || !yield(f) {
				return
			}
		}
	}
}
