package blocklist

import (
	"context"
	"net/netip"
	"slices"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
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
//  3. A ban that the successor sees removed is removed from all the older lists too. One
//     that expires, or that Redis rolls back, is not.
//  4. The successor ends, with its lost lists, only when the first mirror loads a list
//     from Redis, takes another from SQL or sees a drop. The first mirror's lock guards that.
//  5. A successor may take the first mirror's lock while it holds its own, but not the reverse.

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
		m.detach() // Should this list come back, it takes a load to undo what the successor did.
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

// inherit gives a successor's new load the lists that were lost before it. If it is a load
// of the same list, inherit returns the keys whose bans it lacks. Either may read a whole
// list, so the caller does not hold the lock.
func (m *Mirror) inherit(list *loadedList) (lacking []ban.Key) {
	old := m.last.Load()
	if m.predecessor == nil || old == nil {
		return nil
	}
	if old.identity() != list.identity() {
		list.lost = old.lost.Push(old.Index, list.now())
		return nil
	}
	list.lost = old.lost
	return old.UnbannedIn(list.Index, list.now())
}

// update applies changes from the feed to a list. The caller holds the lock.
func (m *Mirror) update(list *loadedList, verdicts []banpage.KeyVerdict) {
	if m.predecessor != nil {
		m.unbanInOlder(list, list.UnbannedBy(verdicts, list.now()))
	}
	list.Update(verdicts)
}

// unbanLacking is unbanInOlder for the keys that inherit returned. Those that were banned
// during the load are in the list by now. The caller holds the lock.
func (m *Mirror) unbanLacking(list *loadedList, lacking []ban.Key) {
	if len(lacking) > 0 && !m.last.Load().rolledBack {
		m.unbanInOlder(list, slices.DeleteFunc(lacking, func(key ban.Key) bool { return list.Bans(key, list.now()) }))
	}
}

// unbanInOlder removes some keys' bans from the lists before a successor's. The caller
// holds the successor's lock.
func (m *Mirror) unbanInOlder(list *loadedList, keys []ban.Key) {
	if len(keys) == 0 {
		return
	}
	for _, lost := range list.lost {
		lost.Unban(keys)
	}
	first := m.predecessor
	first.mu.Lock()
	defer first.mu.Unlock()
	// A list that is followed in SQL has not been lost, and keeps its bans.
	if kept := first.last.Load(); first.successor.Load() == m && kept.identity() != 0 && kept.in.sql == nil {
		kept.Unban(keys)
	}
}

// screen asks a successor's list and its lost lists about a visitor. Unless one blocks it,
// screen returns the values that none allows, about which an older list decides.
func (l *loadedList) screen(ctx context.Context, v Visitor) (rest Visitor, blocked bool) {
	if l == nil {
		return v, false
	}
	if l.blocked(ctx, v) {
		return v, true
	}
	v = l.withoutAllowed(v)
	for _, index := range l.lost {
		lost := loadedList{Index: index, now: l.now}
		if lost.blocked(ctx, v) {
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
