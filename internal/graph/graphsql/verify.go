package graphsql

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Verify makes positions and counts agree with the edges' own columns, and ends the edges that
// the rules forbid. Only another program can have left any such thing. It leaves notices for what it corrects.
func (g *Graph) Verify(ctx context.Context) (follow.Findings, error) {
	v := verification{Graph: g, counted: map[follow.User][follow.Kinds][2]int32{}}
	err := g.eachPage(ctx, func(rows []row) error { return v.checkEdges(ctx, rows) })
	v.found.Users = int64(len(v.counted))
	if err == nil {
		err = v.checkCounts(ctx)
	}
	// This goes last, since it takes its edges off counts that are right.
	for i := 0; i < len(v.clashing) && err == nil; i++ {
		err = v.endForbidden(ctx, v.clashing[i])
	}
	return v.found, err
}

type verification struct {
	*Graph
	found   follow.Findings
	counted map[follow.User][follow.Kinds][2]int32
	// clashing has edges that were seen beside one that rules them out.
	clashing []follow.Edge
}

func (v *verification) count(u follow.User, kind follow.Kind, side follow.Side) {
	counts := v.counted[u]
	counts[kind][side]++
	v.counted[u] = counts
}

func (v *verification) checkEdges(ctx context.Context, rows []row) error {
	var forbidden []link
	for _, r := range rows {
		v.found.Edges[r.Kind]++
		v.count(r.Follower, r.Kind, follow.Following)
		if r.Kind != follow.KindPrivate {
			v.count(r.Followee, r.Kind, follow.Followers)
		}
		forbidden = append(forbidden, ruledOutBy(linkOf(r.Edge))...)
		at := v.positions(r.Edge)
		if bytes.Equal(at[follow.Followers], r.positions[follow.Followers]) && (r.Kind == follow.KindFollow || bytes.Equal(at[follow.Following], r.positions[follow.Following])) {
			continue
		}
		v.found.Halves++
		if err := v.reposition(ctx, r.Edge); err != nil {
			return err
		}
	}
	return v.find(ctx, v.db, forbidden, false, func(e follow.Edge) { v.clashing = append(v.clashing, e) })
}

// ruledOutBy returns the links that cannot be edges while one is.
func ruledOutBy(l link) []link {
	switch l.kind {
	case follow.KindBlock:
		return []link{{l.from, l.to, follow.KindFollow}, {l.to, l.from, follow.KindFollow}, {l.from, l.to, follow.KindRequest}, {l.to, l.from, follow.KindRequest}}
	case follow.KindRequest:
		return []link{{l.from, l.to, follow.KindFollow}}
	}
	return nil
}

func (v *verification) checkCounts(ctx context.Context) error {
	var suspects []follow.User
	err := v.eachAccount(ctx, func(page map[follow.User]Account) error {
		for u, a := range page {
			same := func(stored follow.Counts, counted [2]int32) bool {
				return stored == follow.Counts{int(counted[0]), int(counted[1])}
			}
			if counted := v.counted[u]; !slices.EqualFunc(a.Counts[:], counted[:], same) {
				suspects = append(suspects, u)
			}
			delete(v.counted, u)
		}
		return nil
	})
	// Most suspects have only been written to meanwhile, so each is counted again under its lock.
	suspects = slices.AppendSeq(suspects, maps.Keys(v.counted))
	for i := 0; i < len(suspects) && err == nil; i++ {
		err = v.recount(ctx, suspects[i])
	}
	return err
}

func (v *verification) reposition(ctx context.Context, e follow.Edge) error {
	return v.locked(ctx, []follow.User{e.Follower, e.Followee}, func(t *transaction) error {
		table, at := tableOf(e.Kind), v.positions(e)
		moved, err := t.tx.Exec(ctx, "UPDATE "+table.name+" SET "+table.positions[follow.Following]+" = ?, "+table.positions[follow.Followers]+" = ?"+
			" WHERE graph = ? AND "+table.source+" = ? AND "+table.target+" = ? AND since = ?"+table.kind,
			at[follow.Following], at[follow.Followers], v.id, e.Follower.String(), e.Followee.String(), int64(e.Since))
		for _, a := range t.accounts {
			a.Version, a.changed = a.Version+1, moved > 0
		}
		return err
	})
}

func (v *verification) recount(ctx context.Context, u follow.User) error {
	var wrong int64
	err := v.locked(ctx, []follow.User{u}, func(t *transaction) error {
		a := t.accounts[u]
		wrong = 0
		for i := range countColumns {
			kind, side := follow.Kind(i/2), follow.Side(i%2)
			s := v.span(kind, u, side, follow.Newest)
			counts, err := sqlx.Column[int](ctx, t.tx, "SELECT COUNT(*) FROM "+s.from, s.args...)
			if err != nil {
				return err
			} else if counts[0] != a.Counts[kind][side] {
				t.setCount(a, kind, side, counts[0])
				wrong++
			}
		}
		return nil
	})
	v.found.Counts += wrong
	return err
}

// endForbidden looks again at two users, under their locks. A block ends their follows and requests, and a follow its request.
func (v *verification) endForbidden(ctx context.Context, e follow.Edge) error {
	a, b := e.Follower, e.Followee
	var ended []follow.Kind
	err := v.locked(ctx, []follow.User{a, b}, func(t *transaction) error {
		ended = ended[:0]
		blocks := []link{{a, b, follow.KindBlock}, {b, a, follow.KindBlock}}
		links := ruledOutBy(blocks[0])
		if err := t.load(ctx, slices.Concat(blocks, links)); err != nil {
			return err
		}
		blocked := t.edges[blocks[0]].is.Exists || t.edges[blocks[1]].is.Exists
		for _, l := range links {
			followed := l.kind == follow.KindRequest && t.edges[link{l.from, l.to, follow.KindFollow}].is.Exists
			if tie := t.edges[l].is; tie.Exists && (blocked || followed) {
				t.edit(follow.Edit{Edge: l.at(tie.Since)})
				ended = append(ended, l.kind)
			}
		}
		return nil
	})
	for _, kind := range ended {
		v.found.Forbidden++
		v.found.Edges[kind]--
	}
	return err
}
