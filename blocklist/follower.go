package blocklist

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

const (
	// pollInterval is how long a follower waits on a quiet feed before it reads the marker.
	pollInterval   = 500 * time.Millisecond
	shortestMaxAge = 4 * pollInterval
	retryInterval  = 200 * time.Millisecond
)

// follower keeps a Mirror up to date. One goroutine follows the feed, and another
// loads the list when that is not enough, so that a load delays no ban. Others follow
// SQL while Redis fails, keep the list on disk, and tell Redis that it is in use.
type follower struct {
	*Mirror
	stop context.CancelFunc
	// tried is closed once the first load has worked or failed.
	tried   chan struct{}
	haveTry func()
	// closing waits for the work that a stop leaves to do.
	closing sync.WaitGroup

	loadSoon, sqlSoon, saveSoon, noteSoon chan struct{}

	mu sync.Mutex
	// in, epoch and at say which feed is being followed, and how far.
	in       *instance
	epoch    string
	at       banredis.Position
	revision int64
	// owed counts the reasons to load, and paid those that a load has met. jumped is
	// what owed was when at last moved other than along the feed.
	owed, paid, jumped int
	// heard is the changes since the load under way began. It is nil without one.
	heard []banpage.KeyVerdict
	// detached is set while the list has come from disk or SQL, and not along the feed.
	// Nothing is taken from Redis until a marker has been met, which asks for a load.
	detached bool
	// dropped is set from a drop until the next list.
	dropped bool
	// silentAfter is when Redis counts as down, unless it answers first.
	silentAfter time.Time

	confirmedAt       time.Time
	confirmedRevision int64
	expire            *time.Timer
	losses            int
	followingSQL      bool
	err, diskErr      error
	// unreadable is set if there was a list on disk, but it could not be had.
	unreadable bool
}

// newFollower returns a follower that has yet to start, and the context that its stop ends.
func newFollower(ctx context.Context, m *Mirror) (context.Context, *follower) {
	ctx, stop := context.WithCancel(ctx)
	f := &follower{Mirror: m, stop: stop, tried: make(chan struct{})}
	for _, soon := range []*chan struct{}{&f.loadSoon, &f.sqlSoon, &f.saveSoon, &f.noteSoon} {
		*soon = make(chan struct{}, 1)
	}
	f.haveTry = sync.OnceFunc(func() { close(f.tried) })
	m.follower = f
	return ctx, f
}

func (m *Mirror) follow() {
	db := m.list.db
	ctx, f := newFollower(db.peer.Lifetime, m)
	feedEnded := make(chan struct{})
	if m.options.Dir != "" {
		disk := f.restoreAll(ctx)
		f.goUntilClosed(func() { f.keepOnDisk(disk, feedEnded) })
	}
	db.followers.Store(f, nil)
	f.goUntilClosed(func() { f.noteUse(ctx) })
	db.peer.Go(func() {
		defer close(feedEnded)
		f.followFeed(ctx)
	})
	db.peer.Go(func() { f.loadWhenOwed(ctx) })
	if db.sql != nil {
		db.peer.Go(func() { f.followSQL(ctx) })
	}
}

// goUntilClosed runs work for which both the mirror's Close and the DB's wait.
func (f *follower) goUntilClosed(work func()) {
	f.closing.Add(1)
	f.list.db.peer.Go(func() {
		defer f.closing.Done()
		work()
	})
}

func (f *follower) followFeed(ctx context.Context) {
	defer f.haveTry()
	var seen int64
	for ctx.Err() == nil {
		at, err := f.orient(ctx)
		f.report(ctx, err)
		if errors.Is(err, ErrDamaged) {
			f.seekSuccessor(ctx)
		}
		if err == nil || errors.Is(err, ErrNotFound) {
			seen = at.Seq
		}
		// Even a feed that cannot be followed tells when to look again.
		for following := true; following; {
			hurried, cancel := peer.Hurry(ctx)
			items, feedErr := f.list.db.failFast.Follow(hurried, f.list.name, seen, pollInterval)
			cancel()
			if feedErr != nil {
				f.report(ctx, feedErr)
				wait.For(ctx, retryInterval)
			} else if len(items) > 0 {
				seen = items[len(items)-1].Seq
			}
			following = len(items) > 0 && err == nil && f.apply(items)
		}
	}
}

// apply reports whether the items follow on from what the mirror has.
func (f *follower) apply(items []banredis.Item) (whole bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.detached || f.in == nil {
		return false
	}
	f.answered()
	var verdicts []banpage.KeyVerdict
	for _, item := range items {
		whole = item.After == f.at.Token
		if !whole {
			break
		}
		f.at, f.revision, verdicts = item.Position, item.Number, append(verdicts, item.Verdicts...)
		if item.Reload {
			f.oweLoad()
		}
	}
	if f.heard != nil {
		f.heard = append(f.heard, verdicts...)
	}
	if list := f.last.Load(); list != nil && list.identity() == f.in.redis.Identity {
		list.Update(verdicts)
		if list.Worn() && f.heard == nil {
			wake(f.loadSoon)
		}
	}
	if whole && len(items) < banredis.MaxItems {
		f.confirm()
	}
	return whole
}

func (f *follower) oweLoad() {
	f.owed++
	wake(f.loadSoon)
}

// orient reads the marker, and returns from where to follow the feed.
func (f *follower) orient(ctx context.Context) (at banredis.Position, err error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if f.isSuccessor {
		return f.orientAsSuccessor(ctx)
	}
	err = f.list.use(ctx, mustExist, func(in *instance) error {
		m, err := in.redis.Marker(ctx)
		if err == nil {
			at, err = f.meet(ctx, in, m)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return banredis.Position{}, f.meetAbsence(ctx, err)
	}
	return at, err
}

// meet decides what a marker means for the mirror. Only the feed's goroutine moves
// the position, so it reads that without the lock.
func (f *follower) meet(ctx context.Context, in *instance, m banredis.Marker) (at banredis.Position, err error) {
	if known := f.last.Load().identity(); known != 0 && known != m.Identity && !m.Accepted {
		return f.at, replaced(in.name)
	}
	lost, follows := false, false
	if m.Epoch == f.epoch {
		lost, err = in.redis.Lost(ctx, m, f.at)
		if err == nil && !lost {
			follows, err = in.redis.Follows(ctx, m, f.at)
		}
	}
	if err != nil {
		return f.at, err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.answered()
	list := f.last.Load()
	switch {
	case lost && in.settings.Authority == SQL && m.Revision < f.revision:
		wake(in.db.publishSoon)
		return f.at, fault.TryAgainf("Redis has rolled list %s back; waiting for it to be replayed from SQL", in.name)
	case list.identity() == m.Identity && m.Revision < list.floor:
		wake(in.db.publishSoon)
		return f.at, fault.TryAgainf("Redis lacks changes to list %s, or has rolled them back; waiting for them to be published from SQL", in.name)
	}
	f.missing.Store(false)
	f.failing.Store(false)
	if follows && !f.detached {
		if m.Position() == f.at {
			f.confirm()
			if list != nil && f.paid == f.owed {
				list.head = headOf(m)
			}
		}
		return f.at, nil
	}
	if lost && in.settings.Authority == Redis {
		f.losses++
		in.db.peer.Logger.Error("Redis lost blocklist changes that this mirror had seen", "list", in.name)
	}
	f.at = m.Position()
	// What changes during a rebuild need not wait for its end.
	if m.State == banredis.Loading && m.Epoch != f.epoch {
		f.at = banredis.Position{Token: m.Epoch}
	}
	f.in, f.epoch, f.revision, f.detached = in, m.Epoch, m.Revision, false
	f.oweLoad()
	f.jumped = f.owed
	return f.at, nil
}

// meetAbsence tells a list that was dropped, or never was, from one that Redis has lost.
func (f *follower) meetAbsence(ctx context.Context, notFound error) error {
	m, err := f.list.db.failFast.Lookup(ctx, f.list.name)
	if err != nil {
		return err
	} else if m.Exists() {
		return notFound // It has just been created.
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answered()
	isDefault := f.list.name == DefaultList
	if m.State == banredis.Dropped {
		f.dropped, f.unreadable = true, false
	} else if f.last.Load().identity() != 0 || f.unreadable && isDefault {
		return fault.Damagedf("Redis has lost list %s, or was never told of it; restore it, or create and import it again "+
			"and then run block sync, or let go of it with block drop --force", f.list.name)
	}
	f.forget()
	f.in, f.epoch, f.at, f.revision = nil, "", banredis.Position{}, 0
	if !isDefault {
		return notFound
	}
	f.recovered()
	f.haveTry()
	return nil
}

// detach voids any load under way. The caller holds the lock.
func (f *follower) detach() {
	f.detached = true
	f.owed++
	f.jumped = f.owed
}

// forget drops the list, as its owner has. The default list is then empty. The caller holds the lock.
func (f *follower) forget() {
	f.detach()
	f.confirmedRevision = 0
	f.asked.Store(false)
	if f.list.name != DefaultList {
		f.missing.Store(true)
		f.last.Store(nil)
		f.trusted.Store(nil)
		f.endSuccessor()
		wake(f.saveSoon)
		return
	}
	if list := f.last.Load(); list == nil || list.in != nil {
		f.take(newMirrored(banindex.NewBuilder(banpage.Format{}).Index(), nil))
	}
	f.trust()
}

// take makes a list the last good one. The caller holds the lock.
func (f *follower) take(list *mirrored) {
	f.last.Store(list)
	if f.trusted.Load() != nil {
		f.trusted.Store(list)
	}
	f.endSuccessor()
	f.missing.Store(false)
	f.dropped, f.unreadable = false, false
	wake(f.saveSoon)
}
