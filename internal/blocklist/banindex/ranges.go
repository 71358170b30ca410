package banindex

import (
	"cmp"
	"container/heap"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// addressRange never changes, since checks read it.
type addressRange struct {
	key ban.Key
	ban.Verdict
	source                    source
	firstSection, lastSection uint16
}

func newRange(key ban.Key, t terms) addressRange {
	first, last := key.Bounds()
	return addressRange{ban.Key(strings.Clone(string(key))), t.Verdict, t.source, uint16(sectionOf(first)), uint16(sectionOf(last))}
}

// inOrder sorts ranges by key, which is by family and then by address. They stay side by side
// in memory, since each change of a range walks over them.
func inOrder(ranges []addressRange) []*addressRange {
	ranges = slices.Clone(ranges)
	slices.SortFunc(ranges, func(a, b addressRange) int { return cmp.Compare(a.key, b.key) })
	ordered := make([]*addressRange, len(ranges))
	for i := range ranges {
		ordered[i] = &ranges[i]
	}
	return ordered
}

func (x *Index) findRange(key ban.Key) (i int, found bool) {
	return slices.BinarySearchFunc(x.ranges, key, func(r *addressRange, key ban.Key) int { return cmp.Compare(r.key, key) })
}

func (x *Index) setRange(r *addressRange) {
	i, found := x.findRange(r.key)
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

// span is some addresses in a row that have one verdict, and one range as the cause of its ban.
type span struct {
	ban.Verdict
	longestBan *addressRange
}

// spans is a section, cut into spans.
type spans struct {
	// The starts are those of all spans but the first. IPv4's have their
	// first byte shifted out.
	starts4 sorted
	starts6 []netip.Addr
	all     []span
}

func (s *spans) at4(addr uint32) *span { return &s.all[s.starts4.floor(addr<<8)+1] }

func (s *spans) at6(addr netip.Addr) *span {
	return &s.all[sort.Search(len(s.starts6), func(i int) bool { return addr.Less(s.starts6[i]) })]
}

// fillSpans builds the sections that have no spans, from ordered ranges.
func (v *version) fillSpans(ranges []*addressRange) {
	var within []*addressRange
	for section := range uint16(sections) {
		if v.spans[section] != nil {
			continue
		}
		within = slices.DeleteFunc(within, func(r *addressRange) bool { return r.lastSection < section })
		begun := sort.Search(len(ranges), func(i int) bool { return ranges[i].firstSection > section })
		for _, r := range ranges[:begun] {
			if r.lastSection >= section {
				within = append(within, r)
			}
		}
		ranges, v.spans[section] = ranges[begun:], newSpans(int(section), within)
	}
}

func newSpans(section int, ranges []*addressRange) *spans {
	all := make([]span, 1)
	var starts4 []uint32
	var starts6 []netip.Addr
	sweep(ranges, func(start netip.Addr, s span) {
		switch at := sectionOf(start); {
		case at < section:
			all[0] = s
		case at == section && start.Is4():
			starts4, all = append(starts4, number(start)<<8), append(all, s)
		case at == section:
			starts6, all = append(starts6, start), append(all, s)
		}
	})
	return &spans{newSorted(slices.Clone(starts4)), slices.Clone(starts6), slices.Clone(all)}
}

// sweep reports each address at which a span of one family's ordered ranges starts.
func sweep(ranges []*addressRange, starts func(at netip.Addr, s span)) {
	var previous span
	var bans, allowances longest
	next := func() (first, last netip.Addr) {
		if len(ranges) == 0 {
			return first, last
		}
		return ranges[0].key.Bounds()
	}
	for first, last := next(); ; {
		// A span can start only where a range does, or where a longest one has ended.
		at := earlier(first, earlier(bans.end(), allowances.end()))
		if !at.IsValid() {
			return
		}
		bans.dropEnded(at)
		allowances.dropEnded(at)
		for ; first == at; first, last = next() {
			bans.add(openRange{ranges[0], ranges[0].BanUntil, last})
			allowances.add(openRange{ranges[0], ranges[0].AllowUntil, last})
			ranges = ranges[1:]
		}
		s := span{ban.Verdict{BanUntil: bans.top().until, AllowUntil: allowances.top().until}, bans.top().addressRange}
		if s != previous {
			previous = s
			starts(at, s)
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

// longest is a heap of open ranges, with the one that expires last on top. As in a direct
// check, the lower key wins a tie.
type longest []openRange

type openRange struct {
	*addressRange
	until int64
	last  netip.Addr
}

func (h *longest) Len() int      { return len(*h) }
func (h *longest) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *longest) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.until > b.until || a.until == b.until && a.key < b.key
}

// Push and Pop carry nothing, since an interface would cost an allocation.
func (h *longest) Push(any) {}
func (h *longest) Pop() any { *h = (*h)[:len(*h)-1]; return nil }

func (h *longest) add(r openRange) {
	if r.until > 0 {
		*h = append(*h, r)
		heap.Push(h, nil)
	}
}

func (h *longest) dropEnded(at netip.Addr) {
	for len(*h) > 0 && (*h)[0].last.Less(at) {
		heap.Pop(h)
	}
}

// top is zero if no range is open.
func (h *longest) top() openRange {
	if len(*h) == 0 {
		return openRange{}
	}
	return (*h)[0]
}

// end returns the address after the top range, or an invalid one.
func (h *longest) end() netip.Addr { return h.top().last.Next() }
