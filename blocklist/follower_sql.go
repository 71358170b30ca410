package blocklist

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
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
func (f *follower) followSQL(ctx context.Context) {
	failing := false
	var due sqlRevision
	// A Redis that hangs at the start is not waited for.
	for pause := pollInterval / 2; ; pause = pollInterval {
		select {
		case <-ctx.Done():
			return
		case <-f.sqlSoon:
		case <-time.After(pause):
		}
		if !f.redisFails(due) {
			due = f.lastInSQL(ctx)
			continue
		}
		due = sqlRevision{}
		err := f.catchUpWithSQL(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.list.db.peer.Logger.Error("a blocklist's mirror cannot follow SQL in place of Redis", "list", f.list.name, "error", err)
		}
		failing = err != nil

		f.mu.Lock()
		f.followingSQL = f.followingSQL && !failing
		if f.err != nil || f.followingSQL {
			f.haveTry()
		}
		f.mu.Unlock()
	}
}

// sqlRevision is a revision of the list that has some identity.
type sqlRevision struct{ identity, number int64 }

// lastInSQL returns zeros unless SQL is the authority of the mirror's list, and answers.
func (f *follower) lastInSQL(ctx context.Context) sqlRevision {
	list := f.last.Load()
	if list.identity() == 0 || list.in.sql == nil {
		return sqlRevision{}
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	head, _ := list.in.sql.Head(ctx) // Redis is then the best there is, and the upkeep logs why.
	return sqlRevision{list.identity(), head.Revision}
}

// redisFails is false during a load that may end the failure, which a change from SQL would void.
func (f *follower) redisFails(due sqlRevision) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	lags := f.in != nil && f.in.redis.Identity == due.identity && f.revision < due.number
	return time.Now().After(f.silentAfter) || (lags || f.complained()) && f.heard == nil
}

func (f *follower) catchUpWithSQL(ctx context.Context) error {
	old := f.last.Load()
	in, err := f.instanceInSQL(ctx, old)
	if in == nil || in.sql == nil {
		return err
	}
	err = f.replaySQL(ctx, in, old)
	if !errors.Is(err, bansql.ErrNoList) && !errors.Is(err, bansql.ErrDiverged) {
		return err
	}
	dropped := false
	if errors.Is(err, bansql.ErrNoList) {
		dropped, err = f.list.db.sql.HasHad(ctx, in.redis.Identity)
		if err == nil && !dropped {
			err = in.notOurDatabase()
		}
	}
	if dropped {
		// A restore gives the name to another list as it drops this one.
		if next, err := f.instanceInSQL(ctx, nil); err != nil {
			return err
		} else if next != nil {
			return f.replaySQL(ctx, next, old)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case old.identity() == 0 || f.last.Load() != old:
	case dropped:
		f.dropped = true
		f.forget()
	default:
		old.floor = 0 // This database will never publish that revision.
	}
	return err
}

// instanceInSQL returns the instance of a list, or else that of its name in SQL, or nil.
func (f *follower) instanceInSQL(ctx context.Context, list *mirrored) (*instance, error) {
	if list.identity() != 0 {
		return list.in, nil
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	r, err := f.list.db.sql.Lookup(ctx, f.list.name)
	if r.Identity == 0 {
		return nil, err
	}
	return f.list.db.newInstance(f.list.name, r, banredis.Marker{})
}

// replaySQL brings the mirror from old, which may be nil or another list, to the last revision.
func (f *follower) replaySQL(ctx context.Context, in *instance, old *mirrored) error {
	defer f.loadingSQL.Store(nil)
	list := old
	for {
		var head bansql.Head
		f.mu.Lock()
		at := f.at
		if list.identity() == in.redis.Identity {
			head = list.head
		}
		f.mu.Unlock()

		step, err := in.stepAfter(ctx, head)
		switch {
		case err != nil:
			return err
		case step.reload || list.Worn():
			f.loadingSQL.Store(in)
			if list, err = in.loadFromSQL(ctx); err != nil {
				return err
			}
		case list != old && step.More:
			list.Update(step.verdicts)
			list.head = step.Head
		case f.last.Load() != old:
			return nil // Redis has been quicker.
		case f.applySQL(old, list, at, step):
			old = list
			if !step.More {
				return nil
			}
		}
	}
}

// applySQL does nothing if the feed has moved on from at, since that may have said later things.
func (f *follower) applySQL(old, list *mirrored, at banredis.Position, step sqlStep) (applied bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.Load() != old || f.at != at {
		return false
	}
	if list != old || step.Head != list.head {
		f.detach()
		list.Update(step.verdicts)
		list.head, list.floor = step.Head, step.Revision
	}
	if list != old {
		f.take(list)
	}
	if !step.More {
		f.confirmedRevision, f.followingSQL = step.Revision, true
		f.trust()
	}
	return true
}

// sqlStep is some revisions in a row, and the present verdicts of the keys that they changed.
type sqlStep struct {
	bansql.Backlog
	verdicts []banpage.KeyVerdict
	// reload is set if it takes a load instead.
	reload bool
}

func (in *instance) stepAfter(ctx context.Context, head bansql.Head) (step sqlStep, err error) {
	if head.Token == "" {
		return sqlStep{reload: true}, nil
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	// Only this tells of a drop, since the audit log outlives it.
	last, err := in.sql.Head(ctx)
	if err != nil || last == head {
		return sqlStep{Backlog: bansql.Backlog{Head: head}}, err
	}
	step.Backlog, err = in.sql.Since(ctx, head)
	step.reload = step.Imported > 0 || last.Revision-head.Revision > mostReplayed
	if err != nil || step.reload {
		return step, err
	}
	var hashes []ban.Hash
	for _, change := range step.Changes {
		hashes = append(hashes, change.Hash)
	}
	entries, err := in.sql.At(ctx, hashes)
	verdicts := maps.Collect(ban.Verdicts(entries))
	for _, change := range step.Changes {
		step.verdicts = append(step.verdicts, banpage.KeyVerdict{Key: change.Key, Verdict: verdicts[change.Key]})
	}
	return step, err
}

func (in *instance) loadFromSQL(ctx context.Context) (*mirrored, error) {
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
			// A stretch becomes a filter as it would in Redis, and so takes as little memory.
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
	list := newMirrored(builder.Index(), in)
	list.head = head
	return list, nil
}
