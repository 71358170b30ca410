// Package follow is what a graph's users and edges are, whichever store holds them.
package follow

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// MaxIDBytes bounds an id.
const MaxIDBytes = 64

// User is an id in its packed form, whose first byte tells its length. Numbers
// sort by value, before all other ids.
type User string

// The first bytes. Below wideNumber it counts the bytes of a number that follow.
const (
	// From here it is 7 more than the top byte of a 63-bit number, which so needs only 8 bytes.
	wideNumber = 8
	fullNumber = 135
	packedUUID = 136
	// Above packedUUID it exceeds that by the length of the text.
)

// UserBytes returns the length of the User that starts with a byte.
func UserBytes(first byte) int {
	switch {
	case first < wideNumber:
		return 1 + int(first)
	case first < fullNumber:
		return 8
	case first == fullNumber:
		return 9
	case first == packedUUID:
		return 17
	}
	return 1 + int(first-packedUUID)
}

// CutUser returns the user at the start of some bytes, and what follows.
func CutUser(packed string) (first, rest User) {
	size := UserBytes(packed[0])
	return User(packed[:size]), User(packed[size:])
}

// ReadUser is CutUser for bytes that may be damaged. It returns "" if they start with no user.
func ReadUser(text string) (u User, rest string) {
	if text == "" || text[0] > packedUUID+MaxIDBytes || UserBytes(text[0]) > len(text) {
		return "", text
	}
	size := UserBytes(text[0])
	return User(text[:size]), text[size:]
}

// ParseUser packs an id. Ids are exact text: 7, 007 and Ada, ada are four users.
func ParseUser(id string) (User, error) {
	if id != "" && id[0] >= '1' && id[0] <= '9' || id == "0" {
		if n, err := strconv.ParseUint(id, 10, 64); err == nil {
			return numbered(n), nil
		}
	}
	switch {
	case id == "":
		return "", fault.Invalidf("a user's id is empty; give a number or a name")
	case len(id) > MaxIDBytes:
		return "", fault.Invalidf("the id %.40q… has %d bytes, and the limit is %d; use a shorter one, such as its hash", id, len(id), MaxIDBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || strings.TrimSpace(id) != id:
		return "", fault.Invalidf("the id %q is not plain UTF-8 text; take out control characters, and spaces at its ends", id)
	}
	if len(id) == 36 {
		if u, err := uuid.Parse(id); err == nil && u.String() == id {
			return User(append([]byte{packedUUID}, u[:]...)), nil
		}
	}
	return User(append([]byte{packedUUID + byte(len(id))}, id...)), nil
}

func numbered(n uint64) User {
	var buf [9]byte
	binary.BigEndian.PutUint64(buf[1:], n)
	switch size := (bits.Len64(n) + 7) / 8; {
	case size < 8:
		buf[8-size] = byte(size)
		return User(buf[8-size:])
	case buf[1] < 0x80:
		buf[1] += wideNumber - 1
		return User(buf[1:])
	}
	buf[0] = fullNumber
	return User(buf[:])
}

// String returns the id as it was given.
func (u User) String() string {
	if u[0] > packedUUID {
		return string(u[1:])
	}
	return string(u.AppendID(make([]byte, 0, MaxIDBytes)))
}

// AppendID appends what String returns.
func (u User) AppendID(buf []byte) []byte {
	var n uint64
	switch first := u[0]; {
	case first > packedUUID:
		return append(buf, u[1:]...)
	case first == packedUUID:
		return append(buf, uuid.UUID([]byte(u[1:])).String()...)
	case first >= wideNumber && first < fullNumber:
		n = uint64(first - (wideNumber - 1))
	}
	for i := 1; i < len(u); i++ {
		n = n<<8 | uint64(u[i])
	}
	return strconv.AppendUint(buf, n, 10)
}
