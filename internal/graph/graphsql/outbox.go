package graphsql

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

const updateColumns = "id, version, following, followers, list, present, record"

// Notice is the part of the outbox that stands for many updates: some users' copies must be discarded.
type Notice struct {
	id    string
	Users []follow.User
}

// usersPerNotice is how many of the longest ids its column holds.
const usersPerNotice = 900

// enqueue writes what the copies must hear.
func (t *transaction) enqueue(ctx context.Context) error {
	var changed []*account
	t.Unchanged = map[follow.User]int64{}
	for _, a := range t.sorted {
		if a.changed {
			changed = append(changed, a)
		} else {
			t.Unchanged[a.user] = a.stored
		}
	}
	if t.large {
		return t.enqueueNotices(ctx, changed)
	}
	var rows []any
	for _, u := range t.Updates {
		present := int64(0)
		if u.Present {
			present = 1
		}
		rows = append(rows, t.id, u.User.String(), u.Version, u.Counts[follow.Following], u.Counts[follow.Followers], 2*int64(u.Kind)+int64(u.Side), present, []byte(u.Record))
	}
	return t.tx.Insert(ctx, "INSERT INTO {updates} (graph, "+updateColumns+")", 8, rows)
}

func (t *transaction) enqueueNotices(ctx context.Context, changed []*account) error {
	for some := range slices.Chunk(changed, usersPerNotice) {
		n, ids := Notice{rand.Text(), make([]follow.User, len(some))}, make([]string, len(some))
		for i, a := range some {
			n.Users[i], ids[i] = a.user, a.id
		}
		t.Notices = append(t.Notices, n)
		if _, err := t.tx.Exec(ctx, "INSERT INTO {notices} (graph, id, users) VALUES (?, ?, ?)", t.id, n.id, strings.Join(ids, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// EachNotice visits the notices in the outbox, some at a time.
func (g *Graph) EachNotice(ctx context.Context, visit func([]Notice) error) error {
	const page = 32
	for after := ""; ; {
		var notices []Notice
		err := g.db.Query(ctx, "SELECT id, users FROM {notices} WHERE graph = ? AND id > ? ORDER BY id LIMIT ?", []any{g.id, after, page}, func(scan scanner) error {
			var ids string
			if err := scan(&after, &ids); err != nil {
				return err
			}
			n := Notice{id: after}
			for id := range strings.SplitSeq(ids, "\n") {
				u, err := parseUser(id)
				if err != nil {
					return err
				}
				n.Users = append(n.Users, u)
			}
			notices = append(notices, n)
			return nil
		})
		if err == nil {
			err = visit(notices)
		}
		if err != nil || len(notices) < page {
			return err
		}
	}
}

func (g *Graph) updates(ctx context.Context, rest string, args ...any) (updates []follow.Update, err error) {
	err = g.db.Query(ctx, "SELECT "+updateColumns+" FROM {updates} WHERE graph = ? AND "+rest, append([]any{g.id}, args...), func(scan scanner) error {
		var u follow.Update
		var id string
		var list int
		var record []byte
		err := scan(&id, &u.Version, &u.Counts[follow.Following], &u.Counts[follow.Followers], &list, &u.Present, &record)
		u.Kind, u.Side, u.Record = follow.Kind(list/2), follow.Side(list%2), follow.Record(record)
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
	var keys []any
	for _, u := range updates {
		keys = append(keys, u.User.String(), u.Version)
	}
	return g.forget(ctx, "{updates}", keys, "id", "version")
}

// ForgetNotices is Forget for notices.
func (g *Graph) ForgetNotices(ctx context.Context, notices []Notice) error {
	var keys []any
	for _, n := range notices {
		keys = append(keys, n.id)
	}
	return g.forget(ctx, "{notices}", keys, "id")
}

func (g *Graph) forget(ctx context.Context, table string, keys []any, columns ...string) error {
	if len(keys) == 0 {
		return nil
	}
	return g.write(ctx, len(keys)/len(columns), func(tx *sqlx.Tx) error { return g.deleteKeys(ctx, tx, table, keys, columns...) })
}

// Backlog counts the outbox. It fails with follow.ErrGone for a graph that has been dropped.
func (g *Graph) Backlog(ctx context.Context) (int64, error) {
	counts, err := sqlx.Column[int64](ctx, g.db, "SELECT (SELECT COUNT(*) FROM {updates} WHERE graph = ?) + (SELECT COUNT(*) FROM {notices} WHERE graph = ?)"+
		" FROM {graphs} WHERE id = ? AND live_name IS NOT NULL", g.id, g.id, g.id)
	if len(counts) == 0 {
		return 0, cmp.Or(err, follow.ErrGone)
	}
	return counts[0], err
}

// ForgetReceipts drops some of those that are too old to be repeated, of any graph.
func (g *Graph) ForgetReceipts(ctx context.Context) error {
	oldest, err := sqlx.Column[int64](ctx, g.db, "SELECT made FROM {receipts} ORDER BY made LIMIT 1")
	if due := g.now() - int64(follow.RepeatWindow.Seconds()); len(oldest) > 0 && oldest[0] < due {
		_, err = g.db.Exec(ctx, "DELETE FROM {receipts} WHERE made < ?", min(due, oldest[0]+60))
	}
	return err
}
