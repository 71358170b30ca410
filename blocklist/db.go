package blocklist

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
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
	// SQL is the authority of lists that ask for one: SQLite, MySQL, MariaDB or
	// PostgreSQL. Without it, a process can check such lists but not change them.
	SQL *sql.DB
	// NoMigrate leaves the tables to an administrator; see [Migrations].
	NoMigrate bool
	// VerifyEvery is how often the upkeep does a [List.Verify]. The default is five minutes.
	VerifyEvery time.Duration
	// AllowEviction accepts a server whose maxmemory-policy may evict any key.
	AllowEviction bool
	// Patience is how long a call is retried through a failover or a restart
	// before it returns [ErrTryAgain]. The default is 10 seconds.
	Patience time.Duration
	// NoUpkeep turns off this process's share of the background work: publishing
	// what Redis missed, rebuilding, verifying and removing expired entries.
	NoUpkeep bool
	// Clock replaces Redis's as the one by which entries expire, for tests.
	Clock func() time.Time
	// Logger hears of failed upkeep, drift and lost changes. The default is slog's.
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
	watchAccess  = registry.Access[registry.ListTracer]
	feedsAccess  = bansub.Access
	ledgerAccess = banledger.Access
)

// DB is the lists under one key prefix.
type DB struct {
	backupAccess
	watchAccess
	feedsAccess
	ledgerAccess
	peer *peer.Peer
	// catalog retries through an outage. failFast is the same catalog for when SQL can
	// answer instead: it makes one attempt, and waits for no replica.
	catalog, failFast banredis.Catalog
	// sql is nil if this process has no database.
	sql         *bansql.Catalog
	verifyEvery time.Duration
	hasUpkeep   bool
	inSQL       sqlNames

	instances *lifecycle.Instances[instance]
	// mirrors is the set of those that are open.
	mirrors sync.Map
	// horizon is nil if the clock is the caller's, which may jump at any time.
	horizon *horizon

	publishSoon, reconcileSoon chan struct{}
}

// Open checks the client and its servers, and starts the upkeep. The client must
// send reads to primaries, and should have ContextTimeoutEnabled, without which
// go-redis ignores deadlines. It and the database stay the caller's to close,
// after the DB.
//
// Open succeeds while Redis or SQL is down, so that a gateway can start and a ban
// be stored during an outage. The checks are then made on first contact.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*DB, error) {
	if options.VerifyEvery < 0 {
		return nil, fault.Invalidf("lists cannot be verified every %v; give a period above zero", options.VerifyEvery)
	}
	p, err := peer.New(ctx, client, peer.Config{
		Prefix: options.Prefix, Ack: redisx.Ack(options.Ack), Sentinel: options.Sentinel, AllowEviction: options.AllowEviction,
		Patience: options.Patience, Clock: options.Clock, Logger: options.Logger, Steady: true,
	})
	if err != nil {
		return nil, err
	}
	db := &DB{
		peer:          p,
		catalog:       banredis.Catalog{Client: p.Client, Prefix: p.Prefix},
		failFast:      banredis.Catalog{Client: p.Client.FailFast(), Prefix: p.Prefix},
		verifyEvery:   cmp.Or(options.VerifyEvery, 5*time.Minute),
		publishSoon:   make(chan struct{}, 1),
		reconcileSoon: make(chan struct{}, 1),
	}
	db.instances = &lifecycle.Instances[instance]{
		Peer: p, Noun: "list", Open: db.open, CreateDefault: db.createDefault, NotFound: notFound,
		Gone: []error{banredis.ErrGone, bansql.ErrNoList}, ExplainLoss: (*instance).explainLoss,
	}
	if options.Clock == nil {
		db.horizon = new(horizon)
	}
	if options.SQL != nil {
		db.sql = bansql.NewCatalog(sqlx.New(options.SQL, p.Prefix, bansql.Schema, !options.NoMigrate))
	}
	if err := db.peer.GreetOnce(ctx); err != nil && !errors.Is(err, ErrTryAgain) {
		return nil, err
	}
	db.backupAccess = func() dump.Keeper { return keeper{db} }
	db.feedsAccess = func() bansub.Store { return subscriptionStore{db} }
	db.watchAccess = func(client *redisx.Client) registry.ListTracer {
		return banredis.Catalog{Client: client, Prefix: p.Prefix}
	}
	db.ledgerAccess = sync.OnceValue(func() banledger.Keeper { return &ledgers{db: db} })
	if !options.NoUpkeep {
		db.startUpkeep()
	}
	return db, nil
}

// Close stops the upkeep and the mirrors, which store their last hits. It loses no change.
func (db *DB) Close() error {
	db.peer.Close()
	return nil
}

// now returns Unix milliseconds.
func (db *DB) now() int64 { return db.peer.SteadyNow() / 1000 }

// termStart is now for a new entry. After a jump of the clock it is the later time, so
// that the entry lasts its term whichever proves right.
func (db *DB) termStart() int64 { return db.peer.Clock.Now() / 1000 }

// Migrations returns the SQL that creates the tables for a key prefix, for an
// administrator to run. The dialect is "sqlite", "mysql" or "postgres".
func Migrations(dialect, prefix string) (string, error) {
	prefix, err := peer.CheckPrefix(prefix)
	if err != nil {
		return "", err
	}
	return bansql.Schema.Script(sqlx.Dialect(dialect), prefix)
}
