// Package seam is the one way into the series engine from outside the series package.
// PromQL scans through it at the engine's speed, and the watcher reads a store's health.
// The TS commands get a store's keyspace, which is the only thing here that changes it.
package seam

import (
	"context"
	"sync"

	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// The engine's types that cross the seam.
type (
	Scan     = shard.Scan
	Estimate = shard.Estimate
	Head     = layout.Head
	Piece    = layout.Piece
)

// Access is embedded by series.Store. Its method is unexported, which lets a store
// be given to [Read] and [Keys], and keeps both out of the public API.
type Access struct {
	read func(ctx context.Context, read func(*Reader) error) error
	keys func() *keyspace.Keyspace
}

// NewAccess is for the series package.
func NewAccess(read func(context.Context, func(*Reader) error) error, keys func() *keyspace.Keyspace) Access {
	return Access{read, keys}
}

func (a Access) access() Access { return a }

// Keys returns a store's keyspace. It does no I/O. The store is created, keyed, at its first use.
func Keys(store interface{ access() Access }) *keyspace.Keyspace { return store.access().keys() }

// Read calls read with a reader of a store, unless that is a default one that does
// not exist yet. It may call it again, so read must start afresh. What read has
// found counts only if Read succeeds, since a rename may turn out to have disturbed it.
func Read(ctx context.Context, store interface{ access() Access }, read func(*Reader) error) error {
	return store.access().read(ctx, func(r *Reader) error {
		if err := read(r); err != nil {
			return err
		}
		for _, watch := range r.renames {
			if err := watch.Check(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Reader reads one store, for the length of a call to [Read].
type Reader struct {
	shards *shard.Set
	// renames has a watch for each selection, and seen is from the last. mu guards both.
	renames []*shard.RenameWatch
	seen    shard.States
	mu      sync.Mutex
	// PointBudget bounds what its user may hold.
	PointBudget int64
}

// NewReader is for the series package.
func NewReader(shards *shard.Set, pointBudget int64) *Reader {
	return &Reader{shards: shards, PointBudget: pointBudget}
}

// Select returns the series that a selector picks. Some may have no points. Those that are stored
// together come together, which is the order in which they are quickest to scan.
func (r *Reader) Select(ctx context.Context, selector labels.Selector) ([]labels.ID, error) {
	watch, err := r.shards.WatchRenames(ctx, selector)
	if err != nil {
		return nil, err
	}
	if watch.Err != nil {
		return nil, watch.Err
	}
	ids, seen, err := r.shards.SelectAsStored(ctx, selector)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renames, r.seen = append(r.renames, watch), seen
	return ids, err
}

// Heads visits each series' head, in order, for a caller who plans a scan.
func (r *Reader) Heads(ctx context.Context, ids []labels.ID, visit func(series int, head *Head) error) error {
	return r.shards.Heads(ctx, ids, visit)
}

// Run carries out a scan, which may begin as early as the last Select.
func (r *Reader) Run(ctx context.Context, scan Scan) error {
	r.mu.Lock()
	scan.Seen = r.seen
	r.mu.Unlock()
	return r.shards.Run(ctx, scan)
}

// RollupSteps returns the tiers' steps in microseconds, finest first.
func (r *Reader) RollupSteps() []int64 { return r.shards.Rules().Steps() }

// SharesMilliseconds reports whether a series can have several points in one millisecond.
func (r *Reader) SharesMilliseconds() bool {
	return r.shards.Unit < 1000 || r.shards.Policy == point.Keep
}
