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

// readTime bounds a read, but not its wait for a key to change.
const readTime = time.Minute

// read answers from a view. Each read has an account of its own, so that a pipeline's do not add up.
func (b *batch) read(r *request) {
	ctx, account := b.server.config.Budget.Open(b.ctx)
	defer account.Close()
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
		return b.view(r)
	}
	b.send()
	defer b.watch(busyBacklog)()
	whole := r.ctx
	ctx, cancel := context.WithCancel(whole)
	defer cancel()
	defer context.AfterFunc(b.server.draining, cancel)()
	if patience > 0 {
		defer time.AfterFunc(patience, cancel).Stop()
	}
	err := b.keys.Wait(ctx, r.args[1], func() (bool, error) {
		b.checkToken()
		if err := b.permit(r.command); err != nil {
			return false, err
		}
		attempt, account := b.server.config.Budget.Open(b.ctx)
		defer account.Close()
		r.ctx = attempt
		err := b.view(r)
		if errors.Is(err, errNotYet) {
			return false, nil
		}
		return true, err
	})
	if err == nil || ctx.Err() == nil {
		return err
	}
	if b.server.closing() {
		return fault.TryAgainf("the server is shutting down; try another")
	}
	r.ctx, r.mayWait = whole, false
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
	ctx, cancel := context.WithTimeout(r.ctx, readTime)
	defer cancel()
	r.ctx = ctx
	start := r.out.Len()
	err := b.keys.Read(ctx, func(view *keyspace.View) error { return r.runOn(view, start) })
	if err != nil {
		r.out.Truncate(start)
	}
	return err
}

// runOn writes a request's reply at start, in place of any earlier attempt's.
func (r *request) runOn(view *keyspace.View, start int) error {
	r.view = view
	r.out.Truncate(start)
	r.out.Begin(budget.Of(r.ctx).Meter())
	err := r.command.run(r)
	return cmp.Or(r.out.Err(), err)
}
