package shard

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// Pin is a key as a reader found it, by which the reader can follow it to another ID.
type Pin struct {
	Key
	revision revision
	relabels uint64
}

// Pin is [Set.Key] for a reader of the key's points.
func (set *Set) Pin(name string) (Pin, bool) {
	m := &set.shards[set.ShardOfName(name)].catalog
	m.mu.RLock()
	defer m.mu.RUnlock()
	ref, found := m.table.FindName(name)
	if !found {
		return Pin{}, false
	}
	return set.pinIn(m, ref)
}

// pinIn is for a caller who holds the mirror's mu.
func (set *Set) pinIn(m *mirror, ref uint32) (Pin, bool) {
	key, listed := keyIn(m.table.Slot(ref), ref)
	return Pin{key, m.revision, set.Relabels()}, listed
}

// occupant pins the key that has a pin's ref now, if any has.
func (set *Set) occupant(p *Pin) (Pin, bool) {
	m := &set.shards[set.ShardOf(p.ID)].catalog
	m.mu.RLock()
	defer m.mu.RUnlock()
	return set.pinIn(m, p.Ref)
}

// RunPinned is Run for keys. It fills in the scan's Series. It reads no more of a key that gets
// another ID, even if a new key has taken the old one; [Set.Follow] then tells where the rest is.
func (set *Set) RunPinned(ctx context.Context, pins []Pin, scan Scan) error {
	scan.Series = make([]labels.ID, len(pins))
	for i := range pins {
		scan.Series[i] = pins[i].ID
	}
	scan.snapshotted = func(i int, taken *snapshot) {
		if taken.ref == pins[i].Ref {
			return
		}
		if _, listed := set.occupant(&pins[i]); listed {
			*taken = snapshot{head: layout.NewHead()}
		}
	}
	return set.Run(ctx, scan)
}

// Follow moves a pin if a scan may have missed some of its key's points for a change of ID. It fails with
// [ErrRelabelled] if it cannot tell a renamed key from another that has been given its ref.
func (set *Set) Follow(ctx context.Context, p *Pin) (moved bool, _ error) {
	if !set.Relabelled(p.relabels, func(old labels.ID) bool { return old == p.ID }) {
		return false, nil
	}
	next, listed := set.occupant(p)
	if !listed {
		return false, nil
	}
	if next.ID.Name() != p.ID.Name() {
		_, _, err := set.shards[set.ShardOf(p.ID)].readStrings(ctx, p.revision, nil)
		if errors.Is(err, errStale) {
			return false, ErrRelabelled
		}
		if err != nil {
			return false, err
		}
	}
	*p = next
	return true, nil
}
