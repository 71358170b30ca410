// Package budget bounds the memory, the disk and the processors that a server's requests take together.
//
// A request's account travels in its context, and whatever is about to allocate in
// proportion to the request charges it first. A context with no account, such as a
// command's or a program's, is never refused.
package budget

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
)

// Requests that hold more than smallRequest leave an eighth of the budget free, so that a
// ban or a check finds room whatever else is under way.
const (
	smallRequest  = 256 << 10
	reservedShare = 8
)

// Budget is safe for concurrent use.
type Budget struct {
	limit int64
	held  atomic.Int64
	// lasting is the part of held that no request can expect to be given back.
	lasting atomic.Int64
	// disk is the bytes of temporary files that all accounts hold.
	disk atomic.Int64
	// opened numbers the accounts.
	opened atomic.Int64
	turns  turns
}

// New returns a budget of so many bytes, in which so many requests have a turn at once.
func New(bytes int64, turns int) *Budget {
	b := &Budget{limit: bytes}
	b.turns.free = turns
	return b
}

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Held returns the bytes that all accounts hold.
func (b *Budget) Held() int64 { return b.held.Load() }

// Account is what one request holds. It is safe for concurrent use, and nil takes any charge.
type Account struct {
	budget *Budget
	number int64
	// root is the account of the whole request, which may be this one. Its total is what all the parts hold.
	root  *Account
	total atomic.Int64

	mu sync.Mutex
	// held is what it has of the budget, and used how much of that is charged.
	held, used int64
	lasting    int64
	disk       int64
	closed     bool
}

type contextKey struct{}

// Open returns a new account, and a context that has it. If ctx has an account already, the two
// are parts of one request, which is too large if they cannot fit together.
func (b *Budget) Open(ctx context.Context) (context.Context, *Account) {
	a := &Account{budget: b, number: b.opened.Add(1)}
	a.root = a
	if outer := Of(ctx); outer != nil && outer.budget == b {
		a.root = outer.root
	}
	return context.WithValue(ctx, contextKey{}, a), a
}

// OpenBeside is Open for work that a request starts, and that may outlive it. The account is
// that work's own, in the same budget. For nil it is nil.
func (a *Account) OpenBeside(ctx context.Context) (context.Context, *Account) {
	if a == nil {
		return ctx, nil
	}
	return a.budget.Open(ctx)
}

// Of returns the account of a context, or nil.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(contextKey{}).(*Account)
	return a
}

// Hold charges bytes until the account closes. It never waits, since
// requests that waited while holding memory could hold each other up for ever. Its error is
// fault.ErrTooLarge if the request could not fit beside lasting accounts alone, and else fault.ErrTryAgain.
func (a *Account) Hold(bytes int) error {
	if a == nil || bytes <= 0 {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	b, more := a.budget, a.used+int64(bytes)-a.held
	if more <= 0 {
		a.used += int64(bytes)
		return nil
	}
	// A server is never quite idle. If a little of others' memory stood in its way, a request that
	// grows would be told to try again just before it proved too large. So that little is overlooked.
	limit, overlooked := b.limit, int64(0)
	if a.held+more > smallRequest {
		limit, overlooked = limit-limit/reservedShare, limit/reservedShare/2
	}
	own, most := a.root.total.Load(), limit
	if lasting := b.lasting.Load(); lasting > overlooked && overlooked > 0 {
		most -= lasting
	}
	if own+more > most {
		return fault.Newf(fault.ErrTooLarge, "the request needs more than the %s of memory that one may take; "+
			"split it, use the command instead, or raise the server's --request-memory", humanize.IBytes(uint64(max(most, 0))))
	}
	for {
		all := b.held.Load()
		if all+more > limit && all-own > overlooked {
			return fault.TryAgainf("other requests hold the memory that this one needs; try again shortly")
		}
		if b.held.CompareAndSwap(all, all+more) {
			a.root.total.Add(more)
			a.held += more
			a.used = a.held
			return nil
		}
	}
}

// MarkLasting says that what the account holds will stay held for long, as an idle connection's does.
func (a *Account) MarkLasting() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget.lasting.Add(a.held - a.lasting)
	a.lasting = a.held
}

func (a *Account) free(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used -= bytes
}

// Close gives back all that the account holds. Work that outlives the request is not charged.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget.held.Add(-a.held)
	a.budget.lasting.Add(-a.lasting)
	a.root.total.Add(-a.held)
	a.budget.disk.Add(-a.disk)
	a.held, a.lasting, a.disk, a.closed = 0, 0, 0, true
}

// Meter charges an account for something that grows. It is safe for concurrent use, and nil takes any charge.
type Meter struct {
	account *Account
	mu      sync.Mutex
	charged atomic.Int64
}

// Meter returns one that has charged nothing.
func (a *Account) Meter() *Meter {
	if a == nil {
		return nil
	}
	return &Meter{account: a}
}

// Reach holds as much more as makes up a total. It is cheap enough to call for every item.
func (m *Meter) Reach(total int64) error {
	if m == nil || total <= m.charged.Load() {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	const step = 4 << 10
	more := max(total-m.charged.Load(), step)
	err := m.account.Hold(int(more))
	if err == nil {
		m.charged.Add(more)
	}
	return err
}

// Await is Reach that waits a few seconds for room. It is for a request that knows its size
// before it holds much, so that a crowd of them runs in turn and none is cut short.
func (m *Meter) Await(ctx context.Context, total int64) error {
	const patience, pause = 5 * time.Second, 20 * time.Millisecond
	for backoff := wait.NewBackoff(patience, pause, pause); ; {
		err := m.Reach(total)
		if !errors.Is(err, fault.ErrTryAgain) || !backoff.Pause(ctx) {
			return err
		}
	}
}

// Release leaves what the meter has charged to the account's next charges. Other requests
// do not get it, so they cannot cut an export short between two of its pages.
func (m *Meter) Release() {
	if m != nil {
		m.account.free(m.charged.Swap(0))
	}
}
