package tsapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

var (
	errStillWaiting = fault.OutcomeUnknown(errors.New("the increment is still waiting for Redis, and may yet be stored"))
	errPanicked     = fault.OutcomeUnknown(errors.New("the server met a fault of its own; see its log"))
	errAfterWaiting = fault.TryAgainf("an earlier command is still waiting for Redis; try again shortly")
)

// opTime is the patience that each op adds, so that a large batch is not taken for an outage.
const opTime = 20 * time.Microsecond

// increments reports whether an op would count twice if it were sent twice.
func increments(op keyspace.Op) bool {
	return op.Kind == keyspace.Increment || op.OnDuplicate == keyspace.Sum
}

// store calls write, which carries out the plan's ops.
//
// Clients resend after their own timeout, which is shorter than the outage that a write outlasts. So a plan
// with an increment is answered before then, with an error that no client resends. The write may go on. It
// then keeps the old ops and the batch's account, and the plan gets blank ones.
func (b *batch) store(ctx context.Context, write func(context.Context) error) error {
	defer b.watch(busyBacklog)()
	ops := b.plan.ops
	if !slices.ContainsFunc(ops, increments) {
		return write(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server, ended := b.server, make(chan error, 1)
	go func() {
		defer close(ended)
		defer func() {
			if cause := recover(); cause != nil {
				server.logPanic(cause)
				ended <- errPanicked
			}
		}()
		ended <- write(ctx)
	}()
	late := time.NewTimer(b.server.timeouts.Increment + time.Duration(len(ops))*opTime)
	defer late.Stop()
	select {
	case err := <-ended:
		return err
	case <-late.C:
	}
	b.lingering, b.setback = ended, errAfterWaiting
	b.plan = plan{ops: make([]keyspace.Op, len(ops))}
	return errStillWaiting
}
