package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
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

// lastHolder returns the newest earlier backup that has a store, by preference a sound
// one, and what it has. It returns nil if there is none.
func (t *taking) lastHolder(name Name, identity string) (holder *folder, saved savedStore) {
	for _, f := range t.forerunners() {
		i := slices.IndexFunc(f.manifest.Stores, func(s savedStore) bool { return s.name() == name && s.Identity == identity })
		if i >= 0 && (holder == nil || holder.damage != nil && f.damage == nil) {
			holder, saved = f, f.manifest.Stores[i]
		}
	}
	return holder, saved
}

// expected returns the stores that a backup had, missed or knew to be lost.
func (m *manifest) expected() []LostStore {
	all := slices.Clone(m.Lost)
	for _, s := range m.Stores {
		all = append(all, LostStore{Name: s.name(), Identity: s.Identity})
	}
	for _, o := range m.Missing {
		all = append(all, LostStore{Name: o.Name, Identity: o.Identity})
	}
	return all
}

// findLosses notes the stores that the last backup expected, and that this one lacks for
// no good reason. That is how a flush shows, or a server other than the usual one.
func (t *taking) findLosses(ctx context.Context, keepers map[Kind]dump.Keeper) error {
	forerunners := t.forerunners()
	if len(forerunners) == 0 {
		return nil
	}
	m, last := &t.manifest, forerunners[0].manifest
	for _, loss := range last.expected() {
		if m.holds(loss.Name, loss.Identity) || m.misses(loss.Name, loss.Identity) {
			continue
		}
		holder, saved := t.lastHolder(loss.Name, loss.Identity)
		if holder == nil {
			continue
		}
		unreadable := saved.InSQL && t.sqlErr != nil
		// Without the database, only a successor that Redis names can show that it has ended.
		if unreadable && !slices.ContainsFunc(m.Missing, func(o MissingStore) bool { return o.Name == loss.Name }) {
			t.omit(saved.Kind, saved.Store, t.sqlErr)
			continue
		}
		switch superseded, err := keepers[loss.Kind].Superseded(ctx, saved.Store); {
		case superseded:
		case unreadable:
			t.omit(saved.Kind, saved.Store, t.sqlErr)
		case err != nil:
			return err
		case saved.InSQL && t.config.SQL == nil:
			t.omit(saved.Kind, saved.Store, errNoDatabase)
		default:
			t.noteLoss(loss, holder, saved.InSQL)
		}
	}
	return nil
}

// noteLoss takes a loss that has a LastIn if the last backup knew of it.
func (t *taking) noteLoss(loss LostStore, holder *folder, inSQL bool) {
	from := "Redis"
	if inSQL {
		from = "the SQL database"
	}
	warning := fmt.Sprintf("%s of backup %s has vanished from %s without being dropped; the backups that have it stay until it is restored or they are deleted", loss.Name, holder.id, from)
	t.warn("%s", warning)
	if loss.LastIn == "" {
		t.newLoss = errors.New(warning)
	}
	loss.LastIn = holder.id
	t.manifest.Lost = append(t.manifest.Lost, loss)
}

// surplus returns the rotating backups beyond the number to keep. One that is damaged, or
// that lacks a store which this one has, takes up no place. A partial backup pushes out
// only others that are partial, and never the last to have what it lacks.
func (t *taking) surplus() (surplus []*folder) {
	m := &t.manifest
	isBack := func(loss LostStore) bool {
		return !slices.ContainsFunc(m.Lost, func(l LostStore) bool { return l.Identity == loss.Identity })
	}
	kept, partial := 1, len(m.Missing) > 0
	for _, f := range t.forerunners() {
		holdsLoss := slices.ContainsFunc(m.Lost, func(l LostStore) bool { return f.manifest.holds(l.Name, l.Identity) })
		lastHolder := slices.ContainsFunc(m.Missing, func(o MissingStore) bool { return o.LastIn == f.id })
		complete := len(f.manifest.Missing) == 0
		switch {
		case !m.Rotates || !f.manifest.Rotates || holdsLoss || f.id > m.ID:
		case partial && (complete || lastHolder):
		case kept >= t.keep:
			surplus = append(surplus, f)
		case f.damage == nil && (complete || partial) && !slices.ContainsFunc(f.manifest.Lost, isBack):
			kept++
		}
	}
	return surplus
}

// prune removes the surplus, once the new backup has been read back.
func (t *taking) prune(ctx context.Context) error {
	m, surplus := &t.manifest, t.surplus()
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
