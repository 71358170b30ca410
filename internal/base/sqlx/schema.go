package sqlx

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Schema is a store's tables.
type Schema struct {
	// Name, such as "block", is part of every table's name: at most 7 lower-case letters.
	Name string
	// Migrations are text/template sources, of which the first is version 1. A
	// released one never changes. Statements end with ";\n", lines that start with
	// "--" are comments, integers are BIGINT, and the fields are:
	//
	//	{{.Prefix}}     starts the name of each table and index; 30 characters may follow
	//	{{.Bytes 256}}  exact bytes, usable in a key, bound as []byte
	//	{{.Name 64}}    UTF-8 compared and ordered bytewise, usable in a key, bound as string
	//	{{.Text 512}}   other UTF-8
	//	{{.Table}}      the options of a table, which must have a primary key
	//	{{.MySQL}}      whether that is the dialect, for an {{if}}
	//
	// Only MySQL enforces the lengths. The table name "migrations" is taken. A migration
	// holds up every call that needs the tables, so it must not copy a large one.
	Migrations []string
}

// The version table counts statements, since MySQL may stop between any two.
const versionTable = `CREATE TABLE IF NOT EXISTS {{.Prefix}}migrations (
  version BIGINT NOT NULL,
  statements_left BIGINT NOT NULL,
  PRIMARY KEY (version, statements_left)
) {{.Table}}`

// progress is a row of the version table.
type progress struct{ version, left int }

func (p progress) after(q progress) bool {
	return p.version > q.version || p.version == q.version && p.left < q.left
}

func (p progress) record(prefix string) string {
	return fmt.Sprintf("INSERT INTO %smigrations (version, statements_left) VALUES (%d, %d)", prefix, p.version, p.left)
}

// step is a statement, and the progress made once it has run.
type step struct {
	progress
	statement string
}

// Script returns the migrations as SQL for an administrator to run. After it, the
// store needs only the rights to read and write rows. prefix is as for New.
func (s Schema) Script(d Dialect, prefix string) (string, error) {
	if d != SQLite && d != MySQL && d != Postgres {
		return "", fault.Invalidf("unknown SQL dialect %q; choose sqlite, mysql or postgres", d)
	}
	prefix = tablePrefix(prefix, s.Name)
	create, steps, err := s.render(fields{d, prefix})
	if err != nil {
		return "", err
	}
	var script strings.Builder
	fmt.Fprintf(&script, "-- Redoubt's %s tables for %s. To upgrade, run only the versions that\n-- %smigrations does not list.\n\n%s;\n", s.Name, d, prefix, create)
	version := 0
	for _, step := range steps {
		if step.version > version {
			version = step.version
			fmt.Fprintf(&script, "\n-- Version %d\n", version)
		}
		fmt.Fprintf(&script, "\n%s;\n", step.statement)
		if step.left == 0 {
			fmt.Fprintf(&script, "\n%s;\n", step.record(prefix))
		}
	}
	return script.String(), nil
}

// render returns the statement that creates the version table, and all the others.
func (s Schema) render(f fields) (create string, steps []step, err error) {
	for version, source := range append([]string{versionTable}, s.Migrations...) {
		statements, err := f.statements(source)
		if err != nil {
			return "", nil, fmt.Errorf("sqlx: migration %d of %s: %w", version, s.Name, err)
		}
		for i, statement := range statements {
			steps = append(steps, step{progress{version, len(statements) - 1 - i}, statement})
		}
	}
	return steps[0].statement, steps[1:], nil
}

// fields is what a migration's template sees.
type fields struct {
	dialect Dialect
	Prefix  string
}

var (
	commentLine  = regexp.MustCompile(`(?m)^[ \t]*--.*\n?`)
	statementEnd = regexp.MustCompile(`(?m);[ \t\r]*$`)
)

func (f fields) statements(source string) ([]string, error) {
	parsed, err := template.New("").Parse(commentLine.ReplaceAllString(source, ""))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := parsed.Execute(&text, f); err != nil {
		return nil, err
	}
	var statements []string
	for _, statement := range statementEnd.Split(text.String(), -1) {
		statement = strings.TrimSpace(statement)
		if statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements, nil
}

func (f fields) Bytes(n int) string { return f.pick("BLOB", fmt.Sprintf("VARBINARY(%d)", n), "BYTEA") }

// Name is binary on MySQL, where even utf8mb4_bin ignores trailing spaces.
func (f fields) Name(n int) string {
	return f.pick("TEXT", fmt.Sprintf("VARBINARY(%d)", n), `TEXT COLLATE "C"`)
}

func (f fields) Text(n int) string { return f.pick("TEXT", fmt.Sprintf("VARCHAR(%d)", n), "TEXT") }

func (f fields) Table() string {
	return f.pick("WITHOUT ROWID", "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin", "")
}

func (f fields) MySQL() bool { return f.dialect == MySQL }

func (f fields) pick(sqlite, mysql, postgres string) string {
	return map[Dialect]string{SQLite: sqlite, MySQL: mysql, Postgres: postgres}[f.dialect]
}

var (
	plainPrefix = regexp.MustCompile(`^[a-z][a-z0-9]{0,23}$`)
	notPlain    = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]`)
)

// tablePrefix returns at most 33 characters, of the 63 that PostgreSQL allows. A
// prefix that is not plain becomes a readable part of it, "_" and a 65-bit hash.
// SQLite keeps names that start with "sqlite_" for itself.
func tablePrefix(keyPrefix, schema string) string {
	if !plainPrefix.MatchString(keyPrefix) || keyPrefix == "sqlite" {
		readable := notPlain.ReplaceAllString(strings.ToLower(keyPrefix), "")
		if readable == "" || readable == "sqlite" {
			readable = "rd"
		}
		hash := sha256.Sum256([]byte(keyPrefix))
		keyPrefix = fmt.Sprintf("%.10s_%.13s", readable, strings.ToLower(base32.StdEncoding.EncodeToString(hash[:])))
	}
	return keyPrefix + "_" + schema + "_"
}
