package graph

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// removalTerm is how long the upkeep leaves a removal to whoever was last at it.
const removalTerm = 15 * time.Second

// Remove ends all of a user's follows, requests, blocks and mutes in both directions, in
// small steps, and then erases the id from Redis and SQL. It returns how many follows it
// ended. progress, if not nil, hears after each step how many that is so far and how many are left.
//
// Every step leaves the counts equal to the lists. If Remove is interrupted, the
// upkeep of any process finishes it, as does calling it again. Once it has succeeded,
// the id may be used again, as that of a new and public user whom nobody blocks.
func (g *Graph) Remove(ctx context.Context, user string, progress func(removed, left int)) (removed int, err error) {
	u, err := follow.ParseUser(user)
	if err != nil {
		return 0, err
	}
	err = g.use(ctx, emptyIfAbsent, func(in *instance) error {
		begun := false
		err := in.remove(ctx, u, func(ended, left int) {
			removed, begun = removed+ended, true
			if progress != nil {
				progress(removed, left)
			}
		})
		if !begun && errors.Is(err, ErrTryAgain) {
			return fault.Newf(fault.ErrOutcomeUnknown, "%w (the removal of user %s may have been noted, and then the upkeep carries it out)", err, u)
		} else if !begun {
			return err
		}
		return fault.After(err, "the removal of user %s has begun, with %d follows ended, and the upkeep finishes it", u, removed)
	})
	return removed, err
}

// remove tells stepped of follows alone. A count of the rest would show who is muted.
func (in *instance) remove(ctx context.Context, u follow.User, stepped func(ended, left int)) error {
	const mostIdleSteps = 3
	var last []follow.Edge
	for renew, idle, drained := int64(0), 0, false; idle < mostIdleSteps; {
		if now := in.db.now(); now >= renew {
			if err := in.HoldRemoval(ctx, u, removalTerm); err != nil {
				return err
			} else if err := in.NoteRemoval(ctx, u); err != nil {
				return err
			}
			renew = now + int64(removalTerm.Seconds())/3
		}
		view, edges, err := in.nextEdges(ctx, u)
		ended := 0
		switch {
		case err != nil:
			return err
		case len(edges) == 0 && !drained && in.Authority == Redis:
			// An edge whose writer died is in no list of the user's yet.
			if err := in.Drain(ctx); err != nil {
				return err
			}
			drained = true
			continue
		case len(edges) == 0:
			// An import may have begun since the last note.
			if err := in.NoteRemoval(ctx, u); err != nil {
				return err
			} else if erased, err := in.Erase(ctx, u); err != nil || erased {
				return err
			}
			drained = false
		default:
			ended, err = in.end(ctx, edges)
			if view.Kind == follow.KindFollow {
				stepped(ended, max(view.Counts[follow.Following]+view.Counts[follow.Followers]-ended, 0))
			}
			if err != nil {
				return err
			}
		}
		idle++
		if ended > 0 || !slices.Equal(edges, last) {
			idle, last = 0, edges
		}
	}
	if len(last) == 0 {
		return fault.TryAgainf("user %s of graph %s keeps getting new edges, or has counts that are wrong; stop what makes the edges, or run graph verify", u, in.name)
	}
	return fault.Damagedf("graph %s lists edges of user %s that cannot be ended, since another program has changed them; run graph verify", in.name, u)
}

// removalOrder keeps to the last what protects the user from new followers.
var removalOrder = [follow.Kinds]follow.Kind{follow.KindFollow, follow.KindRequest, follow.KindMute, follow.KindBlock, follow.KindPrivate}

// nextEdges returns a step's worth of a user's edges, of the first kind that has any.
func (in *instance) nextEdges(ctx context.Context, u follow.User) (view follow.View, edges []follow.Edge, err error) {
	for _, kind := range removalOrder {
		var deep follow.Deep
		view, deep, err = in.viewInAuthority(ctx, kind, u)
		for side := follow.Following; side <= follow.Followers && err == nil; side++ {
			var list follow.List
			list, err = view.Read(ctx, deep, u, side, follow.Newest, in.batchSize())
			for r := range list.All() {
				edges = append(edges, follow.EdgeOf(kind, u, side, r))
			}
		}
		if err != nil || len(edges) > 0 {
			break
		}
	}
	return view, edges, err
}

// viewInAuthority neither reads a copy nor loads one.
func (in *instance) viewInAuthority(ctx context.Context, kind follow.Kind, u follow.User) (follow.View, follow.Deep, error) {
	var authority interface {
		View(context.Context, follow.Kind, ...follow.User) ([]follow.View, error)
		Beyond(follow.View) follow.Deep
	} = in.store
	if in.hot != nil {
		authority = in.hot.Graph
	}
	views, err := authority.View(ctx, kind, u)
	if err != nil {
		return follow.View{}, nil, err
	}
	return views[0], authority.Beyond(views[0]), nil
}

// batchSize is how many changes of a long job go to the store at once.
func (in *instance) batchSize() int {
	if in.hot != nil {
		return 16 * follow.MaxBatch
	}
	return max(16, in.Shards) * follow.MaxBatch
}

// end removes edges, and returns how many of them were still there.
func (in *instance) end(ctx context.Context, edges []follow.Edge) (ended int, err error) {
	changes := make([]follow.Change, len(edges))
	for i, e := range edges {
		e.Since = follow.Latest
		changes[i] = follow.Change{Verb: follow.End, Edge: e}
	}
	receipt, err := in.Apply(ctx, changes, follow.Request{Unnoted: true})
	// A half that has outlived its edge would be found again and again.
	var strays []follow.Change
	for i, result := range receipt.Results {
		if result == follow.Changed {
			ended++
		} else {
			strays = append(strays, follow.Change{Verb: follow.Restate, Edge: edges[i]})
		}
	}
	if err != nil || in.hot != nil {
		return ended, err
	} else if receipt.Unpublished == nil && len(strays) > 0 {
		receipt, err = in.Apply(ctx, strays, follow.Request{})
	}
	return ended, cmp.Or(err, receipt.Unpublished)
}

// resumeRemovals finishes those that nobody is at.
func (in *instance) resumeRemovals(ctx context.Context) error {
	removals, err := in.Removals(ctx)
	for u, abandoned := range removals {
		if abandoned {
			err = cmp.Or(in.resumeRemoval(ctx, u), err)
		}
	}
	return err
}

// resumeRemoval looks again. While earlier ones were resumed, another process may have finished this one,
// and the id may be a new user's.
func (in *instance) resumeRemoval(ctx context.Context, u follow.User) error {
	abandoned, err := in.Removals(ctx)
	if err != nil || !abandoned[u] {
		return err
	}
	return in.remove(ctx, u, func(int, int) {})
}
