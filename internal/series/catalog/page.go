// Package catalog holds the series of a shard by their refs: the stored form of a page and
// of its filter, the table that finds a series' ref, and the index that answers selectors.
// It does no I/O. docs/internals/series-formats.md has the bytes.
package catalog

import (
	"iter"
	"math/bits"
	"strings"

	"github.com/redoubt/redoubt/internal/series/labels"
)

// PageSize is the number of slots in a page. With labels.MaxBytes, it keeps a page near
// half a MiB at worst.
const PageSize = 128

// MaxAttributes is the most bytes of a slot's attributes. It keeps any page under 1 MiB.
const MaxAttributes = 3584

// Slot is one ref's place in a page.
type Slot struct {
	ID labels.ID
	// Retiring is set on an empty series that is about to leave. A writer must clear it
	// before using the ref.
	Retiring bool
	// Removed is set on a key that awaits retirement. Only its ref leads to it, so another
	// series may have its ID.
	Removed bool
	// Attributes are a key's, and mean nothing here.
	Attributes string
}

// Free reports whether the slot has no series.
func (s Slot) Free() bool { return s.ID.Key() == "" }

// Slots is a page in the form in which it is edited.
type Slots [PageSize]Slot

// Page never changes. It has one string for all its series, so that it is small and the
// garbage collector has little to follow. A nil Page has only free slots.
type Page struct {
	keys    string
	old     bool
	entries [PageSize]entry
	// attributes is nil if no slot has any.
	attributes *[PageSize]string
}

// entry is a slot's key, as a range of the page's keys, and that key's hash.
type entry struct {
	hash     uint64
	start    uint32
	size     uint16
	retiring bool
	removed  bool
}

// NewPage returns the page that has the slots.
func NewPage(slots *Slots) *Page {
	size := 0
	for i := range slots {
		size += len(slots[i].ID.Key())
	}
	var keys strings.Builder
	keys.Grow(size)
	p := new(Page)
	for i, s := range slots {
		if !s.Free() {
			p.entries[i] = entry{s.ID.Hash(), uint32(keys.Len()), uint16(len(s.ID.Key())), s.Retiring, s.Removed}
			p.setAttributes(i, s.Attributes)
			keys.WriteString(s.ID.Key())
		}
	}
	p.keys = keys.String()
	return p
}

func (p *Page) setAttributes(i int, attributes string) {
	if attributes == "" {
		return
	}
	if p.attributes == nil {
		p.attributes = new([PageSize]string)
	}
	p.attributes[i] = attributes
}

func (p *Page) key(e *entry) string { return p.keys[e.start:][:e.size] }

// Slot returns slot i.
func (p *Page) Slot(i int) Slot {
	if p == nil {
		return Slot{}
	}
	e := &p.entries[i]
	slot := Slot{ID: labels.FromHashedKey(p.key(e), e.hash), Retiring: e.retiring, Removed: e.removed}
	if p.attributes != nil {
		slot.Attributes = p.attributes[i]
	}
	return slot
}

// Listed returns the series that can be found in slot i, or the zero ID.
func (p *Page) Listed(i int) labels.ID {
	if p == nil || p.entries[i].removed {
		return labels.ID{}
	}
	e := &p.entries[i]
	return labels.FromHashedKey(p.key(e), e.hash)
}

// attributeBytes counts once the attributes that neighbours share.
func (p *Page) attributeBytes() (bytes int) {
	if p == nil || p.attributes == nil {
		return 0
	}
	for i, attributes := range p.attributes {
		if i == 0 || attributes != p.attributes[i-1] {
			bytes += len(attributes)
		}
	}
	return bytes
}

// Slots returns a copy of all the slots.
func (p *Page) Slots() (slots Slots) {
	for i := range slots {
		slots[i] = p.Slot(i)
	}
	return slots
}

// Old reports whether the page was read from version 1, which has no filter.
func (p *Page) Old() bool { return p != nil && p.old }

// used returns how many slots have a series.
func (p *Page) used() (n int) {
	for i := range PageSize {
		if !p.Slot(i).Free() {
			n++
		}
	}
	return n
}

// pairs yields the label pairs of some of the 64 slots from first on, each with slots that
// have it. Neighbours share most pairs, so those are yielded together; a pair may still come
// several times.
func (p *Page) pairs(first int, slots uint64) iter.Seq2[labels.Pair, uint64] {
	return func(yield func(labels.Pair, uint64) bool) {
		type run struct {
			pair  labels.Pair
			slots uint64
		}
		runs, pairs := make([]run, 0, 16), make([]labels.Pair, 0, 16)
		for rest := slots; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			pairs = p.Listed(first + i).AppendPairs(pairs[:0])
			for j, pair := range pairs {
				if j == len(runs) {
					runs = append(runs, run{pair: pair})
				}
				if runs[j].pair != pair {
					if !yield(runs[j].pair, runs[j].slots) {
						return
					}
					runs[j] = run{pair: pair}
				}
				runs[j].slots |= 1 << i
			}
		}
		for _, r := range runs {
			if !yield(r.pair, r.slots) {
				return
			}
		}
	}
}
