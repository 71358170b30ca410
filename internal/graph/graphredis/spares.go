package graphredis

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A lost edge is restored from its other half. A private mark has none, and both halves of a
// block may be in one bucket. Losing those would let somebody in, so each has a spare in a hash.
//
// Invariants:
//  1. halves.lua writes and deletes a spare in the same step as its edge. So a spare with no
//     edge is a survivor. Buckets only split, so an edge that needed no spare never will.
//  2. A repair puts a private mark back in the very step that makes its user readable. So no
//     follow finds the account public in between. A block that returns later ends such follows.

const spareHashes = 256

// protects reports whether edges of a kind keep somebody out.
func protects(kind follow.Kind) bool { return kind == follow.KindBlock || kind == follow.KindPrivate }

func (s *shard) sparesOf(u follow.User) string { return s.keys.spares(byte(s.digestOf(u).hash())) }

// sparesFor returns the hashes that have the spares of the users in a bucket, among others.
func (s *shard) sparesFor(t table, bucket uint32) (keys []string) {
	for number := range uint32(spareHashes) {
		if t.address(number) == t.address(bucket%spareHashes) {
			keys = append(keys, s.keys.spares(byte(number)))
		}
	}
	return keys
}

func (g *Graph) needsSpare(e follow.Edge) bool {
	if !protects(e.Kind) {
		return false
	}
	s := g.shardOf(e.Follower)
	t := s.table()
	return g.shardOf(e.Followee) == s && t.address(g.digestOf(e.Follower).hash()) == t.address(g.digestOf(e.Followee).hash())
}

// findSpares returns the spare of each of some edges.
func (g *Graph) findSpares(ctx context.Context, edges ...follow.Edge) ([]follow.Tie, error) {
	calls := make([]*redisx.Call, len(edges))
	for i, e := range edges {
		calls[i] = &redisx.Call{Keys: []string{g.shardOf(e.Follower).sparesOf(e.Follower)}, Args: []any{string(e.Follower + e.Followee)}}
	}
	if err := g.Client.Run(ctx, calls...); err != nil {
		return nil, err
	}
	spares := make([]follow.Tie, len(edges))
	for i, call := range calls {
		spares[i] = follow.Tie{Exists: call.Reply[0] != "", Since: follow.Seconds(bigEndian(call.Reply[0]))}
	}
	return spares, nil
}

// eachSpare visits those in some hashes, some at a time, and may visit one twice.
func (s *shard) eachSpare(ctx context.Context, keys []string, visit func([]follow.Edge) error) error {
	for cursor := "0"; len(keys) > 0; {
		reply, err := s.ask(ctx, sparesScript, keys, cursor)
		if err != nil {
			return err
		}
		var edges []follow.Edge
		for pair := range slices.Chunk(reply[2:], 2) {
			follower, rest := follow.ReadUser(pair[0])
			followee, _ := follow.ReadUser(rest)
			e := follow.Edge{Follower: follower, Followee: followee, Since: follow.Seconds(bigEndian(pair[1])), Kind: follow.KindBlock}
			if follower == followee {
				e.Kind = follow.KindPrivate
			}
			if followee != "" {
				edges = append(edges, e)
			}
		}
		if err := visit(edges); err != nil {
			return err
		}
		done, _ := strconv.Atoi(reply[0])
		keys, cursor = keys[done:], reply[1]
	}
	return nil
}

// markPrivate gives the draft's user a private mark.
func (d *draft) markPrivate(since follow.Seconds) {
	d.sides[sideOf(follow.KindPrivate, follow.Following)] = draftSide{list: follow.List(follow.NewRecord(since, d.user)), count: 1}
}

// spareCheck finds the edges whose spares are lost.
type spareCheck struct {
	unchecked, lacking []follow.Edge
	err                error
}

func (c *spareCheck) see(ctx context.Context, g *Graph, e follow.Edge) {
	if g.needsSpare(e) {
		c.unchecked = append(c.unchecked, e)
	}
	if len(c.unchecked) == usersPerTrip {
		c.flush(ctx, g)
	}
}

func (c *spareCheck) flush(ctx context.Context, g *Graph) {
	if c.err == nil {
		var spares []follow.Tie
		spares, c.err = g.findSpares(ctx, c.unchecked...)
		for i, spare := range spares {
			if !spare.Exists {
				c.lacking = append(c.lacking, c.unchecked[i])
			}
		}
	}
	c.unchecked = c.unchecked[:0]
}

// matchSpares restores the edges of which only a spare is left, and the spares that are lost.
func (v *verification) matchSpares(ctx context.Context, check *spareCheck) error {
	check.flush(ctx, v.Graph)
	err := cmp.Or(check.err, v.restateSpared(ctx, check.lacking))
	for i := 0; i < len(v.shards) && err == nil; i++ {
		s := v.shards[i]
		err = s.eachSpare(ctx, s.sparesFor(table{buckets: 1}, 0), func(spares []follow.Edge) error { return v.restoreSpared(ctx, spares) })
	}
	return err
}

// restoreSpared restores those of some edges that their makers lack.
func (v *verification) restoreSpared(ctx context.Context, spares []follow.Edge) error {
	makers := make([]follow.User, len(spares))
	for i, e := range spares {
		makers[i] = e.Follower
	}
	var lacking []follow.Edge
	err := v.withRepairs(ctx, func() error {
		lacking = nil
		return v.eachHead(ctx, makers, func(i int, h *head) error {
			tie, err := v.tie(ctx, makers[i], h, spares[i].Kind, spares[i].Followee)
			if !tie.Exists {
				lacking = append(lacking, spares[i])
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return v.restateSpared(ctx, lacking)
}

// restateSpared makes some edges agree with their spares. Most may only have ended meanwhile,
// and those do not count as repaired.
func (v *verification) restateSpared(ctx context.Context, edges []follow.Edge) error {
	changes := make([]follow.Change, len(edges))
	for i, e := range edges {
		changes[i] = follow.Change{Verb: follow.Restate, Edge: e}
	}
	receipt, err := v.Apply(ctx, changes, follow.Request{})
	for _, result := range receipt.Results {
		v.Halves += int64(bit(result == follow.Changed))
	}
	return cmp.Or(err, v.verifying.Renew(ctx))
}
