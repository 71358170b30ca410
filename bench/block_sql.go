package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// importTimes has one of each for each round.
type importTimes struct{ first, refresh []time.Duration }

func importInto(dialect sqlx.Dialect) func(*session) {
	return func(s *session) {
		f := s.newFeed(1, publicIPv4)
		next, differing := s.nextFeed(f)
		printTitle("Importing a file of %v into %s, and refreshing it with %d differences", f, dialect, differing)
		var ours, inRedis importTimes
		var whole, bare []time.Duration
		var audited int
		for range s.rounds {
			s.scoped(func() {
				pool := s.newDatabase(dialect).Open()
				list := s.newList(blocklist.Options{SQL: pool, NoUpkeep: true})
				audited = s.importAndRefresh(list, f, next, &ours, func() int { return s.countRows(pool, s.prefixOfTables(pool)+"audit") })
			})
			if s.alone {
				continue
			}
			s.scoped(func() {
				s.importAndRefresh(s.newList(blocklist.Options{NoUpkeep: true}), f, next, &inRedis, func() int { return 0 })
			})
			s.scoped(func() { whole = append(whole, s.bulkLoad(dialect, f, true)) })
			s.scoped(func() { bare = append(bare, s.bulkLoad(dialect, f, false)) })
		}
		rows := [][]string{{"Redoubt, with Redis's copy", milliseconds(middle(ours.first)), milliseconds(middle(ours.refresh))}}
		s.report.atMost("Audit rows of a refresh, against its differences, "+string(dialect), float64(audited)/float64(differing), 1, "×")
		if !s.alone {
			rows = append(rows,
				[]string{"Redoubt under the redis authority", milliseconds(middle(inRedis.first)), milliseconds(middle(inRedis.refresh))},
				[]string{bulkLoaders[dialect] + " of the entries", milliseconds(middle(whole)), ""},
				[]string{bulkLoaders[dialect] + " of their values alone", milliseconds(middle(bare)), ""})
			s.report.atMost("Import, against the time of "+bulkLoaders[dialect], ratio(middle(ours.first), middle(whole)), 2, "×")
			s.report.atMost("Refresh, against the redis authority, "+string(dialect), ratio(middle(ours.refresh), middle(inRedis.refresh)), 2, "×")
		}
		printTable([]string{"", "import", "refresh"}, rows)
		if !s.alone {
			fmt.Printf("  The import takes %.2f× as long as the load of the values alone.\n", ratio(middle(ours.first), middle(bare)))
		}
	}
}

// importAndRefresh returns how many audit rows the refresh has added.
func (s *session) importAndRefresh(list *blocklist.List, f, next *feed, times *importTimes, auditRows func() int) int {
	runtime.GC()
	times.first = append(times.first, timed(func() { s.fill(list, f) }))
	before := auditRows()
	runtime.GC()
	times.refresh = append(times.refresh, timed(func() { s.fill(list, next) }))
	s.checkAnswers(list, s.mirror(list), next)
	v, err := list.Verify(s.ctx)
	s.check(err)
	if v.Entries != len(next.addresses)+len(next.ranges) || v.Missing+v.Extra+v.Changed > 0 {
		s.Fatalf("bench: after the refresh, a verification found %+v", v)
	}
	return auditRows() - before
}

// nextFeed replaces 1% of a feed's lines, and returns how many entries that adds and removes.
func (s *session) nextFeed(f *feed) (next *feed, differing int) {
	text, err := os.ReadFile(f.path)
	s.check(err)
	lines := strings.SplitAfter(string(text), "\n")
	next = &feed{path: filepath.Join(s.TempDir(), "next.txt"), addresses: slices.Clone(f.addresses), ranges: f.ranges, covered: f.covered, listed: maps.Clone(f.listed)}
	r := rand.New(rand.NewPCG(2, 0))
	for i := range (len(f.addresses) + len(f.ranges)) / 100 {
		addr := publicIPv4(r)
		for f.listed[addr] || next.listed[addr] {
			addr = publicIPv4(r)
		}
		delete(next.listed, next.addresses[i])
		next.listed[addr], next.addresses[i], lines[len(f.ranges)+i] = true, addr, addr.String()+"\n"
		differing += 2
	}
	s.check(os.WriteFile(next.path, []byte(strings.Join(lines, "")), 0o600))
	return next, differing
}

// prefixOfTables reads it from the migrations, whose first table is that of their versions.
func (s *session) prefixOfTables(pool *sql.DB) string {
	dialect, err := sqlx.AskDialect(s.ctx, pool)
	s.check(err)
	script, err := blocklist.Migrations(string(dialect), s.prefix)
	s.check(err)
	_, rest, _ := strings.Cut(script, "CREATE TABLE IF NOT EXISTS ")
	prefix, _, _ := strings.Cut(rest, "migrations (")
	return prefix
}

func (s *session) countRows(pool *sql.DB, table string) (n int) {
	s.check(pool.QueryRowContext(s.ctx, "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

var bulkLoaders = map[sqlx.Dialect]string{sqlx.SQLite: "sqlite3's .import", sqlx.MySQL: "LOAD DATA", sqlx.Postgres: "COPY"}

// bulkLoad times a database's own load of a feed, in the file's order, into a table with a
// primary key. The rows are whole entries, or else their values alone.
func (s *session) bulkLoad(dialect sqlx.Dialect, f *feed, whole bool) time.Duration {
	columns, rest := "value VARCHAR(100) NOT NULL PRIMARY KEY", ""
	if whole {
		now := time.Now()
		columns += ", kind VARCHAR(8), source VARCHAR(128), action VARCHAR(8), reason VARCHAR(512), operator VARCHAR(128), created BIGINT, expires BIGINT"
		rest = fmt.Sprintf("\tip\t%s\tban\t%s\t\t%d\t%d", feedOptions.Source, feedOptions.Reason, now.UnixMilli(), now.Add(feedOptions.For).UnixMilli())
	}
	text, err := os.ReadFile(f.path)
	s.check(err)
	return s.loadTable(dialect, bytes.ReplaceAll(text, []byte("\n"), []byte(rest+"\n")), columns, "")
}

// loadTable times a database's own load of rows, with tabs between their fields, into a new table that may have one more index.
func (s *session) loadTable(dialect sqlx.Dialect, rows []byte, columns, indexed string) time.Duration {
	database := s.newDatabase(dialect)
	pool := database.Open()
	options := map[sqlx.Dialect]string{sqlx.SQLite: "WITHOUT ROWID", sqlx.MySQL: "COLLATE utf8mb4_bin"}
	_, err := pool.ExecContext(s.ctx, "CREATE TABLE feed ("+columns+") "+options[dialect])
	s.check(err)
	if indexed != "" {
		_, err = pool.ExecContext(s.ctx, "CREATE INDEX feed_index ON feed ("+indexed+")")
		s.check(err)
	}

	load := func() error { return s.copyIn(pool, rows) }
	switch dialect {
	case sqlx.MySQL:
		mysql.RegisterReaderHandler("feed", func() io.Reader { return bytes.NewReader(rows) })
		defer mysql.DeregisterReaderHandler("feed")
		load = func() error {
			_, err := pool.ExecContext(s.ctx, "LOAD DATA LOCAL INFILE 'Reader::feed' INTO TABLE feed")
			return err
		}
	case sqlx.SQLite:
		if _, err := exec.LookPath("sqlite3"); err != nil {
			s.Fatalf("bench: %v; install it, or pass -alone", err)
		}
		// With its usual 2 MB of cache, it would spill a page for nearly every row.
		command := exec.CommandContext(s.ctx, "sqlite3", strings.TrimPrefix(database.URL, "sqlite:"),
			"PRAGMA synchronous = FULL", "PRAGMA cache_size = -262144", ".mode tabs", ".import /dev/stdin feed")
		command.Stdin, load = bytes.NewReader(rows), command.Run
	}
	took := timed(func() { s.check(load()) })
	if n, given := s.countRows(pool, "feed"), bytes.Count(rows, []byte("\n")); n != given {
		s.Fatalf("bench: %s of %d rows left %d", bulkLoaders[dialect], given, n)
	}
	return took
}

func (s *session) copyIn(pool *sql.DB, rows []byte) error {
	conn, err := pool.Conn(s.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error {
		_, err := driverConn.(*stdlib.Conn).Conn().PgConn().CopyFrom(s.ctx, bytes.NewReader(rows), "COPY feed FROM STDIN")
		return err
	})
}
