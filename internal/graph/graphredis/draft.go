package graphredis

import (
	"encoding/binary"
	"math/bits"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// These match store.lua and pieces.lua.
const (
	entryMost, bodyLeast = 255, 1024
	stringOverhead       = 6
	nearMost, nearKept   = 6144, 3072
	pieceMost            = 32762
	// oldest is the bound of a side's last piece.
	oldest follow.Record = "\x00\x00\x00\x00\x00"
)

// draft is a user whom Go is about to store. It is a head with its lists unpacked.
type draft struct {
	user  follow.User
	sides [sideCount]draftSide
	// nextPiece is at least 1.
	nextPiece uint32
	// flags and copyFields are set in a copy.
	flags      byte
	copyFields []byte
}

type draftSide struct {
	list  follow.List
	count int
	deep  bool
}

// draft leaves out a side's records if they are malformed or out of order, and corrects
// the counts that it can see to be wrong. sound is set if it did neither.
func (h *head) draft(u follow.User) (d draft, sound bool) {
	d, sound = draft{user: u, nextPiece: max(h.nextPiece, 1)}, true
	for i := range h.sides {
		s := &h.sides[i]
		if *s == (side{}) {
			continue
		}
		list, n, valid := (s.front + s.part).list()
		if !valid {
			list, n = "", 0
		}
		d.sides[i] = draftSide{list, n, s.deep}
		if s.deep {
			d.sides[i].count = max(s.count, n+1) // A verification counts the rest.
		}
		sound = sound && valid && d.sides[i].count == s.count
	}
	return d, sound
}

// piece is older records, and their member in the directory.
type piece struct {
	member  string
	records packed
}

// bound returns the least record that the piece may hold.
func (p piece) bound() follow.Record { return follow.Record(p.member[1:max(len(p.member)-4, 1)]) }

func (p piece) number() uint32 { return uint32(bigEndian(p.member[max(len(p.member)-4, 0):])) }

// below returns its records, if it has some, in order from below one down to its bound.
// A walk through any others could go round for ever.
func (p piece) below(above follow.Record) (_ follow.List, fits bool) {
	list, n, valid := p.records.list()
	if n == 0 || !valid {
		return "", false
	}
	first, _ := list.Next()
	return list, first < above && list.Last() >= p.bound()
}

// spill moves what is too much for a head and a body into new pieces. Those of a side that is
// deep already are to come before the pieces that it has.
func (d *draft) spill() (pieces []piece) {
	for i := range d.sides {
		s := &d.sides[i]
		if len(s.list) < nearMost/2 {
			continue // Packing cannot double it.
		} else if _, over := packSome(s.list, nearMost); over == "" {
			continue
		}
		_, rest := packSome(s.list, nearKept)
		s.list = s.list[:len(s.list)-len(rest)]
		for rest != "" {
			records, older := packSome(rest, pieceMost-recordMost-1)
			bound := oldest
			if older != "" || s.deep {
				bound = rest[:len(rest)-len(older)].Last()
			}
			member := binary.BigEndian.AppendUint32(append([]byte{byte(i + 1)}, bound...), d.nextPiece)
			pieces, rest = append(pieces, piece{string(member), records}), older
			d.nextPiece++
		}
		s.deep = true
	}
	return pieces
}

// sizeClass returns the most bytes that a string can have in the allocator's size at or below its own.
func sizeClass(bytes int) int {
	step := 1 << (bits.Len(uint(bytes+stringOverhead)) - 3)
	return bytes - (bytes+stringOverhead)%step
}

// encode returns the user in the form that suits their size. With a head, the entry is the user alone.
func (d *draft) encode() stored {
	var fronts, parts [sideCount]packed
	total, sides, small := 0, 0, d.flags == 0
	for i := range d.sides {
		s := &d.sides[i]
		if s.list != "" {
			fronts[i] = pack(s.list)
			total, sides = total+len(fronts[i]), sides+1
		}
		small = small && !s.deep && s.count <= entryMost
	}
	if small && len(d.user)+sides*shortSectionBytes+total <= entryMost {
		return stored{entry: d.entry(&fronts)}
	}
	head := appendSized(binary.BigEndian.AppendUint32([]byte{headFormat, d.flags}, d.nextPiece), d.user)
	head = append(head, d.copyFields...)
	var body []byte
	for i, s := range d.sides {
		if total >= bodyLeast && s.list != "" {
			// Packing the rest anew may add a few bytes.
			over := total - sizeClass(total-8*sides)
			front, rest := packSome(s.list, len(fronts[i])*over/total+8)
			fronts[i], parts[i] = front, pack(rest)
		}
		if s.list != "" || s.deep {
			head = binary.BigEndian.AppendUint32(append(head, byte(i+1)+isDeep*bit(s.deep)), uint32(s.count))
			head = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(head, uint16(len(parts[i]))), uint16(len(fronts[i])))
			head, body = append(head, fronts[i]...), append(body, parts[i]...)
		}
	}
	return stored{string(d.user), string(head), string(body)}
}

func (d *draft) entry(fronts *[sideCount]packed) string {
	entry := append(make([]byte, 0, entryMost), d.user...)
	for i, front := range fronts {
		if front != "" {
			entry = appendSized(append(entry, byte(i+1), byte(d.sides[i].count)), front)
		}
	}
	if len(entry) == len(d.user) {
		return ""
	}
	return string(entry)
}
