package redisx

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Any reports whether a key matches a pattern.
func (c *Client) Any(ctx context.Context, pattern string) (bool, error) {
	var seen atomic.Bool
	err := c.Scan(ctx, pattern, func(redis.UniversalClient, []string) error {
		seen.Store(true)
		return nil
	})
	return seen.Load(), err
}

// RunIDs names the primaries' processes, in order. While they stay the same, no failover
// or restart has taken a write back.
func (c *Client) RunIDs(ctx context.Context) (ids []string, err error) {
	var mu sync.Mutex
	err = c.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		info, err := Info(ctx, node, "server")
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, info["run_id"])
		return err
	})
	slices.Sort(ids)
	return ids, err
}
