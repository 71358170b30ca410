package graphredis

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// HoldRemoval notes that a user is being removed, and that this process sees to it for a term.
func (g *Graph) HoldRemoval(ctx context.Context, u follow.User, term time.Duration) error {
	if err := g.setRemoval(ctx, u, g.lease(term)); err != nil {
		return err
	}
	return g.tellLoads(ctx, u)
}

// Erase ends a removal, and leaves the id in no key. It reports false if the user has an edge.
func (g *Graph) Erase(ctx context.Context, u follow.User) (erased bool, err error) {
	if err := g.emptyOutboxes(ctx, g.shardOf(u)); err != nil {
		return false, err
	}
	found, h, err := g.headOf(ctx, u)
	if err != nil || h.sides != [sideCount]side{} {
		return false, err
	}
	if found != (stored{}) { // A repair can leave a head with no lists.
		return false, g.repair(ctx, g.rewrite(found, draft{user: u}))
	}
	return true, g.setRemoval(ctx, u, "")
}

// emptyOutboxes delivers what a shard has sent and been sent, and keeps none of it.
func (g *Graph) emptyOutboxes(ctx context.Context, s *shard) error {
	if len(g.shards) == 1 {
		return nil
	}
	if err := g.Drain(ctx); err != nil {
		return err
	}
	states, err := g.inspect(ctx, keys.state)
	if err != nil {
		return err
	}
	// Once the entries are gone, a receiver that a failover rolls back cannot take them again.
	if err := g.Confirm(ctx); err != nil {
		return err
	}
	var trims []*redisx.Call
	for _, other := range g.shards {
		for _, pair := range [][2]*shard{{s, other}, {other, s}} {
			if received := position(states[pair[1].index][fieldPosition(pair[0].index)]); received != "" {
				trims = append(trims, pair[0].trimCall(pair[1], received.count()))
			}
		}
	}
	return outcome(g.Client.RunAcked(ctx, trims...), trims...)
}

func (g *Graph) setRemoval(ctx context.Context, u follow.User, lease string) error {
	s := g.shardOf(u)
	call := s.call(swapScript, []string{s.keys.removals()}, u.String(), "*", lease)
	return outcome(g.Client.RunAcked(ctx, call), call)
}

// Removals returns the users who are being removed, each with whether that has been abandoned.
func (g *Graph) Removals(ctx context.Context) (map[follow.User]bool, error) {
	all, err := g.inspect(ctx, keys.removals)
	removals := map[follow.User]bool{}
	for _, hash := range all {
		for id, lease := range hash {
			if u, err := follow.ParseUser(id); err == nil {
				removals[u] = g.lapsed(lease)
			}
		}
	}
	return removals, err
}
