package redisx

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// question is something to ask one server.
type question func(context.Context, redis.UniversalClient) (string, error)

// askPrimaries returns the answers in sorted order.
func (c *Client) askPrimaries(ctx context.Context, ask question) (answers []string, err error) {
	var mu sync.Mutex
	err = c.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		answer, err := ask(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, answer)
		return err
	})
	slices.Sort(answers)
	return answers, err
}

// RunIDs names the primaries' processes, in order. While they stay the same, no failover
// or restart has taken a write back.
func (c *Client) RunIDs(ctx context.Context) ([]string, error) { return c.askPrimaries(ctx, runID) }

func runID(ctx context.Context, node redis.UniversalClient) (string, error) {
	info, err := Info(ctx, node, "server")
	return info["run_id"], err
}

// Primaries counts the servers among which keys are spread.
func (c *Client) Primaries(ctx context.Context) (int, error) {
	var primaries atomic.Int64
	err := c.EachPrimary(ctx, func(context.Context, redis.UniversalClient) error { primaries.Add(1); return nil })
	return int(primaries.Load()), err
}
