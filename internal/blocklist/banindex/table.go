package banindex

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// table is a hash table that never changes. Next to a Go map, it has no slack
// from growing by doubling, and a lookup waits for memory only once.
type table[K comparable] []slot[K]

// slot is empty if it has the number of the zero terms, which is 0.
type slot[K comparable] struct {
	key   K
	terms uint32
}

// newTable takes slots with distinct keys.
func newTable[K comparable](filled []slot[K], hash func(K) uint64) table[K] {
	t := make(table[K], len(filled)*10/7+1)
	for _, s := range filled {
		*t.slotOf(s.key, hash(s.key)) = s
	}
	return t
}

var salt = rand.Uint64()

// hashIPv4 is a few instructions, where maphash is three calls.
func hashIPv4(addr uint32) uint64 {
	high, low := bits.Mul64(uint64(addr)^salt, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xbf58476d1ce4e5b9
}

func hashIPv6(addr [16]byte) uint64 { return maphash.Bytes(seed, addr[:]) }

// find returns the number of a key's terms.
func (t table[K]) find(key K, hash uint64) uint32 { return t.slotOf(key, hash).terms }

// slotOf returns the key's slot, or else an empty one.
func (t table[K]) slotOf(key K, hash uint64) *slot[K] {
	i, _ := bits.Mul64(hash, uint64(len(t)))
	for t[i].key != key && t[i].terms != 0 {
		i++
		if i == uint64(len(t)) {
			i = 0
		}
	}
	return &t[i]
}

// all yields the key and the number of the terms of each filled slot.
func (t table[K]) all(yield func(K, uint32) bool) {
	for _, s := range t {
		if s.terms != 0 && !yield(s.key, s.terms) {
			return
		}
	}
}
