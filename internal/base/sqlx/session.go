package sqlx

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// executor is a pool, a connection or a transaction.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// session is the Runner of one goroutine.
type session struct {
	*rewriter
	db *DB
	on executor

	// lost is the contest for a lock that ended the session. MySQL has by then
	// rolled back, and would commit each further statement on its own.
	lost error
}

func (s *session) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	if s.lost != nil {
		return 0, s.lost
	}
	result, err := s.on.ExecContext(ctx, s.rewrite(query), args...)
	if err != nil {
		return 0, s.failed(ctx, err)
	}
	affected, err := result.RowsAffected()
	return affected, s.failed(ctx, err)
}

func (s *session) Query(ctx context.Context, query string, args []any, row func(scan func(dest ...any) error) error) error {
	if s.lost != nil {
		return s.lost
	}
	rows, err := s.on.QueryContext(ctx, s.rewrite(query), args...)
	if err != nil {
		return s.failed(ctx, err)
	}
	defer rows.Close()
	scan := func(dest ...any) error { return s.failed(ctx, rows.Scan(dest...)) }
	for rows.Next() {
		if err := row(scan); err != nil {
			return err
		}
	}
	return s.failed(ctx, rows.Err())
}

// valuesPerInsert is what BenchmarkInsert finds quickest.
var valuesPerInsert = map[Dialect]int{SQLite: 256, MySQL: 4096, Postgres: 4096}

func (s *session) Insert(ctx context.Context, head string, columns int, values []any) error {
	if columns < 1 || len(values)%columns != 0 {
		return fmt.Errorf("sqlx: %d values do not fill rows of %d columns", len(values), columns)
	}
	row := "(" + Marks(columns) + ")"
	statement := func(rows int) string { return head + " VALUES " + row + strings.Repeat(", "+row, rows-1) }
	rows := max(1, valuesPerInsert[s.dialect]/columns)

	// Parsing each of SQLite's small batches would take a third of the time.
	if whole := len(values) - len(values)%(rows*columns); s.dialect == SQLite && whole > 0 {
		if err := s.repeat(ctx, statement(rows), rows*columns, values[:whole]); err != nil {
			return err
		}
		values = values[whole:]
	}
	for batch := range slices.Chunk(values, rows*columns) {
		if _, err := s.Exec(ctx, statement(len(batch)/columns), batch...); err != nil {
			return err
		}
	}
	return nil
}

// repeat prepares a statement, and runs it for each n values.
func (s *session) repeat(ctx context.Context, query string, n int, values []any) error {
	if s.lost != nil {
		return s.lost
	}
	prepared, err := s.on.PrepareContext(ctx, s.rewrite(query))
	if err != nil {
		return s.failed(ctx, err)
	}
	defer prepared.Close()
	for batch := range slices.Chunk(values, n) {
		if _, err := prepared.ExecContext(ctx, batch...); err != nil {
			return s.failed(ctx, err)
		}
	}
	return nil
}

// failed acts on a driver's error, which may be nil, and classifies it.
func (s *session) failed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	classified := classify(ctx, err)
	switch causeOf(err) {
	case contention:
		s.lost = classified
	case missingTable:
		s.db.ready.Store(nil)
	}
	return classified
}
