package catalog

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// Table is some or all of a catalog's pages, in which it finds a series by ref or by ID.
// The zero Table has none.
type Table struct {
	// ByName is set, before any page is put, if a name has one series. It allows [Table.FindName].
	ByName bool

	// pages has nil for one that is not loaded, and free has 0 for it.
	pages []*Page
	free  []uint8
	// cells is a hash table with linear probing. A cell is 0, or a ref under a few bits of
	// the hash of its series or name. Its length is 0 or a power of two.
	cells []uint32

	series, keyBytes, old int
}

const (
	refBits = 24
	refMask = 1<<refBits - 1
)

// scramble keeps those who name series from choosing their cells.
var scramble = rand.Uint64() | 1

// home returns the cell at which the search for a hash starts.
func (t *Table) home(hash uint64) int {
	cell, _ := bits.Mul64(hash*scramble, uint64(len(t.cells)))
	return int(cell)
}

func (t *Table) hashOf(id labels.ID) uint64 {
	if t.ByName {
		return xxhash.Sum64String(id.Name())
	}
	return id.Hash()
}

func (t *Table) after(cell int) int { return (cell + 1) & (len(t.cells) - 1) }

func cellOf(hash uint64, ref uint32) uint32 { return uint32(hash|1)<<refBits | ref }

// PageCount counts the pages that are not loaded too.
func (t *Table) PageCount() int { return len(t.pages) }

// Len returns the number of series in the loaded pages.
func (t *Table) Len() int { return t.series }

// Bytes estimates the memory of those series, here and in an [Index].
func (t *Table) Bytes() int64 {
	const perSeries = 64
	return int64(t.keyBytes) + int64(t.series)*perSeries
}

// HasOld reports whether any loaded page is [Page.Old].
func (t *Table) HasOld() bool { return t.old > 0 }

// Page returns nil for a page that is not loaded, or is past the end.
func (t *Table) Page(n int) *Page { return PageAt(t.pages, n) }

// PageAt returns page n of a list, or nil if that is past the end.
func PageAt(pages []*Page, n int) *Page {
	if n >= len(pages) {
		return nil
	}
	return pages[n]
}

// Pages returns a copy of the list of pages.
func (t *Table) Pages() []*Page { return slices.Clone(t.pages) }

// Slot returns a ref's slot, which is free if its page is not loaded.
func (t *Table) Slot(ref uint32) Slot { return t.Page(int(ref / PageSize)).Slot(int(ref % PageSize)) }

func (t *Table) listed(ref uint32) labels.ID {
	return t.Page(int(ref / PageSize)).Listed(int(ref % PageSize))
}

// Holds reports whether ref is the series', and whether it is retiring. It is quicker than Find.
func (t *Table) Holds(ref uint32, id labels.ID) (retiring, holds bool) {
	p := t.Page(int(ref / PageSize))
	if p == nil {
		return false, false
	}
	e := &p.entries[ref%PageSize]
	holds = e.hash == id.Hash() && !e.removed && p.key(e) == id.Key()
	return holds && e.retiring, holds
}

// Find returns a series' ref, if it is in a loaded page.
func (t *Table) Find(id labels.ID) (ref uint32, retiring, found bool) {
	if t.series == 0 {
		return 0, false, false
	}
	hash := t.hashOf(id)
	for i := t.home(hash); t.cells[i] != 0; i = t.after(i) {
		ref := t.cells[i] & refMask
		if t.cells[i] != cellOf(hash, ref) {
			continue
		}
		if retiring, holds := t.Holds(ref, id); holds {
			return ref, retiring, true
		}
	}
	return 0, false, false
}

// FindName returns the ref of a name's series, if it is in a loaded page.
func (t *Table) FindName(name string) (ref uint32, found bool) {
	if t.series == 0 {
		return 0, false
	}
	hash := xxhash.Sum64String(name)
	for i := t.home(hash); t.cells[i] != 0; i = t.after(i) {
		if ref := t.cells[i] & refMask; t.cells[i] == cellOf(hash, ref) && t.listed(ref).Name() == name {
			return ref, true
		}
	}
	return 0, false
}

// Resize drops the pages from count on, or adds pages that are not loaded.
func (t *Table) Resize(count int) {
	for n := count; n < len(t.pages); n++ {
		t.Put(n, nil)
	}
	for len(t.pages) < count {
		t.pages, t.free = append(t.pages, nil), append(t.free, 0)
	}
	t.pages, t.free = t.pages[:count], t.free[:count]
}

// Put replaces page n. A series that has moved may be in two pages until both are put.
func (t *Table) Put(n int, p *Page) {
	t.reserve(t.series + PageSize)
	was := t.pages[n]
	for i := range PageSize {
		if id := was.Listed(i); id.Key() != "" && id != p.Listed(i) {
			t.remove(id, uint32(n*PageSize+i))
			t.series, t.keyBytes = t.series-1, t.keyBytes-len(id.Key())
		}
	}
	t.pages[n], t.free[n] = p, 0
	for i := range PageSize {
		if id := p.Listed(i); id.Key() != "" && id != was.Listed(i) {
			t.insert(id, uint32(n*PageSize+i))
			t.series, t.keyBytes = t.series+1, t.keyBytes+len(id.Key())
		}
	}
	t.keyBytes += p.attributeBytes() - was.attributeBytes()
	if p != nil {
		t.free[n] = uint8(PageSize - p.used())
	}
	if was.Old() {
		t.old--
	}
	if p.Old() {
		t.old++
	}
}

// reserve keeps a quarter of the cells empty.
func (t *Table) reserve(series int) {
	if series <= len(t.cells)/4*3 {
		return
	}
	t.cells = make([]uint32, max(2*len(t.cells), 2*PageSize))
	for ref := range uint32(len(t.pages) * PageSize) {
		if id := t.listed(ref); id.Key() != "" {
			t.insert(id, ref)
		}
	}
}

func (t *Table) insert(id labels.ID, ref uint32) {
	hash := t.hashOf(id)
	i := t.home(hash)
	for t.cells[i] != 0 {
		i = t.after(i)
	}
	t.cells[i] = cellOf(hash, ref)
}

// remove moves back the later cells whose searches would otherwise end at the gap.
func (t *Table) remove(id labels.ID, ref uint32) {
	hash := t.hashOf(id)
	gap := t.home(hash)
	for t.cells[gap] != cellOf(hash, ref) {
		gap = t.after(gap)
	}
	mask := len(t.cells) - 1
	for i := t.after(gap); t.cells[i] != 0; i = t.after(i) {
		if home := t.home(t.hashOf(t.listed(t.cells[i] & refMask))); (i-home)&mask >= (i-gap)&mask {
			t.cells[gap], gap = t.cells[i], i
		}
	}
	t.cells[gap] = 0
}

// IsFull reports whether page n exists, and is not known to have a free slot.
func (t *Table) IsFull(n int) bool { return n < len(t.free) && t.free[n] == 0 }

// roomToShare is the fewest free slots among which series that arrive together are divided.
// So a hundred of them take a few pages, and under a quarter of a page is ever passed over.
const roomToShare = PageSize / 4

// Openings yields, without end, the pages in which to put so many new series. Series that
// arrive together are written and read together, and a page's points are stored together.
func (t *Table) Openings(count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n, free := range t.free {
			if fits := int(free) >= min(count, roomToShare) || n == len(t.free)-1; fits && free > 0 && !yield(n) {
				return
			}
		}
		for n := len(t.pages); yield(n); {
			n++
		}
	}
}
