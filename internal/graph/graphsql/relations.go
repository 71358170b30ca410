package graphsql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Asked about nobody, these make no query. So copies can answer while SQL is down.

// Standings returns how a user stands to each of some others, in three queries. It leaves out who has muted the user.
func (g *Graph) Standings(ctx context.Context, u follow.User, others []follow.User) ([]follow.Standing, error) {
	if len(others) == 0 {
		return nil, nil
	}
	accounts, err := g.Accounts(ctx, []follow.User{u})
	if err != nil {
		return nil, err
	}
	counts := accounts[u].Counts
	counts[follow.KindMute][follow.Followers] = 0
	var links []link
	for _, other := range others {
		links = append(links, link{other, other, follow.KindPrivate})
		for kind := range follow.KindPrivate {
			if counts[kind][follow.Following] > 0 {
				links = append(links, link{u, other, kind})
			}
			if counts[kind][follow.Followers] > 0 {
				links = append(links, link{other, u, kind})
			}
		}
	}
	found := map[link]follow.Tie{}
	if err := g.find(ctx, g.db, links, false, func(e follow.Edge) { found[linkOf(e)] = follow.Tie{Exists: true, Since: e.Since} }); err != nil {
		return nil, err
	}
	standings := make([]follow.Standing, len(others))
	for i, other := range others {
		s := &standings[i]
		for kind := range follow.KindPrivate {
			s.Out[kind], s.In[kind] = found[link{u, other, kind}], found[link{other, u, kind}]
		}
		s.In[follow.KindPrivate] = found[link{other, other, follow.KindPrivate}]
	}
	return standings, nil
}

// linksAtOnce bounds the memory of a look-up.
const linksAtOnce = 20_000

// FollowsAmong returns the follows from any of some distinct users to any of some others. For
// each followee it reads their followers, or asks after each candidate if those are fewer.
func (g *Graph) FollowsAmong(ctx context.Context, followers, followees []follow.User) (edges []follow.Edge, err error) {
	if len(followers) == 0 {
		return nil, nil
	}
	accounts, err := g.Accounts(ctx, followees)
	if err != nil {
		return nil, err
	}
	var ranges []any
	var popular []follow.User
	for followee, a := range accounts {
		if a.Counts[follow.KindFollow][follow.Followers] > len(followers) {
			popular = append(popular, followee)
		} else {
			ranges = append(ranges, g.position(follow.KindFollow, followee, ""), g.position(follow.KindFollow, followee, follow.Newest))
		}
	}
	for some := range slices.Chunk(popular, max(linksAtOnce/len(followers), 1)) {
		var links []link
		for _, follower := range followers {
			for _, followee := range some {
				links = append(links, link{follower, followee, follow.KindFollow})
			}
		}
		if err := g.find(ctx, g.db, links, false, func(e follow.Edge) { edges = append(edges, e) }); err != nil {
			return nil, err
		}
	}
	wanted := make(map[follow.User]bool, len(followers))
	for _, u := range followers {
		wanted[u] = true
	}
	probe := sqlx.Probe{Select: "follower, followee, since", From: "{edges}", Where: "followers_position > ? AND followers_position < ?", Index: "{edges_followers}"}
	err = g.db.Probe(ctx, probe, ranges, func(scan scanner) error {
		e, err := scanEdge(scan, follow.KindFollow)
		if wanted[e.Follower] {
			edges = append(edges, e)
		}
		return err
	})
	return edges, err
}
