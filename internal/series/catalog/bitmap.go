package catalog

import (
	"iter"
	"math/bits"
)

const wordBits = 64

// bitmap is a set of refs, or of other small numbers.
type bitmap []uint64

func newBitmap(size int) bitmap { return make(bitmap, (size+wordBits-1)/wordBits) }

func (b bitmap) has(n uint32) bool { return b[n/wordBits]>>(n%wordBits)&1 != 0 }
func (b bitmap) add(n uint32)      { b[n/wordBits] |= 1 << (n % wordBits) }
func (b bitmap) remove(n uint32)   { b[n/wordBits] &^= 1 << (n % wordBits) }

func (b bitmap) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// all yields the members in order. The one just yielded may be removed.
func (b bitmap) all() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(uint32(i*wordBits + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
