package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
)

const (
	leaseTerm = 15 * time.Second
	// takeoverGrace is how late an evaluation must be for a server with older files to do it.
	takeoverGrace = 5 * time.Second
	// outageTolerance is how long a group's state waits for evaluations to resume.
	outageTolerance = time.Hour
	// tombstoneTerm is how long a removed group keeps its head, which tells it from one that Redis has lost.
	tombstoneTerm = 24 * time.Hour
	retryPause    = time.Second
)

// keepEvaluating does this server's share of a group's evaluations, until wake is closed.
func (m *Manager) keepEvaluating(ctx context.Context, id groupID, wake signal) {
	for {
		pause := m.step(ctx, id)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case _, open := <-wake:
			if !open {
				return
			}
		}
	}
}

// step evaluates a group if that is due and no other server does, and returns when to look again.
func (m *Manager) step(ctx context.Context, id groupID) (pause time.Duration) {
	h, err := m.ledger.head(ctx, id)
	m.noteContact(err)
	if err != nil || m.config.Series() == nil {
		return retryPause // Upkeep logs that Redis cannot be read.
	}
	g, due := m.plan(id, h)
	if g == nil {
		return retryPause
	}
	now := m.now()
	if leased := time.UnixMilli(h.LeasedUntil); leased.After(now) && leased.Sub(now) < 2*leaseTerm {
		return min(leased.Sub(now), g.tickAfter(now).Sub(now))
	}
	if due.After(now) {
		return min(due.Sub(now), time.Minute)
	}
	if g.removed() && h.tombstone() && now.Sub(time.UnixMilli(h.At)) >= tombstoneTerm {
		err = m.forget(ctx, id, h)
	} else {
		err = m.evaluateOnce(ctx, g, h, now)
	}
	if errors.Is(err, errOvertaken) {
		return 0
	}
	m.note(ctx, g.task(), err)
	if errors.Is(err, fault.ErrTryAgain) {
		return retryPause
	}
	now = m.now()
	return g.tickAfter(now).Sub(now)
}

// task names the evaluation of g among this server's failures.
func (g *Group) task() string { return fmt.Sprintf("evaluate group %q of store %s", g.Name, g.Store) }

// plan returns the definition that this server would evaluate, and from when it may.
//
// While servers have different files, those with the newest version evaluate it. The others
// step in only if an evaluation is missed, so a group does not flip between versions.
func (m *Manager) plan(id groupID, h head) (g *Group, due time.Time) {
	g, next := m.config.Files.inForce()[id], time.UnixMilli(h.Next)
	switch {
	case g == nil:
		return m.planRemoval(id, h)
	case time.UnixMilli(h.At).Sub(m.now()) > time.Minute: // The clock has been set back.
		return g, time.Time{}
	case g.Version == h.Version:
		return g, next
	case h.Version == "" || g.Modified.UnixMilli() > h.Modified:
		return g, time.UnixMilli(h.At).Add(g.resolution())
	}
	return g, m.missedFrom(next).Add(takeoverGrace)
}

// planRemoval is plan for a group that is not in this server's files.
func (m *Manager) planRemoval(id groupID, h head) (g *Group, due time.Time) {
	last, next := m.lastKnown(id), time.UnixMilli(h.Next)
	switch {
	case last == nil || last.forgotten(h):
		return nil, due
	case h.tombstone() && last.removed():
		if last.hasAlerts() || h.Unannounced > 0 {
			return last.emptied(), next
		}
		return last.emptied(), time.UnixMilli(h.At).Add(tombstoneTerm)
	case last.Server == m.config.Watcher.Server || slices.Contains(m.config.Files.paths, last.File):
		return last.emptied(), m.missedFrom(next).Add(takeoverGrace)
	}
	// The group may belong to a server that is only down.
	return last.emptied(), m.missedFrom(next).Add(outageTolerance)
}

// evaluateOnce takes the lease, evaluates g, stores the result and announces it.
func (m *Manager) evaluateOnce(ctx context.Context, g *Group, h head, now time.Time) error {
	id, at := g.id(), g.tick(now)
	if g.Version != h.Version || at.UnixMilli() <= h.At {
		at = now.Truncate(g.resolution()) // A new version does not wait for its tick.
	}
	lease := peer.Lease{Term: leaseTerm, Extend: func(ctx context.Context) error {
		// If the call were cut short, h might fall behind Redis.
		return m.ledger.lease(context.WithoutCancel(ctx), id, &h, m.now().Add(leaseTerm).UnixMilli())
	}}
	if err := lease.Extend(ctx); err != nil {
		return err
	}
	leased := h
	held, stop := lease.KeepAlive(ctx)
	s, err := m.lastState(held, id, leased)
	if err == nil {
		s = m.evaluate(held, g, s, at)
		err = context.Cause(held)
	}
	stop()
	if err == nil {
		err = m.ledger.commit(ctx, id, &h, s, g.tickAfter(m.now()))
	}
	if err != nil {
		_ = m.ledger.lease(context.WithoutCancel(ctx), id, &h, 0) // Otherwise it runs out.
		return err
	}
	m.learn(s.group)
	m.wakeSenders()
	return m.announce(ctx, id, &h, s.carry.Outbox)
}

// lastState falls back on this server's copy if Redis has lost the state or gone back in
// time. The alerts that were announced must go on, and must still end.
func (m *Manager) lastState(ctx context.Context, id groupID, h head) (s state, err error) {
	if h.State.Count > 0 {
		s.group, err = m.ledger.load(ctx, id, h, &s.carry)
	}
	if errors.Is(err, errPageGone) {
		m.config.Logger.Error("a rule group goes on from this server's copy of its alerts", "group", id, "error", err)
	} else if err != nil {
		return s, err
	}
	if known := m.lastKnown(id); s.group == nil || m.supersedes(known, s.group.EvaluatedAt) {
		s.group = known
	}
	if s.group == nil {
		s.group = new(Group)
	}
	return s, nil
}

func (m *Manager) noteContact(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.reachableSince = time.Time{}
	} else if m.reachableSince.IsZero() {
		m.reachableSince = m.now()
	}
}

// missedFrom returns from when an evaluation that was due counts as missed. No server is
// to blame for the time in which Redis did not answer.
func (m *Manager) missedFrom(due time.Time) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	since := m.reachableSince
	if since.IsZero() {
		since = m.now()
	}
	if since.After(due) {
		return since
	}
	return due
}
