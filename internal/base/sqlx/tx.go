package sqlx

import (
	"context"
	"database/sql"
	"runtime"
	"sync"
	"time"
	"weak"

	"golang.org/x/sync/semaphore"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
)

// patience is how long contention is retried.
const patience = 10 * time.Second

// Tx is the Runner of a transaction, for one goroutine. On PostgreSQL any failed
// statement, a duplicate included, spoils the transaction: return its error.
type Tx struct{ *session }

// Dialect returns the server's dialect.
func (tx *Tx) Dialect() Dialect { return tx.dialect }

// Write runs do in a READ COMMITTED transaction, and commits if it returns nil.
// After a deadlock, a serialization failure, a lock timeout or SQLITE_BUSY it
// starts again, for up to 10 seconds, so do must be fit to run more than once.
// Any other error at COMMIT matches fault.ErrOutcomeUnknown.
//
// do must not use the DB itself. Its first statement must be a write, so that
// SQLite takes the write lock before reading anything.
func (db *DB) Write(ctx context.Context, do func(*Tx) error) error {
	return db.asWriter(ctx, func(s *session) error {
		var options sql.TxOptions
		if s.dialect != SQLite {
			options.Isolation = sql.LevelReadCommitted
		}
		tx, err := db.pool.BeginTx(ctx, &options)
		if err != nil {
			return s.failed(ctx, err)
		}
		defer tx.Rollback() //nolint:errcheck // If it fails, the connection is gone and the transaction with it.
		s.on = tx
		if err := do(&Tx{s}); err != nil {
			return err
		}
		if s.lost != nil {
			return s.lost
		}
		err = s.failed(ctx, tx.Commit())
		if err != nil && s.lost == nil {
			return outcomeUnknown(err)
		}
		return err
	})
}

// InBulk runs do, which is the whole of a transaction about many rows, with the settings that suit those.
func (tx *Tx) InBulk(ctx context.Context, do func(*Tx) error) error {
	switch tx.dialect {
	case Postgres:
		// A plan that was kept from when a load began, or made for a table that was small then, would scan the whole table.
		const settings = "SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
		if _, err := tx.Exec(ctx, settings); err != nil {
			return err
		}
	case SQLite:
		// With the default cache, an index that is written out of order has a page written out for each row.
		usual, err := Column[string](ctx, tx, "PRAGMA cache_size")
		if err == nil {
			_, err = tx.Exec(ctx, "PRAGMA cache_size = -65536")
		}
		if err != nil {
			return err
		}
		defer tx.on.ExecContext(ctx, "PRAGMA cache_size = "+usual[0]) //nolint:errcheck // At worst, the connection keeps the larger cache.
	}
	return do(tx)
}

// Join wraps a transaction that the caller began on the same *sql.DB, and will
// end. Nothing is retried. A DB that is not yet ready needs a second connection.
func (db *DB) Join(ctx context.Context, tx *sql.Tx) (*Tx, error) {
	if db.ready.Load() == nil && db.pool.Stats().MaxOpenConnections == 1 {
		return nil, fault.TryAgainf("the SQL tables must be checked first, and the transaction holds the pool's only connection; " +
			"use the store once outside a transaction, or allow a second connection")
	}
	s, err := db.session(ctx)
	if err != nil {
		return nil, err
	}
	s.on = tx
	return &Tx{s}, nil
}

// Yield belongs between the transactions of a long job, with the time the last
// one took. SQLite's writers in other processes poll for the lock, and would
// never find it free without this pause. Other databases queue them.
func (db *DB) Yield(ctx context.Context, worked time.Duration) {
	db.YieldSince(ctx, worked, time.Now())
}

// YieldSince is Yield for a job that has done other work since its last transaction ended.
func (db *DB) YieldSince(ctx context.Context, worked time.Duration, ended time.Time) {
	const enough = 120 * time.Millisecond // They poll at least every 100.
	if left := min(worked/3, enough) - time.Since(ended); left > 0 && db.KnownToBe(SQLite) {
		wait.For(ctx, left)
	}
}

// asWriter runs write in its turn, and again while it loses contests for locks.
func (db *DB) asWriter(ctx context.Context, write func(*session) error) error {
	s, err := db.session(ctx)
	if err != nil {
		return err
	}
	return retry(ctx, func() (bool, error) {
		if s.dialect == SQLite {
			queued, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if db.writers.Acquire(queued, 1) != nil {
				return false, fault.TryAgainf("stopped waiting behind other writes to SQLite (%w); try again shortly", queued.Err())
			}
			defer db.writers.Release(1)
		}
		s.lost = nil
		err := write(s)
		return s.lost != nil, err
	})
}

// retry repeats attempt while it asks for that and patience lasts.
func retry(ctx context.Context, attempt func() (again bool, err error)) error {
	for backoff := wait.NewBackoff(patience, time.Millisecond, 50*time.Millisecond); ; {
		again, err := attempt()
		switch {
		case again && backoff.Pause(ctx):
		case again && ctx.Err() != nil:
			return interrupted(ctx)
		default:
			return err
		}
	}
}

// poolWriters maps a weak.Pointer[sql.DB] to the lock that its stores share, which is granted in order of arrival.
var poolWriters sync.Map

func writersOf(pool *sql.DB) *semaphore.Weighted {
	key := weak.Make(pool)
	writers, known := poolWriters.LoadOrStore(key, semaphore.NewWeighted(1))
	if !known && pool != nil {
		runtime.AddCleanup(pool, func(key weak.Pointer[sql.DB]) { poolWriters.Delete(key) }, key)
	}
	return writers.(*semaphore.Weighted)
}
