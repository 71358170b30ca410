package blocklist

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// These bound what a flood of denials costs this process, and Redis.
const (
	collectPause                       = 10 * time.Millisecond
	entriesPerSecond, lookUpsPerSecond = 1024, 500
)

// denial says why a visitor is blocked. It is zero if that is only the fallback's word.
type denial struct {
	// of is the value that is blocked.
	of field
	// within is the range that covers it, or is empty if it has a ban of its own.
	within ban.Key
	source *banhits.Source
}

// setFrom reports whether any of the decisions blocks, and takes the first that does. d may be nil.
func (d *denial) setFrom(decisions []Decision) (blocked bool) {
	i := slices.IndexFunc(decisions, func(d Decision) bool { return d.Blocked })
	if i < 0 || d == nil {
		return i >= 0
	}
	d.of = map[Kind]field{IP: ipField, User: userField, Device: deviceField}[decisions[i].Kind]
	d.source = banhits.Unknown
	if entries := decisions[i].Entries; len(entries) > 0 {
		d.source = banhits.NewSource(entries[0].Source)
		if entries[0].Value != decisions[i].Value {
			d.within, _ = ban.ParseKey(ban.IP, entries[0].Value)
		}
	}
	return true
}

// Enforce is [Mirror.Blocked] for a request that the caller will refuse if it is blocked. A denial
// counts as a hit of the ban that decided; see [List.Hits]. That too takes no lock and
// allocates nothing, unless the denial is logged.
//
//go:noinline
func (m *Mirror) Enforce(ctx context.Context, v Visitor) (blocked bool) {
	var d denial
	blocked = m.check(ctx, &v, &d)
	if blocked {
		m.deny(&v, &d, m.options.LogDenials)
	}
	return blocked
}

// deny counts and logs.
func (m *Mirror) deny(v *Visitor, d *denial, logRate int) {
	switch {
	case d.within != "":
		m.hits.Add(d.within.Tag(), string(d.within[1:]), d.source)
	case d.of == ipField:
		m.hits.AddAddress(v.IP, d.source)
	case d.of == userField:
		m.hits.Add(ban.TagUser, v.User, d.source)
	case d.of == deviceField:
		m.hits.Add(ban.TagDevice, v.Device, d.source)
	}
	if logRate > 0 {
		m.logDenial(v, d, logRate)
	}
}

// Hits returns how many visitors this mirror alone has denied, by source, for a program's
// metrics. The source "" has the hits whose source could not be found, and those of all
// sources after the first 100.
func (m *Mirror) Hits() map[string]int64 {
	m.hits.Collect(m.list.db.now())
	return m.hits.Totals()
}

// collectHits does no I/O, so that it keeps up while Redis hangs.
func (m *Mirror) collectHits(ctx context.Context, storeSoon chan struct{}) {
	for next := wait.NextBeat(time.Now(), time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-m.hits.Crowded():
			m.hits.Collect(m.list.db.now())
			wait.For(ctx, collectPause)
		case <-time.After(time.Until(next)):
			m.hits.Collect(m.list.db.now())
			next = wait.NextBeat(time.Now(), time.Second)
			wake(storeSoon)
		}
	}
}

// storeHits sends them to Redis each second, and once more when ctx ends.
func (m *Mirror) storeHits(ctx context.Context) {
	db, soon := m.list.db, make(chan struct{}, 1)
	db.peer.Go(func() { m.collectHits(ctx, soon) })
	writer := db.failFast.NewHitWriter(m.list.name)
	for warned := false; ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-soon:
			m.findSources(ctx)
			err := m.sendHits(ctx, writer, entriesPerSecond)
			// The mirror reports an outage or a loss.
			lasting := errors.Is(err, banredis.ErrNoRoomForHits) || err != nil && !errors.Is(err, ErrTryAgain)
			if lasting && !warned {
				db.peer.Logger.Warn("a blocklist's hits cannot be stored, and wait in this process", "list", m.list.name, "error", err)
			}
			warned = err != nil && (warned || lasting)
		}
	}
	m.storeLastHits(context.WithoutCancel(ctx), writer)
}

func (m *Mirror) storeLastHits(ctx context.Context, writer *banredis.HitWriter) {
	db := m.list.db
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	m.hits.Collect(db.now())
	m.findSources(ctx)
	rest := m.hits.Unsourced(math.MaxInt)
	m.hits.Attribute(rest, make([]string, len(rest)))
	if err := m.sendHits(ctx, writer, math.MaxInt); err != nil {
		db.peer.Logger.Warn("a blocklist's last hits could not be stored", "list", m.list.name, "error", err)
	}
}

// sendHits first sends what an earlier call has left, and takes more only after that.
func (m *Mirror) sendHits(ctx context.Context, writer *banredis.HitWriter, mostEntries int) error {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if err := writer.Send(ctx); err != nil {
		return err
	}
	// In this order, hits that discardHits has not yet dropped go with their own list's identity.
	identity := m.last.Load().identity()
	sources, entries := m.hits.Take(mostEntries)
	writer.Queue(identity, m.list.db.now(), sources, entries)
	return writer.Send(ctx)
}

// findSources leaves the hits waiting if it fails.
func (m *Mirror) findSources(ctx context.Context) {
	keys := m.hits.Unsourced(lookUpsPerSecond)
	if sources, err := m.sourcesOf(ctx, keys); err == nil {
		m.hits.Attribute(keys, sources)
	}
}

// discardHits drops those of a list that is about to make way for another identity. It keeps them if
// that was lost, since they are then the successor's too. The caller holds the lock.
func (m *Mirror) discardHits(next int64) {
	if known := m.last.Load().identity(); known != 0 && known != next && m.hits != nil && m.successor.Load() == nil {
		m.hits.Discard()
	}
}

// sourcesOf looks up the sources of bans that the index has not had from a load. That of a
// ban which is gone is empty. It fails only if asking again may help.
func (m *Mirror) sourcesOf(ctx context.Context, keys []ban.Key) ([]string, error) {
	sources, list := make([]string, len(keys)), m.last.Load()
	if successor := m.successor.Load(); successor != nil {
		list = successor.last.Load()
	}
	if len(keys) == 0 || list.identity() == 0 {
		return sources, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	covers, err := list.in.covers(ctx, keys)
	if errors.Is(err, ErrTryAgain) {
		return sources, err
	}
	for i, cover := range covers {
		if bans := bansOf(keys[i], cover); len(bans) > 0 {
			sources[i] = bans[0].Source
		}
	}
	return sources, nil
}
