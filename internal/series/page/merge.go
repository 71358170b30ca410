package page

import (
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/series/chunk"
)

// Merge is a choice of a page's newest runs, to be written again as one with what is pending.
type Merge struct {
	runs int
	// Whole is set if they are all that the page has.
	Whole bool
	// Blocks are the ones to fetch for it. If there are none, there is nothing to do.
	Blocks []Block
}

// A merge waits for this many runs, so that a point is encoded again once for each
// fourfold growth of its page.
const leastRunsToMerge = 3

func sizeOf(run []Block) (size int) {
	for _, b := range run {
		size += b.Size
	}
	return size
}

func (e *Editor) newest(runs int) Merge {
	return Merge{runs, runs == len(e.runs), slices.Concat(e.runs[len(e.runs)-runs:]...)}
}

// DueMerge returns the newest runs, back to the oldest that is little larger than all
// after it, if they are enough. So sizes fall steeply from run to run, and runs are few.
func (e *Editor) DueMerge() Merge {
	newer, runs := e.PendingSize(), 0
	for i, run := range slices.Backward(e.runs) {
		size := sizeOf(run)
		if size <= newer+newer/4 {
			runs = len(e.runs) - i
		}
		newer += size
	}
	if runs < leastRunsToMerge {
		return Merge{}
	}
	return e.newest(runs)
}

// CleaningMerge returns all runs if any has records that no longer count. Those may hold
// deleted points, which must not stay in Redis.
func (e *Editor) CleaningMerge() Merge {
	for _, run := range e.runs {
		if slices.ContainsFunc(run, func(b Block) bool { return b.shadowed }) {
			return e.newest(len(e.runs))
		}
	}
	return Merge{}
}

// SettlingMerge is for a page whose writes have paused. It returns all runs, unless
// the oldest is nearly the whole page already.
func (e *Editor) SettlingMerge() Merge {
	if len(e.runs) > 1 && 16*sizeOf(slices.Concat(e.runs[1:]...)) > sizeOf(e.runs[0]) {
		return e.newest(len(e.runs))
	}
	return e.CleaningMerge()
}

// Absorb makes the records of a merge's blocks pending. contents has nil for a block that is
// damaged. Its series keep their older records where they are, and take no more points unread.
func (e *Editor) Absorb(m Merge, contents []*Content) {
	var absorbed, stopped slotSet
	for _, run := range slices.Backward(e.runs[len(e.runs)-m.runs:]) {
		for i := range run {
			b, content := &run[i], contents[len(contents)-len(run)+i]
			for slot := range b.live.all() {
				if !stopped.has(slot) && e.prepend(slot, content) {
					b.live.remove(slot)
					b.shadowed = true
					absorbed.add(slot)
				} else {
					stopped.add(slot)
				}
			}
		}
		contents = contents[:len(contents)-len(run)]
	}
	e.coalesce(absorbed)
	for slot := range stopped.all() {
		e.Slots[slot].Latest, e.Slots[slot].AtPoint = unknown, false
	}
	e.dropUnused()
	e.changed = true
}

// coalesce joins the series' small chunks. That is most of a merge's work, so it takes several processors.
func (e *Editor) coalesce(slots slotSet) {
	var workers sync.WaitGroup
	for i, word := range slots {
		var share slotSet
		share[i] = word
		workers.Go(func() {
			for slot := range share.all() {
				// Chunks that do not decode are for a read to report.
				if tail, err := chunk.Coalesce(e.pending[slot].Tail); err == nil {
					e.pending[slot].Tail = tail
				}
			}
		})
	}
	workers.Wait()
}

// prepend puts a series' record in a block before its pending one, if it can be read.
func (e *Editor) prepend(slot int, content *Content) bool {
	if content == nil {
		return false
	}
	record, err := content.Record(slot)
	if err == nil {
		record.Extend(e.pending[slot])
		e.pending[slot] = record
	}
	return err == nil
}
