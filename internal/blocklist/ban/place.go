package ban

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Place is a hash by which both authorities order a list's entries, so that any
// stretch of places is a like-sized part of the list in either.
type Place int64

const (
	// PlaceBits leaves room for the end of a stretch in a signed SQL integer.
	PlaceBits = 62
	// End is past the last place.
	End Place = 1 << PlaceBits
	// BlockBits is how many low bits of a numeric id a bitmap spans.
	BlockBits = 12
)

// Placed is an entry with its place.
type Placed struct {
	At Place
	Entry
}

// Compare is the order of every []Placed. Equal means the same entry.
func Compare(a, b Placed) int {
	if c := CompareKeys(a, b); c != 0 {
		return c
	}
	return strings.Compare(a.Source, b.Source)
}

// CompareKeys is Compare but for the source. It keeps numeric ids in order.
func CompareKeys(a, b Placed) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
}

// Sort sorts entries by an order that agrees with their places. Those are spread
// evenly, so dealing the entries out by place leaves little to compare.
func Sort(entries []Placed, compare func(a, b Placed) int) {
	shift := PlaceBits - min(bits.Len(uint(len(entries)/8)), 16)
	next := make([]int, End>>shift+1)
	for _, e := range entries {
		next[e.At>>shift+1]++
	}
	for i := range next[1:] {
		next[i+1] += next[i]
	}
	for _, e := range slices.Clone(entries) {
		entries[next[e.At>>shift]] = e
		next[e.At>>shift]++
	}
	start := 0
	for _, end := range next {
		slices.SortFunc(entries[start:end], compare)
		start = end
	}
}

// Placer places one list's keys.
//
// A range is placed by its anchor: the whole bytes that all its addresses start
// with. So those that may cover an address are in one place for each of its bytes.
type Placer struct {
	// Seed is the list's identity, so that nobody can choose ids that crowd one place.
	Seed uint64
	// Blocks gives neighbouring numeric user ids one place, and so one bitmap.
	Blocks bool
}

// Depths has a bit for each length of anchor in use: four for IPv4, then sixteen for IPv6.
type Depths uint32

// AllDepths is for a list whose depths are not known.
const AllDepths Depths = 1<<20 - 1

func depthBit(tag Tag, depth int) Depths {
	if tag == TagRange6 {
		depth += 4
	}
	return 1 << depth
}

// anchor returns the bytes that an IP key's addresses share.
func (k Key) anchor() string {
	first, last := k.ends()
	n := 0
	for n < len(first) && first[n] == last[n] {
		n++
	}
	return first[:n]
}

// Depth returns the bit of a range's anchor, and none for any other key.
func (k Key) Depth() Depths {
	if !k.IsRange() {
		return 0
	}
	return depthBit(k.Tag(), len(k.anchor()))
}

// Place returns a key's place.
func (p Placer) Place(k Key) Place {
	if k.IsRange() {
		return p.Hash(k.Tag(), k.anchor())
	}
	if p.Blocks {
		if n, ok := k.Number(); ok {
			return p.Hash(0, string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), n>>BlockBits)))
		}
	}
	return p.Hash(k.Tag(), string(k[1:]))
}

// Hash returns the place of a tag and the bytes after it.
func (p Placer) Hash(tag Tag, rest string) Place {
	var d xxhash.Digest
	d.ResetWithSeed(p.Seed + uint64(tag))
	_, _ = d.WriteString(rest) // It cannot fail.
	return Place(d.Sum64() >> (64 - PlaceBits))
}

// Covering appends the places of all entries that may cover k, its own first.
func (p Placer) Covering(places []Place, k Key, inUse Depths) []Place {
	places = append(places, p.Place(k))
	if k.Kind() != IP {
		return places
	}
	tag, anchor := TagRange4, k.anchor()
	if k.Tag() == TagIPv6 || k.Tag() == TagRange6 {
		tag = TagRange6
	}
	for depth := range len(anchor) {
		if inUse&depthBit(tag, depth) != 0 {
			places = append(places, p.Hash(tag, anchor[:depth]))
		}
	}
	return places
}
