package graphsql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// View returns some users' counts of a kind, and leaves their lists to Beyond. A user who has no row has no version.
func (g *Graph) View(ctx context.Context, kind follow.Kind, users ...follow.User) ([]follow.View, error) {
	accounts, err := g.Accounts(ctx, users)
	if err != nil {
		return nil, err
	}
	views := make([]follow.View, len(users))
	for i, u := range users {
		counts := accounts[u].Counts[kind]
		views[i] = follow.View{Kind: kind, Counts: counts, Version: accounts[u].Version, More: [2]bool{counts[follow.Following] > 0, counts[follow.Followers] > 0}}
	}
	return views, nil
}

// Beyond returns what reads the lists of a view.
func (g *Graph) Beyond(v follow.View) follow.Deep { return lists{g, v.Kind} }

type lists struct {
	*Graph
	kind follow.Kind
}

func (l lists) Older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	wanted = min(wanted, 10_000)
	s := l.span(l.kind, u, side, before)
	found, err := sqlx.Column[[]byte](ctx, l.db, "SELECT "+s.column+" FROM "+s.from+" ORDER BY "+s.order+" LIMIT ?", append(s.args, wanted)...)
	records := make([]string, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		records[i], err = s.record(found[i])
	}
	return follow.List(strings.Join(records, "")), len(found) == wanted, err
}

// ErrCountsDiffer is the error of a user who does not add up.
var ErrCountsDiffer = fault.Damagedf("the counts differ from the edges in SQL, which another program has changed; run graph verify")

// Snapshot reads a user in one statement, and so at one moment.
func (g *Graph) Snapshot(ctx context.Context, u follow.User, mostFollowers int) (s follow.Snapshot, err error) {
	// A row has a list's number and a position. The last has the version and three counts instead.
	const accountRow = -1
	var spans [follow.Kinds][2]span
	var query string
	var args []any
	for kind := range follow.Kinds {
		made := g.span(kind, u, follow.Following, follow.Newest)
		spans[kind][follow.Following], args = made, append(args, made.args...)
		query += fmt.Sprintf("SELECT %d, %s, 0, 0, 0, 0 FROM %s UNION ALL ", 2*int(kind), made.column, made.from)
	}
	followers := g.span(follow.KindFollow, u, follow.Followers, follow.Newest)
	spans[follow.KindFollow][follow.Followers], args = followers, slices.Concat(args, followers.args, []any{mostFollowers, u.String(), g.id})
	query += "SELECT 1, followers_position, 0, 0, 0, 0 FROM (SELECT followers_position FROM " + followers.from + " ORDER BY " + followers.order + " LIMIT ?) newest" +
		" UNION ALL SELECT -1, NULL, COALESCE(version, 0), COALESCE(following, 0), COALESCE(followers, 0), COALESCE(requesting + blocking + muting + private, 0)" +
		" FROM {graphs} g LEFT JOIN {users} u ON u.graph = g.id AND u.id = ? WHERE g.id = ? AND g.live_name IS NOT NULL"

	var records [follow.Kinds][2][]string
	live, ties := false, 0
	err = g.db.Query(ctx, query, args, func(scan scanner) error {
		var list, counted int
		var at []byte
		var row follow.Snapshot
		if err := scan(&list, &at, &row.Version, &row.Counts[follow.Following], &row.Counts[follow.Followers], &counted); err != nil || list == accountRow {
			s, live, ties = row, true, counted
			return err
		}
		kind, side := list/2, list%2
		r, err := spans[kind][side].record(at)
		records[kind][side] = append(records[kind][side], r)
		return err
	})
	if err != nil || !live {
		return s, cmp.Or(err, follow.ErrGone)
	}
	made := 0
	for kind, sides := range records {
		s.Lists[kind] = [2]follow.List{listOf(sides[follow.Following]), listOf(sides[follow.Followers])}
		made += len(sides[follow.Following])
	}
	follows := records[follow.KindFollow]
	if len(follows[follow.Following]) != s.Counts[follow.Following] || len(follows[follow.Followers]) != min(s.Counts[follow.Followers], mostFollowers) ||
		made != s.Counts[follow.Following]+ties {
		return s, fmt.Errorf("user %s: %w", u, ErrCountsDiffer)
	}
	return s, nil
}

// listOf sorts records, and joins them.
func listOf(records []string) follow.List {
	slices.Sort(records)
	slices.Reverse(records)
	return follow.List(strings.Join(records, ""))
}
