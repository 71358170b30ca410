package redisx

import (
	"context"
	"sync/atomic"
	"time"
)

// Clock tells Redis's time without asking each time, so that all processes agree
// on ages however their own clocks are set.
type Clock struct {
	client   *Client
	override func() time.Time
	last     atomic.Pointer[reading]
}

type reading struct {
	redis int64
	local time.Time
}

// NewClock returns a clock that is override if that is not nil, and else is this
// machine's until the first Sync.
func NewClock(client *Client, override func() time.Time) *Clock {
	c, now := &Clock{client: client, override: override}, time.Now()
	c.last.Store(&reading{now.UnixMicro(), now})
	return c
}

// Sync sets the clock.
func (c *Clock) Sync(ctx context.Context) error {
	return c.client.Retry(ctx, func() error {
		asked := time.Now()
		told, err := c.client.Redis.Time(ctx).Result()
		if err == nil {
			// The answer is up to a round trip old. Where the two clocks may agree, they are taken to.
			now := time.Now()
			age := min(max(now.Sub(told), 0), now.Sub(asked))
			c.last.Store(&reading{told.Add(age).UnixMicro(), now})
		}
		return err
	})
}

// Now returns the time in Unix microseconds.
func (c *Clock) Now() int64 {
	if c.override != nil {
		return c.override().UnixMicro()
	}
	last := c.last.Load()
	return last.redis + time.Since(last.local).Microseconds()
}
