package series

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// manageStores gives the shared lifecycle what is particular to series stores.
func (db *DB) manageStores() {
	records := lifecycle.Records[record, *record]{Registry: db.keyspace.Registry(db.peer.Client), Noun: "store"}
	db.stores = &lifecycle.Manager[record, *record]{
		Records: records, Peer: db.peer, Find: records.Lookup, SetUp: db.setUp, Remove: db.remove, NotFound: db.notFound,
		Leftovers: shard.ErrLeftovers, Recovery: `copy them back from the field "settings" of any of its shard keys`,
	}
	db.instances = &lifecycle.Instances[instance]{
		Peer: db.peer, Noun: "store", NotFound: db.notFound, Annotate: annotate,
		Open: func(ctx context.Context, name string) (*instance, error) { return db.open(ctx, name, nil) },
		CreateDefault: func(ctx context.Context) (*instance, error) {
			return db.open(ctx, DefaultStore, new(Settings{}.withDefaults()))
		},
		Gone: []error{shard.ErrGone}, ExplainLoss: (*instance).explainLoss,
	}
}

// Create makes a store. If one of that name exists, it is returned when it has
// the same settings, and is an error when it does not. After any error but
// [ErrOutcomeUnknown], nothing has been created.
func (db *DB) Create(ctx context.Context, name string, settings Settings) (*Store, error) {
	settings = settings.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	}
	r, err := db.resolve(ctx, name, &settings)
	if err != nil {
		return nil, err
	}
	if !r.has(settings) {
		return nil, fault.Newf(fault.ErrConflict, "store %s exists with other settings (%s); alter it, choose another name, or drop it first", name, r.describe())
	}
	db.instances.Attach(name, r.Identity, db.newInstance(name, r))
	return db.Store(name), nil
}

// open attaches the store that resolve returns, if any.
func (db *DB) open(ctx context.Context, name string, settings *Settings) (*instance, error) {
	r, err := db.resolve(ctx, name, settings)
	if r.Stage == "" {
		return nil, err
	}
	return db.instances.Attach(name, r.Identity, db.newInstance(name, r)), nil
}

// resolve returns a store's record once it is ready. If there is none, it creates
// the store with the given settings or, for nil, returns the zero record.
func (db *DB) resolve(ctx context.Context, name string, settings *Settings) (record, error) {
	if settings == nil {
		return db.stores.Resolve(ctx, name, nil)
	}
	return db.stores.Resolve(ctx, name, func() (bool, error) { return db.beginCreating(ctx, name, *settings) })
}

func (db *DB) beginCreating(ctx context.Context, name string, s Settings) (began bool, err error) {
	if s.Shards == 0 && db.peer.Client.IsCluster() {
		primaries, err := db.peer.Client.Primaries(ctx)
		if err != nil {
			return false, err
		}
		s.Shards = min(shardsPerPrimary*primaries, maxShards)
	}
	s.Shards = cmp.Or(s.Shards, standaloneShards)
	r := newRecord(s)
	r.Tags = redisx.SpreadTags(s.Shards)
	err = s.validate()
	if err == nil {
		r.HashSlice, err = layout.Probe(ctx, db.peer.Client, string(s.Layout))
	}
	if err == nil {
		err = db.claimObjects(ctx, name, &r)
	}
	if err != nil {
		return false, err
	}
	began, err = db.stores.Registry.Begin(ctx, name, r.at(registry.Creating).Stored)
	if r.HasObjects && !began && !errors.Is(err, ErrOutcomeUnknown) {
		_ = db.newInstance(name, r).shards.RemoveObjects(ctx) // At worst a marker of a few bytes is left.
	}
	return began, err
}

// claimObjects ties a store that is to have a cold tier to this process's object store.
func (db *DB) claimObjects(ctx context.Context, name string, r *record) error {
	if r.ColdAfter == 0 || r.HasObjects {
		return nil
	}
	r.HasObjects = true
	return db.newInstance(name, *r).shards.ClaimObjects(ctx)
}

func (db *DB) setUp(ctx context.Context, name string, r record) error {
	return db.newInstance(name, r).shards.Create(ctx, r.at(registry.Ready).Stored)
}

// Drop removes a store, its points and its cold files. It scans the server's keys, in small
// steps; if it is interrupted, calling it again finishes the job.
func (db *DB) Drop(ctx context.Context, name string) error {
	r, err := db.stores.Lookup(ctx, name)
	if err != nil {
		return err
	}
	defer db.instances.Detach(name, nil)
	return db.stores.Drop(ctx, name, r, false)
}

func (db *DB) remove(ctx context.Context, name string, r record) (found bool, err error) {
	shards := db.newInstance(name, r).shards
	found, err = shards.Remove(ctx, r.Identity == "")
	if err == nil && r.HasObjects {
		err = shards.RemoveObjects(ctx)
	}
	return found, err
}

// AcceptLoss gives up a store that a server has found lost, which ends its damage alert.
// A store that has since taken the name stays as it is.
func (db *DB) AcceptLoss(ctx context.Context, name string) error {
	return db.stores.AcceptLoss(ctx, name)
}

func (in *instance) explainLoss(ctx context.Context, _ error) error {
	name := in.shards.Store
	return in.db.stores.ExplainLoss(ctx, name, in.shards.Identity, func() { in.db.instances.Detach(name, in) })
}

func (db *DB) notFound(ctx context.Context, name string) error {
	others := ""
	names, _ := db.Stores(ctx)
	names = reach.Of(ctx).Filter(reach.Series, names)
	if len(names) > 0 {
		others = ", or use one of: " + strings.Join(names[:min(len(names), 10)], ", ")
	}
	return fault.Newf(ErrNotFound, "there is no store %s; create it%s", name, others)
}
