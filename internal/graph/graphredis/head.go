package graphredis

import (
	"encoding/binary"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// These match users.lua.
const (
	headFormat             = 2
	headerBytes, copyBytes = 7, 36
	headerMost             = headerBytes + 1 + follow.MaxIDBytes + copyBytes
	sectionBytes           = 9
	shortSectionBytes      = 3
	tokenBytes             = 8
	isCopy, isLoaded       = 1, 2
	isDeep                 = 128
	// sideCount leaves out the followers' side of a private mark.
	sideCount = 2*int(follow.Kinds) - 1
)

// sideOf returns a side's index among a user's. Its stored number is one more.
func sideOf(kind follow.Kind, s follow.Side) int { return 2*int(kind) + int(s) }

// stored is a user as Redis holds them: a head and perhaps a body, or else an entry, or nothing.
type stored struct{ entry, head, body string }

// side is the newest records of one list: its front, and then its part of the body.
type side struct {
	front, part packed
	count       int
	// deep is set if it goes on in pieces.
	deep bool
}

// head is what one look at a user shows. The zero head is that of a user with no edges.
type head struct {
	sides     [sideCount]side
	nextPiece uint32
	copy      CopyState
	// mending is set if a verification may have yet to restore some records.
	mending bool
}

// CopyState is how a user's copy stands. The zero CopyState is of none.
type CopyState struct {
	// current is set for one of the present epoch, and loaded once that is no placeholder.
	exists, current, loaded bool
	// Version is the user's that it shows, and Wanted one that it must reach first.
	Version, Wanted int64
	// Used is roughly when it was last read, in Unix seconds.
	Used int64
	// followers counts those that the copy does not hold too.
	followers int
}

// Current reports whether it is of the present epoch, if only a placeholder.
func (c CopyState) Current() bool { return c.current }

// Reaches returns the version below which it will never be read.
func (c CopyState) Reaches() int64 {
	if c.loaded {
		return c.Version
	}
	return c.Wanted
}

// Loaded reports whether it is current and whole.
func (c CopyState) Loaded() bool { return c.loaded }

// Readable reports whether it also has all that has been published.
func (c CopyState) Readable() bool { return c.loaded && c.Version >= c.Wanted }

func bigEndian(text string) (n int64) {
	for i := range len(text) {
		n = n<<8 | int64(text[i])
	}
	return n
}

func appendBigEndian(buf []byte, n int64, size int) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(buf, all[8-size:]...)
}

// appendSized appends text behind its length.
func appendSized[T ~string](buf []byte, text T) []byte {
	return append(append(buf, byte(len(text))), text...)
}

// parseHeader reads the start of a head, given its shard's marker. It returns no user if it cannot.
func (g *Graph) parseHeader(text, marker string) (u follow.User, c CopyState, sections string) {
	if len(text) < headerBytes || text[0] != headFormat {
		return "", c, ""
	}
	u, fields := follow.ReadUser(text[headerBytes:])
	flags := text[1]
	switch {
	case len(u) != int(text[headerBytes-1]), (flags != 0) != g.holdsCopies(), flags != 0 && len(fields) < copyBytes:
		return "", c, ""
	case flags == 0:
		return u, c, fields
	}
	c = CopyState{
		exists: true, current: strings.HasPrefix(marker[len(g.mark):], fields[:tokenBytes]),
		Version: bigEndian(fields[16:22]), Wanted: bigEndian(fields[22:28]),
		Used: bigEndian(fields[28:32]), followers: int(bigEndian(fields[32:36])),
	}
	c.loaded = flags&isLoaded != 0 && c.current
	return u, c, fields[copyBytes:]
}

// parseEntry reads the sections of an entry, and reports whether it could.
func (h *head) parseEntry(sections string) bool {
	for last := 0; sections != ""; {
		if len(sections) < shortSectionBytes {
			return false
		}
		number, end := int(sections[0]), shortSectionBytes+int(sections[2])
		if number <= last || number > sideCount || end > len(sections) {
			return false
		}
		h.sides[number-1] = side{front: packed(sections[shortSectionBytes:end]), count: int(sections[1])}
		last, sections = number, sections[end:]
	}
	return true
}

// parseSections reads those of a head. If they do not fit the body, the sides have no parts.
func (h *head) parseSections(sections, body string) (readable, fits bool) {
	var sizes [sideCount]int
	total := 0
	for last := 0; sections != ""; {
		if len(sections) < sectionBytes {
			return false, false
		}
		number, end := int(sections[0]&^isDeep), sectionBytes+int(bigEndian(sections[7:9]))
		if number <= last || number > sideCount || end > len(sections) {
			return false, false
		}
		h.sides[number-1] = side{front: packed(sections[sectionBytes:end]), count: int(bigEndian(sections[1:5])), deep: sections[0] >= isDeep}
		sizes[number-1] = int(bigEndian(sections[5:7]))
		last, sections, total = number, sections[end:], total+sizes[number-1]
	}
	if total != len(body) && total > 0 {
		return true, false
	}
	for i, size := range sizes {
		h.sides[i].part, body = packed(body[:size]), body[size:]
	}
	return true, true
}

// parseHead checks all but the records, which are checked as they are read.
func (g *Graph) parseHead(u follow.User, s stored, marker string) (h head, err error) {
	h.nextPiece, h.mending = 1, g.isMending(u, marker)
	switch {
	case s.head == "" && s.entry == "":
		return h, nil
	case s.head == "":
		if len(s.entry) == len(u) || !h.parseEntry(s.entry[len(u):]) {
			return head{}, g.misread(u, s, head{})
		}
	case s.head[0] > headFormat && s.head[0] < ' ':
		return h, fault.Damagedf("graph %s has user %s in format %d, which this version cannot read; upgrade Redoubt", g.Name, u, s.head[0])
	default:
		owner, state, sections := g.parseHeader(s.head, marker)
		readable, fits := h.parseSections(sections, s.body)
		if owner != u || !readable {
			return head{}, g.misread(u, s, head{})
		}
		h.copy, h.nextPiece = state, uint32(bigEndian(s.head[2:6]))
		if !fits {
			return head{}, g.misread(u, s, h)
		}
	}
	for _, side := range h.sides {
		// A record has from two bytes to one more than it has when whole.
		if bytes := len(side.front) + len(side.part); bytes > side.count*(recordMost+1) || !side.deep && bytes < 2*side.count {
			return head{}, g.misread(u, s, h)
		}
	}
	return h, nil
}

// both returns the two sides of a kind.
func (h *head) both(kind follow.Kind) (sides [2]side) {
	copy(sides[:], h.sides[sideOf(kind, follow.Following):])
	return sides
}

// partial reports whether it is of a copy that lacks the oldest followers.
func (h *head) partial() bool {
	return h.copy.loaded && h.sides[follow.Followers].count < h.copy.followers
}

// older returns up to so many of the records that are older than one, and whether those
// are well formed. If they are all that the side has, their number must be its count.
func (s side) older(before follow.Record, wanted int) (records follow.List, n int, valid bool) {
	buf := make([]byte, 0, 2048) // This stays on the stack, and is enough for a page.
	if bytes := len(s.front) + len(s.part); wanted > 200 && bytes > 1024 {
		buf = make([]byte, 0, bytes+bytes/2)
	}
	buf, n, valid = s.front.unpack(buf, before, wanted)
	buf, more, partValid := s.part.unpack(buf, before, wanted-n)
	n += more
	miscounted := n > s.count || before == follow.Newest && n < wanted && n < s.count && !s.deep
	return follow.List(buf), n, valid && partValid && !miscounted
}
