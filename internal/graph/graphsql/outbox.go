package graphsql

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

const updateColumns = "id, version, following, followers, side, present, record"

func (t *transaction) enqueue(ctx context.Context) error {
	var rows []any
	for _, u := range t.Updates {
		present := int64(0)
		if u.Present {
			present = 1
		}
		rows = append(rows, t.id, u.User.String(), u.Version, u.Counts[follow.Following], u.Counts[follow.Followers], int64(u.Side), present, []byte(u.Record))
	}
	return t.tx.Insert(ctx, "INSERT INTO {updates} (graph, "+updateColumns+")", 8, rows)
}

func (g *Graph) updates(ctx context.Context, rest string, args ...any) (updates []follow.Update, err error) {
	err = g.db.Query(ctx, "SELECT "+updateColumns+" FROM {updates} WHERE graph = ? AND "+rest, append([]any{g.id}, args...), func(scan scanner) error {
		var u follow.Update
		var id string
		var record []byte
		err := scan(&id, &u.Version, &u.Counts[follow.Following], &u.Counts[follow.Followers], &u.Side, &u.Present, &record)
		u.Record = follow.Record(record)
		if err == nil {
			u.User, err = parseUser(id)
		}
		updates = append(updates, u)
		return err
	})
	return updates, err
}

// Waiting returns the start of the outbox, each user's in order, from one user's on.
func (g *Graph) Waiting(ctx context.Context, from string, most int) ([]follow.Update, error) {
	return g.updates(ctx, "id >= ? ORDER BY id, version LIMIT ?", from, most)
}

// Recent returns a user's last few updates up to a version, if the outbox still has them.
func (g *Graph) Recent(ctx context.Context, u follow.User, version int64) ([]follow.Update, error) {
	return g.updates(ctx, "id = ? AND version > ? AND version <= ? ORDER BY version", u.String(), version-follow.MaxBatch, version)
}

// Forget takes updates that have been published out of the outbox.
func (g *Graph) Forget(ctx context.Context, updates []follow.Update) error {
	if len(updates) == 0 {
		return nil
	}
	return g.write(ctx, len(updates), func(tx *sqlx.Tx) error {
		for some := range slices.Chunk(updates, rowsPerCondition) {
			var keys []any
			for _, u := range some {
				keys = append(keys, g.id, u.User.String(), u.Version)
			}
			if _, err := tx.Exec(ctx, "DELETE FROM {updates} WHERE "+anyOf(tx.Dialect(), len(some), "id", "version"), keys...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Backlog counts the outbox. It fails with follow.ErrGone for a graph that has been dropped.
func (g *Graph) Backlog(ctx context.Context) (int64, error) {
	counts, err := sqlx.Column[int64](ctx, g.db, "SELECT (SELECT COUNT(*) FROM {updates} WHERE graph = ?) FROM {graphs} WHERE id = ? AND live_name IS NOT NULL", g.id, g.id)
	if len(counts) == 0 {
		return 0, cmp.Or(err, follow.ErrGone)
	}
	return counts[0], err
}

// ForgetRequests drops some of those that are too old to be repeated, of any graph.
func (g *Graph) ForgetRequests(ctx context.Context) error {
	oldest, err := sqlx.Column[int64](ctx, g.db, "SELECT made FROM {requests} ORDER BY made LIMIT 1")
	if due := g.now() - int64(follow.RepeatWindow.Seconds()); len(oldest) > 0 && oldest[0] < due {
		_, err = g.db.Exec(ctx, "DELETE FROM {requests} WHERE made < ?", min(due, oldest[0]+60))
	}
	return err
}

// HoldRemoval notes that a user is being removed, and that this process sees to it for a term.
func (g *Graph) HoldRemoval(ctx context.Context, u follow.User, term time.Duration) error {
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		return upsert(ctx, tx, "{removals}", []string{"graph", "id", "held_until"}, []any{g.id, u.String(), g.now() + int64(term.Seconds())}, "held_until")
	})
}

// EndRemoval notes that nothing is left to do.
func (g *Graph) EndRemoval(ctx context.Context, u follow.User) error {
	_, err := g.db.Exec(ctx, "DELETE FROM {removals} WHERE graph = ? AND id = ?", g.id, u.String())
	return err
}

// Removals returns the users who are being removed, each with whether that has been abandoned.
func (g *Graph) Removals(ctx context.Context) (map[follow.User]bool, error) {
	removals := map[follow.User]bool{}
	return removals, g.db.Query(ctx, "SELECT id, held_until FROM {removals} WHERE graph = ?", []any{g.id}, func(scan scanner) error {
		id, until := "", int64(0)
		if err := scan(&id, &until); err != nil {
			return err
		}
		u, err := parseUser(id)
		removals[u] = until <= g.now()
		return err
	})
}
