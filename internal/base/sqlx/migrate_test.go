package sqlx_test

import (
	"context"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

var firstVersion = sqlx.Schema{Name: schema.Name, Migrations: schema.Migrations[:1]}

func execAll(t *testing.T, d *sqltest.Database, statements ...string) {
	t.Helper()
	pool := d.Open()
	for _, statement := range statements {
		_, err := pool.Exec(statement)
		check(t, err)
	}
}

func runScript(t *testing.T, dialect sqlx.Dialect, d *sqltest.Database) {
	t.Helper()
	script, err := schema.Script(dialect, "rd")
	check(t, err)
	execAll(t, d, strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")...)
}

func TestManyPoolsMigrateAtOnce(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		const prefix = "A:very/long-prefix.with_every.kind-of:character"
		var group errgroup.Group
		for range 8 {
			db := sqlx.New(d.Open(), prefix, schema, true)
			group.Go(func() error { return increment(db, 1) })
			group.Go(func() error { return increment(db, 2) })
		}
		check(t, group.Wait())
		wantCounters(t, sqlx.New(d.Open(), prefix, schema, false), "8", "8")
	})
}

func TestUpgradesAreOneWay(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		pool := d.Open()
		pool.SetMaxOpenConns(1)
		check(t, increment(sqlx.New(pool, "rd", firstVersion, true), 1))
		wantError(t, increment(sqlx.New(pool, "rd", schema, false), 1), fault.ErrInvalid, "version 1 of 2")
		wantColumn(t, open(pool), "SELECT added FROM {entries}")
		wantError(t, increment(sqlx.New(pool, "rd", firstVersion, true), 1), fault.ErrDamaged, "upgrade")
		wantCounters(t, open(pool), "1", "0")
	})
}

func TestPrintedMigrationsServeInstead(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect sqlx.Dialect, d *sqltest.Database) {
		db := sqlx.New(d.Open(), "rd", schema, false)
		wantError(t, increment(db, 1), fault.ErrInvalid, "print the migrations")
		runScript(t, dialect, d)
		got, err := db.Dialect(ctx)
		if got != dialect {
			t.Fatalf("got %q, %v", got, err)
		}
		wantCounters(t, db, "0", "0")
	})
}

func TestAUserWithoutDDLRights(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect sqlx.Dialect, d *sqltest.Database) {
		u, err := url.Parse(d.URL)
		check(t, err)
		user := "app_" + path.Base(u.Path)
		u.User = url.UserPassword(user, "p@ss/w:rd")
		pool, err := sqlurl.Open(u.String())
		check(t, err)
		defer pool.Close()
		db := open(pool)
		wantError(t, increment(db, 1), fault.ErrInvalid, "refused this user")

		const rights = "GRANT SELECT, INSERT, UPDATE, DELETE ON "
		if dialect == sqlx.MySQL {
			account := user + "@'127.0.0.1'"
			execAll(t, d, "CREATE USER "+account+" IDENTIFIED BY 'p@ss/w:rd'", rights+"* TO "+account)
		} else {
			execAll(t, d, "CREATE USER "+user, "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
				"ALTER DEFAULT PRIVILEGES "+rights+"TABLES TO "+user)
		}
		wantError(t, increment(db, 1), fault.ErrInvalid, "print the migrations")
		runScript(t, dialect, d)
		check(t, increment(db, 1))
	}, sqlx.MySQL, sqlx.Postgres)
}

func TestAFailedMigrationIsTakenUpAgain(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		broken := sqlx.Schema{Name: schema.Name, Migrations: []string{
			schema.Migrations[0], strings.Replace(schema.Migrations[1], "CREATE INDEX", "NONSENSE", 1),
		}}
		if err := increment(sqlx.New(d.Open(), "rd", broken, true), 1); err == nil {
			t.Fatal("nonsense ran")
		}
		wantCounters(t, open(d.Open()), "0", "0")
	})
}

func TestAMigrationOutlastsHurriedCalls(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		slow := sqlx.Schema{Name: schema.Name, Migrations: []string{schema.Migrations[0] + "SELECT pg_sleep(0.4);\n"}}
		db := sqlx.New(d.Open(), "rd", slow, true)
		redistest.Eventually(t, "the migration to end", func() bool {
			hurried, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			_, err := db.Dialect(hurried)
			return err == nil
		})
	}, sqlx.Postgres)
}

func TestMySQLStoppedBetweenDDLAndItsRecord(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect sqlx.Dialect, _ *sqltest.Database) {
		created, _, _ := strings.Cut(schema.Migrations[0], "INSERT")
		altered, _, _ := strings.Cut(schema.Migrations[1], "CREATE INDEX")
		// Each runs what the dead process ran, then leaves the record it would have left.
		for _, stop := range []struct {
			ran    []string
			record string
		}{
			{[]string{created}, "(1, 2)"},
			{[]string{schema.Migrations[0], altered}, "(1, 0)"},
			{schema.Migrations, "(2, 1)"},
		} {
			d := sqltest.New(t, dialect)
			_, err := sqlx.New(d.Open(), "rd", sqlx.Schema{Name: schema.Name, Migrations: stop.ran}, true).Exec(ctx, "DELETE FROM {migrations}")
			check(t, err)
			execAll(t, d, "INSERT INTO rd_test_migrations VALUES "+stop.record)
			wantCounters(t, open(d.Open()), "0", "0")
			wantColumn(t, sqlx.New(d.Open(), "rd", schema, false), "SELECT added FROM {entries}")
		}
	}, sqlx.MySQL)
}
