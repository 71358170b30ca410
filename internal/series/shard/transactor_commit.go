package shard

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/logentry"
)

const (
	// A transaction cannot be divided, so these are far above what makes it [Transactor.Full].
	maxTransactionArgs, maxTransactionBytes = 3990, 2 << 20

	errBehind  refusal = "behind"
	errUnusual refusal = "unusual"
)

// Commit stores all the edits or none, at the client's Ack level, and drops them. With none
// it checks that the view is current. Edits that add no point and no key are let through
// whatever is full. Its error may be [ErrBehind] or fault.ErrOutcomeUnknown.
func (t *Transactor) Commit(ctx context.Context) (err error) {
	defer t.Rollback()
	if t.empty() {
		err = t.check(ctx, t.claim)
	} else {
		err = t.write(ctx)
	}
	t.learnFull(ctx)
	switch {
	case !errors.Is(err, ErrBehind):
		t.claim = ""
	case t.claim == "":
		t.claim = redisx.NewToken()
	}
	return err
}

// Confirmed reports whether the view is known to be at the client's Ack level.
func (t *Transactor) Confirmed() bool { return t.confirmed || t.shard.Client.Ack.Primary }

// Confirm is a Commit with no edits that also brings the view to that level.
func (t *Transactor) Confirm(ctx context.Context) error {
	if err := t.shard.Client.Confirm(ctx, t.shard.keys.marker()); err != nil {
		return err
	}
	err := t.Commit(ctx)
	t.confirmed = err == nil
	return err
}

// learnFull costs nothing unless upkeep has found a stuck series with no room.
func (t *Transactor) learnFull(ctx context.Context) {
	switch s := t.shard; {
	case s.hasRoom.Load():
		t.full = nil
	case time.Since(t.fullAt) >= time.Second:
		t.full, t.fullAt = s.set.FullSeries(ctx, func(shard int) bool { return shard == s.index }), time.Now()
	}
}

// CheckRoom fails for a key that must take no more points, since it cannot be folded and too
// many wait. It does no I/O.
func (t *Transactor) CheckRoom(ref uint32) error {
	if len(t.full) == 0 {
		return nil
	}
	id := t.table.Slot(ref).ID
	if reason, full := t.full[id]; full {
		return fault.Damagedf("key %.80q cannot be folded, and has no room for more points: %s", id.Name(), reason)
	}
	return nil
}

// transaction is one commit on its way to Redis.
type transaction struct {
	*Transactor
	sequence *redisx.Sequence
	// next is the view once it is stored.
	next    view
	stored  []numberedPage
	inDoubt bool
}

func (t *Transactor) check(ctx context.Context, claim string) error {
	x := transaction{Transactor: t}
	_, err := x.send(ctx, t.shard.Client.Run, t.call(redisx.Frees, claim, "", "", 0, 0, 0, 0, false))
	return t.shard.explainRefusal(err, false)
}

// call starts a call of transact.lua.
func (t *Transactor) call(flags redisx.Flags, args ...any) *redisx.Call {
	token := t.view.token
	if len(t.misread) > 0 {
		token = ""
	}
	return t.shard.call(transactScripts[flags], t.pointsKeys[1:], append([]any{token, t.view.revision.token, t.view.bypassed}, args...)...)
}

func (t *Transactor) write(ctx context.Context) error {
	s := t.shard
	x := transaction{Transactor: t, sequence: s.transactions.Take()}
	defer s.transactions.Put(x.sequence)
	x.sequence.Sent++
	var backlog int
	var err error = errUnusual
	if t.isUsual() {
		backlog, err = x.writePoints(ctx)
	}
	if errors.Is(err, errUnusual) {
		backlog, err = x.writeAll(ctx)
	}
	t.unopposed = err == nil
	if err != nil {
		return s.explainRefusal(err, x.inDoubt && !errors.Is(err, ErrBehind))
	}
	x.install(ctx)
	if s.worthFolding(backlog, t.table.PageCount()) {
		s.FoldSoon()
	}
	return nil
}

// isUsual reports whether transact_points.lua can take the edits. That does not look for lost
// writes, which cannot follow a commit of the transactor's own with no conflict.
func (t *Transactor) isUsual() bool {
	return t.unopposed && t.claim == "" && len(t.misread)+len(t.spans)+len(t.pages) == 0 &&
		len(t.points.Refs) <= logentry.MaxLen && t.shard.Rules().MemoryBudget == 0
}

func (x *transaction) writePoints(ctx context.Context) (backlog int, _ error) {
	s := x.shard
	x.next = x.view
	x.next.entry, x.next.token = x.view.entry+1, redisx.NewToken()
	call := &redisx.Call{Script: transactPointsScript, Keys: x.pointsKeys, Args: []any{
		&x.view.token, &x.view.revision.token, x.next.entry, x.next.token, len(x.points.Refs) + entryWeight, x.points.Append(make([]byte, 0, 64)),
		&x.sequence.ID, &x.sequence.Sent, s.maxBacklog(), &x.view.bypassed,
	}}
	r, err := s.runAcked(ctx, call)
	x.inDoubt = call.InDoubt
	if err != nil {
		return 0, err
	}
	x.sequence.Acknowledge(x.sequence.Sent, s.Tuning.RepeatWindow)
	return r.int(), nil
}

// writeAll may follow a writePoints that was stored, and then gives the entry the same token.
func (x *transaction) writeAll(ctx context.Context) (backlog int, _ error) {
	s := x.shard
	call, err := x.prepare()
	if err != nil {
		return 0, err
	}
	r, err := x.send(ctx, s.Client.RunAcked, call)
	if err != nil {
		return 0, err
	}
	if loss, lost := x.sequence.Acknowledge(r.uint64(), s.Tuning.RepeatWindow); lost {
		s.announce(loss)
	}
	return r.int(), nil
}

func (x *transaction) prepare() (*redisx.Call, error) {
	s, token, size := x.shard, x.next.token, 0
	x.next = x.view
	var entries []any
	for e := range x.entries {
		if token == "" {
			token = redisx.NewToken()
		}
		data := e.Append(nil)
		entries, size = append(entries, token, len(e.Refs)+entryWeight, data), size+len(data)
		x.next.entry, x.next.token, token = x.next.entry+1, token, ""
	}
	flags, bound, budget := redisx.Grows, s.maxBacklog(), s.budget(refuseAtPercent)
	if len(x.points.Refs) == 0 && !x.creates {
		flags, bound, budget = redisx.Frees, math.MaxInt32, 0
	}
	call := x.call(flags, x.claim, x.sequence.ID, x.sequence.Sent, bound, budget, len(entries)/3, len(x.pages), len(x.spans) > 0)
	call.Args = append(call.Args, entries...)
	if len(x.pages) > 0 {
		sp := s.newStoredPages()
		for _, number := range slices.Sorted(maps.Keys(x.pages)) {
			sp.add(s, number, x.pages[number])
		}
		x.stored, x.next.revision, size = sp.pages, revision{x.view.revision.number + 1, redisx.NewToken()}, size+sp.size
		call.Keys = append(call.Keys, sp.keys...)
		call.Args = slices.Concat(call.Args, []any{x.next.revision.token, x.replaces, x.migrating}, sp.args)
	}
	if len(call.Keys)+len(call.Args) > maxTransactionArgs || size > maxTransactionBytes {
		return nil, fault.Newf(fault.ErrTooLarge, "%s: a transaction changes too much for one call of Redis; split it", s)
	}
	return call, nil
}

// send waits for its turn, and for room.
func (x *transaction) send(ctx context.Context, run func(context.Context, ...*redisx.Call) error, call *redisx.Call) (reply, error) {
	s := x.shard
	for forTurn, forRoom := s.turnBackoff(), s.Client.Backoff(); ; {
		_ = run(ctx, call) // The call keeps its error.
		x.inDoubt = x.inDoubt || call.InDoubt
		r, err := replyOf(call)
		again := false
		switch {
		case errors.Is(err, errBehind):
			r = call.Reply[1:]
			x.ahead, x.unopposed = &view{r.uint64(), r.text(), revision{token: r.text()}, r.text()}, false
			return nil, ErrBehind
		case errors.Is(err, errNotYourTurn):
			again = forTurn.Pause(ctx)
		case errors.Is(err, errFull):
			s.FoldSoon()
			again = forRoom.Pause(ctx)
		case errors.Is(err, errOver):
			again = s.Rules().AgeOut && forRoom.Pause(ctx)
		}
		if !again {
			return r, err
		}
	}
}

// install moves the view past the transaction, and the mirror too unless that has moved already.
func (x *transaction) install(ctx context.Context) {
	from := x.view.revision
	x.view, x.ahead, x.confirmed = x.next, nil, true
	if len(x.stored) == 0 {
		return
	}
	count := max(x.table.PageCount(), x.stored[len(x.stored)-1].number+1)
	x.table.Resize(count)
	for _, p := range x.stored {
		x.table.Put(p.number, p.Page)
	}
	m := &x.shard.catalog
	if m.changing.lock(ctx) != nil {
		return
	}
	defer m.changing.unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.revision == from {
		m.install(x.view.revision, count, x.stored)
	}
}
