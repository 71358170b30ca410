package ban

import (
	"net/netip"
	"regexp"
	"strings"

	"go4.org/netipx"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Value returns the text that ParseKey reads back: an id, an address, a CIDR
// where the range is one, and else FIRST-LAST.
func (k Key) Value() string {
	if k.Kind() != IP {
		return string(k[1:])
	}
	first, last := k.Bounds()
	if first == last {
		return first.String()
	}
	span := netipx.IPRangeFrom(first, last)
	if prefix, ok := span.Prefix(); ok {
		return prefix.String()
	}
	return span.String()
}

// PrefixKey returns the key of a valid prefix's addresses.
func PrefixKey(prefix netip.Prefix) Key {
	first, last := prefix.Masked().Addr(), netipx.PrefixLastIP(prefix)
	if first.Is4In6() && last.Is4In6() {
		first, last = first.Unmap(), last.Unmap()
	}
	return RangeKey(first, last)
}

func parseAddresses(text string) (Key, error) {
	if from, to, ok := strings.Cut(text, "-"); ok {
		first, ok1 := parseAddress(from)
		last, ok2 := parseAddress(to)
		first, last = first.Unmap(), last.Unmap()
		switch {
		case !ok1 || !ok2:
			return "", notAnAddress(text)
		case first.BitLen() != last.BitLen():
			return "", fault.Invalidf("range %.100q mixes IPv4 and IPv6; give two ranges", text)
		case last.Less(first):
			return "", fault.Invalidf("range %.100q is reversed; put the lower address first", text)
		}
		return RangeKey(first, last), nil
	}
	host, length, isPrefix := strings.Cut(text, "/")
	addr, ok := parseAddress(host)
	if !ok {
		return "", notAnAddress(text)
	}
	if !isPrefix {
		return Key(AppendAddress(make([]byte, 0, 17), addr)), nil
	}
	bits, ok := ParseNumber(strings.TrimSpace(length))
	if !ok || bits > uint64(addr.BitLen()) {
		return "", fault.Invalidf("%.100q has a bad prefix length; use a number from 0 to %d", text, addr.BitLen())
	}
	return PrefixKey(netip.PrefixFrom(addr, int(bits))), nil
}

// nearIPv4 matches four numbers or stars with nothing but numbers after them, and fewer with a prefix length or a star.
var nearIPv4 = regexp.MustCompile(`^\d+((\.(\d+|\*)){3}[\d\s.,:/*\p{Pd}]*|(\.\d+){1,2}(/\d+|(\.\*)+))$`)

// MeantAsAddresses reports whether text is an address or a range, or a failed try at one
// such as 192.0.2.70-80. The start of an address, such as 192.0.2., is neither.
func MeantAsAddresses(text string) bool {
	first := text
	if end := strings.IndexAny(text, "-/"); end >= 0 {
		first = text[:end]
	}
	_, ok := parseAddress(first)
	return ok || nearIPv4.MatchString(strings.TrimSpace(text))
}

// parseAddress reads padded IPv4 addresses as decimal, as lists of ranges mean
// them. It refuses a zone, which has a meaning on one machine only.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	addr, err := netip.ParseAddr(text)
	if err != nil && len(text) <= len("000.000.000.000") {
		octets := strings.Split(text, ".")
		for i, octet := range octets {
			if len(octet) == 2 || len(octet) == 3 {
				octets[i] = strings.TrimLeft(octet[:len(octet)-1], "0") + octet[len(octet)-1:]
			}
		}
		addr, err = netip.ParseAddr(strings.Join(octets, "."))
	}
	return addr, err == nil && addr.Zone() == ""
}

func notAnAddress(text string) error {
	return fault.Invalidf("%.100q is not an address, a CIDR or a range; write it as 192.0.2.1, 2001:db8::/32 or 192.0.2.1-192.0.2.9", text)
}
