// Package ban is what a blocklist's entries are and how they decide, whichever
// store holds them.
package ban

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Kind is what a value names.
type Kind string

const (
	IP     Kind = "ip"
	User   Kind = "user"
	Device Kind = "device"
)

// Kinds lists them all.
var Kinds = []Kind{IP, User, Device}

// Check refuses a kind that is none of them.
func (k Kind) Check() error {
	if !slices.Contains(Kinds, k) {
		return fault.Invalidf("%.40q is not a kind; use ip, user or device", k)
	}
	return nil
}

// MaxValueBytes bounds a user or a device.
const MaxValueBytes = 256

// Key is a kind and a value in their one binary spelling: a [Tag], then the
// address, the first and last address of a range, or the id's bytes.
type Key string

// Tag is a key's first byte. The numbers are stored.
type Tag byte

const (
	TagIPv4 Tag = 1 + iota
	TagIPv6
	TagRange4
	TagRange6
	TagUser
	TagDevice
)

// Width returns how many bytes follow the tag, or 0 if that varies.
func (t Tag) Width() int {
	switch t {
	case TagIPv4:
		return 4
	case TagRange4:
		return 8
	case TagIPv6:
		return 16
	case TagRange6:
		return 32
	}
	return 0
}

// ParseKey reads a value of the given kind. Users and devices are exact bytes.
func ParseKey(kind Kind, value string) (Key, error) {
	switch {
	case kind == IP:
		return parseAddresses(value)
	case kind != User && kind != Device:
		return "", kind.Check()
	case value == "":
		return "", fault.Invalidf("the %s is empty; give its id", kind)
	case len(value) > MaxValueBytes:
		return "", fault.Invalidf("%s %.40q… has %d bytes, and the limit is %d; use a hash of it", kind, value, len(value), MaxValueBytes)
	case kind == User:
		return Key(string(rune(TagUser)) + value), nil
	}
	return Key(string(rune(TagDevice)) + value), nil
}

// AppendAddress appends the key of a valid address, less any zone or IPv4 mapping.
func AppendAddress(buf []byte, addr netip.Addr) []byte {
	addr = addr.Unmap()
	if addr.Is4() {
		return appendBits(append(buf, byte(TagIPv4)), addr)
	}
	return appendBits(append(buf, byte(TagIPv6)), addr)
}

func appendBits(buf []byte, addr netip.Addr) []byte {
	bits := addr.As16()
	return append(buf, bits[16-addr.BitLen()/8:]...)
}

// RangeKey returns the key of the addresses from first to last, which are in
// order and of one family.
func RangeKey(first, last netip.Addr) Key {
	buf, tag := make([]byte, 0, 33), TagRange6
	if first == last {
		return Key(AppendAddress(buf, first))
	}
	if first.Is4() {
		tag = TagRange4
	}
	return Key(appendBits(appendBits(append(buf, byte(tag)), first), last))
}

// Tag returns the key's first byte.
func (k Key) Tag() Tag { return Tag(k[0]) }

// Valid reports whether k is a key that ParseKey can return.
func (k Key) Valid() bool {
	switch {
	case len(k) < 2 || k.Tag() < TagIPv4 || k.Tag() > TagDevice:
		return false
	case k.Kind() != IP:
		return len(k) <= 1+MaxValueBytes
	case len(k) != 1+k.Tag().Width():
		return false
	}
	first, last := k.ends()
	return first < last || !k.IsRange()
}

// Kind returns what the key names.
func (k Key) Kind() Kind {
	switch k.Tag() {
	case TagUser:
		return User
	case TagDevice:
		return Device
	}
	return IP
}

// IsRange reports whether the key is several addresses.
func (k Key) IsRange() bool { return k.Tag() == TagRange4 || k.Tag() == TagRange6 }

// ends returns the bytes of an IP key's first and last address.
func (k Key) ends() (first, last string) {
	if bits := string(k[1:]); k.IsRange() {
		return bits[:len(bits)/2], bits[len(bits)/2:]
	}
	return string(k[1:]), string(k[1:])
}

// Bounds returns an IP key's first and last address.
func (k Key) Bounds() (first, last netip.Addr) {
	from, to := k.ends()
	first, _ = netip.AddrFromSlice([]byte(from))
	last, _ = netip.AddrFromSlice([]byte(to))
	return first, last
}

// IPv4 returns the address of a key whose tag is TagIPv4.
func (k Key) IPv4() uint32 { return binary.BigEndian.Uint32([]byte(k[1:5])) }

// Covers reports whether all that other names is within k.
func (k Key) Covers(other Key) bool {
	if !k.IsRange() || other.Kind() != IP {
		return k == other
	}
	first, last := k.ends()
	from, to := other.ends()
	return len(from) == len(first) && first <= from && to <= last
}

// Overlaps reports whether two IP keys share an address.
func (k Key) Overlaps(other Key) bool {
	first, last := k.ends()
	from, to := other.ends()
	return len(from) == len(first) && first <= to && from <= last
}

// Number returns a user's id as a number, if the id is exactly how that number
// is spelled in decimal. So "007" is not user 7.
func (k Key) Number() (uint64, bool) {
	if k.Tag() != TagUser {
		return 0, false
	}
	return ParseNumber(string(k[1:]))
}

// ParseNumber is [Key.Number] for a bare id. It does not allocate.
func ParseNumber(id string) (n uint64, ok bool) {
	const largest = "18446744073709551615"
	if id == "" || len(id) > 1 && id[0] == '0' || len(id) > len(largest) || len(id) == len(largest) && id > largest {
		return 0, false
	}
	for i := range len(id) {
		if id[i] < '0' || id[i] > '9' {
			return 0, false
		}
		n = n*10 + uint64(id[i]-'0')
	}
	return n, true
}

// NumberKey is the inverse of [Key.Number].
func NumberKey(n uint64) Key {
	return Key(strconv.AppendUint(append(make([]byte, 0, 21), byte(TagUser)), n, 10))
}
