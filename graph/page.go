package graph

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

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
	return g.page(ctx, user, follow.KindFollow, follow.Following, q)
}

// Followers returns a page of those who follow a user.
func (g *Graph) Followers(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.KindFollow, follow.Followers, q)
}

// Requests returns a page of those who wait for a user's approval.
func (g *Graph) Requests(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.KindRequest, follow.Followers, q)
}

// SentRequests returns a page of those for whose approval a user waits.
func (g *Graph) SentRequests(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.KindRequest, follow.Following, q)
}

// Blocks returns a page of those whom a user blocks.
func (g *Graph) Blocks(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.KindBlock, follow.Following, q)
}

// Mutes returns a page of those whom a user mutes.
func (g *Graph) Mutes(ctx context.Context, user string, q Query) (Page, error) {
	return g.page(ctx, user, follow.KindMute, follow.Following, q)
}

var cursorKinds = [2]wire.CursorKind{follow.Following: wire.GraphFollowingCursor, follow.Followers: wire.GraphFollowersCursor}

func (g *Graph) page(ctx context.Context, user string, kind follow.Kind, side follow.Side, q Query) (page Page, err error) {
	limit, before := cmp.Or(q.Limit, 100), follow.Newest
	if limit < 1 || limit > MaxPage {
		return page, fault.Invalidf("a page cannot have %d users; use a limit from 1 to %d", q.Limit, MaxPage)
	}
	// A cursor is refused for any list but its own.
	whose := uint64(kind)<<32 | uint64(wire.Checksum([]byte(user)))
	err = wire.ParseCursor(q.Cursor, cursorKinds[side], func(r *wire.Reader) {
		owner := r.Uvarint()
		before = follow.Record(r.Bytes())
		if n, valid := follow.List(before).Count(); n != 1 || !valid || owner != whose {
			r.Fail()
		}
	})
	if err != nil {
		return page, err
	}
	err = g.look(ctx, kind, []string{user}, func(v []viewed) error {
		// One more shows whether this page is the last.
		list, err := v[0].Read(ctx, v[0].in.Beyond(v[0].View), v[0].user, side, before, limit+1)
		taken, _ := list.Take(limit)
		page = Page{Links: linksOf(taken), Total: v[0].Counts[side]}
		if len(taken) < len(list) {
			page.Next = wire.FormatCursor(cursorKinds[side], wire.AppendBytes(binary.AppendUvarint(nil, whose), string(taken.Last())))
		}
		return err
	})
	if err != nil {
		return Page{}, err
	}
	return page, nil
}
