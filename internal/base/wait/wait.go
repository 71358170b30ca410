// Package wait is the pauses between attempts, all of which a context can cut short.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// For reports false if ctx ends before d has passed.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Backoff paces the retries of one operation.
type Backoff struct {
	deadline       time.Time
	pause, longest time.Duration
}

// NewBackoff starts the patience running. The pauses double from about first to about longest.
func NewBackoff(patience, first, longest time.Duration) Backoff {
	return Backoff{time.Now().Add(patience), first, longest}
}

// Pause reports false once patience has run out or ctx has ended. Its length is random
// by half either way, so that processes which collided do not collide again.
func (b *Backoff) Pause(ctx context.Context) bool {
	left := time.Until(b.deadline)
	if left <= 0 || !For(ctx, min(left, b.pause/2+rand.N(b.pause))) {
		return false
	}
	b.pause = min(2*b.pause, b.longest)
	return true
}
