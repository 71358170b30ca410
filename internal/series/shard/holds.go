package shard

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Hold keeps sweeps from removing points for a term, or with zero ends the hold
// of that name. History arrives in no order, and a bucket that has expired takes no
// point between its first and its last.
func (set *Set) Hold(ctx context.Context, name string, term time.Duration) error {
	now := set.Now()
	_, err := set.changeEach(ctx, set.shards, func(s *Shard) *redisx.Call {
		return s.call(holdScript, []string{s.keys.holds()}, name, now+term.Microseconds(), now)
	})
	return err
}

// WhileNothingExpires runs change, which checks heads and then appends to the log,
// and folds the result before any sweep can make what it checked untrue.
func (set *Set) WhileNothingExpires(ctx context.Context, change func() error) error {
	name := redisx.NewToken()
	if err := set.Hold(ctx, name, set.Tuning.RepeatWindow); err != nil {
		return err
	}
	// A sweep learns of a hold when it takes the lease, so wait for one that has it.
	err := set.each(func(s *Shard) error { return s.awaitLease(ctx, func(*compactor) error { return nil }) })
	if err == nil {
		err = change()
	}
	// Otherwise an entry may be in the log unfolded, and the hold is left to lapse.
	if errors.Is(err, fault.ErrInvalid) || err == nil && set.Fold(ctx) == nil {
		_ = set.Hold(ctx, name, 0)
	}
	return err
}
