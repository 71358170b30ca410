package blocklist

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// ledgerAccess keeps the field that [DB] embeds unexported.
type ledgerAccess = banledger.Access

// ledgers implements [banledger.Keeper]. A ledger is revised only when someone asks for it,
// so a list that no bouncer reads has none.
type ledgers struct {
	db *DB
	// byName has a *ledgerCache for each list.
	byName sync.Map
}

// ledgerCache is this process's copy of a ledger. It outlives a loss or a drop of the one
// in Redis, so that what was banned before can still be lifted.
type ledgerCache struct {
	// turn is held during a refresh, and guards all but begun.
	turn chan struct{}
	// begun counts the refreshes. ended is the number of the last, and err its failure.
	begun  atomic.Int64
	ended  int64
	err    error
	stored banredis.StoredLedger
}

const refreshPatience = 10 * time.Minute

func (k *ledgers) Now() int64 { return k.db.now() }

func (k *ledgers) Cursor(ctx context.Context, list, id string) (string, error) {
	return k.db.catalog.Cursor(ctx, list, id)
}

func (k *ledgers) SwapCursor(ctx context.Context, list, id, old, next string) (bool, error) {
	return k.db.catalog.SwapCursor(ctx, list, id, old, next)
}

// Ledger lets callers that wait together share one refresh. That goes on if they give
// up, or an impatient bouncer would never get a large list.
func (k *ledgers) Ledger(ctx context.Context, list string) (*banledger.Ledger, error) {
	if err := peer.CheckName("list", list); err != nil {
		return nil, err
	}
	found, _ := k.byName.LoadOrStore(list, &ledgerCache{turn: make(chan struct{}, 1)})
	c := found.(*ledgerCache)
	for needed := c.begun.Load() + 1; ; {
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, redisx.Interrupted(ctx)
		}
		if c.ended >= needed {
			ledger, err := c.stored.Ledger, c.err
			<-c.turn
			return ledger, err
		}
		go func() {
			defer func() { <-c.turn }()
			c.ended = c.begun.Add(1)
			c.err = k.db.List(list).refreshLedger(c)
			if c.stored.Ledger == nil {
				k.byName.CompareAndDelete(list, c)
			}
		}()
	}
}

func (l *List) refreshLedger(c *ledgerCache) error {
	ctx, cancel := context.WithTimeout(l.db.peer.Lifetime, refreshPatience)
	defer cancel()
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
	told := cmp.Or(c.stored.Ledger, &banledger.Ledger{})
	base := stored.Ledger
	if stored.Damaged || told.Lineage != 0 && (told.Lineage != base.Lineage || told.Stamp > base.Stamp) {
		base = base.Merge(told)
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
		c.stored = stored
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
		c.stored = stored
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
			head, err := in.sql.Head(ctx)
			return banledger.Origin{Identity: m.Identity, Epoch: aheadOfRedis, Seq: head.Revision, SeqToken: head.Token}, err
		}
		if err != nil {
			return banledger.Origin{}, err
		}
		m = caughtUp
	}
	return banledger.Origin{Identity: m.Identity, Epoch: m.Epoch, Seq: m.Seq, SeqToken: m.SeqToken}, nil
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
		return nil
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
