package catalog

import (
	"context"
	"iter"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// Selection is some of the series that an index had when it was made. It holds no lock, so
// the index may move on. A series that leaves the index may then drop out of the selection,
// and none ever joins it. It is for one goroutine.
type Selection struct {
	index  *Index
	pages  []*Page
	picked bitmap
	// After so many of the index's updates, each picked ref still had its series there.
	updates int
}

// Pick returns the series that a selector picks.
func (x *Index) Pick(ctx context.Context, selector labels.Selector) (*Selection, error) {
	s, err := x.pick(ctx, selector.Matchers())
	if only, ok := selector.Only(); ok && err == nil {
		for ref, id := range s.All() {
			if id != only {
				s.picked.remove(ref)
			}
		}
	}
	return s, err
}

// pick starts with the matchers that need one list each, since they leave less for the others.
func (x *Index) pick(ctx context.Context, matchers []labels.Matcher) (*Selection, error) {
	if len(matchers) > 0 {
		x.posting.Do(x.buildPostings)
	}
	x.mu.RLock()
	s := &Selection{x, x.pages, slices.Clone(x.used), x.updates}
	x.mu.RUnlock()
	if len(matchers) == 0 {
		return s, nil
	}
	scratch := make(bitmap, len(s.picked))
	for _, oneList := range []bool{true, false} {
		for _, m := range matchers {
			switch {
			case oneList != (m.Pattern == nil && m.Value != ""):
			case oneList:
				s.narrow(scratch, m.Negated, func(p postings) { p[m.Label][m.Value].addTo(scratch) })
			default:
				s.ask(ctx, scratch, m)
			}
			if err := labels.Stopped(ctx); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// ask asks a matcher about each value of its label, or about each series if those are fewer.
// It leaves the selection unfinished if ctx ends.
func (s *Selection) ask(ctx context.Context, scratch bitmap, m labels.Matcher) {
	values, fewer := s.valuesIfFewer(m.Label)
	if !fewer {
		for ref, id := range s.All() {
			if ctx.Err() != nil {
				return
			}
			if !m.Matches(ctx, id.Get(m.Label)) {
				s.picked.remove(ref)
			}
		}
		return
	}
	// A series that lacks the label is in no list. So the lists that count are those of the
	// values that fare otherwise than the empty one.
	keepsMissing := m.Matches(ctx, "")
	values = slices.DeleteFunc(values, func(v labelValue) bool { return ctx.Err() != nil || m.Matches(ctx, v.text) == keepsMissing })
	s.narrow(scratch, keepsMissing, func(postings) {
		for _, v := range values {
			v.list.addTo(scratch)
		}
	})
}

// labelValue is one with its series. The list may be read only under the index's lock. It stays
// the value's list for as long as any of those series stays.
type labelValue struct {
	text string
	list *postingList
}

func (p postings) valuesOf(label string) []labelValue {
	values := make([]labelValue, 0, len(p[label]))
	for text, list := range p[label] {
		values = append(values, labelValue{text, list})
	}
	return values
}

// valuesIfFewer returns a label's values, unless they outnumber the selection's series.
func (s *Selection) valuesIfFewer(label string) (values []labelValue, fewer bool) {
	s.locked(func() {
		fewer = len(s.index.postings[label]) <= s.Len()
		if fewer {
			values = s.index.postings.valuesOf(label)
		}
	})
	return values, fewer
}

// narrow keeps the series that mark adds to scratch or, if negated, the others.
func (s *Selection) narrow(scratch bitmap, negated bool, mark func(postings)) {
	clear(scratch)
	s.locked(func() { mark(s.index.postings) })
	for i, word := range scratch {
		if negated {
			word = ^word
		}
		s.picked[i] &= word
	}
}

// locked calls read under the index's lock, with only series picked that the index still has.
func (s *Selection) locked(read func()) {
	x := s.index
	x.mu.RLock()
	defer x.mu.RUnlock()
	for n := 0; s.updates != x.updates && n < len(s.pages); n++ {
		was, now := s.pages[n], PageAt(x.pages, n)
		for i := 0; was != now && i < PageSize; i++ {
			if was.Listed(i) != now.Listed(i) {
				s.picked.remove(uint32(n*PageSize + i))
			}
		}
	}
	s.updates = x.updates
	read()
}

func idAt(pages []*Page, ref uint32) labels.ID {
	return pages[ref/PageSize].Listed(int(ref % PageSize))
}

// Len returns the number of series.
func (s *Selection) Len() int { return s.picked.count() }

// ID returns the series of a ref that the selection has had.
func (s *Selection) ID(ref uint32) labels.ID { return idAt(s.pages, ref) }

// All yields the series in order of ref.
func (s *Selection) All() iter.Seq2[uint32, labels.ID] {
	return func(yield func(uint32, labels.ID) bool) {
		for ref := range s.picked.all() {
			if !yield(ref, s.ID(ref)) {
				return
			}
		}
	}
}

// Sorted returns the series in order of ID.
func (s *Selection) Sorted() []labels.ID { return s.ids(s.sortedRefs()) }

func (s *Selection) sortedRefs() (refs []uint32) {
	s.locked(func() { refs = s.index.sorted(s.picked) })
	return refs
}

func (s *Selection) ids(refs []uint32) []labels.ID {
	ids := make([]labels.ID, len(refs))
	for i, ref := range refs {
		ids[i] = s.ID(ref)
	}
	return ids
}
