package sqlx

import (
	"context"
	"database/sql"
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
	return s.exec(ctx, s.rewrite(query), args...)
}

// exec runs a statement that is already in the dialect's own terms.
func (s *session) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	if s.lost != nil {
		return 0, s.lost
	}
	result, err := s.on.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, s.failed(ctx, err)
	}
	affected, err := result.RowsAffected()
	return affected, s.failed(ctx, err)
}

func (s *session) Query(ctx context.Context, query string, args []any, row func(scan func(dest ...any) error) error) error {
	return s.query(ctx, s.rewrite(query), args, row)
}

// query runs a statement that is already in the dialect's own terms.
func (s *session) query(ctx context.Context, statement string, args []any, row func(scan func(dest ...any) error) error) error {
	if s.lost != nil {
		return s.lost
	}
	rows, err := s.on.QueryContext(ctx, statement, args...)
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
