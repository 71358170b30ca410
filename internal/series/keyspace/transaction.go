package keyspace

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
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

// Atomically carries out steps with nothing between them. In each shard, all that they write is stored
// or none of it. An op's verdict does not stop the others. The error is the store's or a Read's.
func (ks *Keyspace) Atomically(ctx context.Context, steps []Step) error {
	return ks.use(ctx, func(in *Instance) error {
		for _, step := range steps {
			in.route(step.Ops, true)
		}
		var err error
		if slices.ContainsFunc(steps, func(step Step) bool { return step.Read != nil }) {
			err = in.transact(ctx, steps)
		} else {
			err = in.submit(ctx, steps)
		}
		if err != nil && anyOp(steps, func(op *Op) bool { return op.answered }) {
			return fault.OutcomeUnknown(fault.After(err, "some shards stored their part"))
		}
		return err
	})
}

// transaction is one attempt at steps that include reads. A read may go to any shard, so it has all
// writers to itself.
type transaction struct {
	ctx context.Context
	in  *Instance
	now int64
	// begun has the writers with a draft, and ops has each shard's ops so far.
	begun []*writer
	ops   [][]*Op
	// failure is one that a read has met, which must not be lost if the read keeps it to itself.
	failure error
}

func (in *Instance) transact(ctx context.Context, steps []Step) error {
	for _, w := range in.writers {
		w.mu.Lock()
		defer w.mu.Unlock()
	}
	for conflicts := 0; conflicts < maxConflicts; {
		t := &transaction{ctx: ctx, in: in, now: in.now(), ops: make([][]*Op, len(in.writers))}
		err := t.attempt(steps)
		if errors.Is(err, shard.ErrBehind) {
			conflicts++
		} else if !errors.Is(err, errRedo) {
			return err
		}
	}
	return in.contended()
}

func (t *transaction) attempt(steps []Step) (err error) {
	defer func() {
		for _, w := range t.begun {
			w.abandon(err)
		}
	}()
	for _, step := range steps {
		if step.Read != nil {
			err = step.Read(&View{ctx: t.ctx, in: t.in, now: t.now, tx: t})
		} else {
			err = t.do(step.Ops, true)
		}
		if t.failure != nil {
			return t.failure
		}
		if err != nil {
			return err
		}
	}
	return t.commit()
}

// note returns a read's error, and keeps it if the transaction cannot go on.
func (t *transaction) note(err error) error {
	if errors.Is(err, shard.ErrBehind) || errors.Is(err, errRedo) || errors.Is(err, shard.ErrGone) {
		t.failure = err
	}
	return err
}

// writer returns a shard's, with a draft begun.
func (t *transaction) writer(index int) (*writer, error) {
	w := t.in.writers[index]
	if !slices.Contains(t.begun, w) {
		w.behind = true
		if err := w.begin(t.ctx, t.now); err != nil {
			return nil, t.note(err)
		}
		t.begun = append(t.begun, w)
	}
	return w, nil
}

// do decides routed ops. Those that it is to keep are decided again if their shard's commit loses.
func (t *transaction) do(ops []Op, keep bool) error {
	for i, w := range t.in.writers {
		own := w.appendOwn(nil, ops)
		if len(own) == 0 {
			continue
		}
		_, err := t.writer(i)
		if err == nil {
			_, err = w.decide(own, false)
		}
		if err != nil {
			t.failure = err
			return err
		}
		if keep {
			t.ops[i] = append(t.ops[i], own...)
		}
	}
	return nil
}

// commit commits each shard's draft. Once one is stored there is no starting again, so a later
// shard that loses decides only its own ops anew.
func (t *transaction) commit() error {
	stored := false
	for _, w := range t.begun {
		if w.edits == 0 && len(t.begun) > 1 {
			continue
		}
		w.ctx = t.in.peer.Lifetime
		err := w.commit()
		if stored && errors.Is(err, shard.ErrBehind) {
			err = w.run(t.in.peer.Lifetime, t.ops[w.index])
		}
		if err != nil {
			return err
		}
		stored = true
		answer(t.ops[w.index])
	}
	return nil
}
