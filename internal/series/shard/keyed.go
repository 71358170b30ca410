package shard

import (
	"context"
	"iter"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// In a keyed store, each series is a key. These hold there:
//
//  1. A name has one series, in the shard of the name's hash tag.
//  2. A key stays until it is removed, with or without points. A removed one keeps its ref,
//     but not its name, until it is retired.
//  3. A key keeps its ref when its ID is replaced. A write that took its refs from before
//     that, or from before a removal, is refused. A read that had the old ID is told.
//  4. Points change only by the log, or with a new bypassed in the marker. No sweep removes any.

// MaxAttributes is the most bytes of a key's attributes.
const MaxAttributes = catalog.MaxAttributes

// Key is a series of a keyed store.
type Key struct {
	// Ref is its number in its shard.
	Ref uint32
	ID  labels.ID
	// Attributes mean nothing to the engine. A key that an ordinary write has made has none.
	Attributes string
}

func keyIn(slot catalog.Slot, ref uint32) (Key, bool) {
	if slot.Free() || slot.Removed {
		return Key{}, false
	}
	return Key{ref, slot.ID, slot.Attributes}, true
}

// nameIsTaken reports whether the table is a keyed store's, and has a series of the same name.
func nameIsTaken(table *catalog.Table, id labels.ID) bool {
	if !table.ByName {
		return false
	}
	_, taken := table.FindName(id.Name())
	return taken
}

// ShardOfName returns the index of the shard that holds a key.
func (set *Set) ShardOfName(name string) int {
	if set.Len() == 1 {
		return 0
	}
	return set.shardOfHash(xxhash.Sum64String(hashTag(name)))
}

// hashTag returns the part of a name by which Redis Cluster would place it.
func hashTag(name string) string {
	_, rest, _ := strings.Cut(name, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return name
}

// RefreshKeys makes [Set.Key], [Set.Keys] and [Set.KeyCount] show every change that was
// stored before the call. It takes one round trip if they do already.
func (set *Set) RefreshKeys(ctx context.Context) error {
	_, _, err := set.prepareSelect(ctx, labels.Selector{})
	return err
}

// Key returns the key of a name, as this process last saw it.
func (set *Set) Key(name string) (Key, bool) {
	m := &set.shards[set.ShardOfName(name)].catalog
	m.mu.RLock()
	defer m.mu.RUnlock()
	ref, found := m.table.FindName(name)
	if !found {
		return Key{}, false
	}
	return keyIn(m.table.Slot(ref), ref)
}

// Keys yields a shard's keys from a ref on, in order of ref, as this process last saw them.
func (set *Set) Keys(shard int, from uint32) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		pages, _ := set.shards[shard].catalog.pages()
		for ref := from; pageOf(ref) < len(pages); ref++ {
			if key, listed := keyIn(pages[pageOf(ref)].Slot(slotOf(ref)), ref); listed && !yield(key) {
				return
			}
		}
	}
}

// KeyCount returns how many keys this process last saw.
func (set *Set) KeyCount() (count int) {
	for _, s := range set.shards {
		s.catalog.mu.RLock()
		count += s.catalog.table.Len()
		s.catalog.mu.RUnlock()
	}
	return count
}

// pages returns the mirror's pages, and their revision.
func (m *mirror) pages() ([]*catalog.Page, revision) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.table.Pages(), m.revision
}
