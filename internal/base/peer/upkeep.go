package peer

import (
	"context"
	"time"
)

const upkeepInterval = time.Second

// Chore is work that recurs for every store of a kind.
type Chore struct {
	// Title starts each log message, and Noun is what the log calls a store.
	Title, Noun, Name string
	// Stores returns the names to work on, even beside an error. After a wake-up,
	// those already in use are enough.
	Stores func(ctx context.Context, woken bool) ([]string, error)
	Do     func(ctx context.Context, store string) error
	// Wake, if not nil, starts a round early.
	Wake <-chan struct{}
}

// KeepUp does a chore in the background, each second, until Close. One that keeps
// failing for a store is noted in Redis, where the watcher makes an alert of it.
func (p *Peer) KeepUp(chore Chore) { p.Go(func() { p.keepUp(chore) }) }

func (p *Peer) keepUp(chore Chore) {
	ctx, failures := p.Lifetime, p.newFailureLog(chore)
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	report := func(store string, err error) {
		if ctx.Err() == nil {
			failures.record(store, err)
		}
	}
	for {
		woken := false
		select {
		case <-ctx.Done():
			return
		case <-chore.Wake:
			woken = true
		case <-ticker.C:
		}
		names, err := chore.Stores(ctx, woken)
		if !woken {
			report(AllStores, err)
		}
		if !woken && err == nil {
			failures.keepOnly(names)
		}
		for _, store := range names {
			report(store, chore.Do(ctx, store))
		}
		failures.share(ctx)
	}
}

// Turn is the outcome of work that processes take turns at. Until the next turn a chore
// returns it again, since having nothing to do is not working again. It is for one goroutine.
type Turn struct {
	err   error
	until time.Time
}

// Note returns err, and has it stand until just after the next turn, a period from now.
func (t *Turn) Note(err error, period time.Duration) error {
	*t = Turn{err, time.Now().Add(period + 3*upkeepInterval)}
	return err
}

// Standing returns the last turn's error, unless another process has had a turn since.
func (t *Turn) Standing() error {
	if time.Now().After(t.until) {
		return nil
	}
	return t.err
}
