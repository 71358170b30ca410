package blocklist

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// MaxCheck is the most values in one [List.Check].
const MaxCheck = 1000

// Decision says whether a value is blocked, and why.
type Decision struct {
	Kind Kind
	// Value is spelled as the list spells it.
	Value   string
	Blocked bool
	// Entries is all that cover the value, and the first is the one that decided:
	// allowances come before bans, and longer terms before shorter.
	Entries []Entry
	// Unconfirmed is set if only a [Bloom] filter says that the value is banned.
	Unconfirmed bool
}

func decidingFirst(a, b ban.Entry) int {
	return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(b.Expires, a.Expires), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Source, b.Source))
}

func decide(key ban.Key, cover banredis.Cover) Decision {
	slices.SortFunc(cover.Entries, decidingFirst)
	d := Decision{Kind: Kind(key.Kind()), Value: key.Value()}
	for _, e := range cover.Entries {
		d.Entries = append(d.Entries, entryOf(e))
	}
	d.Unconfirmed = cover.InFilter && len(d.Entries) == 0
	d.Blocked = blocks(cover)
	return d
}

func blocks(cover banredis.Cover) bool {
	allowed := slices.ContainsFunc(cover.Entries, func(e ban.Entry) bool { return e.Action == ban.Allow })
	return !allowed && (cover.InFilter || len(cover.Entries) > 0)
}

// Check decides about values of one kind, in one round trip to Redis. If SQL is
// the authority, it answers whenever Redis cannot, or has refused a change.
func (l *List) Check(ctx context.Context, kind Kind, values ...string) ([]Decision, error) {
	if len(values) > MaxCheck {
		return nil, fault.Newf(fault.ErrTooLarge, "a check takes up to %d values, and this has %d; split it", MaxCheck, len(values))
	}
	keys := make([]ban.Key, len(values))
	for i, value := range values {
		var err error
		if keys[i], err = ban.ParseKey(ban.Kind(kind), value); err != nil {
			return nil, err
		}
		if keys[i].IsRange() {
			return nil, fault.Invalidf("%s is a range, whose addresses may differ; check one address, or search the list for the range", keys[i].Value())
		}
	}
	return l.decide(ctx, keys, (*instance).covers)
}

// Visitor is who sent a request. Zero fields are not checked.
type Visitor struct {
	IP           netip.Addr
	User, Device string
}

// keys leaves out an id that is too long to be in a list.
func (v Visitor) keys() (keys []ban.Key) {
	if v.IP.IsValid() {
		keys = append(keys, ban.Key(ban.AppendAddress(make([]byte, 0, 17), v.IP)))
	}
	return appendID(appendID(keys, ban.User, v.User), ban.Device, v.Device)
}

func appendID(keys []ban.Key, kind ban.Kind, id string) []ban.Key {
	if id == "" {
		return keys // ParseKey would spend more on its error than a check does on its pages.
	}
	key, err := ban.ParseKey(kind, id)
	if err != nil {
		return keys
	}
	return append(keys, key)
}

// Blocked is [List.Check] of a visitor's address, user and device at once, and
// reports whether any is blocked.
func (l *List) Blocked(ctx context.Context, v Visitor) (bool, error) {
	var covers []banredis.Cover
	err := l.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		covers, err = in.covers(ctx, v.keys())
		return err
	})
	return err == nil && slices.ContainsFunc(covers, blocks), err
}

func (l *List) decide(ctx context.Context, keys []ban.Key, ask func(*instance, context.Context, []ban.Key) ([]banredis.Cover, error)) ([]Decision, error) {
	covers := make([]banredis.Cover, len(keys))
	err := l.use(ctx, emptyIfAbsent, func(in *instance) error {
		found, err := ask(in, ctx, keys)
		copy(covers, found)
		return err
	})
	if err != nil {
		return nil, err
	}
	decisions := make([]Decision, len(keys))
	for i, key := range keys {
		decisions[i] = decide(key, covers[i])
	}
	return decisions, nil
}

func (in *instance) covers(ctx context.Context, keys []ban.Key) ([]banredis.Cover, error) {
	if in.sql == nil {
		covers, _, err := in.redis.Covers(ctx, keys)
		return covers, err
	}
	hurried, cancel := peer.Hurry(ctx)
	defer cancel()
	covers, m, err := in.redis.Covers(hurried, keys)
	if errors.Is(err, banredis.ErrGone) {
		wake(in.db.publishSoon)
	}
	if err != nil {
		return in.coversInSQL(ctx, keys)
	}
	hit := slices.ContainsFunc(covers, func(c banredis.Cover) bool { return c.InFilter })
	if in.redis.Lags(m) || hit && !in.settings.Unconfirmed {
		// If SQL is down, what Redis says is still the best answer.
		if surer, err := in.coversInSQL(ctx, keys); !errors.Is(err, ErrTryAgain) {
			return surer, err
		}
	}
	return covers, nil
}

func (in *instance) coversInSQL(ctx context.Context, keys []ban.Key) ([]banredis.Cover, error) {
	if in.sql == nil {
		return nil, in.notOurDatabase()
	}
	hasher := in.sql.Hasher
	var hashes []ban.Hash
	for _, key := range keys {
		hashes = hasher.Covering(hashes, key, ban.AllDepths)
	}
	entries, err := in.sql.At(ctx, hashes)
	covers := make([]banredis.Cover, len(keys))
	for i, key := range keys {
		covers[i].Entries = hasher.CoveringEntries(entries, key)
	}
	return covers, err
}
