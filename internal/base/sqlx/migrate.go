package sqlx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const migrateByHand = `print the migrations with "redoubt sql migrations", and have an administrator run them`

// longestMigration ends one that hangs, so that another can begin.
const longestMigration = 15 * time.Minute

// bringUpToDate only reads, unless the schema is behind.
func (db *DB) bringUpToDate(ctx context.Context, r *rewriter) error {
	var pending []step
	err := db.withMigrator(ctx, r.dialect, func(m *migrator) (err error) {
		pending, err = m.pending(ctx)
		return err
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	behind := fmt.Sprintf("the SQL tables %s* are at version %d of %d", db.prefix, pending[0].version-1, len(db.schema.Migrations))
	if !db.mayMigrate {
		return fault.Invalidf("%s, and migrating is turned off; %s", behind, migrateByHand)
	}
	err = db.migrate(ctx, r.dialect)
	if causeOf(err) == denied {
		return fault.Invalidf("%s, and this user may not migrate them (%w); %s", behind, err, migrateByHand)
	}
	return err
}

// migrate goes on after its caller has stopped waiting. A server's calls have short deadlines, and
// would otherwise begin a slow step again and again.
func (db *DB) migrate(ctx context.Context, dialect Dialect) error {
	ended := db.migrating.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestMigration)
		defer cancel()
		return nil, db.withMigrator(ctx, dialect, func(m *migrator) error { return m.run(ctx) })
	})
	select {
	case result := <-ended:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) withMigrator(ctx context.Context, dialect Dialect, do func(*migrator) error) error {
	create, steps, err := db.schema.render(fields{dialect, db.prefix})
	if err != nil {
		return err
	}
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(&migrator{db: db, dialect: dialect, conn: conn, create: create, steps: steps})
}

// migrator works on one connection, to which its lock belongs.
type migrator struct {
	db      *DB
	dialect Dialect
	conn    *sql.Conn
	create  string
	steps   []step
}

// pending returns the steps that have yet to run.
func (m *migrator) pending(ctx context.Context) ([]step, error) {
	var at progress
	err := m.conn.QueryRowContext(ctx, "SELECT version, statements_left FROM "+m.db.prefix+
		"migrations ORDER BY version DESC, statements_left LIMIT 1").Scan(&at.version, &at.left)
	if err != nil && !errors.Is(err, sql.ErrNoRows) && causeOf(err) != missingTable {
		return nil, err
	}
	if known := len(m.db.schema.Migrations); at.version > known {
		return nil, fault.Damagedf("the SQL tables %s* are at version %d, and this Redoubt knows only %d; upgrade it", m.db.prefix, at.version, known)
	}
	return slices.DeleteFunc(slices.Clone(m.steps), func(s step) bool { return !s.after(at) }), nil
}

// run migrates under a lock that ends with the connection, should the process die.
func (m *migrator) run(ctx context.Context) (err error) {
	defer func() { m.release(ctx, err != nil) }()
	if err := m.lock(ctx); err != nil {
		return err
	}
	if err := m.exec(ctx, m.create); err != nil {
		return err
	}
	pending, err := m.pending(ctx)
	if err != nil {
		return err
	}
	for i, step := range pending {
		// A statement that only changes rows commits together with its record.
		if m.dialect == MySQL {
			if err := m.exec(ctx, "COMMIT", "BEGIN"); err != nil {
				return err
			}
		}
		// MySQL commits at DDL, so a process may have died between this and its record.
		if err := m.exec(ctx, step.statement); err != nil && (i > 0 || !m.hadRun(step, err)) {
			return fmt.Errorf("migrate the SQL tables %s* to version %d: %w", m.db.prefix, step.version, err)
		}
		if err := m.exec(ctx, step.record(m.db.prefix)); err != nil {
			return err
		}
	}
	return m.exec(ctx, "COMMIT")
}

// hadRun reports whether a step's error is what MySQL gives for running it a second time.
func (m *migrator) hadRun(s step, err error) bool {
	renames := strings.Contains(s.statement, " RENAME ") || strings.Contains(s.statement, " CHANGE COLUMN ")
	return causeOf(err) == alreadyDone || m.dialect == MySQL && renames && causeOf(err) == missingTable
}

// lock waits for other migrators. Where DDL can be rolled back, it begins a transaction.
func (m *migrator) lock(ctx context.Context) error {
	switch m.dialect {
	case SQLite:
		return m.exec(ctx, "BEGIN IMMEDIATE")
	case Postgres:
		return m.exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED",
			fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", crc32.ChecksumIEEE([]byte(m.db.prefix))))
	default:
		var held sql.NullBool
		if err := m.conn.QueryRowContext(ctx, "SELECT GET_LOCK(?, 60)", m.db.prefix).Scan(&held); err != nil {
			return err
		}
		if !held.Bool {
			return fault.TryAgainf("another process is still migrating the SQL tables %s*; try again when it has finished", m.db.prefix)
		}
		return nil
	}
}

// release keeps a lock or an open transaction from going back to the pool.
func (m *migrator) release(ctx context.Context, failed bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	var statements []string
	if failed {
		statements = append(statements, "ROLLBACK")
	}
	if m.dialect == MySQL {
		statements = append(statements, "DO RELEASE_LOCK('"+m.db.prefix+"')")
	}
	if m.exec(ctx, statements...) != nil {
		_ = m.conn.Raw(func(any) error { return driver.ErrBadConn }) // Closes the connection.
	}
}

func (m *migrator) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := m.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
