package graphredis

import (
	"context"
	"sync"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// carpool takes the items of concurrent goroutines to Redis in one call, which costs
// both ends little more than a call for one. Nobody waits for company: an item goes at
// once if a car is free, and else with the next that comes back.
type carpool[T any] struct {
	// drive makes a call, and leaves each item's result in it.
	drive       func(context.Context, []T)
	cars, seats int
	// lifetime bounds the calls that serve several goroutines.
	lifetime context.Context

	mu      sync.Mutex
	out     int
	waiting []*ride[T]
}

type ride[T any] struct {
	items []T
	back  chan struct{}
	// givenUp has the seats of those who stopped waiting.
	givenUp map[int]bool
}

// take returns the item with its result. It fails only if ctx ends first, and the item
// then goes only if it has already left.
func (p *carpool[T]) take(ctx context.Context, item T) (T, error) {
	p.mu.Lock()
	if p.out < p.cars {
		p.out++
		p.mu.Unlock()
		defer p.comeBack()
		alone := []T{item}
		p.drive(ctx, alone)
		return alone[0], nil
	} else if len(p.waiting) == 0 || len(p.waiting[len(p.waiting)-1].items) == p.seats {
		p.waiting = append(p.waiting, &ride[T]{back: make(chan struct{})})
	}
	r := p.waiting[len(p.waiting)-1]
	seat := len(r.items)
	r.items = append(r.items, item)
	p.mu.Unlock()
	select {
	case <-r.back:
		return r.items[seat], nil
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.givenUp == nil {
			r.givenUp = map[int]bool{}
		}
		r.givenUp[seat] = true
		return item, redisx.Interrupted(ctx)
	}
}

func (p *carpool[T]) comeBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		p.out--
		return
	}
	r := p.waiting[0]
	p.waiting = p.waiting[1:]
	// A change that went late could undo one that its caller has made since.
	going, seats := make([]T, 0, len(r.items)), make([]int, 0, len(r.items))
	for seat, item := range r.items {
		if !r.givenUp[seat] {
			going, seats = append(going, item), append(seats, seat)
		}
	}
	go func() {
		if len(going) > 0 {
			p.drive(p.lifetime, going)
		}
		for i, seat := range seats {
			r.items[seat] = going[i]
		}
		p.comeBack()
		close(r.back)
	}()
}
