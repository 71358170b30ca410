package graph

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// Options configure a [DB]. The zero value is ready for production.
type Options struct {
	// Prefix starts every key and table name. The default is "rd".
	Prefix string
	// Ack is how far a change must get before it returns, where Redis is the
	// authority. By default, that is every replica that could be promoted.
	Ack Ack
	// Sentinel is what a failover client was made from, for a user who is denied CLIENT LIST.
	// The default Ack then asks the Sentinels whether a missing replica is dead or only cut off.
	Sentinel *redis.FailoverOptions
	// SQL is the authority of graphs that ask for one: SQLite, MySQL, MariaDB or
	// PostgreSQL. Without it, a process cannot use such graphs.
	SQL *sql.DB
	// NoMigrate leaves the tables to an administrator; see [Migrations].
	NoMigrate bool
	// AllowEviction accepts a server that may evict any key as a graph's authority.
	// In front of SQL, such a server needs no permission.
	AllowEviction bool
	// Patience is how long a call is retried through a failover or a restart
	// before it returns [ErrTryAgain]. The default is 10 seconds.
	Patience time.Duration
	// NoUpkeep turns off this process's share of the background work: finishing what
	// killed processes began, repairing after a failover, and letting idle users go.
	// Some process must do it.
	NoUpkeep bool
	// TempDir is where a large import or restore sorts its edges. The default is os.TempDir.
	TempDir string
	// Clock replaces Redis's as the one that dates follows, for tests.
	Clock func() time.Time
	// Logger hears of failed upkeep, repairs and lost changes. The default is slog's.
	Logger *slog.Logger
}

// Ack is how far a change must get. With the zero Ack, it waits for every replica, if the
// server allows WAIT. It goes on without one that has died, but not through a partition. [Open]
// refuses a level that is asked for and that the server cannot give.
type Ack struct {
	// Disk makes a change survive a restart. It needs appendfsync always.
	Disk bool
	// DiskVouched takes the caller's word for Disk, where CONFIG is denied.
	DiskVouched bool
	// Replicas is how many replicas must confirm a change. It survives a failover
	// to any of those. While a primary has fewer, changes fail.
	Replicas int
	// Primary, with no Replicas, waits for no replica. A failover can then lose the
	// newest changes.
	Primary bool
}

// These keep the fields that [DB] embeds unexported.
type (
	backupAccess = dump.Access
	watchAccess  = registry.Access[registry.Tracer]
)

// DB is the graphs under one key prefix.
type DB struct {
	backupAccess
	watchAccess
	peer *peer.Peer
	// graphs retries through an outage. failFast is the same registry for when SQL can
	// answer instead: it makes one attempt, and waits for no replica.
	graphs    *lifecycle.Manager[record, *record]
	failFast  lifecycle.Records[record, *record]
	instances *lifecycle.Instances[instance]
	// sql is nil if this process has no database.
	sql           *graphsql.Catalog
	allowEviction bool
	tempDir       string
}

// Open checks the client and its servers, and starts the upkeep. The client must
// send reads to primaries, and should have ContextTimeoutEnabled, without which
// go-redis ignores deadlines. It and the database stay the caller's to close,
// after the DB.
//
// Open succeeds while Redis is down, since graphs in SQL work without it. The checks
// are then made on first contact.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*DB, error) {
	p, err := peer.New(ctx, client, peer.Config{
		Prefix: options.Prefix, Ack: redisx.Ack(options.Ack), Sentinel: options.Sentinel, AllowEviction: options.AllowEviction || options.SQL != nil,
		Patience: options.Patience, Clock: options.Clock, Logger: options.Logger,
	})
	if err == nil {
		err = p.GreetOnce(ctx)
	}
	if err != nil && !errors.Is(err, ErrTryAgain) {
		return nil, err
	}
	db := &DB{peer: p, allowEviction: options.AllowEviction, tempDir: options.TempDir}
	db.manageGraphs()
	if options.SQL != nil {
		db.sql = graphsql.NewCatalog(sqlx.New(options.SQL, p.Prefix, graphsql.Schema, !options.NoMigrate))
	}
	db.backupAccess = func() dump.Keeper { return keeper{db} }
	db.watchAccess = func(client *redisx.Client) registry.Tracer { return graphredis.Registry(client, p.Prefix) }
	if !options.NoUpkeep {
		db.startUpkeep()
	}
	return db, nil
}

// Close stops the upkeep. It loses nothing.
func (db *DB) Close() error {
	db.peer.Close()
	return nil
}

// now returns Unix seconds.
func (db *DB) now() int64 { return db.peer.Clock.Now() / 1e6 }

// Migrations returns the SQL that creates the tables for a key prefix, for an
// administrator to run. The dialect is "sqlite", "mysql" or "postgres".
func Migrations(dialect, prefix string) (string, error) {
	prefix, err := peer.CheckPrefix(prefix)
	if err != nil {
		return "", err
	}
	return graphsql.Schema.Script(sqlx.Dialect(dialect), prefix)
}
