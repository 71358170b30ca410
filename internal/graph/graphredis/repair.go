package graphredis

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

func (g *Graph) repair(ctx context.Context, d damage) error {
	call := userCall{shard: g.shardOf(d.user), script: repairScript, args: d.repairArgs}
	call.declareUser(d.user)
	if d.next != nil {
		marks, err := g.findSpares(ctx, follow.Edge{Follower: d.user, Followee: d.user})
		if err != nil {
			return err
		} else if marks[0].Exists {
			d.next.markPrivate(marks[0].Since)
		}
		next := d.next.encode()
		call.args = append(call.args, next.entry, next.head, next.body)
	}
	_, err := call.run(ctx)
	return err
}

// mendBuckets replaces those that cannot be read, and gives an entry to each user who has a head.
func (v *verification) mendBuckets(ctx context.Context) error {
	for _, s := range v.shards {
		err := s.eachBucket(ctx, func(buckets []bucket) (err error) {
			for i := 0; i < len(buckets) && err == nil; i++ {
				err = v.mendBucket(ctx, s, buckets[i])
			}
			return cmp.Or(err, v.verifying.Renew(ctx))
		})
		if err != nil {
			return err
		}
	}
	if len(v.mending) == 0 {
		return nil
	}
	return v.eachKey(ctx, func(s *shard, names []string) error {
		users, _, err := s.headOwners(ctx, names)
		for i := 0; i < len(users) && err == nil; i += headsPerCall {
			call := userCall{shard: s, script: repairScript, args: []any{"unlisted"}}
			for _, u := range users[i:min(i+headsPerCall, len(users))] {
				call.declareUser(u)
			}
			_, err = call.run(ctx)
		}
		return cmp.Or(err, v.dropLeftovers(ctx, s, names))
	})
}

// dropLeftovers deletes those of some keys that no head leads to. They hold ids that no removal would find.
func (v *verification) dropLeftovers(ctx context.Context, s *shard, names []string) error {
	var keys []string
	var numbers []any
	for _, name := range names {
		if head, directory, number := s.keys.belonging(name); head != "" {
			keys, numbers = append(keys, string(s.keys)+name, head, directory), append(numbers, number)
		}
	}
	_, err := s.ask(ctx, leftoversScript, keys, numbers...)
	return cmp.Or(err, v.verifying.Renew(ctx))
}

// mendBucket keeps the entries that can be read and belong there, and the private marks of the rest.
func (v *verification) mendBucket(ctx context.Context, s *shard, b bucket) error {
	kept, listed := []byte(emptyBucket), []follow.User(nil)
	belongs := func(u follow.User) bool { return b.among.address(v.digestOf(u).hash()) == b.number }
	eachEntry(b.text, func(u follow.User, entry string) {
		if belongs(u) {
			kept, listed = appendSized(kept, entry), append(listed, u)
		}
	})
	if string(kept) == b.text {
		return nil
	}
	inBucket := func(n uint32) bool { return b.among.address(n) == b.among.address(b.number%mendingBits) }
	if err := v.beginMending(ctx, s, inBucket); err != nil {
		return err
	}
	err := s.eachSpare(ctx, s.sparesFor(b.among, b.number), func(spares []follow.Edge) error {
		for _, e := range spares {
			if e.Kind == follow.KindPrivate && belongs(e.Follower) && !slices.Contains(listed, e.Follower) {
				d := draft{user: e.Follower}
				d.markPrivate(e.Since)
				kept, listed = appendSized(kept, d.encode().entry), append(listed, d.user)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	v.Keys++
	v.lostBuckets[lostBucket{s, b.number}], v.lostAmong[s] = true, b.among
	_, err = s.ask(ctx, mendScript, []string{s.keys.bucket(b.number)}, b.text, kept)
	return err
}

// eachHalf visits every side of every user, and repairs their keys and counts on the way.
func (v *verification) eachHalf(ctx context.Context, visit func(follow.Side, follow.Edge)) (users int64, err error) {
	err = v.eachUser(ctx, func(*shard, bucket) error { return v.lostUsers() }, func(u follow.User, found stored) error {
		h, err := v.soundHead(u, found)
		if err != nil {
			h, err = v.repairedHead(ctx, u)
		}
		if h.sides != [sideCount]side{} {
			users++
		}
		// Blocks come before the follows and the requests that they forbid.
		for index := sideCount - 1; index >= 0 && err == nil; index-- {
			if h.sides[index] != (side{}) {
				err = v.walkSide(ctx, u, index, h, visit)
			}
		}
		return cmp.Or(err, v.verifying.Renew(ctx))
	})
	return users, err
}

// soundHead is parseHead that checks the records too.
func (v *verification) soundHead(u follow.User, found stored) (head, error) {
	h, err := v.parseHead(u, found, "")
	if err != nil {
		return h, err
	}
	if d, sound := h.draft(u); !sound {
		return h, v.rewrite(found, d)
	}
	return h, nil
}

// withRepairs repeats a read until it finds no damage, with that repaired each time.
func (v *verification) withRepairs(ctx context.Context, read func() error) error {
	const mostFaults = 10_000
	for faults := 0; ; faults++ {
		err := read()
		d, found := errors.AsType[damage](err)
		if !found || faults == mostFaults {
			return err
		}
		own := v.digestOf(d.user).hash() % mendingBits
		if err := v.beginMending(ctx, v.shardOf(d.user), func(n uint32) bool { return n == own }); err != nil {
			return err
		}
		v.Keys++
		v.damagedUsers[d.user] = true
		if err := v.repair(ctx, d); err != nil {
			return err
		}
	}
}

func (v *verification) repairedHead(ctx context.Context, u follow.User) (h head, err error) {
	err = v.withRepairs(ctx, func() error {
		return v.fetch(ctx, []follow.User{u}, func(_ int, l *lookup) (err error) {
			h, err = v.soundHead(u, l.stored)
			return err
		})
	})
	return h, err
}

// mended reads lists past any damage.
type mended struct {
	verification *verification
	inRedis
}

func (m mended) Older(ctx context.Context, u follow.User, s follow.Side, before follow.Record, wanted int) (records follow.List, more bool, err error) {
	err = m.verification.withRepairs(ctx, func() (err error) {
		records, more, err = m.inRedis.Older(ctx, u, s, before, wanted)
		return err
	})
	return records, more, err
}

// walk visits the side that has an index, from a head that is sound.
func (v *verification) walk(ctx context.Context, u follow.User, index int, s side, visit func(follow.Record)) error {
	kind, which := follow.Kind(index/2), follow.Side(index%2)
	var view follow.View
	view.Newest[which], _, _ = s.older(follow.Newest, follow.All)
	view.More[which] = s.deep
	return view.Walk(ctx, mended{v, inRedis{v.Graph, kind, true}}, u, which, follow.Newest, follow.All, func(run follow.List) error {
		for r := range run.All() {
			visit(r)
		}
		return v.verifying.Renew(ctx)
	})
}

// walkSide corrects the side's count if two walks in a row find the same records, and
// another number of them. A side that is written to all the time waits until it is quiet.
func (v *verification) walkSide(ctx context.Context, u follow.User, index int, h head, visit func(follow.Side, follow.Edge)) error {
	type tally struct {
		counted, walked int
		sum             uint64
	}
	kind, which := follow.Kind(index/2), follow.Side(index%2)
	walk := func(s side, visit func(follow.Side, follow.Edge)) (t tally, err error) {
		t.counted = s.count
		err = v.walk(ctx, u, index, s, func(r follow.Record) {
			t.walked, t.sum = t.walked+1, t.sum+maphash.Comparable(v.seed, r)
			visit(which, follow.EdgeOf(kind, u, which, r))
		})
		return t, err
	}
	last, err := walk(h.sides[index], visit)
	for tries := 0; tries < 3 && err == nil && last.counted != last.walked; tries++ {
		var next tally
		h, err = v.repairedHead(ctx, u)
		if err == nil {
			next, err = walk(h.sides[index], func(follow.Side, follow.Edge) {})
		}
		if err == nil && next == last {
			v.Counts++
			return v.repair(ctx, v.damage(u, "count", index+1, last.counted, last.walked))
		}
		last = next
	}
	return err
}
