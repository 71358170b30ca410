package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// queryTimes reads the times of another program's database. It leaves the session's
// zone as it is, since a query that compares a column with NOW() depends on it.
type queryTimes struct {
	Query
	// dialect is empty for a database of another make.
	dialect sqlx.Dialect
	// sessionZone is the name of the session's zone, unless that is UTC.
	sessionZone      string
	created, expires timeColumn
	notes            []string
}

// timeColumn says how to read one column's text.
type timeColumn struct {
	// zone is that of a time with no offset.
	zone *time.Location
	// zoneless is set for a type that has no offset, to which a driver may add one.
	zoneless bool
}

// zoneQueries give the session's zone, and whether it is UTC in both winter and summer.
var zoneQueries = map[sqlx.Dialect]string{
	sqlx.MySQL: `SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone),
		UNIX_TIMESTAMP('2025-01-01 00:00:00') = 1735689600 AND UNIX_TIMESTAMP('2025-07-01 00:00:00') = 1751328000`,
	sqlx.Postgres: `SELECT current_setting('TimeZone'),
		EXTRACT(TIMEZONE FROM TIMESTAMPTZ '2025-01-01') = 0 AND EXTRACT(TIMEZONE FROM TIMESTAMPTZ '2025-07-01') = 0`,
}

// run runs the query. If the text of its times would not tell their instants, it
// runs it again inside one that converts them.
func (t *queryTimes) run(ctx context.Context, tx *sql.Tx) (*sql.Rows, error) {
	if ask := zoneQueries[t.dialect]; ask != "" {
		var isUTC bool
		if err := tx.QueryRowContext(ctx, ask).Scan(&t.sessionZone, &isUTC); err != nil {
			return nil, fault.TryAgainf("cannot learn the database's time zone (%w); try again", err)
		}
		if isUTC {
			t.sessionZone = ""
		}
	}
	rows, err := tx.QueryContext(ctx, t.Text)
	if err != nil {
		return nil, fault.Invalidf("the query failed (%w); give one that returns the columns %s (--query)", err, join(t.Required, "and"))
	}
	selected, err := t.conversions(rows)
	if err == nil && selected == "" {
		return rows, nil
	}
	if err := cmp.Or(err, rows.Close()); err != nil {
		return nil, err
	}
	rows, err = tx.QueryContext(ctx, "SELECT "+selected+" FROM (\n"+strings.TrimRight(t.Text, "; \t\r\n")+"\n) AS adopted")
	if err != nil {
		return nil, fault.Invalidf("the query's times cannot be converted (%w); make it one plain SELECT (--query)", err)
	}
	return rows, nil
}

// conversions returns what to select from a query's rows, or "" if they will do as they are.
func (t *queryTimes) conversions(rows *sql.Rows) (string, error) {
	// This admits only known names, so they are safe to write into SQL.
	if _, err := t.columns(rows); err != nil {
		return "", err
	}
	columns, err := rows.ColumnTypes()
	var selected []string
	converts := false
	for _, column := range columns {
		name := column.Name()
		if t.dialect == sqlx.Postgres {
			name = `"` + name + `"`
		}
		conversion := t.plan(strings.ToLower(column.Name()), column.DatabaseTypeName())
		converts = converts || conversion != ""
		selected = append(selected, fmt.Sprintf(cmp.Or(conversion, "%s")+" AS %s", "adopted."+name, name))
	}
	if !converts {
		return "", err
	}
	return strings.Join(selected, ", "), err
}

// instants convert a time, as the session's zone has it, to an instant.
var instants = map[sqlx.Dialect]string{sqlx.MySQL: "UNIX_TIMESTAMP(%s)", sqlx.Postgres: "CAST(%s AS TIMESTAMPTZ)"}

// plan settles how a column is read, and returns the conversion that it needs, if any.
func (t *queryTimes) plan(name, sqlType string) string {
	column := map[string]*timeColumn{t.Created: &t.created, t.Expires: &t.expires}[name]
	instant := t.dialect == sqlx.MySQL && sqlType == "TIMESTAMP"
	switch {
	case column == nil:
	case t.dialect == sqlx.SQLite && t.Zone != nil:
		return "CAST(%s AS TEXT)" // The driver would mark a time with no offset as UTC.
	case t.dialect == sqlx.SQLite, !slices.Contains([]string{"TIMESTAMP", "DATETIME", "DATE"}, sqlType):
	case instant && t.sessionZone != "":
		return instants[t.dialect]
	case instant:
		*column = timeColumn{zone: time.UTC, zoneless: true}
	case column == &t.created && t.Zone == nil && t.sessionZone != "":
		t.notes = append(t.notes, fmt.Sprintf("%s has no time zone, and is read in the database's, %s; --tz names another", name, t.sessionZone))
		return instants[t.dialect]
	default:
		column.zoneless = true
	}
	return ""
}

var notUTC = time.FixedZone("", 3600)

// read returns a time with no offset as if it were UTC. The usual spellings of "none" are the zero time.
func (c timeColumn) read(text string) (at time.Time, zoneless bool, err error) {
	if strings.Trim(text, "0-:. ") == "" || text == "infinity" || strings.HasPrefix(text, "0001-01-01") {
		return time.Time{}, false, nil
	}
	if marked, err := time.Parse(time.RFC3339Nano, text); c.zoneless && err == nil {
		return withZone(marked, time.UTC), true, nil
	}
	if at, err = timetext.Parse(text, time.Time{}, time.UTC); err != nil {
		return time.Time{}, false, err
	}
	elsewhere, err := timetext.Parse(text, time.Time{}, notUTC)
	return at, !at.Equal(elsewhere), err
}

// parse takes even a time that the zone's clocks skip or repeat, since a row must not be lost for it.
func (c timeColumn) parse(text string) (time.Time, error) {
	at, zoneless, err := c.read(text)
	if zoneless {
		at = withZone(at, c.zone)
	}
	return at, err
}

// withZone returns the time at which a zone's clocks show what t's do.
func withZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}
