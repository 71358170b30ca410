package graphredis

import (
	"encoding/binary"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// These match users.lua and store.lua.
const (
	headFormat             = 1
	headerBytes, copyBytes = 19, 36
	shortBytes, isShort    = 3, 128
	tokenBytes             = 8
	isCopy, isLoaded       = 4, 8
	headMost, headKept     = 6144, 3072
	pieceMost              = 32762
	// oldest is the bound of a side's last piece.
	oldest follow.Record = "\x00\x00\x00\x00\x00"
)

// head is a user's first key. The zero head is that of a user with no edges.
type head struct {
	counts follow.Counts
	lists  [2]follow.List
	// deep is set for a side that goes on in pieces.
	deep [2]bool
	copy CopyState
}

// CopyState is how a user's copy stands. The zero CopyState is of none.
type CopyState struct {
	// current is set for one of the present epoch, and loaded once that is no placeholder.
	exists, current, loaded bool
	// Version is the user's that it shows, and Wanted one that it must reach first.
	Version, Wanted int64
	// Used is roughly when it was last read, in Unix seconds.
	Used int64
	// held is how many followers it has.
	held int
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

// parseCopyState reads the start of a head, given its shard's marker.
func (g *Graph) parseCopyState(stored, marker string) CopyState {
	if len(stored) < headerBytes+copyBytes || stored[0] != headFormat || stored[1]&isCopy == 0 {
		return CopyState{}
	}
	fields := stored[headerBytes:]
	c := CopyState{
		exists: true, current: strings.HasPrefix(marker[len(g.mark):], fields[:tokenBytes]),
		Version: bigEndian(fields[16:22]), Wanted: bigEndian(fields[22:28]),
		Used: bigEndian(fields[28:32]), held: int(bigEndian(fields[32:36])),
	}
	c.loaded = stored[1]&isLoaded != 0 && c.current
	return c
}

// splitHead reads a head's header, in either form, and finds its lists.
func splitHead(stored string) (h head, ok bool) {
	if len(stored) >= shortBytes && stored[0] >= isShort {
		records, split := follow.List(stored[shortBytes:]), int(stored[2])
		if split > len(records) {
			return h, false
		}
		return head{counts: follow.Counts{int(stored[0] - isShort), int(stored[1])}, lists: [2]follow.List{records[:split], records[split:]}}, true
	} else if len(stored) < headerBytes || stored[0] != headFormat {
		return h, false
	}
	from, to, followersFrom := bigEndian(stored[2:4]), bigEndian(stored[4:6]), bigEndian(stored[6:8])
	if from < headerBytes || from > to || to > followersFrom || followersFrom > int64(len(stored)) {
		return h, false
	}
	return head{
		counts: follow.Counts{int(bigEndian(stored[8:11])), int(bigEndian(stored[11:15]))},
		lists:  [2]follow.List{follow.List(stored[from:to]), follow.List(stored[followersFrom:])},
		deep:   [2]bool{stored[1]&1 != 0, stored[1]&2 != 0},
	}, true
}

func (g *Graph) parseHead(u follow.User, stored, marker string) (head, error) {
	h, ok := splitHead(stored)
	switch {
	case stored == "":
		return h, nil
	case stored[0] > headFormat && stored[0] < ' ':
		return h, fault.Damagedf("graph %s has user %s in format %d, which this version cannot read; upgrade Redoubt", g.Name, u, stored[0])
	case !ok:
		return h, g.damage(u, "head", stored)
	}
	h.copy = g.parseCopyState(stored, marker)
	for side, list := range h.lists {
		held := h.counts[side]
		if h.copy.exists && follow.Side(side) == follow.Followers {
			held = h.copy.held
		}
		if n, valid := list.Count(); !valid {
			return head{}, g.damage(u, "head", stored)
		} else if n > held || n < held && !h.deep[side] {
			if h.deep[side] {
				n++ // A verification counts the rest.
			}
			return head{}, g.damage(u, "count", side+1, h.counts[side], n)
		}
	}
	return h, nil
}

func (h head) view() follow.View {
	v := follow.View{Counts: h.counts, Newest: h.lists, More: h.deep, Version: h.copy.Version}
	v.More[follow.Followers] = h.deep[follow.Followers] || h.partial()
	return v
}

// partial reports whether it is of a copy that lacks the oldest followers.
func (h head) partial() bool { return h.copy.loaded && h.copy.held < h.counts[follow.Followers] }

// piece is older records, and their member in the directory.
type piece struct{ member, records string }

// bound returns the least record that the piece may hold.
func (p piece) bound() follow.Record { return follow.Record(p.member[1:max(len(p.member)-4, 1)]) }

// fitsBelow reports whether it has records, in order from below one down to its bound.
// A walk through any others could go round for ever.
func (p piece) fitsBelow(above follow.Record) bool {
	if n, valid := follow.List(p.records).Count(); n == 0 || !valid {
		return false
	}
	for r := range follow.List(p.records).All() {
		if r >= above {
			return false
		}
		above = r
	}
	return above >= p.bound()
}

// layOut returns the head and the pieces, numbered from 1, of a copy.
func layOut(snapshot follow.Snapshot) (head []byte, pieces []piece) {
	flags, kept := byte(isCopy|isLoaded), snapshot.Lists[follow.KindFollow]
	for side, list := range snapshot.Lists[follow.KindFollow] {
		if len(list) <= headMost {
			continue
		}
		flags |= 1 << side
		for kept[side], list = cut(list, headKept); list != ""; {
			var records follow.List
			bound := oldest
			records, list = cut(list, pieceMost)
			if list != "" {
				bound = records.Last()
			}
			member := appendBigEndian(append([]byte{byte(side + 1)}, bound...), int64(len(pieces)+1), 4)
			pieces = append(pieces, piece{string(member), string(records)})
		}
	}
	held, _ := snapshot.Lists[follow.KindFollow][follow.Followers].Count()
	from := headerBytes + copyBytes
	to := from + len(kept[follow.Following])
	head = []byte{headFormat, flags}
	for _, field := range []struct{ value, size int }{
		{from, 2}, {to, 2}, {to, 2}, {snapshot.Counts[0], 3}, {snapshot.Counts[1], 4}, {len(pieces) + 1, 4}, {0, tokenBytes}, {0, tokenBytes},
	} {
		head = appendBigEndian(head, int64(field.value), field.size)
	}
	head = appendBigEndian(append(appendBigEndian(head, snapshot.Version, 6), make([]byte, 6+4)...), int64(held), 4)
	return append(append(head, kept[0]...), kept[1]...), pieces
}

// cut returns the most records that fit in so many bytes, and the rest.
func cut(list follow.List, bytes int) (newer, older follow.List) {
	for older = list; older != ""; {
		_, rest := older.Next()
		if len(list)-len(rest) > bytes {
			break
		}
		older = rest
	}
	return list[:len(list)-len(older)], older
}

// damage is keys of a user's that are missing or unreadable.
type damage struct {
	error
	user follow.User
	// repairArgs is repair.lua's arguments.
	repairArgs []any
}

func (d damage) Unwrap() error { return d.error }

func (g *Graph) damage(u follow.User, repairArgs ...any) error {
	return damage{g.damaged(u), u, repairArgs}
}

func (g *Graph) damaged(u follow.User) error {
	return fault.Damagedf("graph %s has lost part of the lists of user %s: keys were evicted, deleted or overwritten; run graph verify, which restores them from the other direction", g.Name, u)
}
