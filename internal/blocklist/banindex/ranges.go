package banindex

import (
	"cmp"
	"container/heap"
	"net/netip"
	"slices"
	"sort"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

type addressRange struct {
	first, last netip.Addr
	ban.Verdict
}

func newRange(key ban.Key, verdict ban.Verdict) addressRange {
	first, last := key.Bounds()
	return addressRange{first, last, verdict}
}

// compareRanges puts IPv4 first.
func compareRanges(a, b addressRange) int {
	return cmp.Or(a.first.Compare(b.first), a.last.Compare(b.last))
}

func (x *Index) setRange(r addressRange) {
	i, found := slices.BinarySearchFunc(x.ranges, r, compareRanges)
	switch lifted := r.Verdict == (ban.Verdict{}); {
	case found && lifted:
		x.ranges = slices.Delete(x.ranges, i, i+1)
	case found:
		x.ranges[i] = r
	case !lifted:
		x.ranges = slices.Insert(x.ranges, i, r)
	}
}

// A section is the addresses of one family that share their first byte. IPv4's come first.
const sections4, sections = 256, 512

func sectionOf(addr netip.Addr) int {
	if addr.Is4() {
		return int(addr.As4()[0])
	}
	return sections4 + int(addr.As16()[0])
}

// spans cuts a section into ranges that each have one verdict.
type spans struct {
	// The starts are those of all ranges but the first. IPv4's have their
	// first byte shifted out.
	starts4  sorted
	starts6  []netip.Addr
	verdicts []ban.Verdict
}

func (s *spans) at4(addr uint32) ban.Verdict { return s.verdicts[s.starts4.floor(addr<<8)+1] }

func (s *spans) at6(addr netip.Addr) ban.Verdict {
	return s.verdicts[sort.Search(len(s.starts6), func(i int) bool { return addr.Less(s.starts6[i]) })]
}

// fillSpans builds the sections that have no spans, from ordered ranges.
func (v *version) fillSpans(ranges []addressRange) {
	var within []addressRange
	for section := range v.spans {
		if v.spans[section] != nil {
			continue
		}
		within = slices.DeleteFunc(within, func(r addressRange) bool { return sectionOf(r.last) < section })
		begun := sort.Search(len(ranges), func(i int) bool { return sectionOf(ranges[i].first) > section })
		for i := range ranges[:begun] {
			if sectionOf(ranges[i].last) >= section {
				within = append(within, ranges[i])
			}
		}
		ranges, v.spans[section] = ranges[begun:], newSpans(section, within)
	}
}

func newSpans(section int, ranges []addressRange) *spans {
	s := &spans{verdicts: make([]ban.Verdict, 1)}
	var starts4 []uint32
	sweep(ranges, func(start netip.Addr, v ban.Verdict) {
		switch at := sectionOf(start); {
		case at < section:
			s.verdicts[0] = v
		case at == section && start.Is4():
			starts4, s.verdicts = append(starts4, number(start)<<8), append(s.verdicts, v)
		case at == section:
			s.starts6, s.verdicts = append(s.starts6, start), append(s.verdicts, v)
		}
	})
	s.starts4 = newSorted(starts4)
	return s
}

// sweep reports each address at which the verdict of one family's ordered ranges changes.
func sweep(ranges []addressRange, changes func(at netip.Addr, to ban.Verdict)) {
	var last ban.Verdict
	var bans, allowances longest
	for {
		// The verdict can change only where a range starts, or a longest one has ended.
		at := earlier(bans.end(), allowances.end())
		if len(ranges) > 0 {
			at = earlier(at, ranges[0].first)
		}
		if !at.IsValid() {
			return
		}
		bans.dropEnded(at)
		allowances.dropEnded(at)
		for ; len(ranges) > 0 && ranges[0].first == at; ranges = ranges[1:] {
			bans.add(ranges[0].BanUntil, ranges[0].last)
			allowances.add(ranges[0].AllowUntil, ranges[0].last)
		}
		if v := (ban.Verdict{BanUntil: bans.until(), AllowUntil: allowances.until()}); v != last {
			last = v
			changes(at, v)
		}
	}
}

// earlier takes an invalid address to be past all others.
func earlier(a, b netip.Addr) netip.Addr {
	if !a.IsValid() || b.IsValid() && b.Less(a) {
		return b
	}
	return a
}

// longest is a heap of open ranges, with the one that expires last on top.
type longest []openRange

type openRange struct {
	until int64
	last  netip.Addr
}

func (h *longest) Len() int           { return len(*h) }
func (h *longest) Less(i, j int) bool { return (*h)[i].until > (*h)[j].until }
func (h *longest) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

// Push and Pop carry nothing, since an interface would cost an allocation.
func (h *longest) Push(any) {}
func (h *longest) Pop() any { *h = (*h)[:len(*h)-1]; return nil }

func (h *longest) add(until int64, last netip.Addr) {
	if until > 0 {
		*h = append(*h, openRange{until, last})
		heap.Push(h, nil)
	}
}

func (h *longest) dropEnded(at netip.Addr) {
	for len(*h) > 0 && (*h)[0].last.Less(at) {
		heap.Pop(h)
	}
}

func (h *longest) until() int64 {
	if len(*h) == 0 {
		return 0
	}
	return (*h)[0].until
}

// end returns the address after the top range, or an invalid one.
func (h *longest) end() netip.Addr {
	if len(*h) == 0 {
		return netip.Addr{}
	}
	return (*h)[0].last.Next()
}
