package banindex

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// addresses is a hash table of IPv4 addresses, each with the number of its terms. It never changes.
// A million take 3 to 4 MB, which stays in the processor's cache, and a lookup waits for memory once.
//
// No two addresses have the same hash, and a bucket has a short run of hashes. So the low bits of a
// hash, its tag, are all that a bucket need keep of an address. The few addresses that find
// their bucket full go in a smaller table behind this one.
type addresses struct {
	// Each word is cut into lanes, which are filled from the lowest. A lane is zero, or has a tag
	// and above that a number less base.
	buckets  [][2]uint64
	overflow *addresses

	salt, base               uint32
	lanes, laneBits, tagBits uint8
	// ones has the lowest bit of each lane, and tags has the bits of all their tags.
	ones, tags, numberMask uint64
}

type address struct{ addr, terms uint32 }

// newAddresses takes each address once, and spoils the slice.
func newAddresses(all []address) *addresses {
	all = slices.DeleteFunc(all, func(a address) bool { return a.terms == 0 })
	t, most := &addresses{salt: rand.Uint32(), base: math.MaxUint32}, uint32(0)
	for _, a := range all {
		t.base, most = min(t.base, a.terms-1), max(most, a.terms)
	}
	t.layOut(len(all), bits.Len32(most-t.base))
	filled, rest := make([]uint8, len(t.buckets)), all[:0]
	for _, a := range all {
		i, tag := t.place(a.addr)
		if filled[i] == 2*t.lanes {
			rest = append(rest, a)
			continue
		}
		t.buckets[i][filled[i]%2] |= (uint64(a.terms-t.base)<<t.tagBits | tag) << (filled[i] / 2 * t.laneBits)
		filled[i]++
	}
	if len(rest) > 0 {
		t.overflow = newAddresses(rest)
	}
	return t
}

// layOut cuts a word into as many lanes as it can, and makes a third more lanes than addresses.
func (t *addresses) layOut(count, numberBits int) {
	var buckets int
	for t.lanes = 4; ; t.lanes-- {
		buckets = count*4/3/int(2*t.lanes) + 2
		t.laneBits, t.tagBits = 64/t.lanes, uint8(33-bits.Len(uint(buckets)))
		if int(t.tagBits)+numberBits <= int(t.laneBits) {
			break
		}
	}
	for lane := range t.lanes {
		t.ones |= 1 << (lane * t.laneBits)
	}
	t.buckets, t.tags, t.numberMask = make([][2]uint64, buckets), t.ones<<t.tagBits-t.ones, 1<<numberBits-1
}

// Each factor times its inverse is 1, in 32 bits.
const (
	factor1, inverse1 = 0x9e3779b1, 0x0e8b2f51
	factor2, inverse2 = 0x85ebca6b, 0xa5cb9243
)

func (t *addresses) place(addr uint32) (bucket, tag uint64) {
	h := (addr ^ t.salt) * factor1
	h = (h ^ h>>16) * factor2
	return uint64(h) * uint64(len(t.buckets)) >> 32, uint64(h) & t.tagMask()
}

// addressAt is the inverse of place.
func (t *addresses) addressAt(bucket, tag uint64) uint32 {
	count := uint64(len(t.buckets))
	first := (bucket<<32 + count - 1) / count
	h := uint32(first+(tag-first)&t.tagMask()) * inverse2
	return (h^h>>16)*inverse1 ^ t.salt
}

func (t *addresses) tagMask() uint64 { return 1<<(t.tagBits%64) - 1 }

// find returns 0 for an address that is absent.
func (t *addresses) find(addr uint32) (terms uint32) {
	for ; t != nil; t = t.overflow {
		i, tag := t.place(addr)
		b := &t.buckets[i]
		if n := max(t.numberIn(b[0], tag), t.numberIn(b[1], tag)); n != 0 {
			return t.base + n
		}
		if full := b[1]>>((t.lanes-1)*t.laneBits) != 0; !full {
			break
		}
	}
	return 0
}

// numberIn returns the number in the lowest lane that has a tag, or 0. It compares all lanes at
// once, since a wrong guess at a branch would cost more than the rest of a check.
func (t *addresses) numberIn(word, tag uint64) uint32 {
	// The sum carries into the number of each lane whose tag differs.
	differs := (word^tag*t.ones)&t.tags + t.tags
	return uint32(word >> bits.TrailingZeros64((t.tags+t.ones)&^differs) & t.numberMask)
}

func (t *addresses) all(yield func(addr, terms uint32) bool) {
	for ; t != nil; t = t.overflow {
		for i, b := range t.buckets {
			for _, word := range b {
				for ; word != 0; word >>= t.laneBits {
					if !yield(t.addressAt(uint64(i), word&t.tagMask()), t.base+uint32(word>>t.tagBits&t.numberMask)) {
						return
					}
				}
			}
		}
	}
}
