package sqlx_test

import (
	"database/sql"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// SQLite's second pool is a caller's own, with no busy timeout.
func TestWritersOfSeveralPoolsLoseNothing(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect sqlx.Dialect, d *sqltest.Database) {
		pools := []*sql.DB{d.Open(), d.Open()}
		if dialect == sqlx.SQLite {
			bare, err := sql.Open("sqlite", strings.TrimPrefix(d.URL, "sqlite:"))
			check(t, err)
			defer bare.Close()
			pools[1] = bare
		}
		var group errgroup.Group
		for _, pool := range pools {
			db := open(pool)
			for range 20 {
				group.Go(func() error { return increment(db, 2) })
				group.Go(func() error { return db.Write(ctx, func(tx *sqlx.Tx) error { return increment(tx, 1) }) })
			}
		}
		check(t, group.Wait())
		wantCounters(t, open(pools[0]), "40", "40")
	})
}

func TestADeadlockIsRetriedEvenIfItsErrorIsDropped(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		var (
			group    errgroup.Group
			holding  sync.WaitGroup
			attempts atomic.Int32
		)
		holding.Add(2)
		for _, first := range []int{1, 2} {
			meet := sync.OnceFunc(func() { holding.Done(); holding.Wait() })
			group.Go(func() error {
				return db.Write(ctx, func(tx *sqlx.Tx) error {
					attempts.Add(1)
					_ = increment(tx, first)
					meet()
					_ = increment(tx, 3-first)
					_ = increment(tx, first)
					return nil
				})
			})
		}
		check(t, group.Wait())
		if attempts.Load() < 3 {
			t.Error("there was no deadlock")
		}
		wantCounters(t, db, "3", "3")
	}, sqlx.MySQL, sqlx.Postgres)
}

func TestWriteReadsWhatOthersCommit(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		check(t, db.Write(ctx, func(tx *sqlx.Tx) error {
			check(t, increment(tx, 1))
			wantCounters(t, tx, "1", "0")
			check(t, increment(db, 2))
			wantCounters(t, tx, "1", "1")
			return nil
		}))
	}, sqlx.MySQL, sqlx.Postgres)
}

func TestJoinOnAPoolOfOne(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		pool := d.Open()
		pool.SetMaxOpenConns(1)
		db := open(pool)
		check(t, increment(db, 2))
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			own, err := pool.Begin()
			check(t, err)
			_, err = open(pool).Join(ctx, own)
			wantError(t, err, fault.ErrTryAgain, "only connection")
			tx, err := db.Join(ctx, own)
			check(t, err)
			check(t, increment(tx, 1))
			check(t, end(own))
			wantError(t, increment(tx, 1), fault.ErrInvalid, "open transactions")
		}
		wantCounters(t, db, "1", "1")
	})
}
