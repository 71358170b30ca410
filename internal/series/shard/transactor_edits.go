package shard

import (
	"iter"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// edits is what a transactor has yet to commit.
type edits struct {
	points logentry.Entry
	// deletes has each ref's in order, and spans has the refs of each span.
	deletes map[uint32][]pendingDelete
	spans   map[point.Span][]int64
	deleted int

	pages map[int]*catalog.Slots
	// names has the ref of each name that has come or moved, or noRef for one that has gone.
	names map[string]uint32
	// gained is how many more keys there are, and slotBytes the size of the pages' slots, with those that were put.
	gained, slotBytes int
	// opening is a page before which none has a free slot.
	opening int
	// creates is set if a key is new, and replaces if an ID has lost its ref.
	creates, replaces bool
}

// pendingDelete is a span, and how many of the transaction's points came before it.
type pendingDelete struct {
	span  point.Span
	after int
}

const noRef = logentry.MaxRefs

func (e *edits) empty() bool { return len(e.points.Refs)+len(e.spans)+len(e.pages) == 0 }

// Rollback drops the edits.
func (t *Transactor) Rollback() {
	t.points.Reset()
	t.edits = edits{points: t.points}
}

// Full reports whether the edits are as many as one short call should take. A commit of many
// times more fails with fault.ErrTooLarge.
func (t *Transactor) Full() bool {
	return len(t.points.Refs)+t.deleted >= logentry.MaxLen/2 || len(t.spans) >= maxCallItems/2 ||
		len(t.pages) >= pagesPerEdit || t.slotBytes >= maxCallBytes
}

func (t *Transactor) slot(ref uint32) catalog.Slot {
	if slots := t.pages[pageOf(ref)]; slots != nil {
		return slots[slotOf(ref)]
	}
	return t.table.Slot(ref)
}

// Key returns the key of a name, in the view with the edits.
func (t *Transactor) Key(name string) (Key, bool) {
	ref, found := t.names[name]
	if !found {
		ref, found = t.table.FindName(name)
	}
	if !found {
		return Key{}, false
	}
	return t.KeyAt(ref)
}

// KeyAt is Key for a ref.
func (t *Transactor) KeyAt(ref uint32) (Key, bool) { return keyIn(t.slot(ref), ref) }

// Keys yields every key in order of ref. The caller may edit them meanwhile.
func (t *Transactor) Keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for ref := uint32(0); pageOf(ref) < t.table.PageCount() || t.pages[pageOf(ref)] != nil; ref++ {
			if key, listed := t.KeyAt(ref); listed && !yield(key) {
				return
			}
		}
	}
}

// Create adds a key, whose ref may be used at once.
func (t *Transactor) Create(id labels.ID, attributes string) (Key, error) {
	s := t.shard
	switch limit := s.Rules().MaxSeries; {
	case limit > 0 && s.set.KeyCount()+t.gained >= limit:
		return Key{}, fault.Newf(fault.ErrTooLarge, "store %s has its limit of %d keys; delete some, or raise max-series", s.Store, limit)
	case limit == 0 && s.set.CatalogIsFull():
		return Key{}, fault.Newf(fault.ErrTooLarge, "the keys of store %s take as much of each process's memory as they may by default; "+
			"delete some, or set max-series to go further", s.Store)
	}
	return t.create(id, attributes)
}

func (t *Transactor) create(id labels.ID, attributes string) (Key, error) {
	if err := t.checkSlot(noRef, id, attributes); err != nil {
		return Key{}, err
	}
	ref := t.freeRef()
	if ref >= logentry.MaxRefs {
		return Key{}, t.shard.outOfRefs()
	}
	t.put(ref, catalog.Slot{ID: id, Attributes: attributes})
	t.creates = true
	return Key{ref, id, attributes}, nil
}

func (t *Transactor) freeRef() uint32 {
	for ; ; t.opening++ {
		if t.table.IsFull(t.opening) {
			continue
		}
		for ref := uint32(t.opening * pageSize); pageOf(ref) == t.opening; ref++ {
			if t.slot(ref).Free() {
				return ref
			}
		}
	}
}

// Replace gives a key other attributes, labels or a name of the same shard. It keeps its points.
func (t *Transactor) Replace(ref uint32, id labels.ID, attributes string) error {
	key, listed := t.KeyAt(ref)
	if !listed {
		return fault.Newf(fault.ErrNotFound, "%s has no key to become %.80q", t.shard, id.Name())
	}
	if err := t.checkSlot(ref, id, attributes); err != nil {
		return err
	}
	if key.ID != id || key.Attributes != attributes {
		t.put(ref, catalog.Slot{ID: id, Attributes: attributes})
	}
	return nil
}

func (t *Transactor) checkSlot(ref uint32, id labels.ID, attributes string) error {
	switch other, taken := t.Key(id.Name()); {
	case taken && other.Ref != ref:
		return fault.Newf(fault.ErrConflict, "key %.80q exists; delete it first", id.Name())
	case t.shard.set.ShardOf(id) != t.shard.index:
		return fault.Invalidf("key %.80q belongs to another shard; give both names the same hash tag", id.Name())
	case len(attributes) > MaxAttributes:
		return fault.Newf(fault.ErrTooLarge, "the settings and rules of key %.80q take %d bytes and the limit is %d; use fewer rules, or shorter names",
			id.Name(), len(attributes), MaxAttributes)
	}
	return nil
}

// Remove deletes a key with its points. Its name is free at once.
func (t *Transactor) Remove(ref uint32) {
	if key, listed := t.KeyAt(ref); listed {
		t.Delete(ref, point.Always)
		t.put(ref, catalog.Slot{ID: key.ID, Removed: true})
	}
}

// editPage returns the slots that page n is to have.
func (t *Transactor) editPage(n int) *catalog.Slots {
	if t.pages == nil {
		t.pages, t.names = map[int]*catalog.Slots{}, map[string]uint32{}
	}
	if t.pages[n] == nil {
		t.pages[n] = new(t.table.Page(n).Slots())
		for _, slot := range t.pages[n] {
			t.slotBytes += len(slot.ID.Key()) + len(slot.Attributes)
		}
	}
	return t.pages[n]
}

func (t *Transactor) put(ref uint32, slot catalog.Slot) {
	was, wasListed := t.KeyAt(ref)
	t.editPage(pageOf(ref))[slotOf(ref)] = slot
	now, listed := keyIn(slot, ref)
	if wasListed {
		t.names[was.ID.Name()] = noRef
		t.gained, t.replaces = t.gained-1, t.replaces || was.ID != now.ID
	}
	if listed {
		t.names[now.ID.Name()] = ref
		t.gained, t.slotBytes = t.gained+1, t.slotBytes+len(now.ID.Key())+len(now.Attributes)
	}
}

// Add gives a key a point, in place of any at that time. The time must be a whole
// millisecond, within point.Always, and the key must pass [Transactor.CheckRoom].
func (t *Transactor) Add(ref uint32, time int64, value float64) {
	e := &t.points
	e.Refs, e.Times, e.Values = append(e.Refs, int64(ref)), append(e.Times, time), append(e.Values, value)
}

// Delete removes a key's points in a span, those added earlier in the transaction included.
func (t *Transactor) Delete(ref uint32, span point.Span) {
	span = span.Intersect(point.Always)
	if span.Empty() {
		return
	}
	if t.deletes == nil {
		t.deletes, t.spans = map[uint32][]pendingDelete{}, map[point.Span][]int64{}
	}
	t.deletes[ref] = append(t.deletes[ref], pendingDelete{span, len(t.points.Refs)})
	t.spans[span] = append(t.spans[span], int64(ref))
	t.deleted++
}

// entries yields the log entries that have the edits' effect. The deletes come first, and the
// points that they would have removed are left out, so the order of the edits costs no entries.
func (e *edits) entries(yield func(*logentry.Entry) bool) {
	const most = logentry.MaxLen
	for span, refs := range e.spans {
		for some := range slices.Chunk(refs, most) {
			if !yield(&logentry.Entry{Refs: some, Delete: &span}) {
				return
			}
		}
	}
	var kept logentry.Entry
	for i, ref := range e.points.Refs {
		if !e.deletesPoint(i) {
			kept.Refs, kept.Times, kept.Values = append(kept.Refs, ref), append(kept.Times, e.points.Times[i]), append(kept.Values, e.points.Values[i])
		}
		if n := len(kept.Refs); n == most || n > 0 && i == len(e.points.Refs)-1 {
			if !yield(&kept) {
				return
			}
			kept.Reset()
		}
	}
}

func (e *edits) deletesPoint(i int) bool {
	for _, d := range e.deletes[uint32(e.points.Refs[i])] {
		if d.after > i && d.span.Has(e.points.Times[i]) {
			return true
		}
	}
	return false
}
