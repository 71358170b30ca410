package redisx

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

const keysPerScan = 1000

// Scan visits the keys that match a pattern, on all primaries at the same time. It
// may visit a key twice. Where a failover or a moving slot may have hidden one, it
// fails with fault.ErrTryAgain.
func (c *Client) Scan(ctx context.Context, pattern string, visit func(node redis.UniversalClient, keys []string) error) error {
	scanNode := func(ctx context.Context, node redis.UniversalClient) error {
		for cursor := uint64(0); ; {
			keys, next, err := node.Scan(ctx, cursor, pattern, keysPerScan).Result()
			// The count is only a hint to the server, and visit may put its keys in one call.
			for ; err == nil && len(keys) > 0; keys = keys[min(len(keys), 2*keysPerScan):] {
				err = visit(node, keys[:min(len(keys), 2*keysPerScan)])
			}
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	}
	return c.whileSettled(ctx, func() error { return c.EachPrimary(ctx, scanNode) }, c.holdings)
}

// Any reports whether a key matches a pattern.
func (c *Client) Any(ctx context.Context, pattern string) (bool, error) {
	var seen atomic.Bool
	err := c.Scan(ctx, pattern, func(redis.UniversalClient, []string) error {
		seen.Store(true)
		return nil
	})
	return seen.Load(), err
}

// Memory adds up MEMORY USAGE over the keys that match a pattern, or returns -1
// where that is denied.
func (c *Client) Memory(ctx context.Context, pattern string) (int64, error) {
	var total atomic.Int64
	var denied atomic.Bool
	err := c.Scan(ctx, pattern, func(node redis.UniversalClient, keys []string) error {
		pipe := node.Pipeline()
		sizes := make([]*redis.IntCmd, len(keys))
		for i, key := range keys {
			sizes[i] = pipe.MemoryUsage(ctx, key)
		}
		_, _ = pipe.Exec(ctx) // Each command keeps its error.
		for _, size := range sizes {
			if err := size.Err(); err != nil && !errors.Is(err, redis.Nil) {
				denied.Store(refusal(err, "NOPERM", "unknown"))
				return err
			}
			total.Add(size.Val())
		}
		return nil
	})
	if denied.Load() {
		return -1, nil
	} else if errors.Is(err, errUnsettled) {
		err = nil // The sum is an estimate at any time.
	}
	return total.Load(), err
}
