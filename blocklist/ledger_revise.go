package blocklist

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// storeLedger brings the ledger in Redis up to the list.
func (l *List) storeLedger(ctx context.Context, c *ledgerCache) error {
	for tries, backoff := 0, l.db.peer.Client.Backoff(); ; tries++ {
		revised := false
		err := l.use(ctx, emptyIfAbsent, func(in *instance) error {
			err := l.reviseLedger(ctx, c, in)
			revised = err == nil
			return err
		})
		if err == nil && !revised {
			err = l.reviseLedger(ctx, c, nil)
		}
		overtaken := errors.Is(err, banredis.ErrLedgerMoved) || errors.Is(err, ban.ErrImportedMeanwhile)
		if !overtaken || tries >= 4 && !backoff.Pause(ctx) {
			return err
		}
	}
}

// reviseLedger brings the ledger up to the list. in is nil if that is the default one, and is absent.
func (l *List) reviseLedger(ctx context.Context, c *ledgerCache, in *instance) error {
	// The ledger is read first, so it is never ahead of the marker.
	stored, err := l.db.catalog.ReadLedger(ctx, l.name, c.stored)
	if err != nil {
		return err
	}
	base := stored.Ledger
	if stored.Damaged || base.Lacks(c.told) {
		base = base.Merge(c.told, stored.Damaged)
		if stored.Damaged {
			base.Lineage = rand.Uint64() | 1 // So that other processes add what they have told too.
		}
		stored.Damaged = true
	}
	m, err := l.markerAfter(ctx, in, base.Identity)
	if err != nil {
		return err
	}
	at, err := in.originAt(ctx, m)
	if err != nil {
		return err
	}
	now := l.db.now()
	patchable := base.Settled == base.Stamp && base.Epoch == at.Epoch && now < base.AllowanceEnds
	if patchable && base.Origin == at && !base.IsDue(now) {
		c.stored, c.told = stored, stored.Ledger
		return nil
	}
	var draft *banledger.Draft
	if patchable && in != nil && at.Epoch != aheadOfRedis {
		draft, err = in.patchLedger(ctx, &base.Head, at)
	}
	if draft == nil && err == nil {
		draft, err = in.draftLedger(ctx)
	}
	if err != nil {
		return err
	}
	stored, err = l.db.catalog.WriteLedger(ctx, l.name, m.Epoch, stored, base.Revise(draft, at, l.db.now()))
	if err == nil {
		c.stored, c.told = stored, stored.Ledger
	}
	return err
}

// markerAfter reads the marker, and fails if the list of a known identity has been lost.
func (l *List) markerAfter(ctx context.Context, in *instance, known int64) (banredis.Marker, error) {
	if in != nil {
		m, err := in.redis.Marker(ctx)
		if err == nil && known != 0 && known != m.Identity && !m.Accepted {
			err = replaced(l.name)
		}
		return m, err
	}
	m, err := l.db.catalog.Lookup(ctx, l.name)
	switch {
	case err != nil || m.State == banredis.Dropped:
	case m.State != "":
		err = banredis.ErrLedgerMoved // The list has just come to be.
	case known != 0:
		err = fault.Damagedf("Redis has lost list %s; restore it, or create and import it again and then run block sync", l.name)
	}
	return m, err
}

// aheadOfRedis is the epoch of an origin that is a revision in SQL, and not a place in the feed.
const aheadOfRedis = "sql"

// originAt returns the state that a ledger is to reach. That is the marker's, unless Redis lacks
// changes that SQL has and cannot be given them now, as when it is full. A nil instance has none.
func (in *instance) originAt(ctx context.Context, m banredis.Marker) (banledger.Origin, error) {
	if in == nil {
		return banledger.Origin{}, nil
	}
	if in.sql != nil && in.redis.Lags(m) {
		caughtUp, err := in.catchUpInPlace(ctx)
		if errors.Is(err, ErrTryAgain) || err == nil && caughtUp.Behind() {
			return in.originInSQL(ctx)
		}
		if err != nil {
			return banledger.Origin{}, err
		}
		m = caughtUp
	}
	return banledger.Origin{Identity: m.Identity, Epoch: m.Epoch, Seq: m.Seq, SeqToken: m.SeqToken}, nil
}

func (in *instance) originInSQL(ctx context.Context) (banledger.Origin, error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	head, err := in.sql.Head(ctx)
	return banledger.Origin{Identity: in.redis.Identity, Epoch: aheadOfRedis, Seq: head.Revision, SeqToken: head.Token}, err
}

// draftLedger reads the whole list. A nil instance is an empty one.
func (in *instance) draftLedger(ctx context.Context) (*banledger.Draft, error) {
	draft := banledger.NewDraft()
	if in == nil {
		return draft, nil
	}
	authority, err := in.authority()
	if err != nil {
		return nil, err
	}
	return draft, authority.Scan(ctx, 0, func(entries []ban.Hashed) error {
		for _, e := range entries {
			draft.Add(e.Entry)
		}
		return draft.Charge(ctx)
	})
}

// patchLedger reads only what the feed says has changed. It returns nil if that is not enough.
func (in *instance) patchLedger(ctx context.Context, head *banledger.Head, to banledger.Origin) (*banledger.Draft, error) {
	keys, whole, err := in.changedKeys(ctx, banredis.Position{Seq: head.Seq, Token: head.SeqToken}, banredis.Position{Seq: to.Seq, Token: to.SeqToken})
	if !whole {
		return nil, err
	}
	authority, err := in.authority()
	if err != nil {
		return nil, err
	}
	patch, hasher := banledger.NewPatch(), in.redis.Format.Hasher
	for batch := range slices.Chunk(keys, ban.MaxChanges) {
		var hashes []ban.Hash
		for _, key := range batch {
			hashes = hasher.Covering(hashes, key, ban.AllDepths)
		}
		entries, err := authority.At(ctx, hashes)
		if err != nil {
			return nil, err
		}
		for _, key := range batch {
			covering := hasher.CoveringEntries(entries, key)
			if !head.StandsAlone(key, covering) {
				return nil, nil
			}
			patch.Set(key, covering)
		}
		if err := patch.Charge(ctx); err != nil {
			return nil, err
		}
	}
	return patch, nil
}

// changedKeys reports whether the feed names all that has changed between two positions.
func (in *instance) changedKeys(ctx context.Context, from, to banredis.Position) (keys []ban.Key, whole bool, err error) {
	const noWait = -1
	for from.Seq < to.Seq {
		items, err := in.db.catalog.Follow(ctx, in.name, from.Seq, noWait)
		if len(items) == 0 {
			return nil, false, err
		}
		for _, item := range items[:min(int64(len(items)), to.Seq-from.Seq)] {
			if item.Reload || item.After != from.Token {
				return nil, false, nil
			}
			for _, v := range item.Verdicts {
				keys = append(keys, v.Key)
			}
			from = item.Position
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), from == to, nil
}
