package catalog

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// Index answers selectors from a list of pages. It has a lock of its own, so that no
// selection holds up those who use a [Table]. The zero Index has no pages. It is safe for
// concurrent use.
type Index struct {
	mu    sync.RWMutex
	pages []*Page
	// used has the refs that have a series.
	used bitmap

	// postings is nil until a selector has a matcher.
	postings postings
	posting  sync.Once

	ranking atomic.Pointer[ranking]
	// compared counts the series that selections have sorted by name since the last ranking.
	compared atomic.Int64
}

// Update moves the index to a list of pages, which it keeps. The work is for those that differ.
func (x *Index) Update(pages []*Page) {
	x.mu.Lock()
	defer x.mu.Unlock()
	const wordsPerPage = PageSize / wordBits
	for len(x.used) < len(pages)*wordsPerPage {
		x.used = append(x.used, 0)
	}
	for word := range x.used {
		if was, p := pageAt(x.pages, word/wordsPerPage), pageAt(pages, word/wordsPerPage); was != p {
			x.updateWord(word, was, p)
		}
	}
	x.pages, x.used = pages, x.used[:len(pages)*wordsPerPage]
}

func (x *Index) updateWord(word int, was, p *Page) {
	first, ranking := word*wordBits%PageSize, x.ranking.Load()
	var used, changed uint64
	for i := range wordBits {
		s := p.Slot(first + i)
		if !s.Free() {
			used |= 1 << i
		}
		if s.ID != was.Slot(first+i).ID {
			changed |= 1 << i
			ranking.forget(uint32(word*wordBits + i))
		}
	}
	x.used[word] = used
	if x.postings == nil {
		return
	}
	for pair, bits := range was.pairs(first, changed) {
		x.postings.remove(pair, word, bits)
	}
	for pair, bits := range p.pairs(first, changed) {
		x.postings.add(pair, word, bits)
	}
}

func (x *Index) buildPostings() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.postings = postings{}
	for word, used := range x.used {
		for pair, bits := range x.pages[word*wordBits/PageSize].pairs(word*wordBits%PageSize, used) {
			x.postings.add(pair, word, bits)
		}
	}
}

func (x *Index) id(ref uint32) labels.ID { return x.pages[ref/PageSize].Slot(int(ref % PageSize)).ID }

// Select returns, in order, the series that satisfy all the matchers.
func (x *Index) Select(matchers []labels.Matcher) []labels.ID {
	if len(matchers) > 0 {
		x.posting.Do(x.buildPostings)
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	refs := x.sorted(x.pick(matchers))
	ids := make([]labels.ID, len(refs))
	for i, ref := range refs {
		ids[i] = x.id(ref)
	}
	return ids
}

// pick starts with the matchers that need one list each. The others are asked about each
// value of their label, or about each series that is left if those are fewer.
func (x *Index) pick(matchers []labels.Matcher) bitmap {
	picked, scratch := slices.Clone(x.used), make(bitmap, len(x.used))
	var others []labels.Matcher
	for _, m := range matchers {
		if m.Pattern == nil && m.Value != "" {
			x.postings.narrow(picked, scratch, m)
		} else {
			others = append(others, m)
		}
	}
	for _, m := range others {
		if len(x.postings[m.Label]) <= picked.count() {
			x.postings.narrow(picked, scratch, m)
			continue
		}
		for ref := range picked.all() {
			if !m.Matches(x.id(ref).Get(m.Label)) {
				picked.remove(ref)
			}
		}
	}
	return picked
}
