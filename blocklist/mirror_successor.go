package blocklist

import (
	"context"
	"net/netip"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// A list that takes the name of a lost one does not replace it until a person accepts
// that. Meanwhile the mirror keeps the list that it had, and a second mirror, its
// successor, follows whichever list has the name. Redis may lose that one too, and the next.
//
//  1. No loss lifts a ban. When the successor loads another list, the one that it had joins
//     the new one's lost lists, and both take effect in one atomic store. On disk they are
//     in one file.
//  2. The newest list that bans or allows a value decides about it.
//  3. An older list never changes. The feed has no sources, so a mirror cannot tell whether a ban
//     that the successor sees removed is the one that an older list has.
//  4. The successor ends, with its lost lists, only when the first mirror loads a list
//     from Redis, takes another from SQL or sees a drop. The first mirror's lock guards that.

// seekSuccessor starts a successor if another list has the name. It ends with ctx at the latest.
func (m *Mirror) seekSuccessor(ctx context.Context) {
	if m.predecessor != nil || m.successor.Load() != nil {
		return
	}
	hurried, cancel := peer.Hurry(ctx)
	defer cancel()
	marker, _ := m.list.db.failFast.Lookup(hurried, m.list.name) // The feed reports a failure, and comes back.
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.last.Load().identity(); known != 0 && marker.Exists() && marker.Identity != known {
		m.detach() // Should this list come back, its load ends the successor.
		m.startSuccessor(m.newSuccessor(ctx))
	}
}

func (m *Mirror) newSuccessor(ctx context.Context) (context.Context, *Mirror) {
	successor := &Mirror{list: m.list, predecessor: m}
	return successor.prepare(ctx), successor
}

func (m *Mirror) startSuccessor(ctx context.Context, successor *Mirror) {
	m.successor.Store(successor)
	m.list.db.peer.Go(func() { successor.followFeed(ctx) })
	m.list.db.peer.Go(func() { successor.loadOnRequest(ctx) })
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
	}
	if !marker.Exists() {
		return banredis.Position{}, ErrNotFound
	}
	marker.Accepted = true
	return m.checkMarker(ctx, in, marker)
}

// inherit gives a successor's new load the lists that were lost before it. That may read
// whole lists, so the caller does not hold the lock.
func (m *Mirror) inherit(list *loadedList) {
	old := m.last.Load()
	if m.predecessor == nil || old == nil {
		return
	}
	list.lost = old.lost
	if old.identity() != list.identity() {
		list.lost = old.lost.Push(old.Index, list.now())
	}
}

// screen asks a successor's list and its lost lists about a visitor. Unless one blocks it,
// screen returns the values that none allows, about which an older list decides.
func (l *loadedList) screen(ctx context.Context, v Visitor, why *denial) (rest Visitor, blocked bool) {
	if l == nil {
		return v, false
	}
	if l.blocked(ctx, &v, why) {
		return v, true
	}
	v = l.withoutAllowed(v)
	for _, index := range l.lost {
		lost := loadedList{Index: index, now: l.now, horizon: l.horizon}
		if lost.blocked(ctx, &v, why) {
			return v, true
		}
		v = lost.withoutAllowed(v)
	}
	return v, false
}

func (l *loadedList) withoutAllowed(v Visitor) Visitor {
	allowed := func(until int64) bool { return until > 0 && until > l.now() }
	if v.IP.IsValid() && allowed(l.Address(v.IP).AllowUntil) {
		v.IP = netip.Addr{}
	}
	if v.User != "" && allowed(l.User(v.User).AllowUntil) {
		v.User = ""
	}
	if v.Device != "" && allowed(l.Device(v.Device).AllowUntil) {
		v.Device = ""
	}
	return v
}
