package graph

import (
	"context"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Action is what a [Change] does. The method of the same name has its rules.
type Action string

// The actions. Private and Public are those of [Graph.SetPrivate].
const (
	Follow   Action = "follow"
	Unfollow Action = "unfollow"
	Block    Action = "block"
	Unblock  Action = "unblock"
	Mute     Action = "mute"
	Unmute   Action = "unmute"
	Private  Action = "private"
	Public   Action = "public"
	Approve  Action = "approve"
	Reject   Action = "reject"
	Withdraw Action = "withdraw"
)

// actions has what each comes to in a store.
var actions = map[Action]struct {
	verb follow.Verb
	kind follow.Kind
}{
	Follow:   {follow.Follow, follow.KindFollow},
	Unfollow: {follow.Unfollow, follow.KindFollow},
	Block:    {follow.Add, follow.KindBlock},
	Unblock:  {follow.End, follow.KindBlock},
	Mute:     {follow.Add, follow.KindMute},
	Unmute:   {follow.End, follow.KindMute},
	Private:  {follow.Add, follow.KindPrivate},
	Public:   {follow.End, follow.KindPrivate},
	Approve:  {follow.Approve, follow.KindFollow},
	Reject:   {follow.End, follow.KindRequest},
	Withdraw: {follow.End, follow.KindRequest},
}

// byFollowee reports whether the action is an answer to a request.
func (a Action) byFollowee() bool { return a == Approve || a == Reject }

// NewChange returns the change in which a user does something to another: blocks them, say,
// or approves their request. For [Private] and [Public], other is empty.
func NewChange(action Action, user, other string) Change {
	if action.byFollowee() {
		return Change{Action: action, Follower: other, Followee: user}
	}
	return Change{Action: action, Follower: user, Followee: other}
}

// Follow makes one user follow another, from now. If that one is private, it makes a
// request instead. If either blocks the other, it fails with [ErrBlocked].
func (g *Graph) Follow(ctx context.Context, follower, followee string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Follow, follower, followee))
}

// Unfollow ends one user's following of another, or the request for it.
func (g *Graph) Unfollow(ctx context.Context, follower, followee string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Unfollow, follower, followee))
}

// Block makes a user block another. Once it returns no error, neither follows the other
// or asks to, in any read, and neither can until the block is lifted. A block that is
// stored but does not hold everywhere yet gives [ErrOutcomeUnknown]. The upkeep finishes it.
func (g *Graph) Block(ctx context.Context, user, other string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Block, user, other))
}

// Unblock lifts a user's block of another. It restores no follow, and lifts no block of the other's.
func (g *Graph) Unblock(ctx context.Context, user, other string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Unblock, user, other))
}

// Mute adds another to a user's mutes. That changes nothing else, and no read about the other shows it.
func (g *Graph) Mute(ctx context.Context, user, other string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Mute, user, other))
}

// Unmute takes another off a user's mutes.
func (g *Graph) Unmute(ctx context.Context, user, other string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Unmute, user, other))
}

// SetPrivate says whether new follows of a user need approval. Either way the followers
// stay, and so do the requests that wait. Going private returns as [Graph.Block] does.
func (g *Graph) SetPrivate(ctx context.Context, user string, private bool) (Outcome, error) {
	if private {
		return g.Apply(ctx, NewChange(Private, user, ""))
	}
	return g.Apply(ctx, NewChange(Public, user, ""))
}

// Approve turns a request that a user has received into a follow from now. Without
// such a request it changes nothing.
func (g *Graph) Approve(ctx context.Context, user, requester string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Approve, user, requester))
}

// Reject ends a request that a user has received. It never ends a follow.
func (g *Graph) Reject(ctx context.Context, user, requester string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Reject, user, requester))
}

// Withdraw ends a request that a user has sent. It never ends a follow.
func (g *Graph) Withdraw(ctx context.Context, user, other string) (Outcome, error) {
	return g.Apply(ctx, NewChange(Withdraw, user, other))
}
