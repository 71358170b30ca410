package series

import (
	"cmp"
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// MigrateOptions say what [DB.Migrate] changes.
type MigrateOptions struct {
	Layout Layout `query:"layout" value:"name" doc:"The new store's layout (default: the old store's)"`
	Shards int    `query:"shards" doc:"The new store's shard count (default: the old store's)"`
	CopyOptions
	// Origin, if set, is the server or Cluster that has the old store, under the same prefix.
	Origin redis.UniversalClient
	// Follow keeps a migration from an origin going once it has caught up, until its context ends.
	Follow bool `flag:"follow" doc:"With --origin, go on replaying its writes and deletes until interrupted"`
}

// Migrate copies the store from, which it leaves as it is, into the store to. It
// creates that with from's settings but for those in options; to change others,
// create it first.
//
// Like [Store.Adopt], it writes only what the target lacks and checks it, and can
// be called again to resume or catch up. A later call does not carry over deletes,
// and reports values that have changed as Differing.
//
// With an Origin it copies the store from there, and replays its log, deletes included,
// until the target has caught up. A later call goes on from where this one stopped. The
// target must be new, and must take no other writes until it has first caught up.
func (db *DB) Migrate(ctx context.Context, from, to string, options MigrateOptions) (CopyReport, error) {
	if options.Origin != nil {
		return db.migrateFromOrigin(ctx, from, to, options)
	}
	if options.Follow {
		return CopyReport{}, fault.Invalidf("only a migration from another server can follow its log; give --origin, or leave out --follow")
	}
	if from == to {
		return CopyReport{}, fault.Invalidf("store %s cannot be migrated into itself; name a new store", from)
	}
	c, err := db.newCopier(nil, Settings{}, options.CopyOptions)
	if err != nil {
		return CopyReport{}, err
	}
	source := db.Store(from)
	if _, err := source.Settings(ctx); err != nil { // Info takes a missing default store for an empty one.
		return CopyReport{}, err
	}
	info, err := source.Info(ctx)
	if err != nil {
		return CopyReport{}, err
	}
	sourceBytes, err := source.Memory(ctx)
	if err != nil {
		return CopyReport{}, err
	}
	if c.target, c.settings, err = db.migrationTarget(ctx, to, info.Settings, options); err != nil {
		return CopyReport{}, err
	}
	if !options.DryRun {
		if err := c.target.inheritDatabases(ctx, source); err != nil {
			return CopyReport{}, c.explain(err)
		}
	}
	// What the source expired half way through a series would be copied neither as
	// points nor as rollups. So it is held, like the target, until a run completes.
	var reading *Import
	if len(info.Settings.Rollups) > 0 && !options.DryRun {
		if reading, err = source.importHistory(ctx, "migrate to "+to); err != nil {
			return CopyReport{}, c.explain(err)
		}
	}
	report, err := c.run(ctx, "migrate "+from, info.Points, func() error { return c.addStore(ctx, source) })
	if reading != nil && (err == nil || errors.Is(err, ErrInvalid)) {
		err = cmp.Or(err, c.explain(reading.releaseHold(ctx)))
	}
	report.SourceBytes = sourceBytes
	return report, err
}

// migrationTarget finds or creates the store. In a dry run it may return none.
func (db *DB) migrationTarget(ctx context.Context, name string, settings Settings, options MigrateOptions) (*Store, Settings, error) {
	target := db.Store(name)
	switch has, err := target.Settings(ctx); {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return nil, has, err
	case cmp.Or(options.Layout, has.Layout) != has.Layout || cmp.Or(options.Shards, has.Shards) != has.Shards:
		return nil, has, fault.Newf(fault.ErrConflict, "store %s exists with other settings (%s); choose another name, or drop it first", name, has.describe())
	default:
		return target, has, nil
	}
	settings.Layout, settings.Shards = cmp.Or(options.Layout, settings.Layout), cmp.Or(options.Shards, settings.Shards)
	if options.DryRun {
		return nil, settings, settings.validate()
	}
	target, err := db.Create(ctx, name, settings)
	return target, settings, err
}

func (c *copier) addStore(ctx context.Context, source *Store) error {
	// The catalog, unlike List, has the series of which only rollups remain.
	var ids []labels.ID
	var relabels *shard.RenameWatch
	err := source.use(ctx, mustExist, func(from *instance) (err error) {
		if from.shards.Keyed {
			if relabels, err = from.shards.WatchRenames(ctx, labels.Selector{}); err != nil {
				return err
			}
		}
		ids, err = from.shards.Select(ctx, labels.Selector{})
		if err == nil {
			err = c.addKeys(ctx, from.shards.KeysOf(ids))
		}
		if err != nil || c.DryRun || len(from.settings().Rollups) == 0 {
			return err
		}
		return c.target.use(ctx, mustExist, func(to *instance) error { return to.shards.CopyHistory(ctx, from.shards, ids) })
	})
	for i := 0; i < len(ids) && err == nil; i++ {
		id := ID(ids[i])
		err = source.eachPoint(ctx, id, c.span, func(p point.Point) error { return c.add(ctx, id, p) })
	}
	if err == nil && relabels != nil {
		return relabels.Check(ctx)
	}
	return err
}
