package graphsql

import (
	"cmp"
	"context"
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

// Import adds edges in large transactions, each of which follows the rules and leaves the counts
// right. committed hears of each. If a follower's edges of a kind come together, or oldest
// first, it is the newest that the limit refuses.
func (g *Graph) Import(ctx context.Context, edges iter.Seq2[follow.Edge, error], committed func([]follow.Change, Applied)) error {
	var waiting []follow.Change
	var worked time.Duration
	var ended time.Time
	size := edgesPerLoad
	load := func(changes []follow.Change) error {
		g.db.YieldSince(ctx, worked, ended)
		began := time.Now()
		applied, err := g.commit(ctx, changes, follow.Request{})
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
