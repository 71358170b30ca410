package blocklist_test

import (
	"database/sql"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func adoptQuery(t *testing.T, list *blocklist.List, db *sql.DB, query string, zone *time.Location) (blocklist.ImportReport, error) {
	im := list.Import(importOptions{Replace: true, Zone: zone})
	_ = im.ReadQuery(t.Context(), db, query) // Commit reports it.
	return im.Commit(t.Context())
}

// The clock stands at midnight UTC, and the ban ends two hours later.
func TestAdoptReadsTimesInAnyZone(t *testing.T) {
	const west, east = "SET time_zone = '-08:00'", "SET time_zone = '+09:00'"
	const pacific, utc = "SET TIME ZONE 'America/Los_Angeles'", "SET time_zone = '+00:00'"
	losAngeles := must(time.LoadLocation("America/Los_Angeles"))
	s, _ := alone(t, "")
	list := s.create(blocklist.Settings{})
	for _, c := range []struct {
		dialect                        sqlx.Dialect
		option, session, column, value string
		zone                           *time.Location
		refused                        bool
	}{
		{sqlx.MySQL, "", west, "TIMESTAMP", "2025-12-31 18:00:00", nil, false},
		{sqlx.MySQL, "", east, "TIMESTAMP(3)", "2026-01-01 11:00:00", losAngeles, false},
		{sqlx.MySQL, "parseTime=true&loc=Asia%2FTokyo", west, "TIMESTAMP", "2025-12-31 18:00:00", nil, false},
		{sqlx.MySQL, "parseTime=true&loc=Asia%2FTokyo", utc, "TIMESTAMP", "2026-01-01 02:00:00", losAngeles, false},
		{sqlx.MySQL, "", utc, "DATETIME", "2026-01-01 02:00:00", nil, false},
		{sqlx.MySQL, "", west, "DATETIME", "2025-12-31 18:00:00", nil, true},
		{sqlx.MySQL, "", west, "VARCHAR(40)", "2025-12-31 18:00:00", nil, true},
		{sqlx.MySQL, "parseTime=true", west, "DATETIME", "2025-12-31 18:00:00", losAngeles, false},
		{sqlx.MySQL, "", west, "DATETIME", "2026-01-01 02:00:00", time.UTC, false},
		{sqlx.MySQL, "", west, "BIGINT", "1767232800", nil, false},
		{sqlx.Postgres, "", pacific, "TIMESTAMPTZ", "2025-12-31 18:00:00", nil, false},
		{sqlx.Postgres, "", pacific, "TIMESTAMP", "2025-12-31 18:00:00", nil, true},
		{sqlx.Postgres, "", pacific, "TIMESTAMP", "2025-12-31 18:00:00", losAngeles, false},
		{sqlx.SQLite, "", "", "DATETIME", "2026-01-01 02:00:00", nil, false},
		{sqlx.SQLite, "", "", "DATETIME", "2025-12-31 18:00:00", losAngeles, false},
		{sqlx.SQLite, "", "", "DATETIME", "2026-01-01T02:00:00Z", losAngeles, false},
		{sqlx.SQLite, "", "", "TEXT", "2026-01-01 11:00:00+09:00", nil, false},
	} {
		db := sessionIn(t, c.dialect, c.option, c.session)
		must(db.ExecContext(t.Context(), "CREATE TABLE bans (id VARCHAR(9), ends "+c.column+" NULL)"))
		must(db.ExecContext(t.Context(), "INSERT INTO bans VALUES ('timed', '"+c.value+"'), ('for ever', NULL)"))
		_, err := adoptQuery(t, list, db, "SELECT 'user' AS type, id AS value, ends AS Expires_At FROM bans; ", c.zone)
		if c.refused {
			wantRefusal(t, err, "--tz")
			continue
		}
		wantError(t, err, nil)
		d := must(list.Check(t.Context(), blocklist.User, "timed", "for ever"))
		if !d[0].Blocked || !d[0].Entries[0].Expires.Equal(s.clock.now().Add(2*time.Hour)) || !d[1].Blocked || !d[1].Entries[0].Expires.IsZero() {
			t.Errorf("%+v gave %+v", c, d)
		}
	}

	for dialect, c := range map[sqlx.Dialect][2]string{sqlx.MySQL: {west, "DATETIME"}, sqlx.Postgres: {pacific, "TIMESTAMP"}} {
		query := "SELECT 'device' AS type, '" + string(dialect) + "' AS value, CAST('2025-12-31 16:00:00' AS " + c[1] + ") AS created_at"
		r := must(adoptQuery(t, list, sessionIn(t, dialect, "", c[0]), query, nil))
		want(t, "created", must(list.Check(t.Context(), blocklist.Device, string(dialect)))[0].Entries[0].Created, s.clock.now())
		want(t, "notes", len(r.Inputs[0].Notes), 1)
	}
}

// sessionIn returns one connection to a new database, on which a statement has been run.
func sessionIn(t *testing.T, dialect sqlx.Dialect, option, statement string) *sql.DB {
	url := sqltest.New(t, dialect).URL
	if option != "" && strings.Contains(url, "?") {
		url += "&" + option
	} else if option != "" {
		url += "?" + option
	}
	db := must(sqlurl.Open(url))
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(1)
	if statement != "" {
		must(db.ExecContext(t.Context(), statement))
	}
	return db
}

func TestAdoptTouchesOnlyItsKinds(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list, theirs := t.Context(), s.create(blocklist.Settings{}), s.database.Open()
	must(adoptQuery(t, list, theirs, "SELECT 'ip' AS type, '192.0.2.1' AS value", nil))
	must(adoptQuery(t, list, theirs, "SELECT 'user' AS type, 'ann' AS value", nil))
	want(t, "after two tables", contents(t, list), "ban 192.0.2.1, ban ann")
	must(adoptQuery(t, list, theirs, "SELECT 'user' AS type, 'ann' AS value, 0 AS status", nil))
	want(t, "after the last user is lifted", contents(t, list), "ban 192.0.2.1")
	wantRefusal(t, errorOf(adoptQuery(t, list, theirs, "SELECT 'ip' AS type, '0.0.0.0/0' AS value", nil)), "--force")

	must(theirs.ExecContext(ctx, "CREATE TABLE blacklist AS SELECT 3 AS type, 'd' AS value, '' AS reason, '' AS operator, 1 AS status, NULL AS created_at"))
	must(adoptQuery(t, list, theirs, "", nil))
	want(t, "after the table of all kinds", contents(t, list), "ban d")
}
