package graphredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// These know of follows only, and stand in until the store has the other kinds.

// Peek is View for follows.
func (g *Graph) Peek(ctx context.Context, users ...follow.User) ([]follow.View, error) {
	return g.View(ctx, follow.KindFollow, users...)
}

// Standings returns how a user stands to each of some others.
func (g *Graph) Standings(ctx context.Context, u follow.User, others []follow.User) ([]follow.Standing, error) {
	followers, err := g.FollowersAmong(ctx, u, others)
	standings := make([]follow.Standing, len(others))
	for i, other := range others {
		tie := &standings[i].In[follow.KindFollow]
		tie.Since, tie.Exists = followers[other]
	}
	return standings, err
}

// FollowsAmong returns the follows from any of some users to any of some others.
func (g *Graph) FollowsAmong(ctx context.Context, followers, followees []follow.User) (edges []follow.Edge, _ error) {
	for _, followee := range followees {
		found, err := g.FollowersAmong(ctx, followee, followers)
		if err != nil {
			return nil, err
		}
		for follower, since := range found {
			edges = append(edges, follow.Edge{Follower: follower, Followee: followee, Since: since})
		}
	}
	return edges, nil
}

// Erase ends a removal.
func (g *Graph) Erase(ctx context.Context, u follow.User) (bool, error) {
	return true, g.EndRemoval(ctx, u)
}
