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
func (m *Mirror) seekSuccessor(ctx context.Context) {
	if m.isSuccessor || m.successor.Load() != nil {
		return
	}
	hurried, cancel := peer.Hurry(ctx)
	defer cancel()
	marker, _ := m.list.db.failFast.Lookup(hurried, m.list.name) // The feed reports a failure, and comes back.
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.last.Load().identity(); known != 0 && marker.Exists() && marker.Identity != known {
		m.startSuccessor(m.newSuccessor(ctx))
	}
}

func (m *Mirror) newSuccessor(ctx context.Context) (context.Context, *Mirror) {
	second := &Mirror{list: m.list, isSuccessor: true}
	return second.prepare(ctx), second
}

func (m *Mirror) startSuccessor(ctx context.Context, second *Mirror) {
	m.list.db.peer.Go(func() { second.followFeed(ctx) })
	m.list.db.peer.Go(func() { second.loadOnRequest(ctx) })
	m.successor.Store(second)
}

// endSuccessor is called once checks no longer need it. The caller holds the lock.
func (m *Mirror) endSuccessor() {
	if successor := m.successor.Swap(nil); successor != nil {
		successor.stop()
	}
}

// readMarkerAsSuccessor takes whichever list has the name, where the DB keeps to the one it knew.
func (m *Mirror) readMarkerAsSuccessor(ctx context.Context) (banredis.Position, error) {
	in, marker, err := m.list.db.find(ctx, m.list.name)
	if err != nil {
		return banredis.Position{}, err
	} else if !marker.Exists() {
		return banredis.Position{}, ErrNotFound
	}
	marker.Accepted = true
	return m.checkMarker(ctx, in, marker)
}

// hasBlocked is Blocked with no fallback.
func (m *Mirror) hasBlocked(ctx context.Context, v Visitor) bool {
	list := m.trusted.Load()
	return list != nil && list.blocked(ctx, v)
}
