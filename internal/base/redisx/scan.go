package redisx

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var errUnsettled = fault.TryAgainf("Redis failed over or moved slots while its keys were being listed; try again once it has settled")

const keysPerScan = 1000

// Scan visits the keys that match a pattern, on all primaries at the same time. It
// may visit a key twice. Where a failover or a moving slot may have hidden one, it
// fails with fault.ErrTryAgain.
func (c *Client) Scan(ctx context.Context, pattern string, visit func(node redis.UniversalClient, keys []string) error) error {
	return c.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		before, err := c.holdings(ctx, node)
		for cursor, first := uint64(0), true; err == nil && (first || cursor != 0); first = false {
			var keys []string
			keys, cursor, err = node.Scan(ctx, cursor, pattern, keysPerScan).Result()
			// The count is only a hint to the server, and visit may put its keys in one call.
			for ; err == nil && len(keys) > 0; keys = keys[min(len(keys), 2*keysPerScan):] {
				err = visit(node, keys[:min(len(keys), 2*keysPerScan)])
			}
		}
		if err != nil {
			return err
		}
		after, err := c.holdings(ctx, node)
		if moving := strings.Contains(after, "["); err == nil && (moving || after != before) {
			return errUnsettled
		}
		return err
	})
}

// holdings names a server's process and its slots, with those that move in brackets.
func (c *Client) holdings(ctx context.Context, node redis.UniversalClient) (string, error) {
	info, err := Info(ctx, node, "server")
	if err != nil || !c.IsCluster() {
		return info["run_id"], err
	}
	const firstSlotField = 8
	nodes, err := node.ClusterNodes(ctx).Result()
	for line := range strings.Lines(nodes) {
		if fields := strings.Fields(line); len(fields) >= firstSlotField && strings.Contains(fields[2], "myself") {
			return info["run_id"] + strings.Join(fields[firstSlotField:], " "), nil
		}
	}
	return "", err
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

// Primaries counts the servers among which keys are spread.
func (c *Client) Primaries(ctx context.Context) (int, error) {
	var primaries atomic.Int64
	err := c.EachPrimary(ctx, func(context.Context, redis.UniversalClient) error { primaries.Add(1); return nil })
	return int(primaries.Load()), err
}
