package series

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/groupcommit"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Settings that another process has altered are in force here after this long.
const settingsLag = time.Second

// instance is one life of a store, from its creation to its drop.
type instance struct {
	db     *DB
	shards *shard.Set
	// keys is nil unless the store is keyed.
	keys *keyspace.Instance
	// precision is the one setting that every write needs and that cannot change.
	precision Precision
	writes    groupcommit.Queue[sharedWrite]

	known      atomic.Pointer[knownSettings]
	refreshing sync.Mutex
	databases  atomic.Pointer[knownDatabases]
	// lastLogged is when each guard was last logged.
	lastLogged sync.Map
}

type knownSettings struct {
	Settings
	rules  shard.Rules
	readAt time.Time
}

func (db *DB) newInstance(name string, r record) *instance {
	in := &instance{db: db, precision: r.Precision}
	in.writes = groupcommit.Queue[sharedWrite]{Peer: db.peer, InFlight: 1, MaxSize: MaxWrite, Prepare: in.prepareBatch}
	in.adopt(r)
	in.shards = shard.NewSet(shard.Config{
		Client: db.peer.Client, Keyspace: db.keyspace, Objects: db.options.Objects, Logger: db.peer.Logger, Tuning: db.tuning,
		Store: name, Identity: r.Identity, Keyed: r.Keyed,
		Policy: point.Policy(r.Duplicates), Driver: layout.DriverOf(string(r.Layout), r.HashSlice), Unit: r.Precision.unit(),
		Rules:         func() shard.Rules { return in.known.Load().rules },
		FreshRules:    in.reread,
		UpgradeRecord: in.upgradeRecord,
		Cache:         &db.cache,
		Now:           db.peer.Clock.Now,
		TrustClock:    db.options.Clock != nil,
		FoldSoon:      db.wakeUpkeep,
	}, r.Tags)
	if r.Keyed {
		in.keys = keyspace.NewInstance(db.peer, in.shards)
	}
	return in
}

func (in *instance) adopt(r record) {
	in.known.Store(&knownSettings{r.Settings, r.rules(), time.Now()})
}

// adoptIfNewer takes a record that was asked for at some time. One that is not this
// instance's is left for its calls to find.
func (in *instance) adoptIfNewer(stored string, asked time.Time) {
	r, err := in.db.stores.Parse(in.shards.Store, stored)
	if known := in.known.Load(); err == nil && r.Identity == in.shards.Identity && known.readAt.Before(asked) {
		in.known.CompareAndSwap(known, &knownSettings{r.Settings, r.rules(), asked})
	}
}

// settings returns what must not be changed.
func (in *instance) settings() *Settings { return &in.known.Load().Settings }

// reread reads the settings from the registry.
func (in *instance) reread(ctx context.Context) (shard.Rules, error) {
	r, err := in.db.stores.Lookup(ctx, in.shards.Store)
	if err != nil {
		return shard.Rules{}, err
	}
	if r.Identity != in.shards.Identity {
		return shard.Rules{}, shard.ErrGone
	}
	in.adopt(r)
	return r.rules(), nil
}

// upgradeRecord gives the store's record the present format, and returns it as stored.
func (in *instance) upgradeRecord(ctx context.Context) (string, error) {
	r, err := in.db.stores.Lookup(ctx, in.shards.Store)
	for err == nil && r.Identity == in.shards.Identity && r.Format < recordFormat {
		upgraded := r
		upgraded.Format = recordFormat
		r, err = in.db.stores.Swap(ctx, in.shards.Store, r, upgraded.at(r.Stage))
	}
	if err == nil && r.Identity != in.shards.Identity {
		err = shard.ErrGone
	}
	return r.Stored, err
}

// refresh keeps the settings and the clock up to date. It waits only briefly: the
// registry may be on another node than the shards that a call needs.
func (in *instance) refresh(ctx context.Context) {
	known := in.known.Load()
	if time.Since(known.readAt) < settingsLag || !in.refreshing.TryLock() {
		return
	}
	defer in.refreshing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, settingsLag/4)
	defer cancel()
	if _, err := in.reread(ctx); err != nil {
		in.known.CompareAndSwap(known, &knownSettings{known.Settings, known.rules, time.Now()})
	} else {
		_ = in.db.peer.Clock.Sync(ctx) // It runs on by itself meanwhile.
	}
}
