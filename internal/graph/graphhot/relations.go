package graphhot

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// These load none of the users who are asked about, since that does not make them active.
// What the copies lack, SQL answers for all those users at once.

// mostCopies is how many users' copies a read looks at. For more, SQL's index is the less work.
const mostCopies = 128

// readable returns each user's copy, or nil where there is none to read.
func (g *Graph) readable(ctx context.Context, users []follow.User) []*graphredis.Copy {
	found := make([]*graphredis.Copy, len(users))
	if len(users) > mostCopies {
		return found
	}
	copies, err := g.copies(ctx, users...)
	for i := 0; i < len(users) && err == nil; i++ {
		if copies[i].Readable() {
			found[i] = &copies[i]
		}
	}
	return found
}

// Peek is View for the follows of users who are only being shown.
func (g *Graph) Peek(ctx context.Context, users ...follow.User) ([]follow.View, error) {
	views := make([]follow.View, len(users))
	var cold []int
	for i, c := range g.readable(ctx, users) {
		if c == nil {
			cold = append(cold, i)
		} else {
			views[i] = c.View(follow.KindFollow)
		}
	}
	inSQL, err := g.Graph.View(ctx, follow.KindFollow, pick(users, cold)...)
	for at, view := range inSQL {
		views[cold[at]] = view
	}
	return views, err
}

func pick(users []follow.User, places []int) []follow.User {
	picked := make([]follow.User, len(places))
	for at, i := range places {
		picked[at] = users[i]
	}
	return picked
}

// madeIn returns the edges that a user has made, and whether there is a copy that has them all at hand.
func madeIn(c *graphredis.Copy) (lists [follow.Kinds]follow.List, whole bool) {
	if c == nil {
		return lists, false
	}
	for kind := range follow.Kinds {
		view := c.View(kind)
		if view.More[follow.Following] {
			return lists, false
		}
		lists[kind] = view.Newest[follow.Following]
	}
	return lists, true
}

// Standings returns how a user stands to each of some others. Copies answer for a pair if both its users have one.
func (g *Graph) Standings(ctx context.Context, u follow.User, others []follow.User) ([]follow.Standing, error) {
	copies := g.readable(ctx, append([]follow.User{u}, others...))
	ours, theirs := copies[0], copies[1:]
	if ours != nil {
		g.keepWarm(ctx, u, *ours)
	} else if slices.ContainsFunc(theirs, func(c *graphredis.Copy) bool { return c != nil }) {
		// The one who asks is active, so the next call is to find a copy.
		if _, err := g.viewCold(ctx, u, nil); err != nil {
			return nil, err
		}
	}
	standings := make([]follow.Standing, len(others))
	var warm, cold []int
	for i, other := range others {
		lists, whole := madeIn(theirs[i])
		if ours == nil || !whole {
			cold = append(cold, i)
			continue
		}
		warm = append(warm, i)
		for kind := range follow.KindPrivate {
			standings[i].In[kind] = lists[kind].Find(u).Tie()
		}
		standings[i].In[follow.KindPrivate] = lists[follow.KindPrivate].Find(other).Tie()
	}
	for kind := follow.KindFollow; kind < follow.KindPrivate && len(warm) > 0; kind++ {
		view := ours.View(kind)
		list, err := view.Read(ctx, g.Beyond(view), u, follow.Following, follow.Newest, follow.All)
		if err != nil {
			return nil, err
		}
		for at, r := range list.FindEach(pick(others, warm)) {
			standings[warm[at]].Out[kind] = r.Tie()
		}
	}
	inSQL, err := g.Graph.Standings(ctx, u, pick(others, cold))
	for at, standing := range inSQL {
		standings[cold[at]] = standing
	}
	for i := range standings {
		settle(&standings[i])
	}
	return standings, err
}

// settle mends a standing that was read in parts, between which a change came. A block
// outranks a follow, and that a request.
func settle(s *follow.Standing) {
	for _, ties := range []*[follow.Kinds]follow.Tie{&s.Out, &s.In} {
		if s.Blocked() || ties[follow.KindFollow].Exists {
			ties[follow.KindRequest] = follow.Tie{}
		}
		if s.Blocked() {
			ties[follow.KindFollow] = follow.Tie{}
		}
	}
}

// FollowsAmong returns the follows from any of some distinct users to any of some others.
func (g *Graph) FollowsAmong(ctx context.Context, followers, followees []follow.User) ([]follow.Edge, error) {
	var edges []follow.Edge
	var cold []int
	for i, c := range g.readable(ctx, followers) {
		lists, whole := madeIn(c)
		if !whole {
			cold = append(cold, i)
			continue
		}
		for _, r := range lists[follow.KindFollow].FindEach(followees) {
			if r != "" {
				edges = append(edges, follow.EdgeOf(follow.KindFollow, followers[i], follow.Following, r))
			}
		}
	}
	inSQL, err := g.Graph.FollowsAmong(ctx, pick(followers, cold), followees)
	return slices.Concat(edges, inSQL), err
}
