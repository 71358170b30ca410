// Package graphsql keeps follow graphs in a SQL database, with an outbox of what
// their copies in Redis must hear.
package graphsql

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

//go:embed schema.sql
var firstMigration string

//go:embed kinds.sql
var kindsMigration string

// Schema is the graphs' tables.
var Schema = sqlx.Schema{Name: "graph", Migrations: []string{firstMigration, kindsMigration}}

// Catalog is the graphs in a database.
type Catalog struct{ sqlx.Catalog }

// NewCatalog touches nothing.
func NewCatalog(db *sqlx.DB) *Catalog { return &Catalog{sqlx.Catalog{DB: db, Table: "{graphs}"}} }

// key returns the number of a graph's rows, given its identity in hexadecimal.
func key(identity string) int64 {
	n, _ := strconv.ParseUint(identity, 16, 64)
	return int64(n)
}

// Lookup returns the record that a graph was created with, or "".
func (c Catalog) Lookup(ctx context.Context, name string) (record string, err error) {
	records, err := sqlx.Column[string](ctx, c.DB, "SELECT record FROM {graphs} WHERE live_name = ?", name)
	return strings.Join(records, ""), err
}

// Create adds an empty graph, unless the name is taken.
func (c Catalog) Create(ctx context.Context, name, identity, record string) error {
	_, err := c.DB.Exec(ctx, "INSERT INTO {graphs} (id, name, live_name, record, leftovers) VALUES (?, ?, ?, ?, 0)", key(identity), name, name, record)
	if sqlx.IsDuplicate(err) {
		return nil
	}
	return err
}

// Knows reports whether a graph is or was this database's, and whether it still exists.
func (c Catalog) Knows(ctx context.Context, identity string) (known, live bool, err error) {
	return c.Status(ctx, key(identity))
}

// Retire frees a graph's name, and stops its writers.
func (c Catalog) Retire(ctx context.Context, identity string) error {
	_, err := c.DB.Exec(ctx, "UPDATE {graphs} SET live_name = NULL WHERE id = ?", key(identity))
	return err
}

// Purge deletes the rows of every retired graph that has had a name.
func (c Catalog) Purge(ctx context.Context, name string) error {
	return c.EachDropped(ctx, name, func(id int64) error { return (&Graph{db: c.DB, id: id}).deleteRows(ctx) })
}

func (g *Graph) deleteRows(ctx context.Context) error {
	for _, table := range [][2]string{
		{"{edges}", "follower"}, {"{ties}", "source"}, {"{users}", "id"}, {"{updates}", "id"}, {"{notices}", "id"}, {"{receipts}", "id"}, {"{erasures}", "id"},
		{"{imports}", "id"}, {"{notes}", "id"},
	} {
		if err := g.deleteAll(ctx, table[0], table[1]); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll works in small steps along the second column of the primary key.
func (g *Graph) deleteAll(ctx context.Context, table, column string) error {
	for after := ""; ; {
		began := time.Now()
		from, args := " FROM "+table+" WHERE graph = ? AND "+column+" > ?", []any{g.id, after}
		ends, err := sqlx.Column[string](ctx, g.db, "SELECT "+column+from+" ORDER BY "+column+" LIMIT 1 OFFSET 2000", args...)
		if len(ends) > 0 {
			after = ends[0]
			from, args = from+" AND "+column+" <= ?", append(args, after)
		}
		if err == nil {
			_, err = g.db.Exec(ctx, "DELETE"+from, args...)
		}
		if err != nil || len(ends) == 0 {
			return err
		}
		g.db.Yield(ctx, time.Since(began))
	}
}

// Graph is one graph's rows.
type Graph struct {
	db *sqlx.DB
	id int64
	// ours is a condition for the graph's rows.
	ours         string
	maxFollowing int
	now          func() int64
}

// Graph touches nothing. now returns Unix seconds.
func (c Catalog) Graph(identity string, maxFollowing int, now func() int64) *Graph {
	id := key(identity)
	return &Graph{c.DB, id, "graph = " + strconv.FormatInt(id, 10), maxFollowing, now}
}

type scanner = func(dest ...any) error

// erasedVersion is an expression for where the versions of new rows start. It is NULL for a graph that has been dropped.
func (g *Graph) erasedVersion() string {
	return "(SELECT erased_version FROM {graphs} g WHERE g.id = " + strconv.FormatInt(g.id, 10) + " AND live_name IS NOT NULL)"
}

// checkLive fails with follow.ErrGone for a graph that has been dropped.
func (g *Graph) checkLive(ctx context.Context, db sqlx.Runner) error {
	live, err := sqlx.Column[int64](ctx, db, "SELECT id FROM {graphs} WHERE id = ? AND live_name IS NOT NULL", g.id)
	if len(live) == 0 {
		return cmp.Or(err, follow.ErrGone)
	}
	return err
}

// deleteKeys deletes rows by the rest of their primary key, whose values come as a flat list.
func (g *Graph) deleteKeys(ctx context.Context, tx *sqlx.Tx, table string, keys []any, columns ...string) error {
	const rowsPerCondition = 64
	for some := range slices.Chunk(keys, rowsPerCondition*len(columns)) {
		var args []any
		for key := range slices.Chunk(some, len(columns)) {
			args = append(append(args, g.id), key...)
		}
		if _, err := tx.Exec(ctx, "DELETE FROM "+table+" WHERE "+anyOf(tx.Dialect(), len(some)/len(columns), columns...), args...); err != nil {
			return err
		}
	}
	return nil
}

// anyOf returns a condition that picks rows by their whole primary key: the graph, and
// some more columns. PostgreSQL would factor the graph out of alternatives, and read all
// of one that its statistics take for empty.
func anyOf(dialect sqlx.Dialect, rows int, columns ...string) string {
	if dialect == sqlx.Postgres {
		const number = "CAST(? AS BIGINT)"
		key := "(" + number
		for _, column := range columns {
			if column == "version" {
				key += ", " + number
			} else {
				key += ", ?"
			}
		}
		key += ")"
		return "(graph, " + strings.Join(columns, ", ") + ") IN (VALUES " + key + strings.Repeat(", "+key, rows-1) + ")"
	}
	key := "(graph = ? AND " + strings.Join(columns, " = ? AND ") + " = ?)"
	return "(" + key + strings.Repeat(" OR "+key, rows-1) + ")"
}

// write runs a transaction about some number of rows.
func (g *Graph) write(ctx context.Context, rows int, do func(*sqlx.Tx) error) error {
	const few = 8
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		if rows > few {
			return tx.InBulk(ctx, do)
		}
		return do(tx)
	})
}
