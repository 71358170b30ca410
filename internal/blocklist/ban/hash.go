package ban

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Hash is the hash of a key. Both authorities order a list's entries by it, so that
// equal spans of hashes hold about equal parts of the list. SQL has it in the column "place".
type Hash int64

const (
	// HashBits leaves room for the end of a hash range in a signed SQL integer.
	HashBits = 62
	// End is past the last hash.
	End Hash = 1 << HashBits
	// BlockBits is how many low bits of a numeric id a bitmap spans.
	BlockBits = 12
)

// Hashed is an entry with its hash.
type Hashed struct {
	Hash Hash
	Entry
}

// HashesOf returns each entry's hash.
func HashesOf(entries []Hashed) []Hash {
	hashes := make([]Hash, len(entries))
	for i, e := range entries {
		hashes[i] = e.Hash
	}
	return hashes
}

// Compare is the order of every []Hashed. Equal means the same entry.
func Compare(a, b Hashed) int {
	if c := CompareKeys(a, b); c != 0 {
		return c
	}
	return strings.Compare(a.Source, b.Source)
}

// CompareKeys is Compare but for the source. It keeps numeric ids in order.
func CompareKeys(a, b Hashed) int {
	if a.Hash != b.Hash {
		return cmp.Compare(a.Hash, b.Hash)
	}
	return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
}

// Sort sorts entries by an order that agrees with their hashes. Those are spread
// evenly, so dealing the entries out by hash leaves little to compare.
func Sort(entries []Hashed, compare func(a, b Hashed) int) {
	shift := HashBits - min(bits.Len(uint(len(entries)/8)), 16)
	next := make([]int, End>>shift+1)
	for _, e := range entries {
		next[e.Hash>>shift+1]++
	}
	for i := range next[1:] {
		next[i+1] += next[i]
	}
	for _, e := range slices.Clone(entries) {
		entries[next[e.Hash>>shift]] = e
		next[e.Hash>>shift]++
	}
	start := 0
	for _, end := range next {
		slices.SortFunc(entries[start:end], compare)
		start = end
	}
}

// Hasher hashes one list's keys.
//
// A range is hashed by its anchor: the whole bytes that all its addresses start
// with. So those that may cover an address have one hash for each of its bytes.
type Hasher struct {
	// Seed is the list's identity, so that nobody can choose ids that crowd one page.
	Seed uint64
	// Blocks gives neighbouring numeric user ids one hash, and so one bitmap.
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

// Hash returns a key's hash.
func (p Hasher) Hash(k Key) Hash {
	if k.IsRange() {
		return p.Sum(k.Tag(), k.anchor())
	}
	if p.Blocks {
		if n, ok := k.Number(); ok {
			return p.Sum(0, string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), n>>BlockBits)))
		}
	}
	return p.Sum(k.Tag(), string(k[1:]))
}

// Sum returns the hash of a tag and the bytes after it.
func (p Hasher) Sum(tag Tag, rest string) Hash {
	var d xxhash.Digest
	d.ResetWithSeed(p.Seed + uint64(tag))
	_, _ = d.WriteString(rest) // It cannot fail.
	return Hash(d.Sum64() >> (64 - HashBits))
}

// Covering appends the hashes of all entries that may cover k, its own first.
func (p Hasher) Covering(hashes []Hash, k Key, inUse Depths) []Hash {
	hashes = append(hashes, p.Hash(k))
	if k.Kind() != IP {
		return hashes
	}
	tag, anchor := TagRange4, k.anchor()
	if k.Tag() == TagIPv6 || k.Tag() == TagRange6 {
		tag = TagRange6
	}
	for depth := range len(anchor) {
		if inUse&depthBit(tag, depth) != 0 {
			hashes = append(hashes, p.Sum(tag, anchor[:depth]))
		}
	}
	return hashes
}
