package keyspace

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/groupcommit"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
)

const (
	// groupOps bounds the ops that wait for one another.
	groupOps = 16 << 10
	// maxConflicts is far more than a process loses in a row, since it then gets the next turn.
	maxConflicts = 100
)

// writer decides the ops of one shard, and commits what they write. These hold whenever mu is free:
//
//  1. The transactor has no edits.
//  2. What is cached of a key is as the store had it at the transactor's position, or later. In
//     that case no commit succeeds before a catch-up, which drops the key.
//  3. An op is answered only after a commit or a catch-up that began after the op arrived.
type writer struct {
	in      *Instance
	index   int
	queue   groupcommit.Queue[request]
	waiters waiters

	mu sync.Mutex
	tx *shard.Transactor
	// behind is set when the transactor is known to need a catch-up.
	behind bool
	cache
	ops []*Op
	draft
}

// request is the steps of one caller, of whose ops each writer takes its own.
type request struct {
	ctx   context.Context
	steps []Step
	err   error
}

func newWriter(in *Instance, index int, limits limits) *writer {
	w := &writer{in: in, index: index, tx: in.set.NewTransactor(index), behind: true, cache: newCache(limits)}
	w.queue = groupcommit.Queue[request]{Peer: in.peer, InFlight: 1, MaxSize: groupOps, Prepare: func(group []*request) func(context.Context) {
		return func(context.Context) { w.serve(group) }
	}}
	return w
}

// submit waits even if ctx ends, because the group reads and writes the caller's ops in place.
func (w *writer) submit(ctx context.Context, steps []Step, size int) error {
	r := &request{ctx: ctx, steps: steps}
	if err := w.queue.Do(context.Background(), r, size); err != nil {
		return err
	}
	return r.err
}

func (w *writer) serve(group []*request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	group = slices.DeleteFunc(group, func(r *request) bool {
		if r.ctx.Err() != nil {
			r.err = redisx.Interrupted(r.ctx)
		}
		return r.err != nil
	})
	err := w.serveTogether(group)
	switch {
	case len(group) == 1 || err == nil:
	case errors.Is(err, fault.ErrTooLarge) || errors.Is(err, ErrSum):
		// One caller's failure must not fail those that waited with it.
		for i := range group {
			_ = w.serveTogether(group[i : i+1])
		}
	case isRefusal(err):
		// Reads and deletes still work in a store that is full.
		grows := func(op *Op) bool { return op.Kind.adds() || op.Kind == Create }
		_ = w.serveTogether(slices.DeleteFunc(group, func(r *request) bool { return r.err == nil || anyOp(r.steps, grows) }))
	}
}

func isRefusal(err error) bool {
	return (redisx.RefusesWrites(err) || errors.Is(err, shard.ErrOverBudget)) && !errors.Is(err, fault.ErrOutcomeUnknown)
}

// serveTogether gives the store's failure to each request that it leaves with an op unanswered.
func (w *writer) serveTogether(group []*request) error {
	for _, r := range group {
		start := len(w.ops)
		for _, step := range r.steps {
			w.ops = w.appendOwn(w.ops, step.Ops)
		}
		if start < len(w.ops) {
			w.ops[start].joined = false
		}
	}
	err := w.run(w.in.peer.Lifetime, w.ops)
	for _, r := range group {
		r.err = nil
		if err != nil && anyOp(r.steps, w.owes) {
			r.err = err
		}
	}
	clear(w.ops)
	w.ops = recycle(w.ops)
	return err
}

// owes reports whether an op is this writer's, and has no result yet.
func (w *writer) owes(op *Op) bool { return int(op.shard) == w.index && !op.answered }

func (w *writer) appendOwn(own []*Op, ops []Op) []*Op {
	for i := range ops {
		if w.owes(&ops[i]) {
			own = append(own, &ops[i])
		}
	}
	return own
}

func anyOp(steps []Step, is func(*Op) bool) bool {
	for _, step := range steps {
		for i := range step.Ops {
			if is(&step.Ops[i]) {
				return true
			}
		}
	}
	return false
}

// recycle empties a buffer, and lets go of one that an unusual batch has grown.
func recycle[T any](buffer []T) []T {
	if cap(buffer) > 4*groupOps {
		return nil
	}
	return buffer[:0]
}

// run answers ops, in as many transactions as they need. It stops at the store's first failure.
func (w *writer) run(ctx context.Context, ops []*Op) error {
	for len(ops) > 0 {
		n := min(len(ops), groupOps)
		for n < len(ops) && ops[n].joined {
			n++
		}
		n, err := w.transact(ctx, ops[:n])
		if err != nil {
			return err
		}
		answer(ops[:n])
		ops = ops[n:]
	}
	return nil
}

func answer(ops []*Op) {
	for _, op := range ops {
		op.answered, op.key = true, nil
	}
}

// transact decides and commits the first ops, and returns how many.
func (w *writer) transact(ctx context.Context, ops []*Op) (n int, err error) {
	relabels, mustCommit := w.in.set.Relabels(), false
	for conflicts := 0; conflicts < maxConflicts; {
		if err = w.begin(ctx, w.in.now()); err != nil {
			return 0, err
		}
		n, err = w.decide(ops, true)
		// A read finds nothing of a key that is being relabelled, which only a commit would notice.
		relabelled := conflicts > 0 && w.in.set.Relabelled(relabels, func(labels.ID) bool { return true })
		mustCommit = mustCommit || w.edits > 0 || w.mustConfirm() || relabelled
		switch {
		case err != nil:
			w.abandon(err)
		case mustCommit:
			err = w.commit()
		case conflicts > 0:
			// The verdicts have all that was acknowledged when their ops arrived. To ask for more
			// would take turns away from a busy server.
			w.keepDraft()
			err = w.verifyEmpty(ctx, ops[:n])
		default:
			w.keepDraft()
			err = w.verify(ctx)
		}
		if errors.Is(err, shard.ErrBehind) {
			conflicts++
		} else if !errors.Is(err, errRedo) {
			return n, err
		}
	}
	return 0, w.in.contended()
}

// verify catches up, and fails with shard.ErrBehind if anything had changed.
func (w *writer) verify(ctx context.Context) error {
	changed, err := w.catchUp(ctx)
	if changed {
		return shard.ErrBehind
	}
	return err
}

// verifyEmpty is verify for only the keys in which a get has found no sample, as it does in one
// that has been deleted since the catch-up.
func (w *writer) verifyEmpty(ctx context.Context, ops []*Op) error {
	empty := func(op *Op) bool { return op.Kind.gets() && op.Err == nil && op.key.last.Time < 0 }
	if !slices.ContainsFunc(ops, empty) {
		return nil
	}
	_, err := w.catchUp(ctx)
	if err == nil && slices.ContainsFunc(ops, func(op *Op) bool { return empty(op) && op.key.dropped }) {
		return shard.ErrBehind
	}
	return err
}

func (in *Instance) contended() error {
	return fault.TryAgainf("store %s: other servers kept changing the keys; try again", in.set.Store)
}

func (w *writer) catchUp(ctx context.Context) (changed bool, _ error) {
	changes, err := w.tx.CatchUp(ctx)
	if err != nil {
		return false, err
	}
	w.behind = false
	if changes.Everything {
		w.dropAll()
	}
	for _, ref := range changes.Refs {
		if k := w.at(ref); k != nil {
			w.drop(k)
		}
	}
	w.wakeAfterCatchUp(changes)
	return changes.Everything || len(changes.Refs) > 0, nil
}
