package catalog

import (
	"slices"
	"strings"
)

// ranking is the order of all the series at some time. With it, a selection compares the
// names of only those that have come since. A nil ranking has no series.
type ranking struct {
	// refs are in order of their series' IDs.
	refs []uint32
	// ranks has, by ref, one more than the index in refs, or 0 if the slot has changed since.
	ranks []uint32
}

func newRanking(refs []uint32, slots int) *ranking {
	r := &ranking{refs, make([]uint32, slots)}
	for i, ref := range refs {
		r.ranks[ref] = uint32(i + 1)
	}
	return r
}

func (r *ranking) has(ref uint32) bool {
	return r != nil && int(ref) < len(r.ranks) && r.ranks[ref] > 0
}

func (r *ranking) forget(ref uint32) {
	if r.has(ref) {
		r.ranks[ref] = 0
	}
}

// split returns the picked refs that the ranking has, in its order, and the others.
func (r *ranking) split(picked bitmap) (ranked, others []uint32) {
	if r == nil {
		return nil, slices.Collect(picked.all())
	}
	places := newBitmap(len(r.refs))
	for ref := range picked.all() {
		if r.has(ref) {
			places.add(r.ranks[ref] - 1)
		} else {
			others = append(others, ref)
		}
	}
	ranked = make([]uint32, 0, places.count())
	for place := range places.all() {
		ranked = append(ranked, r.refs[place])
	}
	return ranked, others
}

// sorted returns the picked refs in order of their series' IDs. It ranks all the series
// once selections have sorted as many by name, so that at most doubles their cost.
func (x *Index) sorted(picked bitmap) []uint32 {
	ranked, others := x.ranking.Load().split(picked)
	if len(others) == 0 {
		return ranked
	}
	compared := x.compared.Add(int64(len(others)))
	if compared < int64(x.used.count()) || !x.compared.CompareAndSwap(compared, 0) {
		return x.merge(ranked, others)
	}
	all := newRanking(x.merge(x.ranking.Load().split(x.used)), len(x.used)*wordBits)
	x.ranking.Store(all)
	ranked, _ = all.split(picked)
	return ranked
}

// merge sorts others in among ranked.
func (x *Index) merge(ranked, others []uint32) []uint32 {
	type keyed struct {
		key string
		ref uint32
	}
	sorted := make([]keyed, len(others))
	for i, ref := range others {
		sorted[i] = keyed{x.key(ref), ref}
	}
	slices.SortFunc(sorted, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	merged := make([]uint32, 0, len(ranked)+len(others))
	for _, k := range sorted {
		n, _ := slices.BinarySearchFunc(ranked, k.key, func(ref uint32, key string) int { return strings.Compare(x.key(ref), key) })
		merged, ranked = append(append(merged, ranked[:n]...), k.ref), ranked[n:]
	}
	return append(merged, ranked...)
}
