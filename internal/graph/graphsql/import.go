package graphsql

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

const (
	// edgesPerLoad keeps a transaction short enough for other writers to wait behind.
	edgesPerLoad = 20_000
	// SQLite writes out every page that a transaction touched, which is much of the followers' index.
	// So its transactions grow to last loadTime, a fifth of the usual busy timeout, as far as memory allows.
	loadTime         = time.Second
	mostEdgesPerLoad = 100_000
)

// nextLoad returns how many edges to give SQLite at once, after a load that took a time. Only
// the edges that it stored count: the others are quick, and the next load may have none of them.
func nextLoad(results []follow.Result, took time.Duration) int {
	stored := 0
	for _, r := range results {
		if r.Altered() {
			stored++
		}
	}
	fitting := time.Duration(stored) * loadTime / max(took, 1)
	return int(min(max(fitting, edgesPerLoad), mostEdgesPerLoad))
}

// Importer is an import that is open, as notes.go describes.
type Importer struct {
	graph *Graph
	id    string
}

// OpenImport returns once what users do is noted.
func (g *Graph) OpenImport(ctx context.Context) (*Importer, error) {
	im := &Importer{g, rand.Text()}
	return im, im.open(ctx)
}

func (im *Importer) open(ctx context.Context) error {
	g := im.graph
	return g.db.Write(ctx, func(tx *sqlx.Tx) error {
		if err := upsert(ctx, tx, "{imports}", []string{"graph", "id", "held_until"}, []any{g.id, im.id, im.lease()}); err != nil {
			return err
		}
		return g.checkLive(ctx, tx)
	})
}

func (im *Importer) lease() int64 { return im.graph.now() + int64(follow.ImportTerm.Seconds()) }

// Renew keeps it open for another follow.ImportTerm.
func (im *Importer) Renew(ctx context.Context) error {
	_, err := im.graph.db.Exec(ctx, "UPDATE {imports} SET held_until = ? WHERE graph = ? AND id = ?", im.lease(), im.graph.id, im.id)
	return err
}

// Close deletes its row, and then its notes.
func (im *Importer) Close(ctx context.Context) error {
	_, err := im.graph.db.Exec(ctx, "DELETE FROM {imports} WHERE graph = ? AND id = ?", im.graph.id, im.id)
	if err == nil {
		_, err = im.graph.db.Exec(ctx, "DELETE FROM {notes} WHERE graph = ? AND id = ?", im.graph.id, im.id)
	}
	return err
}

// Apply makes those of some changes that nothing overrules, all or none.
func (im *Importer) Apply(ctx context.Context, changes []follow.Change) (Applied, error) {
	return im.graph.applyFor(ctx, im.id, changes, follow.Request{})
}

// Add adds edges in large transactions, each of which follows the rules and leaves the counts
// right. committed hears of each. If a follower's edges of a kind come together, or oldest
// first, it is the newest that the limit refuses.
func (im *Importer) Add(ctx context.Context, edges iter.Seq2[follow.Edge, error], committed func([]follow.Change, Applied)) error {
	g := im.graph
	var waiting []follow.Change
	var worked time.Duration
	var ended time.Time
	size := edgesPerLoad
	load := func(changes []follow.Change) error {
		g.db.YieldSince(ctx, worked, ended)
		began := time.Now()
		applied, err := g.commit(ctx, im.id, changes, follow.Request{})
		worked, ended = time.Since(began), time.Now()
		if g.db.KnownToBe(sqlx.SQLite) {
			size = nextLoad(applied.Results, worked)
		}
		if err == nil {
			committed(changes, applied)
		}
		return err
	}
	// From run on, what waits is one follower's, and not yet in order of time.
	run := 0
	endRun := func(last bool) error {
		slices.SortStableFunc(waiting[run:], func(a, b follow.Change) int { return cmp.Compare(a.Since, b.Since) })
		for len(waiting) >= size || last && len(waiting) > 0 {
			n := min(len(waiting), size)
			if err := load(waiting[:n]); err != nil {
				return err
			}
			waiting = slices.Delete(waiting, 0, n)
		}
		run = len(waiting)
		return nil
	}
	for e, err := range edges {
		if n := len(waiting) - run; err == nil && n > 0 && (n >= g.maxFollowing || waiting[run].Follower != e.Follower || waiting[run].Kind != e.Kind) {
			err = endRun(false)
		}
		if err != nil {
			return err
		}
		waiting = append(waiting, follow.Change{Verb: follow.Add, Edge: e})
	}
	return endRun(true)
}
