package graphredis

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// headsPerCall keeps a reply to about a megabyte at worst.
const headsPerCall = 64

// fetch calls visit with each user's head as it is stored, and its shard's marker.
// It takes one round trip.
func (g *Graph) fetch(ctx context.Context, users []follow.User, visit func(i int, stored, marker string) error) error {
	if len(users) == 1 {
		r := &singleRead{user: users[0]}
		if err := g.shardOf(r.user).reads.Do(ctx, r, 1); err != nil {
			return err
		}
		if r.err != nil {
			return r.err
		}
		return visit(0, r.stored, r.marker)
	}
	var calls []*redisx.Call
	var batches [][]int
	for s, all := range g.byShard(len(users), func(i int) follow.User { return users[i] }) {
		for batch := range slices.Chunk(all, headsPerCall) {
			calls = append(calls, s.headsCall(len(batch), func(at int) follow.User { return users[batch[at]] }))
			batches = append(batches, batch)
		}
	}
	if err := g.Client.Run(ctx, calls...); err != nil {
		return err
	}
	for c, call := range calls {
		if !strings.HasPrefix(call.Reply[0], g.mark) {
			return follow.ErrGone
		}
		for at, i := range batches[c] {
			if err := visit(i, call.Reply[1+at], call.Reply[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shard) headsCall(n int, user func(i int) follow.User) *redisx.Call {
	keys := append(make([]string, 0, 1+n), s.marker)
	for i := range n {
		keys = append(keys, s.keys.head(user(i).String()))
	}
	return &redisx.Call{Keys: keys}
}

// singleRead is a user, and then what fetch would visit.
type singleRead struct {
	user           follow.User
	stored, marker string
	err            error
}

func (s *shard) readAll(ctx context.Context, reads []*singleRead) {
	call := s.headsCall(len(reads), func(i int) follow.User { return reads[i].user })
	err := s.Client.Run(ctx, call)
	if err == nil && !strings.HasPrefix(call.Reply[0], s.mark) {
		err = follow.ErrGone
	}
	for i := range reads {
		reads[i].err = err
		if err == nil {
			reads[i].stored, reads[i].marker = call.Reply[1+i], call.Reply[0]
		}
	}
}

// View looks at some users, in one round trip.
func (g *Graph) View(ctx context.Context, _ follow.Kind, users ...follow.User) ([]follow.View, error) {
	views := make([]follow.View, len(users))
	return views, g.fetch(ctx, users, func(i int, stored, marker string) error {
		h, err := g.parseHead(users[i], stored, marker)
		views[i] = h.view()
		return err
	})
}

// Beyond returns what reads on from a view.
func (g *Graph) Beyond(follow.View) follow.Deep { return g }

// Older is follow.Deep's.
func (g *Graph) Older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	_, records, more, err := g.older(ctx, u, side, before, wanted)
	return records, more, err
}

// older also returns the head that it saw. more is about what Redis holds.
func (g *Graph) older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (h head, records follow.List, more bool, err error) {
	// The first piece may have nothing older.
	const recordsPerPiece, mostPieces = 1000, 16
	most := min(2+wanted/recordsPerPiece, mostPieces)
	call := userCall{shard: g.shardOf(u), script: readScript, args: []any{int(side) + 1, string(before), most}}
	call.declareUser(u)
	reply, err := call.run(ctx)
	if err == nil {
		h, err = g.parseHead(u, reply[2], reply[1])
	}
	if err != nil {
		return h, "", false, err
	}
	runs, more := []string{string(h.lists[side].Before(before))}, h.deep[side]
	above := cmp.Or(h.lists[side].Last(), follow.Newest)
	for pair := range slices.Chunk(reply[3:], 2) {
		p := piece{pair[0], pair[1]}
		if !p.fitsBelow(above) {
			return h, "", false, g.damage(u, "piece", int(side)+1, p.member, p.records)
		}
		runs, more = append(runs, string(follow.List(p.records).Before(before))), p.bound() != oldest
		above = p.bound()
	}
	if more && len(runs) <= most {
		return h, "", false, g.damage(u, "ends", int(side)+1)
	}
	return h, follow.List(strings.Join(runs, "")), more, nil
}

// eachView visits the views of many users, without holding them all.
func (g *Graph) eachView(ctx context.Context, users []follow.User, visit func(follow.User, follow.View) error) error {
	for batch := range slices.Chunk(users, 4*headsPerCall) {
		views, err := g.View(ctx, follow.KindFollow, batch...)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = visit(batch[i], views[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// FollowersAmong returns since when each of the candidates who follow a user has.
func (g *Graph) FollowersAmong(ctx context.Context, u follow.User, candidates []follow.User) (map[follow.User]follow.Seconds, error) {
	found := map[follow.User]follow.Seconds{}
	return found, g.eachView(ctx, candidates, func(candidate follow.User, v follow.View) (err error) {
		r := v.Newest[follow.Following].Find(u)
		if r == "" && v.More[follow.Following] {
			var all follow.List
			all, err = v.Read(ctx, g, candidate, follow.Following, follow.Newest, follow.All)
			r = all.Find(u)
		}
		if r != "" {
			found[candidate] = r.Time()
		}
		return err
	})
}

// Edges visits every edge, by follower and then newest first.
func (g *Graph) Edges(ctx context.Context, visit func(follow.Edge) error) error {
	users, err := g.Users(ctx)
	if err != nil {
		return err
	}
	return g.eachView(ctx, users, func(u follow.User, v follow.View) error {
		return v.Walk(ctx, g, u, follow.Following, follow.Newest, follow.All, func(run follow.List) error {
			for r := range run.All() {
				if err := visit(follow.EdgeOf(follow.KindFollow, u, follow.Following, r)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
