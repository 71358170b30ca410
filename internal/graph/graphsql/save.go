package graphsql

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Save visits the edges that each user has made, the last kind first, and returns the users
// who are being removed, all as they were at one instant.
func (g *Graph) Save(ctx context.Context, visit func(follow.Kind, follow.User, follow.List) error) (removing []string, err error) {
	err = g.db.Snapshot(ctx, func(tx *sqlx.Tx) error {
		err := g.checkLive(ctx, tx)
		if err == nil {
			removing, err = sqlx.Column[string](ctx, tx, "SELECT id FROM {erasures} WHERE graph = ? ORDER BY id", g.id)
		}
		for kind := follow.Kinds; kind > 0 && err == nil; kind-- {
			err = g.eachList(ctx, tx, kind-1, visit)
		}
		return err
	})
	return removing, err
}

func (g *Graph) eachList(ctx context.Context, tx *sqlx.Tx, kind follow.Kind, visit func(follow.Kind, follow.User, follow.List) error) error {
	var maker follow.User
	var records []string
	flush := func() error {
		if len(records) == 0 {
			return nil
		}
		list := listOf(records)
		records = records[:0]
		return visit(kind, maker, list)
	}
	t := tableOf(kind)
	query := "SELECT " + t.source + ", " + t.target + ", since FROM " + t.name + " WHERE graph = ?" + t.kind + " ORDER BY " + t.source
	err := tx.Query(ctx, query, []any{g.id}, func(scan scanner) error {
		e, err := scanEdge(scan, kind)
		if err == nil && e.Follower != maker {
			err = flush()
		}
		maker, records = e.Follower, append(records, string(follow.NewRecord(e.Since, e.Followee)))
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
