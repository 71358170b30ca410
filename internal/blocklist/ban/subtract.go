package ban

import "go4.org/netipx"

// Allowed is all that some allowances let in.
type Allowed struct {
	addresses []netipx.IPRange
	ids       map[Key]bool
}

// NewAllowed returns what the keys name together.
func NewAllowed(keys []Key) Allowed {
	a := Allowed{ids: map[Key]bool{}}
	var b netipx.IPSetBuilder
	for _, key := range keys {
		if key.Kind() == IP {
			b.AddRange(key.Range())
		} else {
			a.ids[key] = true
		}
	}
	a.addresses = setOf(&b).Ranges()
	return a
}

// Subtract reports whether any of a key is allowed, and if so returns the rest of it as CIDRs.
func (a Allowed) Subtract(key Key) (rest []Key, cut bool) {
	if key.Kind() != IP {
		return nil, a.ids[key]
	}
	holes := overlapping(a.addresses, key.Range())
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
