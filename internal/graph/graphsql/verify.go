package graphsql

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Verify makes positions and counts agree with the edges' own columns, which they do
// unless another program has changed rows. It leaves updates for what it corrects.
func (g *Graph) Verify(ctx context.Context) (found follow.Findings, err error) {
	counted := map[follow.User]follow.Counts{}
	count := func(u follow.User, side follow.Side) {
		counts := counted[u]
		counts[side]++
		counted[u] = counts
	}
	err = g.eachRow(ctx, func(r row) error {
		found.Edges[follow.KindFollow]++
		count(r.Follower, follow.Following)
		count(r.Followee, follow.Followers)
		if at := g.positions(r.Edge); !bytes.Equal(at[0], r.positions[0]) || !bytes.Equal(at[1], r.positions[1]) {
			found.Halves++
			return g.reposition(ctx, r.Edge)
		}
		return nil
	})
	found.Users = int64(len(counted))
	var suspects []follow.User
	for after, seen := "", rowsPerPage; seen == rowsPerPage && err == nil; {
		seen = 0
		err = g.eachAccount(ctx, "graph = ? AND id > ? ORDER BY id LIMIT ?", []any{g.id, after, rowsPerPage}, func(u follow.User, a Account) {
			after, seen = u.String(), seen+1
			if a.Counts != counted[u] {
				suspects = append(suspects, u)
			}
			delete(counted, u)
		})
	}
	// Most suspects have only been written to meanwhile, so each is counted again under its lock.
	for _, u := range slices.AppendSeq(suspects, maps.Keys(counted)) {
		if err != nil {
			break
		}
		var wrong int64
		wrong, err = g.recount(ctx, u)
		found.Counts += wrong
	}
	return found, err
}

// correct runs fix under some users' locks, and has the copies of those it marks loaded anew.
func (g *Graph) correct(ctx context.Context, users []follow.User, fix func(*transaction) error) error {
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		t, err := g.lock(ctx, tx, users)
		if err == nil {
			err = fix(t)
		}
		if err != nil {
			return err
		}
		for _, a := range t.accounts {
			if a.changed {
				a.version++
			}
		}
		t.summarize()
		return t.saveUsers(ctx)
	})
}

func (g *Graph) reposition(ctx context.Context, e follow.Edge) error {
	return g.correct(ctx, []follow.User{e.Follower, e.Followee}, func(t *transaction) error {
		t.accounts[e.Follower].changed, t.accounts[e.Followee].changed = true, true
		at := g.positions(e)
		_, err := t.tx.Exec(ctx, "UPDATE {edges} SET following_position = ?, followers_position = ? WHERE graph = ? AND follower = ? AND followee = ? AND since = ?",
			at[follow.Following], at[follow.Followers], g.id, e.Follower.String(), e.Followee.String(), int64(e.Since))
		return err
	})
}

// recount returns how many of a user's counts were wrong.
func (g *Graph) recount(ctx context.Context, u follow.User) (wrong int64, err error) {
	err = g.correct(ctx, []follow.User{u}, func(t *transaction) error {
		a := t.accounts[u]
		wrong = 0
		for side := range a.counts {
			condition, args := g.within(u, follow.Side(side), follow.Newest)
			counts, err := sqlx.Column[int](ctx, t.tx, "SELECT COUNT(*) FROM {edges} WHERE "+condition, args...)
			if err != nil {
				return err
			} else if counts[0] != a.counts[side] {
				a.counts[side], a.changed, wrong = counts[0], true, wrong+1
			}
		}
		return nil
	})
	return wrong, err
}
