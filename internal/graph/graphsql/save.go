package graphsql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Save visits each user's followees, and returns the users who are being removed, all as
// they were at one instant.
func (g *Graph) Save(ctx context.Context, visit func(follow.User, follow.List) error) (removing []string, err error) {
	err = g.db.Snapshot(ctx, func(tx *sqlx.Tx) error {
		live, err := sqlx.Column[int64](ctx, tx, "SELECT id FROM {graphs} WHERE id = ? AND live_name IS NOT NULL", g.id)
		if len(live) == 0 {
			return cmp.Or(err, follow.ErrGone)
		}
		if removing, err = sqlx.Column[string](ctx, tx, "SELECT id FROM {removals} WHERE graph = ? ORDER BY id", g.id); err != nil {
			return err
		}
		return g.eachFollowing(ctx, tx, visit)
	})
	return removing, err
}

func (g *Graph) eachFollowing(ctx context.Context, tx *sqlx.Tx, visit func(follow.User, follow.List) error) error {
	var follower string
	var records []string
	flush := func() error {
		if len(records) == 0 {
			return nil
		}
		u, err := parseUser(follower)
		if err != nil {
			return err
		}
		slices.Sort(records)
		slices.Reverse(records)
		list := follow.List(strings.Join(records, ""))
		records = records[:0]
		return visit(u, list)
	}
	var from, to string
	var since follow.Seconds
	err := tx.Query(ctx, "SELECT follower, followee, since FROM {edges} WHERE graph = ? ORDER BY follower", []any{g.id}, func(scan scanner) error {
		err := scan(&from, &to, &since)
		if err == nil && from != follower {
			err = flush()
		}
		if err != nil {
			return err
		}
		followee, err := parseUser(to)
		follower, records = from, append(records, string(follow.NewRecord(since, followee)))
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
