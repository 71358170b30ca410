package redisx

import (
	"sync"
	"time"
)

const (
	// grace is how long writes go on waiting after the first that no replica confirmed.
	// It outlasts a replica's reconnection, and the replacement of a primary that its
	// replicas have left.
	grace = 3 * time.Second
	// askAgain is how long a server that has refused WAIT is not sent it.
	askAgain = time.Minute
)

// standby decides whether the writes to one primary wait for a replica, at the default level.
//
//  1. A write that waits is acknowledged only if a replica confirms it.
//  2. A write that does not wait is acknowledged only if the INFO in its own pipeline
//     shows no replica to wait for. So no stale knowledge lets one through.
//  3. Writes stop waiting once they have failed for the grace. They wait again when a
//     replica has all that was written until then.
type standby struct {
	mu          sync.Mutex
	waiting     bool
	deniedUntil time.Time
	// history is that of offset, which is the primary's at failingSince or, once
	// writes have stopped waiting, at that moment.
	history      string
	offset       int64
	failingSince time.Time
}

// plan reports whether the next write is to wait, and whether it may.
func (s *standby) plan(now time.Time) (wait, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting, !now.Before(s.deniedUntil)
}

func (s *standby) deny(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deniedUntil = now.Add(askAgain)
}

// look reports whether there is a replica to wait for, and if so has the next writes wait.
func (s *standby) look(r Replication) (found bool) {
	if !r.primary {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(r)
	found = r.required || r.Live > 0 && r.Confirmed >= s.offset
	if found && !s.waiting {
		s.waiting, s.failingSince = true, time.Time{}
	}
	return found
}

// follow forgets what was known of another primary.
func (s *standby) follow(r Replication) {
	if r.History != s.history {
		s.history, s.waiting, s.offset, s.failingSince = r.History, r.Live > 0, 0, time.Time{}
	}
}

// confirmed notes a WAIT that succeeded. That alone says nothing of the replicas, since
// it succeeds at once after a call that wrote nothing.
func (s *standby) confirmed(r Replication) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(r)
	if s.waiting && r.Confirmed > s.offset {
		s.offset, s.failingSince = 0, time.Time{}
	}
}

// failed notes a WAIT that did not succeed, and reports whether writes stop waiting because of it.
func (s *standby) failed(r Replication, now time.Time) (gaveUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasWaiting := s.waiting
	s.follow(r)
	if s.waiting && r.Confirmed > s.offset { // An earlier failure has passed, so this one has its own grace.
		s.failingSince = time.Time{}
	}
	switch {
	case !s.waiting, r.required:
	case s.failingSince.IsZero():
		s.offset, s.failingSince = r.Offset, now
	case now.Sub(s.failingSince) >= grace:
		s.offset, s.waiting = r.Offset, false
	}
	return wasWaiting && !s.waiting
}
