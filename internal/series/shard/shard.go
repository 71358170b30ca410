// Package shard keeps one time-series store in Redis: each shard's catalog of
// series, its log, and the fold from the log into the layout.
// docs/internals/series.md explains how they fit together.
package shard

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Config is what all of a store's shards share.
type Config struct {
	Client   *redisx.Client
	Keyspace Keyspace
	Store    string
	// Identity is random, and tells this store from any other of its name.
	Identity string
	Policy   point.Policy
	// Keyed is set if the store has keys. keyed.go says what that means.
	Keyed bool
	// Driver is nil for the packed layout. Unit is the precision in microseconds.
	Driver *layout.Driver
	Unit   int64
	Cache  *Cache
	// Objects may be nil.
	Objects Objects
	// Rules returns the store's rules as last read, and FreshRules reads them.
	Rules      func() Rules
	FreshRules func(context.Context) (Rules, error)
	// UpgradeRecord gives the store's record the present format, and returns it.
	UpgradeRecord func(context.Context) (settings string, err error)
	// Now is the clock by which data ages, in Unix microseconds.
	Now func() int64
	// TrustClock is set if that is a test's, whose jumps are meant.
	TrustClock bool
	Logger     *slog.Logger
	Tuning     Tuning
	// FoldSoon is called when a writer sees that a fold is due. It must not block.
	FoldSoon func()
}

// Rules are the settings that govern a series' life. Durations are in
// microseconds, and zero turns a rule off.
type Rules struct {
	Retention, ColdAfter int64
	KeepLast, MaxSeries  int
	// Rollups are finest first.
	Rollups      []Rollup
	MemoryBudget int64
	AgeOut       bool
	// HasObjects is set once the store has claimed an object store.
	HasObjects bool
}

// Rollup is a tier's step, and how long it is kept.
type Rollup struct{ Step, Keep int64 }

// Tuning holds the bounds and periods that only tests change.
type Tuning struct {
	// MaxBacklog bounds the store's unfolded entries, by weight.
	MaxBacklog int
	// FoldAfter is how long a small backlog waits for more. One of many series waits longer.
	FoldAfter time.Duration
	// LeaseTerm is how long the fold stands still after the lease's holder dies.
	LeaseTerm time.Duration
	// RepeatWindow is the least time for which a repeated write is recognised.
	RepeatWindow time.Duration
	// MaxKept bounds, by weight, the folded entries kept for consumer groups.
	MaxKept int
	// MaxCatalogBytes bounds the memory of the store's catalog in each process, unless the
	// store has its own limit on series. Names compress too well for Redis's limits to do that.
	MaxCatalogBytes int64
	// FileGrace is how long a cold file outlives the last reference to it.
	FileGrace time.Duration
}

// DefaultTuning is what stores run with.
var DefaultTuning = Tuning{
	MaxBacklog:      8 << 20,
	FoldAfter:       30 * time.Second,
	LeaseTerm:       5 * time.Second,
	RepeatWindow:    10 * time.Minute,
	MaxKept:         8 << 20,
	MaxCatalogBytes: 1 << 30,
	FileGrace:       24 * time.Hour,
}

// Set is the shards of one store. Its methods are safe for concurrent use.
type Set struct {
	Config
	shards       []*Shard
	lossesLogged atomic.Int64
	// ownsObjects is set once the object store is known to be this store's.
	ownsObjects atomic.Bool
	// admitting keeps two goroutines from both taking the last room for a series.
	admitting mutex
	// forUpkeep is the statuses that the fold and the sweep share.
	forUpkeep peer.Shared[statusReading]
	relabels  relabels
}

// Shard is the part of a store that lives in one cluster slot.
type Shard struct {
	*Config
	set   *Set
	index int
	keys  keys

	catalog mirror
	recent  recentLog
	// A transaction checks its sequence only after a conflict, so it shares none with other writes.
	sequences, transactions redisx.SequencePool
	// keyed is the marker's, as last seen.
	keyed atomic.Uint32
	// lastLease is the lease's token, as a reader last saw it.
	lastLease atomic.Pointer[string]
	// lastMoves is the marker's moves, as a reader last saw them.
	lastMoves atomic.Pointer[movesLook]
	// folding admits one of this process's goroutines to the fold.
	folding mutex

	foldFailure, sweepFailure, roomFailure failure
	// hasRoom is set while no stuck series is known to be full. It starts unset.
	hasRoom atomic.Bool
	// retryAt is the Unix nanosecond from which a fold tries the stuck series again.
	retryAt atomic.Int64
}

// NewSet returns the shards with the given hash tags. It does no I/O.
func NewSet(config Config, tags []string) *Set {
	if config.Objects != nil {
		config.Objects = timeoutObjects{config.Objects}
	}
	set := &Set{Config: config, admitting: newMutex()}
	for i, tag := range tags {
		s := &Shard{Config: &set.Config, set: set, index: i, keys: config.Keyspace.shard(config.Store, tag), folding: newMutex()}
		s.catalog.changing, s.recent.busy = newMutex(), newMutex()
		if config.Keyed {
			s.catalog.table.ByName, s.catalog.relabels = true, &set.relabels
		}
		if config.Driver != nil {
			s.keyed.Store(allKeyed)
		}
		set.shards = append(set.shards, s)
	}
	return set
}

// Len returns the number of shards.
func (set *Set) Len() int { return len(set.shards) }

// ShardOf returns the index of the shard that holds a series.
func (set *Set) ShardOf(id labels.ID) int {
	if set.Keyed {
		return set.ShardOfName(id.Name())
	}
	return set.shardOfHash(id.Hash())
}

func (set *Set) shardOfHash(hash uint64) int { return int(hash >> 32 * uint64(len(set.shards)) >> 32) }

// readHash returns a hash that is known to be small.
func (set *Set) readHash(ctx context.Context, key string) (fields map[string]string, err error) {
	err = set.Client.Retry(ctx, func() (err error) {
		fields, err = set.Client.Redis.HGetAll(ctx, key).Result()
		return err
	})
	return fields, err
}

// each calls do for all shards at once, and returns the first error.
func (set *Set) each(do func(*Shard) error) error {
	return concurrently(set.shards, do)
}

func concurrently[T any](items []T, do func(T) error) error {
	if len(items) == 0 {
		return nil
	}
	errs := make([]error, len(items))
	var others sync.WaitGroup
	for i, item := range items[1:] {
		others.Go(func() { errs[i+1] = do(item) })
	}
	errs[0] = do(items[0])
	others.Wait()
	return cmp.Or(errs...)
}

func (s *Shard) String() string { return fmt.Sprintf("store %s, shard %d", s.Store, s.index) }

// damaged reports a key that no delete can get around.
func (s *Shard) damaged(key string, cause error) error {
	return fault.Damagedf("%s: key %s: %w; restore it from a backup, or drop the store", s, key, cause)
}

// series returns a series as the layout's driver needs it.
func (s *Shard) series(id labels.ID) layout.Series {
	return layout.Series{ID: id, Keys: seriesKeys{s.keys, id.String()}, Unit: s.Unit}
}

// mutex is one that a context can stop waiting for.
type mutex struct{ held *semaphore.Weighted }

func newMutex() mutex { return mutex{semaphore.NewWeighted(1)} }

func (m mutex) lock(ctx context.Context) error {
	if m.held.Acquire(ctx, 1) != nil {
		return redisx.Interrupted(ctx)
	}
	return nil
}

func (m mutex) unlock() { m.held.Release(1) }
