package banindex

import (
	"hash/maphash"
	"math/bits"
)

// table is a hash table of IPv6 addresses that never changes. Next to a Go map, it has no
// slack from growing by doubling, and a lookup waits for memory only once.
type table []slot

// slot is empty if it has the number of the zero terms, which is 0.
type slot struct {
	addr  [16]byte
	terms uint32
}

// newTable takes slots with distinct addresses.
func newTable(filled []slot) table {
	t := make(table, len(filled)*10/7+1)
	for _, s := range filled {
		*t.slotOf(s.addr) = s
	}
	return t
}

// slotOf returns the address's slot, or else an empty one.
func (t table) slotOf(addr [16]byte) *slot {
	i, _ := bits.Mul64(maphash.Bytes(seed, addr[:]), uint64(len(t)))
	for t[i].addr != addr && t[i].terms != 0 {
		i++
		if i == uint64(len(t)) {
			i = 0
		}
	}
	return &t[i]
}

// all yields the address and the number of the terms of each filled slot.
func (t table) all(yield func([16]byte, uint32) bool) {
	for _, s := range t {
		if s.terms != 0 && !yield(s.addr, s.terms) {
			return
		}
	}
}
