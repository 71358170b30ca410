package series

import (
	"context"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Options configure a [DB]. The zero value is ready for production.
type Options struct {
	// Prefix starts every key. The default is "rd".
	Prefix string
	// Ack is how far a write must get before it returns. By default, that is
	// every replica that could be promoted.
	Ack Ack
	// Sentinel is what a failover client was made from, for a user who is denied CLIENT LIST.
	// The default Ack then asks the Sentinels whether a missing replica is dead or only cut off.
	Sentinel *redis.FailoverOptions
	// Objects holds cold files. Every process of a store that has a cold tier
	// needs the same one.
	Objects Objects
	// AllowEviction accepts a server whose maxmemory-policy may evict any key.
	AllowEviction bool
	// Patience is how long a call is retried through a failover, a restart or a
	// full log before it returns [ErrTryAgain]. The default is 10 seconds.
	Patience time.Duration
	// NoUpkeep turns off this process's share of the background work. Then some
	// process must do it, or call [Store.Flush], or writes will in time be refused.
	NoUpkeep bool
	// Clock replaces Redis's as the one by which data ages, for tests.
	Clock func() time.Time
	// Logger hears of failed upkeep, refused points and lost writes. The default is slog's.
	Logger *slog.Logger
}

// Objects is a folder, an S3 bucket or the like. Names use "/".
type Objects interface {
	// Put is atomic, and durable once it returns.
	Put(ctx context.Context, name string, data []byte) error
	// ReadRange returns exactly size bytes. Its error matches fs.ErrNotExist for a
	// missing object, and io.ErrUnexpectedEOF for one that is too short.
	ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error)
	// Delete succeeds for a missing object.
	Delete(ctx context.Context, name string) error
	// List visits the objects whose names start with prefix, in any order.
	List(ctx context.Context, prefix string, visit func(name string, size int64) error) error
}

// Ack is how far a write must get. With the zero Ack, it waits for every replica, if the
// server allows WAIT. It goes on without one that has died, but not through a partition. [Open]
// refuses a level that is asked for and that the server cannot give.
type Ack struct {
	// Disk makes a write survive a restart. It needs appendfsync always.
	Disk bool
	// DiskVouched takes the caller's word for Disk, where CONFIG is denied.
	DiskVouched bool
	// Replicas is how many replicas must confirm a write. It survives a failover
	// to any of those. While a primary has fewer, writes fail.
	Replicas int
	// Primary, with no Replicas, waits for no replica. A failover can then lose the
	// newest writes.
	Primary bool
}

// These keep the fields that [DB] embeds unexported.
type (
	backupAccess = dump.Access
	watchAccess  = registry.Access[registry.Tracer]
)

// DB is the stores under one key prefix.
type DB struct {
	backupAccess
	watchAccess
	peer     *peer.Peer
	keyspace shard.Keyspace
	options  Options
	tuning   shard.Tuning
	cache    shard.Cache

	stores    *lifecycle.Manager[record, *record]
	instances *lifecycle.Instances[instance]
	foldSoon  chan struct{}
}

// Open checks the client and its servers, and starts the upkeep. The client must
// send reads to primaries, and should have ContextTimeoutEnabled, without which
// go-redis ignores deadlines. It stays the caller's to close, after the DB.
func Open(ctx context.Context, client redis.UniversalClient, options Options) (*DB, error) {
	return open(ctx, client, options, shard.DefaultTuning)
}

func open(ctx context.Context, client redis.UniversalClient, options Options, tuning shard.Tuning) (*DB, error) {
	p, err := peer.New(ctx, client, peer.Config{
		Prefix: options.Prefix, Ack: redisx.Ack(options.Ack), Sentinel: options.Sentinel, AllowEviction: options.AllowEviction,
		Patience: options.Patience, Clock: options.Clock, Logger: options.Logger,
	})
	if err != nil {
		return nil, err
	}
	if err := p.Greet(ctx); err != nil {
		return nil, err
	}
	db := &DB{peer: p, keyspace: shard.Keyspace(p.Prefix), options: options, tuning: tuning, foldSoon: make(chan struct{}, 1)}
	db.manageStores()
	db.backupAccess = func() dump.Keeper { return keeper{db} }
	db.watchAccess = func(client *redisx.Client) registry.Tracer { return db.keyspace.Registry(client) }
	if !options.NoUpkeep {
		db.startUpkeep()
	}
	return db, nil
}

// Close stops the upkeep and fails writes still under way. It loses nothing:
// what is not yet folded stays in Redis for the next process.
func (db *DB) Close() error {
	db.peer.Close()
	return nil
}

// Now returns the time on Redis's clock, by which points age and guards judge them.
// It makes no round trip.
func (db *DB) Now() time.Time { return time.UnixMicro(db.peer.Clock.Now()) }
