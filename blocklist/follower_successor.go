package blocklist

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// A list that takes the name of a lost one does not replace it until a person accepts
// that. Its bans must hold meanwhile, so a second mirror follows it, and a visitor whom
// either blocks is blocked.

// seekSuccessor starts that mirror if there is such a list. It ends with ctx, or once
// the first has another list.
func (f *follower) seekSuccessor(ctx context.Context) {
	if f.isSuccessor || f.successor.Load() != nil {
		return
	}
	hurried, cancel := peer.Hurry(ctx)
	defer cancel()
	m, _ := f.list.db.failFast.Lookup(hurried, f.list.name) // The feed reports a failure, and comes back.
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.last.Load().identity(); known != 0 && m.Exists() && m.Identity != known {
		f.startSuccessor(f.newSuccessor(ctx))
	}
}

func (f *follower) newSuccessor(ctx context.Context) (context.Context, *follower) {
	return newFollower(ctx, &Mirror{list: f.list, isSuccessor: true})
}

func (f *follower) startSuccessor(ctx context.Context, second *follower) {
	f.list.db.peer.Go(func() { second.followFeed(ctx) })
	f.list.db.peer.Go(func() { second.loadWhenOwed(ctx) })
	f.successor.Store(second.Mirror)
}

// endSuccessor is called once checks no longer need it. The caller holds the lock.
func (f *follower) endSuccessor() {
	if successor := f.successor.Swap(nil); successor != nil {
		successor.follower.stop()
	}
}

// orientAsSuccessor takes whichever list has the name, where the DB keeps to the one it knew.
func (f *follower) orientAsSuccessor(ctx context.Context) (banredis.Position, error) {
	in, m, err := f.list.db.find(ctx, f.list.name)
	if err != nil {
		return banredis.Position{}, err
	} else if !m.Exists() {
		return banredis.Position{}, ErrNotFound
	}
	m.Accepted = true
	return f.meet(ctx, in, m)
}

// hasBlocked is Blocked with no fallback.
func (m *Mirror) hasBlocked(ctx context.Context, v Visitor) bool {
	list := m.trusted.Load()
	return list != nil && list.blocked(ctx, v)
}
