package banpage

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Filter is a Bloom filter of one page's hashes. Each is built afresh for its
// count, so a list needs no capacity and forgets what is lifted.
type Filter struct {
	Count  int
	probes int
	bits   string
}

const maxProbes = 32

func newFilter(hashes []ban.Hash, errorRate float64) Filter {
	if len(hashes) == 0 {
		return Filter{}
	}
	// The spare word keeps a filter of few hashes within the rate too.
	size := int(float64(len(hashes))*-math.Log2(errorRate)/math.Ln2/8) + 8
	f := Filter{Count: len(hashes), probes: min(max(int(math.Round(-math.Log2(errorRate))), 1), maxProbes)}
	set := make([]byte, size)
	for _, at := range hashes {
		for i := range f.probes {
			bit := probe(at, i, size)
			set[bit/8] |= 1 << (bit % 8)
		}
	}
	f.bits = string(set)
	return f
}

// Append appends the filter's stored form.
func (f Filter) Append(buf []byte) []byte {
	return wire.AppendBytes(append(binary.AppendUvarint(buf, uint64(f.Count)), byte(f.probes)), f.bits)
}

// ReadFilter reads what Append wrote.
func ReadFilter(r *wire.Reader) Filter {
	return readFilter(r, func() string { return string(r.Bytes()) })
}

// readFilter takes the bits from text, which need not copy them.
func readFilter(r *wire.Reader, text func() string) Filter {
	f := Filter{Count: r.Count(1 << 30), probes: r.Count(maxProbes), bits: text()}
	if f.probes > 0 && f.bits == "" {
		r.Fail()
	}
	return f
}

// Has reports whether the hash may be one of the filter's.
func (f Filter) Has(at ban.Hash) bool {
	for i := range f.probes {
		if bit := probe(at, i, len(f.bits)); f.bits[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return f.Count > 0
}

// probe scales the i-th output of SplitMix64, seeded with the hash, to a bit.
func probe(at ban.Hash, i, size int) uint64 {
	x := uint64(at) + uint64(i+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	bit, _ := bits.Mul64(x^x>>31, uint64(size)*8)
	return bit
}
