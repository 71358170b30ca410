package tsapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

const (
	errSlowRead = refusal("ERR the read took too long; ask for fewer keys or a shorter range")
	errCrowded  = refusal("ERR the command cannot go on waiting, since too much was sent after it; give it a connection of its own")
)

func (b *batch) limitRead(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.server.timeouts.Read, errSlowRead)
}

// explainTimeout keeps a read that has had its time from being tried again, only to take as long.
func explainTimeout(ctx context.Context, err error) error {
	if temporary(err) && errors.Is(context.Cause(ctx), errSlowRead) {
		return errSlowRead
	}
	return err
}

// read answers from a view. Each read has an account of its own, so that a pipeline's do not add up.
func (b *batch) read(r *request) {
	ctx, account := b.server.config.Budget.Open(b.ctx)
	defer b.closeWhenIdle(account)
	r.ctx = ctx
	err := b.obstacle()
	if err == nil {
		err = b.await(r)
	}
	b.out.Begin(nil)
	if err != nil {
		r.fail(err)
	}
	b.sendIfFull() // The account holds the reply until it has gone.
}

// await lets a command that blocks try again at each change of its key, and once more when its time is up.
func (b *batch) await(r *request) error {
	var patience time.Duration
	if r.command.wait != nil {
		patience, r.mayWait = r.command.wait(r.args)
	}
	if !r.mayWait {
		defer b.watch(busyBacklog)()
		if b.binding {
			return b.viewInTime(r)
		}
		return b.view(r)
	}
	b.send()
	// A client that asks to wait has allowed for it.
	defer func(began time.Time) { b.due = b.due.Add(time.Since(began)) }(time.Now())
	whole := r.ctx
	ctx, cancel := context.WithCancelCause(whole)
	stop := func() { cancel(nil) }
	defer stop()
	defer b.watchBlocked(func() { cancel(errCrowded) })()
	defer context.AfterFunc(b.server.draining, stop)()
	if patience > 0 {
		defer time.AfterFunc(patience, stop).Stop()
	}
	err := b.keys.Wait(ctx, r.args[1], func() (bool, error) {
		b.checkToken()
		if err := b.permit(r.command); err != nil {
			return false, err
		}
		err := b.attempt(r)
		if errors.Is(err, errNotYet) {
			return false, nil
		}
		if err != nil {
			return true, err
		}
		if err = budget.Of(whole).Hold(r.out.Len()); err != nil {
			r.out.Truncate(0)
		}
		return true, err
	})
	if err == nil || ctx.Err() == nil {
		return err
	}
	if b.server.closing() {
		return fault.TryAgainf("the server is shutting down; try another")
	}
	if errors.Is(context.Cause(ctx), errCrowded) {
		return errCrowded
	}
	r.ctx, r.mayWait = whole, false
	return b.view(r)
}

// attempt gives back all that it has taken, so that a command holds nothing while it waits.
func (b *batch) attempt(r *request) error {
	ctx, account := b.server.config.Budget.Open(b.ctx)
	defer account.Close()
	r.ctx = ctx
	return b.view(r)
}

// view runs a request on the keys as they are. If it fails, it has written nothing.
func (b *batch) view(r *request) error {
	if r.command.keys.first == 0 {
		select {
		case b.server.queries <- struct{}{}:
			defer func() { <-b.server.queries }()
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
	ctx, cancel := b.limitRead(r.ctx)
	defer cancel()
	r.ctx = ctx
	start := r.out.Len()
	err := b.keys.Read(ctx, func(view *keyspace.View) error { return r.runOn(view, start) })
	if err != nil {
		r.out.Truncate(start)
	}
	return explainTimeout(ctx, err)
}

// runOn writes a request's reply at start, in place of any earlier attempt's.
func (r *request) runOn(view *keyspace.View, start int) error {
	r.view = view
	r.out.Truncate(start)
	r.out.Begin(budget.Of(r.ctx).Meter())
	err := r.command.run(r)
	return cmp.Or(r.out.Err(), err)
}
