package graph

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Follows reports whether one user follows another.
func (g *Graph) Follows(ctx context.Context, follower, followee string) (bool, error) {
	follows, err := g.FollowsEach(ctx, follower, followee)
	return err == nil && follows[0], err
}

// FollowsEach reports whether a user follows each of up to [MaxPage] others, at the
// cost of asking about one.
func (g *Graph) FollowsEach(ctx context.Context, user string, others ...string) ([]bool, error) {
	users, err := parseUpTo(MaxPage, others)
	if err != nil {
		return nil, err
	}
	follows := make([]bool, len(others))
	err = g.look(ctx, follow.KindFollow, []string{user}, func(v []viewed) error {
		following, err := v[0].all(ctx, follow.Following)
		for i, r := range following.FindEach(users) {
			follows[i] = r != ""
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return follows, nil
}

// Relation is how a user stands to another. Each time says since when something has been
// so, and the zero time is not at all. It never says whether the other mutes the user.
type Relation struct {
	// Following is for the user's follow of the other, and FollowedBy for the other's of the user.
	Following, FollowedBy time.Time
	// Requested is for the user's request to follow the other, and RequestedBy for the other's.
	Requested, RequestedBy time.Time
	Blocking, BlockedBy    time.Time
	Muting                 time.Time
	// Private is whether the other is.
	Private bool
}

// Mutual reports whether the two follow each other.
func (r Relation) Mutual() bool { return !r.Following.IsZero() && !r.FollowedBy.IsZero() }

// Blocked reports whether either blocks the other.
func (r Relation) Blocked() bool { return !r.Blocking.IsZero() || !r.BlockedBy.IsZero() }

func relationOf(s follow.Standing) Relation {
	since := func(tie follow.Tie) time.Time {
		if !tie.Exists {
			return time.Time{}
		}
		return tie.Since.Time()
	}
	return Relation{
		Following: since(s.Out[follow.KindFollow]), FollowedBy: since(s.In[follow.KindFollow]),
		Requested: since(s.Out[follow.KindRequest]), RequestedBy: since(s.In[follow.KindRequest]),
		Blocking: since(s.Out[follow.KindBlock]), BlockedBy: since(s.In[follow.KindBlock]),
		Muting: since(s.Out[follow.KindMute]), Private: s.In[follow.KindPrivate].Exists,
	}
}

// Relations returns how a user stands to each of up to [MaxPage] others.
func (g *Graph) Relations(ctx context.Context, user string, others ...string) ([]Relation, error) {
	u, err := follow.ParseUser(user)
	if err != nil {
		return nil, err
	}
	users, err := parseUpTo(MaxPage, others)
	if err != nil {
		return nil, err
	}
	relations := make([]Relation, len(others))
	err = g.use(ctx, emptyIfAbsent, func(in *instance) error {
		standings, err := in.Standings(ctx, u, users)
		for i, s := range standings {
			relations[i] = relationOf(s)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return relations, nil
}

// IsPrivate reports whether new follows of a user need approval.
func (g *Graph) IsPrivate(ctx context.Context, user string) (bool, error) {
	relations, err := g.Relations(ctx, user, user)
	return err == nil && relations[0].Private, err
}
