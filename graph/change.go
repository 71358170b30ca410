package graph

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxIDBytes bounds a user's id.
const MaxIDBytes = follow.MaxIDBytes

// Change is a follow, or another [Action]. [NewChange] puts the users in their places.
type Change struct {
	// Follower is who follows, asks to follow, blocks, mutes or goes private.
	Follower, Followee string
	// Unfollow is short for that Action.
	Unfollow bool
	// At is when it happened, to the second; the zero time is now. What exists keeps its
	// time. A change that ends something spares what is newer than its own time.
	At time.Time
	// ID makes the change safe to repeat for ten minutes: the repeat has the first one's
	// outcome, and undoes no change in between. The ids of each user who acts are their own.
	ID string
	// Action is by default [Follow].
	Action Action
}

// Outcome is what came of a change.
type Outcome struct {
	// Changed is false if the graph already was that way.
	Changed bool
	// Unpublished says why a change that is stored does not show in every read yet: SQL
	// has it and Redis does not, or the followee's shard is down. The upkeep finishes it.
	Unpublished error
	// Requested is set if a follow waits for approval, since the followee is private.
	Requested bool
}

// Apply makes any change, and can give it a time or an id.
func (g *Graph) Apply(ctx context.Context, c Change) (outcome Outcome, err error) {
	change, err := c.parse(g.db.now())
	if err != nil {
		return outcome, err
	}
	err = g.use(ctx, absenceFor(change), func(in *instance) error {
		receipt, err := in.Apply(ctx, []follow.Change{change}, c.request())
		if err == nil {
			outcome, err = in.outcome(change, receipt.Results[0], receipt.Unpublished)
		}
		return err
	})
	return outcome, err
}

// absenceFor has only what adds an edge create the default graph.
func absenceFor(changes ...follow.Change) lifecycle.Absence {
	if slices.ContainsFunc(changes, func(c follow.Change) bool { return c.Verb == follow.Follow || c.Verb == follow.Add }) {
		return createIfAbsent
	}
	return emptyIfAbsent
}

func (c Change) action() Action {
	if c.Unfollow {
		return cmp.Or(c.Action, Unfollow)
	}
	return cmp.Or(c.Action, Follow)
}

func (c Change) parse(now int64) (change follow.Change, err error) {
	action, known := actions[c.action()]
	if !known {
		return change, fault.Invalidf("%.40q is not an action; use one of %s", c.Action, slices.Sorted(maps.Keys(actions)))
	} else if c.Unfollow && c.action() != Unfollow {
		return change, fault.Invalidf("a change cannot both unfollow and %s; leave out Unfollow", c.Action)
	}
	at := follow.Seconds(now)
	if action.verb == follow.Unfollow || action.verb == follow.End {
		at = follow.Latest
	}
	if !c.At.IsZero() {
		if at, err = follow.SecondsAt(c.At); err != nil {
			return change, err
		}
	}
	edge, err := follow.NewEdge(action.kind, c.Follower, c.Followee, at)
	return follow.Change{Verb: action.verb, Edge: edge}, err
}

// request returns what a store keeps of a change with an id. The digests are stored.
func (c Change) request() follow.Request {
	if c.ID == "" {
		return follow.Request{}
	}
	digest := func(format string, args ...any) string {
		sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
		return hex.EncodeToString(sum[:12])
	}
	action, user, other := c.action(), c.Follower, c.Followee
	if action.byFollowee() {
		user, other = other, user
	}
	what := string(action)
	if action == Follow || action == Unfollow {
		what = fmt.Sprint(action == Unfollow)
	}
	return follow.Request{ID: digest("%q%q", user, c.ID), Digest: digest("%q%s%d", other, what, c.At.Unix())[:8]}
}

// outcome words a store's result. unpublished is the receipt's.
func (in *instance) outcome(c follow.Change, result follow.Result, unpublished error) (Outcome, error) {
	if result.Refused() {
		return Outcome{}, in.refusal(c, result)
	}
	outcome := Outcome{Changed: result.Altered(), Unpublished: unpublished, Requested: result == follow.Requested || result == follow.StillRequested}
	if c.Protects() && unpublished != nil {
		return outcome, fault.Newf(ErrOutcomeUnknown, "the change is stored, but does not hold in every read yet (%w); the upkeep finishes it, as does repeating it", unpublished)
	}
	return outcome, nil
}

func (in *instance) refusal(c follow.Change, result follow.Result) error {
	kind := c.Kind
	switch {
	case result == follow.Blocked:
		return fmt.Errorf("%s cannot follow %s: %w", c.Follower, c.Followee, ErrBlocked)
	case result == follow.CappedRequests:
		kind = follow.KindRequest
	case kind == follow.KindFollow:
		return fmt.Errorf("%s follows %d accounts, which is graph %s's limit; %w", c.Follower, in.MaxFollowing, in.name, ErrFollowingTooMany)
	}
	return fmt.Errorf("%s has made %d %ss, which is graph %s's limit; %w", c.Follower, in.MaxFollowing, kind, in.name, ErrListFull)
}

// Pending is a change in a transaction that the caller has yet to end.
type Pending struct {
	// Changed and Requested are as in [Outcome].
	Changed, Requested bool

	in     *instance
	change follow.Change
}

// ApplyIn makes a change within the caller's transaction on [Options.SQL], so that it
// commits or rolls back with the caller's own rows. The graph's authority must be
// [SQL]. Both users' rows stay locked until the transaction ends; after an error, roll
// it back. Use the graph once beforehand, since the first use needs a connection of
// its own.
func (g *Graph) ApplyIn(ctx context.Context, tx *sql.Tx, c Change) (p Pending, err error) {
	change, err := c.parse(g.db.now())
	if err != nil {
		return p, err
	}
	// A graph that is gone is not looked for again: the transaction may be spoiled.
	in, err := g.db.instances.Find(ctx, g.name, mustExist)
	if err != nil {
		return p, err
	} else if in.hot == nil {
		return p, fault.Invalidf("graph %s is in Redis alone, so it cannot join a SQL transaction; use Apply, or a graph with the sql authority", g.name)
	}
	applied, err := in.hot.ApplyIn(ctx, tx, []follow.Change{change}, c.request())
	if errors.Is(err, follow.ErrGone) {
		in.detach()
		return p, notFound(ctx, g.name)
	} else if err != nil {
		return p, err
	}
	outcome, err := in.outcome(change, applied.Results[0], nil)
	return Pending{outcome.Changed, outcome.Requested, in, change}, err
}

// Publish makes reads show the change at once, rather than after the upkeep's next
// second. Call it when the transaction has ended; after a rollback it does nothing.
func (p Pending) Publish(ctx context.Context) error {
	if p.in == nil {
		return nil
	}
	return p.in.hot.PublishChange(ctx, p.change)
}
