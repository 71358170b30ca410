package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
)

// Request says what to restore.
type Request struct {
	// Backup is an id or the start of one. The default is the newest.
	Backup string
	// Only, if not empty, picks stores.
	Only      []Name
	Overwrite bool
	// Repack allows the packed layout where the server cannot hold a store's own.
	Repack bool
	// DryRun verifies and plans, and writes nothing.
	DryRun bool
	// NewDatabase tells a dry run with no database that the restore would have an empty one.
	NewDatabase bool
}

// Restore writes nothing until every file that it needs has been verified, and every
// store has been found a place. After an error, the result has the stores that are whole.
// It also fails if it has done all that it can, and that leaves something out.
func (s *Service) Restore(ctx context.Context, request Request) (Restored, error) {
	f, err := s.config.Shelf.open(ctx, request.Backup, s.config.Prefix)
	if err != nil {
		return Restored{}, err
	}
	r := &restoring{Service: s, Request: request, folder: f, result: Restored{f.id, f.manifest.Began, request.DryRun, []RestoredStore{}}}
	if err := r.pick(); err != nil {
		return Restored{}, err
	}
	err = withStores(ctx, s.config, func(stores stores) error {
		r.stores = stores
		return r.run(ctx)
	})
	return r.result, cmp.Or(err, leftOut(r.result.Stores))
}

// restoreJob names the lease of whoever restores, or removes old backups.
const restoreJob = "restore"

// restoring is one restore under way.
type restoring struct {
	*Service
	Request
	stores
	folder *folder
	picked []savedStore
	// missing is what was asked for, and the backup lacks.
	missing []MissingStore
	result  Restored
	// done and total are bytes of files.
	done, total int64
}

func (r *restoring) run(ctx context.Context) error {
	// The first plan is only to refuse at once, since verifying takes long.
	steps, err := r.plan(ctx)
	if err == nil {
		err = r.config.Shelf.check(ctx, r.folder.id, r.picked, r.config.Progress)
	}
	if err != nil {
		return err
	} else if r.DryRun {
		for _, s := range steps {
			r.report(s)
		}
		return nil
	}
	l := r.newLease(restoreJob, 0)
	if err := r.await(ctx, l); err != nil {
		return err
	}
	defer l.end(ctx, true, 0)
	return l.during(ctx, func(ctx context.Context) error {
		// It may have been pushed out since it was verified.
		if _, err := r.config.Shelf.open(ctx, r.folder.id, r.config.Prefix); err != nil {
			return err
		} else if steps, err = r.plan(ctx); err != nil {
			return err
		}
		return r.carryOut(ctx, steps)
	})
}

// await waits out the lease of a restore that was killed.
func (r *restoring) await(ctx context.Context, l lease) error {
	for backoff := wait.NewBackoff(leaseTerm+time.Second, leaseTerm/50, leaseTerm/50); ; {
		if granted, err := l.take(ctx); granted || err != nil {
			return err
		}
		r.config.Progress("Waiting for another restore", 0, -1)
		if !backoff.Pause(ctx) {
			return fault.TryAgainf("another restore is running under the prefix %s; try again once it has ended", r.config.Prefix)
		}
	}
}

func (r *restoring) carryOut(ctx context.Context, steps []step) error {
	servers, err := r.client.RunIDs(ctx)
	if err == nil {
		err = r.begin(ctx, steps)
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		s := &steps[i]
		switch {
		case s.action == Created || s.action == Overwritten:
			err = r.load(ctx, s, servers)
		case s.survives():
			r.rebuild(ctx, s)
		case s.action == Kept && s.Occupant == dump.Restored && s.Confirm != nil:
			err = s.Confirm(ctx)
		}
		if err == nil {
			r.report(*s)
		}
	}
	if err == nil {
		err = r.forgetProgress(ctx, steps)
	}
	if err != nil {
		return fmt.Errorf("%w (the restore of backup %s is unfinished; the same command goes on with it)", err, r.folder.id)
	}
	return nil
}

// begin takes all free names first, so that none reads as empty if it is cut short. A
// store that is to be overwritten stays in use until its turn.
func (r *restoring) begin(ctx context.Context, steps []step) (err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		s := steps[i]
		if s.action == Created || s.action == Overwritten {
			err = r.noteProgress(ctx, s.name(), r.folder.id)
		}
		if err == nil && s.action == Created {
			err = s.Begin(ctx)
		}
	}
	return err
}

func (r *restoring) load(ctx context.Context, s *step, servers []string) (err error) {
	if s.action == Overwritten {
		if err := s.Begin(ctx); err != nil {
			return err
		}
	}
	end := r.done + bytesOf(s.savedStore)
	advance := func(bytes int64) {
		r.done = min(r.done+bytes, end) // A store may read its files twice.
		r.config.Progress("Restoring "+s.name().String(), r.done, r.total)
	}
	advance(0)
	if s.Counts, err = s.Fill(ctx, r.config.Shelf.records(ctx, r.folder.id, s.savedStore, advance)); err != nil {
		return err
	}
	if now, err := r.client.RunIDs(ctx); err != nil || !slices.Equal(now, servers) {
		return cmp.Or(err, fault.TryAgainf("Redis restarted or failed over while %s was being restored, and may have lost part of it", s.name()))
	}
	// The store is refused until Finish, so one that has this note and is in use is finished.
	if err := r.noteProgress(ctx, s.name(), r.folder.id+filled); err != nil {
		return err
	}
	return s.Finish(ctx)
}

// rebuild gives Redis its copy of a store that the database still has. A failure stops no other store.
func (r *restoring) rebuild(ctx context.Context, s *step) {
	keeper, ok := r.keepers[s.Kind].(dump.SQLKeeper)
	if !ok {
		return
	}
	if err := keeper.Rebuild(ctx, s.Name); err != nil {
		s.action, s.Notes = Left, []string{"could not be rebuilt from the database: " + err.Error()}
	}
}

func (r *restoring) report(s step) {
	r.result.Stores = append(r.result.Stores, RestoredStore{Holding: s.describe(), Action: s.action, Notes: s.Notes})
}
