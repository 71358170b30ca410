package graphredis

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// packed is a list as Redis holds it: runs, each behind a byte that has its length. A run's
// first record is whole. Each of the others has, in place of its time, the gap since the one
// before. So a record is small, and yet runs.lua can skip most of a list.
type packed string

const (
	runMost    = 255
	timeBytes  = 4
	recordMost = timeBytes + 1 + follow.MaxIDBytes
)

// appendGap takes from one to five bytes, of which the first tells how many.
func appendGap(buf []byte, gap uint32) []byte {
	switch {
	case gap < 0x40:
		return append(buf, byte(gap))
	case gap < 0x4000:
		return append(buf, 0x40+byte(gap>>8), byte(gap))
	case gap < 0x700000:
		return append(buf, 0x80+byte(gap>>16), byte(gap>>8), byte(gap))
	case gap < 0xf000000:
		return binary.BigEndian.AppendUint32(buf, 0xf0000000+gap)
	}
	return binary.BigEndian.AppendUint32(append(buf, 0xff), gap)
}

// cutGap returns no rest unless the text has a whole gap, and more.
func cutGap(text string) (gap uint32, rest string) {
	switch first := uint32(text[0]); {
	case first < 0x40:
		return first, text[1:]
	case first < 0x80 && len(text) > 2:
		return (first-0x40)<<8 | uint32(text[1]), text[2:]
	case first < 0xf0 && len(text) > 3:
		return (first-0x80)<<16 | uint32(text[1])<<8 | uint32(text[2]), text[3:]
	case first < 0xff && len(text) > 4:
		return uint32(bigEndian(text[:4])) - 0xf0000000, text[4:]
	case len(text) > 5:
		return uint32(bigEndian(text[1:5])), text[5:]
	}
	return 0, ""
}

func pack(list follow.List) packed {
	all, _ := packSome(list, math.MaxInt)
	return all
}

// packSome packs the fewest records that fill so many bytes, or all, and returns the rest.
func packSome(list follow.List, bytes int) (packed, follow.List) {
	buf := slices.Grow(make([]byte, 0, entryMost), min(len(list), bytes)+recordMost) // A short list stays on the stack.
	for run, before := 0, follow.Seconds(0); list != "" && len(buf) < bytes; {
		var r follow.Record
		r, list = list.Next()
		end := len(buf)
		buf = append(appendGap(buf, uint32(before-r.Time())), r.User()...)
		if end == 0 || len(buf)-run-1 > runMost {
			run, buf = end, append(append(buf[:end], 0), r...)
		}
		buf[run], before = byte(len(buf)-run-1), r.Time()
	}
	return packed(buf), list
}

// nextRun returns the first run without its length, or "" if that is malformed, and the rest.
func (p packed) nextRun() (run string, rest packed) {
	size := int(p[0])
	if size <= timeBytes || size >= len(p) {
		return "", ""
	}
	return string(p[1 : 1+size]), p[1+size:]
}

// unpack appends up to so many of the records that are older than one, as a follow.List has
// them. It returns how many those are, and whether all that it read was well formed.
func (p packed) unpack(buf []byte, before follow.Record, wanted int) (_ []byte, n int, valid bool) {
	for begun := false; p != "" && n < wanted; {
		var run string
		run, p = p.nextRun()
		if run == "" {
			return buf, n, false
		}
		if !begun && len(p) > timeBytes && string(p[1:1+timeBytes]) > string(before[:timeBytes]) {
			continue // Even the next run starts too early.
		}
		at, rest := uint32(bigEndian(run[:timeBytes])), run[timeBytes:]
		for n < wanted {
			var u follow.User
			u, rest = follow.ReadUser(rest)
			if u == "" {
				return buf, n, false
			}
			end := len(buf)
			buf = append(binary.BigEndian.AppendUint32(buf, at), u...)
			begun = begun || string(buf[end:]) < string(before)
			if begun {
				n++
			} else {
				buf = buf[:end]
			}
			if rest == "" {
				break
			}
			var gap uint32
			gap, rest = cutGap(rest)
			at -= gap
		}
	}
	return buf, n, true
}

// list returns all the records, and whether they are well formed and in order.
func (p packed) list() (_ follow.List, n int, valid bool) {
	buf, n, valid := p.unpack(make([]byte, 0, len(p)+len(p)/2), follow.Newest, follow.All)
	above := follow.Newest
	for r := range follow.List(buf).All() {
		valid, above = valid && r < above, r
	}
	return follow.List(buf), n, valid
}

// mayHave is false only if the user has no record in the list.
func (p packed) mayHave(u follow.User) bool { return strings.Contains(string(p), string(u)) }
