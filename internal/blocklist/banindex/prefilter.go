package banindex

import (
	"math/bits"
	"net/netip"
	"sync/atomic"
)

// A prefilter knows of most IPv4 addresses that no entry covers them, and is small
// enough to stay in the processor's cache. It only ever gains bits.
type prefilter struct {
	// singles is a Bloom filter of the addresses with entries of their own.
	singles []atomic.Uint64
	// prefixes has a bit for each /24, or wider prefix if ranges are few, that a range has touched.
	prefixes []atomic.Uint64
	shift    uint8
	// changed has a bit for each address that has changed since the load, so that the others
	// need not be looked for among the changes.
	changed *[1 << changedBits / 64]atomic.Uint64
}

// changedBits gives each of the most changes four bits.
const changedBits = 17

// newPrefilter gives each address 12 bits and each range over 64, and leaves room for more. A larger
// one would let fewer through, but lose more than that to cache misses.
func newPrefilter(addresses, ranges int) prefilter {
	prefixBits := min(max(bits.Len(uint(ranges))+6, 18), 24)
	return prefilter{
		singles:  make([]atomic.Uint64, (addresses+maxRecent/2)*12/64),
		prefixes: make([]atomic.Uint64, 1<<prefixBits/64),
		shift:    uint8(32 - prefixBits),
		changed:  new([1 << changedBits / 64]atomic.Uint64),
	}
}

// single returns the one word that has an address's bits, and the hash that says which they are.
func (s *prefilter) single(addr uint32) (word *atomic.Uint64, hash uint64) {
	high, low := bits.Mul64(uint64(addr)^0xbf58476d1ce4e5b9, 0x9e3779b97f4a7c15)
	i, _ := bits.Mul64(low, uint64(len(s.singles)))
	return &s.singles[i], high ^ low
}

func maskOf(h uint64) uint64 { return 1<<(h%64) | 1<<(h>>6%64) | 1<<(h>>12%64) | 1<<(h>>18%64) }

func (s *prefilter) addSingle(addr uint32) {
	word, hash := s.single(addr)
	word.Or(maskOf(hash))
}

func (s *prefilter) changeOf(addr uint32) (word *atomic.Uint64, mask uint64) {
	n := addr * 0x9e3779b1 >> (32 - changedBits)
	return &s.changed[n/64], 1 << (n % 64)
}

func (s *prefilter) addChanged(addr uint32) {
	s.addSingle(addr)
	word, mask := s.changeOf(addr)
	word.Or(mask)
}

func (s *prefilter) maybeChanged(addr uint32) bool {
	word, mask := s.changeOf(addr)
	return word.Load()&mask != 0
}

func (s *prefilter) addRange(first, last netip.Addr) {
	if !first.Is4() {
		return
	}
	for n, end := number(first)>>s.shift, number(last)>>s.shift; n <= end; n = (n | 63) + 1 {
		s.prefixes[n/64].Or(^uint64(0) << (n % 64) & (^uint64(0) >> (63 - min(end, n|63)%64)))
	}
}

func (s *prefilter) maybeInRange(addr uint32) bool {
	n := addr >> (s.shift % 32)
	return s.prefixes[n/64].Load()&(1<<(n%64)) != 0
}
