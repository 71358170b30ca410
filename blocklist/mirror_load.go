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
)

func (m *Mirror) loadOnRequest(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.loadSoon:
		}
		if err := m.load(ctx); err != nil {
			if !errors.Is(err, ban.ErrImportedMeanwhile) {
				m.report(ctx, err)
				wait.For(ctx, retryInterval)
			}
			wake(m.loadSoon)
		}
	}
}

// load scans the list, and then replays what the feed has said meanwhile.
func (m *Mirror) load(ctx context.Context) error {
	m.mu.Lock()
	in, epoch, at, loadsWanted := m.in, m.epoch, m.at, m.loadsWanted
	if m.detached || in == nil {
		m.mu.Unlock()
		return nil
	}
	m.duringLoad = []banpage.KeyVerdict{}
	m.mu.Unlock()

	list, err := m.scan(ctx, in, epoch, at)
	if list != nil {
		m.inherit(list)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	duringLoad := m.duringLoad
	m.duringLoad = nil
	if list == nil || m.lastJump > loadsWanted {
		return err
	}
	list.Update(duringLoad)
	m.take(list)
	m.endSuccessor()
	m.loadsDone = loadsWanted
	m.recovered()
	m.confirm()
	m.markTried()
	return nil
}

// scan returns nil and no error if the feed will say when to try again.
func (m *Mirror) scan(ctx context.Context, in *instance, epoch string, at banredis.Position) (*loadedList, error) {
	marker, err := in.redis.Marker(ctx)
	// Half an import is better than no list, but not than the last good one.
	if err == nil && marker.Behind() && m.last.Load().identity() != 0 {
		return nil, nil
	}
	head := headOf(marker)
	builder := banindex.NewBuilder(in.redis.Format)
	if err == nil {
		err = in.redis.ScanPages(ctx, 0, func(start ban.Hash, page banpage.Page) error { builder.Add(start, page); return nil })
	}
	lost := false
	if err == nil {
		marker, err = in.redis.Marker(ctx)
	}
	if err == nil {
		lost, err = in.redis.Lost(ctx, marker, at)
	}
	if errors.Is(err, banredis.ErrGone) || err == nil && (lost || marker.Epoch != epoch) {
		return nil, fault.TryAgainf("Redis lost some or all of list %s while it was being loaded", in.name)
	}
	if err != nil {
		return nil, err
	}
	list := in.db.newLoadedList(builder.Index(), in)
	list.head = head
	return list, nil
}

// headOf returns the revision of SQL up to which Redis has everything, or zero.
func headOf(m banredis.Marker) ban.Head {
	if m.Behind() || m.State != banredis.Ready || m.Token == "" {
		return ban.Head{}
	}
	return ban.Head{Revision: m.Revision, Token: m.Token}
}
