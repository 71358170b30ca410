package graph

import (
	"cmp"
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Counts is how many accounts a user follows, and how many follow the user.
type Counts struct {
	Following int `json:"following"`
	Followers int `json:"followers"`
}

// Link is a user in a list, and since when.
type Link struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since" doc:"When the follow was made"`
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

// viewed is a user, and one look at them.
type viewed struct {
	follow.View
	in   *instance
	user follow.User
}

// all returns a whole side.
func (v viewed) all(ctx context.Context, side follow.Side) (follow.List, error) {
	return v.Read(ctx, v.in.Beyond(v.View), v.user, side, follow.Newest, follow.All)
}

// look calls do with a view of each of some users, unless the graph reads as empty.
func (g *Graph) look(ctx context.Context, ids []string, do func([]viewed) error) error {
	users, err := parseUsers(ids...)
	if err != nil {
		return err
	}
	return g.use(ctx, emptyIfAbsent, func(in *instance) error {
		views, err := in.View(ctx, follow.KindFollow, users...)
		if err != nil {
			return err
		}
		all := make([]viewed, len(users))
		for i, u := range users {
			all[i] = viewed{views[i], in, u}
		}
		return do(all)
	})
}

// Counts returns the lengths of both of a user's lists.
func (g *Graph) Counts(ctx context.Context, user string) (counts Counts, err error) {
	err = g.look(ctx, []string{user}, func(v []viewed) error {
		counts = Counts{v[0].Counts[follow.Following], v[0].Counts[follow.Followers]}
		return nil
	})
	return counts, err
}

// MaxPage is the most users in a page, or in one check of many.
const MaxPage = 10_000

// Query picks a page of a list. The zero value is the newest 100.
type Query struct {
	Limit int
	// Cursor is the previous page's Next.
	Cursor string
}

// Page is part of a list, newest first. Those of one second are in a fixed order.
type Page struct {
	Links []Link
	// Next is empty on the last page. It stays good for ever: whoever is in the list
	// throughout is on exactly one page, whatever else changes.
	Next string
	// Total is the length of the whole list, as it was when the call began.
	Total int
}

// Following returns a page of those whom a user follows.
func (g *Graph) Following(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.Following, wire.GraphFollowingCursor, q)
}

// Followers returns a page of those who follow a user.
func (g *Graph) Followers(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.Followers, wire.GraphFollowersCursor, q)
}

func (g *Graph) page(ctx context.Context, user string, side follow.Side, kind wire.CursorKind, q Query) (page Page, err error) {
	limit, before := cmp.Or(q.Limit, 100), follow.Newest
	if limit < 1 || limit > MaxPage {
		return page, fault.Invalidf("a page cannot have %d users; use a limit from 1 to %d", q.Limit, MaxPage)
	}
	whose := wire.Checksum([]byte(user))
	err = wire.ParseCursor(q.Cursor, kind, func(r *wire.Reader) {
		owner := r.Uvarint()
		before = follow.Record(r.Bytes())
		if n, valid := follow.List(before).Count(); n != 1 || !valid || owner != uint64(whose) {
			r.Fail()
		}
	})
	if err != nil {
		return page, err
	}
	err = g.look(ctx, []string{user}, func(v []viewed) error {
		// One more shows whether this page is the last.
		list, err := v[0].Read(ctx, v[0].in.Beyond(v[0].View), v[0].user, side, before, limit+1)
		taken, _ := list.Take(limit)
		page = (Page{Links: linksOf(taken), Total: v[0].Counts[side]})
		if len(taken) < len(list) {
			page.Next = wire.FormatCursor(kind, wire.AppendBytes(binary.AppendUvarint(nil, uint64(whose)), string(taken.Last())))
		}
		return err
	})
	if err != nil {
		return Page{}, err
	}
	return page, nil
}
