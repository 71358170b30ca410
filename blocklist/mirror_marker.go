package blocklist

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// readMarker reads the marker, and returns from where to follow the feed.
func (m *Mirror) readMarker(ctx context.Context) (at banredis.Position, err error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if m.predecessor != nil {
		return m.readMarkerAsSuccessor(ctx)
	}
	if marker, absent := m.stillAbsent(ctx); absent {
		return at, m.noteAbsence(marker, notFound(ctx, m.list.name))
	}
	err = m.list.use(ctx, mustExist, func(in *instance) error {
		marker, err := in.redis.Marker(ctx)
		if err == nil {
			at, err = m.checkMarker(ctx, in, marker)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return banredis.Position{}, m.checkAbsence(ctx, err)
	}
	return at, err
}

// checkMarker decides what a marker means for the mirror. Only the feed's goroutine moves
// the position, so it reads that without the lock.
func (m *Mirror) checkMarker(ctx context.Context, in *instance, marker banredis.Marker) (at banredis.Position, err error) {
	if known := m.last.Load().identity(); known != 0 && known != marker.Identity && !marker.Accepted {
		return m.at, replaced(in.name)
	}
	lost, follows := false, false
	if marker.Epoch == m.epoch {
		lost, err = in.redis.Lost(ctx, marker, m.at)
		if err == nil && !lost {
			follows, err = in.redis.Follows(ctx, marker, m.at)
		}
	}
	if err != nil {
		return m.at, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered()
	list := m.last.Load()
	switch {
	case lost && in.settings.Authority == SQL && marker.Revision < m.revision:
		wake(in.db.publishSoon)
		return m.at, fault.TryAgainf("Redis has rolled list %s back; waiting for it to be replayed from SQL", in.name)
	case list.identity() == marker.Identity && marker.Revision < list.minRevision:
		wake(in.db.publishSoon)
		return m.at, fault.TryAgainf("Redis lacks changes to list %s, or has rolled them back; waiting for them to be published from SQL", in.name)
	}
	m.missing.Store(false)
	m.failing.Store(false)
	if follows && !m.detached {
		if m.in.settings != in.settings { // The list has moved to SQL.
			m.in = in
			m.requestLoad()
		}
		if marker.Position() == m.at {
			m.confirm()
			if list != nil && m.loadsDone == m.loadsWanted {
				list.head = headOf(marker)
			}
		}
		return m.at, nil
	}
	if lost && in.settings.Authority == Redis {
		m.losses++
		// A mirror sees a change while its writer still waits for a replica.
		in.db.peer.Logger.Error(banredis.LossMessage+", or had yet to acknowledge; this mirror had seen them", "list", in.name)
	}
	m.at = marker.Position()
	// What changes during a rebuild need not wait for its end.
	if marker.State == banredis.Loading && marker.Epoch != m.epoch {
		m.at = banredis.Position{Token: marker.Epoch}
	}
	m.in, m.epoch, m.revision, m.detached = in, marker.Epoch, marker.Revision, false
	m.requestLoad()
	m.lastJump = m.loadsWanted
	return m.at, nil
}

// stillAbsent takes one look for a list that this process does not have open. Every server
// mirrors the default list, and many never create it.
func (m *Mirror) stillAbsent(ctx context.Context) (_ banredis.Marker, absent bool) {
	db := m.list.db
	names, known := db.inSQL.recent(sqlNamesLast)
	mayBeInSQL := db.sql != nil && (!known || slices.Contains(names, m.list.name))
	if m.last.Load() == nil || mayBeInSQL || !db.peer.Greeted() || db.instances.Attached(m.list.name) != nil {
		return banredis.Marker{}, false
	}
	marker, err := db.failFast.Lookup(ctx, m.list.name)
	return marker, err == nil && !marker.Exists() && marker.State != banredis.Restoring
}

func (m *Mirror) checkAbsence(ctx context.Context, notFound error) error {
	marker, err := m.list.db.failFast.Lookup(ctx, m.list.name)
	if err != nil {
		return err
	}
	if marker.Exists() {
		return notFound // It has just been created.
	}
	return m.noteAbsence(marker, notFound)
}

// noteAbsence tells a list that was dropped, or never was, from one that Redis has lost.
func (m *Mirror) noteAbsence(marker banredis.Marker, notFound error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered()
	isDefault := m.list.name == DefaultList
	if marker.State == banredis.Dropped {
		m.dropped, m.unreadable = true, false
	}
	hadList := m.last.Load().identity() != 0 || m.unreadable && isDefault
	if hadList && marker.State != banredis.Dropped {
		return fault.Damagedf("Redis has lost list %s, or was never told of it; restore it, or create and import it again "+
			"and then run block sync, or let go of it with block drop --force", m.list.name)
	}
	m.forget()
	m.in, m.epoch, m.at, m.revision = nil, "", banredis.Position{}, 0
	if !isDefault {
		return notFound
	}
	m.recovered()
	m.markTried()
	return nil
}
