package catalog

import (
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// Check returns those of some ascending refs whose series count for a listing, in any order.
// It is slow beside the index, so a listing checks as few as it can.
type Check func(refs []uint32) (passed []uint32, err error)

// First returns, in order of ID, up to limit of the series that pass a check.
func (s *Selection) First(limit int, check Check) ([]labels.ID, error) {
	var found []uint32
	for rest, size := s.sortedRefs(), limit; len(rest) > 0 && len(found) < limit; size *= 4 {
		size = min(size, len(rest))
		passed, err := s.sift(rest[:size], check)
		if err != nil {
			return nil, err
		}
		for _, ref := range rest[:size] {
			if passed.has(ref) && len(found) < limit {
				found = append(found, ref)
			}
		}
		rest = rest[size:]
	}
	return s.ids(found), nil
}

// sift checks some refs, and drops from the selection those that fail.
func (s *Selection) sift(refs []uint32, check Check) (passed bitmap, _ error) {
	// One bitmap first puts the refs in order, and then holds those that passed.
	passed = make(bitmap, len(s.picked))
	for _, ref := range refs {
		passed.add(ref)
	}
	found, err := check(slices.AppendSeq(make([]uint32, 0, len(refs)), passed.all()))
	for _, ref := range refs {
		passed.remove(ref)
		s.picked.remove(ref)
	}
	for _, ref := range found {
		passed.add(ref)
		s.picked.add(ref)
	}
	return passed, err
}

// So few series are quicker to check outright than to look for in the postings.
const fewSeries = PageSize

// Names returns the labels of the series that pass a check, in any order and perhaps repeated.
func (s *Selection) Names(check Check) (names []string, err error) {
	if s.Len() <= fewSeries {
		ids, err := s.First(fewSeries, check)
		for _, id := range ids {
			for label := range id.All() {
				names = append(names, label)
			}
		}
		return names, err
	}
	s.index.posting.Do(s.index.buildPostings)
	s.locked(func() { names = slices.Collect(maps.Keys(s.index.postings)) })
	names = slices.DeleteFunc(names, func(label string) bool { return label == labels.NameLabel })
	return prove(s, names, check, func(label string, w *witnesses) {
		for _, list := range s.index.postings[label] {
			w.take(list)
			if w.room == 0 {
				return
			}
		}
	})
}

// Values is Names for one label's values. It may leave out any but the least limit of them.
func (s *Selection) Values(label string, limit int, check Check) (texts []string, _ error) {
	if s.Len() <= fewSeries {
		ids, err := s.First(fewSeries, check)
		for _, id := range ids {
			if value := id.Get(label); value != "" {
				texts = append(texts, value)
			}
		}
		return texts, err
	}
	s.index.posting.Do(s.index.buildPostings)
	var values []labelValue
	s.locked(func() { values = s.index.postings.valuesOf(label) })
	if limit < len(values) {
		slices.SortFunc(values, func(a, b labelValue) int { return strings.Compare(a.text, b.text) })
	}
	texts = make([]string, 0, min(limit, len(values)))
	for size := limit; len(values) > 0 && len(texts) < limit; size *= 4 {
		size = min(size, len(values))
		proven, err := prove(s, values[:size], check, func(v labelValue, w *witnesses) { w.take(v.list) })
		if err != nil {
			return nil, err
		}
		for _, v := range proven {
			texts = append(texts, v.text)
		}
		values = values[size:]
	}
	return texts, nil
}

// prove returns the terms that some series which passes the check has. One such series is
// enough, so each round checks a few witnesses for each term that is still open, and the next
// round checks more. gather offers a term's series, under the index's lock. It overwrites open.
func prove[Term any](s *Selection, open []Term, check Check, gather func(Term, *witnesses)) ([]Term, error) {
	proven := make([]Term, 0, len(open))
	w := witnesses{picked: s.picked, refs: make([]uint32, 0, len(open))}
	ends := make([]int, len(open))
	for quota := 1; len(open) > 0; quota *= 12 {
		// Recent ranges have the newest series, and early ones the oldest.
		w.refs, w.newest = w.refs[:0], !w.newest
		s.locked(func() {
			for i, term := range open {
				w.room = quota
				gather(term, &w)
				ends[i] = len(w.refs)
			}
		})
		passed, err := s.sift(w.refs, check)
		if err != nil {
			return nil, err
		}
		stillOpen, start := open[:0], 0
		for i, term := range open {
			refs := w.refs[start:ends[i]]
			start = ends[i]
			if slices.ContainsFunc(refs, passed.has) {
				proven = append(proven, term)
			} else if len(refs) == quota {
				stillOpen = append(stillOpen, term)
			}
		}
		open = stillOpen
	}
	return proven, nil
}

// witnesses gathers the series to check in one round.
type witnesses struct {
	picked bitmap
	refs   []uint32
	// room is how many more the present term may have, from the newest end of a list or the oldest.
	room   int
	newest bool
}

func (w *witnesses) take(list *postingList) {
	for i := 0; i < len(list.words) && w.room > 0; i++ {
		word := list.words[i]
		if w.newest {
			word = list.words[len(list.words)-1-i]
		}
		if word.index >= len(w.picked) {
			continue
		}
		for rest := word.bits & w.picked[word.index]; rest != 0 && w.room > 0; rest &= rest - 1 {
			w.refs = append(w.refs, uint32(word.index*wordBits+bits.TrailingZeros64(rest)))
			w.room--
		}
	}
}
