// Package bansql keeps blocklists in a SQL database, with their audit log.
//
// A single change writes its entry and an audit row. A large import writes each of its
// differences once, as a narrow row of a batch that is also its audit record. The rows are
// written in many small transactions and count from one more, so an import takes effect at
// once and holds up no other change.
package bansql

import (
	"cmp"
	"context"
	_ "embed"
	"math"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

var (
	//go:embed schema.sql
	firstMigration string
	//go:embed batches.sql
	batchesMigration string
)

// Schema is the blocklists' tables.
var Schema = sqlx.Schema{Name: "block", Migrations: []string{firstMigration, batchesMigration, subscriptionsMigration}}

// Catalog is the lists in a database.
type Catalog struct{ sqlx.Catalog }

// NewCatalog touches nothing.
func NewCatalog(db *sqlx.DB) *Catalog { return &Catalog{sqlx.Catalog{DB: db, Table: "{lists}"}} }

// Record is a list's identity and its caller's settings. The zero Record is none.
type Record struct {
	Identity int64
	Settings string
}

// Lookup returns the record of a name.
func (c Catalog) Lookup(ctx context.Context, name string) (r Record, err error) {
	err = c.DB.Query(ctx, "SELECT id, settings FROM {lists} WHERE live_name = ?", []any{name},
		func(scan scanner) error { return scan(&r.Identity, &r.Settings) })
	return r, err
}

// Create adds an empty list, unless the name is taken.
func (c Catalog) Create(ctx context.Context, name string, r Record, now int64) error {
	err := c.DB.Write(ctx, func(tx *sqlx.Tx) error {
		if err := addList(ctx, tx, r, name, &name); err != nil {
			return err
		}
		return addRevision(ctx, tx, r.Identity, newRevision(0, ban.Request{ID: redisx.NewToken(), Time: now}, 0, ban.Import{}))
	})
	if sqlx.IsDuplicate(err) {
		return nil
	}
	return err
}

// addList adds a list's row. Nothing finds the list if liveName is nil.
func addList(ctx context.Context, db sqlx.Runner, r Record, name string, liveName *string) error {
	_, err := db.Exec(ctx, "INSERT INTO {lists} (id, name, live_name, settings, revision, imported, batch, batch_until) VALUES (?, ?, ?, ?, 0, 0, 0, 0)",
		r.Identity, name, liveName, r.Settings)
	return err
}

// HasHad reports whether a list is or was this database's.
func (c Catalog) HasHad(ctx context.Context, identity int64) (bool, error) {
	found, err := sqlx.Column[int64](ctx, c.DB, "SELECT id FROM {lists} WHERE id = ? AND name <> ?", identity, arriving)
	return len(found) > 0, err
}

// Drop frees a name, and removes the entries of every list that has had it. The
// audit log stays.
func (c Catalog) Drop(ctx context.Context, name string) error {
	if err := c.FreeName(ctx, c.DB, name); err != nil {
		return err
	}
	return c.DeleteDropped(ctx, name)
}

// DeleteDropped removes the entries of the dropped lists that have had a name.
func (c Catalog) DeleteDropped(ctx context.Context, name string) error {
	return c.EachDropped(ctx, name, func(id int64) error { return (&List{DB: c.DB, Identity: id}).deleteEntries(ctx) })
}

// deleteEntries leaves the rows of the batches that count, since those are audit records.
func (l *List) deleteEntries(ctx context.Context) error {
	if err := cmp.Or(l.deleteSubscriptions(ctx), l.abandonBatches(ctx, l.DB)); err != nil {
		return err
	}
	if err := l.deleteAbandoned(ctx, l.step); err != nil {
		return err
	}
	return l.deleteAll(ctx, l.step, "{singles}", filter{})
}

// deleteWithLog removes all of a list but its own row.
func (l *List) deleteWithLog(ctx context.Context, step stepper) error {
	if err := l.deleteWhere(ctx, step, "{subscriptions}", filter{}); err != nil {
		return err
	}
	for _, table := range []string{"{singles}", "{changes}", "{imported}", "{retired}"} {
		if err := l.deleteAll(ctx, step, table, filter{}); err != nil {
			return err
		}
	}
	for table, column := range map[string]string{"{notes}": "note", "{renewals}": "term", "{batches}": "batch", "{revisions}": "revision"} {
		if err := l.deleteNumbered(ctx, step, table, column, 0, math.MaxInt64); err != nil {
			return err
		}
	}
	return nil
}
