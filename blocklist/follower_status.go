package blocklist

import (
	"context"
	"errors"
	"time"
)

func (f *follower) recovered() {
	if f.complained() {
		f.list.db.peer.Logger.Info("a blocklist's mirror is current again", "list", f.list.name)
	}
	f.err, f.followingSQL = nil, false
}

// answered notes that Redis is not silent. The caller holds the lock.
func (f *follower) answered() { f.silentAfter = time.Now().Add(2 * pollInterval) }

// complained reports whether an error has been logged. A list yet to be made is none.
func (f *follower) complained() bool { return f.err != nil && !errors.Is(f.err, ErrNotFound) }

// confirm notes that the feed has been read to its end. The caller holds the lock.
// A load that the feed asked for does not age the mirror unless it fails: a long
// one must not hand the checks to the fallback.
func (f *follower) confirm() {
	if f.paid == f.owed {
		f.confirmedRevision = f.revision
	} else if f.paid < f.jumped || f.err != nil {
		return
	}
	f.recovered()
	f.trust()
}

// trust notes that the last good list is current. The caller holds the lock.
func (f *follower) trust() { f.trustAsOf(time.Now()) }

func (f *follower) trustAsOf(confirmedAt time.Time) {
	f.confirmedAt = confirmedAt
	left := f.options.MaxAge - time.Since(confirmedAt)
	switch {
	case f.options.MaxAge == 0:
	case left <= 0:
		return
	case f.expire == nil:
		f.expire = time.AfterFunc(left, f.distrustIfOld)
	default:
		f.expire.Reset(left)
	}
	f.trusted.Store(f.last.Load())
}

func (f *follower) distrustIfOld() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.confirmedAt) >= f.options.MaxAge {
		f.trusted.Store(nil)
	}
}

// report keeps an error until the next confirmation, and logs the first.
func (f *follower) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	first := !f.complained()
	if first && !errors.Is(err, ErrNotFound) {
		f.list.db.peer.Logger.Error("a blocklist's mirror is not keeping up", "list", f.list.name, "error", err)
	}
	f.err = err
	if errors.Is(err, ErrNotFound) {
		f.haveTry()
		return
	}
	f.failing.Store(true)
	if first {
		wake(f.noteSoon)
	}
	if f.list.db.sql == nil {
		f.haveTry()
	} else if first {
		wake(f.sqlSoon)
	}
}

func (f *follower) status() MirrorStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := MirrorStatus{
		Loaded: f.last.Load() != nil, FallingBack: f.trusted.Load() == nil, FellBack: timeOf(f.fellBack.Load()),
		FollowingSQL: f.followingSQL, Losses: f.losses, Err: f.err, DiskErr: f.diskErr,
	}
	if s.Loaded {
		s.Revision, s.Age = f.confirmedRevision, time.Since(f.confirmedAt)
	}
	return s
}
