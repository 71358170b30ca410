package ban

import "go4.org/netipx"

// Set is all the values that some keys name.
type Set struct {
	addresses []netipx.IPRange
	ids       map[Key]bool
}

// NewSet returns what the keys name together.
func NewSet(keys []Key) Set {
	s := Set{ids: map[Key]bool{}}
	var b netipx.IPSetBuilder
	for _, key := range keys {
		if key.Kind() == IP {
			b.AddRange(key.Range())
		} else {
			s.ids[key] = true
		}
	}
	s.addresses = setOf(&b).Ranges()
	return s
}

// Subtract reports whether any of a key is in the set, and if so returns the rest of it as CIDRs.
func (s Set) Subtract(key Key) (rest []Key, cut bool) {
	if key.Kind() != IP {
		return nil, s.ids[key]
	}
	holes := overlapping(s.addresses, key.Range())
	if len(holes) == 0 {
		return nil, false
	}
	var b netipx.IPSetBuilder
	b.AddRange(key.Range())
	for _, hole := range holes {
		b.RemoveRange(hole)
	}
	for _, prefix := range setOf(&b).Prefixes() {
		// In an IPv6 range these stand for no address, but on their own they would be IPv4.
		if !prefix.Addr().Is4In6() {
			rest = append(rest, PrefixKey(prefix))
		}
	}
	return rest, true
}
