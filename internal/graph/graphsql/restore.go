package graphsql

import (
	"context"
	"math"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Restore fills a graph that has a new identity. Its methods fail with follow.ErrGone if
// another restore has taken over.
type Restore struct {
	*Graph
	// steps counts its transactions, as the graph's record does until Publish. The two
	// differ once a failover has taken one back.
	steps   int
	changes []follow.Change
}

// restoreID is that of a restore among the imports of the graph that it replaces.
const restoreID = "restore"

var errBeingReplaced = fault.TryAgainf("the graph is being replaced from a backup, which would undo this change; try again when the restore has ended")

// Freeze refuses users' changes for a follow.ImportTerm, since a restore is about to replace the graph.
func (g *Graph) Freeze(ctx context.Context) error { return (&Importer{g, restoreID}).open(ctx) }

// Thaw undoes Freeze.
func (g *Graph) Thaw(ctx context.Context) error { return (&Importer{g, restoreID}).Close(ctx) }

// Restore deletes what earlier ones left unfinished, and starts the graph where nothing finds it.
func (g *Graph) Restore(ctx context.Context) (*Restore, error) {
	err := NewCatalog(g.db).DeleteUnfinished(ctx, func(id int64) error { return (&Graph{db: g.db, id: id}).deleteRows(ctx) })
	if err == nil {
		_, err = g.db.Exec(ctx, "INSERT INTO {graphs} (id, name, live_name, record, leftovers) VALUES (?, ?, NULL, '0', 0)", g.id, sqlx.Unfinished)
	}
	unlimited := *g
	unlimited.maxFollowing = math.MaxInt
	return &Restore{Graph: &unlimited}, err
}

// Add takes an edge. It is quickest if they come by follower.
func (r *Restore) Add(ctx context.Context, e follow.Edge) error {
	r.changes = append(r.changes, follow.Change{Verb: follow.Add, Edge: e})
	if len(r.changes) < edgesPerLoad {
		return nil
	}
	return r.Flush(ctx)
}

// Flush stores the edges that have been added, as an import would.
func (r *Restore) Flush(ctx context.Context) error {
	changes := r.changes
	r.changes = r.changes[:0]
	return r.step(ctx, func(tx *sqlx.Tx) error {
		return tx.InBulk(ctx, func(tx *sqlx.Tx) error {
			_, err := (&transaction{Graph: r.Graph, tx: tx, restoring: true}).apply(ctx, changes, follow.Request{})
			return err
		})
	})
}

// step runs do in a transaction, if the graph is still this restore's and has all its steps.
func (r *Restore) step(ctx context.Context, do func(*sqlx.Tx) error) error {
	r.steps++
	return NewCatalog(r.db).RestoreStep(ctx, r.id, "record", strconv.Itoa(r.steps-1), strconv.Itoa(r.steps), follow.ErrGone, do)
}

// Publish gives the graph its name and record, and retires the one that had the name, in
// one transaction.
func (r *Restore) Publish(ctx context.Context, name, record string) error {
	return r.step(ctx, func(tx *sqlx.Tx) error {
		if err := NewCatalog(r.db).FreeName(ctx, tx, name); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE {graphs} SET name = ?, live_name = ?, record = ? WHERE id = ?", name, name, record, r.id)
		return err
	})
}
