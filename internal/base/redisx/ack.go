package redisx

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Ack is how far a write must get before it is acknowledged. With neither Replicas
// nor Primary, that is one replica of each primary that has any.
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
	attempt := c.sendToAnyReplica
	switch {
	case c.Ack.Replicas > 0:
		attempt = c.sendToReplicas
	case c.Ack.Primary:
		return c.Run(ctx, calls...)
	}
	return c.run(ctx, calls, func(calls []*Call) {
		cluster, ok := c.Redis.(*redis.ClusterClient)
		if !ok {
			attempt(ctx, c.Redis, calls)
			return
		}
		byNode := map[*redis.Client][]*Call{}
		for _, call := range calls {
			var node *redis.Client
			node, call.Err = cluster.MasterForKey(ctx, call.Keys[0])
			if call.Err == nil {
				byNode[node] = append(byNode[node], call)
			}
		}
		var nodes sync.WaitGroup
		for node, calls := range byNode {
			nodes.Go(func() { attempt(ctx, node, calls) })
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

// sendToReplicas makes one attempt at a level that names its number of replicas.
func (c *Client) sendToReplicas(ctx context.Context, primary redis.UniversalClient, calls []*Call) {
	doubt(calls, c.sendAndWait(ctx, primary.Pipeline(), calls, c.Ack.Replicas))
}

// sendToAnyReplica makes one attempt at the default level. The pipeline starts with an
// INFO, which so describes the very server that takes the calls, at no further round trip.
func (c *Client) sendToAnyReplica(ctx context.Context, primary redis.UniversalClient, calls []*Call) {
	standby, pipe := c.standbyOf(primary), primary.Pipeline()
	wait, allowed := standby.plan(time.Now())
	if !allowed {
		send(ctx, pipe, calls, nil)
		return
	}
	info := pipe.Info(ctx, "replication")
	if !wait {
		send(ctx, pipe, calls, nil)
		if standby.look(ParseReplication(info.Val())) {
			doubt(calls, unconfirmed(0, 1)) // Their next attempt waits.
		}
		return
	}
	err := c.sendAndWait(ctx, pipe, calls, 1)
	switch r := ParseReplication(info.Val()); {
	case RefusesWait(err):
		standby.deny(time.Now())
		return
	case !r.primary && !fromRedis(info.Err()):
		// The primary is gone, which says nothing of its replicas.
	case err == nil:
		standby.confirmed(r)
	case standby.failed(r, time.Now()) && c.Logger != nil:
		c.Logger.Warn("no replica confirms a primary's writes; they go on without one, and a failover can lose them", "node", c.nameOf(primary))
	}
	doubt(calls, err)
}

// RefusesWait reports whether WAIT failed because the server lacks it or denies it to the user.
func RefusesWait(err error) bool {
	return fromRedis(err) && !passing(err) && !refusal(err, "NOAUTH", "WAIT cannot be used with")
}

func (c *Client) standbyOf(primary redis.UniversalClient) *standby {
	name := c.nameOf(primary)
	known, ok := c.standbys.Load(name)
	if !ok {
		known, _ = c.standbys.LoadOrStore(name, new(standby))
	}
	return known.(*standby)
}

// nameOf tells a Cluster's primaries apart. Any other client has one at a time.
func (c *Client) nameOf(primary redis.UniversalClient) string {
	if node, ok := primary.(*redis.Client); ok && c.IsCluster() {
		return node.Options().Addr
	}
	return "primary"
}

// sendAndWait returns why the replicas did not confirm the calls, if they did not.
func (c *Client) sendAndWait(ctx context.Context, pipe redis.Pipeliner, calls []*Call, replicas int) error {
	timeout := max(min(longestWait, c.Patience), time.Millisecond)
	wait := redis.NewIntCmd(ctx, "wait", replicas, timeout.Milliseconds())
	send(ctx, pipe, calls, wait)
	confirmed, err := wait.Result()
	if err == nil && confirmed < int64(replicas) {
		return unconfirmed(int(confirmed), replicas)
	}
	return err
}

// doubt fails the calls that have run with err, unless that is nil.
func doubt(calls []*Call, err error) {
	for _, call := range calls {
		if err != nil && call.Err == nil {
			call.Err, call.InDoubt = err, true
		}
	}
}

func unconfirmed(got, want int) error {
	return fault.TryAgainf("only %d of %d replicas confirmed the write in time; check their link to the primary, then try again", got, want)
}
