package shard

import (
	"strings"
	"sync"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// A scan finds a series by its ID, so it finds nothing once the mirror has another ID in that
// slot. Nothing else about a relabel can disturb it. So the process's own account is enough to
// tell a reader that it must start again.

const relabelsKept = 1024

// relabels is the last IDs that a keyed store's mirrors have seen replaced by others.
type relabels struct {
	mu    sync.RWMutex
	count uint64
	// old has number n at n % relabelsKept.
	old []labels.ID
}

// note comes before the page is replaced.
func (r *relabels) note(was, now *catalog.Page) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range pageSize {
		old, next := was.Listed(i), now.Listed(i)
		if old == next || old.Key() == "" || next.Key() == "" {
			continue
		}
		if len(r.old) < relabelsKept {
			r.old = append(r.old, labels.ID{})
		}
		// The copy lets the page go.
		r.old[r.count%relabelsKept] = labels.FromHashedKey(strings.Clone(old.Key()), old.Hash())
		r.count++
	}
}

// Relabels returns a mark for [Set.Relabelled]. A reader takes it after it has caught up with
// the catalog, and before it picks its series.
func (set *Set) Relabels() uint64 {
	set.relabels.mu.RLock()
	defer set.relabels.mu.RUnlock()
	return set.relabels.count
}

// Relabelled reports whether an ID that matters may have been replaced since a mark. If so,
// a scan may have missed that series' points.
func (set *Set) Relabelled(mark uint64, matters func(old labels.ID) bool) bool {
	for r := &set.relabels; ; mark++ {
		r.mu.RLock()
		since := r.count - mark
		var old labels.ID
		if since > 0 {
			old = r.old[mark%relabelsKept]
		}
		r.mu.RUnlock()
		if since == 0 {
			return false
		}
		if since > relabelsKept || matters(old) {
			return true
		}
	}
}
