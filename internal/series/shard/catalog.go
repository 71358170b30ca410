package shard

import (
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// The catalog numbers a shard's series. Redis keeps it in pages, and each
// process keeps a mirror, from which it answers selectors. A series' number, its
// ref, is small so that log entries and keys are, and is reused once it leaves.

const (
	pageVersion = 1
	// With labels.MaxBytes, this keeps a page near half a MiB at worst.
	pageSize = 128
)

// slot is one ref's place in a page. It is free if id is zero.
type slot struct {
	id labels.ID
	// retiring is set on an empty series that is about to leave. A writer must
	// clear it before using the ref.
	retiring bool
}

func (s slot) free() bool { return s.id == labels.ID{} }

type catalogPage [pageSize]slot

func (p *catalogPage) encode() []byte {
	buf := []byte{pageVersion}
	for i, s := range p {
		if s.free() {
			continue
		}
		place := byte(i)
		if s.retiring {
			place += pageSize
		}
		buf = wire.AppendBytes(append(buf, place), s.id.Key())
	}
	return wire.Seal(buf, 0)
}

func decodePage(data string) (*catalogPage, error) {
	if data == "" {
		return nil, layout.ErrMissing
	}
	r, err := wire.Open([]byte(data), pageVersion)
	if err != nil {
		return nil, err
	}
	var p catalogPage
	for len(r.Rest()) > 0 {
		place := r.Byte()
		p[place%pageSize] = slot{labels.FromKey(string(r.Bytes())), place >= pageSize}
	}
	return &p, r.Err()
}

// revision is a state of the catalog. The number orders; the token identifies.
type revision struct {
	number int
	token  string
}

type listing struct {
	ref      uint32
	retiring bool
}

type labelPair struct{ label, value string }

// catalog is the mirror: the whole catalog as it was at one revision.
type catalog struct {
	// changing admits one goroutine to refresh or revise the mirror. That one
	// may read the fields below without mu.
	changing mutex

	mu       sync.RWMutex
	revision revision
	pages    []*catalogPage
	listings map[string]listing
	// firstOpen is a page before which none has a free slot.
	firstOpen int
	// postings is built by the first selection, as writers never need it.
	postings map[labelPair][]uint32
}

func (c *catalog) slot(ref uint32) slot {
	if int(ref/pageSize) >= len(c.pages) {
		return slot{}
	}
	return c.pages[ref/pageSize][ref%pageSize]
}

// page returns a copy of page n, which may be the one past the end.
func (c *catalog) page(n int) catalogPage {
	if n == len(c.pages) {
		return catalogPage{}
	}
	return *c.pages[n]
}

// install moves the mirror to a revision with pageCount pages, given every page
// that differs.
func (c *catalog) install(to revision, pageCount int, changed map[int]*catalogPage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listings == nil {
		c.listings = map[string]listing{}
	}
	for len(c.pages) < pageCount {
		c.pages = append(c.pages, new(catalogPage))
	}
	for n := pageCount; n < len(c.pages); n++ {
		c.replace(n, new(catalogPage))
	}
	c.pages = c.pages[:pageCount]
	for n, p := range changed {
		c.replace(n, p)
	}
	c.revision = to
}

func (c *catalog) replace(n int, p *catalogPage) {
	for i, old := range c.pages[n] {
		ref, now := uint32(n*pageSize+i), p[i]
		if now == old {
			continue
		}
		if !old.free() && old.id != now.id {
			// It may already be listed under its new ref, from another page.
			if c.listings[old.id.Key()].ref == ref {
				delete(c.listings, old.id.Key())
			}
			c.postings, c.firstOpen = nil, min(c.firstOpen, n)
		}
		if !now.free() {
			c.listings[now.id.Key()] = listing{ref, now.retiring}
			if c.postings != nil && old.free() {
				c.post(ref, now.id)
			}
		}
	}
	c.pages[n] = p
}

func (c *catalog) post(ref uint32, id labels.ID) {
	name := labelPair{labels.NameLabel, id.Name()}
	c.postings[name] = append(c.postings[name], ref)
	for label, value := range id.All() {
		pair := labelPair{label, value}
		c.postings[pair] = append(c.postings[pair], ref)
	}
}

func (c *catalog) current() revision {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.revision
}

func (c *catalog) lookup(id labels.ID) (ref uint32, ok bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	l, ok := c.listings[id.Key()]
	return l.ref, ok
}

func (c *catalog) pageCount() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.pages)
}

func (c *catalog) len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.listings)
}

// refsFrom returns up to limit refs that are in use, from first on.
func (c *catalog) refsFrom(first uint32, limit int) (refs []uint32) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for ref := first; int(ref) < len(c.pages)*pageSize && len(refs) < limit; ref++ {
		if !c.slot(ref).free() {
			refs = append(refs, ref)
		}
	}
	return refs
}

// idsOf names refs, and returns the revision by which it did.
func (c *catalog) idsOf(refs []int64) ([]labels.ID, revision) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	ids := make([]labels.ID, len(refs))
	for i, ref := range refs {
		ids[i] = c.slot(uint32(ref)).id
	}
	return ids, c.revision
}

func (c *catalog) idOf(ref uint32) labels.ID {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.slot(ref).id
}

// appendMatches appends the series that the selector picks, in no order.
func (c *catalog) appendMatches(ids []labels.ID, selector labels.Selector) []labels.ID {
	c.mu.RLock()
	for c.postings == nil {
		c.mu.RUnlock()
		c.buildPostings()
		c.mu.RLock()
	}
	defer c.mu.RUnlock()
	consider := func(s slot) {
		if !s.free() && selector.Matches(s.id) {
			ids = append(ids, s.id)
		}
	}
	var shortest []uint32
	narrowed := false
	for label, value := range selector.Required() {
		if refs := c.postings[labelPair{label, value}]; !narrowed || len(refs) < len(shortest) {
			shortest, narrowed = refs, true
		}
	}
	if narrowed {
		for _, ref := range shortest {
			consider(c.slot(ref))
		}
		return ids
	}
	ids = slices.Grow(ids, len(c.listings))
	for _, p := range c.pages {
		for _, s := range p {
			consider(s)
		}
	}
	return ids
}

func (c *catalog) buildPostings() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.postings != nil {
		return
	}
	c.postings = map[labelPair][]uint32{}
	for _, l := range c.listings {
		c.post(l.ref, c.slot(l.ref).id)
	}
}
