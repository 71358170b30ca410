package redisx

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// RefusesWrites reports whether err is that of a server that answers reads and takes no
// write: it cannot save, has too few replicas, or is at maxmemory.
func RefusesWrites(err error) bool { return refusal(err, "MISCONF", "NOREPLICAS", "OOM") }

// Ping returns nil if a server answers reads. One that cannot save does, though it
// refuses PING as it does a write.
func Ping(ctx context.Context, client redis.UniversalClient) error {
	if err := client.Ping(ctx).Err(); !RefusesWrites(err) {
		return err
	}
	return nil
}

// Ready is Ping, but also fails while reads are held from a primary that may have been replaced.
func (c *Client) Ready(ctx context.Context) error {
	c.holdStaleReads()
	if err := Ping(ctx, c.Redis); err != nil {
		return err
	}
	return c.awaitLease(ctx)
}

// RunUnlessRefused is Run for a write that its caller can do without. It waits for a
// failover, but not for a server that refuses writes.
func (c *Client) RunUnlessRefused(ctx context.Context, call *Call) error {
	if err := (&Client{Redis: c.Redis}).Run(ctx, call); err == nil || RefusesWrites(err) {
		return err
	}
	return c.Run(ctx, call)
}
