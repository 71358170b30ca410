package peer

import (
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
)

// renewalsPerTerm leaves a holder time to outlast several renewals that are slow or fail.
const renewalsPerTerm = 5

// Lease is the holder's side of a job that one process at a time should do. Each job
// stores its own lease, beside the data that it works on. A Lease is for one goroutine.
//
// Invariants, guarded by the script or transaction that writes the stored lease:
//  1. A stored lease runs out a term after it was last extended. So a holder that is killed
//     delays the job by a term at most, and a release that fails does no harm.
//  2. A holder extends it once a fifth of the term has passed. So one that runs, and can
//     reach the server, keeps it.
//  3. A Lease alone is advisory: after a pause or a failover, two processes may both take
//     themselves for the holder. So a job is either safe to do twice at once, or has the
//     server check its token in the same step as each write.
type Lease struct {
	Term time.Duration
	// Extend makes the stored lease last another term. Its error stops the job.
	Extend func(context.Context) error

	extended time.Time
}

// Extended notes that the stored lease has just been taken, or extended as part of other work.
func (l *Lease) Extended() { l.extended = time.Now() }

// Renew extends the lease if that is due. It is cheap to call often.
func (l *Lease) Renew(ctx context.Context) error {
	if time.Since(l.extended) < l.Term/renewalsPerTerm {
		return nil
	}
	err := l.Extend(ctx)
	if err == nil {
		l.Extended()
	}
	return err
}

// KeepAlive extends the lease in the background until stop is called. If Extend fails,
// held ends with that error as its cause.
func (l *Lease) KeepAlive(ctx context.Context) (held context.Context, stop func()) {
	held, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait.For(held, l.Term/renewalsPerTerm) {
			if err := l.Extend(held); err != nil {
				cancel(err)
			}
		}
	})
	return held, func() {
		cancel(nil)
		renewing.Wait()
	}
}
