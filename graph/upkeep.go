package graph

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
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

// Verification is what [Graph.Verify] found.
type Verification struct {
	Users    int64 `json:"users" doc:"Those who are at either end of any edge"`
	Follows  int64 `json:"follows"`
	Requests int64 `json:"requests,omitempty"`
	Blocks   int64 `json:"blocks,omitempty"`
	Mutes    int64 `json:"mutes,omitempty"`
	Private  int64 `json:"private,omitempty" doc:"The private accounts"`
	// The rest count what has been repaired.
	Halves    int64 `json:"halves" doc:"The edges that only one direction had"`
	Counts    int64 `json:"counts" doc:"The counts that differed from their lists"`
	Keys      int64 `json:"keys" doc:"The keys that were missing or unreadable"`
	Copies    int64 `json:"copies" doc:"The users of whom Redis had something else than SQL"`
	Forbidden int64 `json:"forbidden,omitempty" doc:"The follows and requests that were ended because a block forbids them"`
}

// Repaired adds up what was wrong.
func (v Verification) Repaired() int64 { return v.Halves + v.Counts + v.Keys + v.Copies + v.Forbidden }

// Verify reads the whole graph, and repairs any difference between the two
// directions, the counts and SQL. Reads and writes may go on meanwhile.
func (g *Graph) Verify(ctx context.Context) (Verification, error) {
	var found follow.Findings
	err := g.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		found, err = in.Verify(ctx)
		return err
	})
	return Verification{
		Users: found.Users, Follows: found.Edges[follow.KindFollow], Requests: found.Edges[follow.KindRequest],
		Blocks: found.Edges[follow.KindBlock], Mutes: found.Edges[follow.KindMute], Private: found.Edges[follow.KindPrivate],
		Halves: found.Halves, Counts: found.Counts, Keys: found.Keys, Copies: found.Copies, Forbidden: found.Forbidden,
	}, err
}
