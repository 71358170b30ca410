package graphhot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// Reconcile removes the copies of idle users and of past epochs, and those that are at
// another version than SQL for good, if that is due and no other process does it.
func (g *Graph) Reconcile(ctx context.Context) error {
	ours, err := g.takeSweep(ctx)
	if ours {
		return g.lastReconcile.Note(g.sweepAll(ctx), g.sweepEvery())
	}
	return cmp.Or(err, g.lastReconcile.Standing())
}

func (g *Graph) sweepEvery() time.Duration { return min(g.idleAfter/4, 5*time.Minute) }

// takeSweep reports whether one is due, and is this process's to do.
func (g *Graph) takeSweep(ctx context.Context) (bool, error) {
	ours, err := g.redis.TakeSweep(ctx, g.sweepEvery())
	if errors.Is(err, follow.ErrGone) {
		return false, nil // There are no copies until the next marker.
	}
	return ours, err
}

func (g *Graph) sweepAll(ctx context.Context) error {
	users, _, err := g.redis.Users(ctx)
	if err == nil {
		err = g.eraseLeftovers(ctx)
	}
	for some := range slices.Chunk(users, 500) {
		if err == nil {
			err = g.sweep(ctx, some)
		}
	}
	return err
}

func (g *Graph) sweep(ctx context.Context, users []follow.User) error {
	// Redis is read first, so that a copy is ahead only of a database that was restored.
	states, err := g.redis.CopyStates(ctx, users)
	if err != nil {
		return err
	}
	accounts, err := g.Accounts(ctx, users)
	idleSince := g.now() - int64(g.idleAfter.Seconds()) - g.touchEvery()
	for i := 0; i < len(users) && err == nil; i++ {
		switch u, state := users[i], states[i]; {
		case !state.Current() || state.Used < idleSince:
			err = g.redis.DiscardIdle(ctx, u, idleSince)
		case state.Reaches() > accounts[u].Version, accounts[u].Version == 0:
			err = g.redis.Discard(ctx, u)
		case state.Loaded() && state.Version < accounts[u].Version:
			err = g.catchUp(ctx, u, accounts[u].Version)
		}
	}
	return err
}

// Verify checks SQL against itself, and then every copy against SQL.
func (g *Graph) Verify(ctx context.Context) (follow.Findings, error) {
	// The outbox goes first: a user whose row was deleted would take its versions again.
	if err := g.Drain(ctx); err != nil {
		return follow.Findings{}, err
	}
	found, err := g.Graph.Verify(ctx)
	if err == nil {
		err = g.Drain(ctx)
	}
	if err == nil {
		err = g.eraseLeftovers(ctx)
	}
	if err != nil {
		return found, err
	}
	users, nameless, err := g.redis.Users(ctx)
	found.Copies += nameless
	for i := 0; i < len(users) && err == nil; i++ {
		var differs bool
		differs, err = g.differs(ctx, users[i])
		if differs {
			found.Copies++
			err = g.redis.Discard(ctx, users[i])
		}
	}
	return found, err
}

// differs reports whether a copy has something else than SQL at the same version, or
// is at a version that SQL is not about to explain.
func (g *Graph) differs(ctx context.Context, u follow.User) (bool, error) {
	look := func() (graphredis.Copy, error) {
		copies, err := g.redis.Copies(ctx, u)
		return copies[0], err
	}
	before, err := look()
	if err != nil || !before.Loaded() {
		return before.Damaged, err
	}
	copied := follow.Snapshot{Version: before.Version, Counts: before.View(follow.KindFollow).Counts}
	for kind := range follow.Kinds {
		view := before.View(kind)
		for side := range copied.Lists[kind] {
			copied.Lists[kind][side], err = view.Read(ctx, g.redis.Beyond(view), u, follow.Side(side), follow.Newest, follow.All)
			if errors.Is(err, fault.ErrDamaged) {
				return true, nil
			} else if err != nil {
				return false, err
			}
		}
	}
	held, _ := copied.Lists[follow.KindFollow][follow.Followers].Count()
	truth, err := g.Snapshot(ctx, u, held)
	if err != nil || truth.Version <= before.Version {
		return err == nil && truth != copied, err
	}
	// It has been written to meanwhile, or has missed a write.
	if err := g.catchUp(ctx, u, truth.Version); err != nil {
		return false, err
	}
	after, err := look()
	return err == nil && !after.Loaded(), err
}
