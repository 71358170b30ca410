package bouncer

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const mostCursors = 10_000

type cursorID struct{ list, audience string }

// cursors keeps the audiences. They are in Redis, but beside a provisional ledger each goes on
// in memory, from where this server last saw it. One that is forgotten only makes replies longer.
type cursors struct {
	stored banledger.Keeper

	mu   sync.Mutex
	seen map[cursorID]string
}

func (c *cursors) get(ctx context.Context, l *banledger.Ledger, id cursorID) (string, error) {
	if !l.Provisional {
		return c.stored.Cursor(ctx, id.list, id.audience)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen[id], nil
}

func (c *cursors) swap(ctx context.Context, l *banledger.Ledger, id cursorID, old, next string) (swapped bool, err error) {
	if !l.Provisional {
		if swapped, err := c.stored.SwapCursor(ctx, id.list, id.audience, old, next); !swapped {
			return false, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held, known := c.seen[id]
	if l.Provisional && held != old {
		return false, nil
	}
	for other := range c.seen {
		if known || len(c.seen) < mostCursors {
			break
		}
		delete(c.seen, other)
	}
	c.seen[id] = next
	return true, nil
}

// update changes an audience, which other requests may be changing too.
func (c *cursors) update(ctx context.Context, l *banledger.Ledger, id cursorID, change func(*audience)) error {
	for tries := range 20 {
		old, err := c.get(ctx, l, id)
		if err != nil {
			return err
		}
		a := decodeAudience(old)
		change(&a)
		if swapped, err := c.swap(ctx, l, id, old, a.encode()); swapped || err != nil {
			return err
		}
		wait.For(ctx, rand.N(time.Duration(tries+1)*5*time.Millisecond))
	}
	return fault.TryAgainf("too many bouncers that look alike are polling at once; try again")
}

// start counts a startup. The cursor in Redis is void once it has missed one.
func (c *cursors) start(ctx context.Context, l *banledger.Ledger, id cursorID, now int64) error {
	if l.Provisional {
		c.stored.ForgetCursor(id.list, id.audience)
	}
	c.mu.Lock()
	_, known := c.seen[id]
	c.mu.Unlock()
	return c.update(ctx, l, id, func(a *audience) {
		if known {
			a.assumeOthers(now)
		}
		a.start(l.Stamp, now)
	})
}
