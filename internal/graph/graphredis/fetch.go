package graphredis

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// headsPerCall keeps a reply to about a megabyte as a rule.
const headsPerCall, usersPerTrip = 64, 16 * 64

// lookup is a user, and then what Redis holds of them.
type lookup struct {
	shard *shard
	user  follow.User
	hash  uint32
	head  string
	body  string
	// inBucket is set if the bucket is to be read too.
	inBucket bool
	stored   stored
	// marker is the shard's at that moment.
	marker string
	err    error
}

// largeUsers has the hashes of some users who had a head when they were last read. Their
// buckets are not fetched, at the risk of a second round trip.
type largeUsers [1 << 15]atomic.Uint32

func (l *largeUsers) slot(hash uint32) *atomic.Uint32 { return &l[hash%uint32(len(l))] }

func (g *Graph) newLookup(u follow.User) lookup {
	s, d := g.shardOf(u), g.digestOf(u)
	head, body, _ := s.keys.ownKeys(d)
	return lookup{shard: s, user: u, hash: d.hash(), head: head, body: body, inBucket: !s.holdsCopies() && g.large.slot(d.hash()).Load() != d.hash()}
}

// fetch calls visit with each user as they are stored. It takes one round trip as a rule.
func (g *Graph) fetch(ctx context.Context, users []follow.User, visit func(i int, l *lookup) error) error {
	lookups := make([]lookup, len(users))
	for i, u := range users {
		lookups[i] = g.newLookup(u)
	}
	if len(users) != 1 {
		all := make([]*lookup, len(users))
		for i := range all {
			all[i] = &lookups[i]
		}
		g.lookUp(ctx, all)
	} else if err := lookups[0].shard.reads.Do(ctx, &lookups[0], 1); err != nil {
		return err
	}
	for i := range lookups {
		if err := lookups[i].err; err != nil {
			return err
		}
		if err := visit(i, &lookups[i]); err != nil {
			return err
		}
	}
	return nil
}

// reading is one MGET, of the marker and some users' keys.
type reading struct {
	redisx.Call
	shard *shard
	// known is the table by which the keys were chosen.
	known   table
	lookups []*lookup
}

// lookUp gives each lookup its result.
func (g *Graph) lookUp(ctx context.Context, lookups []*lookup) {
	for len(lookups) > 0 {
		readings := g.planReadings(lookups)
		calls := make([]*redisx.Call, len(readings))
		for i, r := range readings {
			calls[i] = &r.Call
		}
		_ = g.Client.Run(ctx, calls...) // Each call keeps its error.
		lookups = nil
		for _, r := range readings {
			again, err := r.settle(ctx)
			if err == nil {
				lookups = append(lookups, again...)
				continue
			}
			for _, l := range r.lookups {
				l.err = err
			}
		}
	}
}

func (g *Graph) planReadings(lookups []*lookup) (readings []*reading) {
	if len(g.shards) > 1 {
		lookups = slices.Clone(lookups)
		slices.SortFunc(lookups, func(a, b *lookup) int { return a.shard.index - b.shard.index })
	}
	for len(lookups) > 0 {
		s, n := lookups[0].shard, 1
		for n < min(len(lookups), headsPerCall) && lookups[n].shard == s {
			n++
		}
		r := &reading{shard: s, known: s.table(), lookups: lookups[:n]}
		r.Keys = append(make([]string, 0, 1+3*n), s.marker)
		for _, l := range r.lookups {
			r.Keys = append(r.Keys, l.head, l.body)
			if l.inBucket {
				r.Keys = append(r.Keys, s.keys.bucket(r.known.address(l.hash)))
			}
			if r.known.flags&migrating != 0 {
				r.Keys = append(r.Keys, s.keys.oldHead(l.user))
			}
		}
		readings, lookups = append(readings, r), lookups[n:]
	}
	return readings
}

// settle takes in the reply, and returns the lookups that must be made again.
func (r *reading) settle(ctx context.Context) (again []*lookup, _ error) {
	if r.Err != nil {
		return nil, r.Err
	}
	s, marker := r.shard, r.Reply[0]
	t, err := s.heed(marker)
	if err != nil {
		return nil, err
	}
	var old []follow.User
	values := r.Reply[1:]
	next := func(fetched bool) (value string) {
		if fetched {
			value, values = values[0], values[1:]
		}
		return value
	}
	for _, l := range r.lookups {
		l.marker, l.stored = marker, stored{head: next(true), body: next(true)}
		bucket, oldHead := next(l.inBucket), next(r.known.flags&migrating != 0)
		switch {
		case s.holdsCopies():
		case l.stored.head != "":
			s.large.slot(l.hash).Store(l.hash)
		case !l.inBucket:
			s.large.slot(l.hash).Store(0)
			l.inBucket, again = true, append(again, l)
		case t.address(l.hash) != r.known.address(l.hash) || t.flags&^r.known.flags&migrating != 0:
			again = append(again, l)
		case t.flags&migrating != 0 && oldHead != "":
			again, old = append(again, l), append(old, l.user)
		default:
			l.findEntry(bucket)
		}
	}
	return again, s.convert(ctx, old)
}

func (l *lookup) findEntry(bucket string) {
	valid := eachEntry(bucket, func(u follow.User, entry string) {
		if u == l.user {
			l.stored.entry = entry
		}
	})
	if !valid {
		l.err = l.shard.damaged(l.user)
	}
}

// eachHead visits the heads of any number of users, without holding them all.
func (g *Graph) eachHead(ctx context.Context, users []follow.User, visit func(i int, h *head) error) error {
	for from := 0; from < len(users); from += usersPerTrip {
		err := g.fetch(ctx, users[from:min(from+usersPerTrip, len(users))], func(i int, l *lookup) error {
			h, err := g.parseHead(l.user, l.stored, l.marker)
			if err != nil {
				return err
			}
			return visit(from+i, &h)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// headVisitor is the type of eachHead.
type headVisitor func(ctx context.Context, users []follow.User, visit func(i int, h *head) error) error

// eachWholeHead is eachHead for a reader, who must not take a short list for the truth.
func (g *Graph) eachWholeHead(ctx context.Context, users []follow.User, visit func(i int, h *head) error) error {
	return g.eachHead(ctx, users, func(i int, h *head) error {
		if err := g.whole(users[i], h); err != nil {
			return err
		}
		return visit(i, h)
	})
}

func (g *Graph) headOf(ctx context.Context, u follow.User) (found stored, h head, err error) {
	err = g.fetch(ctx, []follow.User{u}, func(_ int, l *lookup) (err error) {
		found = l.stored
		h, err = g.parseHead(u, found, l.marker)
		return err
	})
	return found, h, err
}
