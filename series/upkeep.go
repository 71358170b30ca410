package series

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/series/shard"
)

func (db *DB) wakeUpkeep() {
	select {
	case db.foldSoon <- struct{}{}:
	default:
	}
}

func (db *DB) startUpkeep() {
	for _, chore := range db.chores() {
		db.peer.KeepUp(chore)
	}
}

// listing is the names in the registry.
type listing struct {
	names []string
	err   error
}

// chores are done for every store under the prefix. Between them, they read the registry
// once a round, and each store's status once.
func (db *DB) chores() []peer.Chore {
	var registry peer.Shared[listing]
	stores := func(ctx context.Context, woken bool) ([]string, error) {
		if woken {
			return db.instances.WithAttached(nil), nil
		}
		found := registry.Get(ctx, func() listing { return db.readRegistry(ctx) })
		return found.names, found.err
	}
	chore := func(name string, wake <-chan struct{}, do func(*shard.Set, context.Context) error) peer.Chore {
		return peer.Chore{
			Title: "time-series upkeep", Noun: "store", Name: name, Wake: wake, Stores: stores,
			Do: func(ctx context.Context, store string) error {
				return db.Store(store).use(ctx, lifecycle.SkipIfAbsent, func(in *instance) error { return do(in.shards, ctx) })
			},
		}
	}
	keys := chore("keys", nil, nil)
	keys.Do = db.sweepKeysIfDue
	return []peer.Chore{chore("fold", db.foldSoon, (*shard.Set).FoldIfDue), chore("sweep", nil, (*shard.Set).SweepIfDue), keys}
}

// readRegistry also keeps the clock and the open stores' settings up to date, which spares
// their calls from doing so.
func (db *DB) readRegistry(ctx context.Context) listing {
	began := time.Now()
	records, err := db.stores.Registry.All(ctx)
	if err != nil {
		return listing{err: err}
	}
	var names []string
	for name, stored := range records {
		names = append(names, name)
		if in := db.instances.Attached(name); in != nil {
			in.adoptIfNewer(stored, began)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, settingsLag/4)
	defer cancel()
	_ = db.peer.KeepClock(ctx) // It runs on by itself meanwhile.
	return listing{names: db.instances.WithAttached(names)}
}
