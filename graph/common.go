package graph

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Common returns those whom two users both follow, as they are in the first one's list.
func (g *Graph) Common(ctx context.Context, user, other string) ([]Link, error) {
	return g.filterFollowing(ctx, user, other, func(_ follow.List, other viewed) (follow.List, error) {
		return other.all(ctx, follow.Following)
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
		followers, err := account.in.followersCovering(ctx, following, []viewed{account})
		return followers[account.user], err
	})
}

// filterFollowing returns those of a user's followees who are in the list that filter returns.
func (g *Graph) filterFollowing(ctx context.Context, user, other string, filter func(following follow.List, other viewed) (follow.List, error)) ([]Link, error) {
	var list follow.List
	err := g.look(ctx, follow.KindFollow, []string{user, other}, func(v []viewed) error {
		following, err := v[0].all(ctx, follow.Following)
		if err != nil {
			return err
		}
		wanted, err := filter(following, v[1])
		list = following.Among(wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	return linksOf(list), nil
}

// The limits of [Graph.FolloweesWhoFollowEach].
const (
	MaxSamples    = 1000
	MaxSampleSize = 100
)

// Sample is the start of a list, and the length of all of it.
type Sample struct {
	Links []Link
	Total int
}

// FolloweesWhoFollowEach is [Graph.FolloweesWhoFollow] for each of up to [MaxSamples] accounts,
// as in "followed by Ada, Bob and 12 others". Each sample has up to limit users: 3 by default,
// and at most [MaxSampleSize].
func (g *Graph) FolloweesWhoFollowEach(ctx context.Context, user string, limit int, accounts ...string) ([]Sample, error) {
	if limit < 0 || limit > MaxSampleSize {
		return nil, fault.Invalidf("each account cannot have %d users named; use a limit from 1 to %d", limit, MaxSampleSize)
	}
	users, err := parseUpTo(MaxSamples, accounts)
	if err != nil {
		return nil, err
	}
	samples := make([]Sample, len(users))
	err = g.look(ctx, follow.KindFollow, []string{user}, func(v []viewed) error {
		following, err := v[0].all(ctx, follow.Following)
		if err != nil || following == "" {
			return err
		}
		in, distinct := v[0].in, slices.Compact(slices.Sorted(slices.Values(users)))
		views, err := in.Peek(ctx, distinct...)
		if err != nil {
			return err
		}
		followers, err := in.followersCovering(ctx, following, in.viewed(distinct, views))
		for i, u := range users {
			both := following.Among(followers[u])
			first, _ := both.Take(cmp.Or(limit, 3))
			total, _ := both.Count()
			samples[i] = Sample{linksOf(first), total}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return samples, nil
}

// followersCovering returns, for each of some distinct accounts, followers among whom are all
// that are in a list. It reads the accounts' followers or asks after the list's users,
// whichever is less work. The records are in no order.
func (in *instance) followersCovering(ctx context.Context, list follow.List, accounts []viewed) (_ map[follow.User]follow.List, err error) {
	// Asking after one user, and one more round trip, cost as much as reading so many followers.
	const lookUpCost, roundTripCost = 16, 2000
	readCost := -roundTripCost
	for _, account := range accounts {
		if !account.AtHand(follow.Followers) {
			readCost += roundTripCost + account.Counts[follow.Followers]
		}
	}
	n, _ := list.Count()
	followers := make(map[follow.User]follow.List, len(accounts))
	var long []follow.User
	for _, account := range accounts {
		if !account.AtHand(follow.Followers) && readCost > lookUpCost*n {
			long = append(long, account.user)
			continue
		}
		if followers[account.user], err = account.all(ctx, follow.Followers); err != nil {
			return nil, err
		}
	}
	if len(long) == 0 {
		return followers, nil
	}
	candidates := make([]follow.User, 0, n)
	for r := range list.All() {
		candidates = append(candidates, r.User())
	}
	edges, err := in.FollowsAmong(ctx, candidates, long)
	found := map[follow.User][]byte{}
	for _, e := range edges {
		found[e.Followee] = append(found[e.Followee], follow.NewRecord(e.Since, e.Follower)...)
	}
	for _, u := range long {
		followers[u] = follow.List(found[u])
	}
	return followers, err
}
