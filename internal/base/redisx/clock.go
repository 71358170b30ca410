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

// Sync sets the clock. A reading that would make it jump is taken twice, and the
// nearer one counts, so that one wrong reading changes nothing.
func (c *Clock) Sync(ctx context.Context) error {
	const jump = time.Minute
	last := c.last.Load()
	next, err := c.read(ctx)
	if err != nil {
		return err
	}
	if next.distance(last) > jump {
		again, err := c.read(ctx)
		if err != nil {
			return err
		}
		if again.distance(last) < next.distance(last) {
			next = again
		}
	}
	c.last.Store(next)
	return nil
}

func (c *Clock) read(ctx context.Context) (r *reading, err error) {
	err = c.client.Retry(ctx, func() error {
		asked := time.Now()
		told, err := c.client.Redis.Time(ctx).Result()
		// The answer is up to a round trip old. Where the two clocks may agree, they are taken to.
		now := time.Now()
		age := min(max(now.Sub(told), 0), now.Sub(asked))
		r = &reading{told.Add(age).UnixMicro(), now}
		return err
	})
	return r, err
}

// distance returns how far a reading is from what an earlier one foretold.
func (r *reading) distance(earlier *reading) time.Duration {
	return time.UnixMicro(r.redis).Sub(time.UnixMicro(earlier.redis).Add(r.local.Sub(earlier.local))).Abs()
}

// Now returns the time in Unix microseconds.
func (c *Clock) Now() int64 {
	if c.override != nil {
		return c.override().UnixMicro()
	}
	last := c.last.Load()
	return last.redis + time.Since(last.local).Microseconds()
}
