package banindex

import (
	"hash/maphash"
	"math/bits"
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
func newTable[K comparable](filled []slot[K]) table[K] {
	t := make(table[K], len(filled)*3/2+1)
	for _, s := range filled {
		*t.find(s.key) = s
	}
	return t
}

// find returns the key's slot, or else an empty one.
func (t table[K]) find(key K) *slot[K] {
	i, _ := bits.Mul64(maphash.Comparable(seed, key), uint64(len(t)))
	for t[i].terms != 0 && t[i].key != key {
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
