package series

import (
	"cmp"
	"context"
	"reflect"

	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// A store of format 1 is upgraded by its first fold or new series.
const oldestFormat, recordFormat = 1, 2

// record is a store's entry in the registry. The zero record is none.
type record struct {
	registry.Header
	Settings
	// Tags are the shards' hash tags.
	Tags []string `json:"tags"`
	// HashSlice is the most fields in a key of the hash layout.
	HashSlice int `json:"hash_slice,omitzero"`
	// HasObjects is set once an object store has been claimed for cold files.
	HasObjects bool `json:"has_objects,omitzero"`
}

func (r record) rules() shard.Rules {
	rules := shard.Rules{
		Retention: r.Retention.Microseconds(), ColdAfter: r.ColdAfter.Microseconds(), KeepLast: r.KeepLast, MaxSeries: r.MaxSeries,
		MemoryBudget: r.MemoryBudget, AgeOut: r.AgeOut, HasObjects: r.HasObjects,
	}
	for _, tier := range r.Rollups {
		rules.Rollups = append(rules.Rollups, shard.Rollup{Step: tier.Step.Microseconds(), Keep: tier.Keep.Microseconds()})
	}
	return rules
}

// has reports whether the record has these settings, in which no shard count matches any.
func (r record) has(settings Settings) bool {
	settings.Shards = cmp.Or(settings.Shards, len(r.Tags))
	return reflect.DeepEqual(r.withDefaults(), settings)
}

func newRecord(settings Settings) record {
	return record{Header: registry.Header{Format: recordFormat, Identity: redisx.NewToken()}, Settings: settings}
}

// Usable is lifecycle.Record's.
func (r record) Usable() bool {
	return oldestFormat <= r.Format && r.Format <= recordFormat && len(r.Tags) > 0 && r.validate() == nil
}

func (r record) at(stage registry.Stage) record { return lifecycle.At(r, stage) }

// Stores returns the names of all stores, in order.
func (db *DB) Stores(ctx context.Context) ([]string, error) { return db.stores.Registry.Names(ctx) }
