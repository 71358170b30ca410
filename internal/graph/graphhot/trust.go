package graphhot

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
)

// epochTerm is how long the epochs are taken to be those of the present servers. It
// outlasts a round of upkeep, so that only a process without one has its reads check them.
const epochTerm = 2 * time.Second

// trust says whether this process may read the copies. A server that refuses writes still
// answers reads, from copies that can neither be brought up to date nor given a new epoch.
type trust struct {
	// failures counts the signs that copies are behind SQL, and mended is what that was
	// when the last successful drain began.
	failures, mended atomic.Int64
	// These are in Unix nanoseconds.
	epochsHoldUntil, backOffUntil atomic.Int64
}

func (t *trust) behind() bool { return t.mended.Load() < t.failures.Load() }

func (t *trust) renewEpochs(checked time.Time) {
	t.epochsHoldUntil.Store(checked.Add(epochTerm).UnixNano())
}

// backOff keeps reads away from Redis for a moment, so that each does not wait for it to fail.
func (t *trust) backOff() { t.backOffUntil.Store(time.Now().Add(time.Second).UnixNano()) }

// distrust keeps reads away from the copies until a drain has succeeded.
func (t *trust) distrust() {
	t.failures.Add(1)
	t.backOff()
}

// trustsCopies reports whether a read may use the copies. If that is in doubt, it finds out.
func (g *Graph) trustsCopies(ctx context.Context) bool {
	now := time.Now().UnixNano()
	switch {
	case now < g.backOffUntil.Load():
		return false
	case now < g.epochsHoldUntil.Load() && !g.behind():
		return true
	}
	_, err, _ := g.checks.Do("", func() (any, error) {
		err := g.regainTrust(ctx)
		if err != nil && ctx.Err() == nil {
			g.backOff()
		}
		return nil, err
	})
	return err == nil && !g.behind()
}

// regainTrust needs no SQL unless the copies are behind, so they can be read while that is down.
func (g *Graph) regainTrust(ctx context.Context) error {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if g.behind() {
		return g.Drain(ctx)
	}
	began := time.Now()
	replaced, err := g.redis.ServerReplaced(ctx)
	switch {
	case err != nil:
		return err
	case replaced:
		g.failures.Add(1)
		return g.Drain(ctx)
	}
	g.renewEpochs(began)
	return nil
}

// mark writes the shards' markers, and starts new epochs where the server has changed.
func (g *Graph) mark(ctx context.Context) error {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	began := time.Now()
	if err := g.redis.Mark(ctx); err != nil {
		g.failures.Add(1)
		return err
	}
	g.renewEpochs(began)
	return nil
}
