package graphsql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Applied is what a transaction did, and what the copies must hear once it commits.
type Applied struct {
	Results []follow.Result
	Updates []follow.Update
}

// Apply makes changes in order, all or none.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (a Applied, err error) {
	began := time.Now()
	err = g.write(ctx, len(changes), func(tx *sqlx.Tx) (err error) {
		a, err = g.apply(ctx, tx, changes, request)
		return err
	})
	if len(changes) > follow.MaxBatch {
		g.db.Yield(ctx, time.Since(began))
	}
	return a, err
}

// ApplyIn is Apply within the caller's transaction.
func (g *Graph) ApplyIn(ctx context.Context, callers *sql.Tx, changes []follow.Change, request follow.Request) (Applied, error) {
	tx, err := g.db.Join(ctx, callers)
	if err != nil {
		return Applied{}, err
	}
	return g.apply(ctx, tx, changes, request)
}

// account is a row of the users.
type account struct {
	version int64
	counts  follow.Counts
	changed bool
}

// pair is an edge without its time.
type pair struct{ follower, followee follow.User }

// transaction works out changes in memory, under its users' locks.
type transaction struct {
	*Graph
	tx       *sqlx.Tx
	accounts map[follow.User]*account
	Applied
}

func (g *Graph) apply(ctx context.Context, tx *sqlx.Tx, changes []follow.Change, request follow.Request) (Applied, error) {
	users, pairs := make([]follow.User, 0, 2*len(changes)), make([]pair, len(changes))
	for i, c := range changes {
		users, pairs[i] = append(users, c.Follower, c.Followee), pair{c.Follower, c.Followee}
	}
	t, err := g.lock(ctx, tx, users)
	if err != nil {
		return Applied{}, err
	}
	if repeated, err := t.recall(ctx, request); err != nil || repeated {
		return t.Applied, err
	}
	before, err := g.existing(ctx, tx, tx.Dialect(), pairs, forUpdate(tx))
	if err != nil {
		return Applied{}, err
	}
	after := maps.Clone(before)
	for _, c := range changes {
		t.Results = append(t.Results, t.decide(c, after))
	}
	if len(changes) > follow.MaxBatch {
		t.summarize()
	}
	err = t.saveEdges(ctx, before, after)
	if err == nil {
		err = t.saveUsers(ctx)
	}
	if err == nil && request.ID != "" && t.Results[0] != follow.Capped {
		_, err = tx.Exec(ctx, "INSERT INTO {requests} (graph, id, digest, result, made) VALUES (?, ?, ?, ?, ?)",
			g.id, request.ID, request.Digest, int64(t.Results[0]), g.now())
		if sqlx.IsDuplicate(err) {
			err = follow.ErrRequestReused // A true repeat would have waited for our locks.
		}
	}
	return t.Applied, err
}

// forUpdate makes MySQL read the newest rows, even in a caller's REPEATABLE READ.
// PostgreSQL fails such a transaction at the users' locks, and SQLite has one writer.
func forUpdate(tx *sqlx.Tx) string {
	if tx.Dialect() == sqlx.MySQL {
		return " FOR UPDATE"
	}
	return ""
}

// lock takes users' rows in one order, making those that are missing.
func (g *Graph) lock(ctx context.Context, tx *sqlx.Tx, users []follow.User) (*transaction, error) {
	ids := map[string]follow.User{}
	for _, u := range users {
		ids[u.String()] = u
	}
	t := &transaction{Graph: g, tx: tx, accounts: make(map[follow.User]*account, len(ids))}
	for some := range slices.Chunk(slices.Sorted(maps.Keys(ids)), rowsPerCondition) {
		var rows, keys []any
		for _, id := range some {
			rows, keys = append(rows, g.id, id, 0, 0, 0), append(keys, g.id, id)
		}
		err := upsert(ctx, tx, "{users}", userColumns, rows, "graph")
		if err == nil {
			query := "SELECT id, version, following, followers FROM {users} WHERE " + anyOf(tx.Dialect(), len(some), "id") + " AND " + isLive + forUpdate(tx)
			err = tx.Query(ctx, query, append(keys, g.id), func(scan scanner) error {
				id, a := "", &account{}
				err := scan(&id, &a.version, &a.counts[follow.Following], &a.counts[follow.Followers])
				t.accounts[ids[id]] = a
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	if len(t.accounts) < len(ids) {
		return nil, follow.ErrGone
	}
	return t, nil
}

var userColumns = []string{"graph", "id", "version", "following", "followers"}

// upsert adds rows whose key is a graph and an id, and sets some columns of those that exist.
func upsert(ctx context.Context, tx *sqlx.Tx, table string, columns []string, values []any, set ...string) error {
	clause, assignment := " ON CONFLICT (graph, id) DO UPDATE SET ", "%s = excluded.%[1]s"
	if tx.Dialect() == sqlx.MySQL {
		clause, assignment = " ON DUPLICATE KEY UPDATE ", "%s = VALUES(%[1]s)"
	}
	assignments := make([]string, len(set))
	for i, column := range set {
		assignments[i] = fmt.Sprintf(assignment, column)
	}
	row := "(" + sqlx.Marks(len(columns)) + ")"
	_, err := tx.Exec(ctx, "INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES "+row+
		strings.Repeat(", "+row, len(values)/len(columns)-1)+clause+strings.Join(assignments, ", "), values...)
	return err
}

// recall reports whether a request has been answered, and takes that answer.
func (t *transaction) recall(ctx context.Context, request follow.Request) (repeated bool, err error) {
	if request.ID == "" {
		return false, nil
	}
	err = t.tx.Query(ctx, "SELECT digest, result FROM {requests} WHERE graph = ? AND id = ?"+forUpdate(t.tx), []any{t.id, request.ID}, func(scan scanner) error {
		digest, result := "", byte(0)
		if err := scan(&digest, &result); err != nil || digest != request.Digest {
			return cmp.Or(err, follow.ErrRequestReused)
		}
		t.Results = []follow.Result{follow.Result(result)}
		return nil
	})
	return len(t.Results) > 0, err
}

func (t *transaction) decide(c follow.Change, edges map[pair]follow.Seconds) follow.Result {
	p := pair{c.Follower, c.Followee}
	since, exists := edges[p]
	switch {
	case c.Verb == follow.Unfollow && exists && since <= c.Since:
		delete(edges, p)
	case c.Verb != follow.Follow || exists:
		return follow.Unchanged
	case t.accounts[c.Follower].counts[follow.Following] >= t.maxFollowing:
		return follow.Capped
	default:
		since, edges[p] = c.Since, c.Since
	}
	t.step(c.Follower, follow.Following, follow.NewRecord(since, c.Followee), !exists)
	t.step(c.Followee, follow.Followers, follow.NewRecord(since, c.Follower), !exists)
	return follow.Changed
}

func (t *transaction) step(u follow.User, side follow.Side, r follow.Record, present bool) {
	a := t.accounts[u]
	a.version, a.changed = a.version+1, true
	if present {
		a.counts[side]++
	} else {
		a.counts[side]--
	}
	t.Updates = append(t.Updates, follow.Update{User: u, Version: a.version, Counts: a.counts, Side: side, Record: r, Present: present})
}

// summarize leaves one update for each user, which has the copy loaded anew.
func (t *transaction) summarize() {
	t.Updates = t.Updates[:0]
	for u, a := range t.accounts {
		if a.changed {
			t.Updates = append(t.Updates, follow.Update{User: u, Version: a.version, Counts: a.counts})
		}
	}
}

func (t *transaction) saveEdges(ctx context.Context, before, after map[pair]follow.Seconds) error {
	var gone []pair
	for p, since := range before {
		if now, exists := after[p]; !exists || now != since {
			gone = append(gone, p)
		}
	}
	for some := range slices.Chunk(gone, rowsPerCondition) {
		condition, args := t.among(t.tx.Dialect(), some)
		if _, err := t.tx.Exec(ctx, "DELETE FROM {edges} WHERE "+condition, args...); err != nil {
			return err
		}
	}
	var rows []any
	for p, since := range after {
		if was, existed := before[p]; !existed || was != since {
			at := t.positions(follow.Edge{Follower: p.follower, Followee: p.followee, Since: since})
			rows = append(rows, t.id, p.follower.String(), p.followee.String(), int64(since), at[follow.Following], at[follow.Followers])
		}
	}
	return t.tx.Insert(ctx, "INSERT INTO {edges} (graph, follower, followee, since, following_position, followers_position)", 6, rows)
}

// saveUsers writes the accounts that changed with their updates, and takes back the
// rows that were made only to be locked.
func (t *transaction) saveUsers(ctx context.Context) error {
	var changed, unused []any
	for u, a := range t.accounts {
		if a.changed {
			changed = append(changed, t.id, u.String(), a.version, a.counts[follow.Following], a.counts[follow.Followers])
		} else if a.version == 0 {
			unused = append(unused, t.id, u.String())
		}
	}
	for rows := range slices.Chunk(changed, rowsPerCondition*len(userColumns)) {
		if err := upsert(ctx, t.tx, "{users}", userColumns, rows, userColumns[2:]...); err != nil {
			return err
		}
	}
	for keys := range slices.Chunk(unused, 2*rowsPerCondition) {
		if _, err := t.tx.Exec(ctx, "DELETE FROM {users} WHERE "+anyOf(t.tx.Dialect(), len(keys)/2, "id"), keys...); err != nil {
			return err
		}
	}
	return t.enqueue(ctx)
}
