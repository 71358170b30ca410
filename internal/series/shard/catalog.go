package shard

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// The catalog numbers a shard's series. Redis keeps it in pages, and each
// process keeps a mirror, from which it answers selectors. A series' number, its
// ref, is small so that log entries and keys are, and is reused once it leaves.

const pageSize = catalog.PageSize

// revision is a state of the catalog. The number orders; the token identifies.
type revision struct {
	number int
	token  string
}

// mirror is a process's copy of the catalog. One that has wanted only a few series has only
// some pages. These hold whenever mu is free:
//
//  1. Every page that it has is as it was at its revision. It has the last page.
//  2. It has every series that one of its probes stands for, or all if it is complete.
//  3. It keeps its pages and probes, and once complete it stays so.
//
// So a series that is not in an incomplete mirror is absent only if the mirror covers it.
// A compactor's mirror is complete.
type mirror struct {
	// changing admits one goroutine to update the mirror or revise the catalog. That one
	// may read the fields under mu without it.
	changing mutex

	mu       sync.RWMutex
	revision revision
	table    catalog.Table
	complete bool
	probes   []catalog.Probe
	// scans counts the times that it has read the filters.
	scans int
	// bytes is the table's, for every write to look at.
	bytes atomic.Int64
	// relabels is set in a keyed store.
	relabels *relabels

	// index follows table, but only when a selection needs it, as writers never do.
	index     catalog.Index
	indexing  sync.Mutex
	unindexed atomic.Bool
}

// install moves the mirror to a revision with pageCount pages, given every page
// that differs. The caller holds mu.
func (m *mirror) install(to revision, pageCount int, pages []numberedPage) {
	m.table.Resize(pageCount)
	for _, p := range pages {
		if m.relabels != nil {
			m.relabels.note(m.table.Page(p.number), p.Page)
		}
		m.table.Put(p.number, p.Page)
	}
	if to != m.revision || len(pages) > 0 {
		m.unindexed.Store(true)
	}
	m.revision = to
	m.bytes.Store(m.table.Bytes())
}

type numberedPage struct {
	number int
	*catalog.Page
}

// covers reports whether the mirror has all that a probe stands for. The caller holds mu.
func (m *mirror) covers(probe catalog.Probe) bool {
	return m.complete || slices.ContainsFunc(m.probes, func(p catalog.Probe) bool { return p.Includes(probe) })
}

// coversSeries is covers for one series. The caller holds mu.
func (m *mirror) coversSeries(id labels.ID) bool {
	return m.complete || m.covers(m.probeOf(id))
}

// probeOf also stands for the series that would keep one out of a keyed store.
func (m *mirror) probeOf(id labels.ID) catalog.Probe {
	if m.table.ByName {
		return catalog.ProbeOfName(id)
	}
	return catalog.ProbeOfSeries(id)
}

// revisionCovering returns the mirror's revision, and whether it covers a probe.
func (m *mirror) revisionCovering(probe catalog.Probe) (revision, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.revision, m.covers(probe)
}

// uncovered returns what the mirror must catch up on, to be sure of some series.
func (m *mirror) uncovered(ids iter.Seq[labels.ID]) (probes []catalog.Probe) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.complete {
		return nil
	}
	for id := range ids {
		probe := m.probeOf(id)
		if !m.covers(probe) && !slices.ContainsFunc(probes, func(p catalog.Probe) bool { return p.Includes(probe) }) {
			probes = append(probes, probe)
		}
		if len(probes) > maxProbes {
			return []catalog.Probe{everything}
		}
	}
	return probes
}

func (m *mirror) current() revision {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.revision
}

// lookup finds a series that the mirror covers.
func (m *mirror) lookup(id labels.ID) (ref uint32, ok bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	ref, _, ok = m.table.Find(id)
	return ref, ok
}

// lookupAll is lookup for n series. It is quickest for those that come in order of ref.
func (m *mirror) lookupAll(n int, id func(i int) labels.ID, found func(i int, ref uint32, ok bool)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	next := uint32(0)
	for i := range n {
		ref := next
		_, ok := m.table.Holds(ref, id(i))
		if !ok {
			ref, _, ok = m.table.Find(id(i))
		}
		found(i, ref, ok)
		next = ref + 1
	}
}

func (m *mirror) pageCount() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.table.PageCount()
}

// len returns the number of series or, if the mirror is incomplete, the most that there can be.
func (m *mirror) len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !m.complete {
		return m.table.PageCount() * pageSize
	}
	return m.table.Len()
}

// refsFrom returns up to limit refs that are in use, from first on. It is for a compactor.
func (m *mirror) refsFrom(first uint32, limit int) (refs []uint32) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for ref := first; int(ref) < m.table.PageCount()*pageSize && len(refs) < limit; ref++ {
		if !m.table.Slot(ref).Free() {
			refs = append(refs, ref)
		}
	}
	return refs
}

// idsOf names refs, and returns the revision by which it did. That is zero if the mirror
// is incomplete.
func (m *mirror) idsOf(refs []int64) ([]labels.ID, revision) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	ids := make([]labels.ID, len(refs))
	for i, ref := range refs {
		ids[i] = m.table.Slot(uint32(ref)).ID
	}
	if !m.complete {
		return ids, revision{}
	}
	return ids, m.revision
}

func (m *mirror) slot(ref uint32) catalog.Slot {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.table.Slot(ref)
}

// idOf names any ref if the mirror is complete, and otherwise one that it has given out.
func (m *mirror) idOf(ref uint32) labels.ID { return m.slot(ref).ID }

// number appends the refs of a write's series, and returns the mirror's revision. They are
// unusable if any series is returned as not ready. A delete skips series that have left.
func (m *mirror) number(refs []int64, ids []labels.ID, deleting bool) (_ []int64, _ revision, unready []labels.ID) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	next := uint32(0)
	for i, id := range ids {
		if n := len(unready); n > 0 && unready[n-1].Hash() == id.Hash() && unready[n-1] == id {
			continue
		}
		// Collectors keep to one order, which is the one their series were numbered in. Other
		// writers send several points of a series in a row.
		ref := next
		if i > 0 && next > 0 && ids[i-1].Hash() == id.Hash() {
			ref--
		}
		retiring, listed := m.table.Holds(ref, id)
		if !listed {
			ref, retiring, listed = m.table.Find(id)
		}
		if listed && !retiring {
			refs, next = append(refs, int64(ref)), ref+1
		} else if listed || !deleting || !m.coversSeries(id) {
			unready = append(unready, id)
		}
	}
	return refs, m.revision, unready
}

// pick returns the series that a covered selector picks.
func (m *mirror) pick(ctx context.Context, selector labels.Selector) (*catalog.Selection, error) {
	m.updateIndex()
	return m.index.Pick(ctx, selector)
}

// matches is pick, in order of ID.
func (m *mirror) matches(ctx context.Context, selector labels.Selector) ([]labels.ID, error) {
	if id, ok := selector.Only(); ok {
		if _, listed := m.lookup(id); listed {
			return []labels.ID{id}, nil
		}
		return nil, nil
	}
	selection, err := m.pick(ctx, selector)
	if err != nil {
		return nil, err
	}
	return selection.Sorted(), nil
}

func (m *mirror) updateIndex() {
	m.indexing.Lock()
	defer m.indexing.Unlock()
	if m.unindexed.Swap(false) {
		m.mu.RLock()
		pages := m.table.Pages()
		m.mu.RUnlock()
		m.index.Update(pages)
	}
}
