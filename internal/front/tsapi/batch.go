package tsapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// A workspace is what a batch builds up. Connections share them, so that an idle one holds none.
type workspace struct {
	// waiting has the requests whose ops are in plan, and the errors between them.
	waiting []request
	plan    plan
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// release keeps a workspace for the next batch, unless it has grown unusually large.
func (w *workspace) release() {
	const mostOps, mostKeyBytes = 8 << 10, 256 << 10
	if cap(w.waiting) <= mostOps && cap(w.plan.ops) <= mostOps && cap(w.plan.keys) <= mostKeyBytes {
		workspaces.Put(w)
	}
}

// memoryFor estimates what commands take while they are under way, with their ops and their replies.
func memoryFor(commands, arguments, bytes int) int { return 256*commands + 128*arguments + 2*bytes }

// A batch is the commands that arrived together on a connection.
type batch struct {
	*connection
	*workspace
	// ctx has the account that holds the commands.
	ctx  context.Context
	keys *keyspace.Keyspace
	// unavailable is why no command can use the store, if none can.
	unavailable error
	// lingering, unless it is nil, is closed at the end of work that has been answered without its result.
	lingering <-chan error
}

// weigh returns the size of a command's arguments.
func weigh(args []string) (bytes int) {
	for _, arg := range args {
		bytes += len(arg)
	}
	return bytes
}

// execute answers commands in order. Consecutive ones that have plans share a transaction.
func (c *connection) execute(commands [][]string) {
	if len(commands) == 0 {
		return
	}
	began := time.Now()
	b := batch{connection: c, workspace: workspaces.Get().(*workspace)}
	bytes, arguments := 0, 0
	for _, args := range commands {
		bytes, arguments = bytes+weigh(args), arguments+len(args)
	}
	c.startDeadline(began, arguments)
	ctx, account := c.server.config.Budget.Open(c.ctx)
	defer b.closeWhenIdle(account)
	b.ctx = ctx
	if c.account != nil {
		b.keys, b.unavailable = c.server.keyspace()
		b.unavailable = cmp.Or(b.unavailable, b.hold(account, memoryFor(len(commands), arguments, bytes)))
	}
	c.checkToken()
	for _, args := range commands {
		if c.done {
			break
		}
		b.dispatch(args)
		b.sendIfFull()
	}
	b.commit()
	b.release()
	c.carryDeadline(bytes)
	c.server.metrics.seconds.Observe(time.Since(began).Seconds())
}

// hold may wait for memory. It watches meanwhile, since a client that gives up will resend its commands.
func (b *batch) hold(account *budget.Account, bytes int) error {
	memory := account.Meter()
	if memory.Reach(int64(bytes)) == nil {
		return nil
	}
	defer b.watch(busyBacklog)()
	ctx, cancel := b.untilDue(b.ctx)
	defer cancel()
	return memory.Await(ctx, int64(bytes))
}

// closeWhenIdle closes an account once no work uses what it is charged for.
func (b *batch) closeWhenIdle(account *budget.Account) {
	lingering := b.lingering
	if lingering == nil {
		account.Close()
		return
	}
	go func() {
		<-lingering
		account.Close()
	}()
}

func (b *batch) dispatch(args []string) {
	r := request{ctx: b.ctx, args: args, out: &b.out, client: b.connection}
	r.err = b.resolve(&r)
	switch {
	case b.multi != nil && (r.err != nil || !r.command.immediate):
		b.enqueue(&r)
	case r.err != nil:
		b.waiting = append(b.waiting, r)
	case r.command.plan != nil:
		b.waiting = append(b.waiting, r)
		b.prepare(&b.waiting[len(b.waiting)-1])
	default:
		b.commit()
		b.runAlone(r)
	}
}

// resolve finds a request's command, and returns why it may not run, if it may not.
func (b *batch) resolve(r *request) error {
	found := b.server.lookup(r.args[0])
	if found == nil {
		return unknownCommand(r.args[0])
	}
	found.calls.Inc()
	r.command = &found.command
	if !found.takes(r.args) {
		return errArity
	}
	return b.permit(r.command)
}

// obstacle returns why the store cannot be used just now, if it cannot.
func (b *batch) obstacle() error { return cmp.Or(b.setback, b.unavailable, b.ctx.Err()) }

// prepare adds a request's ops to the plan.
func (b *batch) prepare(r *request) {
	p := &b.plan
	r.err = cmp.Or(b.setback, b.unavailable)
	if r.err != nil {
		return
	}
	if len(p.ops) == 0 {
		p.now = b.keys.Now()
	}
	r.now, r.from = p.now, len(p.ops)
	r.err = r.command.plan(p, r.args)
	r.to = len(p.ops)
}

// commit carries out the plan, and answers the requests that waited for it.
func (b *batch) commit() {
	if len(b.waiting) == 0 {
		return
	}
	var err error
	if keys, ops := b.keys, b.plan.ops; len(ops) > 0 {
		err = b.store(b.ctx, func(ctx context.Context) error { return doOps(ctx, keys, ops) })
	}
	for i := range b.waiting {
		r := &b.waiting[i]
		r.ops = b.plan.ops[r.from:r.to]
		r.err = cmp.Or(r.err, err)
		r.answer()
	}
	clear(b.waiting)
	b.waiting = b.waiting[:0]
	b.plan.reset()
}

// markPartialFailure keeps a client from resending ops that were applied along with those that were not,
// as when one shard of several is down.
func markPartialFailure(ops []keyspace.Op) {
	failed := func(op keyspace.Op) bool { return op.Err != nil && temporary(op.Err) }
	applied := func(op keyspace.Op) bool { return op.Err == nil || errors.Is(op.Err, fault.ErrOutcomeUnknown) }
	first := slices.IndexFunc(ops, failed)
	if first < 0 || !slices.ContainsFunc(ops, applied) {
		return
	}
	var partial error = refusal("ERR not stored, though others that came with it were: " + ops[first].Err.Error())
	for i, op := range ops {
		if failed(op) {
			ops[i].Err = partial
		}
	}
}

// runAlone answers a request that has no plan.
func (b *batch) runAlone(r request) {
	switch {
	case r.command.name == "exec":
		b.exec(&r)
	case r.command.access == auth.Open:
		r.answer()
	default:
		b.read(&r)
	}
}
