package series

import (
	"context"
	"errors"
	"strings"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/shard"
)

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
	db.attach(name, r)
	return db.Store(name), nil
}

// resolve returns a store's record once it is ready. If there is none, it creates
// the store with the given settings or, for nil, returns the zero record.
func (db *DB) resolve(ctx context.Context, name string, settings *Settings) (record, error) {
	r, err := db.lookUp(ctx, name)
	for err == nil {
		switch {
		case r.Stage == registry.Ready:
			return r, nil
		case r.Stage == registry.Creating:
			r, err = db.finishCreating(ctx, name, r)
		case r.Stage == registry.Restoring:
			return record{}, dump.Restoring("store", name)
		case settings == nil:
			return record{}, nil
		case r.Stage == registry.Dropping:
			r, err = db.finishDropping(ctx, name, r)
		default:
			r, err = db.beginCreating(ctx, name, *settings)
		}
	}
	return record{}, err
}

func (db *DB) beginCreating(ctx context.Context, name string, s Settings) (record, error) {
	if s.Shards == 0 && db.peer.Client.IsCluster() {
		primaries, err := db.peer.Client.Primaries(ctx)
		if err != nil {
			return record{}, err
		}
		s.Shards = min(shardsPerPrimary*primaries, maxShards)
	} else if s.Shards == 0 {
		s.Shards = standaloneShards
	}
	r := record{Format: recordFormat, Identity: redisx.NewToken(), Settings: s, Tags: redisx.SpreadTags(s.Shards)}
	err := s.validate()
	if err == nil {
		r.HashSlice, err = layout.Probe(ctx, db.peer.Client, string(s.Layout))
	}
	if err == nil {
		err = db.claimObjects(ctx, name, &r)
	}
	if err != nil {
		return record{}, err
	}
	r = r.at(registry.Creating)
	stored, err := db.registry.Begin(ctx, name, r.stored)
	if r.HasObjects && stored != r.stored && !errors.Is(err, ErrOutcomeUnknown) {
		_ = db.newInstance(name, r).shards.RemoveObjects(ctx) // At worst a marker of a few bytes is left.
	}
	if err != nil {
		return record{}, fault.IfUnknown(err, "store %s may have been created; create it again to be sure", name)
	}
	if stored != r.stored {
		return parseRecord(name, stored)
	}
	r, err = db.finishCreating(ctx, name, r)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return record{}, fault.Newf(ErrOutcomeUnknown, "%w (store %s was created, and its next use finishes setting it up)", err, name)
	}
	return r, err
}

// claimObjects ties a store that is to have a cold tier to this process's object store.
func (db *DB) claimObjects(ctx context.Context, name string, r *record) error {
	if r.ColdAfter == 0 || r.HasObjects {
		return nil
	}
	r.HasObjects = true
	return db.newInstance(name, *r).shards.ClaimObjects(ctx)
}

func (db *DB) finishCreating(ctx context.Context, name string, r record) (record, error) {
	err := db.newInstance(name, r).shards.Create(ctx, r.at(registry.Ready).stored)
	if errors.Is(err, shard.ErrLeftovers) {
		if now, err := db.swap(ctx, name, r, record{}); err != nil || now.Stage != "" {
			return now, err // We were slow, and the store is another by now.
		}
		err = fault.Damagedf("keys of an earlier store %s remain, but its settings are gone from %s; "+
			"copy them back from the field \"settings\" of any of its shard keys, or drop the store", name, db.registry.Records)
	}
	if err != nil {
		return record{}, err
	}
	return db.swap(ctx, name, r, r.at(registry.Ready))
}

// Drop removes a store, its points and its cold files. It scans the server's keys, in small
// steps; if it is interrupted, calling it again finishes the job.
func (db *DB) Drop(ctx context.Context, name string) error {
	r, err := db.lookUp(ctx, name)
	if err != nil {
		return err
	}
	defer db.detach(name, nil)
	if r.Stage == "" {
		return db.dropRemains(ctx, name)
	}
	for identity := r.Identity; r.Identity == identity; {
		if r.Stage == registry.Dropping {
			r, err = db.finishDropping(ctx, name, r)
			err = fault.After(err, "store %s is dropped, but some of its data may remain; drop it again", name)
		} else {
			r, err = db.swap(ctx, name, r, r.at(registry.Dropping))
			err = fault.IfUnknown(err, "store %s may have been dropped; drop it again", name)
		}
		if err != nil {
			return err
		}
	}
	_, err = db.acceptLoss(ctx, name)
	return fault.After(err, "store %s is dropped", name)
}

// dropRemains drops a store that the registry has lost, and the keys that have outlived it.
func (db *DB) dropRemains(ctx context.Context, name string) error {
	found, err := db.newInstance(name, record{}).shards.Remove(ctx, true)
	switch {
	case err != nil && found:
		return fault.After(err, "some keys of store %s may have been removed; drop it again", name)
	case err != nil:
		return err
	}
	if accepted, err := db.acceptLoss(ctx, name); err != nil || accepted || found {
		return err
	}
	return db.notFound(ctx, name)
}

func (db *DB) finishDropping(ctx context.Context, name string, r record) (record, error) {
	shards := db.newInstance(name, r).shards
	_, err := shards.Remove(ctx, false)
	if err == nil && r.HasObjects {
		err = shards.RemoveObjects(ctx)
	}
	if err != nil {
		return record{}, err
	}
	return db.swap(ctx, name, r, record{})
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
