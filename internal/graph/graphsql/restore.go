package graphsql

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// edgesPerLoad keeps a transaction short enough for other writers to wait behind.
const edgesPerLoad = 10_000

// Restore fills a graph that has a new identity. Its methods fail with follow.ErrGone if
// another restore has taken over.
type Restore struct {
	*Graph
	// steps counts its transactions, as the graph's record does until Publish. The two
	// differ once a failover has taken one back.
	steps int
	edges []follow.Edge
}

// Restore deletes what earlier ones left unfinished, and starts the graph where nothing finds it.
func (g *Graph) Restore(ctx context.Context) (*Restore, error) {
	err := NewCatalog(g.db).DeleteUnfinished(ctx, func(id int64) error { return (&Graph{db: g.db, id: id}).deleteRows(ctx) })
	if err == nil {
		_, err = g.db.Exec(ctx, "INSERT INTO {graphs} (id, name, live_name, record) VALUES (?, ?, NULL, '0')", g.id, sqlx.Unfinished)
	}
	return &Restore{Graph: g}, err
}

// Add takes an edge that it has not been given before.
func (r *Restore) Add(ctx context.Context, e follow.Edge) error {
	r.edges = append(r.edges, e)
	if len(r.edges) < edgesPerLoad {
		return nil
	}
	return r.Flush(ctx)
}

// Flush stores the edges that have been added, and counts them in their users' rows.
func (r *Restore) Flush(ctx context.Context) error {
	var edges, users []any
	counts := map[string]follow.Counts{}
	for _, e := range r.edges {
		ends, at := [2]string{follow.Following: e.Follower.String(), follow.Followers: e.Followee.String()}, r.positions(e)
		edges = append(edges, r.id, ends[follow.Following], ends[follow.Followers], int64(e.Since), at[follow.Following], at[follow.Followers])
		for side, id := range ends {
			c := counts[id]
			c[side]++
			counts[id] = c
		}
	}
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		users = append(users, r.id, id, 1, counts[id][follow.Following], counts[id][follow.Followers])
	}
	r.edges = r.edges[:0]
	return r.step(ctx, func(tx *sqlx.Tx) error {
		if err := tx.Insert(ctx, "INSERT INTO {edges} (graph, follower, followee, since, following_position, followers_position)", 6, edges); err != nil {
			return err
		}
		return addToCounts(ctx, tx, users)
	})
}

// addToCounts takes rows of userColumns.
func addToCounts(ctx context.Context, tx *sqlx.Tx, values []any) error {
	rows, clause := 800, " ON CONFLICT (graph, id) DO UPDATE SET following = {users}.following + excluded.following, followers = {users}.followers + excluded.followers"
	switch tx.Dialect() {
	case sqlx.MySQL:
		clause = " ON DUPLICATE KEY UPDATE following = following + VALUES(following), followers = followers + VALUES(followers)"
	case sqlx.SQLite:
		rows = rowsPerCondition // Its driver takes quadratic time to bind arguments.
	}
	head, row := "INSERT INTO {users} ("+strings.Join(userColumns, ", ")+") VALUES ", "("+sqlx.Marks(len(userColumns))+")"
	for some := range slices.Chunk(values, rows*len(userColumns)) {
		if _, err := tx.Exec(ctx, head+row+strings.Repeat(", "+row, len(some)/len(userColumns)-1)+clause, some...); err != nil {
			return err
		}
	}
	return nil
}

// step runs do in a transaction, if the graph is still this restore's and has all its steps.
func (r *Restore) step(ctx context.Context, do func(*sqlx.Tx) error) error {
	r.steps++
	return NewCatalog(r.db).RestoreStep(ctx, r.id, "record", strconv.Itoa(r.steps-1), strconv.Itoa(r.steps), follow.ErrGone, do)
}

// Publish gives the graph its name and record, and retires the one that had the name, in
// one transaction.
func (r *Restore) Publish(ctx context.Context, name, record string) error {
	return r.step(ctx, func(tx *sqlx.Tx) error {
		if err := NewCatalog(r.db).FreeName(ctx, tx, name); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE {graphs} SET name = ?, live_name = ?, record = ? WHERE id = ?", name, name, record, r.id)
		return err
	})
}
