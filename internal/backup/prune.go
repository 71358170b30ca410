package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/dump"
	"github.com/redoubt/redoubt/internal/fault"
)

// abandonedAfter is the age at which a backup with no manifest is taken for one that was
// killed. One that is only slow then fails, since it looks for its files at the end.
const abandonedAfter = 24 * time.Hour

func (t *taking) removeRemains(ctx context.Context) {
	for _, f := range t.earlier {
		if _, ours := f.sizes[unfinishedName]; ours && f.manifest == nil && f.damage == nil && t.manifest.Began.Sub(timeOf(f.id)) > abandonedAfter {
			t.remove(ctx, f)
		}
	}
}

func (t *taking) remove(ctx context.Context, f *folder) {
	if err := t.config.Shelf.discard(ctx, f); err != nil {
		t.warn("backup %s could not be removed: %v", f.id, err)
	} else {
		t.taken.Removed = append(t.taken.Removed, f.id)
	}
}

// forerunners returns the earlier backups of the same key prefix, newest first.
func (t *taking) forerunners() []*folder {
	return slices.DeleteFunc(slices.Clone(t.earlier), func(f *folder) bool { return f.manifest == nil || f.manifest.Prefix != t.manifest.Prefix })
}

// findLosses notes the stores that the last backup had, or missed, and that this one lacks
// for no good reason. That is how a flush shows, or a server other than the usual one.
func (t *taking) findLosses(ctx context.Context, keepers map[Kind]dump.Keeper) error {
	forerunners := t.forerunners()
	if len(forerunners) == 0 {
		return nil
	}
	last := forerunners[0].manifest
	expected := slices.Clone(last.Lost)
	for _, s := range last.Stores {
		if !s.InSQL {
			expected = append(expected, LostStore{Name: s.name(), Identity: s.Identity})
		}
	}
	for _, loss := range expected {
		holder := slices.IndexFunc(forerunners, func(f *folder) bool { return f.manifest.holds(loss.Name, loss.Identity) })
		if holder < 0 || t.manifest.holds(loss.Name, loss.Identity) {
			continue
		}
		if superseded, err := keepers[loss.Kind].Superseded(ctx, dump.Store{Name: loss.Name.Name, Identity: loss.Identity}); err != nil {
			return err
		} else if superseded {
			continue
		}
		loss.LastIn = forerunners[holder].id
		t.manifest.Lost = append(t.manifest.Lost, loss)
		warning := fmt.Sprintf("%s of backup %s has vanished from Redis without being dropped; the backups that have it stay until it is restored or they are deleted", loss.Name, loss.LastIn)
		if t.warn("%s", warning); holder == 0 {
			t.newLoss = errors.New(warning)
		}
	}
	return nil
}

// prune removes the rotating backups beyond the number to keep, once the new one has been
// read back. One that is damaged, or that lacks a store which Redis now has, takes up no place.
func (t *taking) prune(ctx context.Context) error {
	m := &t.manifest
	isBack := func(loss LostStore) bool {
		return !slices.ContainsFunc(m.Lost, func(l LostStore) bool { return l.Identity == loss.Identity })
	}
	var surplus []*folder
	kept := 1
	for _, f := range t.forerunners() {
		holdsLoss := slices.ContainsFunc(m.Lost, func(l LostStore) bool { return f.manifest.holds(l.Name, l.Identity) })
		switch {
		case !m.Rotates || !f.manifest.Rotates || holdsLoss || f.id > m.ID:
		case kept >= t.keep:
			surplus = append(surplus, f)
		case f.damage == nil && !slices.ContainsFunc(f.manifest.Lost, isBack):
			kept++
		}
	}
	if len(surplus) == 0 {
		return nil
	}
	if err := t.config.Shelf.check(ctx, m.ID, m.Stores, t.config.Progress); errors.Is(err, fault.ErrDamaged) {
		t.abandon(ctx)
		return err
	} else if err != nil {
		t.warn("no backup was removed, since this one could not be read back: %v", err)
		return nil
	}
	// A restore may have removed a store, and be reading its only copy.
	l := t.newLease(restoreJob, 0)
	if granted, err := l.take(ctx); !granted {
		t.warn("no backup was removed: %v", cmp.Or(err, errors.New("a restore is running")))
		return nil
	}
	defer l.end(ctx, true, 0)
	return l.during(ctx, func(ctx context.Context) error {
		for _, f := range surplus {
			t.remove(ctx, f)
		}
		return nil
	})
}
