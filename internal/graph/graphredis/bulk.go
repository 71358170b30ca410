package graphredis

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// reporter hears what came of an edge.
type reporter = func(follow.Edge, follow.Result)

// Fill is an import's Add for a graph that nobody uses yet.
func (g *Graph) Fill(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored func(follow.Edge, follow.Result)) error {
	return g.addAll(ctx, edges, stored, nil)
}

// addAll adds any number of edges, which may come in any order, and more than once. It builds the lists
// of follows here and swaps them in, as load.go describes. Other kinds take their turn as single changes.
func (g *Graph) addAll(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored reporter, im *importer) error {
	forward, sizes, count := g.newHalfQueue(follow.Following), newEntrySizes(), 0
	defer forward.close()
	for e, err := range edges {
		if ctx.Err() != nil {
			return redisx.Interrupted(ctx)
		} else if err == nil {
			err = forward.add(e)
		}
		if err != nil {
			return err
		}
		sizes.add(e.Follower, e.Followee)
		sizes.add(e.Followee, e.Follower)
		count++
	}
	if count <= follow.MaxBatch {
		return forward.each(func(b batch) error { return g.applyWhole(ctx, b.changes(follow.Add, follow.Following), im, stored) })
	}
	if err := g.Migrate(ctx); err != nil {
		return err
	}
	return g.withLoad(ctx, nil, func(l *load) error {
		// Users come in the order of their buckets, so the first would overflow before the mean grew.
		for _, s := range g.shards {
			if err := l.growTo(ctx, s, uint32(sizes.total()/len(g.shards)/bucketBytes)); err != nil {
				return err
			}
		}
		reverse := g.newHalfQueue(follow.Followers)
		defer reverse.close()
		err := forward.each(func(b batch) error {
			if b.kind != follow.KindFollow {
				return l.applyInTurn(ctx, b.changes(follow.Add, follow.Following), im, stored)
			}
			return (&followeesPass{load: l, importer: im, reverse: reverse, stored: stored}).add(ctx, b)
		})
		if err != nil {
			return err
		}
		forward.close()
		return l.addFollowers(ctx, reverse)
	})
}

// changes returns one for each half that is left.
func (b batch) changes(verb follow.Verb, side follow.Side) (changes []follow.Change) {
	for _, h := range b.users {
		for _, r := range h.records {
			changes = append(changes, follow.Change{Verb: verb, Edge: follow.EdgeOf(b.kind, h.user, side, r)})
		}
	}
	return changes
}

// applyWhole fails unless the changes show in every read. A block must, before any follow is added.
func (g *Graph) applyWhole(ctx context.Context, changes []follow.Change, im *importer, stored reporter) error {
	receipt, err := g.apply(ctx, changes, follow.Request{Unnoted: true}, im)
	for i, result := range receipt.Results {
		if result != 0 {
			stored(changes[i].Edge, result)
		}
	}
	if err == nil && receipt.Unpublished != nil {
		return g.Drain(ctx) // It has more patience.
	}
	return err
}

// applyInTurn is applyWhole for any number of changes.
func (l *load) applyInTurn(ctx context.Context, changes []follow.Change, im *importer, stored reporter) error {
	for some := range slices.Chunk(changes, 4*follow.MaxBatch) {
		if err := l.renew(ctx); err != nil {
			return err
		} else if err := l.applyWhole(ctx, some, im, stored); err != nil {
			return err
		}
	}
	return nil
}

// growTo gives a shard at least so many buckets.
func (l *load) growTo(ctx context.Context, s *shard, goal uint32) error {
	const bucketsPerRenewal = 4096
	for s.table().buckets < goal {
		if err := cmp.Or(s.split(ctx, min(goal, s.table().buckets+bucketsPerRenewal)), l.renew(ctx)); err != nil {
			return err
		}
	}
	return nil
}
