package follow

import (
	"encoding/binary"
	"iter"
	"math"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Seconds is when a follow was made, in Unix seconds.
type Seconds uint32

// Latest is not before any follow.
const Latest Seconds = math.MaxUint32

// SecondsAt refuses a time that Seconds cannot hold.
func SecondsAt(t time.Time) (Seconds, error) {
	if t.Unix() < 0 || t.Unix() > math.MaxUint32 {
		return 0, fault.Invalidf("a follow cannot be from %s; give a time from 1970 to 2105", t.UTC().Format(time.DateOnly))
	}
	return Seconds(t.Unix()), nil
}

// Time returns the time in UTC.
func (s Seconds) Time() time.Time { return time.Unix(int64(s), 0).UTC() }

// Record is one end of an edge: its time, big-endian, and then the user at the
// other end. Records sort as strings, oldest first, in Go, Redis and SQL alike.
type Record string

const timeBytes = 4

// Newest is after every record.
const Newest Record = "\xff\xff\xff\xff\xff"

// NewRecord returns the record of a time and a user.
func NewRecord(at Seconds, u User) Record {
	return Record(append(binary.BigEndian.AppendUint32(make([]byte, 0, 32), uint32(at)), u...))
}

// Time returns when the follow was made.
func (r Record) Time() Seconds { return Seconds(binary.BigEndian.Uint32([]byte(r[:timeBytes]))) }

// User returns the user at the other end.
func (r Record) User() User { return User(r[timeBytes:]) }

// List is records one after another, newest first.
type List string

// Next returns the first record of a list that is valid and not empty, and the rest.
func (l List) Next() (Record, List) {
	size := timeBytes + UserBytes(l[timeBytes])
	return Record(l[:size]), l[size:]
}

// All yields the records of a valid list.
func (l List) All() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for l != "" {
			var r Record
			r, l = l.Next()
			if !yield(r) {
				return
			}
		}
	}
}

// Count returns how many records a list has, and whether it is valid.
func (l List) Count() (n int, valid bool) {
	at := 0
	for ; at+timeBytes < len(l) && l[at+timeBytes] <= packedUUID+MaxIDBytes; n++ {
		at += timeBytes + UserBytes(l[at+timeBytes])
	}
	return n, at == len(l)
}

// Before returns the records that are older than one.
func (l List) Before(r Record) List {
	for l != "" {
		first, rest := l.Next()
		if first < r {
			break
		}
		l = rest
	}
	return l
}

// Take returns up to n records from the start, and how many that is.
func (l List) Take(n int) (taken List, count int) {
	rest := l
	for ; count < n && rest != ""; count++ {
		_, rest = rest.Next()
	}
	return l[:len(l)-len(rest)], count
}

// Last returns the oldest record, or "" if there is none.
func (l List) Last() (last Record) {
	for r := range l.All() {
		last = r
	}
	return last
}

// Find returns a user's record, or "" if there is none.
func (l List) Find(u User) Record {
	for r := range l.All() {
		if r.User() == u {
			return r
		}
	}
	return ""
}

// FindEach is Find for each of some users.
func (l List) FindEach(users []User) []Record {
	records := make([]Record, len(users))
	if len(users) == 1 {
		records[0] = l.Find(users[0])
		return records
	}
	found := make(map[User]Record, len(users))
	for _, u := range users {
		found[u] = ""
	}
	for r := range l.All() {
		if _, wanted := found[r.User()]; wanted {
			found[r.User()] = r
		}
	}
	for i, u := range users {
		records[i] = found[u]
	}
	return records
}

// Among returns the records whose users are in other too.
func (l List) Among(other List) (both List) {
	// A rough filter of one list's users leaves few of the other's to put in a map.
	var rough [256]uint64
	slot := func(r Record) (*uint64, uint64) {
		h := uint(r[len(r)-1]) ^ uint(r[max(len(r)-2, timeBytes)])<<6
		return &rough[h/64], 1 << (h % 64)
	}
	for r := range other.All() {
		word, bit := slot(r)
		*word |= bit
	}
	var candidates []Record
	found := map[User]bool{}
	for r := range l.All() {
		if word, bit := slot(r); *word&bit != 0 {
			candidates, found[r.User()] = append(candidates, r), false
		}
	}
	for r := range other.All() {
		if _, ok := found[r.User()]; ok {
			found[r.User()] = true
		}
	}
	var buf []byte
	for _, r := range candidates {
		if found[r.User()] {
			buf = append(buf, r...)
		}
	}
	return List(buf)
}
