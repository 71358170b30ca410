package localredis

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/wait"
)

const reviveEvery = 500 * time.Millisecond

// keepAlive starts the server again whenever it has died, until stop is called.
func (l *Lease) keepAlive(opts Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := reviveEvery; ; {
			if !wait.For(ctx, pause) {
				return
			}
			if pause = reviveEvery; l.server.listening() {
				continue
			}
			err := l.revive(ctx, opts)
			if ctx.Err() == nil {
				opts.Revived(err)
			}
			if err != nil {
				pause *= 20
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (l *Lease) revive(ctx context.Context, opts Options) error {
	if _, err := l.turn.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer l.turn.Close()
	return l.arrive(ctx, opts)
}
