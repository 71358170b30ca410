// Package wait is a sleep that a context can cut short.
package wait

import (
	"context"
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
