package graph

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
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
	follows := make([]bool, len(others))
	err := g.relate(ctx, user, others, func(_ viewed, _ []follow.User, records []follow.Record) error {
		for i, r := range records {
			follows[i] = r != ""
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return follows, nil
}

// relate calls do with the user's record of following each of the others, or "".
func (g *Graph) relate(ctx context.Context, user string, ids []string, do func(v viewed, others []follow.User, records []follow.Record) error) error {
	if len(ids) > MaxPage {
		return fault.Newf(fault.ErrTooLarge, "%d users are too many to check at once; ask about up to %d", len(ids), MaxPage)
	}
	others, err := parseUsers(ids...)
	if err != nil {
		return err
	}
	return g.look(ctx, []string{user}, func(v []viewed) error {
		following, err := v[0].all(ctx, follow.Following)
		if err != nil {
			return err
		}
		return do(v[0], others, following.FindEach(others))
	})
}

// Relation is how a user stands to another.
type Relation struct {
	// Following is since when the user follows the other, and FollowedBy since when
	// the other follows the user. The zero time is not at all.
	Following, FollowedBy time.Time
}

// Mutual reports whether the two follow each other.
func (r Relation) Mutual() bool { return !r.Following.IsZero() && !r.FollowedBy.IsZero() }

// Relations returns how a user stands to each of up to [MaxPage] others.
func (g *Graph) Relations(ctx context.Context, user string, others ...string) ([]Relation, error) {
	relations := make([]Relation, len(others))
	err := g.relate(ctx, user, others, func(v viewed, others []follow.User, records []follow.Record) error {
		standings, err := v.in.Standings(ctx, v.user, others)
		for i, s := range standings {
			relations[i] = (Relation{})
			if records[i] != "" {
				relations[i].Following = records[i].Time().Time()
			}
			if tie := s.In[follow.KindFollow]; tie.Exists {
				relations[i].FollowedBy = tie.Since.Time()
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return relations, nil
}

// Common returns those whom two users both follow, as they are in the first one's list.
func (g *Graph) Common(ctx context.Context, user, other string) ([]Link, error) {
	return g.filterFollowing(ctx, user, other, func(following follow.List, other viewed) (follow.List, error) {
		theirs, err := other.all(ctx, follow.Following)
		return following.Among(theirs), err
	})
}

// Mutuals returns those whom a user follows and who follow back, as they are in the
// user's list.
func (g *Graph) Mutuals(ctx context.Context, user string) ([]Link, error) {
	return g.FolloweesWhoFollow(ctx, user, user)
}

// FolloweesWhoFollow returns those whom a user follows and who follow an account, as
// they are in the user's list. Its cost goes by the shorter of the two lists.
func (g *Graph) FolloweesWhoFollow(ctx context.Context, user, account string) ([]Link, error) {
	return g.filterFollowing(ctx, user, account, func(following follow.List, account viewed) (follow.List, error) {
		// Asking after one followee costs as much as reading this many followers.
		const lookUpCost = 16
		if n, _ := following.Count(); !account.More[follow.Followers] || account.Counts[follow.Followers] <= lookUpCost*n {
			followers, err := account.all(ctx, follow.Followers)
			return following.Among(followers), err
		}
		var followees []follow.User
		for r := range following.All() {
			followees = append(followees, r.User())
		}
		edges, err := account.in.FollowsAmong(ctx, followees, []follow.User{account.user})
		followers := map[follow.User]bool{}
		for _, e := range edges {
			followers[e.Follower] = true
		}
		var both []byte
		for r := range following.All() {
			if followers[r.User()] {
				both = append(both, r...)
			}
		}
		return follow.List(both), err
	})
}

func (g *Graph) filterFollowing(ctx context.Context, user, other string, filter func(following follow.List, other viewed) (follow.List, error)) ([]Link, error) {
	var list follow.List
	err := g.look(ctx, []string{user, other}, func(v []viewed) (err error) {
		list, err = v[0].all(ctx, follow.Following)
		if err == nil {
			list, err = filter(list, v[1])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return linksOf(list), nil
}
