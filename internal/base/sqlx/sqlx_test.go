package sqlx_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

var ctx = context.Background()

var schema = sqlx.Schema{Name: "test", Migrations: []string{`
-- A comment may end like a statement;
CREATE TABLE {{.Prefix}}entries (
  name {{.Name 64}} NOT NULL,
  value {{.Bytes 256}} NOT NULL,
  note {{.Text 512}} NOT NULL,
  PRIMARY KEY (name, value)
) {{.Table}};
CREATE TABLE {{.Prefix}}counters (id BIGINT NOT NULL PRIMARY KEY, n BIGINT NOT NULL) {{.Table}};
INSERT INTO {{.Prefix}}counters (id, n) VALUES (1, 0), (2, 0);
`, `
ALTER TABLE {{.Prefix}}entries ADD COLUMN added BIGINT;
CREATE INDEX {{.Prefix}}index_with_30_characters_in_it ON {{.Prefix}}entries (added);
`}}

const insertEntries = "INSERT INTO {entries} (name, value, note)"

func eachDialect(t *testing.T, test func(*testing.T, sqlx.Dialect, *sqltest.Database), only ...sqlx.Dialect) {
	t.Parallel()
	if only == nil {
		only = sqltest.Dialects
	}
	for _, dialect := range only {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			test(t, dialect, sqltest.New(t, dialect))
		})
	}
}

func open(pool *sql.DB) *sqlx.DB { return sqlx.New(pool, "rd", schema, true) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, kind, text)
	}
}

func column(t *testing.T, r sqlx.Runner, query string, args ...any) (values []string) {
	t.Helper()
	check(t, r.Query(ctx, query, args, func(scan func(...any) error) error {
		values = append(values, "")
		return scan(&values[len(values)-1])
	}))
	return values
}

func wantColumn(t *testing.T, r sqlx.Runner, query string, want ...string) {
	t.Helper()
	if got := column(t, r, query); !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", query, got, want)
	}
}

func increment(r sqlx.Runner, id int) error {
	_, err := r.Exec(ctx, "UPDATE {counters} SET n = n + 1 WHERE id = ?", id)
	return err
}

func wantCounters(t *testing.T, r sqlx.Runner, want ...string) {
	t.Helper()
	wantColumn(t, r, "SELECT n FROM {counters} ORDER BY id", want...)
}

func TestKeysAreExactAndOrderedBytewise(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		names := []string{"", "007", "7", "DevA", "DevA ", "NULL", `a'?\"{entries},`, "deva", "dévà", "😀"}
		values := []string{"", "\x00", "\x00\x00", "DevA", "DevA\x00", "DevA ", "deva", strings.Repeat("\xff", 256)}
		note := strings.Repeat("😀", 512)
		var rows []any
		for _, name := range slices.Backward(names) {
			for _, value := range slices.Backward(values) {
				rows = append(rows, name, []byte(value), note)
			}
		}
		// The first are bound one by one, and the rest are loaded in bulk.
		check(t, db.Insert(ctx, insertEntries, 3, rows[:6]))
		check(t, db.Insert(ctx, insertEntries, 3, rows[6:]))
		for _, name := range names {
			if got := column(t, db, "SELECT value FROM {entries} WHERE name = ? ORDER BY value", name); !slices.Equal(got, values) {
				t.Errorf("values of %q: %q", name, got)
			}
		}
		for _, value := range values {
			if got := column(t, db, "SELECT name FROM {entries} WHERE note <> '?' AND value = ? ORDER BY name", []byte(value)); !slices.Equal(got, names) {
				t.Errorf("names of %q: %q", value, got)
			}
		}
		wantColumn(t, db, "SELECT DISTINCT note FROM {entries}", note)
	})
}

func TestMySQLsBulkLoadKeepsTextUnderAnySession(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		check(t, db.Write(ctx, func(tx *sqlx.Tx) error {
			_, err := tx.Exec(ctx, "SET NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'")
			check(t, err)
			for _, note := range []string{`\'), ("?" -- \`, "déjà vu"} {
				var rows []any
				for i := range 20 {
					rows = append(rows, "list", fmt.Append(nil, note, i), note)
				}
				check(t, tx.Insert(ctx, insertEntries, 3, rows))
			}
			wantColumn(t, tx, "SELECT DISTINCT note FROM {entries} ORDER BY note", `\'), ("?" -- \`, "déjà vu")
			return nil
		}))
	}, sqlx.MySQL)
}

func entries(from, n int) (values []any) {
	for i := range n {
		values = append(values, "list", fmt.Appendf(nil, "%08d", from+i), "note")
	}
	return values
}

func TestInsertAddsAllRowsOrNone(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		check(t, db.Insert(ctx, insertEntries, 3, nil))
		check(t, db.Insert(ctx, insertEntries, 3, entries(2000, 1501)))
		err := db.Insert(ctx, insertEntries, 3, entries(0, 2001))
		if !sqlx.IsDuplicate(fmt.Errorf("wrapped: %w", err)) || !errors.Is(err, fault.ErrConflict) {
			t.Fatalf("got %v, want a duplicate", err)
		}
		if err := db.Insert(ctx, insertEntries, 3, []any{"list", []byte("x"), nil}); err == nil || sqlx.IsDuplicate(err) {
			t.Fatalf("a NULL gave %v", err)
		}
		wantColumn(t, db, "SELECT COUNT(*) FROM {entries}", "1501")
	})
}

func TestCallbackErrorsPassUnchanged(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db, mine := open(d.Open()), errors.New("database is locked")
		for _, err := range []error{
			db.Query(ctx, "SELECT n FROM {counters}", nil, func(func(...any) error) error { return mine }),
			db.Write(ctx, func(tx *sqlx.Tx) error {
				check(t, increment(tx, 1))
				return mine
			}),
		} {
			if err != mine { //nolint:errorlint // It must be the very same.
				t.Errorf("got %v", err)
			}
		}
		wantCounters(t, db, "0", "0")
	})
}

func TestMissingTablesAreReportedThenLookedAtAgain(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ sqlx.Dialect, d *sqltest.Database) {
		db := open(d.Open())
		for _, table := range []string{"{migrations}", "{entries}", "{counters}"} {
			_, err := db.Exec(ctx, "DROP TABLE "+table)
			check(t, err)
		}
		wantError(t, increment(db, 1), fault.ErrDamaged, "missing")
		wantCounters(t, db, "0", "0")
	})
}

func TestServerDownThenBack(t *testing.T) {
	t.Parallel()
	for _, dialect := range []sqlx.Dialect{sqlx.MySQL, sqlx.Postgres} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			server := sqltest.Start(t, dialect)
			db := open(server.New(t).Open())
			server.Kill()
			err := increment(db, 1)
			wantError(t, err, fault.ErrTryAgain, "did not answer")
			if errors.Is(err, fault.ErrOutcomeUnknown) {
				t.Fatalf("nothing was sent, yet: %v", err)
			}

			server.Restart()
			check(t, increment(db, 1))
			wantError(t, db.Write(ctx, func(tx *sqlx.Tx) error {
				defer server.Kill()
				return increment(tx, 2)
			}), fault.ErrOutcomeUnknown, "may or may not")
			wantError(t, increment(db, 2), fault.ErrTryAgain, "did not answer")

			server.Restart()
			wantCounters(t, db, "1", "0")
		})
	}
}

func BenchmarkInsert(b *testing.B) {
	const rows = 20000
	for _, dialect := range sqltest.Dialects {
		b.Run(string(dialect), func(b *testing.B) {
			db, done := open(sqltest.New(b, dialect).Open()), 0
			check(b, increment(db, 1))
			for b.Loop() {
				check(b, db.Insert(ctx, insertEntries, 3, entries(done, rows)))
				done += rows
			}
			b.ReportMetric(float64(done)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
