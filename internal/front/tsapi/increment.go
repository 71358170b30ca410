package tsapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

var (
	errLate = fault.OutcomeUnknown(errors.New("a pipeline with an increment ran out of time, and this command may yet be " +
		"carried out; if Redis is well, send slow reads apart from increments"))
	errPanicked  = fault.OutcomeUnknown(errors.New("the server met a fault of its own; see its log"))
	errAfterLate = fault.TryAgainf("an earlier command ran out of time; try again shortly")
)

const (
	// argumentTime is the patience that each argument adds, so that a large batch is not taken for an outage.
	argumentTime = 6 * time.Microsecond
	// pieceBytes of arguments may be only a piece of a pipeline, as when a client's buffer was full.
	pieceBytes = 1 << 10
)

// A deadline keeps increments from counting twice. Clients resend a whole pipeline after their own timeout,
// which is shorter than the outage that a command outlasts. So from its first increment on, a pipeline is
// answered before then, if need be with an error that no client resends.
type deadline struct {
	// due is when the batch must be answered if binding is set, as it is once the pipeline has had an increment.
	due     time.Time
	binding bool
	// unfinished is set if the last batch ended within a command. Otherwise only a batch that begins
	// before pieceUntil is taken for more of the same pipeline.
	unfinished bool
	pieceUntil time.Time
	// sums is set once the connection has added to a key whose own policy is SUM.
	sums bool
}

func (c *connection) startDeadline(began time.Time, arguments int) {
	c.binding = c.binding && (c.unfinished || began.Before(c.pieceUntil))
	c.due = began.Add(c.server.timeouts.Increment + time.Duration(arguments)*argumentTime)
}

// carryDeadline notes whether the batch after one of so many bytes may be of the same pipeline.
func (c *connection) carryDeadline(bytes int) {
	c.unfinished, c.pieceUntil = c.in.Pending() > 0, time.Time{}
	if c.binding && bytes >= pieceBytes {
		c.pieceUntil = time.Now().Add(quietTime)
	}
}

// untilDue applies the deadline, if it binds, to a wait that a context can end.
func (d *deadline) untilDue(ctx context.Context) (context.Context, context.CancelFunc) {
	if !d.binding {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, d.due)
}

// increments reports whether an op may count twice if it is sent twice.
func (d *deadline) increments(op *keyspace.Op) bool {
	adds := op.Kind == keyspace.Add || op.Kind == keyspace.AddExisting
	return op.Kind == keyspace.Increment || op.OnDuplicate == keyspace.Sum || d.sums && adds
}

// store calls write, which carries out the plan's ops. Only the keyspace knows a key's policy, so adds
// are taken for plain ones until it objects. write is then called again for the ops that are left.
func (b *batch) store(ctx context.Context, write func(context.Context) error) error {
	defer b.watch(busyBacklog)()
	ops := b.plan.ops
	for i := range ops {
		b.binding = b.binding || b.increments(&ops[i])
		ops[i].NoSum = true
	}
	if !b.binding {
		if err := write(ctx); !errors.Is(err, keyspace.ErrSum) {
			return err
		}
		b.sums, b.binding = true, true
	}
	for i := range ops {
		ops[i].NoSum = false
	}
	return b.inTime(ctx, write)
}

func metSum(op keyspace.Op) bool { return errors.Is(op.Err, keyspace.ErrSum) }

// doOps carries out ops, or only those that an earlier call has left for keyspace.ErrSum.
func doOps(ctx context.Context, keys *keyspace.Keyspace, ops []keyspace.Op) error {
	if ops[0].NoSum || !slices.ContainsFunc(ops, metSum) {
		keys.Do(ctx, ops)
	} else {
		left := slices.DeleteFunc(slices.Clone(ops), func(op keyspace.Op) bool { return !metSum(op) })
		keys.Do(ctx, left)
		for i := range ops {
			if metSum(ops[i]) {
				ops[i], left = left[0], left[1:]
			}
		}
	}
	for i := range ops {
		if ops[i].Err != nil && metSum(ops[i]) {
			return keyspace.ErrSum
		}
	}
	markPartialFailure(ops)
	return nil
}

// viewInTime is view under the deadline. It works on copies, which a late read keeps.
func (b *batch) viewInTime(r *request) error {
	apart, own := *b, *r
	own.out = &resp.Writer{RESP3: r.out.RESP3}
	err := b.inTime(r.ctx, func(ctx context.Context) error {
		own.ctx = ctx
		return apart.view(&own)
	})
	if err == nil {
		r.out.Raw(own.out.Bytes())
	}
	return err
}

// inTime waits for work until the batch is due, and begins none after that. The work may go on. It
// then keeps the old ops and the batch's account, and the plan gets blank ones.
func (b *batch) inTime(ctx context.Context, work func(context.Context) error) error {
	patience := time.Until(b.due)
	if patience <= 0 {
		b.setback = errAfterLate
		return errLate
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
		ended <- work(ctx)
	}()
	late := time.NewTimer(patience)
	defer late.Stop()
	select {
	case err := <-ended:
		return err
	case <-late.C:
	}
	b.lingering, b.setback = ended, errAfterLate
	b.plan = plan{ops: make([]keyspace.Op, len(b.plan.ops))}
	return errLate
}
