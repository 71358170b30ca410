package budget

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// turns is a semaphore that serves the oldest request first.
type turns struct {
	mu   sync.Mutex
	free int
	// waiting is in order of account, and is empty unless free is zero.
	waiting []*waiter
}

type waiter struct {
	account int64
	granted chan struct{}
}

// TakeTurn waits until the request may decode. End the turn before waiting for anything.
//
// Go shares its processors equally among goroutines, so dozens of busy ones would keep a
// gateway's question waiting. And since the oldest request goes first, a crowd of large
// bodies is decoded a few at a time, while the rest wait with next to no memory.
func (a *Account) TakeTurn(ctx context.Context) error {
	if a == nil {
		return nil
	}
	t := &a.budget.turns
	t.mu.Lock()
	if t.free > 0 {
		t.free--
		t.mu.Unlock()
		return nil
	}
	w := &waiter{a.number, make(chan struct{})}
	at, _ := slices.BinarySearchFunc(t.waiting, w, func(x, y *waiter) int { return cmp.Compare(x.account, y.account) })
	t.waiting = slices.Insert(t.waiting, at, w)
	t.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.waiting, w); at >= 0 {
		t.waiting = slices.Delete(t.waiting, at, at+1)
	} else {
		t.pass() // It was granted meanwhile.
	}
	return ctx.Err()
}

// EndTurn ends a turn that was taken.
func (a *Account) EndTurn() {
	if a == nil {
		return
	}
	t := &a.budget.turns
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pass()
}

func (t *turns) pass() {
	if len(t.waiting) == 0 {
		t.free++
		return
	}
	close(t.waiting[0].granted)
	t.waiting = slices.Delete(t.waiting, 0, 1)
}
