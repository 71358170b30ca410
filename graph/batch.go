package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxBatch is the most changes in one [Graph.ApplyEach]. An [Import] takes more.
const MaxBatch = 1000

// Result is what came of one change of a batch: what [Graph.Apply] would have returned.
type Result struct {
	Outcome
	Err error
}

var errNotTried = fault.TryAgainf("the change was not tried, since an earlier one failed; send it again")

// ApplyEach makes up to [MaxBatch] changes, as if one after another, and returns a result
// for each. A change that is refused, as with [ErrBlocked], does not stop the others.
// Changes with an ID go to the store one at a time, and the others together.
//
// If any change is malformed, none is made and there are no results. A batch is no
// transaction, though: after any other error, the results say which changes were made.
func (g *Graph) ApplyEach(ctx context.Context, changes ...Change) (results []Result, err error) {
	if len(changes) > MaxBatch {
		return nil, fault.Newf(fault.ErrTooLarge, "a batch has at most %d changes, and nothing was stored; split it, or use import", MaxBatch)
	}
	parsed, now := make([]follow.Change, len(changes)), g.db.now()
	for i, c := range changes {
		if parsed[i], err = c.parse(now); err != nil {
			return nil, fmt.Errorf("change %d: %w (nothing was stored)", i, err)
		}
	}
	results = make([]Result, len(changes))
	reached := 0
	err = g.use(ctx, absenceFor(parsed...), func(in *instance) (err error) {
		for reached = 0; reached < len(changes) && err == nil; {
			from := reached
			reached += in.runLength(changes[from:], parsed[from:])
			err = in.applyRun(ctx, parsed[from:reached], changes[from].request(), results[from:reached])
		}
		return err
	})
	for i := range results {
		// Only use can say why a graph is gone, or was never found.
		if reached == 0 || errors.Is(results[i].Err, follow.ErrGone) {
			results[i].Err = err
		} else if err != nil && i >= reached {
			results[i] = Result{Err: errNotTried}
		}
	}
	return results, err
}

// applyRun fills in the results of changes that go to the store together. Its error ends the batch.
func (in *instance) applyRun(ctx context.Context, changes []follow.Change, request follow.Request, results []Result) error {
	receipt, failure := in.Apply(ctx, changes, request)
	if errors.Is(failure, follow.ErrRequestReused) {
		results[0] = Result{Err: failure}
		return nil
	}
	var unfinished error
	for i, result := range receipt.Results {
		if result == 0 {
			results[i] = Result{Err: failure}
			continue
		}
		results[i].Outcome, results[i].Err = in.outcome(changes[i], result, receipt.Unpublished)
		if !result.Refused() {
			unfinished = cmp.Or(unfinished, results[i].Err)
		}
	}
	return cmp.Or(failure, unfinished)
}

// runLength returns how many of some changes can go to the store together. Shards work side
// by side, so a run ends before a change that depends on one of another follower's.
func (in *instance) runLength(changes []Change, parsed []follow.Change) int {
	if changes[0].ID != "" {
		return 1
	}
	sharded := in.Authority == Redis && len(in.Tags) > 1
	// The run's followers and followees, whom it blocks or unblocks, and whose privacy it sets.
	type users = map[follow.User]bool
	followers, followees, blocked, marked := users{}, users{}, users{}, users{}
	for i, c := range parsed {
		blocks, marks := c.Kind == follow.KindBlock, c.Kind == follow.KindPrivate
		depends := blocked[c.Follower] || marked[c.Followee] || blocks && followers[c.Followee] || marks && followees[c.Follower]
		if changes[i].ID != "" || sharded && depends {
			return i
		}
		followers[c.Follower], followees[c.Followee] = true, true
		if blocks {
			blocked[c.Followee] = true
		} else if marks {
			marked[c.Follower] = true
		}
	}
	return len(changes)
}
