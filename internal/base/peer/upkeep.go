package peer

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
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

// KeepUp does a chore in the background, each second, until Close. All chores of a process
// keep to one beat. One that keeps failing for a store is noted in Redis, where the watcher
// makes an alert of it.
func (p *Peer) KeepUp(chore Chore) { p.Go(func() { p.keepUp(chore) }) }

func (p *Peer) keepUp(chore Chore) {
	failures := p.newFailureLog(chore)
	// The first round waits a whole interval, so that a short command does none.
	beat := time.Now().Add(upkeepInterval)
	timer := time.NewTimer(upkeepInterval)
	defer timer.Stop()
	for ended := time.Now(); ; ended = time.Now() {
		select {
		case <-p.Lifetime.Done():
			return
		case <-chore.Wake:
			chore.round(InRound(p.Lifetime, time.Now()), true, failures)
		case <-timer.C:
			// A late round must not go by a reading from before the end of the last one.
			due := beat
			if ended.After(beat) {
				due = ended
			}
			beat = wait.NextBeat(time.Now(), upkeepInterval)
			timer.Reset(time.Until(beat))
			chore.round(InRound(p.Lifetime, due), false, failures)
		}
	}
}

func (chore Chore) round(ctx context.Context, woken bool, failures *failureLog) {
	report := func(store string, err error) {
		if ctx.Err() == nil {
			failures.record(store, err)
		}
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
