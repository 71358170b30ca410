package ban

import (
	"cmp"
	"container/heap"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Span is some addresses, and until when they are banned.
type Span struct {
	Key   Key
	Until int64
}

// mapped is IPv4 as IPv6 spells it. An IPv6 range does not cover it, but HAProxy would
// match every IPv4 visitor against it.
var mapped = RangeKey(netip.MustParseAddr("::ffff:0.0.0.0"), netip.MustParseAddr("::ffff:255.255.255.255"))

// Flatten returns what is banned and not allowed as addresses and CIDRs that are in order and
// apart. Each address has the longest term of the bans that cover it. It reorders the bans.
func Flatten(bans []Span, allowed []Key) (flat []Span) {
	holes := NewSet(append(slices.Clip(allowed), mapped))
	slices.SortFunc(bans, func(a, b Span) int {
		aFirst, _ := a.Key.ends()
		bFirst, _ := b.Key.ends()
		return cmp.Or(cmp.Compare(len(aFirst), len(bFirst)), cmp.Compare(aFirst, bFirst))
	})
	for len(bans) > 0 {
		cluster := bans[:overlapRun(bans)]
		bans = bans[len(cluster):]
		if len(cluster) > 1 {
			cluster = longestTerms(cluster)
		}
		for _, b := range cluster {
			if !b.Key.IsRange() && !holes.Overlaps(b.Key) {
				flat = append(flat, b)
				continue
			}
			for _, piece := range holes.Outside(b.Key) {
				flat = append(flat, Span{piece, b.Until})
			}
		}
	}
	return flat
}

// overlapRun returns how many of the first bans overlap, directly or through each other.
func overlapRun(bans []Span) int {
	_, end := bans[0].Key.ends()
	for i, b := range bans {
		first, last := b.Key.ends()
		if len(first) != len(end) || first > end {
			return i
		}
		end = max(end, last)
	}
	return len(bans)
}

// longestTerms sweeps a run of overlapping bans, and cuts it where the longest term changes.
func longestTerms(bans []Span) (cut []Span) {
	var open byTerm
	var pieces []netipx.IPRange
	var terms []int64
	for at, _ := bans[0].Key.Bounds(); at.IsValid(); {
		for len(bans) > 0 && bans[0].Key.Range().From() == at {
			heap.Push(&open, bans[0])
			bans = bans[1:]
		}
		for len(open) > 0 && open[0].Key.Range().To().Less(at) {
			heap.Pop(&open)
		}
		if len(open) == 0 {
			break
		}
		end := open[0].Key.Range().To()
		if len(bans) > 0 && bans[0].Key.Range().From().Compare(end) <= 0 {
			end = bans[0].Key.Range().From().Prev()
		}
		if last := len(terms) - 1; last >= 0 && terms[last] == open[0].Until {
			pieces[last] = netipx.IPRangeFrom(pieces[last].From(), end)
		} else {
			terms, pieces = append(terms, open[0].Until), append(pieces, netipx.IPRangeFrom(at, end))
		}
		at = end.Next()
	}
	for i, piece := range pieces {
		// As a key, a single address of the mapped space would be IPv4.
		if piece.From() != piece.To() || !piece.From().Is4In6() {
			cut = append(cut, Span{RangeKey(piece.From(), piece.To()), terms[i]})
		}
	}
	return cut
}

// byTerm is a heap with the longest ban on top.
type byTerm []Span

func (h byTerm) Len() int           { return len(h) }
func (h byTerm) Less(i, j int) bool { return h[i].Until > h[j].Until }
func (h byTerm) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTerm) Push(x any)        { *h = append(*h, x.(Span)) }

func (h *byTerm) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
