package series

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/series/seam"
)

// DefaultStore names the store that needs no creating: it reads as empty until
// its first write creates it, with the default settings.
const DefaultStore = "default"

// Store is a named set of series that share settings.
type Store struct {
	seamAccess
	db   *DB
	name string
}

// Store returns the store of a name. It does no I/O: if there is no such store,
// its methods return [ErrNotFound].
func (db *DB) Store(name string) *Store {
	s := &Store{db: db, name: name}
	s.seamAccess = seam.NewAccess(s.readEngine, s.keyspace)
	return s
}

const mustExist, emptyIfAbsent, createIfAbsent = lifecycle.MustExist, lifecycle.EmptyIfAbsent, lifecycle.CreateIfAbsent

// use calls do with the store's instance, whose settings it keeps up to date.
func (s *Store) use(ctx context.Context, absent lifecycle.Absence, do func(*instance) error) error {
	return s.db.instances.Use(ctx, s.name, absent, func(in *instance) error {
		in.refresh(ctx)
		return do(in)
	})
}

// Flush returns once all that was written before the call is folded into the
// layout and the rollups. Queries do not need it, nor does durability; it settles memory use.
func (s *Store) Flush(ctx context.Context) error {
	return s.use(ctx, emptyIfAbsent, func(in *instance) error { return in.shards.Flush(ctx) })
}

// Swept is what a sweep did.
type Swept struct {
	Expired      int64 `json:"expired" doc:"Points removed"`
	Archived     int64 `json:"archived" doc:"Points moved to the cold tier"`
	Retired      int   `json:"retired" doc:"Series found or left empty"`
	FilesWritten int   `json:"files_written" doc:"Files added to the cold tier"`
	FilesDeleted int   `json:"files_deleted" doc:"Files removed from the cold tier"`
	Held         bool  `json:"held" doc:"Whether old points were kept because an import, adoption or migration has not completed"`
	Doubted      bool  `json:"doubted,omitempty" doc:"Whether aged data was kept because the clock is far past the last sweep's, until another sweep confirms it"`
}

// Sweep applies the store's retention, rollups, cold tier and memory budget now,
// as the upkeep does from time to time. It works when Redis is at maxmemory.
func (s *Store) Sweep(ctx context.Context) (swept Swept, err error) {
	err = s.use(ctx, emptyIfAbsent, func(in *instance) error {
		var damage error
		if in.keys != nil {
			damage = in.keys.Sweep(ctx)
		}
		if damage != nil && !errors.Is(damage, fault.ErrDamaged) {
			return damage
		}
		did, err := in.shards.Sweep(ctx)
		swept = Swept(did)
		return cmp.Or(err, damage)
	})
	return swept, err
}
