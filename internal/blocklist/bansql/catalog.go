// Package bansql keeps blocklists in a SQL database, with their audit log.
//
// An import is staged in small transactions, published by one, and then moved
// into the entries in small ones again. Reads lay published differences over
// the entries, so it takes effect at once and holds up no other change.
package bansql

import (
	"context"
	_ "embed"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

//go:embed schema.sql
var firstMigration string

// Schema is the blocklists' tables.
var Schema = sqlx.Schema{Name: "block", Migrations: []string{firstMigration, subscriptionsMigration}}

// Catalog is the lists in a database.
type Catalog struct{ sqlx.Catalog }

// NewCatalog touches nothing.
func NewCatalog(db *sqlx.DB) *Catalog { return &Catalog{sqlx.Catalog{DB: db, Table: "{lists}"}} }

// Record is a list's identity and its caller's settings. The zero Record is none.
type Record struct {
	Identity int64
	Settings string
}

type scanner = func(dest ...any) error

// Lookup returns the record of a name.
func (c Catalog) Lookup(ctx context.Context, name string) (r Record, err error) {
	err = c.DB.Query(ctx, "SELECT id, settings FROM {lists} WHERE live_name = ?", []any{name},
		func(scan scanner) error { return scan(&r.Identity, &r.Settings) })
	return r, err
}

// Create adds an empty list, unless the name is taken.
func (c Catalog) Create(ctx context.Context, name string, r Record, now int64) error {
	err := c.DB.Write(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO {lists} (id, name, live_name, settings, revision, imported, batch, batch_revision, batch_until)
			VALUES (?, ?, ?, ?, 0, 0, 0, 0, 0)`, r.Identity, name, name, r.Settings)
		if err != nil {
			return err
		}
		return addRevision(ctx, tx, r.Identity, 0, ban.Request{ID: redisx.NewToken(), Time: now}, 0, ban.Import{})
	})
	if sqlx.IsDuplicate(err) {
		return nil
	}
	return err
}

// HasHad reports whether a list is or was this database's.
func (c Catalog) HasHad(ctx context.Context, identity int64) (bool, error) {
	known, _, err := c.Status(ctx, identity)
	return known, err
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
	return c.EachDropped(ctx, name, func(id int64) error { return (&List{DB: c.DB, Identity: id}).deleteRows(ctx) })
}

func (l *List) deleteRows(ctx context.Context) error {
	if err := l.deleteSubscriptions(ctx); err != nil {
		return err
	}
	batches, err := l.stagedBatches(ctx, l.DB)
	if err == nil {
		err = l.deleteStaged(ctx, nil, batches)
	}
	if err != nil {
		return err
	}
	return l.deleteAll(ctx, nil, "{entries} WHERE list = ?", l.Identity)
}
