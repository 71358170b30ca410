package formats_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// inVersion1 returns a site whose lists were cut short in version 1's tables, with nothing open.
func inVersion1(t *testing.T, dialect sqlx.Dialect) *site {
	s := savedCase{dialect: dialect}.newSite(t)
	s.loadTables(filepath.Join("testdata", "v1", string(dialect)+"-cut-short"))
	return s
}

func (s *site) lines(query string) []string {
	return sorted(s.rowsOf("("+query+") q", sqlx.SQLite))
}

const entryColumns = "place, kind, value, source, action, reason, operator, created, expires"

// wholeAuditLog is version 1's, with the import that counts but is still staged.
func (s *site) wholeAuditLog() []string {
	return s.lines("SELECT list, revision, " + entryColumns + " FROM rd_block_audit UNION ALL SELECT list, batch_revision, " + entryColumns +
		" FROM rd_block_staged s JOIN rd_block_lists l ON l.id = s.list AND l.batch = s.batch AND batch_revision > 0")
}

func (s *site) expectMigrated(auditLog []string) {
	s.open()
	must(s.lists.ListsInSQL(s.Context()))
	if got := s.lines("SELECT * FROM rd_block_audit"); !slices.Equal(got, auditLog) {
		s.Errorf("the audit log has %d rows, and had %d, or they differ", len(got), len(auditLog))
	}
	for list, entries := range map[string]int{"staged": 5, "published": 110} {
		if rows := s.lines("SELECT place FROM rd_block_entries e JOIN rd_block_lists l ON l.id = e.list WHERE l.name = '" + list + "'"); len(rows) != entries {
			s.Errorf("list %s has %d entries, want %d", list, len(rows), entries)
		}
	}
}

func TestTheMigrationOfListsKeepsTheAuditLogWhole(t *testing.T) {
	for _, dialect := range sqltest.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			s := inVersion1(t, dialect)
			s.expectMigrated(s.wholeAuditLog())
			// Version 1 reads this before it reads or writes any entry.
			if _, err := s.SQL.ExecContext(t.Context(), "SELECT batch_revision FROM rd_block_lists"); err == nil {
				t.Error("a running process of version 1 can go on")
			}
		})
	}
}

func TestMySQLsMigrationOfListsMayStopAtAnyStatement(t *testing.T) {
	t.Parallel()
	s := inVersion1(t, sqlx.MySQL)
	auditLog := s.wholeAuditLog()
	s.stopAtEachStatement("block", must(blocklist.Migrations("mysql", "rd")))
	s.expectMigrated(auditLog)
}

// stopAtEachStatement takes a schema to version 2. The other databases migrate in one transaction. MySQL commits
// each statement of DDL, so here each is run, and then run again by a process that did not find its record.
func (s *site) stopAtEachStatement(name, migrations string) {
	t := s.T
	_, script, _ := strings.Cut(migrations, "-- Version 2\n")
	script, _, _ = strings.Cut(script, "INSERT INTO rd_"+name+"_migrations")
	statements := strings.Split(strings.TrimSuffix(script, ";\n\n"), ";\n")
	for i, statement := range statements {
		if verb := strings.Fields(statement)[0]; verb == "ALTER" || verb == "CREATE" || verb == "DROP" {
			must(s.SQL.ExecContext(t.Context(), statement))
		}
		// This process gets through the statement, and fails at the next.
		upTo := slices.Concat(statements[:i+1], slices.Repeat([]string{"SELECT too_far"}, len(statements)-i-1))
		schema := sqlx.Schema{Name: name, Migrations: []string{"", strings.Join(upTo, ";\n")}}
		_, err := sqlx.New(s.SQL, "rd", schema, true).Dialect(t.Context())
		if last := i == len(statements)-1; last != (err == nil) || !last && !strings.Contains(fmt.Sprint(err), "too_far") {
			t.Fatalf("after %.60q: %v", statement, err)
		}
	}
}
