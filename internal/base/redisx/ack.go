package redisx

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Ack is how far a write must get before it is acknowledged. With neither Replicas
// nor Primary, that is every replica that a failover could promote.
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
	try := c.sendToAllReplicas
	switch {
	case c.Ack.Replicas > 0:
		try = c.sendToReplicas
	case c.Ack.Primary:
		return c.Run(ctx, calls...)
	}
	return c.run(ctx, calls, func(calls []*Call) {
		cluster, ok := c.Redis.(*redis.ClusterClient)
		if !ok {
			try(ctx, c.Redis, calls)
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
			nodes.Go(func() { try(ctx, node, calls) })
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

var touchScript = NewScript(Frees, `redis.call('HSET', KEYS[1], '', '') redis.call('HDEL', KEYS[1], '') return {'ok'}`)

// Confirm returns once all that the primaries of some hashes have is at the client's Ack level.
// It is for a change that reads that its work is done: an attempt that was never confirmed may
// have done it. Call it before that read, since it may end on the primary's successor.
func (c *Client) Confirm(ctx context.Context, hashes ...string) error {
	calls := make([]*Call, len(hashes))
	for i, key := range hashes {
		calls[i] = &Call{Script: touchScript, Keys: []string{key}}
	}
	return c.RunAcked(ctx, calls...)
}

// sendToReplicas makes one attempt at a level that names its number of replicas.
func (c *Client) sendToReplicas(ctx context.Context, primary redis.UniversalClient, calls []*Call) {
	confirmed, err := c.sendAndWait(ctx, primary.Pipeline(), calls, c.Ack.Replicas, longestWait)
	if err == nil && confirmed < c.Ack.Replicas {
		err = unconfirmed(confirmed, c.Ack.Replicas)
	}
	doubt(calls, err)
}

// sendToAllReplicas makes one attempt at the default level. The pipeline starts with an
// INFO, which so describes the very server that takes the calls, at no further round trip.
func (c *Client) sendToAllReplicas(ctx context.Context, primary redis.UniversalClient, calls []*Call) {
	standby, pipe, began := c.standbyOf(primary), primary.Pipeline(), time.Now()
	plan := standby.plan(began)
	if plan.timeout == 0 {
		send(ctx, pipe, calls, nil)
		return
	}
	sections := []string{"replication"}
	if c.Sentinel != nil {
		sections = append(sections, "server") // Sentinels know their primary by its run id.
	}
	info := pipe.Info(ctx, sections...)
	confirmed, err := c.sendAndWait(ctx, pipe, calls, plan.replicas, plan.timeout)
	switch r := ParseReplication(info.Val()); {
	case RefusesWait(err):
		standby.deny(time.Now())
		return
	case r.primary:
		err = cmp.Or(err, standby.judge(ctx, attempt{
			Replication: r, node: primary, awaited: plan.replicas, confirmed: confirmed, began: began, ended: time.Now(),
			waitedOut: plan.timeout >= min(longestWait, c.Patience),
			refused:   !slices.ContainsFunc(calls, func(call *Call) bool { return call.Err == nil }),
		}))
	case err != nil:
		standby.loseTouch()
	case confirmed < plan.replicas: // Without the INFO, nothing is learned of the replicas.
		err = unconfirmed(confirmed, plan.replicas)
	}
	doubt(calls, err)
}

// RefusesWait reports whether WAIT failed because the server lacks it or denies it to the user.
func RefusesWait(err error) bool {
	return FromRedis(err) && !passing(err) && !refusal(err, "NOAUTH", "WAIT cannot be used with")
}

func (c *Client) standbyOf(primary redis.UniversalClient) *standby {
	name := c.nameOf(primary)
	known, ok := c.standbys.Load(name)
	if !ok {
		logger := cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
		known, _ = c.standbys.LoadOrStore(name, &standby{voters: c.voters(), logger: logger.With("node", name)})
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

// sendAndWait returns how many replicas confirmed the calls. To wait for none, it sends no WAIT.
func (c *Client) sendAndWait(ctx context.Context, pipe redis.Pipeliner, calls []*Call, replicas int, timeout time.Duration) (int, error) {
	if replicas == 0 {
		send(ctx, pipe, calls, nil)
		return 0, nil
	}
	timeout = max(min(timeout, c.Patience), time.Millisecond)
	wait := redis.NewIntCmd(ctx, "wait", replicas, timeout.Milliseconds())
	send(ctx, pipe, calls, wait)
	return int(wait.Val()), wait.Err()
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
