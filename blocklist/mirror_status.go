package blocklist

import (
	"context"
	"errors"
	"time"
)

func (m *Mirror) recovered() {
	if m.hasFailed() {
		m.list.db.peer.Logger.Info("a blocklist's mirror is current again", "list", m.list.name)
	}
	m.err, m.followingSQL = nil, false
}

// answered notes that Redis is not silent. The caller holds the lock.
func (m *Mirror) answered() { m.silentAfter = time.Now().Add(2 * pollInterval) }

// hasFailed reports whether an error has been logged. A list yet to be made is none.
func (m *Mirror) hasFailed() bool { return m.err != nil && !errors.Is(m.err, ErrNotFound) }

// confirm notes that the feed has been read to its end. The caller holds the lock.
// A load that the feed asked for does not age the mirror unless it fails: a long
// one must not hand the checks to the fallback.
func (m *Mirror) confirm() {
	loading := m.loadsDone < m.loadsWanted
	if loading && (m.loadsDone < m.lastJump || m.err != nil) {
		return
	}
	if !loading {
		m.confirmedRevision = m.revision
	}
	m.recovered()
	m.trust()
}

// trust notes that the last good list is current. The caller holds the lock.
func (m *Mirror) trust() { m.trustAsOf(time.Now()) }

func (m *Mirror) trustAsOf(confirmedAt time.Time) {
	m.confirmedAt = confirmedAt
	left := m.options.MaxAge - time.Since(confirmedAt)
	switch {
	case m.options.MaxAge == 0:
	case left <= 0:
		return
	case m.expire == nil:
		m.expire = time.AfterFunc(left, m.distrustIfOld)
	default:
		m.expire.Reset(left)
	}
	m.trusted.Store(m.last.Load())
}

func (m *Mirror) distrustIfOld() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.confirmedAt) >= m.options.MaxAge {
		m.trusted.Store(nil)
	}
}

// report keeps an error until the next confirmation, and logs the first.
func (m *Mirror) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first := !m.hasFailed()
	if first && !errors.Is(err, ErrNotFound) {
		m.list.db.peer.Logger.Error("a blocklist's mirror is not keeping up", "list", m.list.name, "error", err)
	}
	m.err = err
	if errors.Is(err, ErrNotFound) {
		m.markTried()
		return
	}
	m.failing.Store(true)
	if first {
		wake(m.noteSoon)
	}
	if m.list.db.sql == nil {
		m.markTried()
	} else if first {
		wake(m.sqlSoon)
	}
}

// MirrorStatus says how far a mirror can be trusted.
type MirrorStatus struct {
	// Loaded is set if the mirror has a list, and Revision is that list's.
	Loaded   bool
	Revision int64
	// Age is the time since the list was last known to be current. It stays under
	// a second while all is well.
	Age time.Duration
	// FallingBack is set while the [Fallback] answers.
	FallingBack bool
	// FellBack is when it last did so, or is zero.
	FellBack time.Time
	// FollowingSQL is set while the list is kept current from SQL, since Redis fails.
	FollowingSQL bool
	// Losses counts the times that Redis took back changes that the mirror had seen.
	Losses int
	// Err says why the mirror is not keeping up with Redis, if it is not.
	Err error
	// DiskErr says why the list in [MirrorOptions.Dir] cannot be read or written.
	DiskErr error
}

// Status returns the mirror's state.
func (m *Mirror) Status() MirrorStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := MirrorStatus{
		Loaded: m.last.Load() != nil, FallingBack: m.trusted.Load() == nil, FellBack: timeOf(m.fellBack.Load()),
		FollowingSQL: m.followingSQL, Losses: m.losses, Err: m.err, DiskErr: m.diskErr,
	}
	if s.Loaded {
		s.Revision, s.Age = m.confirmedRevision, time.Since(m.confirmedAt)
	}
	return s
}
