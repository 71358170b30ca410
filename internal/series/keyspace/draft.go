package keyspace

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// draft is a transaction that is being decided.
type draft struct {
	ctx context.Context
	// now stands still, so that no key expires halfway.
	now int64
	// edits counts what the transactor has been given.
	edits int
	// hasWrites is set if any op is one that writes, even if it has found nothing to do.
	hasWrites bool
	// changes are the samples among those, and touched has the keys whose cached state has changed.
	changes []change
	touched []*key
	// unsettled has the keys with a closed bucket to compute again.
	unsettled []*key
	// op is the one being decided. failure is what kept it from being finished, if anything. After
	// a failure, reads find nothing and edits do nothing.
	op      *Op
	failure error
}

// errRedo says that the ops must be decided again, as when one has failed halfway and is to be left out.
var errRedo = errors.New("the draft must start again")

// begin starts a draft.
func (w *writer) begin(ctx context.Context, now int64) error {
	if w.behind {
		if _, err := w.catchUp(ctx); err != nil {
			return err
		}
	}
	w.shrink()
	w.ctx, w.now = ctx, now
	return nil
}

// decide gives ops their results, and the transactor their edits. If it may split them, it stops
// when the transaction is full. It returns how many it has decided.
func (w *writer) decide(ops []*Op, split bool) (n int, _ error) {
	if err := w.prefetch(ops); err != nil {
		return 0, err
	}
	for ; n < len(ops); n++ {
		op := ops[n]
		if split && n > 0 && !op.joined && w.tx.Full() {
			break
		}
		if op.failed {
			continue
		}
		edits := w.edits
		w.op, op.N, op.Found = op, 0, 0
		w.hasWrites = w.hasWrites || op.Kind.writes()
		op.Err = w.apply(op)
		if w.failure != nil {
			// An add may have fed one rule before another failed.
			fedRules := op.Kind.adds() && op.key != nil && op.key.rules != nil
			if err := w.blame(w.op != op || w.edits != edits || fedRules); err != nil {
				return 0, err
			}
		}
	}
	w.settleAll()
	if w.failure != nil {
		return 0, w.blame(true)
	}
	return n, nil
}

// concernsOneKey reports whether a failure leaves the store fit for other ops.
func concernsOneKey(err error) bool {
	return errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrDamaged)
}

// blame gives the failure to the op that met it, if the others need not share it.
func (w *writer) blame(halfway bool) error {
	if !concernsOneKey(w.failure) {
		return w.failure
	}
	w.op.N, w.op.Err, w.op.failed = 0, w.failure, true
	w.failure = nil
	if halfway {
		return errRedo
	}
	return nil
}

// fail keeps the first failure, and reports whether there is one.
func (w *writer) fail(err error) bool {
	if w.failure == nil {
		w.failure = err
	}
	return w.failure != nil
}

// mustConfirm reports whether the draft's writes have found their work done, perhaps by an attempt
// that no replica has.
func (w *writer) mustConfirm() bool { return w.edits == 0 && w.hasWrites && !w.tx.Confirmed() }

// commit stores the draft or, if that is empty, checks that its verdicts stand. After a conflict
// it catches up.
func (w *writer) commit() error {
	ctx, commit := w.ctx, w.tx.Commit
	if w.mustConfirm() {
		commit = w.tx.Confirm
	}
	err := commit(ctx)
	if err == nil {
		w.wakeAfterCommit()
		w.keepDraft()
		return nil
	}
	w.abandon(err)
	if errors.Is(err, shard.ErrBehind) {
		if _, err := w.catchUp(ctx); err != nil {
			return err
		}
	}
	return err
}

func (w *writer) keepDraft() {
	for _, k := range w.touched {
		k.keep()
	}
	w.endDraft()
}

// abandon takes the draft back. cause may be nil.
func (w *writer) abandon(cause error) {
	w.tx.Rollback()
	for _, k := range w.touched {
		w.undo(k)
	}
	w.endDraft()
	if cause != nil && !errors.Is(cause, errRedo) {
		w.behind = true
	}
}

func (w *writer) endDraft() {
	clear(w.touched)
	clear(w.unsettled)
	w.draft = draft{changes: recycle(w.changes), touched: recycle(w.touched), unsettled: recycle(w.unsettled)}
}
