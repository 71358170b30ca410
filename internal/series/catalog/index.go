package catalog

import (
	"sync"
	"sync/atomic"
)

// Index answers selectors from a list of pages. It has a lock of its own, so that no
// selection holds up those who use a [Table]. No pattern runs under that lock. The zero Index
// has no pages. It is safe for concurrent use.
type Index struct {
	mu    sync.RWMutex
	pages []*Page
	// updates counts the calls of Update.
	updates int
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
		if was, p := PageAt(x.pages, word/wordsPerPage), PageAt(pages, word/wordsPerPage); was != p {
			x.updateWord(word, was, p)
		}
	}
	x.pages, x.used = pages, x.used[:len(pages)*wordsPerPage]
	x.updates++
}

func (x *Index) updateWord(word int, was, p *Page) {
	first, ranking := word*wordBits%PageSize, x.ranking.Load()
	var used, changed uint64
	for i := range wordBits {
		id := p.Listed(first + i)
		if id.Key() != "" {
			used |= 1 << i
		}
		if id != was.Listed(first+i) {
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

func (x *Index) key(ref uint32) string { return idAt(x.pages, ref).Key() }
