package blocklist

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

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
	if f.detached || in == nil {
		f.mu.Unlock()
		return nil
	}
	f.heard = []banpage.KeyVerdict{}
	f.mu.Unlock()

	list, err := f.scan(ctx, in, epoch, at)

	f.mu.Lock()
	defer f.mu.Unlock()
	heard := f.heard
	f.heard = nil
	if list == nil || f.jumped > owed {
		return err
	}
	list.Update(heard)
	f.take(list)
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
	if err == nil && m.Behind() && f.last.Load().identity() != 0 {
		return nil, nil
	}
	head := headOf(m)
	builder := banindex.NewBuilder(in.redis.Format)
	if err == nil {
		err = in.redis.ScanPages(ctx, 0, func(start ban.Hash, page banpage.Page) error { builder.Add(start, page); return nil })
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
	list := newMirrored(builder.Index(), in)
	list.head = head
	return list, nil
}

// headOf returns the revision of SQL up to which Redis has everything, or zero.
func headOf(m banredis.Marker) bansql.Head {
	if m.Behind() || m.State != banredis.Ready || m.Token == "" {
		return bansql.Head{}
	}
	return bansql.Head{Revision: m.Revision, Token: m.Token}
}
