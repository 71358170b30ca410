package blocklist

import (
	"context"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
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
	// Fallback decides after that, and before there is a list. The default is [AllowAll].
	Fallback Fallback
	// Dir is a folder in which to keep the last good list, within a few seconds of each
	// change and at Close. A new mirror starts from that, and so answers while Redis is
	// down. Lists, prefixes and processes may share a folder, but each Redis needs its own.
	Dir string
}

// Mirror is a list in this process's memory, kept up to date in the background.
// It gives the answers of [List.Blocked]. While Redis is down, or has lost the
// list, it keeps the last good one, and follows [SQL] if that is the authority.
//
// If new lists take the name of a lost one, the bans of them all hold until [List.Sync],
// except those that a newer list removes or allows.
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

	following
}

// loadedList is one load of a list, and the changes since.
type loadedList struct {
	*banindex.Index
	// in is nil for the default list before its first change.
	in *instance
	// now returns Unix milliseconds.
	now func() int64
	// lost, in a successor, is the lists that Redis lost between the first mirror's and this one.
	lost banindex.Stack
	// confirmed is what SQL has said of filter hits. It cannot go out of date,
	// since the index stops asking about a key that changes.
	confirmed *[4096]atomic.Pointer[confirmation]

	// The mirror's lock guards these. The index has every revision up to head, unless
	// that is zero, and Redis is not followed until it has reached the revision minRevision.
	head        ban.Head
	minRevision int64
	// rolledBack is set if the next load may lack bans that nobody removed.
	rolledBack bool

	// noted is when Redis was last told that the list is in use. Only noteUse has it.
	noted time.Time
}

func (db *DB) newLoadedList(index *banindex.Index, in *instance) *loadedList {
	list := &loadedList{Index: index, in: in, now: db.now}
	if in != nil && in.settings.Structure == Bloom && !in.settings.Unconfirmed && in.sql != nil {
		list.confirmed = new([4096]atomic.Pointer[confirmation])
	}
	return list
}

// identity is zero for no list, and for one that has yet to be created.
func (l *loadedList) identity() int64 {
	if l == nil || l.in == nil {
		return 0
	}
	return l.in.redis.Identity
}

type confirmation struct {
	key    ban.Key
	banned bool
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
	case options.MaxAge != 0 && options.MaxAge < shortestMaxAge:
		return nil, fault.Invalidf("a quiet list is confirmed every %v, so a mirror cannot be held to an age of %v; give it %v or more", pollInterval, options.MaxAge, shortestMaxAge)
	}
	if l.db.peer.Lifetime.Err() != nil {
		return nil, lifecycle.ErrClosed
	} else if err := peer.CheckName("list", l.name); err != nil {
		return nil, err
	}
	m := &Mirror{list: l, options: options, faults: banhttp.NewFaults(l.db.peer.Logger)}
	m.follow()
	select {
	case <-m.tried:
	case <-ctx.Done():
	}
	return m, nil
}

// Close stops following. The mirror goes on answering, from a list that ages.
func (m *Mirror) Close() error {
	m.stop()
	m.closing.Wait()
	return nil
}

// Missing reports whether Redis says that there is no such list. [DefaultList] is never
// missing, and nor is a list that Redis has lost. It takes no lock.
func (m *Mirror) Missing() bool { return m.missing.Load() }

// MirrorStatus says how far a mirror can be trusted.
type MirrorStatus struct {
	// Loaded is set if the mirror has a list, and Revision is that list's.
	Loaded   bool
	Revision int64
	// Age is the time since the list was last known to be current. It stays under
	// a second while all is well.
	Age time.Duration
	// FallingBack is set while the [Fallback] answers.
	FallingBack bool
	// FellBack is when it last did so, or is zero.
	FellBack time.Time
	// FollowingSQL is set while the list is kept current from SQL, since Redis fails.
	FollowingSQL bool
	// Losses counts the times that Redis took back changes that the mirror had seen.
	Losses int
	// Err says why the mirror is not keeping up with Redis, if it is not.
	Err error
	// DiskErr says why the list in [MirrorOptions.Dir] cannot be read or written.
	DiskErr error
}

// Blocked reports whether a visitor's address, user or device is blocked. It takes
// no lock and allocates nothing. It uses ctx and the network only to confirm a
// [Bloom] filter's hit, during the first load, and for [AskSQL].
func (m *Mirror) Blocked(ctx context.Context, v Visitor) bool {
	if successor := m.successor.Load(); successor != nil {
		rest, blocked := successor.last.Load().screen(ctx, v)
		if blocked {
			return true
		}
		v = rest
	}
	list := m.trusted.Load()
	if list == nil {
		return m.withoutList(ctx, v)
	}
	m.markAsked()
	if list.RulesOut(v.IP) && v.User == "" && v.Device == "" {
		return false
	}
	return list.blocked(ctx, v)
}

// markAsked only reads, except once in a while.
func (m *Mirror) markAsked() {
	if !m.asked.Load() {
		m.firstAsked()
	}
}

func (m *Mirror) withoutList(ctx context.Context, v Visitor) bool {
	if m.last.Load() != nil {
		m.markAsked()
	} else if blocked, err := m.askDirectly(ctx, v); err == nil {
		m.markAsked()
		return blocked
	}
	m.fellBack.Store(time.Now().UnixMilli())
	if m.Missing() {
		m.faults.Note(banhttp.NoList, m.list.name)
	} else {
		m.faults.Note(banhttp.NoMirror, m.list.name)
	}
	return m.fallBack(ctx, v)
}

// askDirectly asks where the list is being loaded from, within the second that gateways wait.
func (m *Mirror) askDirectly(ctx context.Context, v Visitor) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 400*time.Millisecond)
	defer cancel()
	if in := m.loadingSQL.Load(); in != nil {
		keys := v.keys()
		covers, err := in.coversInSQL(ctx, keys)
		for i, cover := range covers {
			if decide(keys[i], cover).Blocked {
				return true, err
			}
		}
		return false, err
	} else if m.Missing() || m.failing.Load() {
		return false, ErrTryAgain
	}
	return m.list.Blocked(ctx, v)
}

func (m *Mirror) fallBack(ctx context.Context, v Visitor) bool {
	if m.options.Fallback != AskSQL {
		return m.options.Fallback == DenyAll
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	blocked, err := anyBlocked(m.list.decide(ctx, v.keys(), (*instance).coversInSQL))
	if list := m.last.Load(); err != nil && list != nil {
		return list.blocked(ctx, v)
	}
	return blocked
}

func (l *loadedList) blocked(ctx context.Context, v Visitor) bool {
	var none banindex.Answer
	if v.IP.IsValid() && !l.RulesOut(v.IP) {
		if a := l.Address(v.IP); a != none && l.blocks(ctx, a, Visitor{IP: v.IP}) {
			return true
		}
	}
	if v.User != "" {
		if a := l.User(v.User); a != none && l.blocks(ctx, a, Visitor{User: v.User}) {
			return true
		}
	}
	return v.Device != "" && l.blocks(ctx, l.Device(v.Device), Visitor{Device: v.Device})
}

// blocks decides about the one value that v has.
func (l *loadedList) blocks(ctx context.Context, a banindex.Answer, v Visitor) bool {
	now := int64(ban.Never - 1)
	// Reading the clock takes longer than the rest of a check.
	if a.BanUntil > 0 && a.BanUntil < ban.Never || a.AllowUntil > 0 && a.AllowUntil < ban.Never {
		now = l.now()
	}
	return a.Blocks(now) || a.InFilter && a.AllowUntil <= now && l.confirm(ctx, v)
}

var confirmationSeed = maphash.MakeSeed()

// confirm takes the filter's word if SQL is not to be had: few of its hits are wrong.
func (l *loadedList) confirm(ctx context.Context, v Visitor) bool {
	if l.confirmed == nil {
		return true
	}
	keys := v.keys()
	if len(keys) == 0 {
		return false
	}
	slot := &l.confirmed[maphash.Comparable(confirmationSeed, keys[0])%uint64(len(l.confirmed))]
	if known := slot.Load(); known != nil && known.key == keys[0] {
		return known.banned
	}
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	entries, err := l.in.sql.At(ctx, []ban.Hash{l.in.sql.Hasher.Hash(keys[0])})
	if err != nil {
		return true
	}
	c := &confirmation{key: keys[0]}
	for _, e := range entries {
		c.banned = c.banned || e.Key == c.key && l.in.redis.Format.Filtered(e.Entry)
	}
	slot.Store(c)
	return c.banned
}
