package page

import (
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// Editor gathers changes to a page, which [Editor.Flush] turns into one new run. A series'
// head is its records in the manifest's blocks, followed by its pending one.
type Editor struct {
	*Manifest
	pending [Size]Record
	// dropped has the blocks that no series needs any more.
	dropped   []Block
	changed   bool
	footprint int64
}

// Edit begins to change the manifest, in place.
func (m *Manifest) Edit() *Editor { return &Editor{Manifest: m, footprint: m.Footprint()} }

// Pending returns what a series has that is in no block yet.
func (e *Editor) Pending(slot int) Record { return e.pending[slot] }

// PendingSize returns about the bytes of the run that Flush would write.
func (e *Editor) PendingSize() (size int) {
	for i := range e.pending {
		if r := &e.pending[i]; !r.empty() {
			size += r.size()
		}
	}
	return size
}

// NextNumber is the first that a series of the page may give to a new part. No number
// is used twice, even by a series that has been empty in between.
func (e *Editor) NextNumber() uint64 { return e.nextNumber }

// Append adds a chunk that is later than the slot's Latest.
func (e *Editor) Append(slot int, c chunk.Chunk, commit layout.Commit) {
	e.pending[slot].Tail = append(slices.Clip(e.pending[slot].Tail), c)
	e.Slots[slot], e.changed = Slot{Commit: commit, Latest: c.Span.To, AtPoint: true}, true
}

// Replace gives a series a new head, whose directory is already packed.
func (e *Editor) Replace(slot int, head *layout.Head, directory []byte) {
	for _, run := range e.runs {
		for i := range run {
			if b := &run[i]; b.live.has(slot) {
				b.live.remove(slot)
				b.shadowed = true
			}
		}
	}
	e.dropUnused()
	e.pending[slot] = Record{directory, head.Tail}
	latest := head.Latest()
	atPoint := head.Span().Has(latest) && !head.Expired.Has(latest)
	e.Slots[slot], e.changed = Slot{Commit: head.Commit, Latest: latest, AtPoint: atPoint}, true
	e.nextNumber = max(e.nextNumber, head.NextNumber)
}

// MarkLost notes that a series, which has no records, should have had some.
func (e *Editor) MarkLost(slot int) { e.Slots[slot] = Slot{Latest: unknown, Lost: true} }

// Touch makes Flush store the manifest, whether or not any series has changed.
func (e *Editor) Touch() { e.changed = true }

func (e *Editor) dropUnused() {
	for i, run := range e.runs {
		e.runs[i] = slices.DeleteFunc(run, func(b Block) bool {
			if b.live.empty() {
				e.dropped = append(e.dropped, b)
			}
			return b.live.empty()
		})
	}
	e.runs = slices.DeleteFunc(e.runs, func(run []Block) bool { return len(run) == 0 })
}

// Encoded is a block to store.
type Encoded struct {
	Number uint64
	Data   []byte
}

// Update is what must be stored in one atomic step, in this order.
type Update struct {
	Put      []Encoded
	Manifest []byte
	Drop     []Block
	// Grown is how much the page's Footprint changes.
	Grown int64
}

// Flush returns the changes since it was last called, if there are any.
func (e *Editor) Flush() (u Update, changed bool) {
	if !e.changed {
		return u, false
	}
	var run []Block
	w := blockWriter{offsets: map[string]int{}}
	closeBlock := func() {
		data := w.finish()
		b := Block{Number: e.nextNumber, Size: len(data), Checksum: wire.Checksum(data), live: w.slots, latest: layout.Nothing}
		for slot := range w.slots.all() {
			b.latest = max(b.latest, e.Slots[slot].Latest)
		}
		e.nextNumber++
		run, u.Put = append(run, b), append(u.Put, Encoded{b.Number, data})
		w.reset()
	}
	for slot := range e.pending {
		if r := &e.pending[slot]; !r.empty() && !w.add(slot, r) {
			closeBlock()
			w.add(slot, r)
		}
	}
	if !w.slots.empty() {
		closeBlock()
		e.runs = append(e.runs, run)
	}
	u.Manifest, u.Drop = e.Encode(), e.dropped
	u.Grown = e.Footprint() - e.footprint
	*e = Editor{Manifest: e.Manifest, footprint: e.footprint + u.Grown}
	return u, true
}
