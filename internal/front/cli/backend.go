package cli

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (a *app) logger() *slog.Logger { return newLogger(a.Stderr, a.settings.json) }

// withRedisURL calls use with --redis, or else with the address of the private server
// and the hooks that its clients need.
func (a *app) withRedisURL(ctx context.Context, use func(url string, hooks ...redis.Hook) error) (err error) {
	url := a.settings.redis
	if url == "" {
		if a.settings.ack.Replicas > 0 {
			return fault.Invalidf("the private server has no replicas; name a server that has with --redis, or leave --ack out")
		}
		options := localredis.Options{SyncEveryWrite: a.settings.ack.Disk || !a.settings.ack.Primary, Revived: a.logRevival}
		var lease *localredis.Lease
		if lease, err = localredis.Acquire(ctx, a.settings.data, options); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, lease.Release()) }()
		return use(lease.URL(), lease.Hook())
	}
	return use(url)
}

// sentinel returns the options behind a client of --redis, or nil if that names no Sentinels.
func (a *app) sentinel() *redis.FailoverOptions {
	options, _ := redisurl.Sentinel(a.settings.redis) // A bad URL gives no client either.
	return options
}

func (a *app) logRevival(err error) {
	if err != nil {
		a.logger().Error("the private server has died, and does not start", "error", err)
		return
	}
	a.logger().Warn("the private server died, and is running again")
}

// withRedis calls use with a client that has reached its server.
func (a *app) withRedis(ctx context.Context, use func(redis.UniversalClient) error) error {
	return a.withRedisURL(ctx, func(url string, hooks ...redis.Hook) error {
		client, err := redisurl.Open(ctx, url)
		if err != nil {
			return err
		}
		defer client.Close()
		for _, hook := range hooks {
			client.AddHook(hook)
		}
		return use(client)
	})
}

// withRedisAnyway is withRedis that goes on if the server is down, and says why it is.
func (a *app) withRedisAnyway(ctx context.Context, use func(client redis.UniversalClient, outage error) error) error {
	return a.withRedisURL(ctx, func(url string, hooks ...redis.Hook) error {
		client, outage, err := redisurl.OpenAnyway(ctx, url)
		if err != nil {
			return err
		}
		defer client.Close()
		for _, hook := range hooks {
			client.AddHook(hook)
		}
		return use(client, outage)
	})
}

func (a *app) openSeries(ctx context.Context, client redis.UniversalClient) (*series.DB, error) {
	// A folder is not created until a store has a cold tier.
	cold, err := objects.Open(a.objectsLocation())
	if err != nil {
		return nil, fmt.Errorf("--objects: %w", err)
	}
	db, err := series.Open(ctx, client, series.Options{
		Prefix: a.settings.prefix, Ack: a.settings.ack.Ack, Objects: cold, AllowEviction: a.settings.allowEviction, Logger: a.logger(),
		Sentinel: a.sentinel(), NoUpkeep: a.noUpkeep,
	})
	a.seriesDB.Store(db)
	return db, err
}

// now is what a time such as now-1h counts from, and the time of a point that has none.
// It is Redis's, so that what one process writes is not in another's future.
func (a *app) now() time.Time {
	if a.Now != nil {
		return a.Now()
	} else if db := a.seriesDB.Load(); db != nil {
		return db.Now()
	}
	return time.Now()
}

// withSeries calls use with the series stores.
func (a *app) withSeries(ctx context.Context, use func(*seriesapi.Service) error) error {
	return a.withRedis(ctx, func(client redis.UniversalClient) error {
		db, err := a.openSeries(ctx, client)
		if err != nil {
			return err
		}
		defer db.Close()
		return use(seriesapi.New(db, a.now))
	})
}

func (a *app) blocklistOptions(database *sql.DB) blocklist.Options {
	return blocklist.Options{
		Prefix: a.settings.prefix, Ack: blocklist.Ack(a.settings.ack.Ack), AllowEviction: a.settings.allowEviction,
		Sentinel: a.sentinel(), SQL: database, NoMigrate: a.settings.noMigrate, Logger: a.logger(),
	}
}

// blocklists is what a block command works with.
type blocklists struct {
	service *blocklistapi.Service
	redis   redis.UniversalClient
	// outage says why Redis is down, if it is.
	outage error
}

// withRedisAndSQL calls use with the database, or nil if there is none. If there is
// one, it does so even while Redis is down.
func (a *app) withRedisAndSQL(ctx context.Context, needsSQL bool, use func(client redis.UniversalClient, database *sql.DB, outage error) error) error {
	database, err := a.openSQL(needsSQL)
	if err != nil {
		return err
	} else if database == nil {
		return a.withRedis(ctx, func(client redis.UniversalClient) error { return use(client, nil, nil) })
	}
	defer database.Close()
	return a.withRedisAnyway(ctx, func(client redis.UniversalClient, outage error) error {
		if outage != nil {
			redisurl.GiveUp(client, outage)
		}
		return use(client, database, outage)
	})
}

// withBlocklists calls use with the lists, without upkeep.
func (a *app) withBlocklists(ctx context.Context, needsSQL bool, use func(blocklists) error) error {
	return a.withRedisAndSQL(ctx, needsSQL, func(client redis.UniversalClient, database *sql.DB, outage error) error {
		options := a.blocklistOptions(database)
		options.NoUpkeep = true
		db, err := blocklist.Open(ctx, client, options)
		if err != nil {
			return err
		}
		defer db.Close()
		service := blocklistapi.New(db, a.settings.trustedProxies, nil).WithFeeds(a.newFeeds(db, nil))
		return use(blocklists{service, client, outage})
	})
}

func (a *app) graphOptions(database *sql.DB) graph.Options {
	return graph.Options{
		Prefix: a.settings.prefix, Ack: graph.Ack(a.settings.ack.Ack), AllowEviction: a.settings.allowEviction,
		Sentinel: a.sentinel(), SQL: database, NoMigrate: a.settings.noMigrate, Logger: a.logger(),
	}
}

// withGraphs calls use with the graphs, without upkeep.
func (a *app) withGraphs(ctx context.Context, needsSQL bool, use func(*graphapi.Service) error) error {
	return a.withRedisAndSQL(ctx, needsSQL, func(client redis.UniversalClient, database *sql.DB, _ error) error {
		options := a.graphOptions(database)
		options.NoUpkeep = true
		db, err := graph.Open(ctx, client, options)
		if err != nil {
			return err
		}
		defer db.Close()
		return use(graphapi.New(db, client, a.now))
	})
}
