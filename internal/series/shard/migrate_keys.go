package shard

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// The log does not show what becomes of keys. So a migration between keyed stores also gives
// each slot of the target the key that the origin has in that same slot:
//
//  1. It does so after it has read entries and before it replays them, and names their refs by
//     those same pages. So a key that has been renamed keeps its points, with no state to store.
//  2. A slot is not reused before the replay has passed its removal, since the log keeps that entry.
//  3. A removal may thus be ahead of the replay. The place then notes how far the log went, and
//     it is a gap if a failover takes that back.
//  4. The target's refs are the origin's to give, so it may take no writes of its own.

// copyKeys does nothing unless the stores are keyed.
func (m *Migration) copyKeys(ctx context.Context, g *migrating) error {
	if !m.from.Keyed {
		return nil
	}
	if err := g.refreshCatalog(ctx); err != nil {
		return err
	}
	pages, _ := g.catalog.pages()
	if err := m.checkKeysUnwritten(ctx, g); err != nil {
		return err
	}
	changed := g.changedPages(pages)
	if err := m.deleteRemoved(ctx, g, pages, changed); err != nil {
		return err
	}
	for t := g.target; len(changed) > 0; {
		n := 0
		for ; n < len(changed) && !t.Full(); n++ {
			t.copyPage(changed[n], catalog.PageAt(pages, changed[n]))
		}
		err := t.Commit(ctx)
		if err == nil {
			changed = changed[n:]
		} else if errors.Is(err, ErrBehind) {
			err = m.checkKeysUnwritten(ctx, g)
		}
		if err != nil {
			return err
		}
	}
	g.copied = pages
	return nil
}

// checkKeysUnwritten brings the target's transactor to the present.
func (m *Migration) checkKeysUnwritten(ctx context.Context, g *migrating) error {
	s := m.to.shards[g.index]
	if g.target == nil {
		g.target = m.to.NewTransactor(g.index)
		g.target.migrating = true
	}
	if err := g.target.skipToPresent(ctx); err != nil {
		return err
	}
	fields, err := s.readMarker(ctx, "own_keys")
	if err != nil {
		return err
	}
	written, err := m.hasOwnEntries(ctx, s, g.target.view.entry)
	if err == nil && (written || fields.text() != "") {
		return fault.Newf(fault.ErrConflict, "the keyed store %s has had writes of its own, so it cannot follow the origin; "+
			"migrate into a new store, and write to it only once the origin's writers have stopped and it has caught up", s.Store)
	}
	return err
}

// changedPages returns those that the target may not have as they are in pages.
func (g *migrating) changedPages(pages []*catalog.Page) (changed []int) {
	for n := range max(len(pages), g.target.table.PageCount()) {
		if n >= len(g.copied) || g.copied[n] != catalog.PageAt(pages, n) {
			changed = append(changed, n)
		}
	}
	return changed
}

// deleteRemoved deletes the points of the target's keys that the origin has removed.
func (m *Migration) deleteRemoved(ctx context.Context, g *migrating, pages []*catalog.Page, changed []int) error {
	var removed []uint32
	var ids []labels.ID
	for _, n := range changed {
		for i := range pageSize {
			ref, slot := uint32(n*pageSize+i), catalog.PageAt(pages, n).Slot(i)
			key, has := g.target.KeyAt(ref)
			if has && (slot.Free() || slot.Removed) {
				removed, ids = append(removed, ref), append(ids, key.ID)
			} else if slot.Removed && !catalog.PageAt(g.copied, n).Slot(i).Removed {
				removed = append(removed, ref)
			}
		}
	}
	if len(removed) == 0 {
		return nil
	}
	if err := m.noteAhead(ctx, g, removed); err != nil {
		return err
	}
	for some := range slices.Chunk(ids, logentry.MaxLen) {
		if err := m.append(ctx, g, m.to.deleteAll(some), g.Entry); err != nil {
			return err
		}
	}
	return nil
}

func (set *Set) deleteAll(ids []labels.ID) *Batch {
	batch := set.NewBatch()
	batch.Delete = new(point.Always)
	for _, id := range ids {
		batch.Add(id, 0, 0)
	}
	return batch
}

// noteAhead has the place note the end of a log that includes the removal of some refs.
func (m *Migration) noteAhead(ctx context.Context, g *migrating, removed []uint32) error {
	end, err := m.checkLog(ctx, g)
	if err != nil {
		return err
	}
	if err := g.refreshCatalog(ctx); err != nil {
		return err
	}
	for _, ref := range removed {
		if _, listed := keyIn(g.catalog.slot(ref), ref); listed {
			return gapByFailover
		}
	}
	next := g.place
	next.Ahead, next.AheadToken = end.entry, end.token
	return m.savePlace(ctx, g, next)
}

// checkAhead returns a gap if the log has lost the entry that noteAhead last noted.
func (g *migrating) checkAhead(ctx context.Context) error {
	if g.Ahead <= g.Entry {
		return nil
	}
	messages, err := g.readStream(ctx, g.keys.log(), g.Ahead, g.Ahead, 1)
	if err == nil && (len(messages) == 0 || field(messages[0], "token") != g.AheadToken) {
		return gapByFailover
	}
	return err
}

// copyPage gives page n the keys of another store's page.
func (t *Transactor) copyPage(n int, p *catalog.Page) {
	if n >= t.table.PageCount() {
		t.editPage(n) // Pages have no gaps, so one with no keys is stored too.
	}
	for i := range pageSize {
		ref := uint32(n*pageSize + i)
		want, wanted := keyIn(p.Slot(i), ref)
		switch have, _ := t.KeyAt(ref); {
		case have == want:
		case wanted:
			t.put(ref, catalog.Slot{ID: want.ID, Attributes: want.Attributes})
		default:
			t.put(ref, catalog.Slot{ID: have.ID, Removed: true})
		}
	}
}

// copiedID returns the ID that the target has for a ref, or the zero ID if its key was removed.
func (g *migrating) copiedID(ref uint32) labels.ID {
	return catalog.PageAt(g.copied, pageOf(ref)).Listed(slotOf(ref))
}

// name returns the series of an entry's refs, and whether the catalog has them all.
func (g *migrating) name(refs []int64) (ids []labels.ID, known bool) {
	ids, _ = g.catalog.idsOf(refs)
	known = !slices.Contains(ids, labels.ID{})
	if g.Keyed {
		for i, ref := range refs {
			ids[i] = g.copiedID(uint32(ref))
		}
	}
	return ids, known
}
