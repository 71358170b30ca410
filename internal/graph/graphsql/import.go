package graphsql

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// edgesPerLoad keeps a transaction short enough for other writers to wait behind.
const edgesPerLoad = 20_000

// Import adds edges in large transactions, each of which follows the rules and leaves the counts
// right. committed hears of each. If a follower's edges of a kind come together, or oldest
// first, it is the newest that the limit refuses.
func (g *Graph) Import(ctx context.Context, edges iter.Seq2[follow.Edge, error], committed func([]follow.Change, Applied)) error {
	var waiting []follow.Change
	var worked time.Duration
	var ended time.Time
	load := func(changes []follow.Change) error {
		g.db.YieldSince(ctx, worked, ended)
		began := time.Now()
		applied, err := g.commit(ctx, changes, follow.Request{})
		worked, ended = time.Since(began), time.Now()
		if err == nil {
			committed(changes, applied)
		}
		return err
	}
	// From run on, what waits is one follower's, and not yet in order of time.
	run := 0
	endRun := func(least int) error {
		slices.SortStableFunc(waiting[run:], func(a, b follow.Change) int { return cmp.Compare(a.Since, b.Since) })
		for len(waiting) >= least {
			n := min(len(waiting), edgesPerLoad)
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
			err = endRun(edgesPerLoad)
		}
		if err != nil {
			return err
		}
		waiting = append(waiting, follow.Change{Verb: follow.Add, Edge: e})
	}
	return endRun(1)
}
