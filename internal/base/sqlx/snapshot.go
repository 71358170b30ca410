package sqlx

import (
	"context"
	"database/sql"
	"errors"
)

// Snapshot runs read in a transaction that sees the database as it was at its first
// statement, and that holds up no writer. Nothing is retried.
func (db *DB) Snapshot(ctx context.Context, read func(*Tx) error) error {
	s, err := db.session(ctx)
	if err != nil {
		return err
	}
	options := sql.TxOptions{ReadOnly: true}
	if s.dialect != SQLite {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := db.pool.BeginTx(ctx, &options)
	if err != nil {
		return s.failed(ctx, err)
	}
	defer tx.Rollback() //nolint:errcheck // It has written nothing.
	s.on = tx
	return read(&Tx{s})
}

// HasTables reports whether the database has the schema at any version. Unlike the
// other methods, it creates nothing.
func (db *DB) HasTables(ctx context.Context) (bool, error) {
	err := db.pool.QueryRowContext(ctx, "SELECT version FROM "+db.prefix+"migrations LIMIT 1").Scan(new(int64))
	if errors.Is(err, sql.ErrNoRows) || causeOf(err) == missingTable {
		return false, nil
	}
	return err == nil, classify(ctx, err)
}
