package keyspace

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// pollPeriod is how often a shard on which someone waits is asked about other servers' writes.
const pollPeriod = 25 * time.Millisecond

// waiters are those who wait for a shard's keys to change.
type waiters struct {
	// count lets a writer skip the lock while nobody waits.
	count atomic.Int32
	// gone is set once a poll has found the store dropped.
	gone atomic.Bool

	mu     sync.Mutex
	byName map[string]map[chan struct{}]struct{}
	// polling is set while a goroutine polls for them.
	polling bool
}

// Wait calls ready, and again whenever the key may have changed through any server, until it
// returns true or an error. If ctx ends first, it returns ctx's error.
func (ks *Keyspace) Wait(ctx context.Context, key string, ready func() (bool, error)) error {
	return ks.use(ctx, func(in *Instance) error {
		w, changed := in.writers[in.shardOf(key)], make(chan struct{}, 1)
		if first := w.waiters.join(key, changed); first {
			in.peer.Go(w.poll)
		}
		defer w.waiters.leave(key, changed)
		for {
			if ok, err := ready(); ok || err != nil {
				return err
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
			if w.waiters.gone.Load() {
				return shard.ErrGone
			}
		}
	})
}

// join reports whether its caller must start polling.
func (ws *waiters) join(name string, changed chan struct{}) (first bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byName == nil {
		ws.byName = map[string]map[chan struct{}]struct{}{}
	}
	if ws.byName[name] == nil {
		ws.byName[name] = map[chan struct{}]struct{}{}
	}
	ws.byName[name][changed] = struct{}{}
	ws.count.Add(1)
	first, ws.polling = !ws.polling, true
	return first
}

func (ws *waiters) leave(name string, changed chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.byName[name], changed)
	if len(ws.byName[name]) == 0 {
		delete(ws.byName, name)
	}
	ws.count.Add(-1)
}

// stopIfIdle ends the polling if nobody waits.
func (ws *waiters) stopIfIdle() (stopped bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.polling = len(ws.byName) > 0
	return !ws.polling
}

func (ws *waiters) wake(name string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	signal(ws.byName[name])
}

func (ws *waiters) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, channels := range ws.byName {
		signal(channels)
	}
}

func signal(channels map[chan struct{}]struct{}) {
	for changed := range channels {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// poll catches up for as long as anyone waits. After a failure, each waiter looks for itself.
func (w *writer) poll() {
	ctx, ticker := w.in.peer.Lifetime, time.NewTicker(pollPeriod)
	defer ticker.Stop()
	for range ticker.C {
		if w.waiters.stopIfIdle() {
			return
		}
		w.mu.Lock()
		_, err := w.catchUp(ctx)
		w.mu.Unlock()
		if err != nil || ctx.Err() != nil {
			w.waiters.gone.Store(errors.Is(err, shard.ErrGone))
			w.waiters.wakeAll()
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// wakeAfterCommit wakes all if a slot has changed, since a name may have gone with it.
func (w *writer) wakeAfterCommit() {
	if w.waiters.count.Load() == 0 {
		return
	}
	if w.edits > len(w.changes) {
		w.waiters.wakeAll()
		return
	}
	for _, k := range w.touched {
		if k.latestChange != 0 {
			w.waiters.wake(k.name)
		}
	}
}

func (w *writer) wakeAfterCatchUp(changes shard.Changes) {
	if w.waiters.count.Load() == 0 {
		return
	}
	if changes.Everything || len(changes.Slots) > 0 {
		w.waiters.wakeAll()
		return
	}
	for _, ref := range changes.Refs {
		if slot, ok := w.tx.KeyAt(ref); ok {
			w.waiters.wake(unescape(slot.ID.Name()))
		}
	}
}
