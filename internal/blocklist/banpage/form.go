package banpage

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// form is how a page holds a key: sixteen times its tag, plus one of the spellings.
// Most forms make a few numbers of the key, which pack better than its bytes.
type form byte

// The spellings. The numbers are stored.
const (
	plain = iota
	asPrefix
	asDecimal
	asUUID
	asUpperUUID
	asHex
)

const (
	address4 = form(ban.TagIPv4 << 4)
	address6 = form(ban.TagIPv6 << 4)
	range4   = form(ban.TagRange4 << 4)
	range6   = form(ban.TagRange6 << 4)
	prefix4  = range4 + asPrefix
	prefix6  = range6 + asPrefix

	uuidLength = 36
	// Shorter ids may be words that only happen to be hexadecimal.
	shortestHex = 16
)

func (f form) tag() ban.Tag  { return ban.Tag(f >> 4) }
func (f form) spelling() int { return int(f & 15) }
func (f form) isID() bool    { return f.tag() == ban.TagUser || f.tag() == ban.TagDevice }
func (f form) isRange() bool { return f.tag() == ban.TagRange4 || f.tag() == ban.TagRange6 }

// isText reports whether the form keeps an id as bytes, and not as numbers.
func (f form) isText() bool { return f.isID() && (f.spelling() == plain || f.spelling() == asHex) }

// numbers is those of a key. A run is sorted by the first.
type numbers [4]uint64

// width returns how many numbers a key has, and 0 for text or for a form that is unknown.
func (f form) width() int {
	switch {
	case f == address4, f.isID() && f.spelling() == asDecimal:
		return 1
	case f == address6, f == range4, f == prefix4, f.isID() && (f.spelling() == asUUID || f.spelling() == asUpperUUID):
		return 2
	case f == prefix6:
		return 3
	case f == range6:
		return 4
	}
	return 0
}

// split gives zeroed numbers those of a key, and returns its form.
func (n *numbers) split(k ban.Key) form {
	value := bytesOf(string(k[1:]))
	switch k.Tag() {
	case ban.TagIPv4:
		n[0] = uint64(binary.BigEndian.Uint32(value))
		return address4
	case ban.TagIPv6:
		n[0], n[1] = halves(value)
		return address6
	case ban.TagRange4:
		return n.splitRange4(value)
	case ban.TagRange6:
		return n.splitRange6(value)
	}
	var spelling form
	spelling, *n = splitID(string(k[1:]))
	return form(k.Tag()<<4) + spelling
}

func halves(address []byte) (high, low uint64) {
	return binary.BigEndian.Uint64(address), binary.BigEndian.Uint64(address[8:])
}

func (n *numbers) splitRange4(ends []byte) form {
	first, last := uint64(binary.BigEndian.Uint32(ends)), uint64(binary.BigEndian.Uint32(ends[4:]))
	hostBits := uint64(bits.Len64(first ^ last))
	if last-first == ones(hostBits) {
		*n = numbers{first, hostBits}
		return prefix4
	}
	*n = numbers{first, last - first}
	return range4
}

func (n *numbers) splitRange6(ends []byte) form {
	high, low := halves(ends)
	lastHigh, lastLow := halves(ends[16:])
	hostBits := uint64(bits.OnesCount64(high^lastHigh) + bits.OnesCount64(low^lastLow))
	highMask, lowMask := hostMask(hostBits)
	if high&highMask == 0 && low&lowMask == 0 && lastHigh == high|highMask && lastLow == low|lowMask {
		*n = numbers{high, low, hostBits}
		return prefix6
	}
	*n = numbers{high, low, lastHigh - high, lastLow}
	return range6
}

func ones(count uint64) uint64 { return 1<<count - 1 }

func hostMask(hostBits uint64) (high, low uint64) {
	return ones(max(hostBits, 64) - 64), ones(hostBits)
}

// reach returns how far a range's last address lies past its first, in the first number.
func (f form) reach(n numbers) uint64 {
	switch f {
	case prefix4:
		return ones(n[1])
	case range4:
		return n[1]
	case prefix6:
		high, _ := hostMask(n[2])
		return high
	case range6:
		return n[2]
	}
	return 0
}

func splitID(id string) (spelling form, n numbers) {
	if decimal, ok := ban.ParseNumber(id); ok {
		return asDecimal, numbers{decimal}
	}
	if n, ok := parseUUID(id, 'a'); ok {
		return asUUID, n
	}
	if n, ok := parseUUID(id, 'A'); ok {
		return asUpperUUID, n
	}
	if len(id) >= shortestHex && len(id)%2 == 0 && strings.Trim(id, lowerDigits) == "" {
		return asHex, n
	}
	return plain, n
}

const lowerDigits, upperDigits = "0123456789abcdef", "0123456789ABCDEF"

// hyphens has a bit for the position of each in a UUID.
const hyphens uint64 = 1<<8 | 1<<13 | 1<<18 | 1<<23

// parseUUID takes only letters of the same case as ten.
func parseUUID(id string, ten byte) (n numbers, ok bool) {
	if len(id) != uuidLength {
		return n, false
	}
	for i := range uuidLength {
		digit, half := id[i]-'0', &n[i/19]
		switch {
		case hyphens>>i&1 == 1 && id[i] == '-':
			continue
		case hyphens>>i&1 == 1, digit > 9 && id[i]-ten > 5:
			return numbers{}, false
		case digit > 9:
			digit = id[i] - ten + 10
		}
		*half = *half<<4 | uint64(digit)
	}
	return n, true
}

func appendUUID(buf []byte, n numbers, digits string) []byte {
	for i := range uuidLength {
		if hyphens>>i&1 == 1 {
			buf = append(buf, '-')
			continue
		}
		half := &n[i/19]
		buf, *half = append(buf, digits[*half>>60]), *half<<4
	}
	return buf
}

// appendKey is the inverse of split.
func (f form) appendKey(buf []byte, n numbers) []byte {
	buf = append(buf, byte(f.tag()))
	order := binary.BigEndian
	switch {
	case f == address4:
		return order.AppendUint32(buf, uint32(n[0]))
	case f == range4, f == prefix4:
		return order.AppendUint32(order.AppendUint32(buf, uint32(n[0])), uint32(n[0]+f.reach(n)))
	case f.spelling() == asDecimal:
		return strconv.AppendUint(buf, n[0], 10)
	case f.spelling() == asUUID:
		return appendUUID(buf, n, lowerDigits)
	case f.spelling() == asUpperUUID:
		return appendUUID(buf, n, upperDigits)
	}
	buf = order.AppendUint64(order.AppendUint64(buf, n[0]), n[1])
	if f == address6 {
		return buf
	}
	lastLow := n[3]
	if f == prefix6 {
		lastLow = n[1] | ones(n[2])
	}
	return order.AppendUint64(order.AppendUint64(buf, n[0]+f.reach(n)), lastLow)
}

// text returns the bytes that a form that is text keeps of a key.
func (f form) text(k ban.Key) string {
	if f.spelling() != asHex {
		return string(k[1:])
	}
	raw, _ := hex.DecodeString(string(k[1:])) // split has seen that it is hexadecimal.
	return string(raw)
}

// appendTextKey is the inverse of text, whose result it takes in two parts.
func (f form) appendTextKey(buf []byte, prefix, rest string) []byte {
	buf = append(buf, byte(f.tag()))
	if f.spelling() == asHex {
		return hex.AppendEncode(hex.AppendEncode(buf, []byte(prefix)), []byte(rest))
	}
	return append(append(buf, prefix...), rest...)
}
