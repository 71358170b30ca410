// Package groupcommit sends the work of concurrent goroutines to Redis in one call, which
// costs both ends little more than a call for one of them.
package groupcommit

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Queue keeps a bounded number of calls in flight. Items that arrive meanwhile form the
// next group, so nobody waits on a timer and the groups grow with the load.
//
// Invariants, all guarded by mu:
//  1. At most InFlight goroutines are sending, and a group waits only while that many are.
//     A sender stops only when it finds no group waiting, so none is left behind.
//  2. Groups are sent oldest first, each with its items in the order of their arrival.
//  3. An item whose caller gives up while its group waits is never sent. If it went late,
//     it could undo a change that the caller has made since, and an outage would pile up
//     work that nobody wants.
//  4. A group leaves the queue and is prepared in one step. So once Do has returned,
//     nothing reads what the item borrows from its caller.
//  5. A call that serves waiting goroutines runs under the peer's lifetime, so that none
//     of them can cancel the work of another.
type Queue[T any] struct {
	Peer *peer.Peer
	// InFlight bounds the calls under way, and MaxSize the sum of a group's sizes.
	InFlight, MaxSize int
	// Prepare copies what the items borrow from their callers. It returns the call that
	// sends them, and that leaves each one's result in it.
	Prepare func(items []*T) (send func(context.Context))

	mu      sync.Mutex
	senders int
	waiting []*group[T]
}

type group[T any] struct {
	items []*T
	size  int
	// sent is closed once the items have their results.
	sent chan struct{}
}

// Do returns once the item has its result. It fails only if ctx ends while the item is
// in a group. The item may then have been sent, and the caller must not touch it again.
func (q *Queue[T]) Do(ctx context.Context, item *T, size int) error {
	g := q.join(item, size)
	if g == nil {
		// A goroutine that need not wait does its own work, under its own context.
		defer q.handOver()
		q.Prepare([]*T{item})(ctx)
		return nil
	}
	select {
	case <-g.sent:
		return nil
	case <-ctx.Done():
		q.withdraw(g, item, size)
		return redisx.Interrupted(ctx)
	}
}

// join returns the item's group, or nil if its caller has become a sender.
func (q *Queue[T]) join(item *T, size int) *group[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.senders < q.InFlight {
		q.senders++
		return nil
	}
	if n := len(q.waiting); n == 0 || q.waiting[n-1].size+size > q.MaxSize {
		q.waiting = append(q.waiting, &group[T]{sent: make(chan struct{})})
	}
	g := q.waiting[len(q.waiting)-1]
	g.items, g.size = append(g.items, item), g.size+size
	return g
}

func (q *Queue[T]) withdraw(g *group[T], item *T, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.waiting, g)
	if at < 0 {
		return // It is on its way.
	}
	g.items, g.size = slices.DeleteFunc(g.items, func(other *T) bool { return other == item }), g.size-size
	if len(g.items) == 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
}

// handOver ends a caller's turn as a sender. A background goroutine takes its place if groups wait.
func (q *Queue[T]) handOver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.senders--
		return
	}
	q.Peer.Go(func() {
		for g, send := q.next(); g != nil; g, send = q.next() {
			send(q.Peer.Lifetime)
			close(g.sent)
			runtime.Gosched() // Let the goroutines just woken join the next group.
		}
	})
}

// next takes the oldest group or, if there is none, ends its caller's turn as a sender.
func (q *Queue[T]) next() (g *group[T], send func(context.Context)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.senders--
		return nil, nil
	}
	g = q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return g, q.Prepare(g.items)
}
