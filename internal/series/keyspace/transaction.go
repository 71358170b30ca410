package keyspace

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// Step is a part of a transaction: either ops or a read.
type Step struct {
	Ops []Op
	// Read sees what the steps before it wrote. It may be called again, so it must start afresh, and it
	// must use only its view. An error of its own, such as ErrNoKey, is for it to keep; one that it
	// returns fails the whole.
	Read func(*View) error
}

// Atomically carries out steps with nothing between them, and stores all that they write or none of it.
// An op's verdict does not stop the others. The error is the store's or a Read's, or ErrCrossShard if
// the steps need more than one shard.
func (ks *Keyspace) Atomically(ctx context.Context, steps []Step) error {
	return ks.use(ctx, func(in *Instance) error {
		var first *Op
		for _, step := range steps {
			in.route(step.Ops, true)
			if first == nil && len(step.Ops) > 0 {
				first = &step.Ops[0]
			}
		}
		if anyOp(steps, func(op *Op) bool { return op.shard != first.shard }) {
			return ErrCrossShard
		}
		if slices.ContainsFunc(steps, func(step Step) bool { return step.Read != nil }) {
			return in.transact(ctx, steps)
		}
		return in.submit(ctx, steps)
	})
}

// transaction is steps that include reads, which have their shard's writer to themselves.
type transaction struct {
	ctx context.Context
	in  *Instance
	// w is nil until a step has shown which shard it is. It is then locked, and each attempt has a draft of it.
	w *writer
	// failure is one that a read has met, which must not be lost if the read keeps it to itself.
	failure error
}

func (in *Instance) transact(ctx context.Context, steps []Step) error {
	t := &transaction{ctx: ctx, in: in}
	defer func() {
		if t.w != nil {
			t.w.mu.Unlock()
		}
	}()
	for conflicts := 0; conflicts < maxConflicts; {
		err := t.attempt(steps)
		if errors.Is(err, shard.ErrBehind) {
			conflicts++
		} else if !errors.Is(err, errRedo) {
			return err
		}
	}
	return in.contended()
}

func (t *transaction) attempt(steps []Step) error {
	now := t.in.now()
	if t.w == nil {
		return t.run(steps, now)
	}
	// A read may make much of a stale view, or fail on it, before a commit could notice.
	t.w.behind = true
	if err := t.w.begin(t.ctx, now); err != nil {
		return err
	}
	if err := t.run(steps, now); err != nil {
		t.w.abandon(err)
		return err
	}
	t.w.ctx = t.in.peer.Lifetime
	return t.w.commit()
}

func (t *transaction) run(steps []Step, now int64) (err error) {
	t.failure = nil
	for _, step := range steps {
		if step.Read != nil {
			err = step.Read(&View{ctx: t.ctx, in: t.in, now: now, tx: t})
		} else {
			err = t.do(step.Ops)
		}
		if t.failure != nil {
			return t.failure
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// note returns a read's error, and keeps it if the transaction cannot go on.
func (t *transaction) note(err error) error {
	if errors.Is(err, shard.ErrBehind) || errors.Is(err, shard.ErrGone) {
		t.failure = err
	}
	return err
}

// writer returns the transaction's, which must be that of the shard. The first call locks it, and
// has the steps start again with a draft.
func (t *transaction) writer(index int) (*writer, error) {
	switch {
	case t.w == nil:
		t.w, t.failure = t.in.writers[index], errRedo
		t.w.mu.Lock()
	case t.w.index != index:
		t.failure = ErrCrossShard
	}
	return t.w, t.failure
}

// do decides routed ops.
func (t *transaction) do(ops []Op) error {
	for i := range ops {
		if _, err := t.writer(int(ops[i].shard)); err != nil {
			return err
		}
	}
	if len(ops) > 0 {
		_, t.failure = t.w.decide(t.w.appendOwn(nil, ops), false)
	}
	return t.failure
}
