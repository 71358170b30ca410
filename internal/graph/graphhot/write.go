package graphhot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// SQL has an outbox of updates, which bring the copies in Redis up to date.
//
// Invariants:
//  1. A change to a user raises their version, and adds an update to the outbox, in the
//     same transaction. The lock on the user's row guards this.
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
//
// The sweep's lease only spares work.

// Apply commits changes in SQL, all or none, and then publishes them.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (follow.Receipt, error) {
	applied, err := g.Graph.Apply(ctx, changes, request)
	if err != nil {
		return follow.Receipt{Results: make([]follow.Result, len(changes))}, err
	}
	receipt := follow.Receipt{Results: applied.Results}
	if len(applied.Updates) == 0 && len(changes) == 1 {
		// It may be the repeat of a change whose first attempt died before publishing.
		receipt.Unpublished = g.PublishUsers(ctx, changes[0].Follower, changes[0].Followee)
	} else {
		receipt.Unpublished = g.publish(ctx, applied.Updates)
		if receipt.Unpublished == nil && len(changes) > follow.MaxBatch {
			_ = g.Forget(ctx, applied.Updates) // If not, the upkeep does.
		}
	}
	return receipt, nil
}

// PublishUsers brings some users' copies up to what SQL has committed.
func (g *Graph) PublishUsers(ctx context.Context, users ...follow.User) error {
	accounts, err := g.Accounts(ctx, users)
	if err != nil {
		return err
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	states, err := g.redis.CopyStates(ctx, users)
	if errors.Is(err, follow.ErrGone) {
		return nil
	}
	for i := 0; i < len(users) && err == nil; i++ {
		if version := accounts[users[i]].Version; states[i].Current() && states[i].Reaches() < version {
			err = g.catchUp(ctx, users[i], version)
		}
	}
	if err != nil {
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
	if err := cmp.Or(g.mark(ctx), g.ForgetRequests(ctx)); err != nil {
		return err
	}
	const page = 1000
	for from := ""; backlog > 0; {
		updates, err := g.Waiting(ctx, from, page)
		if err == nil {
			err = g.publish(ctx, updates)
		}
		if err == nil {
			err = g.Forget(ctx, updates)
		}
		if err != nil || len(updates) < page {
			return err
		}
		from = updates[page-1].User.String()
	}
	return nil
}
