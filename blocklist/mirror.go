package blocklist

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
)

// Fallback is how a [Mirror] answers while it has no list, or one that is too old.
type Fallback string

const (
	AllowAll Fallback = "allow"
	DenyAll  Fallback = "deny"
	// AskSQL asks the list's database. If that fails too, the old list answers,
	// and with none the visitor is let in.
	AskSQL Fallback = "sql"
)

// MirrorOptions configure a [Mirror].
type MirrorOptions struct {
	// MaxAge is how long the last good list is trusted once Redis stops confirming
	// it, from two seconds up. The default is for ever.
	MaxAge time.Duration
	// Fallback decides after that, and before there is a list. The default is [DenyAll],
	// except that a list which is known not to exist blocks nobody.
	Fallback Fallback
	// Dir is a folder in which to keep the last good list, within a few seconds of each
	// change and at Close. A new mirror starts from that, and so answers while Redis is
	// down. Lists, prefixes and processes may share a folder, but each Redis needs its own.
	Dir string
	// LogDenials is the most denials by [Mirror.Enforce] that [Options.Logger] hears of in a
	// second. It is then told how many were left out. By default it hears of none.
	LogDenials int
}

// Mirror is a list in this process's memory, kept up to date in the background.
// It gives the answers of [List.Blocked]. While Redis is down, or has lost the
// list, it keeps the last good one, and follows [SQL] if that is the authority.
//
// If new lists take the name of a lost one, the bans of them all hold until [List.Sync],
// except those that a newer list allows.
type Mirror struct {
	list    *List
	options MirrorOptions
	// last is the last good list, if any. trusted is the same unless that is too old.
	last, trusted atomic.Pointer[loadedList]
	// successor mirrors a list that has taken the name of this one, which Redis has lost.
	// predecessor is set in that mirror, and leads back to this one.
	successor   atomic.Pointer[Mirror]
	predecessor *Mirror
	// missing is set while Redis says that there is no such list, and failing while it
	// cannot be asked. loadingSQL is the list that is being loaded from SQL, if any.
	missing, failing atomic.Bool
	loadingSQL       atomic.Pointer[instance]
	// asked is set by a check, and cleared once Redis has been told or has no such list.
	asked atomic.Bool
	// fellBack is when the fallback last answered, in Unix milliseconds.
	fellBack atomic.Int64
	faults   *banhttp.Faults
	// hits is nil in a successor, whose denials count in its predecessor.
	hits    *banhits.Counter
	denials denialLog

	following
}

// Mirror loads the list, and follows it until the mirror or the DB is closed. It
// holds one of the client's connections. If the list cannot be loaded, or ctx
// ends first, it returns a mirror that goes on trying; see [Mirror.Status].
func (l *List) Mirror(ctx context.Context, options MirrorOptions) (*Mirror, error) {
	switch f := options.Fallback; {
	case f != "" && f != AllowAll && f != DenyAll && f != AskSQL:
		return nil, fault.Invalidf("%.40q is not a fallback; use allow, deny or sql", f)
	case f == AskSQL && l.db.sql == nil:
		return nil, fault.Invalidf("the fallback sql needs a database; give one with --sql (Options.SQL)")
	case options.LogDenials < 0:
		return nil, fault.Invalidf("%d denials cannot be logged in a second; give 0 for none, or more", options.LogDenials)
	case options.MaxAge != 0 && options.MaxAge < shortestMaxAge:
		return nil, fault.Invalidf("a quiet list is confirmed every %v, so a mirror cannot be held to an age of %v; give it %v or more", pollInterval, options.MaxAge, shortestMaxAge)
	}
	if l.db.peer.Lifetime.Err() != nil {
		return nil, lifecycle.ErrClosed
	}
	if err := peer.CheckName("list", l.name); err != nil {
		return nil, err
	}
	m := &Mirror{list: l, options: options, faults: banhttp.NewFaults(l.db.peer.Logger), hits: banhits.NewCounter()}
	m.follow()
	select {
	case <-m.tried:
	case <-ctx.Done():
	}
	return m, nil
}

// Close stops following, and stores the last hits. The mirror goes on answering, from a list that ages.
func (m *Mirror) Close() error {
	m.stop()
	m.closing.Wait()
	return nil
}

// Missing reports whether Redis says that there is no such list. [DefaultList] is never
// missing, and nor is a list that Redis has lost. It takes no lock.
func (m *Mirror) Missing() bool { return m.missing.Load() }

// Blocked reports whether a visitor's address, user or device is blocked. It takes
// no lock and allocates nothing. It uses ctx and the network only to confirm a
// [Bloom] filter's hit, during the first load, and for [AskSQL]. It counts no hit; see [Mirror.Enforce].
//
//go:noinline
func (m *Mirror) Blocked(ctx context.Context, v Visitor) bool { return m.check(ctx, &v, nil) }

// check also says why a visitor is blocked, unless why is nil.
//
// No Visitor is copied on the way to a list's index, which is also why the callers are not
// inlined. A wide read of fields that were just written one by one waits for all earlier
// instructions, and the cache misses of a check would then come one after another.
func (m *Mirror) check(ctx context.Context, v *Visitor, why *denial) bool {
	if successor := m.successor.Load(); successor != nil {
		rest, blocked := successor.last.Load().screen(ctx, *v, why)
		if blocked {
			return true
		}
		v = &rest
	}
	list := m.trusted.Load()
	if list == nil {
		return m.withoutList(ctx, *v, why)
	}
	m.markAsked()
	if v.User != "" || v.Device != "" {
		return list.blocked(ctx, v, why)
	}
	a := list.Address(v.IP)
	return (a.BanUntil != 0 || a.InFilter) && list.blocks(ctx, a, v, ipField, why)
}

// markAsked only reads, except once in a while.
func (m *Mirror) markAsked() {
	if !m.asked.Load() {
		m.firstAsked()
	}
}

func (m *Mirror) withoutList(ctx context.Context, v Visitor, why *denial) bool {
	if m.last.Load() != nil {
		m.markAsked()
	} else if decisions, err := m.askDirectly(ctx, v.keys()); err == nil {
		m.markAsked()
		return why.setFrom(decisions)
	}
	m.fellBack.Store(time.Now().UnixMilli())
	if m.Missing() {
		m.faults.Note(banhttp.NoList, m.list.name)
	} else {
		m.faults.Note(banhttp.NoMirror, m.list.name)
	}
	return m.fallBack(ctx, v, why)
}

// askDirectly asks where the list is being loaded from, within the second that gateways wait.
func (m *Mirror) askDirectly(ctx context.Context, keys []ban.Key) (decisions []Decision, err error) {
	ctx, cancel := context.WithTimeout(ctx, 400*time.Millisecond)
	defer cancel()
	if in := m.loadingSQL.Load(); in != nil {
		covers, err := in.coversInSQL(ctx, keys)
		for i, cover := range covers {
			decisions = append(decisions, decide(keys[i], cover))
		}
		return decisions, err
	}
	if m.Missing() || m.failing.Load() {
		return nil, ErrTryAgain
	}
	return m.list.decide(ctx, keys, (*instance).covers)
}

func (m *Mirror) fallBack(ctx context.Context, v Visitor, why *denial) bool {
	if m.options.Fallback != AskSQL {
		return m.options.Fallback == DenyAll || m.options.Fallback == "" && !m.Missing()
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	decisions, err := m.list.decide(ctx, v.keys(), (*instance).coversInSQL)
	if list := m.last.Load(); err != nil && list != nil {
		return list.blocked(ctx, &v, why)
	}
	return why.setFrom(decisions)
}
