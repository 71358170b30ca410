package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// step is a store with its plan, which has only notes if there is nothing to store.
type step struct {
	savedStore
	*dump.Plan
	action Action
}

// wants takes the logs of a name's dropped lists along with the list.
func (r Request) wants(name Name) bool {
	return len(r.Only) == 0 || slices.Contains(r.Only, name.picker())
}

func (r Request) assumesDatabase() bool { return r.DryRun && r.NewDatabase }

func (r *restoring) pick() error {
	m := r.folder.manifest
	for _, loss := range m.Lost {
		if r.Backup == "" && r.wants(loss.Name) {
			return fault.Newf(fault.ErrConflict, "the newest backup, %s, was taken after %s had been lost; name the one to restore, such as %s, which is the last that has it", m.ID, loss.Name, loss.LastIn)
		}
	}
	var all []Name
	for _, s := range m.Stores {
		all = append(all, s.name())
		if r.wants(s.name()) {
			r.picked = append(r.picked, s)
		}
	}
	for _, o := range m.Missing {
		all = append(all, o.Name)
		if r.wants(o.Name) {
			r.missing = append(r.missing, o)
		}
	}
	for _, name := range r.Only {
		if !slices.ContainsFunc(all, func(n Name) bool { return n.picker() == name }) {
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

func (r *restoring) plan(ctx context.Context) (steps []step, err error) {
	options := dump.Options{Backup: r.folder.id, Repack: r.Repack}
	if r.client.IsCluster() && !r.folder.manifest.Cluster {
		if options.SpreadOver, err = r.client.Primaries(ctx); err != nil {
			return nil, err
		}
	}
	for _, saved := range r.picked {
		s := step{savedStore: saved}
		if saved.InSQL && r.config.SQL == nil && !r.assumesDatabase() {
			s.action, s.Plan = Left, &dump.Plan{Notes: []string{"belongs in a SQL database; name one with --sql"}}
		} else if s.Plan, err = r.keepers[saved.Kind].Plan(ctx, saved.Store, options); err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	if err := r.decide(ctx, steps); err != nil {
		return nil, err
	}
	for _, o := range r.missing {
		steps = append(steps, r.planMissing(ctx, o))
	}
	return steps, nil
}

// decide gives each step its action, or refuses them all.
func (r *restoring) decide(ctx context.Context, steps []step) error {
	progress, err := r.readProgress(ctx)
	if err != nil {
		return err
	}
	resuming := slices.ContainsFunc(steps, func(s step) bool { return s.Occupant == dump.Unfinished })
	// After a loss in Redis alone, the database has newer data than the backup.
	recovering := slices.ContainsFunc(steps, func(s step) bool {
		return s.action != Left && (s.Occupant == dump.Nothing || s.Occupant == dump.Unfinished || s.Occupant == dump.Uncopied)
	})
	var inTheWay, newer []Name
	for i := range steps {
		s := &steps[i]
		switch {
		case s.action == Left:
		case s.Occupant == dump.Nothing || s.Occupant == dump.Unfinished:
			s.action = Created
		case s.Kind == Audit, progress[s.name().field()] == r.folder.id+filled && (s.survives() || s.Occupant == dump.Restored):
			s.action, s.Notes = Kept, nil
		case r.Overwrite:
			s.action = Overwritten
		case s.Occupant == dump.Restored && resuming:
			s.action, s.Notes = Kept, nil
		case s.survives() && recovering:
			s.action, s.Notes = Rebuilt, []string{"is still in the database, and keeps what was written to it since; --overwrite takes it back to the backup"}
			newer = append(newer, s.name())
		default:
			inTheWay = append(inTheWay, s.name())
		}
	}
	if len(inTheWay) == 0 {
		return nil
	}
	also := ""
	if len(newer) > 0 {
		also = ", which also takes " + enumerate(newer) + " back to the backup"
	}
	return fault.Newf(fault.ErrConflict, "nothing was restored, since Redis or SQL already has %s; replace what it has with --overwrite%s, "+
		"pick others with --store, --list and --graph, or restore under another --prefix", enumerate(inTheWay), also)
}

// planMissing is for what the backup lacks. If the database still has that, Redis gets its
// copy again, and nothing is left out unless it was to go back to the backup.
func (r *restoring) planMissing(ctx context.Context, o MissingStore) step {
	saved := dump.Store{Name: o.Name.Name, Identity: o.Identity, InSQL: o.InSQL}
	s := step{savedStore{Kind: o.Kind, Store: saved}, &dump.Plan{Notes: []string{o.whyLeft()}}, Left}
	keeper, ok := r.keepers[o.Kind].(dump.SQLKeeper)
	if !ok || !o.InSQL {
		return s
	}
	s.Occupant, _ = keeper.Survivor(ctx, saved) // It is left out if the database cannot tell.
	if s.survives() && r.Overwrite {
		s.Notes = append([]string{"stays as the database has it"}, s.Notes...)
	} else if s.survives() {
		s.action, s.Notes = Rebuilt, []string{"is not in this backup, but still in the database"}
	}
	return s
}

func (s step) survives() bool { return s.Occupant == dump.Intact || s.Occupant == dump.Uncopied }

// NeedsSQL reports whether a restore would store anything in a database.
func (sh *Shelf) NeedsSQL(ctx context.Context, request Request, prefix string) (bool, error) {
	f, err := sh.open(ctx, request.Backup, prefix)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(f.manifest.Stores, func(s savedStore) bool { return s.InSQL && request.wants(s.name()) }), nil
}
