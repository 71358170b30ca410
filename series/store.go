package series

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/shard"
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
	s.seamAccess = s.readEngine
	return s
}

// absence is what to do about a store that does not exist.
type absence int

const (
	failIfAbsent absence = iota
	skipDefault
	createDefault
	skipIfAbsent
)

// use calls do with the store's instance, and again with its successor if it
// turns out to have been dropped.
func (s *Store) use(ctx context.Context, absent absence, do func(*instance) error) error {
	for {
		in, created, err := s.instanceOrNew(ctx, absent)
		if in == nil {
			return err
		}
		in.refresh(ctx)
		err = do(in)
		if created && !errors.Is(err, shard.ErrGone) {
			return afterCreatingDefault(err)
		}
		if !errors.Is(err, shard.ErrGone) {
			return err
		}
		if err := s.investigate(ctx, in); err != nil {
			return err
		}
	}
}

// afterCreatingDefault adds to an error that the call has nonetheless made the store.
func afterCreatingDefault(err error) error {
	const note = "store " + DefaultStore + " was created"
	partial, ok := errors.AsType[*WriteError](err)
	if !ok {
		return fault.After(err, note)
	}
	if partial.Stored == 0 {
		partial.Err = fault.After(partial.Err, note)
	}
	return err
}

// instanceOrNew also reports whether it had to create the default store.
func (s *Store) instanceOrNew(ctx context.Context, absent absence) (in *instance, created bool, err error) {
	in, err = s.instance(ctx, absent)
	if in != nil || err != nil || absent != createDefault {
		return in, false, err
	}
	r, err := s.db.resolve(ctx, s.name, new(Settings{}.withDefaults()))
	if err != nil {
		return nil, false, err
	}
	return s.db.attach(s.name, r), true, nil
}

// instance returns nil and no error for a store that may be absent, and is.
func (s *Store) instance(ctx context.Context, absent absence) (*instance, error) {
	db := s.db
	if db.peer.Lifetime.Err() != nil {
		return nil, fault.Invalidf("the series DB is closed; open another")
	}
	db.mu.RLock()
	in := db.attached[s.name]
	db.mu.RUnlock()
	if in != nil {
		return in, nil
	}
	r, err := db.resolve(ctx, s.name, nil)
	switch {
	case err != nil:
		return nil, err
	case r.Stage == registry.Ready:
		return db.attach(s.name, r), nil
	case absent == skipIfAbsent || absent != failIfAbsent && s.name == DefaultStore:
		return nil, nil
	default:
		return nil, db.notFound(ctx, s.name)
	}
}

// investigate finds out why a marker is gone, and returns nil if the store was
// dropped or restored. Anything else is a loss, and an empty store must not pass for a new one.
func (s *Store) investigate(ctx context.Context, in *instance) error {
	r, err := s.db.lookUp(ctx, s.name)
	if err != nil {
		return err
	}
	// Read second, since a drop is listed before its record goes.
	dropped, err := s.db.registry.WasDropped(ctx, in.shards.Identity)
	switch {
	case err != nil:
		return err
	case dropped, r.RestoredFrom != "" && r.Identity != in.shards.Identity:
		s.db.detach(s.name, in)
		return nil
	case r.Identity == in.shards.Identity:
		return fault.Damagedf("store %s has lost a shard: its keys were flushed, evicted or deleted; restore it from a backup, or drop it", s.name)
	case r.Stage == "":
		return fault.Damagedf("store %s has vanished without being dropped: Redis was flushed, or restarted without its data; "+
			"restore it from a backup, or create it again to start empty", s.name)
	default:
		s.db.detach(s.name, in)
		err := fault.Damagedf("store %s was lost and has been created anew, without its earlier points; further calls will use the new one", s.name)
		s.db.peer.Logger.Error("a store was lost", "store", s.name, "error", err)
		return err
	}
}

// Flush returns once all that was written before the call is folded into the
// layout and the rollups. Queries do not need it, nor does durability; it settles memory use.
func (s *Store) Flush(ctx context.Context) error {
	return s.use(ctx, skipDefault, func(in *instance) error { return in.shards.Flush(ctx) })
}

// Swept is what a sweep did.
type Swept struct {
	Expired      int64 `json:"expired" doc:"Points removed"`
	Archived     int64 `json:"archived" doc:"Points moved to the cold tier"`
	Retired      int   `json:"retired" doc:"Series found or left empty"`
	FilesWritten int   `json:"files_written" doc:"Files added to the cold tier"`
	FilesDeleted int   `json:"files_deleted" doc:"Files removed from the cold tier"`
	Held         bool  `json:"held" doc:"Whether old points were kept because an adoption or migration has not completed"`
}

// Sweep applies the store's retention, rollups, cold tier and memory budget now,
// as the upkeep does from time to time. It works when Redis is at maxmemory.
func (s *Store) Sweep(ctx context.Context) (swept Swept, err error) {
	err = s.use(ctx, skipDefault, func(in *instance) error {
		did, err := in.shards.Sweep(ctx)
		swept = Swept(did)
		return err
	})
	return swept, err
}
