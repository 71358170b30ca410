package peer

import (
	"context"
	"sync"
	"time"
)

type roundKey struct{}

// InRound returns the context of a round of upkeep that was due at a time.
func InRound(ctx context.Context, due time.Time) context.Context {
	return context.WithValue(ctx, roundKey{}, due)
}

// Shared lets the chores of one beat share a reading from Redis. It is safe for concurrent use.
type Shared[T any] struct {
	mu    sync.Mutex
	began time.Time
	value T
}

// Get returns what read does. In a round, it returns another chore's reading instead if that
// began after the round was due, and is recent. The result must not be changed.
func (s *Shared[T]) Get(ctx context.Context, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	due, inRound := ctx.Value(roundKey{}).(time.Time)
	if !inRound || s.began.Before(due) || time.Since(s.began) > upkeepInterval {
		s.began = time.Now()
		s.value = read()
	}
	return s.value
}
