package redisx

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// grace is how long writes go on waiting for a primary's last replica, or for any where
	// there are no voters to ask. It outlasts a replica's reconnection, and the replacement of
	// a primary that its replicas have left.
	grace = 3 * time.Second
	// aloneFor is how long a primary that has no replica and no voters is taken to stay so. No
	// replica attaches and syncs in that time, and a busy writer saves nearly every INFO.
	aloneFor = time.Millisecond
	// Where there are voters, a WAIT lasts only for a glance, since it may count on a replica that
	// has left or been promoted. Once a connected one has missed a glance, WAITs are whole for slowFor.
	glance, slowFor = 100 * time.Millisecond, 10 * time.Second
	// askAgain is how long a server that has refused WAIT is not sent it.
	askAgain = time.Minute
	// The voters are polled this often while no replica is missing, and while writes wait for them.
	idlePoll, urgentPoll = 10 * time.Second, 100 * time.Millisecond
)

// standby decides which writes to one primary are acknowledged, at the default level.
//
//  1. A write needs every replica that keeps up: those that did before, and those in the INFO
//     of its own pipeline. So no stale knowledge lets one through, beyond aloneFor.
//  2. A replica that fails to confirm stops counting, until it has caught up.
//  3. While a replica that could be promoted does not count, a write also needs the voters
//     to back the primary. They must have been in touch with it since the replica went
//     missing, so a partition cannot pass for a replica's death. Voters that
//     may not be asked back nothing.
type standby struct {
	// voters is nil where no failover is known to be automatic.
	voters voters
	logger *slog.Logger

	// mu is held during a poll, so that writes share one.
	mu sync.Mutex
	// Until waitDenied, WAIT is not sent.
	waitDenied time.Time
	// aloneUntil ends the time for which there is known to be nobody to wait for.
	aloneUntil time.Time
	// Until slowUntil, the replicas get more than a glance.
	slowUntil time.Time
	replicaState
}

// replicaState is what is known in one history.
type replicaState struct {
	history string
	// want replicas keep up, of at most seen. One that is short of floor does not.
	want, seen int
	floor      int64
	// Writes have not been confirmed since failingSince, when the primary was at failingAt.
	failingSince time.Time
	failingAt    int64
	// missingSince is when a replica went missing, or zero if the voters knew of that before.
	missingSince time.Time
	poll         poll
	polledAt     time.Time
	// seenAtPoll lets a census hear of a new replica at once.
	seenAtPoll int
}

// attempt is how one pipeline of writes fared.
type attempt struct {
	Replication
	node               redis.UniversalClient
	awaited, confirmed int
	// waitedOut is set if the replicas had all the time that they are due.
	waitedOut bool
	// refused is set if no call has succeeded, so that there is nothing to acknowledge.
	refused      bool
	began, ended time.Time
}

// waitPlan is the WAIT of a write. With no timeout, the write need not even ask about replicas.
type waitPlan struct {
	replicas int
	timeout  time.Duration
}

func (s *standby) plan(now time.Time) waitPlan {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case now.Before(s.waitDenied), s.want == 0 && now.Before(s.aloneUntil):
		return waitPlan{}
	case s.voters != nil && !now.Before(s.slowUntil):
		return waitPlan{s.want, glance}
	}
	return waitPlan{s.want, longestWait}
}

func (s *standby) deny(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitDenied = now.Add(askAgain)
}

// loseTouch notes that the primary has not answered, and so may have a successor.
func (s *standby) loseTouch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowUntil = time.Time{}
}

// look has the next writes wait for the replicas that a primary has.
func (s *standby) look(r Replication) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(r)
}

func (s *standby) follow(r Replication) {
	if r.History != s.history {
		s.replicaState = replicaState{history: r.History}
	}
	s.want, s.seen = max(s.want, r.reached(s.floor)), max(s.seen, r.Live+r.silent)
	if r.required {
		s.want = max(s.want, 1)
	}
	// A WAIT that succeeds does not show this, since it does so at once after a call that wrote nothing.
	if r.reached(s.failingAt+1) >= s.want {
		s.failingSince = time.Time{}
	}
}

// judge returns why an attempt's writes cannot be acknowledged, if they cannot.
func (s *standby) judge(ctx context.Context, a attempt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(a.Replication)
	if s.voters == nil && s.seen+a.syncing == 0 {
		s.aloneUntil = a.began.Add(aloneFor)
	}
	if want := s.want; a.confirmed < want {
		switch {
		case a.awaited < want:
		case a.waitedOut, a.confirmed >= a.Live+a.syncing: // More time is of no use to one that is not connected.
			s.failed(a)
		default:
			s.slowUntil = a.ended.Add(slowFor)
		}
		return unconfirmed(a.confirmed, want)
	}
	if s.voters == nil || a.refused {
		return nil
	}
	return s.consultVoters(ctx, a)
}

// failed notes a WAIT that timed out, and stops counting on the replicas that it lacked if that is due.
func (s *standby) failed(a attempt) {
	if s.failingSince.IsZero() {
		s.failingSince, s.failingAt = a.ended, a.Offset
	}
	alone, graceOver := a.confirmed == 0, a.ended.Sub(s.failingSince) >= grace
	if alone && a.required || !graceOver && (alone || s.voters == nil) {
		return
	}
	s.logger.Warn("a replica does not confirm a primary's writes, and a failover to it can lose those that are made without it",
		"confirming", a.confirmed, "replicas", s.want)
	s.want, s.floor = a.confirmed, a.Offset+1
	s.missingSince, s.failingSince = s.failingSince, time.Time{}
	s.poll.backed, s.polledAt = false, time.Time{}
}

func (s *standby) anyMissing() bool { return s.want < max(s.seen, s.poll.replicas) }

// consultVoters keeps rule 3.
func (s *standby) consultVoters(ctx context.Context, a attempt) error {
	term := idlePoll
	if s.anyMissing() || s.poll.err != nil {
		term = urgentPoll
		if s.poll.backed {
			term = s.poll.holds
		}
	}
	if a.ended.Sub(s.polledAt) >= term || s.seen > s.seenAtPoll {
		s.takePoll(ctx, a)
	}
	switch {
	case s.poll.err != nil:
		return fault.TryAgainf("cannot learn which replicas must confirm the write (%s); try again", s.poll.err.Error())
	case !s.anyMissing():
		s.missingSince, s.poll.backed = time.Time{}, false
		return nil
	case s.poll.backed:
		return nil
	case s.poll.denial != nil:
		return fault.TryAgainf("a replica has not confirmed the write, and this user may not ask %s whether a failover could discard it (%s); "+
			"restore the replica or allow the command, or give a failover client's options as Options.Sentinel", s.voters, s.poll.denial.Error())
	}
	return fault.TryAgainf("a replica has not confirmed the write, and too few of %s vouch for the primary, "+
		"so a failover could discard it; check the network between them, then try again", s.voters)
}

func (s *standby) takePoll(ctx context.Context, a attempt) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pollTimeout)
	defer cancel()
	first, began := s.polledAt.IsZero() && s.poll == poll{}, time.Now()
	p := s.voters.poll(ctx, ballot{primary: a.node, Replication: a.Replication, since: s.missingSince, needed: s.anyMissing()})
	switch {
	case denied(p.err):
		p = poll{replicas: s.poll.replicas, denial: p.err}
	case p.err != nil && !first && s.poll.err == nil:
		p = poll{replicas: s.poll.replicas} // The last list of replicas stands.
	}
	s.poll, s.polledAt, s.seenAtPoll = p, began, s.seen
	if s.anyMissing() && s.missingSince.IsZero() && p.sound > s.want+a.syncing {
		s.missingSince, s.poll.backed = began, false
	}
}
