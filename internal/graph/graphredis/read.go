package graphredis

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// View looks at some users, in one round trip as a rule. It decodes no records.
func (g *Graph) View(ctx context.Context, kind follow.Kind, users ...follow.User) ([]follow.View, error) {
	views := make([]follow.View, len(users))
	for from := 0; from < len(users); from += usersPerTrip {
		err := g.fetch(ctx, users[from:min(from+usersPerTrip, len(users))], func(i int, l *lookup) error {
			h, err := g.parseHead(l.user, l.stored, l.marker)
			views[from+i] = g.view(&h, kind)
			return cmp.Or(err, g.whole(l.user, &h))
		})
		if err != nil {
			return nil, err
		}
	}
	return views, nil
}

// Peek is View for follows.
func (g *Graph) Peek(ctx context.Context, users ...follow.User) ([]follow.View, error) {
	return g.View(ctx, follow.KindFollow, users...)
}

func (g *Graph) view(h *head, kind follow.Kind) follow.View {
	rest := &fetched{inRedis{g, kind, h.mending}, h.both(kind)}
	v := follow.View{Kind: kind, Rest: rest}
	for i, s := range rest.sides {
		v.Counts[i], v.More[i], v.Fetched[i] = s.count, s.count > 0 || s.deep, !s.deep
	}
	return v
}

// Beyond returns what reads on from a view.
func (g *Graph) Beyond(v follow.View) follow.Deep {
	if v.Rest != nil {
		return v.Rest
	}
	return inRedis{graph: g, kind: v.Kind}
}

// inRedis reads lists of one kind as they are now.
type inRedis struct {
	graph *Graph
	kind  follow.Kind
	// mayBeShort is set for a verification, which alone reads lists that are being restored.
	mayBeShort bool
}

func (r inRedis) Older(ctx context.Context, u follow.User, s follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	h, records, more, err := r.graph.older(ctx, u, sideOf(r.kind, s), before, wanted)
	if err == nil && !r.mayBeShort {
		err = r.graph.whole(u, &h)
	}
	return records, more, err
}

// fetched reads what a head and its body had, and only then goes back to Redis.
type fetched struct {
	inRedis
	sides [2]side
}

func (f *fetched) Older(ctx context.Context, u follow.User, s follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	records, n, valid := f.sides[s].older(before, wanted)
	switch deep := f.sides[s].deep; {
	case !valid:
		return "", false, f.graph.damaged(u)
	case n == 0 && deep:
		return f.inRedis.Older(ctx, u, s, before, wanted)
	default:
		return records, deep || n == wanted, nil
	}
}

// older reads on in the side that has an index, and also returns the head that it saw. more is
// about what Redis holds.
func (g *Graph) older(ctx context.Context, u follow.User, index int, before follow.Record, wanted int) (h head, records follow.List, more bool, err error) {
	// The first piece may have nothing older.
	const recordsPerPiece, mostPieces = 1000, 16
	most := min(2+wanted/recordsPerPiece, mostPieces)
	call := userCall{shard: g.shardOf(u), script: readScript, args: []any{index + 1, string(before), most}}
	call.declareUser(u)
	reply, err := call.run(ctx)
	if err != nil {
		return h, "", false, err
	}
	found := stored{reply[1], reply[2], reply[3]}
	h, err = g.parseHead(u, found, call.marker)
	if err != nil {
		return h, "", false, err
	}
	s := h.sides[index]
	near, _, valid := s.older(follow.Newest, follow.All)
	if !valid {
		return h, "", false, g.misread(u, found, h)
	}
	if !s.deep {
		return h, near.Before(before), false, nil
	}
	runs, above, more := []string{string(near.Before(before))}, cmp.Or(near.Last(), follow.Newest), true
	for pair := range slices.Chunk(reply[4:], 2) {
		p := piece{pair[0], packed(pair[1])}
		list, fits := p.below(above)
		if !fits {
			return h, "", false, g.damage(u, "piece", index+1, p.member, pair[1])
		}
		runs, above, more = append(runs, string(list.Before(before))), p.bound(), p.bound() != oldest
	}
	if more && len(runs) <= most {
		return h, "", false, g.damage(u, "ends", index+1)
	}
	return h, follow.List(strings.Join(runs, "")), more, nil
}

// made returns all the edges of a kind that a user has made.
func (g *Graph) made(ctx context.Context, u follow.User, h *head, kind follow.Kind) (follow.List, error) {
	if h.sides[sideOf(kind, follow.Following)].count == 0 {
		return "", nil
	}
	v := g.view(h, kind)
	return v.Read(ctx, v.Rest, u, follow.Following, follow.Newest, follow.All)
}

// tie returns a user's edge of a kind to another.
func (g *Graph) tie(ctx context.Context, u follow.User, h *head, kind follow.Kind, other follow.User) (follow.Tie, error) {
	if s := h.sides[sideOf(kind, follow.Following)]; !s.deep && !s.front.mayHave(other) && !s.part.mayHave(other) {
		return follow.Tie{}, nil
	}
	list, err := g.made(ctx, u, h, kind)
	return list.Find(other).Tie(), err
}

// Standings returns how a user stands to each of some others. Every edge is read from its maker.
func (g *Graph) Standings(ctx context.Context, u follow.User, others []follow.User) ([]follow.Standing, error) {
	return g.standings(ctx, u, others, g.eachWholeHead)
}

func (g *Graph) standings(ctx context.Context, u follow.User, others []follow.User, each headVisitor) ([]follow.Standing, error) {
	standings, users := make([]follow.Standing, len(others)), append([]follow.User{u}, others...)
	return standings, each(ctx, users, func(i int, h *head) (err error) {
		for kind := follow.KindFollow; kind < follow.Kinds && err == nil; kind++ {
			switch {
			case i == 0:
				var list follow.List
				list, err = g.made(ctx, u, h, kind)
				for at, r := range list.FindEach(others) {
					standings[at].Out[kind] = r.Tie()
				}
			case kind == follow.KindPrivate:
				standings[i-1].In[kind], err = g.tie(ctx, users[i], h, kind, users[i])
			case kind != follow.KindMute:
				standings[i-1].In[kind], err = g.tie(ctx, users[i], h, kind, u)
			}
		}
		return err
	})
}

// FollowsAmong returns the follows from any of some users to any of some others.
func (g *Graph) FollowsAmong(ctx context.Context, followers, followees []follow.User) (edges []follow.Edge, err error) {
	wanted := make(map[follow.User]bool, len(followees))
	for _, u := range followees {
		wanted[u] = true
	}
	err = g.eachWholeHead(ctx, followers, func(i int, h *head) error {
		// Searching the bytes for a few users is quicker than decoding them.
		const few = 8
		s := h.sides[sideOf(follow.KindFollow, follow.Following)]
		mayHave := func(u follow.User) bool { return s.front.mayHave(u) || s.part.mayHave(u) }
		if !s.deep && len(followees) <= few && !slices.ContainsFunc(followees, mayHave) {
			return nil
		}
		list, err := g.made(ctx, followers[i], h, follow.KindFollow)
		for r := range list.All() {
			if wanted[r.User()] {
				edges = append(edges, follow.EdgeOf(follow.KindFollow, followers[i], follow.Following, r))
			}
		}
		return err
	})
	return edges, err
}
