package graphhot

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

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
