package graphsql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Account is a user's row. The zero Account is that of a user who has none.
type Account struct {
	Version int64
	// Counts has no second side for KindPrivate.
	Counts [follow.Kinds]follow.Counts
}

// countColumns are in the order of Account.Counts.
var countColumns = []string{"following", "followers", "requesting", "requesters", "blocking", "blockers", "muting", "muters", "private"}

var accountColumns = "id, version, " + strings.Join(countColumns, ", ")

// Empty reports whether the user has no edge of any kind.
func (a Account) Empty() bool { return a.Counts == [follow.Kinds]follow.Counts{} }

// accountReader returns what reads rows of accountColumns, and any more columns, and visits them.
func accountReader(visit func(follow.User, Account), more ...any) func(scanner) error {
	var id string
	var version int64
	counts := make([]int64, len(countColumns))
	fields := []any{&id, &version}
	for i := range counts {
		fields = append(fields, &counts[i])
	}
	fields = append(fields, more...)
	return func(scan scanner) error {
		if err := scan(fields...); err != nil {
			return err
		}
		a := Account{Version: version}
		for i, n := range counts {
			a.Counts[i/2][i%2] = int(n)
		}
		u, err := parseUser(id)
		if err == nil {
			visit(u, a)
		}
		return err
	}
}

// Accounts returns the rows that some users have.
func (g *Graph) Accounts(ctx context.Context, users []follow.User) (map[follow.User]Account, error) {
	ids := make([]any, len(users))
	for i, u := range users {
		ids[i] = u.String()
	}
	accounts := make(map[follow.User]Account, len(users))
	probe := sqlx.Probe{Select: accountColumns + ", " + g.erasedVersion(), From: "{users}", Where: g.ours + " AND id = ?"}
	var live sql.NullInt64
	err := g.db.Probe(ctx, probe, ids, accountReader(func(u follow.User, a Account) { accounts[u] = a }, &live))
	if err == nil && !live.Valid && len(users) > 0 {
		err = g.checkLive(ctx, g.db)
	}
	return accounts, err
}

// eachAccount visits all the rows, a page at a time.
func (g *Graph) eachAccount(ctx context.Context, visit func(map[follow.User]Account) error) error {
	for after := ""; ; {
		page := map[follow.User]Account{}
		err := g.db.Query(ctx, "SELECT "+accountColumns+" FROM {users} WHERE graph = ? AND id > ? ORDER BY id LIMIT ?", []any{g.id, after, rowsPerPage},
			accountReader(func(u follow.User, a Account) { page[u], after = a, u.String() }))
		last := len(page) < rowsPerPage
		if err == nil {
			err = visit(page)
		}
		if err != nil || last {
			return err
		}
	}
}

// account is a row that a transaction has locked.
type account struct {
	Account
	user follow.User
	id   string
	// rank is its place in the order of ids.
	rank int
	// stored is the version that the row had, or zero if there was none before the lock.
	stored  int64
	changed bool
}

// setCount takes an account to its next version.
func (t *transaction) setCount(a *account, kind follow.Kind, side follow.Side, n int) {
	a.Counts[kind][side], a.Version, a.changed = n, a.Version+1, true
	t.tiesChanged = t.tiesChanged || kind != follow.KindFollow
}

var errErasedMeanwhile = fault.TryAgainf("a user was removed after this transaction began; roll it back, and try again")

// lock reads users' rows, which nobody else can then change or make.
func (t *transaction) lock(ctx context.Context, users []follow.User) error {
	t.accounts = make(map[follow.User]*account, len(users)/2)
	for _, u := range users {
		if t.accounts[u] == nil {
			t.accounts[u] = &account{user: u, id: u.String()}
			t.sorted = append(t.sorted, t.accounts[u])
		}
	}
	slices.SortFunc(t.sorted, func(a, b *account) int { return cmp.Compare(a.id, b.id) })
	ids := make([]any, len(t.sorted))
	for i, a := range t.sorted {
		a.rank, ids[i] = i, a.id
	}
	if err := t.takeLocks(ctx, ids); err != nil {
		return err
	}

	var erased sql.NullInt64
	found := 0
	probe := sqlx.Probe{Select: accountColumns + ", " + t.erasedVersion() + ", " + t.openImports(), From: "{users}", Where: t.ours + " AND id = ?", Newest: t.joined}
	err := t.tx.Probe(ctx, probe, ids, accountReader(func(u follow.User, a Account) {
		t.accounts[u].Account, t.accounts[u].stored = a, a.Version
		found++
	}, &erased, &t.imports))
	switch {
	case err != nil:
		return err
	case found > len(ids):
		return errErasedMeanwhile // PostgreSQL shows the caller's snapshot both the old row and the new.
	case t.restoring:
		return nil
	}
	return t.startVersions(ctx, erased)
}

// takeLocks locks the rows of some ids in that order, making those that are missing.
func (t *transaction) takeLocks(ctx context.Context, ids []any) error {
	clause := " ON DUPLICATE KEY UPDATE graph = graph"
	switch t.tx.Dialect() {
	case sqlx.SQLite:
		_, err := t.tx.Exec(ctx, "DELETE FROM {users} WHERE 0") // Any write takes the database's one lock.
		return err
	case sqlx.Postgres:
		clause = " ON CONFLICT (graph, id) DO UPDATE SET version = 0 WHERE false" // It locks the row, and writes nothing.
	}
	rows := make([]any, 0, 5*len(ids))
	graph, zero := any(t.id), any(int64(0))
	for _, id := range ids {
		rows = append(rows, graph, id, zero, zero, zero)
	}
	return t.tx.Upsert(ctx, "INSERT INTO {users} (graph, id, version, following, followers)", 5, rows, clause)
}

// startVersions gives the new rows a version that their ids have not had, should those have been erased.
// erased is the graph's, if that came with a row. It fails with follow.ErrGone if the graph has been dropped.
func (t *transaction) startVersions(ctx context.Context, erased sql.NullInt64) error {
	isNew := func(a *account) bool { return a.stored == 0 }
	// The caller's snapshot may be older than an erasure. Under a lock, MySQL reads past it and PostgreSQL fails.
	locking := map[sqlx.Dialect]string{sqlx.MySQL: " LOCK IN SHARE MODE", sqlx.Postgres: " FOR SHARE"}[t.tx.Dialect()]
	if !erased.Valid || t.joined && slices.ContainsFunc(t.sorted, isNew) {
		erased.Valid = false
		err := t.tx.Query(ctx, "SELECT erased_version, "+t.openImports()+" FROM {graphs} WHERE id = ? AND live_name IS NOT NULL"+locking, []any{t.id},
			func(scan scanner) error { return scan(&erased, &t.imports) })
		if !erased.Valid {
			return cmp.Or(err, follow.ErrGone)
		}
	}
	for _, a := range t.sorted {
		if isNew(a) {
			a.Version = erased.Int64
		}
	}
	return nil
}

// saveUsers writes the accounts that changed, and takes back the rows that were made only to be locked.
func (t *transaction) saveUsers(ctx context.Context) error {
	counted := countColumns[:2]
	if t.tiesChanged {
		counted = countColumns
	}
	columns := append([]string{"graph", "id", "version"}, counted...)
	var changed, unused []any
	graph := any(t.id)
	for _, a := range t.sorted {
		if a.changed {
			changed = append(changed, graph, a.id, a.Version)
			for i := range counted {
				changed = append(changed, int64(a.Counts[i/2][i%2]))
			}
		} else if a.stored == 0 {
			unused = append(unused, a.id)
		}
	}
	if err := upsert(ctx, t.tx, "{users}", columns, changed); err != nil {
		return err
	}
	return t.deleteKeys(ctx, t.tx, "{users}", unused, "id")
}

// upsert adds or overwrites rows whose first two columns are their key, a graph and an id.
func upsert(ctx context.Context, tx *sqlx.Tx, table string, columns []string, values []any) error {
	clause, assignment := " ON CONFLICT (graph, id) DO UPDATE SET ", "%s = excluded.%[1]s"
	if tx.Dialect() == sqlx.MySQL {
		clause, assignment = " ON DUPLICATE KEY UPDATE ", "%s = VALUES(%[1]s)"
	}
	assignments := make([]string, len(columns)-2)
	for i, column := range columns[2:] {
		assignments[i] = fmt.Sprintf(assignment, column)
	}
	return tx.Upsert(ctx, "INSERT INTO "+table+" ("+strings.Join(columns, ", ")+")", len(columns), values, clause+strings.Join(assignments, ", "))
}
