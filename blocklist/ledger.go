package blocklist

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/bandisk"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// ledgers implements [banledger.Keeper]. A ledger is revised only when someone asks for it,
// so a list that no bouncer reads has none.
type ledgers struct {
	db *DB
	// byName has a *ledgerCache for each list.
	byName sync.Map
}

// ledgerCache is this process's copy of a ledger. It outlives a loss or a drop of the one in
// Redis, and on disk a restart too, so that what was banned before can still be lifted.
type ledgerCache struct {
	list *List
	// begun counts the refreshes.
	begun atomic.Int64
	// unwanted is the set of the ids of cursors that Redis is to forget.
	unwanted sync.Map

	// turn is held during a refresh, and guards all below it.
	turn chan struct{}
	// ended is the number of the last refresh, and answer or err its outcome.
	ended  int64
	answer *banledger.Ledger
	err    error
	// told is the last that readers were given. Unless that was provisional, it is what Redis has stored.
	told   *banledger.Ledger
	stored banredis.StoredLedger
	// disk is nil unless the list has a mirror that is kept there.
	disk                  *bandisk.LedgerFolder
	diskFails, isSettling bool
}

const (
	refreshPatience = 10 * time.Minute
	settleInterval  = time.Second
)

func (k *ledgers) Now() int64 { return k.db.now() }

func (k *ledgers) Cursor(ctx context.Context, list, id string) (string, error) {
	return k.db.catalog.Cursor(ctx, list, id)
}

func (k *ledgers) SwapCursor(ctx context.Context, list, id, old, next string) (bool, error) {
	return k.db.catalog.SwapCursor(ctx, list, id, old, next)
}

func (k *ledgers) ForgetCursor(list, id string) { k.cacheOf(list).unwanted.Store(id, nil) }

func (k *ledgers) cacheOf(list string) *ledgerCache {
	found, known := k.byName.Load(list)
	if !known {
		found, _ = k.byName.LoadOrStore(list, &ledgerCache{list: k.db.List(list), turn: make(chan struct{}, 1), told: &banledger.Ledger{}})
	}
	return found.(*ledgerCache)
}

// Ledger lets callers that wait together share one refresh. That goes on if they give
// up, or an impatient bouncer would never get a large list.
func (k *ledgers) Ledger(ctx context.Context, list string) (*banledger.Ledger, error) {
	if err := peer.CheckName("list", list); err != nil {
		return nil, err
	}
	c, caller := k.cacheOf(list), budget.Of(ctx)
	for needed := c.begun.Load() + 1; ; {
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, redisx.Interrupted(ctx)
		}
		if c.ended >= needed {
			answer, err := c.answer, c.err
			<-c.turn
			return answer, err
		}
		k.db.peer.Go(func() {
			defer func() { <-c.turn }()
			c.ended = c.begun.Add(1)
			c.answer, c.err = c.refresh(caller)
			if c.told.Stamp == 0 && c.err != nil {
				k.byName.CompareAndDelete(list, c)
			}
		})
	}
}

// begin returns the context of a refresh, whose memory counts in the same budget as its caller's.
func (c *ledgerCache) begin(caller *budget.Account) (_ context.Context, end func()) {
	ctx, cancel := context.WithTimeout(c.list.db.peer.Lifetime, refreshPatience)
	ctx, account := caller.OpenBeside(ctx)
	return ctx, func() {
		c.save()
		account.Close()
		cancel()
	}
}

func (c *ledgerCache) refresh(caller *budget.Account) (*banledger.Ledger, error) {
	ctx, end := c.begin(caller)
	defer end()
	mirror := c.list.mirror()
	c.restore(mirror)
	cause := c.store(ctx, mirror)
	if mirror == nil || !errors.Is(cause, ErrTryAgain) && !errors.Is(cause, ErrDamaged) {
		return c.told, cause
	}
	answer, err := c.improvise(ctx, mirror, cause)
	if err == nil && !c.isSettling {
		c.isSettling = true
		c.list.db.peer.Logger.Warn("bouncers are answered by this server alone, until Redis can store the list's ledger", "list", c.list.name, "error", cause)
		c.list.db.peer.Go(func() { c.settle(caller) })
	}
	return answer, err
}

// store does not wait for a Redis that the mirror, which may be nil, knows to fail.
func (c *ledgerCache) store(ctx context.Context, mirror *Mirror) error {
	if err := mirror.distrustOfRedis(ctx); err != nil {
		return err
	}
	if err := c.list.storeLedger(ctx, c); err != nil {
		return err
	}
	for id := range c.unwanted.Range {
		if err := c.list.db.catalog.DropCursor(ctx, c.list.name, id.(string)); err != nil {
			return err
		}
		c.unwanted.Delete(id)
	}
	return nil
}

// settle stores what was provisional as soon as it can, since those who were told it may
// now be asking other servers.
func (c *ledgerCache) settle(caller *budget.Account) {
	for again := true; again && wait.For(c.list.db.peer.Lifetime, settleInterval); {
		c.turn <- struct{}{}
		ctx, end := c.begin(caller)
		err := c.store(ctx, c.list.mirror())
		again = errors.Is(err, ErrTryAgain) || errors.Is(err, ErrDamaged)
		c.isSettling = again
		end()
		<-c.turn
	}
}

// restore takes what this server told before it restarted, once it knows where to look.
func (c *ledgerCache) restore(mirror *Mirror) {
	if c.disk != nil || mirror == nil || mirror.options.Dir == "" {
		return
	}
	c.disk = bandisk.Open(mirror.options.Dir, c.list.db.peer.Prefix, c.list.name).Ledger()
	if saved := c.disk.Load(); saved != nil && c.told.Stamp == 0 {
		// Redis need not send the pages that are the same, but none counts as read.
		c.told, c.stored = saved, banredis.StoredLedger{Ledger: saved, Damaged: true}
	}
}

// save does not fail a refresh: a full disk must not keep bans from the firewalls.
func (c *ledgerCache) save() {
	if c.disk == nil || c.told.Stamp == 0 {
		return
	}
	err := c.disk.Save(c.told)
	if err != nil && !c.diskFails {
		c.list.db.peer.Logger.Error("a blocklist's ledger cannot be saved", "list", c.list.name, "error", err)
	}
	c.diskFails = err != nil
}
