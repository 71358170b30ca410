package cli

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
)

func (a *app) defaultDatabase() string { return filepath.Join(a.settings.data, "redoubt.sqlite") }

// describeAuthority says where the database is, unless the user has.
func (a *app) describeAuthority(authority string, inSQL bool) string {
	if inSQL && a.settings.sql == "" {
		return authority + ", in " + a.defaultDatabase()
	}
	return authority
}

// openSQL returns a pool of --sql, or else of the SQLite file in --data. It returns
// nil rather than start that file, unless it is needed.
func (a *app) openSQL(needed bool) (*sql.DB, error) {
	if a.settings.sql == "" && !needed {
		if _, err := os.Stat(a.defaultDatabase()); err != nil {
			return nil, nil //nolint:nilerr // Lists and graphs in Redis alone must work without the file.
		}
	}
	db, err := sqlurl.Open(cmp.Or(a.settings.sql, "sqlite:"+a.defaultDatabase()))
	if err != nil {
		return nil, fmt.Errorf("--sql: %w", err)
	}
	return db, nil
}

// dialectOf does not connect.
func dialectOf(db *sql.DB) sqlx.Dialect {
	switch db.Driver().(type) {
	case *mysql.MySQLDriver:
		return sqlx.MySQL
	case *stdlib.Driver:
		return sqlx.Postgres
	default:
		return sqlx.SQLite
	}
}

// migrations is what sql migrations prints.
type migrations struct {
	Dialect string `json:"dialect"`
	SQL     string `json:"sql"`
}

func (a *app) sqlCommand() *cobra.Command {
	const examples = `
redoubt sql migrations --dialect postgres > redoubt.sql`
	cmd := command("migrations", "Print the SQL that creates Redoubt's tables", examples, cobra.NoArgs)
	cmd.Long = cmd.Short + `.

Commands run it themselves when they first need the tables. With --no-migrate they
leave that to an administrator. The tables' names follow --prefix.`
	dialect := cmd.Flags().String("dialect", "", "`name` of the dialect: sqlite, mysql or postgres (default: that of --sql)")
	cmd.RunE = func(*cobra.Command, []string) error {
		result := migrations{Dialect: strings.ToLower(*dialect)}
		if result.Dialect == "" {
			db, err := a.openSQL(true)
			if err != nil {
				return err
			}
			defer db.Close()
			result.Dialect = string(dialectOf(db))
		}
		lists, listsErr := blocklist.Migrations(result.Dialect, a.settings.prefix)
		graphs, graphsErr := graph.Migrations(result.Dialect, a.settings.prefix)
		if err := cmp.Or(listsErr, graphsErr); err != nil {
			return err
		}
		result.SQL = lists + "\n" + graphs
		return show(a, result, nil, func() { fmt.Fprint(a.out, result.SQL) })
	}
	return group("sql", "Look after the SQL database", examples, cmd)
}
