package redisx

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/fault"
)

// Ack is how far a write must get before it is acknowledged.
type Ack struct {
	// Disk needs no work for each write: Check makes sure that the server syncs
	// its append-only file before every reply.
	Disk        bool
	DiskVouched bool
	Replicas    int
	Primary     bool
}

// One WAIT must end well inside a client's read timeout.
const longestWait = time.Second

// RunAcked is Run for writes that must reach the client's Ack level.
//
// WAIT covers only what its own connection wrote. So it goes in the calls'
// pipeline, straight to their primary, and a script that finds its work already
// done must still write something.
func (c *Client) RunAcked(ctx context.Context, calls ...*Call) error {
	if c.Ack.Replicas == 0 {
		return c.Run(ctx, calls...)
	}
	return c.run(ctx, calls, func(calls []*Call) {
		cluster, ok := c.Redis.(*redis.ClusterClient)
		if !ok {
			c.sendAndWait(ctx, c.Redis, calls)
			return
		}
		byNode := map[*redis.Client][]*Call{}
		for _, call := range calls {
			var node *redis.Client
			if node, call.Err = cluster.MasterForKey(ctx, call.Keys[0]); call.Err == nil {
				byNode[node] = append(byNode[node], call)
			}
		}
		var nodes sync.WaitGroup
		for node, calls := range byNode {
			nodes.Go(func() { c.sendAndWait(ctx, node, calls) })
		}
		nodes.Wait()
		for _, call := range calls {
			if call.Err != nil {
				cluster.ReloadState(ctx) // A node's own client follows no redirect.
				break
			}
		}
	})
}

func (c *Client) sendAndWait(ctx context.Context, primary redis.UniversalClient, calls []*Call) {
	timeout := max(min(longestWait, c.Patience), time.Millisecond)
	wait := redis.NewIntCmd(ctx, "wait", c.Ack.Replicas, timeout.Milliseconds())
	send(ctx, primary.Pipeline(), calls, wait)
	confirmed, err := wait.Result()
	if err == nil && confirmed < int64(c.Ack.Replicas) {
		err = unconfirmed(int(confirmed), c.Ack.Replicas)
	}
	if err == nil {
		return
	}
	for _, call := range calls {
		if call.Err == nil {
			call.Err, call.InDoubt = err, true
		}
	}
}

func unconfirmed(got, want int) error {
	return fault.TryAgainf("only %d of %d replicas confirmed the write in time; check their link to the primary, then try again", got, want)
}
