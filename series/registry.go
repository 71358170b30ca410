package series

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/shard"
)

const recordFormat = 1

// record is a store's entry in the registry. The zero record is none.
type record struct {
	Format   int            `json:"format"`
	Identity string         `json:"identity"`
	Stage    registry.Stage `json:"stage"`
	Settings
	// Tags are the shards' hash tags.
	Tags []string `json:"tags"`
	// HashSlice is the most fields in a key of the hash layout.
	HashSlice int `json:"hash_slice,omitzero"`
	// HasObjects is set once an object store has been claimed for cold files.
	HasObjects bool `json:"has_objects,omitzero"`
	// RestoredFrom is the id of the backup that it came from, if any.
	RestoredFrom string `json:"restored_from,omitzero"`

	stored string
}

func (r record) rules() shard.Rules {
	rules := shard.Rules{
		Retention: r.Retention.Microseconds(), ColdAfter: r.ColdAfter.Microseconds(), KeepLast: r.KeepLast,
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

func (r record) at(s registry.Stage) record {
	r.Stage = s
	stored, _ := json.Marshal(r) // It has only strings and numbers.
	r.stored = string(stored)
	return r
}

func parseRecord(name, stored string) (r record, err error) {
	r.stored = stored
	if stored == "" {
		return r, nil
	}
	decoder := json.NewDecoder(strings.NewReader(stored))
	decoder.DisallowUnknownFields() // Ignoring a setting would break its promise.
	err = decoder.Decode(&r)
	if err != nil || r.Format != recordFormat || !r.Stage.Known() || len(r.Tags) == 0 || r.validate() != nil {
		return record{}, fault.Damagedf("store %s has settings that this version cannot read (%.300s); a newer Redoubt may have written them, so upgrade", name, stored)
	}
	return r, nil
}

func checkName(name string) error { return peer.CheckName("store", name) }

func (db *DB) lookUp(ctx context.Context, name string) (record, error) {
	if err := checkName(name); err != nil {
		return record{}, err
	}
	stored, err := db.registry.Lookup(ctx, name)
	if err != nil {
		return record{}, err
	}
	return parseRecord(name, stored)
}

// swap replaces a store's record if it is still old, and returns the one in force.
func (db *DB) swap(ctx context.Context, name string, old, next record) (record, error) {
	dropped := ""
	if next.Stage == registry.Dropping {
		dropped = next.Identity
	}
	stored, err := db.registry.Swap(ctx, name, old.stored, next.stored, dropped)
	if err != nil {
		return record{}, err
	}
	return parseRecord(name, stored)
}

// Stores returns the names of all stores, in order.
func (db *DB) Stores(ctx context.Context) ([]string, error) { return db.registry.Names(ctx) }
