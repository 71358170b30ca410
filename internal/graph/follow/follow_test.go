package follow

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var packedIDs = map[string]string{
	"0": "00", "1": "0101", "255": "01ff", "256": "020100", "72057594037927935": "07ffffffffffffff",
	"72057594037927936": "0800000000000000", "9223372036854775807": "86ffffffffffffff",
	"9223372036854775808": "878000000000000000", "18446744073709551615": "87ffffffffffffffff",
	"18446744073709551616":                 "9c" + hex.EncodeToString([]byte("18446744073709551616")),
	"123e4567-e89b-12d3-a456-426614174000": "88123e4567e89b12d3a456426614174000",
	"123E4567-E89B-12D3-A456-426614174000": "ac" + hex.EncodeToString([]byte("123E4567-E89B-12D3-A456-426614174000")),
	"007":                                  "8b303037", "é": "8ac3a9", strings.Repeat("a", 64): "c8" + strings.Repeat("61", 64),
}

func TestIDsPackToTheirStoredBytes(t *testing.T) {
	for id, packed := range packedIDs {
		if u, err := ParseUser(id); err != nil || hex.EncodeToString([]byte(u)) != packed {
			t.Errorf("%s packs to %x (%v), want %s", id, string(u), err, packed)
		}
	}
	for _, id := range []string{"", " a", "a ", "a\u00a0", "a\tb", "a\x00", "\xff", strings.Repeat("a", 65), strings.Repeat("9", 65)} {
		if _, err := ParseUser(id); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q gave %v", id, err)
		}
	}
}

func FuzzAnIDComesBack(f *testing.F) {
	for id := range packedIDs {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if u, err := ParseUser(id); err == nil && (u.String() != id || UserBytes(u[0]) != len(u)) {
			t.Fatalf("%q packs to %x, which reads as %q", id, string(u), u)
		}
	})
}

func FuzzNumbersSortByValue(f *testing.F) {
	for bit := range 64 {
		f.Add(uint64(1)<<bit-1, uint64(1)<<bit)
	}
	f.Fuzz(func(t *testing.T, a, b uint64) {
		if cmp.Compare(numbered(a), numbered(b)) != cmp.Compare(a, b) || numbered(a).String() != strconv.FormatUint(a, 10) {
			t.Fatalf("%d and %d pack to %x and %x", a, b, string(numbered(a)), string(numbered(b)))
		}
	})
}

// Whatever Redis holds is either refused or safe to read.
func FuzzAValidListCanBeRead(f *testing.F) {
	for _, list := range []List{"", "junk", "\x00\x00\x00\x00\xc9", listOf(recordsOf([]byte{1, 2, 200}))} {
		f.Add(string(list))
	}
	f.Fuzz(func(t *testing.T, stored string) {
		n, valid := List(stored).Count()
		if !valid {
			return
		}
		records := slices.Collect(List(stored).All())
		if len(records) != n || listOf(records) != List(stored) {
			t.Fatalf("%x counts %d, and has %q", stored, n, records)
		}
		for _, r := range records {
			if r.User().String() == "" || r >= Newest {
				t.Fatalf("%x passes for a record", r)
			}
		}
	})
}

// recordsOf returns a record for each distinct byte, newest first, with ids of every kind.
func recordsOf(picks []byte) (records []Record) {
	for _, pick := range slices.Compact(slices.Sorted(slices.Values(picks))) {
		ids := []string{strconv.Itoa(int(pick)), strconv.FormatUint(math.MaxUint64>>(pick%9)-uint64(pick)<<16, 10), strings.Repeat("u", 1+int(pick)/3%60) + strconv.Itoa(int(pick)/100)}
		u, _ := ParseUser(ids[pick%3])
		records = append(records, NewRecord(Seconds(int(pick)%5), u))
	}
	slices.Sort(records)
	slices.Reverse(records)
	return slices.Compact(records)
}

func listOf(records []Record) (list List) {
	for _, r := range records {
		list += List(r)
	}
	return list
}

// inRuns is a Deep that gives few records at a time.
type inRuns List

func (all inRuns) Older(_ context.Context, _ User, _ Side, before Record, _ int) (List, bool, error) {
	older := List(all).Before(before)
	run, _ := older.Take(3)
	return run, len(run) < len(older), nil
}

func FuzzListsMatchSlices(f *testing.F) {
	f.Add([]byte{}, []byte{0}, uint8(0))
	f.Add([]byte("the quick brown fox jumps"), []byte("over the lazy dog"), uint8(4))
	f.Add([]byte{0, 1, 2, 3, 250, 251, 252, 253, 254, 255}, []byte{255, 0}, uint8(7))
	f.Fuzz(func(t *testing.T, mine, theirs []byte, n uint8) {
		records, others := recordsOf(mine), recordsOf(theirs)
		list := listOf(records)
		find := func(records []Record, u User) Record {
			if i := slices.IndexFunc(records, func(r Record) bool { return r.User() == u }); i >= 0 {
				return records[i]
			}
			return ""
		}
		both := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return find(others, r.User()) == "" })
		if got := list.Among(listOf(others)); got != listOf(both) {
			t.Fatalf("among: got %x, want %x", got, both)
		}
		var users []User
		var found []Record
		for _, other := range others {
			users, found = append(users, other.User()), append(found, find(records, other.User()))
			if got := list.FindEach(users); !slices.Equal(got, found) {
				t.Fatalf("found %x, want %x", got, found)
			}
		}
		newest, _ := list.Take(len(theirs))
		view := View{Newest: [2]List{newest}, More: [2]bool{newest != list}}
		for _, before := range append(others, Newest) {
			older := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r >= before })
			got, err := view.Read(t.Context(), inRuns(list), "", Following, before, int(n)+1)
			if wanted := listOf(older[:min(int(n)+1, len(older))]); got != wanted || err != nil {
				t.Fatalf("%d before %x: got %x (%v), want %x", n+1, before, got, err, wanted)
			}
		}
	})
}
