package graphredis

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// verifyTerm is how long one that was cut short holds up the next automatic verification.
const verifyTerm = 15 * time.Second

// verification finds the edges that one direction lacks without holding them all.
// Each half adds to a bucket's sum or takes from it, and only the edges of buckets
// that do not come to zero are then gathered and compared.
type verification struct {
	*Graph
	follow.Findings
	seed maphash.Seed
	// followeesDamaged is the users whose followees were found damaged, and so are not the truth.
	followeesDamaged map[follow.User]bool
	began            follow.Seconds
	verifying        peer.Lease
}

const (
	buckets = 1 << 20
	// mostGathered bounds the halves in memory.
	mostGathered = 1 << 21
)

// Verify repairs keys that cannot be read, wrong counts, and edges that one direction
// lacks. Writes may go on meanwhile.
func (g *Graph) Verify(ctx context.Context) (follow.Findings, error) {
	v := verification{Graph: g, seed: maphash.MakeSeed(), followeesDamaged: map[follow.User]bool{}, began: follow.Seconds(g.now())}
	v.verifying = peer.Lease{Term: verifyTerm, Extend: func(ctx context.Context) error { return v.setLease(ctx, g.lease(verifyTerm)) }}
	v.verifying.Extended()
	// Damage can block a delivery, and is repaired below.
	if err := g.Drain(ctx); err != nil && !errors.Is(err, fault.ErrDamaged) {
		return v.Findings, err
	}
	states, err := g.inspect(ctx, keys.state)
	if err == nil {
		err = v.run(ctx)
	}
	for i := 0; i < len(states) && err == nil; i++ {
		if token := states[i][fieldRepair]; token != "" {
			_, err = g.shards[i].swap(ctx, g.shards[i].keys.state(), fieldRepair, token, "")
		}
	}
	if err == nil {
		err = v.setLease(ctx, "")
	}
	return v.Findings, err
}

func (v *verification) setLease(ctx context.Context, lease string) error {
	_, err := v.shards[0].swap(ctx, v.shards[0].keys.state(), fieldVerify, "*", lease)
	return err
}

func (v *verification) run(ctx context.Context) error {
	users, err := v.Graph.Users(ctx)
	if err != nil {
		return err
	}
	sums, halves := make([]uint64, buckets), int64(0)
	err = v.eachHalf(ctx, users, func(side follow.Side, e follow.Edge) {
		hash := maphash.Comparable(v.seed, e)
		halves++
		if side == follow.Following {
			sums[hash%buckets] += hash
			v.Findings.Edges[follow.KindFollow]++
		} else {
			sums[hash%buckets] -= hash
		}
	})
	v.Findings.Users = int64(len(users))
	var suspect []uint64
	for bucket, sum := range sums {
		if sum != 0 {
			suspect = append(suspect, uint64(bucket))
		}
	}
	for some := range slices.Chunk(suspect, int(max(mostGathered/(halves/buckets+1), 1))) {
		if err == nil {
			err = v.compare(ctx, users, func(bucket uint64) bool { return sums[bucket] != 0 && bucket >= some[0] && bucket <= some[len(some)-1] })
		}
	}
	return err
}

// compare repairs the edges of some buckets.
func (v *verification) compare(ctx context.Context, users []follow.User, picked func(bucket uint64) bool) error {
	lone := map[follow.Edge]bool{}
	err := v.eachHalf(ctx, users, func(_ follow.Side, e follow.Edge) {
		if !picked(maphash.Comparable(v.seed, e) % buckets) {
			return
		}
		if lone[e] {
			delete(lone, e)
		} else {
			lone[e] = true
		}
	})
	if err != nil {
		return err
	}
	// In order of time, what is restored goes at the start of its list.
	edges := slices.SortedFunc(maps.Keys(lone), func(a, b follow.Edge) int {
		return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Follower, b.Follower), cmp.Compare(a.Followee, b.Followee))
	})
	for some := range slices.Chunk(edges, follow.MaxBatch) {
		if err := v.repairEdges(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// repairEdges looks at edges afresh, since most may only have changed during the walk.
func (v *verification) repairEdges(ctx context.Context, edges []follow.Edge) error {
	if err := v.verifying.Renew(ctx); err != nil {
		return err
	}
	suspects := map[follow.Edge]follow.Side{}
	for _, e := range edges {
		side, lone, err := loneHalf(ctx, v, e)
		if err != nil {
			return err
		} else if lone {
			suspects[e] = side
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	// A write that was under way looks the same, until it has been delivered.
	if err := v.Drain(ctx); err != nil {
		return err
	}
	states, err := v.inspect(ctx, keys.state)
	if err != nil {
		return err
	}
	var changes []follow.Change
	for _, e := range edges {
		first, suspect := suspects[e]
		if !suspect {
			continue
		} else if side, lone, err := loneHalf(ctx, v, e); err != nil {
			return err
		} else if !lone || side != first {
			continue
		}
		// With no rollback to explain it, an old follower's half has outlived a deleted head.
		survivor := states[v.shardOf(e.Followee).index][fieldRepair] == "" && e.Since < v.began
		v.Halves++
		if first == follow.Followers && (survivor || v.followeesDamaged[e.Follower]) {
			changes = append(changes, follow.Change{Verb: follow.Follow, Edge: e})
		}
		changes = append(changes, follow.Change{Verb: follow.Restate, Edge: e})
	}
	receipt, err := v.Apply(ctx, changes, follow.Request{})
	return cmp.Or(err, receipt.Unpublished)
}

// loneHalf reports whether only one side has an edge, and which.
func loneHalf(ctx context.Context, from follow.Deep, e follow.Edge) (side follow.Side, lone bool, err error) {
	holds := func(u follow.User, side follow.Side, r follow.Record) (bool, error) {
		records, _, err := from.Older(ctx, u, side, r+"\x00", 1)
		return strings.HasPrefix(string(records), string(r)), err
	}
	following, err := holds(e.Follower, follow.Following, follow.NewRecord(e.Since, e.Followee))
	if err != nil {
		return side, false, err
	}
	followed, err := holds(e.Followee, follow.Followers, follow.NewRecord(e.Since, e.Follower))
	if followed {
		side = follow.Followers
	}
	return side, following != followed, err
}
