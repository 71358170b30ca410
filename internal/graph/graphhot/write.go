package graphhot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// SQL has an outbox of updates, which bring the copies in Redis up to date.
//
// Invariants:
//  1. A change to a user raises their version, and adds an update to the outbox, in the
//     same transaction. The lock on the user's row guards this. A large transaction adds
//     notices instead, and publishing one discards its users' copies and placeholders.
//  2. An update leaves the outbox only after it has been published. So if its writer dies,
//     the upkeep of any process publishes it.
//  3. A copy takes only its next version, which publish.lua checks as it writes. So any
//     process may publish at any time, with no lease. After a gap the copy is caught up
//     from the outbox, or discarded.
//  4. A load writes a placeholder before it reads SQL, and publishing notes versions there.
//     copy.lua fills it only for the token that it holds, and nobody reads the copy until
//     it has reached those versions. So no change is missed that commits during a load.
//  5. A copy counts only in the epoch in which it was loaded. mark.lua starts a new epoch
//     on a server that has restarted or been replaced, since that may have lost updates.
//  6. A process that could not publish, or start a new epoch, reads no copy until it has
//     drained the outbox. Nor does one that has not lately checked the epochs.
//  7. Others may read a replaced server's copies for epochTerm. So a change that protects
//     a user counts as published only once the replicas have it, or its epoch is over.
//
// The sweep's lease only spares work.

// Apply commits changes in SQL, all or none, and then publishes them.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (follow.Receipt, error) {
	applied, err := g.Graph.Apply(ctx, changes, request)
	if err != nil {
		return follow.Receipt{Results: make([]follow.Result, len(changes))}, err
	}
	return g.receipt(ctx, changes, applied), nil
}

// receipt publishes changes that have been committed.
func (g *Graph) receipt(ctx context.Context, changes []follow.Change, applied graphsql.Applied) follow.Receipt {
	err := g.publishApplied(ctx, applied)
	if err == nil {
		// A change that did nothing may repeat one whose writer died before publishing.
		err = g.bringUpTo(ctx, applied.Unchanged)
	}
	if err == nil && slices.ContainsFunc(changes, follow.Change.Protects) {
		err = g.secure(ctx)
	}
	return follow.Receipt{Results: applied.Results, Unpublished: err}
}

func (g *Graph) publishApplied(ctx context.Context, applied graphsql.Applied) error {
	if err := cmp.Or(g.publish(ctx, applied.Updates), g.publishNotices(ctx, applied.Notices)); err != nil {
		return err
	}
	// Until they are forgotten, the upkeep would discard those copies once more.
	_ = g.ForgetNotices(ctx, applied.Notices)
	return nil
}

// secure returns once no failover can take back what has been published.
func (g *Graph) secure(ctx context.Context) error {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if err := g.confirm(ctx); err != nil {
		return err
	}
	// It may be a successor that has confirmed, and that one may lack the updates.
	replaced, err := g.redis.ServerReplaced(ctx)
	if err != nil || !replaced {
		return err
	}
	return g.mark(ctx)
}

// PublishChange brings the copies of a change's users up to what SQL has committed.
func (g *Graph) PublishChange(ctx context.Context, c follow.Change) error {
	accounts, err := g.Accounts(ctx, []follow.User{c.Follower, c.Followee})
	if err != nil {
		return err
	}
	versions := map[follow.User]int64{}
	for u, a := range accounts {
		versions[u] = a.Version
	}
	if err := g.bringUpTo(ctx, versions); err != nil || !c.Protects() {
		return err
	}
	return g.secure(ctx)
}

func (g *Graph) bringUpTo(ctx context.Context, versions map[follow.User]int64) error {
	return g.eachCopy(ctx, slices.Collect(maps.Keys(versions)), func(ctx context.Context, u follow.User, state graphredis.CopyState) error {
		if state.Current() && state.Reaches() < versions[u] {
			return g.catchUp(ctx, u, versions[u])
		}
		return nil
	})
}

func (g *Graph) publishNotices(ctx context.Context, notices []graphsql.Notice) (err error) {
	for i := 0; i < len(notices) && err == nil; i++ {
		err = g.discard(ctx, notices[i].Users)
	}
	return err
}

func (g *Graph) discard(ctx context.Context, users []follow.User) error {
	return g.eachCopy(ctx, users, func(ctx context.Context, u follow.User, _ graphredis.CopyState) error { return g.redis.Discard(ctx, u) })
}

// eachCopy has mend see to the copies that some users have, which may be behind.
func (g *Graph) eachCopy(ctx context.Context, users []follow.User, mend func(context.Context, follow.User, graphredis.CopyState) error) error {
	if len(users) == 0 {
		return nil
	}
	quick, cancel := peer.Hurry(ctx)
	states, err := g.redis.CopyStates(quick, users)
	cancel()
	for i := 0; i < len(users) && err == nil; i++ {
		if states[i] != (graphredis.CopyState{}) {
			quick, cancel := peer.Hurry(ctx)
			err = mend(quick, users[i], states[i])
			cancel()
		}
	}
	if errors.Is(err, follow.ErrGone) {
		return nil // The next marker starts a new epoch.
	} else if err != nil {
		g.distrust()
	}
	return err
}

// publish returns once no copy can be read without the updates.
func (g *Graph) publish(ctx context.Context, updates []follow.Update) (err error) {
	var gaps []follow.Update
	for range 2 { // A pooled connection may have died unseen.
		quick, cancel := peer.Hurry(ctx)
		gaps, err = g.redis.Publish(quick, updates)
		late := quick.Err() != nil
		cancel()
		if err == nil || late {
			break
		}
	}
	caughtUp := map[follow.User]bool{}
	for _, gap := range slices.Backward(gaps) {
		if err == nil && !caughtUp[gap.User] {
			caughtUp[gap.User], err = true, g.catchUp(ctx, gap.User, gap.Version)
		}
	}
	if err != nil {
		g.distrust() // This process, at least, reads what it has written.
	}
	return err
}

// catchUp brings a copy to a version from the outbox, or else discards it.
func (g *Graph) catchUp(ctx context.Context, u follow.User, version int64) error {
	updates, err := g.Recent(ctx, u, version)
	if err != nil {
		return err
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if _, err := g.redis.Publish(ctx, updates); err != nil {
		return err
	}
	states, err := g.redis.CopyStates(ctx, []follow.User{u})
	if err == nil && states[0].Current() && states[0].Reaches() < version {
		err = g.redis.Discard(ctx, u)
	}
	if errors.Is(err, follow.ErrGone) {
		return nil
	}
	return err
}

// Drain publishes what its writers have not, and empties the outbox of what they have.
func (g *Graph) Drain(ctx context.Context) error {
	failures := g.failures.Load()
	if err := g.drain(ctx); err != nil {
		return err
	}
	g.mended.Store(failures) // If that undoes a later drain's, a read drains once more.
	return nil
}

func (g *Graph) drain(ctx context.Context) error {
	backlog, err := g.Backlog(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(g.mark(ctx), g.ForgetReceipts(ctx), g.CloseLapsedImports(ctx)); err != nil {
		return err
	}
	if backlog == 0 {
		return nil
	}
	err = g.EachNotice(ctx, func(notices []graphsql.Notice) error {
		if err := g.publishNotices(ctx, notices); err != nil {
			return err
		}
		return g.ForgetNotices(ctx, notices)
	})
	const page = 1000
	for from := ""; err == nil; {
		var updates []follow.Update
		updates, err = g.Waiting(ctx, from, page)
		if err == nil {
			err = g.publish(ctx, updates)
		}
		if err == nil {
			err = g.Forget(ctx, updates)
		}
		if len(updates) < page {
			break
		}
		from = updates[page-1].User.String()
	}
	return err
}
