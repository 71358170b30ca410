// Package lane makes a write safe to resend, and its loss visible.
//
// A lane carries one write at a time to one shard, and numbers them. Redis keeps
// only each lane's last number, which is enough to recognise any repeat. It also
// shows a loss: Redis's number falls behind one that it acknowledged.
package lane

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Lane belongs to whoever took it from its Pool.
type Lane struct {
	ID string
	// Sent is the number of the write under way.
	Sent uint64

	acked   uint64
	ackedAt time.Time
}

// Loss is acknowledged writes that Redis no longer has.
type Loss struct {
	Writes uint64
	// Newest is when the last of them was acknowledged.
	Newest time.Time
}

// LossMessage is what to log about a Loss.
const LossMessage = "Redis lost writes that it had acknowledged, in a failover or restart; " +
	"send them again, and raise the ack level to prevent it"

// Noticed counts the losses that any store has found in this process.
var Noticed atomic.Int64

// Acknowledge notes that the write under way is stored. previous is the number that
// Redis had before it, and window how long Redis keeps one.
func (l *Lane) Acknowledge(previous uint64, window time.Duration) (loss Loss, lost bool) {
	lost = l.remembered(window) && previous < l.acked
	if lost {
		loss = Loss{l.acked - previous, l.ackedAt}
	}
	l.acked, l.ackedAt = l.Sent, time.Now()
	return loss, lost
}

func (l *Lane) remembered(window time.Duration) bool {
	return l.acked > 0 && time.Since(l.ackedAt) <= window/2
}

// Pool is a shard's idle lanes. The zero Pool is ready.
type Pool struct {
	mu   sync.Mutex
	idle []*Lane
}

// Take returns a lane, to be put back.
func (p *Pool) Take() *Lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		l := p.idle[last]
		p.idle = p.idle[:last]
		return l
	}
	return &Lane{ID: redisx.NewToken()}
}

// Put gives a lane back.
func (p *Pool) Put(l *Lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, l)
}

// ToAudit returns copies of the idle lanes that Redis must still know, as many as
// one call may ask about.
func (p *Pool) ToAudit(window time.Duration) (audit []Lane) {
	const most = 1000
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.idle {
		if l.remembered(window) && len(audit) < most {
			audit = append(audit, *l)
		}
	}
	return audit
}

// Audit compares such a copy with Redis's number, and reports a loss once. A lane
// that has been used since it was copied has seen for itself.
func (p *Pool) Audit(copied Lane, stored uint64) (loss Loss, lost bool) {
	if stored >= copied.acked {
		return loss, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.idle {
		if l.ID == copied.ID && l.acked == copied.acked {
			l.acked = stored
			return Loss{copied.acked - stored, copied.ackedAt}, true
		}
	}
	return loss, false
}
