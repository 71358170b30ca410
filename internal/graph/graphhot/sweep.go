package graphhot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/graph/follow"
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
