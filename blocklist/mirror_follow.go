package blocklist

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

const (
	// pollInterval is how long a mirror waits on a quiet feed before it reads the marker.
	pollInterval   = 500 * time.Millisecond
	shortestMaxAge = 4 * pollInterval
	retryInterval  = 200 * time.Millisecond
)

// following is the state of a Mirror's background work. One goroutine follows the feed,
// and another loads the list when that is not enough, so that a load delays no ban. Others
// follow SQL while Redis fails, keep the list on disk, tell Redis that it is in use, and store hits.
//
// Checks read only the Mirror's atomic fields. The lock mu guards these invariants:
//
//  1. The last good list is replaced only by a whole load or after a drop. A failure or a
//     loss leaves it in force, and so does another list of its name until that is accepted.
//  2. An item is applied only if it names the token at the mirror's position. Any other move
//     of the position is a jump, and asks for a load.
//  3. A load takes effect together with the items that came during it, and is void if there
//     has been a jump since it began. The counters loadsWanted and lastJump tell that.
//  4. The feed and SQL never change the list at once. A change from SQL is made only if the
//     position has not moved, and it detaches the mirror from the feed.
//  5. A list whose authority is SQL does not go back in time. The mirror returns to the feed
//     only once Redis has reached the revision that the mirror has.
//  6. The list is confirmed as current only at the end of the feed or of SQL's revisions, and
//     not between a jump and its load.
//
// mirror_successor.go has those that hold once Redis has lost the list.
type following struct {
	stop context.CancelFunc
	// tried is closed once the first load has worked or failed.
	tried     chan struct{}
	markTried func()
	// closing waits for the work that a stop leaves to do.
	closing sync.WaitGroup

	loadSoon, sqlSoon, saveSoon, noteSoon chan struct{}

	mu sync.Mutex
	// in, epoch and at say which feed is being followed, and how far.
	in       *instance
	epoch    string
	at       banredis.Position
	revision int64
	// loadsWanted counts the reasons to load, and loadsDone those that a load has met.
	// lastJump is what loadsWanted was when the position last moved other than along the feed,
	// and lastRequest when Redis last had something that only a load would bring.
	loadsWanted, loadsDone, lastJump, lastRequest int
	// duringLoad is the changes since the load under way began. It is nil without one.
	duringLoad []banpage.KeyVerdict
	// detached is set while the list has come from disk or SQL, and not along the feed.
	// Nothing is taken from Redis until a marker has been checked, which asks for a load.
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
	// unreadable is set if there was a list on disk, but it could not be read.
	unreadable bool
}

// prepare readies a mirror that has yet to start, and returns the context that its stop ends.
func (m *Mirror) prepare(ctx context.Context) context.Context {
	ctx, m.stop = context.WithCancel(ctx)
	m.tried = make(chan struct{})
	m.markTried = sync.OnceFunc(func() { close(m.tried) })
	for _, soon := range []*chan struct{}{&m.loadSoon, &m.sqlSoon, &m.saveSoon, &m.noteSoon, &m.denials.queued} {
		*soon = make(chan struct{}, 1)
	}
	return ctx
}

func (m *Mirror) follow() {
	db := m.list.db
	ctx := m.prepare(db.peer.Lifetime)
	feedEnded := make(chan struct{})
	if m.options.Dir != "" {
		disk := m.restoreAll(ctx)
		m.goUntilClosed(func() { m.keepOnDisk(disk, feedEnded) })
	}
	db.mirrors.Store(m, nil)
	db.keepHorizon()
	m.goUntilClosed(func() { m.noteUse(ctx) })
	m.goUntilClosed(func() { m.storeHits(ctx) })
	m.goUntilClosed(func() { m.writeDenials(ctx) })
	db.peer.Go(func() {
		defer close(feedEnded)
		m.followFeed(ctx)
	})
	db.peer.Go(func() { m.loadOnRequest(ctx) })
	if db.sql != nil {
		db.peer.Go(func() { m.followSQL(ctx) })
	}
}

// goUntilClosed runs work for which both the mirror's Close and the DB's wait.
func (m *Mirror) goUntilClosed(work func()) {
	m.closing.Add(1)
	m.list.db.peer.Go(func() {
		defer m.closing.Done()
		work()
	})
}

func (m *Mirror) followFeed(ctx context.Context) {
	defer m.markTried()
	var seen int64
	for ctx.Err() == nil {
		at, err := m.readMarker(ctx)
		m.report(ctx, err)
		if errors.Is(err, ErrDamaged) {
			m.seekSuccessor(ctx)
		}
		if err == nil || errors.Is(err, ErrNotFound) {
			seen = at.Seq
		}
		// Even a feed that cannot be followed tells when to look again.
		for unbroken := true; unbroken; {
			hurried, cancel := peer.Hurry(ctx)
			items, feedErr := m.list.db.failFast.Follow(hurried, m.list.name, seen, pollInterval)
			cancel()
			if feedErr != nil {
				m.report(ctx, feedErr)
				wait.For(ctx, retryInterval)
			}
			if len(items) > 0 {
				seen = items[len(items)-1].Seq
			}
			unbroken = len(items) > 0 && err == nil && m.apply(items)
		}
	}
}

// apply reports whether the items follow on from what the mirror has.
func (m *Mirror) apply(items []banredis.Item) (whole bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.detached || m.in == nil {
		return false
	}
	m.answered()
	var verdicts []banpage.KeyVerdict
	for _, item := range items {
		whole = item.After == m.at.Token
		if !whole {
			break
		}
		m.at, m.revision, verdicts = item.Position, item.Number, append(verdicts, item.Verdicts...)
		if item.Reload {
			m.requestLoad()
		}
		// The marker must be read before the list is next loaded.
		if item.Moved() {
			whole = false
			break
		}
	}
	if m.duringLoad != nil {
		m.duringLoad = append(m.duringLoad, verdicts...)
	}
	if list := m.last.Load(); list != nil && list.identity() == m.in.redis.Identity {
		list.Update(verdicts)
		if list.NeedsReload() && m.duringLoad == nil {
			wake(m.loadSoon)
		}
	}
	if whole && len(items) < banredis.MaxItems {
		m.confirm()
	}
	return whole
}

func (m *Mirror) requestLoad() {
	m.loadsWanted++
	m.lastRequest = m.loadsWanted
	wake(m.loadSoon)
}

// detach voids any load under way. The caller holds the lock.
func (m *Mirror) detach() {
	m.detached = true
	m.loadsWanted++
	m.lastJump = m.loadsWanted
}

// forget drops the list, as its owner has. The default list is then empty. The caller holds the lock.
func (m *Mirror) forget() {
	m.detach()
	m.endSuccessor()
	m.discardHits(0)
	m.confirmedRevision = 0
	m.asked.Store(false)
	if m.list.name != DefaultList {
		m.missing.Store(true)
		m.last.Store(nil)
		m.trusted.Store(nil)
		wake(m.saveSoon)
		return
	}
	if list := m.last.Load(); list == nil || list.in != nil {
		m.take(m.list.db.newLoadedList(banindex.NewBuilder(banpage.Format{}).Index(), nil))
	}
	m.trust()
}

// take makes a list the last good one. The caller holds the lock.
func (m *Mirror) take(list *loadedList) {
	m.discardHits(list.identity())
	m.last.Store(list)
	if m.trusted.Load() != nil {
		m.trusted.Store(list)
	}
	m.missing.Store(false)
	m.dropped, m.unreadable = false, false
	wake(m.saveSoon)
}
