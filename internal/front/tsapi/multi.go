package tsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// A transaction is the commands between MULTI and EXEC.
type transaction struct {
	queued           []request
	bytes, arguments int
	account          *budget.Account
	// err is why EXEC will run none of them.
	err error
}

const errAborted = refusal("EXECABORT Transaction discarded because of previous errors.")

func beginMulti(r *request) error {
	c := r.client
	if c.multi != nil {
		return refusal("ERR MULTI calls can not be nested")
	}
	_, account := c.server.config.Budget.Open(c.ctx)
	c.multi = &transaction{account: account}
	return confirm(r, nil)
}

func discardMulti(r *request) error {
	if r.client.multi == nil {
		return refusal("ERR DISCARD without MULTI")
	}
	r.client.discard()
	return confirm(r, nil)
}

func (c *connection) discard() {
	if c.multi != nil {
		c.multi.account.Close()
		c.multi = nil
	}
}

func (b *batch) enqueue(r *request) {
	t := b.multi
	switch {
	case r.err != nil && r.command != nil && r.command.name == "exec":
		b.discard()
		if errors.Is(r.err, errArity) {
			r.err = refusal("EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command")
		}
	case r.err != nil:
		t.fail(errAborted)
	case r.command.greeting:
		// HELLO would change the protocol in the middle of EXEC's reply.
		r.err = refusal("ERR Command not allowed inside a transaction")
		t.fail(errAborted)
	case t.err == nil:
		t.add(r)
	}
	if r.err != nil {
		r.fail(r.err)
	} else {
		r.out.Simple("QUEUED")
	}
}

func (t *transaction) add(r *request) {
	bytes := weigh(r.args)
	t.bytes, t.arguments = t.bytes+bytes, t.arguments+len(r.args)
	if t.bytes > clientLimits.Bytes || t.arguments > clientLimits.Arguments {
		t.fail(refusal(fmt.Sprintf("EXECABORT Transaction discarded because it has more than %d MiB or %d arguments; split it",
			clientLimits.Bytes>>20, clientLimits.Arguments)))
		return
	}
	if err := t.account.Hold(memoryFor(1, len(r.args), bytes)); err != nil {
		t.fail(err)
		return
	}
	// The arguments would keep all that came with them, which is not charged.
	r.args = cloneArguments(r.args, bytes)
	t.queued = append(t.queued, *r)
}

func cloneArguments(args []string, bytes int) []string {
	var text strings.Builder
	text.Grow(bytes)
	clones := make([]string, len(args))
	for i, arg := range args {
		text.WriteString(arg)
		clones[i] = text.String()[text.Len()-len(arg):]
	}
	return clones
}

func (t *transaction) fail(err error) {
	t.err, t.queued = cmp.Or(t.err, err), nil
	t.account.Close()
}

func (b *batch) exec(r *request) {
	t := b.multi
	if t == nil {
		r.fail(refusal("ERR EXEC without MULTI"))
		return
	}
	b.multi = nil
	defer b.closeWhenIdle(t.account)
	defer b.plan.reset()
	ctx, account := b.server.config.Budget.Open(b.ctx)
	defer b.closeWhenIdle(account)
	b.due = b.due.Add(time.Duration(t.arguments) * argumentTime)
	if err := b.transact(ctx, t); err != nil {
		r.fail(err)
		return
	}
	markPartialFailure(b.plan.ops)
	b.out.Array(len(t.queued))
	for i := range t.queued {
		q := &t.queued[i]
		written := q.out
		q.out = &b.out
		if q.command.needsView() && q.err == nil {
			b.out.Raw(written.Bytes())
		} else {
			q.answer()
		}
		b.sendIfFull()
	}
}

// transact gives each queued request its results. One with a view gets its reply, in a writer of its own.
func (b *batch) transact(ctx context.Context, t *transaction) error {
	if err := cmp.Or(t.err, b.obstacle()); err != nil {
		return err
	}
	ctx, cancel := b.limitRead(ctx)
	defer cancel()
	for i := range t.queued {
		q := &t.queued[i]
		// The token may have changed since the command was queued.
		if err := b.permit(q.command); err != nil {
			return err
		}
		q.ctx, q.inMulti = ctx, true
		if q.command.plan != nil {
			b.prepare(q)
		}
	}
	var steps []keyspace.Step
	from, to := 0, 0
	for i := range t.queued {
		q := &t.queued[i]
		q.ops, to = b.plan.ops[q.from:q.to], max(to, q.to)
		if q.command.needsView() {
			steps = append(appendOps(steps, b.plan.ops[from:to]), readStep(q))
			from = to
		}
	}
	steps = appendOps(steps, b.plan.ops[from:])
	if len(steps) == 0 {
		return nil
	}
	keys := b.keys
	err := b.store(ctx, func(ctx context.Context) error { return keys.Atomically(ctx, steps) })
	if !slices.ContainsFunc(steps, func(step keyspace.Step) bool { return step.Read != nil }) {
		return err
	}
	return explainTimeout(ctx, err)
}

func appendOps(steps []keyspace.Step, ops []keyspace.Op) []keyspace.Step {
	if len(ops) == 0 {
		return steps
	}
	return append(steps, keyspace.Step{Ops: ops})
}

// readStep keeps a command's own error for its place in EXEC's reply. The store's fails the whole.
func readStep(r *request) keyspace.Step {
	r.out = &resp.Writer{RESP3: r.out.RESP3}
	return keyspace.Step{Read: func(view *keyspace.View) error {
		r.err = r.runOn(view, 0)
		_, refused := errors.AsType[refusal](r.err)
		if refused || errors.Is(r.err, errArity) || errors.Is(r.err, fault.ErrInvalid) {
			return nil
		}
		return r.err
	}}
}
