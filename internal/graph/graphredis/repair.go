package graphredis

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// eachHalf visits both sides of some users, and repairs their keys and counts on the way.
func (v *verification) eachHalf(ctx context.Context, users []follow.User, visit func(follow.Side, follow.Edge)) error {
	for batch := range slices.Chunk(users, 4*headsPerCall) {
		err := v.fetch(ctx, batch, func(i int, stored, marker string) error {
			h, err := v.parseHead(batch[i], stored, marker)
			if err != nil {
				h, err = v.repairedHead(ctx, batch[i])
			}
			for side := follow.Following; side <= follow.Followers && err == nil; side++ {
				err = v.walkSide(ctx, batch[i], side, h, visit)
			}
			return err
		})
		if err := cmp.Or(err, v.verifying.Renew(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// withRepairs repeats a read until it finds no damage, with that repaired each time.
func (v *verification) withRepairs(ctx context.Context, read func() error) error {
	const mostFaults = 10_000
	for faults := 0; ; faults++ {
		err := read()
		d, found := errors.AsType[damage](err)
		if !found || faults == mostFaults {
			return err
		} else if err := v.repairKeys(ctx, d); err != nil {
			return err
		}
	}
}

func (v *verification) repairKeys(ctx context.Context, d damage) error {
	if d.repairArgs[0] == "count" {
		v.Counts++
	} else {
		v.Keys++
		if d.repairArgs[0] == "head" || d.repairArgs[1] == int(follow.Following)+1 {
			v.followeesDamaged[d.user] = true
		}
	}
	call := userCall{shard: v.shardOf(d.user), script: repairScript, args: d.repairArgs}
	call.declareUser(d.user)
	_, err := call.run(ctx)
	return err
}

func (v *verification) repairedHead(ctx context.Context, u follow.User) (h head, err error) {
	err = v.withRepairs(ctx, func() error {
		return v.fetch(ctx, []follow.User{u}, func(_ int, stored, marker string) (err error) {
			h, err = v.parseHead(u, stored, marker)
			return err
		})
	})
	return h, err
}

// Older is the graph's, past any damage.
func (v *verification) Older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (records follow.List, more bool, err error) {
	err = v.withRepairs(ctx, func() (err error) {
		records, more, err = v.Graph.Older(ctx, u, side, before, wanted)
		return err
	})
	return records, more, err
}

// walkSide corrects the side's count if two walks in a row find the same records, and
// another number of them. A side that is written to all the time waits until it is quiet.
func (v *verification) walkSide(ctx context.Context, u follow.User, side follow.Side, h head, visit func(follow.Side, follow.Edge)) error {
	type tally struct {
		counted, walked int
		sum             uint64
	}
	walk := func(h head, visit func(follow.Side, follow.Edge)) (t tally, err error) {
		t.counted = h.counts[side]
		err = h.view().Walk(ctx, v, u, side, follow.Newest, follow.All, func(run follow.List) error {
			for r := range run.All() {
				t.walked, t.sum = t.walked+1, t.sum+maphash.Comparable(v.seed, r)
				visit(side, follow.EdgeOf(follow.KindFollow, u, side, r))
			}
			return nil
		})
		return t, err
	}
	last, err := walk(h, visit)
	for tries := 0; tries < 3 && err == nil && last.counted != last.walked; tries++ {
		var next tally
		h, err = v.repairedHead(ctx, u)
		if err == nil {
			next, err = walk(h, func(follow.Side, follow.Edge) {})
		}
		if err == nil && next == last {
			return v.repairKeys(ctx, damage{user: u, repairArgs: []any{"count", int(side) + 1, last.counted, last.walked}})
		}
		last = next
	}
	return err
}
