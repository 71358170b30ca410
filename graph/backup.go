package graph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// keeper is the dump.Keeper of a DB.
type keeper struct{ *DB }

func (k keeper) List(ctx context.Context) (stores []dump.Store, err error) {
	names, err := k.graphs.Registry.Names(ctx)
	if err != nil {
		return nil, err
	}
	inRedis := map[string]record{}
	for _, name := range names {
		if inRedis[name], err = k.graphs.Lookup(ctx, name); err != nil {
			return nil, err
		} else if inRedis[name].Stage == registry.Restoring {
			return nil, dump.Restoring("graph", name)
		}
	}
	// SQL is read second, so it has every graph that Redis had from it.
	inSQL, sqlErr := k.listSQL(ctx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(inSQL))))) {
		r, stored := inRedis[name], inSQL[name]
		var hidden error
		switch {
		case r.Stage != registry.Ready || r.Identity == stored.Identity:
		case r.Authority == Redis:
			stores, hidden = append(stores, r.describe(name, nil)), shadowed(name)
		case sqlErr != nil:
			stores = append(stores, r.describe(name, sqlErr))
		default:
			if dropped, err := k.hasHad(ctx, r.Identity); !dropped {
				stores = append(stores, r.describe(name, cmp.Or(err, notOurDatabase(name))))
			}
		}
		if stored.Stage != "" {
			stores = append(stores, stored.describe(name, hidden))
		}
	}
	return stores, dump.OfDatabase(sqlErr)
}

func (r record) describe(name string, leftOut error) dump.Store {
	settings, _ := json.Marshal(r.Settings) // It has only strings and numbers.
	return dump.Store{Name: name, Identity: r.Identity, Settings: settings, InSQL: r.Authority == SQL, LeftOut: leftOut}
}

func (k keeper) Save(ctx context.Context, s *dump.Store, sink dump.Sink) (err error) {
	var record []byte
	write := func(kind follow.Kind, u follow.User, made follow.List) error {
		n, _ := made.Count()
		countEdges(&s.Counts, kind, n)
		record = appendSaved(record[:0], kind, u, made)
		return sink.Write(record)
	}
	if s.InSQL {
		s.Removing, err = k.sql.Graph(s.Identity, 0, k.now).Save(ctx, write)
	} else {
		s.Removing, err = k.saveFromRedis(ctx, s, write)
	}
	if errors.Is(err, follow.ErrGone) {
		return dump.ErrGone
	}
	return err
}

func (k keeper) saveFromRedis(ctx context.Context, s *dump.Store, write func(follow.Kind, follow.User, follow.List) error) (removing []string, err error) {
	r, err := k.graphs.Lookup(ctx, s.Name)
	if err != nil || r.Identity != s.Identity {
		return nil, cmp.Or(err, follow.ErrGone)
	}
	r, err = k.upgrade(ctx, s.Name, r)
	if err != nil {
		return nil, err
	}
	g := k.newInstance(s.Name, r).redis
	removals, err := g.Removals(ctx)
	if errors.Is(err, follow.ErrGone) && g.Fence(ctx) == nil { // An upgrade was cut short.
		removals, err = g.Removals(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, u := range slices.Sorted(maps.Keys(removals)) {
		removing = append(removing, u.String())
	}
	return removing, g.Followees(ctx, write)
}

func (k keeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	if ended, _, err := k.graphs.Ended(ctx, s.Name, s.Identity); err != nil || ended || !s.InSQL || k.sql == nil {
		return ended, err
	}
	// Redis may have been flushed since the drop.
	known, live, err := k.sql.Knows(ctx, s.Identity)
	return known && !live, err
}

// restoring is a graph on its way back from a backup. Its record has a new identity, so
// that no process takes what it knows of the old graph's outboxes for the new one's.
type restoring struct {
	*instance
	removing []string
	old      record
	// leftovers is set if there are keys to remove first.
	leftovers bool
}

func (k keeper) Plan(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
	settings, err := dump.ParseSettings("graph", saved, Settings.validate)
	if err == nil && !saved.InSQL {
		err = k.peer.Client.Check(ctx, k.allowEviction)
	}
	if err != nil {
		return nil, err
	}
	r := &restoring{removing: saved.Removing, leftovers: true}
	plan := &dump.Plan{Begin: r.begin, Fill: r.fill, Finish: r.finish}
	if had := settings.Shards; had < options.SpreadOver {
		settings.Shards = min(shardsPerPrimary*options.SpreadOver, mostShards)
		plan.Notes = append(plan.Notes, fmt.Sprintf("has %d shards instead of %d, to use every primary", settings.Shards, had))
	}
	next := newRecord(settings)
	next.RestoredFrom = options.Backup
	if saved.InSQL {
		return plan, k.planSQL(ctx, saved, next, plan)
	}
	plan.Confirm = func(ctx context.Context) error { return k.graphs.Restore(ctx, saved.Name, r.old, r.old) }
	r.instance = k.newInstance(saved.Name, next)
	// A list that changed while it was read may be a little over the limit.
	r.redis.MaxFollowing = math.MaxInt32
	if r.old, err = k.graphs.Lookup(ctx, saved.Name); err != nil {
		return nil, err
	} else if r.old.Authority == SQL || k.inSQL(ctx, saved.Name) {
		return nil, fault.Newf(fault.ErrConflict, "graph %s is kept in SQL, and the backup has it in Redis; drop it first, or restore under another --prefix", saved.Name)
	}
	plan.Occupant = options.OccupantOf(r.old.Stage, r.old.RestoredFrom)
	if r.old.Stage == "" {
		r.leftovers, err = r.redis.HasKeys(ctx)
		if r.leftovers {
			plan.Occupant = dump.Other
		}
	}
	return plan, err
}

func (r *restoring) begin(ctx context.Context) error {
	if err := r.db.graphs.Restore(ctx, r.name, r.old, r.at(registry.Restoring)); err != nil {
		return err
	}
	if r.leftovers {
		if err := r.removeOldKeys(ctx); err != nil {
			return err
		}
	}
	return r.explain(r.redis.Mark(ctx))
}

// removeOldKeys gives no identity, and so removes the keys of any graph of the name.
func (r *restoring) removeOldKeys(ctx context.Context) error {
	_, err := r.db.newInstance(r.name, record{Tags: r.old.Tags}).redis.Remove(ctx)
	return err
}

// fill imports the edges, which rebuilds followers and counts from them.
func (r *restoring) fill(ctx context.Context, records dump.Records) (counts dump.Counts, err error) {
	err = r.redis.Fill(ctx, savedEdges(r.name, records), func(e follow.Edge, result follow.Result) {
		if result.Altered() {
			countEdges(&counts, e.Kind, 1)
		}
	})
	if err == nil {
		err = r.Drain(ctx)
	}
	if err == nil {
		err = r.resumeLater(ctx)
	}
	// Replicas that confirm this have all that came before.
	if err == nil {
		err = r.redis.Mark(ctx)
	}
	return counts, r.explain(err)
}

// resumeLater gives each removal a lease that has run out, so that any process's upkeep goes on with it.
func (r *restoring) resumeLater(ctx context.Context) (err error) {
	for i := 0; i < len(r.removing) && err == nil; i++ {
		var u follow.User
		u, err = follow.ParseUser(r.removing[i])
		if err == nil {
			err = r.HoldRemoval(ctx, u, 0)
		}
	}
	return err
}

func (r *restoring) finish(ctx context.Context) error {
	return r.db.graphs.Restore(ctx, r.name, r.at(registry.Restoring), r.at(registry.Ready))
}

func (r *restoring) explain(err error) error {
	if errors.Is(err, follow.ErrGone) {
		return dump.Overtaken("graph", r.name)
	}
	return err
}
