package blocklist

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
)

// horizon is a time that is a little ahead of a DB's clock. A ban that outlasts it is in
// force, so most checks need not read the clock, which takes longer than all the rest.
// A nil horizon is outlasted by nothing.
type horizon struct {
	// at is in Unix milliseconds, and is 0 while nothing keeps it ahead.
	at      atomic.Int64
	started sync.Once
}

// horizonLead is more than the jump of Redis's clock that is believed at once.
const horizonLead = 2 * time.Minute

func (h *horizon) outlastedBy(until int64) bool {
	if h == nil {
		return false
	}
	at := h.at.Load()
	return at != 0 && until > at
}

// keepHorizon starts to move the horizon, if there is one, until the DB is closed.
func (db *DB) keepHorizon() {
	if db.horizon == nil {
		return
	}
	move := func() { db.horizon.at.Store(db.now() + horizonLead.Milliseconds()) }
	db.horizon.started.Do(func() {
		move()
		db.peer.Go(func() {
			defer db.horizon.at.Store(0)
			for wait.For(db.peer.Lifetime, wait.UntilBeat(time.Second)) {
				move()
			}
		})
	})
}
