// Package backup copies all stores to a folder or a bucket while they are in use, and
// brings them back. docs/reference/backups.md is its manual, and docs/internals/backups.md
// has the stored format.
package backup

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/series"
)

// Config is the stores to back up or restore, and where their backups are.
type Config struct {
	Shelf  *Shelf
	Redis  redis.UniversalClient
	Prefix string
	// SQL may be nil, and so may Objects if no store has a cold tier.
	SQL       *sql.DB
	NoMigrate bool
	Objects   series.Objects
	// Ack, Sentinel and AllowEviction are for restores.
	Ack           series.Ack
	Sentinel      *redis.FailoverOptions
	AllowEviction bool
	// Progress, if not nil, hears of each file. The total is -1 where it is unknown.
	Progress func(doing string, bytes, total int64)
	// Clock replaces Redis's, for tests.
	Clock  func() time.Time
	Logger *slog.Logger
}

// Service takes and restores backups. It is safe for concurrent use.
type Service struct {
	config Config
	client *redisx.Client
	// restUntil is when, in Unix milliseconds, to look again whether a backup is due while
	// Redis cannot hold the schedule's lease.
	restUntil  atomic.Int64
	unrecorded atomic.Pointer[unrecordedFailure]
}

// New touches nothing.
func New(config Config) (*Service, error) {
	prefix, err := peer.CheckPrefix(config.Prefix)
	config.Prefix, config.Logger = prefix, cmp.Or(config.Logger, slog.Default())
	if config.Progress == nil {
		config.Progress = func(string, int64, int64) {}
	}
	return &Service{config: config, client: &redisx.Client{Redis: config.Redis, Patience: 10 * time.Second}}, err
}

// Kind is a kind of store.
type Kind string

const (
	List   Kind = "list"
	Graph  Kind = "graph"
	Series Kind = "series"
	// Audit is the audit log that SQL keeps of a list that was dropped.
	Audit Kind = "audit"
	// Database is only ever missing. It stands for whatever one that could not be read has.
	Database Kind = "database"
)

// kinds is in the order of a restore: a list is small, and most urgent.
var kinds = []Kind{List, Graph, Series, Audit}

// Name names a store of any kind.
type Name struct {
	Kind Kind   `json:"kind" enum:"list,graph,series,audit,database"`
	Name string `json:"name"`
}

func (n Name) String() string {
	switch n.Kind {
	case Audit:
		return "audit log of the dropped list " + n.Name
	case Database:
		return "content of the SQL database"
	default:
		return n.flag()
	}
}

// picker returns the name by which a restore picks it.
func (n Name) picker() Name {
	if n.Kind == Audit {
		return Name{List, n.Name}
	}
	return n
}

// flag spells that as the command's flag, without the dashes.
func (n Name) flag() string {
	if n.Kind == Series {
		return "store " + n.Name
	}
	return string(n.picker().Kind) + " " + n.Name
}

// stores is the three kinds, opened for one backup or restore, with no upkeep.
type stores struct {
	series  *series.DB
	lists   *blocklist.DB
	graphs  *graph.DB
	keepers map[Kind]dump.Keeper
}

func withStores(ctx context.Context, c Config, use func(stores) error) (err error) {
	var s stores
	s.series, err = series.Open(ctx, c.Redis, series.Options{
		Prefix: c.Prefix, Ack: c.Ack, Objects: c.Objects, AllowEviction: c.AllowEviction, NoUpkeep: true,
		Sentinel: c.Sentinel, Clock: c.Clock, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	defer s.series.Close()
	s.lists, err = blocklist.Open(ctx, c.Redis, blocklist.Options{
		Prefix: c.Prefix, Ack: blocklist.Ack(c.Ack), SQL: c.SQL, NoMigrate: c.NoMigrate, AllowEviction: c.AllowEviction, NoUpkeep: true,
		Sentinel: c.Sentinel, Clock: c.Clock, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	defer s.lists.Close()
	s.graphs, err = graph.Open(ctx, c.Redis, graph.Options{
		Prefix: c.Prefix, Ack: graph.Ack(c.Ack), SQL: c.SQL, NoMigrate: c.NoMigrate, AllowEviction: c.AllowEviction, NoUpkeep: true,
		Sentinel: c.Sentinel, Clock: c.Clock, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	defer s.graphs.Close()
	lists := dump.KeeperOf(s.lists).(dump.ListKeeper)
	s.keepers = map[Kind]dump.Keeper{List: lists, Graph: dump.KeeperOf(s.graphs), Series: dump.KeeperOf(s.series), Audit: lists.DroppedLogs()}
	return use(s)
}

// now returns Redis's time, in whole milliseconds.
func (s *Service) now(ctx context.Context) (time.Time, error) {
	clock := redisx.NewClock(s.client, s.config.Clock)
	err := clock.Sync(ctx)
	return time.UnixMilli(clock.Now() / 1000).UTC(), err
}

// toCleanUp returns a context for what should be done even though ctx has ended.
func toCleanUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
