package series

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/redoubt/redoubt/internal/dump"
	"github.com/redoubt/redoubt/internal/fault"
	"github.com/redoubt/redoubt/internal/layout"
	"github.com/redoubt/redoubt/internal/redisx"
	"github.com/redoubt/redoubt/internal/registry"
	"github.com/redoubt/redoubt/internal/shard"
)

// Create makes a store. If one of that name exists, it is returned when it has
// the same settings, and is an error when it does not.
func (db *DB) Create(ctx context.Context, name string, settings Settings) (*Store, error) {
	settings = settings.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	}
	r, err := db.resolve(ctx, name, &settings)
	if err != nil {
		return nil, err
	}
	if settings.Shards == 0 {
		settings.Shards = len(r.Tags)
	}
	if !reflect.DeepEqual(r.withDefaults(), settings) {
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
	return db.swap(ctx, name, record{}, r.at(registry.Creating))
}

// claimObjects ties a store that is to have a cold tier to this process's object store.
func (db *DB) claimObjects(ctx context.Context, name string, r *record) error {
	if r.ColdAfter == 0 || r.HasObjects {
		return nil
	}
	r.HasObjects = true
	return db.newInstance(name, *r).shards.ClaimObjects(ctx)
}

// Alter calls change on the store's settings, stores the result and returns it.
// change may be called again if another process gets in first. Other processes
// follow within a second, and data at the next sweep, which also fills a new tier.
func (s *Store) Alter(ctx context.Context, change func(*Settings)) (altered Settings, err error) {
	err = s.use(ctx, createDefault, func(in *instance) error {
		r, err := s.db.lookUp(ctx, s.name)
		for err == nil {
			if r.Identity != in.shards.Identity || r.Stage != registry.Ready {
				return shard.ErrGone
			}
			next := r
			next.Settings = r.withDefaults()
			change(&next.Settings)
			if next.Settings = next.withDefaults(); next.describe() != r.describe() {
				return fault.Invalidf("a store keeps its layout, duplicates, precision and shards (%s); migrate it to change those", r.describe())
			}
			if err := next.validate(); err != nil {
				return err
			}
			if err := s.db.claimObjects(ctx, s.name, &next); err != nil {
				return err
			}
			next = next.at(registry.Ready)
			if r, err = s.db.swap(ctx, s.name, r, next); err == nil && r.stored == next.stored {
				in.adopt(r)
				altered = r.withDefaults()
				return in.shards.CopySettings(ctx, r.stored)
			}
		}
		return err
	})
	return altered, err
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
		// Keys can outlive a registry that was lost.
		if found, err := db.newInstance(name, r).shards.Remove(ctx, true); err != nil || found {
			return err
		}
		return db.notFound(ctx, name)
	}
	for identity := r.Identity; err == nil && r.Identity == identity; {
		if r.Stage == registry.Dropping {
			r, err = db.finishDropping(ctx, name, r)
		} else {
			r, err = db.swap(ctx, name, r, r.at(registry.Dropping))
		}
	}
	return err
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
	if names, _ := db.Stores(ctx); len(names) > 0 {
		others = ", or use one of: " + strings.Join(names[:min(len(names), 10)], ", ")
	}
	return fault.Newf(ErrNotFound, "there is no store %s; create it%s", name, others)
}
