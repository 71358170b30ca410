package graph

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// startUpkeep runs three chores, so that long work delays nothing else.
func (db *DB) startUpkeep() {
	db.keepUp("drain", db.discover, (*instance).drain)
	db.keepUp("reconcile", nil, func(in *instance, ctx context.Context) error { return in.Reconcile(ctx) })
	db.keepUp("remove", nil, (*instance).resumeRemovals)
}

// keepUp does a chore for the graphs in use, and those that discover, if any, returns.
func (db *DB) keepUp(name string, discover func(context.Context) ([]string, error), do func(*instance, context.Context) error) {
	db.peer.KeepUp(peer.Chore{
		Title: "graph upkeep", Noun: "graph", Name: name,
		Stores: func(ctx context.Context, _ bool) (names []string, err error) {
			if discover != nil {
				names, err = discover(ctx)
			}
			return db.instances.WithAttached(names), err
		},
		Do: func(ctx context.Context, graph string) error {
			err := db.Graph(graph).use(ctx, mustExist, func(in *instance) error { return do(in, ctx) })
			// A conflict is a graph in a database that this process was not given, which others keep up.
			if errors.Is(err, ErrNotFound) || errors.Is(err, fault.ErrConflict) {
				return nil
			}
			return err
		},
	})
}

// discover returns the names that either store knows, and keeps the clock set.
func (db *DB) discover(ctx context.Context) ([]string, error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if err := db.peer.GreetOnce(ctx); err != nil {
		return nil, err
	}
	names, err := db.names(ctx, db.failFast.Registry)
	return names, cmp.Or(err, db.peer.KeepClock(ctx))
}

// drain also tells Redis of a graph in SQL, so that a host with another database is refused.
func (in *instance) drain(ctx context.Context) error {
	if err := in.Drain(ctx); err != nil || in.Authority != SQL {
		return err
	}
	r, err := in.db.failFast.Lookup(ctx, in.name)
	if err == nil && r.Stage == "" {
		r, err = in.db.failFast.Swap(ctx, in.name, r, in.at(registry.Ready))
	}
	if err == nil && r.Identity != in.Identity {
		return shadowed(in.name)
	}
	return err
}
