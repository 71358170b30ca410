package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/dump"
	"github.com/redoubt/redoubt/internal/fault"
	"github.com/redoubt/redoubt/internal/wait"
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
}

// Restore writes nothing until every file that it needs has been verified, and every
// store has been found a place. After an error, the result has the stores that are whole.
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
	return r.result, err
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
	result Restored
	// done and total are bytes of files.
	done, total int64
}

// step is a store with its plan, which is nil for one in SQL.
type step struct {
	savedStore
	*dump.Plan
	action Action
}

func (r *restoring) pick() error {
	m := r.folder.manifest
	wanted := func(name Name) bool { return len(r.Only) == 0 || slices.Contains(r.Only, name) }
	for _, loss := range m.Lost {
		if r.Backup == "" && wanted(loss.Name) {
			return fault.Newf(fault.ErrConflict, "the newest backup, %s, was taken after %s had been lost; name the one to restore, such as %s, which is the last that has it", m.ID, loss.Name, loss.LastIn)
		}
	}
	var all []Name
	for _, s := range m.Stores {
		if all = append(all, s.name()); wanted(s.name()) {
			r.picked = append(r.picked, s)
		}
	}
	for _, name := range r.Only {
		if !slices.Contains(all, name) {
			return fault.Newf(fault.ErrNotFound, "backup %s has no %.80s; it has %s", m.ID, name, enumerate(all))
		}
	}
	r.total = bytesOf(r.picked...)
	return r.folder.checkSizes(r.picked)
}

func enumerate(names []Name) string {
	const most = 10
	var words []string
	for _, name := range names[:min(len(names), most)] {
		words = append(words, name.String())
	}
	if len(names) > most {
		words = append(words, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(words, ", ")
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
	for deadline := time.Now().Add(leaseTerm + time.Second); ; {
		if granted, err := l.take(ctx); granted || err != nil {
			return err
		}
		r.config.Progress("Waiting for another restore", 0, -1)
		if time.Now().After(deadline) || !wait.For(ctx, leaseTerm/50) {
			return fault.TryAgainf("another restore is running under the prefix %s; try again once it has ended", r.config.Prefix)
		}
	}
}

func (r *restoring) plan(ctx context.Context) (steps []step, err error) {
	options := dump.Options{Backup: r.folder.id, Repack: r.Repack}
	if r.client.IsCluster() && !r.folder.manifest.Cluster {
		if options.SpreadOver, err = r.client.Primaries(ctx); err != nil {
			return nil, err
		}
	}
	resuming := false
	for _, saved := range r.picked {
		s := step{savedStore: saved, action: Left}
		if !saved.InSQL {
			if s.Plan, err = r.keepers[saved.Kind].Plan(ctx, saved.Store, options); err != nil {
				return nil, err
			}
			resuming = resuming || s.Occupant == dump.Unfinished
		}
		steps = append(steps, s)
	}
	var inTheWay []Name
	for i := range steps {
		switch s := &steps[i]; {
		case s.InSQL:
		case s.Occupant == dump.Nothing || s.Occupant == dump.Unfinished:
			s.action = Created
		case r.Overwrite:
			s.action = Overwritten
		case s.Occupant == dump.Restored && resuming:
			s.action, s.Notes = Kept, nil
		default:
			inTheWay = append(inTheWay, s.name())
		}
	}
	if len(inTheWay) > 0 {
		return nil, fault.Newf(fault.ErrConflict, "nothing was restored, since Redis already has %s; replace what it has with --overwrite, "+
			"pick others with --store, --list and --graph, or restore under another --prefix", enumerate(inTheWay))
	}
	return steps, nil
}

// carryOut takes all free names first, so that none reads as empty if it is cut short. A
// store that is to be overwritten stays in use until its turn.
func (r *restoring) carryOut(ctx context.Context, steps []step) error {
	servers, err := r.client.RunIDs(ctx)
	for i := 0; i < len(steps) && err == nil; i++ {
		if steps[i].action == Created {
			err = steps[i].Begin(ctx)
		}
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		switch s := &steps[i]; s.action {
		case Left:
			r.rebuild(ctx, s)
		case Created, Overwritten:
			err = r.load(ctx, s, servers)
		}
		if err == nil {
			r.report(steps[i])
		}
	}
	if err != nil {
		return fmt.Errorf("%w (the restore is unfinished; %s)", err, r.howToGoOn(steps[len(r.result.Stores):]))
	}
	return nil
}

// howToGoOn spares the stores that are done, and may be taking writes again, a second overwriting.
func (r *restoring) howToGoOn(left []step) string {
	if !r.Overwrite || len(r.result.Stores) == 0 {
		return "the same command goes on with it"
	}
	advice := "to keep the stores that are done, repeat it for backup " + r.folder.id + ", picking only"
	for _, s := range left {
		advice += " --" + s.name().String()
	}
	return advice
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
	return s.Finish(ctx)
}

// rebuild gives Redis its copy of a store in SQL, if this process has the database. That
// may yet have to be restored, so a failure is only noted.
func (r *restoring) rebuild(ctx context.Context, s *step) {
	if r.config.SQL == nil {
		return
	}
	var err error
	if s.Kind == Graph {
		var info graph.Info
		if info, err = r.graphs.Graph(s.Name).Info(ctx); info.Settings.Authority == graph.SQL && err == nil {
			s.action = Rebuilt
		}
	} else if info, infoErr := r.lists.List(s.Name).Info(ctx); info.Settings.Authority != blocklist.SQL {
		err = infoErr
	} else if _, err = r.lists.List(s.Name).Verify(ctx); err == nil {
		s.action = Rebuilt
	}
	if err != nil {
		s.Plan = &dump.Plan{Notes: []string{"could not be rebuilt from this database: " + err.Error()}}
	}
}

func (r *restoring) report(s step) {
	done := RestoredStore{Holding: s.describe(), Action: s.action}
	if s.Plan != nil {
		done.Notes = s.Notes
	}
	r.result.Stores = append(r.result.Stores, done)
}
