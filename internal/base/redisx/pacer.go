package redisx

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/wait"
)

const itemsPerRest = 1000

// Pacer leaves Redis to its other clients for a third of the time or more. The
// busier the server, the longer a step takes, and so the rest after it.
type Pacer struct {
	rate  int
	since time.Time
	items int
}

// NewPacer returns a Pacer that also keeps to rate items a second, unless that is 0.
func NewPacer(rate int) *Pacer { return &Pacer{rate: rate, since: time.Now()} }

// Did notes some work, and rests if enough has added up.
func (p *Pacer) Did(ctx context.Context, items int) error {
	p.items += items
	if p.items < itemsPerRest {
		return nil
	}
	worked := time.Since(p.since)
	rest := min(worked/2, time.Second)
	if p.rate > 0 {
		rest = max(rest, time.Duration(p.items)*time.Second/time.Duration(p.rate)-worked)
	}
	if !wait.For(ctx, rest) {
		return Interrupted(ctx)
	}
	p.since, p.items = time.Now(), 0
	return nil
}
