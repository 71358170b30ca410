package graphsql

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// table is where the edges of a kind are. Follows are nearly all of a graph, so they have a leaner one to themselves.
type table struct {
	name, source, target string
	// positions are the columns that order each side.
	positions [2]string
	// kind is a condition to add, which leaves only the kind's rows.
	kind string
}

func tableOf(kind follow.Kind) table {
	if kind == follow.KindFollow {
		return table{"{edges}", "follower", "followee", [2]string{"unused", "followers_position"}, ""}
	}
	return table{"{ties}", "source", "target", [2]string{"source_position", "target_position"}, " AND kind = '" + kind.String() + "'"}
}

// link is an edge without its time.
type link struct {
	from, to follow.User
	kind     follow.Kind
}

func linkOf(e follow.Edge) link { return link{e.Follower, e.Followee, e.Kind} }

func (l link) at(since follow.Seconds) follow.Edge {
	return follow.Edge{Follower: l.from, Followee: l.to, Since: since, Kind: l.kind}
}

const graphBytes, timeBytes = 8, 4

// position returns where a record of one of a user's lists is in that side's index.
func (g *Graph) position(kind follow.Kind, u follow.User, r follow.Record) []byte {
	at := binary.BigEndian.AppendUint64(make([]byte, 0, graphBytes+1+len(u)+len(r)), uint64(g.id))
	if kind != follow.KindFollow {
		at = append(at, byte(kind))
	}
	return append(append(at, u...), r...)
}

// positions returns an edge's, by side.
func (g *Graph) positions(e follow.Edge) (at [2][]byte) {
	at[follow.Following], at[follow.Followers] = []byte{}, g.position(e.Kind, e.Followee, follow.NewRecord(e.Since, e.Follower))
	if e.Kind != follow.KindFollow {
		at[follow.Following] = g.position(e.Kind, e.Follower, follow.NewRecord(e.Since, e.Followee))
	}
	return at
}

// span is the records of one side of a user that are older than one.
type span struct {
	// from is a table and a condition, with its args. column holds the rows' positions, and order puts the newest first.
	from, column, order string
	args                []any
	// record reads one of those positions.
	record func(position []byte) (string, error)
}

func (g *Graph) span(kind follow.Kind, u follow.User, side follow.Side, before follow.Record) span {
	t, start := tableOf(kind), g.position(kind, u, "")
	if kind == follow.KindFollow && side == follow.Following {
		return g.spanOfFollowees(u, before)
	}
	column := t.positions[side]
	return span{
		from: t.name + " WHERE " + column + " > ? AND " + column + " < ?", column: column, order: column + " DESC",
		args:   []any{start, g.position(kind, u, before)},
		record: func(at []byte) (string, error) { return checkRecord(u, string(at[min(len(start), len(at)):])) },
	}
}

// spanOfFollowees has no index of its own, so the database sorts the user's rows. Those of one
// second go by their positions among followers, which start with the followee.
func (g *Graph) spanOfFollowees(u follow.User, before follow.Record) span {
	since := int64(before.Time())
	return span{
		from:   "{edges} WHERE graph = ? AND follower = ? AND (since < ? OR since = ? AND followers_position < ?)",
		column: "followers_position", order: "since DESC, followers_position DESC",
		args: []any{g.id, u.String(), since, since, g.position(follow.KindFollow, before.User(), "")},
		record: func(at []byte) (string, error) {
			end := len(at) - len(u) - timeBytes
			if end < graphBytes {
				return checkRecord(u, "")
			}
			return checkRecord(u, string(at[end:end+timeBytes])+string(at[graphBytes:end]))
		},
	}
}

func checkRecord(u follow.User, r string) (string, error) {
	if n, valid := follow.List(r).Count(); n != 1 || !valid {
		return "", fault.Damagedf("another program has changed an edge of user %s in SQL; run graph verify", u)
	}
	return r, nil
}

func parseUser(id string) (follow.User, error) {
	u, err := follow.ParseUser(id)
	if err != nil {
		return "", fault.Damagedf("another program has written a row of a graph with the id %.80q; delete it", id)
	}
	return u, nil
}

// scanEdge reads a source, a target and a time, and then any more columns.
func scanEdge(scan scanner, kind follow.Kind, more ...any) (e follow.Edge, err error) {
	var source, target string
	var since int64
	if err := scan(append([]any{&source, &target, &since}, more...)...); err != nil {
		return e, err
	} else if since != int64(follow.Seconds(since)) {
		return e, fault.Damagedf("another program has given an edge of user %.80q the time %d in SQL; make that Unix seconds", source, since)
	}
	e.Kind, e.Since = kind, follow.Seconds(since)
	e.Follower, err = parseUser(source)
	if err == nil {
		e.Followee, err = parseUser(target)
	}
	return e, err
}

// find visits those of some links that are edges, in a query for each table.
func (g *Graph) find(ctx context.Context, db sqlx.Runner, links []link, newest bool, visit func(follow.Edge)) error {
	var follows, ties []any
	for _, l := range links {
		if l.kind == follow.KindFollow {
			follows = append(follows, l.from.String(), l.to.String())
		} else {
			ties = append(ties, l.from.String(), l.to.String(), l.kind.String())
		}
	}
	row := func(scan scanner) error {
		var kind string
		e, err := scanEdge(scan, follow.KindFollow, &kind)
		if err != nil {
			return err
		}
		for e.Kind.String() != kind { // It is one that was asked for.
			e.Kind++
		}
		visit(e)
		return nil
	}
	probe := sqlx.Probe{Select: "source, target, since, kind", From: "{ties}", Where: g.ours + " AND source = ? AND target = ? AND kind = ?", Newest: newest}
	if err := db.Probe(ctx, probe, ties, row); err != nil {
		return err
	}
	probe = sqlx.Probe{Select: "follower, followee, since, 'follow'", From: "{edges}", Where: g.ours + " AND follower = ? AND followee = ?", Newest: newest}
	return db.Probe(ctx, probe, follows, row)
}

// deleteEdges takes edges that exist.
func (t *transaction) deleteEdges(ctx context.Context, edges []follow.Edge) error {
	var follows, ties []any
	for _, e := range edges {
		if source, target := t.accounts[e.Follower].id, t.accounts[e.Followee].id; e.Kind == follow.KindFollow {
			follows = append(follows, source, target)
		} else {
			ties = append(ties, source, target, e.Kind.String())
		}
	}
	if err := t.deleteKeys(ctx, t.tx, "{edges}", follows, "follower", "followee"); err != nil {
		return err
	}
	return t.deleteKeys(ctx, t.tx, "{ties}", ties, "source", "target", "kind")
}

// insertEdges takes edges that do not exist, and stores them in the order of an index.
func (t *transaction) insertEdges(ctx context.Context, edges []follow.Edge) error {
	type sortable struct {
		source, target *account
		*follow.Edge
	}
	sorted := make([]sortable, len(edges))
	for i, e := range edges {
		sorted[i] = sortable{t.accounts[e.Follower], t.accounts[e.Followee], &edges[i]}
	}
	order := func(a, b sortable) int { return cmp.Or(a.source.rank-b.source.rank, a.target.rank-b.target.rank) }
	if t.tx.Dialect() == sqlx.SQLite {
		// A load has a narrow range of sources, whose pages stay at hand in any order. Its targets are all over their index.
		order = func(a, b sortable) int { return cmp.Or(a.target.rank-b.target.rank, cmp.Compare(a.Since, b.Since)) }
	}
	slices.SortFunc(sorted, order)
	var rows [2][]any
	graph := any(t.id)
	for _, e := range sorted {
		at := t.positions(*e.Edge)
		if e.Kind == follow.KindFollow {
			rows[0] = append(rows[0], graph, e.source.id, e.target.id, int64(e.Since), at[follow.Following], at[follow.Followers])
		} else {
			rows[1] = append(rows[1], graph, e.source.id, e.target.id, int64(e.Since), at[follow.Following], at[follow.Followers], e.Kind.String())
		}
	}
	err := t.tx.Insert(ctx, "INSERT INTO {edges} (graph, follower, followee, since, unused, followers_position)", 6, rows[0])
	if err == nil {
		err = t.tx.Insert(ctx, "INSERT INTO {ties} (graph, source, target, since, source_position, target_position, kind)", 7, rows[1])
	}
	if sqlx.IsDuplicate(err) {
		return ErrCountsDiffer // They said that there was no such edge to look for.
	}
	return err
}

// row is an edge as it is stored.
type row struct {
	follow.Edge
	positions [2][]byte
}

// rowsPerPage is how many rows a long read holds a connection for.
const rowsPerPage = 5000

// eachPage visits every edge, by kind and then by follower.
func (g *Graph) eachPage(ctx context.Context, visit func([]row) error) error {
	for kind := range follow.Kinds {
		if err := g.eachPageOf(ctx, kind, visit); err != nil {
			return err
		}
	}
	return g.checkLive(ctx, g.db) // A dropped graph must not pass for a small one.
}

func (g *Graph) eachPageOf(ctx context.Context, kind follow.Kind, visit func([]row) error) error {
	t := tableOf(kind)
	head := "SELECT " + t.source + ", " + t.target + ", since, " + strings.Join(t.positions[:], ", ") + " FROM " + t.name + " WHERE graph = ? AND "
	tail := t.kind + " ORDER BY " + t.source + ", " + t.target + " LIMIT ?"
	// One condition for both cases would not be a range to every database.
	laterSources, restOfSource := t.source+" > ?", t.source+" = ? AND "+t.target+" > ?"
	for condition, args := laterSources, []any{g.id, ""}; ; {
		var rows []row
		err := g.db.Query(ctx, head+condition+tail, append(args, rowsPerPage), func(scan scanner) (err error) {
			var r row
			r.Edge, err = scanEdge(scan, kind, &r.positions[follow.Following], &r.positions[follow.Followers])
			rows = append(rows, r)
			return err
		})
		if err == nil {
			err = visit(rows)
		}
		switch {
		case err != nil:
			return err
		case len(rows) == rowsPerPage:
			last := rows[len(rows)-1]
			condition, args = restOfSource, []any{g.id, last.Follower.String(), last.Followee.String()}
		case condition == restOfSource:
			condition, args = laterSources, args[:2]
		default:
			return nil
		}
	}
}

// Edges visits the edges of every kind.
func (g *Graph) Edges(ctx context.Context, visit func(follow.Edge) error) error {
	return g.eachPage(ctx, func(rows []row) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = visit(rows[i].Edge)
		}
		return err
	})
}
