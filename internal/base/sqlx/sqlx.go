// Package sqlx lets a store run the same SQL on SQLite, MySQL or MariaDB, and
// PostgreSQL, through its caller's *sql.DB. It imports no driver.
//
// Queries are written with ? for an argument and {name} for one of the schema's
// tables. Errors carry one of package fault's kinds and a remedy, except those
// that only a wrong query causes. A callback's error passes through unchanged.
package sqlx

import (
	"context"
	"database/sql"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

// Dialect is a family of databases.
type Dialect string

// The dialects. MySQL includes MariaDB.
const (
	SQLite   Dialect = "sqlite"
	MySQL    Dialect = "mysql"
	Postgres Dialect = "postgres"
)

// Runner runs statements, in a transaction (*Tx) or outside one (*DB).
type Runner interface {
	// Exec returns the number of rows affected. Whether MySQL counts a row that an
	// UPDATE matched but left as it was depends on the caller's DSN, so do not
	// draw conclusions from an UPDATE that may change nothing.
	Exec(ctx context.Context, query string, args ...any) (affected int64, err error)
	// Query calls row for each row, and stops at its first error. row holds a
	// connection, so it must not run statements itself.
	Query(ctx context.Context, query string, args []any, row func(scan func(dest ...any) error) error) error
	// Probe is Query for the rows of many keys, which come as a flat list of values.
	// A key that is given twice may have its rows visited once or twice.
	Probe(ctx context.Context, p Probe, keys []any, row func(scan func(dest ...any) error) error) error
	// Insert adds rows, of the given number of columns each, from a flat list of
	// values. head is like "INSERT INTO {entries} (a, b, c)". It is also the bulk load:
	// give it thousands of rows, in the order of the primary key, with int64, string
	// and []byte values as the columns' types ask.
	Insert(ctx context.Context, head string, columns int, values []any) error
}

// DB is one schema's tables in a database. It is safe for concurrent use.
//
// Each method first makes it ready, unless it is: the server is asked for its
// dialect, and the schema is migrated or checked.
type DB struct {
	pool       *sql.DB
	schema     Schema
	prefix     string // of tables
	mayMigrate bool
	writers    *semaphore.Weighted // of SQLite

	ready     atomic.Pointer[rewriter] // nil until ready
	preparing *semaphore.Weighted
	migrating singleflight.Group
	failure   atomic.Pointer[error] // of the last attempt to become ready
}

// New touches nothing. prefix is the Redis key prefix, from which the tables'
// is made. Unless migrate is set, the schema's version is only checked.
func New(db *sql.DB, prefix string, schema Schema, migrate bool) *DB {
	return &DB{
		pool: db, schema: schema, prefix: tablePrefix(prefix, schema.Name), mayMigrate: migrate,
		writers: writersOf(db), preparing: semaphore.NewWeighted(1),
	}
}

// Dialect returns the server's dialect.
func (db *DB) Dialect(ctx context.Context) (Dialect, error) {
	s, err := db.session(ctx)
	if err != nil {
		return "", err
	}
	return s.dialect, nil
}

// KnownToBe reports whether the DB is ready, and the server is of a dialect. It does no I/O.
func (db *DB) KnownToBe(d Dialect) bool {
	r := db.ready.Load()
	return r != nil && r.dialect == d
}

// Exec is Runner's. It queues and retries as Write does, and a lost reply
// matches fault.ErrOutcomeUnknown.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (affected int64, err error) {
	err = db.asWriter(ctx, func(s *session) error {
		affected, err = s.Exec(ctx, query, args...)
		if mayHaveRun(err) {
			return outcomeUnknown(err)
		}
		return err
	})
	return affected, err
}

// Query is Runner's.
func (db *DB) Query(ctx context.Context, query string, args []any, row func(scan func(dest ...any) error) error) error {
	return db.read(ctx, row, func(s *session, row rowFunc) error { return s.Query(ctx, query, args, row) })
}

// Probe is Runner's.
func (db *DB) Probe(ctx context.Context, p Probe, keys []any, row func(scan func(dest ...any) error) error) error {
	if len(keys) == 0 {
		return nil
	}
	return db.read(ctx, row, func(s *session, row rowFunc) error { return s.Probe(ctx, p, keys, row) })
}

type rowFunc = func(scan func(dest ...any) error) error

// read runs a query again while it loses contests for locks, unless it has delivered a row.
func (db *DB) read(ctx context.Context, row rowFunc, query func(*session, rowFunc) error) error {
	s, err := db.session(ctx)
	if err != nil {
		return err
	}
	return retry(ctx, func() (bool, error) {
		s.lost = nil
		delivered := false
		err := query(s, func(scan func(...any) error) error {
			delivered = true
			return row(scan)
		})
		return s.lost != nil && !delivered, err
	})
}

// Insert is Runner's. It adds all of the rows or none.
func (db *DB) Insert(ctx context.Context, head string, columns int, values []any) error {
	return db.Write(ctx, func(tx *Tx) error { return tx.Insert(ctx, head, columns, values) })
}

// session makes the DB ready, and returns a session on its pool.
func (db *DB) session(ctx context.Context) (*session, error) {
	r := db.ready.Load()
	if r == nil {
		var err error
		if r, err = db.prepare(ctx); err != nil {
			return nil, err
		}
	}
	return &session{rewriter: r, db: db, on: db.pool}, nil
}

func (db *DB) prepare(ctx context.Context) (*rewriter, error) {
	earlier := db.failure.Load()
	if db.preparing.Acquire(ctx, 1) != nil {
		return nil, interrupted(ctx)
	}
	defer db.preparing.Release(1)
	if r := db.ready.Load(); r != nil {
		return r, nil
	}
	// Those who waited share a failure, rather than each sit out a dial in turn.
	if failure := db.failure.Load(); failure != earlier {
		return nil, *failure
	}

	var r *rewriter
	err := retry(ctx, func() (bool, error) {
		dialect, err := AskDialect(ctx, db.pool)
		if err == nil {
			r = &rewriter{dialect: dialect, prefix: db.prefix}
			err = db.bringUpToDate(ctx, r)
		}
		return causeOf(err) == contention, classify(ctx, err)
	})
	if err != nil {
		if ctx.Err() == nil {
			db.failure.Store(&err)
		}
		return nil, err
	}
	db.ready.Store(r)
	return r, nil
}

// AskDialect asks any database for its dialect, and touches no table.
func AskDialect(ctx context.Context, pool *sql.DB) (Dialect, error) {
	var version string
	err := pool.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err != nil && strings.Contains(err.Error(), "no such function"):
		return SQLite, nil
	case err != nil:
		return "", err
	case strings.HasPrefix(version, "PostgreSQL"):
		return Postgres, nil
	default:
		return MySQL, nil
	}
}

// Column returns the values of a query that has one column.
func Column[T any](ctx context.Context, db Runner, query string, args ...any) (values []T, err error) {
	err = db.Query(ctx, query, args, func(scan func(...any) error) error {
		values = append(values, *new(T))
		return scan(&values[len(values)-1])
	})
	return values, err
}
