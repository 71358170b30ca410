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
// Each half adds to one of many sums or takes from it, and only the edges of the sums
// that do not come to zero are then gathered and compared.
type verification struct {
	*Graph
	follow.Findings
	seed maphash.Seed
	// The users whose keys were found damaged, or whose bucket was, are not the truth.
	damagedUsers map[follow.User]bool
	lostBuckets  map[lostBucket]bool
	lostAmong    map[*shard]table
	// mending has the shards whose fieldMend is set.
	mending   map[*shard]mending
	began     follow.Seconds
	verifying peer.Lease
}

type lostBucket struct {
	shard  *shard
	number uint32
}

const (
	// A small graph has fewer sums than the most, since making and reading those would be most of its work.
	mostSums, sumsPerBucket = 1 << 20, 1 << 14
	// mostGathered bounds the halves in memory.
	mostGathered = 1 << 21
)

// Verify repairs keys that cannot be read, wrong counts, edges that one direction
// lacks, and follows that a block forbids. Writes may go on meanwhile.
func (g *Graph) Verify(ctx context.Context) (follow.Findings, error) {
	_ = g.finishLoads(ctx) // What it cannot do is done below, one edge at a time.
	v := verification{Graph: g, seed: maphash.MakeSeed(), began: follow.Seconds(g.now()), mending: map[*shard]mending{}}
	v.damagedUsers, v.lostBuckets, v.lostAmong = map[follow.User]bool{}, map[lostBucket]bool{}, map[*shard]table{}
	v.verifying = peer.Lease{Term: verifyTerm, Extend: func(ctx context.Context) error { return v.setLease(ctx, g.lease(verifyTerm)) }}
	v.verifying.Extended()
	// Damage can block a delivery, and is repaired below.
	if err := g.Drain(ctx); err != nil && !errors.Is(err, fault.ErrDamaged) {
		return v.Findings, err
	}
	states, err := g.inspect(ctx, keys.state)
	if err == nil {
		for i, state := range states {
			if token := state[fieldMend]; token != "" {
				v.mending[g.shards[i]] = mending{token: token}
			}
		}
		err = v.run(ctx)
	}
	if err == nil && len(v.mending) > 0 {
		err = g.eachKey(ctx, func(s *shard, names []string) error { return v.dropLeftovers(ctx, s, names) })
	}
	if err == nil {
		err = v.endMending(ctx)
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

// matched returns an edge as both its halves give it. The followee's half of a block has no time.
func matched(e follow.Edge) follow.Edge {
	if e.Kind == follow.KindBlock {
		e.Since = 0
	}
	return e
}

func (v *verification) run(ctx context.Context) (err error) {
	if err := v.mendBuckets(ctx); err != nil {
		return err
	}
	sumCount := v.sumCount()
	sums, halves, rules, spares := make([]uint64, sumCount), uint64(0), ruleCheck{}, spareCheck{}
	v.Findings.Users, err = v.eachHalf(ctx, func(side follow.Side, e follow.Edge) {
		hash := maphash.Comparable(v.seed, matched(e))
		halves++
		rules.see(side, e)
		if side == follow.Followers {
			sums[hash%sumCount] -= hash
			return
		}
		v.Findings.Edges[e.Kind]++
		spares.see(ctx, v.Graph, e)
		if e.Kind != follow.KindPrivate {
			sums[hash%sumCount] += hash
		}
	})
	if err == nil {
		err = v.matchSpares(ctx, &spares)
	}
	var suspect []uint64
	for i, sum := range sums {
		if sum != 0 {
			suspect = append(suspect, uint64(i))
		}
	}
	for some := range slices.Chunk(suspect, int(max(mostGathered/(halves/sumCount+1), 1))) {
		if err == nil {
			err = v.compare(ctx, func(hash uint64) bool {
				i := hash % sumCount
				return sums[i] != 0 && i >= some[0] && i <= some[len(some)-1]
			})
		}
	}
	if err == nil && v.Findings.Edges[follow.KindPrivate] > 0 {
		err = v.allowPrivate(ctx) // A failover may have taken that back on another shard.
	}
	if err != nil {
		return err
	}
	return v.enforce(ctx, rules.broken)
}

func (v *verification) sumCount() (n uint64) {
	for _, s := range v.shards {
		n += sumsPerBucket * uint64(s.table().buckets)
	}
	return min(n, mostSums)
}

// compare repairs the edges whose hashes are picked.
func (v *verification) compare(ctx context.Context, picked func(hash uint64) bool) error {
	lone := map[follow.Edge]bool{}
	_, err := v.eachHalf(ctx, func(_ follow.Side, e follow.Edge) {
		e = matched(e)
		if e.Kind == follow.KindPrivate || !picked(maphash.Comparable(v.seed, e)) {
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
		side, lone, err := v.loneHalf(ctx, e)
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
		} else if side, lone, err := v.loneHalf(ctx, e); err != nil {
			return err
		} else if !lone || side != first {
			continue
		}
		// With no rollback to explain it, an old follower's half has outlived its user's lists.
		survivor := states[v.shardOf(e.Followee).index][fieldRepair] == "" && e.Since < v.began
		v.Halves++
		if first == follow.Followers && (survivor || v.wasDamaged(e.Follower)) {
			restored := e
			if e.Kind == follow.KindBlock {
				restored.Since = v.began
			}
			changes = append(changes, follow.Change{Verb: follow.Add, Edge: restored})
		}
		changes = append(changes, follow.Change{Verb: follow.Restate, Edge: e})
	}
	receipt, err := v.Apply(ctx, changes, follow.Request{Unnoted: true})
	return cmp.Or(err, receipt.Unpublished)
}

func (v *verification) wasDamaged(u follow.User) bool {
	s := v.shardOf(u)
	among, lost := v.lostAmong[s]
	return v.damagedUsers[u] || lost && v.lostBuckets[lostBucket{s, among.address(v.digestOf(u).hash())}]
}

// loneHalf reports whether only one side has an edge, and which.
func (v *verification) loneHalf(ctx context.Context, e follow.Edge) (side follow.Side, lone bool, err error) {
	from := mended{v, inRedis{v.Graph, e.Kind, true}}
	holds := func(u follow.User, side follow.Side, r follow.Record) (bool, error) {
		records, _, err := from.Older(ctx, u, side, r+"\x00", 1)
		return strings.HasPrefix(string(records), string(r)), err
	}
	var following bool
	if e.Kind == follow.KindBlock {
		var blocks follow.List
		blocks, err = follow.View{More: [2]bool{true}}.Read(ctx, from, e.Follower, follow.Following, follow.Newest, follow.All)
		following = blocks.Find(e.Followee) != ""
	} else {
		following, err = holds(e.Follower, follow.Following, follow.NewRecord(e.Since, e.Followee))
	}
	if err != nil {
		return side, false, err
	}
	followed, err := holds(e.Followee, follow.Followers, follow.NewRecord(e.Since, e.Follower))
	if followed {
		side = follow.Followers
	}
	return side, following != followed, err
}
