package graph

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxIDBytes bounds a user's id.
const MaxIDBytes = follow.MaxIDBytes

// Change is a follow or an unfollow.
type Change struct {
	Follower, Followee string
	Unfollow           bool
	// At is when it happened, to the second; the zero time is now. A follow that exists
	// keeps its time. An unfollow with a time spares a follow that is newer.
	At time.Time
	// ID makes the change safe to repeat for ten minutes: the repeat has the first one's
	// outcome, and undoes no change in between. Each follower's ids are their own.
	ID string
}

// Outcome is what came of a change.
type Outcome struct {
	// Changed is false if the graph already was that way.
	Changed bool
	// Unpublished says why a change that is stored does not show in every read yet: SQL
	// has it and Redis does not, or the followee's shard is down. The upkeep finishes it.
	Unpublished error
}

// Follow makes one user follow another, from now.
func (g *Graph) Follow(ctx context.Context, follower, followee string) (Outcome, error) {
	return g.Apply(ctx, Change{Follower: follower, Followee: followee})
}

// Unfollow ends one user's following of another.
func (g *Graph) Unfollow(ctx context.Context, follower, followee string) (Outcome, error) {
	return g.Apply(ctx, Change{Follower: follower, Followee: followee, Unfollow: true})
}

// Apply is [Graph.Follow] or [Graph.Unfollow] with a time or an id.
func (g *Graph) Apply(ctx context.Context, c Change) (outcome Outcome, err error) {
	change, err := c.parse(g.db.now())
	if err != nil {
		return outcome, err
	}
	absent := createIfAbsent
	if c.Unfollow {
		absent = emptyIfAbsent
	}
	err = g.use(ctx, absent, func(in *instance) error {
		receipt, err := in.Apply(ctx, []follow.Change{change}, c.request())
		if err == nil {
			outcome.Unpublished = receipt.Unpublished
			outcome.Changed, err = in.changed(c, receipt.Results[0])
		}
		return err
	})
	return outcome, err
}

func (c Change) parse(now int64) (change follow.Change, err error) {
	verb, at := follow.Follow, follow.Seconds(now)
	if c.Unfollow {
		verb, at = follow.Unfollow, follow.Latest
	}
	if !c.At.IsZero() {
		if at, err = follow.SecondsAt(c.At); err != nil {
			return change, err
		}
	}
	return follow.NewChange(verb, c.Follower, c.Followee, at)
}

func (c Change) request() follow.Request {
	if c.ID == "" {
		return follow.Request{}
	}
	// An id is the follower's own, as is the shard that remembers it.
	digest := func(format string, args ...any) string {
		sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
		return hex.EncodeToString(sum[:12])
	}
	return follow.Request{ID: digest("%q%q", c.Follower, c.ID), Digest: digest("%q%t%d", c.Followee, c.Unfollow, c.At.Unix())[:8]}
}

func (in *instance) changed(c Change, result follow.Result) (bool, error) {
	if result == follow.Capped {
		return false, fmt.Errorf("%s follows %d accounts, which is graph %s's limit; %w", c.Follower, in.MaxFollowing, in.name, ErrFollowingTooMany)
	}
	return result == follow.Changed, nil
}

// Pending is a change in a transaction that the caller has yet to end.
type Pending struct {
	// Changed is as in [Outcome].
	Changed bool

	in   *instance
	edge follow.Edge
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
	p = Pending{in: in, edge: change.Edge}
	p.Changed, err = in.changed(c, applied.Results[0])
	return p, err
}

// Publish makes reads show the change at once, rather than after the upkeep's next
// second. Call it when the transaction has ended; after a rollback it does nothing.
func (p Pending) Publish(ctx context.Context) error {
	if p.in == nil {
		return nil
	}
	return p.in.hot.PublishUsers(ctx, p.edge.Follower, p.edge.Followee)
}
