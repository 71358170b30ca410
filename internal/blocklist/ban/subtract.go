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

// Ranges returns the set's addresses as keys, in order and apart.
func (s Set) Ranges() []Key {
	keys := make([]Key, len(s.addresses))
	for i, r := range s.addresses {
		keys[i] = RangeKey(r.From(), r.To())
	}
	return keys
}

// Overlaps reports whether any of a key is in the set.
func (s Set) Overlaps(key Key) bool {
	if key.Kind() != IP {
		return s.ids[key]
	}
	return len(s.addresses) > 0 && len(overlapping(s.addresses, key.Range())) > 0
}

// Subtract reports whether any of a key is in the set, and if so returns the rest of it as CIDRs.
func (s Set) Subtract(key Key) (rest []Key, cut bool) {
	cut = s.Overlaps(key)
	if cut && key.Kind() == IP {
		rest = s.Outside(key)
	}
	return rest, cut
}

// Outside returns, as CIDRs, those of an IP key's addresses that are not in the set.
func (s Set) Outside(key Key) (rest []Key) {
	var b netipx.IPSetBuilder
	b.AddRange(key.Range())
	for _, hole := range overlapping(s.addresses, key.Range()) {
		b.RemoveRange(hole)
	}
	for _, prefix := range setOf(&b).Prefixes() {
		// In an IPv6 range these stand for no address, but on their own they would be IPv4.
		if !prefix.Addr().Is4In6() {
			rest = append(rest, PrefixKey(prefix))
		}
	}
	return rest
}
