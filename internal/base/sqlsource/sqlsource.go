// Package sqlsource reads the rows of a query on another program's database, for a store to adopt.
package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// Query is what to run, and the columns that it may return. Their names are in lower case.
type Query struct {
	Text string
	// Zone is that of times that have no offset. It may be nil.
	Zone *time.Location
	// Example is a query that returns the Required columns.
	Example            string
	Required, Optional []string
	// Created and Expires name the optional columns that hold times, if any. With no offset and
	// no Zone, the first is in the session's zone, and the second is [Row.ExpiryInDoubt].
	Created, Expires string
}

// Row is valid until the next one is read.
type Row struct {
	// Number counts from 1.
	Number int
	cells  map[string]*sql.NullString
	times  *queryTimes
}

// Text returns a cell, or "" if it is NULL or the query lacks its column.
func (r Row) Text(column string) string {
	if !r.Has(column) {
		return ""
	}
	return r.cells[column].String
}

// Has reports whether the query has a column.
func (r Row) Has(column string) bool { return r.cells[column] != nil }

// Created returns the zero time if the row has none.
func (r Row) Created() (time.Time, error) { return r.times.created.parse(r.Text(r.times.Created)) }

// Expires returns the zero time if the row has none.
func (r Row) Expires() (time.Time, error) { return r.times.expires.parse(r.Text(r.times.Expires)) }

// ExpiryInDoubt returns the session's zone if the expiry may be in that or in UTC, and else "".
// Programs write both, and the wrong guess ends things hours early.
func (r Row) ExpiryInDoubt() (sessionZone string) {
	if r.times.Zone != nil || r.times.sessionZone == "" {
		return ""
	}
	if _, zoneless, _ := r.times.expires.read(r.Text(r.times.Expires)); !zoneless {
		return ""
	}
	return r.times.sessionZone
}

// Read runs a query read-only, and visits its rows. The notes tell of choices that it made.
func Read(ctx context.Context, db *sql.DB, q Query, visit func(Row) error) (notes []string, err error) {
	dialect, err := sqlx.AskDialect(ctx, db)
	if err != nil && db.PingContext(ctx) != nil { // Otherwise it is of another make.
		return nil, unreachable(err)
	}
	column := timeColumn{zone: cmp.Or(q.Zone, time.UTC)}
	times := &queryTimes{Query: q, dialect: dialect, created: column, expires: column}
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, unreachable(err)
	}
	defer tx.Rollback() //nolint:errcheck // There is nothing to keep.
	rows, err := times.run(ctx, tx)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := q.columns(rows)
	row, targets := Row{cells: map[string]*sql.NullString{}, times: times}, make([]any, len(names))
	for i, name := range names {
		row.cells[name] = new(sql.NullString)
		targets[i] = row.cells[name]
	}
	for err == nil && rows.Next() {
		row.Number++
		err = rows.Scan(targets...)
		if err == nil {
			err = visit(row)
		}
	}
	if err == nil && rows.Err() != nil {
		err = fault.TryAgainf("the query broke off (%w), and nothing was stored; try again", rows.Err())
	}
	return times.notes, err
}

func unreachable(err error) error {
	return fault.TryAgainf("cannot reach the database to adopt from (%w); check that it is up, then try again", err)
}

// columns returns the names of the rows' columns. It refuses one that it does not know, which
// may be one that says which rows count.
func (q Query) columns(rows *sql.Rows) (names []string, _ error) {
	given, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	known := slices.Concat(q.Required, q.Optional)
	for _, column := range given {
		name := strings.ToLower(column)
		if !slices.Contains(known, name) || slices.Contains(names, name) {
			return nil, fault.Invalidf("the query's column %.80q is unknown or repeated; leave it out, or name it with AS: %s", column, join(known, "or"))
		}
		names = append(names, name)
	}
	if slices.ContainsFunc(q.Required, func(name string) bool { return !slices.Contains(names, name) }) {
		return nil, fault.Invalidf("the query needs the columns %s, as in %s", join(q.Required, "and"), q.Example)
	}
	return names, nil
}

// join takes two or more names.
func join(names []string, conjunction string) string {
	last := len(names) - 1
	return fmt.Sprintf("%s %s %s", strings.Join(names[:last], ", "), conjunction, names[last])
}
