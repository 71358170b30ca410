package localredis

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
)

const reviveEvery = 500 * time.Millisecond

// keepAlive starts the server again whenever it has died, and has it refuse writes for
// as long as its disk is full, until stop is called.
func (l *Lease) keepAlive(opts Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := reviveEvery; wait.For(ctx, pause); {
			pause = wait.UntilBeat(reviveEvery)
			died := !l.server.listening()
			if died {
				l.noteOverflow()
			} else if !l.unsettled && l.diskIsFull() == l.full.RLocked() {
				continue
			}
			err := l.arriveAgain(ctx, opts)
			if died && ctx.Err() == nil {
				opts.Revived(err)
			}
			if err != nil {
				pause = 20 * reviveEvery
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (l *Lease) arriveAgain(ctx context.Context, opts Options) error {
	if _, err := l.turn.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer l.turn.Close()
	return l.arrive(ctx, opts)
}
