package shard

import (
	"bytes"
	"slices"
	"sort"

	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// memtable is a run of log entries, decoded and sorted by page. It takes no memory and
// no time for each series, only for each point.
type memtable struct {
	// It holds the entries after this one.
	after   uint64
	entries []entryNote
	pages   []loggedPage
}

type entryNote struct {
	token  string
	weight int
	tally  TallyID
}

// loggedPage is one page's part of a memtable. Its slices only grow at the end and shrink
// at the front, so a copy of it stays as it was.
type loggedPage struct {
	points    bySlot[point.Logged]
	deletions bySlot[deletion]
}

// bySlot is items in order of arrival, each with its series' slot in the page.
type bySlot[T point.Logged | deletion] struct {
	slots []byte
	items []T
}

// grow makes room for n more, and returns it.
func (s *bySlot[T]) grow(n int) ([]byte, []T) {
	start := len(s.items)
	if start+n > cap(s.items) {
		s.items = append(make([]T, 0, 2*start+n), s.items...)
	}
	s.slots, s.items = slices.Grow(s.slots, n)[:start+n], s.items[:start+n]
	return s.slots[start:], s.items[start:]
}

// of returns a slot's items, which must not be changed.
func (s bySlot[T]) of(slot byte) []T {
	count := bytes.Count(s.slots, []byte{slot})
	if count == len(s.items) {
		return slices.Clip(s.items)
	}
	found, at := make([]T, count), 0
	for i := range found {
		at += bytes.IndexByte(s.slots[at:], slot)
		found[i] = s.items[at]
		at++
	}
	return found
}

// sortInto is of for every slot at once. The results share space, which it reuses and returns.
func (s bySlot[T]) sortInto(each *[page.Size][]T, space []T) []T {
	var next [page.Size]int
	for _, slot := range s.slots {
		next[slot%page.Size]++
	}
	space = slices.Grow(space[:0], len(s.items))[:len(s.items)]
	start := 0
	for slot, count := range next {
		each[slot], next[slot] = space[start:start+count:start+count], start
		start += count
	}
	for i, slot := range s.slots {
		space[next[slot%page.Size]] = s.items[i]
		next[slot%page.Size]++
	}
	return space
}

// after returns the items that the entries past one brought.
func (s bySlot[T]) after(entry uint64, entryOf func(T) uint64) bySlot[T] {
	n := sort.Search(len(s.items), func(i int) bool { return entryOf(s.items[i]) > entry })
	if n == len(s.items) {
		return bySlot[T]{}
	}
	return bySlot[T]{s.slots[n:], s.items[n:]}
}

func (p loggedPage) of(ref uint32) pending {
	return pending{p.points.of(byte(ref % page.Size)), p.deletions.of(byte(ref % page.Size))}
}

func (t *memtable) restart(after uint64) { *t = memtable{after: after} }

func (t *memtable) last() uint64 { return t.after + uint64(len(t.entries)) }

func (t *memtable) entry(number uint64) entryNote { return t.entries[number-t.after-1] }

func (t *memtable) pageOf(ref uint32) loggedPage {
	if int(ref/page.Size) >= len(t.pages) {
		return loggedPage{}
	}
	return t.pages[ref/page.Size]
}

// of returns what the entries brought for a series.
func (t *memtable) of(ref uint32) pending { return t.pageOf(ref).of(ref).between(t.after, t.last()) }

// through returns a copy that ends at an entry, and does not change with t.
func (t *memtable) through(last uint64) *memtable {
	return &memtable{t.after, t.entries[:last-t.after], slices.Clone(t.pages)}
}

// refs returns, in order, the series that the entries may mention.
func (t *memtable) refs() (refs []uint32) {
	for n, p := range t.pages {
		var mentioned [page.Size]bool
		for _, slots := range [][]byte{p.points.slots, p.deletions.slots} {
			for _, slot := range slots {
				mentioned[slot%page.Size] = true
			}
		}
		for slot, is := range mentioned {
			if is {
				refs = append(refs, uint32(n*page.Size+slot))
			}
		}
	}
	return refs
}

// forget drops the entries up to folded.
func (t *memtable) forget(folded uint64) {
	if folded >= t.last() {
		t.restart(folded)
		return
	}
	for n, p := range t.pages {
		t.pages[n] = loggedPage{
			p.points.after(folded, func(l point.Logged) uint64 { return l.Entry }),
			p.deletions.after(folded, func(d deletion) uint64 { return d.entry }),
		}
	}
	t.entries, t.after = t.entries[folded-t.after:], folded
}

// add sorts an entry's points into their pages, a run of one page's at a time.
func (t *memtable) add(number uint64, e *logentry.Entry) {
	for start, end := 0, 0; start < len(e.Refs); start = end {
		n := int(uint64(e.Refs[start]) / page.Size)
		for end < len(e.Refs) && int(uint64(e.Refs[end])/page.Size) == n {
			end++
		}
		if n >= len(t.pages) {
			t.pages = append(t.pages, make([]loggedPage, n+1-len(t.pages))...)
		}
		refs := e.Refs[start:end]
		if e.Delete != nil {
			slots, deletions := t.pages[n].deletions.grow(len(refs))
			for i, ref := range refs {
				slots[i], deletions[i] = byte(ref)%page.Size, deletion{number, *e.Delete}
			}
			continue
		}
		slots, points := t.pages[n].points.grow(len(refs))
		times, values := e.Times[start:end], e.Values[start:end]
		for i, ref := range refs {
			slots[i], points[i] = byte(ref)%page.Size, point.Logged{Point: point.Point{Time: times[i], Value: values[i]}, Entry: number}
		}
	}
}
