package graph

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// listSQL returns the graphs in the database, by name.
func (k keeper) listSQL(ctx context.Context) (map[string]record, error) {
	if k.sql == nil {
		return nil, nil
	} else if found, err := k.sql.DB.HasTables(ctx); !found {
		return nil, err
	}
	names, err := k.sql.Names(ctx)
	records := map[string]record{}
	for i := 0; i < len(names) && err == nil; i++ {
		var r record
		r, err = k.lookUpSQL(ctx, names[i])
		if r.Stage != "" {
			records[names[i]] = r
		}
	}
	return records, err
}

func (k keeper) lookUpSQL(ctx context.Context, name string) (record, error) {
	if k.sql == nil {
		return record{}, nil
	}
	stored, err := k.sql.Lookup(ctx, name)
	if err != nil {
		return record{}, err
	}
	return k.graphs.Parse(name, stored)
}

// hasHad reports whether a graph is or was this process's database's.
func (k keeper) hasHad(ctx context.Context, identity string) (bool, error) {
	if k.sql == nil {
		return false, nil
	}
	known, _, err := k.sql.Knows(ctx, identity)
	return known, err
}

func (k keeper) Survivor(ctx context.Context, s dump.Store) (dump.Occupant, error) {
	return k.survivor(ctx, s.Name, func(r record) bool { return r.Identity == s.Identity })
}

func (k keeper) survivor(ctx context.Context, name string, same func(record) bool) (dump.Occupant, error) {
	r, err := k.lookUpSQL(ctx, name)
	if err != nil || r.Stage == "" || !same(r) {
		return dump.Other, err
	}
	switch copied, err := k.graphs.Lookup(ctx, name); {
	case err == nil && copied.Stage == "":
		return dump.Uncopied, nil
	case err == nil && copied.Identity == r.Identity:
		return dump.Intact, nil
	default:
		return dump.Other, err
	}
}

func (k keeper) Rebuild(ctx context.Context, name string) error {
	return k.Graph(name).use(ctx, mustExist, func(in *instance) error { return in.drain(ctx) })
}

// restoringSQL is a graph on its way back into a database. It is filled beside the graph
// that it replaces.
type restoringSQL struct {
	*restoring
	rows *graphsql.Restore
	// placeholder is its record in Redis until it is whole. That has the default
	// settings, so that no process asks a database about it.
	placeholder record
	taken       bool
}

func (k keeper) planSQL(ctx context.Context, saved dump.Store, next record, plan *dump.Plan) (err error) {
	r := &restoringSQL{restoring: &restoring{instance: &instance{record: next, db: k.DB, name: saved.Name}, removing: saved.Removing}}
	r.placeholder = next
	r.placeholder.Settings = Settings{Shards: next.Shards}.withDefaults()
	r.placeholder = r.placeholder.at(registry.Restoring)
	plan.Begin, plan.Fill, plan.Finish = r.begin, r.fill, r.finish

	if r.old, err = k.graphs.Lookup(ctx, saved.Name); err != nil {
		return err
	} else if r.old.Stage == registry.Restoring {
		plan.Occupant = dump.Unfinished
		return nil
	}
	inSQL, err := k.lookUpSQL(ctx, saved.Name)
	switch {
	case err != nil:
		return err
	case r.old.Stage == "" && inSQL.Stage == "":
		if found, err := k.newInstance(saved.Name, record{}).redis.HasKeys(ctx); !found {
			return err
		}
	case r.old.Stage == registry.Dropping && inSQL.Stage == "":
		return nil
	}
	if r.old.Authority == SQL {
		if ours, err := k.hasHad(ctx, r.old.Identity); err != nil {
			return err
		} else if !ours {
			plan.Notes = append(plan.Notes, dump.MovedNote)
		}
	}
	plan.Occupant, err = k.survivor(ctx, saved.Name, func(r record) bool { return r.Identity == saved.Identity || r.RestoredFrom == next.RestoredFrom })
	return err
}

// begin leaves a graph in SQL readable until its successor is whole. One in Redis goes now, as in
// a restore into Redis, since a process that has it open takes changes while its keys are there.
func (r *restoringSQL) begin(ctx context.Context) error {
	if r.old.Stage == registry.Ready && r.old.Authority == SQL {
		return nil
	} else if err := r.takeName(ctx); err != nil || r.old.Authority != Redis {
		return err
	}
	return r.removeOldKeys(ctx)
}

func (r *restoringSQL) takeName(ctx context.Context) error {
	if r.taken {
		return nil
	}
	// A process that has the database may have told Redis of its graph since the plan was made.
	old, err := r.db.graphs.Lookup(ctx, r.name)
	if err != nil {
		return err
	}
	err = r.db.graphs.Restore(ctx, r.name, old, r.placeholder)
	r.taken = err == nil
	return err
}

// fill keeps users from changing the graph that is to be replaced, since those changes would be lost.
func (r *restoringSQL) fill(ctx context.Context, records dump.Records) (dump.Counts, error) {
	live, err := keeper{r.db}.lookUpSQL(ctx, r.name)
	if err != nil {
		return dump.Counts{}, err
	} else if live.Stage == "" {
		return r.fillRows(ctx, records)
	}
	replaced := r.db.sql.Graph(live.Identity, 0, r.db.now)
	if err := replaced.Freeze(ctx); err != nil {
		return dump.Counts{}, r.explain(err)
	}
	frozen := peer.Lease{Term: follow.ImportTerm, Extend: replaced.Freeze}
	frozen.Extended()
	counts, err := r.fillRows(ctx, func(visit func([]byte) error) error {
		return records(func(record []byte) error { return cmp.Or(visit(record), frozen.Renew(ctx)) })
	})
	if err != nil {
		quick, cancel := peer.Hurry(context.WithoutCancel(ctx))
		defer cancel()
		_ = replaced.Thaw(quick) // The upkeep does that otherwise.
	}
	return counts, err
}

func (r *restoringSQL) fillRows(ctx context.Context, records dump.Records) (counts dump.Counts, err error) {
	r.instance = r.db.newInstance(r.name, r.record)
	if r.rows, err = r.hot.Restore(ctx); err != nil {
		return counts, err
	}
	for e, err := range savedEdges(r.name, records) {
		if err == nil {
			err = r.rows.Add(ctx, e)
		}
		if err != nil {
			return counts, r.explain(err)
		}
		countEdges(&counts, e.Kind, 1)
	}
	err = r.rows.Flush(ctx)
	if err == nil {
		err = r.resumeLater(ctx)
	}
	if err == nil {
		err = r.takeName(ctx)
	}
	return counts, r.explain(err)
}

func (r *restoringSQL) finish(ctx context.Context) error {
	ready := r.at(registry.Ready)
	if err := r.rows.Publish(ctx, r.name, ready.Stored); err != nil {
		return r.explain(err)
	} else if err := r.replaceCopies(ctx); err != nil {
		return r.explain(err)
	}
	if err := r.db.graphs.Restore(ctx, r.name, r.placeholder, ready); err != nil {
		return err
	}
	return r.db.purge(ctx, r.name)
}

// replaceCopies tries more than once, since a process that last saw the old graph alive may
// still be about to write its markers.
func (r *restoringSQL) replaceCopies(ctx context.Context) (err error) {
	for range 3 {
		if err := r.removeOldKeys(ctx); err != nil {
			return err
		}
		err = r.redis.Mark(ctx)
		if !errors.Is(err, follow.ErrGone) {
			break
		}
	}
	return err
}
