package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// This file is how keys get into a keyed store from a dump, another store or the module.

// checkKeys refuses keys whose attributes cannot be read, or whose rules would span shards.
func checkKeys(shards *shard.Set, keys []shard.Key) error {
	for _, key := range keys {
		attributes, err := keyspace.Decode(key.ID, key.Attributes)
		if err != nil {
			return fault.Invalidf("the settings of key %s are damaged, or of a later format; copy it with a newer Redoubt", key.ID)
		}
		for _, rule := range attributes.Rules {
			if shards.ShardOfName(keyspace.Escape(rule.Destination)) != shards.ShardOf(key.ID) {
				return fault.Invalidf("key %.80q has a rule that writes to %.80q, and they would be in different shards of store %s; "+
					"use a store with one shard, or give both the same hash tag", key.ID.Name(), rule.Destination, shards.Store)
			}
		}
	}
	return nil
}

// addKeys creates those that a keyed store lacks. One that it has keeps its labels and settings.
func (in *instance) addKeys(ctx context.Context, keys []shard.Key) error {
	if err := checkKeys(in.shards, keys); err != nil {
		return err
	}
	return in.shards.CreateKeys(ctx, keys)
}

// addKeys comes before their points. Those are written as they are, so no rule runs on them.
func (c *copier) addKeys(ctx context.Context, keys []shard.Key) error {
	if !c.settings.Keyed || c.target == nil {
		return nil
	}
	return c.patiently(ctx, func() error {
		return c.target.use(ctx, mustExist, func(in *instance) error {
			if c.DryRun {
				return checkKeys(in.shards, keys)
			}
			return in.addKeys(ctx, keys)
		})
	})
}

// removeKeys is the delete of all times, after which a key is gone like any other series.
func (q query) removeKeys(ctx context.Context, each []Deleted) (deleted Deleted, _ error) {
	if err := q.shards.RemoveKeys(ctx, q.shards.KeysOf(q.ids)); err != nil {
		return deleted, fault.After(err, "some of the keys may have been deleted; repeat the delete")
	}
	for _, d := range each {
		deleted.add(d)
	}
	return deleted, nil
}
