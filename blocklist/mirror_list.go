package blocklist

import (
	"context"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
)

// loadedList is one load of a list, and the changes since.
type loadedList struct {
	*banindex.Index
	// in is nil for the default list before its first change.
	in *instance
	// now returns Unix milliseconds.
	now     func() int64
	horizon *horizon
	// lost, in a successor, is the lists that Redis lost between the first mirror's and this one.
	lost banindex.Stack
	// confirmed is what SQL has said of filter hits. It cannot go out of date,
	// since the index stops asking about a key that changes.
	confirmed *[4096]atomic.Pointer[confirmation]

	// The mirror's lock guards these. The index has every revision up to head, unless
	// that is zero, and Redis is not followed until it has reached minRevision.
	head        ban.Head
	minRevision int64

	// noted is when Redis was last told that the list is in use. Only noteUse has it.
	noted time.Time
}

func (db *DB) newLoadedList(index *banindex.Index, in *instance) *loadedList {
	list := &loadedList{Index: index, in: in, now: db.now, horizon: db.horizon}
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

// field is one of a visitor's values.
type field byte

const (
	ipField field = 1 + iota
	userField
	deviceField
)

// keyIn is empty for an id that is too long to be in a list.
func (f field) keyIn(v *Visitor) (key ban.Key) {
	switch f {
	case ipField:
		key = ban.Key(ban.AppendAddress(nil, v.IP))
	case userField:
		key, _ = ban.ParseKey(ban.User, v.User)
	case deviceField:
		key, _ = ban.ParseKey(ban.Device, v.Device)
	}
	return key
}

// blocked also says why, unless that is nil.
func (l *loadedList) blocked(ctx context.Context, v *Visitor, why *denial) bool {
	var none banindex.Answer
	if a := l.Address(v.IP); a != none && l.blocks(ctx, a, v, ipField, why) {
		return true
	}
	if v.User != "" {
		if a := l.User(v.User); a != none && l.blocks(ctx, a, v, userField, why) {
			return true
		}
	}
	return v.Device != "" && l.blocks(ctx, l.Device(v.Device), v, deviceField, why)
}

// blocks decides about one of a visitor's values.
func (l *loadedList) blocks(ctx context.Context, a banindex.Answer, v *Visitor, of field, why *denial) bool {
	// An allowance always ends by the clock itself, since the horizon lags after a pause of the process.
	now := int64(ban.Never - 1)
	switch {
	case a.AllowUntil > 0 && a.AllowUntil < ban.Never:
		now = l.now()
	case a.BanUntil == 0 || a.BanUntil == ban.Never:
	case l.horizon.outlastedBy(a.BanUntil):
		now = a.BanUntil - 1
	default:
		now = l.now()
	}
	banned := a.Blocks(now)
	if !banned && (!a.InFilter || a.AllowUntil > now || !l.confirm(ctx, v, of)) {
		return false
	}
	if why != nil {
		why.of, why.source = of, banhits.Unknown
	}
	if why != nil && banned {
		why.within, why.source = l.Cause(a)
	}
	return true
}

type confirmation struct {
	key    ban.Key
	banned bool
}

var confirmationSeed = maphash.MakeSeed()

// confirm takes the filter's word if SQL is not to be had: few of its hits are wrong.
func (l *loadedList) confirm(ctx context.Context, v *Visitor, of field) bool {
	if l.confirmed == nil {
		return true
	}
	key := of.keyIn(v)
	if key == "" {
		return false
	}
	slot := &l.confirmed[maphash.Comparable(confirmationSeed, key)%uint64(len(l.confirmed))]
	if known := slot.Load(); known != nil && known.key == key {
		return known.banned
	}
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	entries, err := l.in.sql.At(ctx, []ban.Hash{l.in.sql.Hasher.Hash(key)})
	if err != nil {
		return true
	}
	c := &confirmation{key: key}
	for _, e := range entries {
		c.banned = c.banned || e.Key == c.key && l.in.redis.Format.Filtered(e.Entry)
	}
	slot.Store(c)
	return c.banned
}
