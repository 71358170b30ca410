package series

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/shard"
)

func (s *Store) keyspace() *keyspace.Keyspace { return keyspace.New(s.db.peer, s.useKeys) }

// useKeys calls do with the store's keys. If there is no store, it creates a keyed one.
func (s *Store) useKeys(ctx context.Context, do func(*keyspace.Instance) error) error {
	for {
		found := false
		err := s.use(ctx, lifecycle.SkipIfAbsent, func(in *instance) error {
			found = true
			if in.keys == nil {
				return fault.Newf(fault.ErrConflict, "store %s is not keyed, so the TS commands cannot use it; choose another store", s.name)
			}
			err := do(in.keys)
			found = !errors.Is(err, shard.ErrGone)
			return err
		})
		if found || err != nil {
			return err
		}
		// A conflict means that another process has created it first, with other settings.
		if _, err := s.db.Create(ctx, s.name, Settings{Keyed: true}); err != nil && !errors.Is(err, fault.ErrConflict) {
			return err
		}
	}
}

// sweepKeysIfDue is the upkeep of a keyed store's expiry and retention.
func (db *DB) sweepKeysIfDue(ctx context.Context, store string) error {
	return db.Store(store).use(ctx, lifecycle.SkipIfAbsent, func(in *instance) error {
		if in.keys == nil {
			return nil
		}
		return in.keys.SweepIfDue(ctx)
	})
}
