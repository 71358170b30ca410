package graph

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Counts is how many accounts a user follows, and how many follow the user.
type Counts struct {
	Following int `json:"following"`
	Followers int `json:"followers"`
}

func countsOf(v follow.View) Counts {
	return Counts{v.Counts[follow.Following], v.Counts[follow.Followers]}
}

// Link is a user in a list, and since when.
type Link struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since" doc:"When the follow, the request, the block or the mute was made"`
}

func linksOf(list follow.List) []Link {
	n, _ := list.Count()
	links := make([]Link, 0, n)
	var ids strings.Builder // A string for each id would be most of a page's cost.
	ids.Grow(2 * len(list))
	id := make([]byte, 0, MaxIDBytes)
	for r := range list.All() {
		from := ids.Len()
		ids.Write(r.User().AppendID(id))
		links = append(links, Link{ids.String()[from:], r.Time().Time()})
	}
	return links
}

func parseUsers(ids ...string) (users []follow.User, err error) {
	users = make([]follow.User, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		users[i], err = follow.ParseUser(ids[i])
	}
	return users, err
}

// parseUpTo is parseUsers for a call that asks about many.
func parseUpTo(most int, ids []string) ([]follow.User, error) {
	if len(ids) > most {
		return nil, fault.Newf(fault.ErrTooLarge, "%d users are too many to check at once; ask about up to %d", len(ids), most)
	}
	return parseUsers(ids...)
}

// viewed is a user, and one look at them.
type viewed struct {
	follow.View
	in   *instance
	user follow.User
}

func (in *instance) viewed(users []follow.User, views []follow.View) []viewed {
	all := make([]viewed, len(users))
	for i, u := range users {
		all[i] = viewed{views[i], in, u}
	}
	return all
}

// all returns a whole side.
func (v viewed) all(ctx context.Context, side follow.Side) (follow.List, error) {
	return v.Read(ctx, v.in.Beyond(v.View), v.user, side, follow.Newest, follow.All)
}

// look calls do with a view of each of some users, unless the graph reads as empty.
func (g *Graph) look(ctx context.Context, kind follow.Kind, ids []string, do func([]viewed) error) error {
	users, err := parseUsers(ids...)
	if err != nil {
		return err
	}
	return g.use(ctx, emptyIfAbsent, func(in *instance) error {
		views, err := in.View(ctx, kind, users...)
		if err != nil {
			return err
		}
		return do(in.viewed(users, views))
	})
}

// Counts returns the lengths of both of a user's lists.
func (g *Graph) Counts(ctx context.Context, user string) (counts Counts, err error) {
	err = g.look(ctx, follow.KindFollow, []string{user}, func(v []viewed) error {
		counts = countsOf(v[0].View)
		return nil
	})
	return counts, err
}

// CountsEach is [Graph.Counts] for each of up to [MaxPage] users.
func (g *Graph) CountsEach(ctx context.Context, users ...string) ([]Counts, error) {
	parsed, err := parseUpTo(MaxPage, users)
	if err != nil {
		return nil, err
	}
	counts := make([]Counts, len(users))
	err = g.use(ctx, emptyIfAbsent, func(in *instance) error {
		const viewsInMemory = 1000
		done := 0
		for some := range slices.Chunk(parsed, viewsInMemory) {
			views, err := in.Peek(ctx, some...)
			if err != nil {
				return err
			}
			for i, v := range views {
				counts[done+i] = countsOf(v)
			}
			done += len(some)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return counts, nil
}
