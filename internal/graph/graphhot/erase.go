package graphhot

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// Erase ends a removal, and leaves the id in no table and no copy. It reports false if the user has an edge.
func (g *Graph) Erase(ctx context.Context, u follow.User) (erased bool, err error) {
	accounts, err := g.Accounts(ctx, []follow.User{u})
	if err != nil || !accounts[u].Empty() {
		return false, err
	}
	// These are named before the drain, which so ends any epoch that began on others.
	servers, err := g.servers(ctx)
	if err != nil {
		return false, err
	}
	deleted, err := g.deleteAccounts(ctx, map[follow.User]graphsql.Account{u: accounts[u]})
	if err != nil || len(deleted) == 0 {
		return false, err
	}
	// The note goes last, so that the upkeep sees to the copy if this process dies.
	if err := g.redis.Discard(ctx, u); err != nil {
		return false, err
	}
	if err := g.sweepPastEpochs(ctx, servers); err != nil {
		return false, err
	}
	return true, g.EndRemoval(ctx, u)
}

// sweepPastEpochs sees to others' copies that hear of no change, and so may still have an erased id.
// On new servers it heeds no lease, whose holder may be minutes from a sweep, or have died in one.
func (g *Graph) sweepPastEpochs(ctx context.Context, servers []string) error {
	due, err := g.takeSweep(ctx) // It is after a lost marker.
	if err != nil {
		return err
	}
	if swept, err := g.SweptOn(ctx, servers); err != nil || swept && !due {
		return err
	}
	if err := g.sweepAll(ctx); err != nil {
		return err
	}
	return g.NoteSweep(ctx, servers)
}

// servers names the one that has each shard.
func (g *Graph) servers(ctx context.Context) ([]string, error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	slots := make([]string, len(g.redis.Tags))
	for i, tag := range g.redis.Tags {
		slots[i] = "{" + tag + "}"
	}
	return g.redis.Client.Owners(ctx, slots)
}

// deleteAccounts takes rows that were empty. Whatever names their users in the outbox, or in
// others' copies, came with a version of theirs. So a drain clears all of it, unless the rows have changed again.
func (g *Graph) deleteAccounts(ctx context.Context, empty map[follow.User]graphsql.Account) (deleted []follow.User, err error) {
	if err := g.Drain(ctx); err != nil {
		return nil, err
	}
	return g.DeleteAccounts(ctx, empty)
}

// eraseLeftovers erases the users whom version 1 removed. If it is cut short, the sweep finds their copies.
func (g *Graph) eraseLeftovers(ctx context.Context) error {
	return g.EraseLeftovers(ctx, func(empty map[follow.User]graphsql.Account) error {
		deleted, err := g.deleteAccounts(ctx, empty)
		if err != nil {
			return err
		}
		return g.discard(ctx, deleted)
	})
}
