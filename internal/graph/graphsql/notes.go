package graphsql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// An import must not undo what users have done since it began.
//
// Invariants:
//  1. A transaction notes each act of a user's for every open import, under the locks of both its users.
//     An import reads the notes of the users whom it has locked, so it misses none that bears on them.
//  2. A removal is noted before it last locks its user's row. So an import either finds the note, or
//     has committed by then, and the removal goes on.
//  3. An import's row goes before its notes do, and it looks for that row after it has read them.

func (g *Graph) aliasOf(u follow.User) follow.Alias {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(make([]byte, 0, 80), uint64(g.id)), u...))
	return follow.Alias(binary.BigEndian.Uint64(sum[:]))
}

// openImports is an expression for how many there are.
func (g *Graph) openImports() string { return "(SELECT COUNT(*) FROM {imports} WHERE " + g.ours + ")" }

// importIDs returns those that are open. It fails if a restore would undo the transaction.
func (g *Graph) importIDs(ctx context.Context, tx *sqlx.Tx) ([]string, error) {
	ids, err := sqlx.Column[string](ctx, tx, "SELECT id FROM {imports} WHERE graph = ?", g.id)
	if slices.Contains(ids, restoreID) {
		return nil, errBeingReplaced
	}
	return ids, err
}

// noteChanges comes after the changes have been decided.
func (t *transaction) noteChanges(ctx context.Context, changes []follow.Change) error {
	var notes []follow.Note
	for i, c := range changes {
		if follow.Noteworthy(c, t.Results[i]) {
			notes = append(notes, follow.Note{Verb: c.Verb, Kind: c.Kind, Since: c.Since, Follower: t.aliasOf(c.Follower), Followee: t.aliasOf(c.Followee)})
		}
	}
	return t.note(ctx, t.tx, notes...)
}

// NoteRemoval tells the imports that are open to leave a user out.
func (g *Graph) NoteRemoval(ctx context.Context, u follow.User) error {
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		return g.note(ctx, tx, follow.Note{Verb: follow.Remove, Follower: g.aliasOf(u)})
	})
}

func (g *Graph) note(ctx context.Context, tx *sqlx.Tx, notes ...follow.Note) error {
	imports, err := g.importIDs(ctx, tx)
	if err != nil {
		return err
	}
	var rows []any
	for _, id := range imports {
		for _, n := range notes {
			rows = append(rows, g.id, id, int64(n.Follower), int64(n.Followee), int64(n.Verb), int64(n.Kind), int64(n.Since))
		}
	}
	clause := " ON CONFLICT DO NOTHING"
	if tx.Dialect() == sqlx.MySQL {
		clause = " ON DUPLICATE KEY UPDATE graph = graph"
	}
	return tx.Upsert(ctx, "INSERT INTO {notes} (graph, id, follower, followee, verb, kind, since)", 7, rows, clause)
}

// overrides returns what the transaction's import must heed about the users who are locked.
func (t *transaction) overrides(ctx context.Context) (*follow.Overrides, error) {
	o := follow.NewOverrides(t.aliasOf)
	if t.importID == "" {
		return o, nil
	}
	const columns = "follower, followee, verb, kind, since"
	read := 0
	take := func(scan scanner) error {
		var n follow.Note
		var follower, followee int64
		err := scan(&follower, &followee, &n.Verb, &n.Kind, &n.Since)
		n.Follower, n.Followee, read = follow.Alias(follower), follow.Alias(followee), read+1
		o.Take(n)
		return err
	}
	// While the notes are few, reading them all is less work than looking for each user's.
	few := len(t.sorted)/4 + 1
	err := t.tx.Query(ctx, "SELECT "+columns+" FROM {notes} WHERE graph = ? AND id = ? LIMIT ?", []any{t.id, t.importID, few}, take)
	if err == nil && read == few {
		var keys []any
		for _, a := range t.sorted {
			keys = append(keys, t.importID, int64(t.aliasOf(a.user)))
		}
		err = t.tx.Probe(ctx, sqlx.Probe{Select: columns, From: "{notes}", Where: t.ours + " AND id = ? AND follower = ?"}, keys, take)
	}
	if err != nil {
		return nil, err
	}
	open, err := t.importIDs(ctx, t.tx)
	if !slices.Contains(open, t.importID) {
		return nil, cmp.Or(err, follow.ErrImportLapsed)
	}
	return o, nil
}

// CloseLapsedImports closes those whose processes have died, and deletes any notes that came too late for theirs.
func (g *Graph) CloseLapsedImports(ctx context.Context) error {
	ids, err := sqlx.Column[string](ctx, g.db, "SELECT id FROM {imports} WHERE graph = ? AND held_until <= ? UNION ALL "+
		"SELECT id FROM (SELECT id FROM {notes} WHERE graph = ? AND "+g.openImports()+" = 0 LIMIT 1) AS strays", g.id, g.now(), g.id)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = (&Importer{g, ids[i]}).Close(ctx)
	}
	return err
}
