package blocklist

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/ban"
	"github.com/redoubt/redoubt/internal/banindex"
	"github.com/redoubt/redoubt/internal/banpage"
	"github.com/redoubt/redoubt/internal/banredis"
	"github.com/redoubt/redoubt/internal/fault"
	"github.com/redoubt/redoubt/internal/peer"
	"github.com/redoubt/redoubt/internal/wait"
)

const (
	// pollInterval is how long a follower waits on a quiet feed before it reads the marker.
	pollInterval   = 500 * time.Millisecond
	shortestMaxAge = 4 * pollInterval
	retryInterval  = 200 * time.Millisecond
)

// follower keeps a Mirror up to date. One goroutine follows the feed, and another
// loads the list when that is not enough, so that a load delays no ban.
type follower struct {
	*Mirror
	stop context.CancelFunc
	// tried is closed once the first load has worked or failed.
	tried    chan struct{}
	haveTry  func()
	loadSoon chan struct{}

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

	confirmedAt       time.Time
	confirmedRevision int64
	expire            *time.Timer
	losses            int
	err               error
}

func follow(m *Mirror) *follower {
	p := m.list.db.peer
	ctx, stop := context.WithCancel(p.Lifetime)
	f := &follower{Mirror: m, stop: stop, tried: make(chan struct{}), loadSoon: make(chan struct{}, 1)}
	f.haveTry = sync.OnceFunc(func() { close(f.tried) })
	p.Go(func() { f.followFeed(ctx) })
	p.Go(func() { f.loadWhenOwed(ctx) })
	return f
}

func (f *follower) followFeed(ctx context.Context) {
	defer f.haveTry()
	var seen int64
	for ctx.Err() == nil {
		at, err := f.orient(ctx)
		if f.report(ctx, err); err == nil {
			seen = at.Seq
		}
		// Even a feed that cannot be followed tells when to look again.
		for following := true; following; {
			hurried, cancel := peer.Hurry(ctx)
			items, feedErr := f.list.db.hasty.Follow(hurried, f.list.name, seen, pollInterval)
			if cancel(); feedErr != nil {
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
	var verdicts []banpage.KeyVerdict
	for _, item := range items {
		if whole = item.After == f.at.Token; !whole {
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
	if list := f.last.Load(); list != nil && list.in.redis.Identity == f.in.redis.Identity {
		if list.Update(verdicts); list.Worn() && f.heard == nil {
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
	err = f.list.use(ctx, mustExist, func(in *instance) error {
		m, err := in.redis.Marker(ctx)
		if err == nil {
			at, err = f.meet(ctx, in, m)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		if m, _ := f.list.db.hasty.Lookup(ctx, f.list.name); m.State == banredis.Dropped {
			f.forget()
		}
	}
	return at, err
}

// meet decides what a marker means for the mirror. Only the feed's goroutine moves
// the position, so it reads that without the lock.
func (f *follower) meet(ctx context.Context, in *instance, m banredis.Marker) (banredis.Position, error) {
	if list := f.last.Load(); list != nil && list.in.redis.Identity != m.Identity && !m.Accepted {
		return f.at, replaced(in.name)
	}
	lost := false
	if m.Epoch == f.epoch {
		var err error
		switch lost, err = in.redis.Lost(ctx, m, f.at); {
		case err != nil:
			return f.at, err
		case lost && in.settings.Authority == SQL && m.Revision < f.revision:
			wake(in.db.publishSoon)
			return f.at, fault.TryAgainf("Redis has rolled list %s back; waiting for it to be replayed from SQL", in.name)
		case !lost:
			if follows, err := in.redis.Follows(ctx, m, f.at); err != nil || follows {
				f.mu.Lock()
				defer f.mu.Unlock()
				if err == nil && m.Position() == f.at {
					f.confirm()
				}
				return f.at, err
			}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if lost && in.settings.Authority == Redis {
		f.losses++
		in.db.peer.Logger.Error(banredis.LossMessage, "list", in.name)
	}
	f.at = m.Position()
	// What changes during a rebuild need not wait for its end.
	if m.State == banredis.Loading && m.Epoch != f.epoch {
		f.at = banredis.Position{Token: m.Epoch}
	}
	f.in, f.epoch, f.revision = in, m.Epoch, m.Revision
	f.oweLoad()
	f.jumped = f.owed
	return f.at, nil
}

// forget drops the list, as its owner has.
func (f *follower) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last.Store(nil)
	f.trusted.Store(nil)
	f.epoch, f.revision = "", 0
	f.owed++
	f.jumped = f.owed
}

func (f *follower) loadWhenOwed(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.loadSoon:
		}
		if err := f.load(ctx); err != nil {
			if !errors.Is(err, ban.ErrImportedMeanwhile) {
				f.report(ctx, err)
				wait.For(ctx, retryInterval)
			}
			wake(f.loadSoon)
		}
	}
}

// load scans the list, and then replays what the feed has said meanwhile.
func (f *follower) load(ctx context.Context) error {
	f.mu.Lock()
	in, epoch, at, owed := f.in, f.epoch, f.at, f.owed
	f.heard = []banpage.KeyVerdict{}
	f.mu.Unlock()

	var list *mirrored
	var err error
	if epoch != "" {
		list, err = f.scan(ctx, in, epoch, at)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	heard := f.heard
	if f.heard = nil; list == nil || f.jumped > owed {
		return err
	}
	list.Update(heard)
	f.last.Store(list)
	f.paid = owed
	f.recovered()
	f.confirm()
	f.haveTry()
	return nil
}

// scan returns nil and no error if the feed will say when to try again.
func (f *follower) scan(ctx context.Context, in *instance, epoch string, at banredis.Position) (*mirrored, error) {
	m, err := in.redis.Marker(ctx)
	// Half an import is better than no list, but not than the last good one.
	if err == nil && m.Behind() && f.last.Load() != nil {
		return nil, nil
	}
	builder := banindex.NewBuilder(in.redis.Format)
	if err == nil {
		err = in.redis.ScanPages(ctx, 0, func(start ban.Place, page banpage.Page) error { builder.Add(start, page); return nil })
	}
	lost := false
	if err == nil {
		m, err = in.redis.Marker(ctx)
	}
	if err == nil {
		lost, err = in.redis.Lost(ctx, m, at)
	}
	if errors.Is(err, banredis.ErrGone) || err == nil && (lost || m.Epoch != epoch) {
		return nil, fault.TryAgainf("Redis lost some or all of list %s while it was being loaded", in.name)
	} else if err != nil {
		return nil, err
	}
	list := &mirrored{Index: builder.Index(), in: in}
	if in.settings.Structure == Bloom && !in.settings.Unconfirmed && in.sql != nil {
		list.confirmed = new([4096]atomic.Pointer[confirmation])
	}
	return list, nil
}
