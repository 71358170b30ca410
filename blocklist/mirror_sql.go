package blocklist

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// mostReplayed is how many revisions are worth replaying, rather than loading the list.
const mostReplayed = 20_000

// followSQL keeps a list whose authority is SQL current while Redis fails to. One that
// refuses writes still answers, so it also fails if it lacks what SQL had a pause ago.
func (m *Mirror) followSQL(ctx context.Context) {
	failing := false
	var due sqlRevision
	// A Redis that hangs at the start is not waited for.
	next := time.Now().Add(pollInterval / 2)
	for ; ; next = wait.NextBeat(time.Now().Add(pollInterval/2), pollInterval) {
		select {
		case <-ctx.Done():
			return
		case <-m.sqlSoon:
		case <-time.After(time.Until(next)):
		}
		if !m.redisFails(due) {
			due = m.lastInSQL(ctx)
			continue
		}
		due = sqlRevision{}
		err := m.catchUpWithSQL(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			m.list.db.peer.Logger.Error("a blocklist's mirror cannot follow SQL in place of Redis", "list", m.list.name, "error", err)
		}
		failing = err != nil

		m.mu.Lock()
		m.followingSQL = m.followingSQL && !failing
		if m.err != nil || m.followingSQL {
			m.markTried()
		}
		m.mu.Unlock()
	}
}

// sqlRevision is a revision of the list that has some identity.
type sqlRevision struct{ identity, number int64 }

// lastInSQL returns zeros unless SQL is the authority of the mirror's list, and answers.
func (m *Mirror) lastInSQL(ctx context.Context) sqlRevision {
	list := m.last.Load()
	if list.identity() == 0 || list.in.sql == nil {
		return sqlRevision{}
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	head, _ := list.in.sql.Head(ctx) // Redis is then the best there is, and the upkeep logs why.
	return sqlRevision{list.identity(), head.Revision}
}

// redisFails is false during a load that may end the failure, which a change from SQL would void.
func (m *Mirror) redisFails(due sqlRevision) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	lags := m.in != nil && m.in.redis.Identity == due.identity && m.revision < due.number
	return time.Now().After(m.silentAfter) || (lags || m.hasFailed()) && m.duringLoad == nil
}

func (m *Mirror) catchUpWithSQL(ctx context.Context) error {
	old := m.last.Load()
	in, err := m.instanceInSQL(ctx, old)
	if in == nil || in.sql == nil {
		return err
	}
	err = m.replaySQL(ctx, in, old)
	if !errors.Is(err, bansql.ErrNoList) && !errors.Is(err, bansql.ErrDiverged) {
		return err
	}
	dropped := false
	if errors.Is(err, bansql.ErrNoList) {
		dropped, err = m.list.db.sql.HasHad(ctx, in.redis.Identity)
		if err == nil && !dropped {
			err = in.notOurDatabase()
		}
	}
	if dropped {
		// A restore gives the name to another list as it drops this one.
		next, err := m.instanceInSQL(ctx, nil)
		if err != nil {
			return err
		}
		if next != nil {
			return m.replaySQL(ctx, next, old)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case old.identity() == 0 || m.last.Load() != old:
	case dropped:
		m.dropped = true
		m.forget()
	default:
		old.minRevision = 0 // This database will never publish that revision.
	}
	return err
}

// instanceInSQL returns the instance of a list, or else that of its name in SQL, or nil.
func (m *Mirror) instanceInSQL(ctx context.Context, list *loadedList) (*instance, error) {
	if list.identity() != 0 {
		return list.in, nil
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	r, err := m.list.db.sql.Lookup(ctx, m.list.name)
	if r.Identity == 0 {
		return nil, err
	}
	return m.list.db.newInstance(m.list.name, r, banredis.Marker{})
}

// replaySQL brings the mirror from old, which may be nil or another list, to the last revision.
func (m *Mirror) replaySQL(ctx context.Context, in *instance, old *loadedList) error {
	defer m.loadingSQL.Store(nil)
	list := old
	for {
		var head ban.Head
		m.mu.Lock()
		at := m.at
		if list.identity() == in.redis.Identity {
			head = list.head
		}
		m.mu.Unlock()

		step, err := in.stepAfter(ctx, head)
		switch {
		case err != nil:
			return err
		case step.reload || list.NeedsReload():
			m.loadingSQL.Store(in)
			if list, err = in.loadFromSQL(ctx); err != nil {
				return err
			}
		case list != old && step.More:
			list.Update(step.verdicts)
			list.head = step.Head
		case m.last.Load() != old:
			return nil // Redis has been quicker.
		case m.applySQL(old, list, at, step):
			old = list
			if !step.More {
				return nil
			}
		}
	}
}

// applySQL does nothing if the feed has moved on from at, since that may have said later things.
func (m *Mirror) applySQL(old, list *loadedList, at banredis.Position, step sqlStep) (applied bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.Load() != old || m.at != at {
		return false
	}
	if list != old || step.Head != list.head {
		m.detach()
		list.Update(step.verdicts)
		list.head, list.minRevision = step.Head, step.Revision
	}
	if list != old {
		m.take(list)
	}
	if list.identity() != old.identity() {
		m.endSuccessor()
	}
	if !step.More {
		m.confirmedRevision, m.followingSQL = step.Revision, true
		m.trust()
	}
	return true
}

// sqlStep is some revisions in a row, and the present verdicts of the keys that they changed.
type sqlStep struct {
	ban.Backlog
	verdicts []banpage.KeyVerdict
	// reload is set if it takes a load instead.
	reload bool
}

func (in *instance) stepAfter(ctx context.Context, head ban.Head) (step sqlStep, err error) {
	if head.Token == "" {
		return sqlStep{reload: true}, nil
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	// Only this tells of a drop, since the audit log outlives it.
	last, err := in.sql.Head(ctx)
	if err != nil || last == head {
		return sqlStep{Backlog: ban.Backlog{Head: head}}, err
	}
	step.Backlog, err = in.sql.Since(ctx, head)
	step.reload = step.Imported > 0 || last.Revision-head.Revision > mostReplayed
	if err != nil || step.reload {
		return step, err
	}
	entries, err := in.sql.At(ctx, ban.HashesOf(step.Changes))
	verdicts := maps.Collect(ban.Verdicts(entries))
	for _, change := range step.Changes {
		step.verdicts = append(step.verdicts, banpage.KeyVerdict{Key: change.Key, Verdict: verdicts[change.Key]})
	}
	return step, err
}

func (in *instance) loadFromSQL(ctx context.Context) (*loadedList, error) {
	hurried, cancel := peer.Hurry(ctx)
	defer cancel()
	head, err := in.sql.Head(hurried)
	if err != nil {
		return nil, err
	}
	format, start := in.redis.Format, ban.Hash(0)
	builder := banindex.NewBuilder(format)
	err = in.sql.Scan(ctx, 0, func(entries []ban.Hashed) (err error) {
		page := banpage.Page{Entries: entries}
		if in.settings.Structure == Bloom {
			// A hash range becomes a filter as it would in Redis, and so takes as little memory.
			page, err = format.Decode(format.Encode(0, entries), "")
		}
		builder.Add(start, page)
		if len(entries) > 0 {
			start = entries[len(entries)-1].Hash + 1
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	list := in.db.newLoadedList(builder.Index(), in)
	list.head = head
	return list, nil
}
