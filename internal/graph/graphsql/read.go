package graphsql

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

var positionColumn = [2]string{"following_position", "followers_position"}

// positions returns where an edge is in each side's index.
func (g *Graph) positions(e follow.Edge) [2][]byte {
	return [2][]byte{g.position(e.Follower, follow.NewRecord(e.Since, e.Followee)), g.position(e.Followee, follow.NewRecord(e.Since, e.Follower))}
}

const graphBytes = 8

func (g *Graph) position(u follow.User, r follow.Record) []byte {
	return append(append(binary.BigEndian.AppendUint64(nil, uint64(g.id)), u...), r...)
}

// within is a condition for a side's records that are older than one.
func (g *Graph) within(u follow.User, side follow.Side, before follow.Record) (string, []any) {
	column := positionColumn[side]
	return column + " > ? AND " + column + " < ?", []any{g.position(u, ""), g.position(u, before)}
}

func parseUser(id string) (follow.User, error) {
	u, err := follow.ParseUser(id)
	if err != nil {
		return "", fault.Damagedf("another program has written a row of a graph with the id %.80q; delete it", id)
	}
	return u, nil
}

func recordAt(u follow.User, position []byte) (string, error) {
	r := string(position[min(graphBytes+len(u), len(position)):])
	if n, valid := follow.List(r).Count(); n != 1 || !valid {
		return "", fault.Damagedf("another program has changed an edge of user %s in SQL; run graph verify", u)
	}
	return r, nil
}

// Older is follow.Deep's.
func (g *Graph) Older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	wanted = min(wanted, 10_000)
	condition, args := g.within(u, side, before)
	query := "SELECT " + positionColumn[side] + " FROM {edges} WHERE " + condition + " ORDER BY " + positionColumn[side] + " DESC LIMIT ?"
	found, err := sqlx.Column[[]byte](ctx, g.db, query, append(args, wanted)...)
	records := make([]string, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		records[i], err = recordAt(u, found[i])
	}
	return follow.List(strings.Join(records, "")), len(found) == wanted, err
}

// accountOf selects a user's version and counts, or no row if the graph has been dropped.
const accountOf = "COALESCE(u.version, 0), COALESCE(u.following, 0), COALESCE(u.followers, 0)" +
	" FROM {graphs} g LEFT JOIN {users} u ON u.graph = g.id AND u.id = ? WHERE g.id = ? AND g.live_name IS NOT NULL"

// ErrCountsDiffer is the error of a Snapshot that does not add up.
var ErrCountsDiffer = fault.Damagedf("the counts differ from the edges in SQL, which another program has changed; run graph verify")

// Snapshot reads a user in one statement, and so at one moment.
func (g *Graph) Snapshot(ctx context.Context, u follow.User, mostFollowers int) (s follow.Snapshot, err error) {
	following, followingArgs := g.within(u, follow.Following, follow.Newest)
	followers, followersArgs := g.within(u, follow.Followers, follow.Newest)
	const accountRow = 2
	query := "SELECT 0, following_position, 0, 0, 0 FROM {edges} WHERE " + following +
		" UNION ALL SELECT 1, followers_position, 0, 0, 0 FROM (SELECT followers_position FROM {edges} WHERE " + followers + " ORDER BY followers_position DESC LIMIT ?) newest" +
		" UNION ALL SELECT 2, NULL, " + accountOf
	var records [2][]string
	live := false
	err = g.db.Query(ctx, query, slices.Concat(followingArgs, followersArgs, []any{mostFollowers, u.String(), g.id}), func(scan scanner) error {
		var side int
		var at []byte
		var row follow.Snapshot
		if err := scan(&side, &at, &row.Version, &row.Counts[follow.Following], &row.Counts[follow.Followers]); err != nil || side == accountRow {
			s, live = row, true
			return err
		}
		r, err := recordAt(u, at)
		records[side] = append(records[side], r)
		return err
	})
	if err != nil || !live {
		return s, cmp.Or(err, follow.ErrGone)
	}
	for side, list := range records {
		slices.Sort(list)
		slices.Reverse(list)
		s.Lists[side] = follow.List(strings.Join(list, ""))
	}
	if len(records[follow.Following]) != s.Counts[follow.Following] || len(records[follow.Followers]) != min(s.Counts[follow.Followers], mostFollowers) {
		return s, fmt.Errorf("user %s: %w", u, ErrCountsDiffer)
	}
	return s, nil
}

// View returns a user's counts, and leaves the lists to Older.
func (g *Graph) View(ctx context.Context, u follow.User) (v follow.View, err error) {
	live := false
	err = g.db.Query(ctx, "SELECT "+accountOf, []any{u.String(), g.id}, func(scan scanner) error {
		live = true
		return scan(&v.Version, &v.Counts[follow.Following], &v.Counts[follow.Followers])
	})
	if err == nil && !live {
		err = follow.ErrGone
	}
	v.More = [2]bool{v.Counts[follow.Following] > 0, v.Counts[follow.Followers] > 0}
	return v, err
}

// Account is a user's row. The zero Account is that of a user who never had an edge.
type Account struct {
	Version int64
	Counts  follow.Counts
}

// Accounts returns some users' rows.
func (g *Graph) Accounts(ctx context.Context, users []follow.User) (map[follow.User]Account, error) {
	dialect, err := g.db.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	accounts := map[follow.User]Account{}
	for some := range slices.Chunk(users, rowsPerCondition) {
		var keys []any
		for _, u := range some {
			keys = append(keys, g.id, u.String())
		}
		if err := g.eachAccount(ctx, anyOf(dialect, len(some), "id"), keys, func(u follow.User, a Account) { accounts[u] = a }); err != nil {
			return nil, err
		}
	}
	return accounts, nil
}

func (g *Graph) eachAccount(ctx context.Context, rest string, args []any, visit func(follow.User, Account)) error {
	return g.db.Query(ctx, "SELECT id, version, following, followers FROM {users} WHERE "+rest, args, func(scan scanner) error {
		id, a := "", Account{}
		if err := scan(&id, &a.Version, &a.Counts[follow.Following], &a.Counts[follow.Followers]); err != nil {
			return err
		}
		u, err := parseUser(id)
		if err == nil {
			visit(u, a)
		}
		return err
	})
}

func (g *Graph) among(dialect sqlx.Dialect, pairs []pair) (condition string, args []any) {
	for _, p := range pairs {
		args = append(args, g.id, p.follower.String(), p.followee.String())
	}
	return anyOf(dialect, len(pairs), "follower", "followee"), args
}

// row is an edge as it is stored.
type row struct {
	follow.Edge
	positions [2][]byte
}

func (g *Graph) rows(ctx context.Context, db sqlx.Runner, rest string, args ...any) (rows []row, err error) {
	err = db.Query(ctx, "SELECT follower, followee, since, following_position, followers_position FROM {edges} WHERE "+rest, args, func(scan scanner) error {
		var r row
		var follower, followee string
		err := scan(&follower, &followee, &r.Since, &r.positions[follow.Following], &r.positions[follow.Followers])
		if err == nil {
			r.Follower, err = parseUser(follower)
		}
		if err == nil {
			r.Followee, err = parseUser(followee)
		}
		rows = append(rows, r)
		return err
	})
	return rows, err
}

// existing returns the time of each pair that is an edge.
func (g *Graph) existing(ctx context.Context, db sqlx.Runner, dialect sqlx.Dialect, pairs []pair, locking string) (map[pair]follow.Seconds, error) {
	edges := map[pair]follow.Seconds{}
	for some := range slices.Chunk(pairs, rowsPerCondition) {
		condition, args := g.among(dialect, some)
		rows, err := g.rows(ctx, db, condition+locking, args...)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			edges[pair{r.Follower, r.Followee}] = r.Since
		}
	}
	return edges, nil
}

// FollowersAmong returns since when each of the candidates who follow a user has.
func (g *Graph) FollowersAmong(ctx context.Context, u follow.User, candidates []follow.User) (map[follow.User]follow.Seconds, error) {
	if len(candidates) == 0 {
		return nil, nil // Copies have answered it all, which they can while SQL is down.
	}
	dialect, err := g.db.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	pairs := make([]pair, len(candidates))
	for i, candidate := range candidates {
		pairs[i] = pair{candidate, u}
	}
	edges, err := g.existing(ctx, g.db, dialect, pairs, "")
	found := make(map[follow.User]follow.Seconds, len(edges))
	for p, since := range edges {
		found[p.follower] = since
	}
	return found, err
}

// rowsPerPage is how many rows a long read holds a connection for.
const rowsPerPage = 5000

// eachRow visits every edge, by follower.
func (g *Graph) eachRow(ctx context.Context, visit func(row) error) error {
	// One condition for both cases would not be a range to every database.
	const laterFollowers, restOfFollower = "graph = ? AND follower > ?", "graph = ? AND follower = ? AND followee > ?"
	for condition, args := laterFollowers, []any{g.id, ""}; ; {
		rows, err := g.rows(ctx, g.db, condition+" ORDER BY follower, followee LIMIT ?", append(args, rowsPerPage)...)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = visit(rows[i])
		}
		switch {
		case err != nil:
			return err
		case len(rows) == rowsPerPage:
			last := rows[len(rows)-1]
			condition, args = restOfFollower, []any{g.id, last.Follower.String(), last.Followee.String()}
		case condition == restOfFollower:
			condition, args = laterFollowers, args[:2]
		default:
			_, err := g.Backlog(ctx) // A dropped graph must not pass for a small one.
			return err
		}
	}
}

// Edges visits every edge, by follower.
func (g *Graph) Edges(ctx context.Context, visit func(follow.Edge) error) error {
	return g.eachRow(ctx, func(r row) error { return visit(r.Edge) })
}
