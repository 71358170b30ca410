package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/series"
)

// List describes the shelf's backups.
func (s *Service) List(ctx context.Context) (Inventory, error) { return s.config.Shelf.List(ctx) }

// errNothing is no failure to alert on: there has never been anything to back up.
var errNothing = fault.Newf(fault.ErrNotFound, "there is no store, list or graph to back up; check --redis and --prefix")

// Take makes a backup, and records its outcome. If keep is not zero, the backup rotates:
// only so many of those stay, but for any that hold a store which has been lost.
// If it had to leave something out, it returns the partial backup and an error.
func (s *Service) Take(ctx context.Context, keep int) (Taken, error) {
	if keep < 0 {
		return Taken{}, fault.Invalidf("%d backups cannot be kept; give 1 or more", keep)
	}
	t := &taking{Service: s, keep: keep, manifest: manifest{Format: format, Prefix: s.config.Prefix, Cluster: s.client.IsCluster(), Rotates: keep > 0}}
	// Reading needs no replica, and a server that evicts is all the more worth saving.
	config := s.config
	config.Ack, config.AllowEviction = series.Ack{Primary: true}, true
	err := withStores(ctx, config, func(stores stores) error { return t.run(ctx, stores.keepers) })
	if ctx.Err() == nil && !errors.Is(err, errNothing) {
		if failed := s.record(ctx, cmp.Or(err, t.newLoss)); failed != nil {
			t.warn("its outcome could not be recorded: %v", failed)
		}
	}
	return t.taken, err
}

// taking is one backup under way.
type taking struct {
	*Service
	keep     int
	manifest manifest
	// earlier is the shelf as it was at the start.
	earlier []*folder
	// newLoss is set if this is the first backup to miss a store.
	newLoss error
	// sqlErr is set if the database could not be listed, and cause is why the first
	// thing was left out.
	sqlErr, cause error
	taken         Taken
}

func (t *taking) warn(format string, args ...any) {
	t.taken.Warnings = append(t.taken.Warnings, fmt.Sprintf(format, args...))
}

func (t *taking) run(ctx context.Context, keepers map[Kind]dump.Keeper) (err error) {
	m, shelf := &t.manifest, t.config.Shelf
	if m.Began, err = t.now(ctx); err != nil {
		return err
	}
	// Some servers create a mistyped bucket on a write, but none on a listing.
	if t.earlier, err = shelf.survey(ctx); err != nil {
		return err
	}
	m.ID = newID(m.Began)
	t.removeRemains(ctx) // First, since they may be what fills the disk.
	if err := t.saveAll(ctx, keepers); err != nil {
		t.abandon(ctx)
		return err
	}
	if err := t.publish(ctx, keepers); err != nil {
		t.abandon(ctx)
		return err
	}
	if err := t.prune(ctx); err != nil || t.cause == nil {
		return err
	}
	return m.partial(t.cause)
}

func (t *taking) saveAll(ctx context.Context, keepers map[Kind]dump.Keeper) error {
	w := &fileWriter{ctx: ctx, shelf: t.config.Shelf, id: t.manifest.ID}
	begun, written := false, int64(0)
	// Logs are listed last, so that a list which is dropped meanwhile is among them.
	for _, some := range [][]Kind{{List, Graph, Series}, {Audit}} {
		listed, err := t.list(ctx, keepers, some)
		if err == nil && !begun && len(listed) > 0 {
			begun, err = true, t.config.Shelf.put(ctx, t.manifest.ID, unfinishedName, nil)
		}
		for i := 0; i < len(listed) && err == nil; i++ {
			w.store, w.stored = &listed[i], func(bytes int64) { written += bytes; t.config.Progress("Saving "+w.store.name().String(), written, -1) }
			w.stored(0)
			err = t.save(ctx, keepers[w.store.Kind], w)
		}
		if err != nil {
			return err
		}
	}
	if t.sqlErr != nil {
		t.omit(Database, dump.Store{}, t.sqlErr)
	}
	return nil
}

func (t *taking) list(ctx context.Context, keepers map[Kind]dump.Keeper, some []Kind) (listed []savedStore, _ error) {
	for _, kind := range some {
		stores, err := keepers[kind].List(ctx)
		if _, ofSQL := errors.AsType[*dump.DatabaseError](err); ofSQL && ctx.Err() == nil {
			t.sqlErr = err
		} else if err != nil {
			return nil, err
		}
		for _, store := range stores {
			// The watcher's readings describe this server, and come back after a flush: they
			// would make it look alive, and be in the way of every restore.
			if kind != Series || store.Name != reach.HistoryStore {
				listed = append(listed, savedStore{Kind: kind, Store: store})
			}
		}
	}
	return listed, nil
}

// save adds a store to the manifest, as saved or as missing, unless it has been dropped
// since it was listed. One that is damaged, or whose database fails, stops no other.
func (t *taking) save(ctx context.Context, keeper dump.Keeper, w *fileWriter) error {
	store := w.store
	if store.LeftOut != nil {
		t.omit(store.Kind, store.Store, store.LeftOut)
		return nil //nolint:nilerr // The manifest has it, and the other stores are still to be saved.
	}
	err := keeper.Save(ctx, &store.Store, w)
	if err == nil {
		err = w.flush()
	}
	if err == nil {
		t.manifest.Stores = append(t.manifest.Stores, *store)
		return nil
	} else if w.failed || ctx.Err() != nil {
		return err
	}
	// A drop also takes cold files away, which looks like damage.
	if superseded, _ := keeper.Superseded(ctx, store.Store); superseded && store.Kind != Audit {
		now, err := keeper.List(ctx)
		if err != nil || slices.ContainsFunc(now, func(s dump.Store) bool { return s.Name == store.Name }) {
			return cmp.Or(err, fault.TryAgainf("%s was replaced while it was being read; try again", store.name()))
		}
		return w.Restart()
	} else if errors.Is(err, dump.ErrGone) {
		err = fault.Damagedf("%s has lost keys: they were flushed, evicted or deleted; restore it from an earlier backup, or drop it", store.name())
	}
	if !store.InSQL && !errors.Is(err, fault.ErrDamaged) {
		return err
	}
	t.omit(store.Kind, store.Store, err)
	return w.Restart()
}

// publish writes the manifest, once every file is seen to be there.
func (t *taking) publish(ctx context.Context, keepers map[Kind]dump.Keeper) (err error) {
	m, shelf := &t.manifest, t.config.Shelf
	if err := t.findLosses(ctx, keepers); err != nil {
		return err
	}
	switch {
	case len(m.Stores) > 0:
	case t.cause != nil:
		return fmt.Errorf("no backup was taken, since it would lack %s: %w", namesOf(m.Missing), t.cause)
	case len(m.Lost) == 0:
		return errNothing
	default:
		return fault.Damagedf("Redis has no store, list or graph, though backup %s has %s: it was flushed, or is another server; "+
			"run redoubt restore, or check --redis", m.Lost[0].LastIn, m.Lost[0].Name)
	}
	if m.Ended, err = t.now(ctx); err != nil {
		return err
	}
	data, _ := json.MarshalIndent(m, "", "  ") // Each store's settings are valid JSON.
	if err := shelf.put(ctx, m.ID, checksumName, []byte(checksumLine(data))); err != nil {
		return err
	}
	found, err := shelf.folders(ctx, m.ID+"/")
	if err != nil || len(found) == 0 {
		return cmp.Or(err, damaged(m.ID, checksumName, "is missing"))
	}
	own := found[0]
	if err := own.checkSizes(m.Stores); err != nil {
		return err
	}
	own.manifest, own.sizes[manifestName] = m, int64(len(data))
	t.taken.Location, t.taken.Backup = shelf.where, own.describe()
	if err := shelf.put(ctx, m.ID, manifestName, data); err != nil {
		return err
	}
	_ = shelf.remove(ctx, m.ID, unfinishedName) // The manifest overrules it, and a bucket may deny deletes.
	return nil
}

// abandon removes what it can of a backup that failed. A later one sees to the rest.
func (t *taking) abandon(ctx context.Context) {
	ctx, cancel := toCleanUp(ctx)
	defer cancel()
	t.taken = Taken{}
	if found, _ := t.config.Shelf.folders(ctx, t.manifest.ID+"/"); len(found) > 0 {
		_ = t.config.Shelf.discard(ctx, found[0])
	}
}
