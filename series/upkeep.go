package series

import (
	"context"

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
	db.keepUp("fold", db.foldSoon, (*shard.Set).FoldIfDue)
	db.keepUp("sweep", nil, (*shard.Set).SweepIfDue)
}

// keepUp does one chore for every store under the prefix.
func (db *DB) keepUp(name string, wake <-chan struct{}, chore func(*shard.Set, context.Context) error) {
	db.peer.KeepUp(peer.Chore{
		Title: "time-series upkeep", Noun: "store", Name: name, Wake: wake, Stores: db.storesToKeepUp,
		Do: func(ctx context.Context, store string) error {
			return db.Store(store).use(ctx, lifecycle.SkipIfAbsent, func(in *instance) error { return chore(in.shards, ctx) })
		},
	})
}

func (db *DB) storesToKeepUp(ctx context.Context, woken bool) (names []string, err error) {
	if !woken {
		if names, err = db.Stores(ctx); err != nil {
			return nil, err
		}
	}
	return db.instances.WithAttached(names), nil
}
