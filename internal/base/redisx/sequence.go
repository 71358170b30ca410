package redisx

import (
	"sync"
	"sync/atomic"
	"time"
)

// Sequence makes a write safe to resend, and its loss visible.
//
// It numbers one writer's writes to one shard, which go one at a time. Redis keeps only
// each sequence's last number, which is enough to recognise any repeat. It also shows a
// loss: Redis's number falls behind one that it acknowledged.
//
// A Sequence belongs to whoever took it from its pool.
type Sequence struct {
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

// LossesNoticed counts the losses that any store has found in this process.
var LossesNoticed atomic.Int64

// Acknowledge notes that the write under way is stored. previous is the number that
// Redis had before it, and window how long Redis keeps one.
func (s *Sequence) Acknowledge(previous uint64, window time.Duration) (loss Loss, lost bool) {
	lost = s.remembered(window) && previous < s.acked
	if lost {
		loss = Loss{s.acked - previous, s.ackedAt}
	}
	s.acked, s.ackedAt = s.Sent, time.Now()
	return loss, lost
}

func (s *Sequence) remembered(window time.Duration) bool {
	return s.acked > 0 && time.Since(s.ackedAt) <= window/2
}

// SequencePool is a shard's idle sequences. The zero SequencePool is ready.
type SequencePool struct {
	mu   sync.Mutex
	idle []*Sequence
}

// Take returns a sequence, to be put back.
func (p *SequencePool) Take() *Sequence {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s
	}
	return &Sequence{ID: NewToken()}
}

// Put gives a sequence back.
func (p *SequencePool) Put(s *Sequence) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

// ToAudit returns copies of the idle sequences that Redis must still know, as many as
// one call may ask about.
func (p *SequencePool) ToAudit(window time.Duration) (audit []Sequence) {
	const most = 1000
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		if s.remembered(window) && len(audit) < most {
			audit = append(audit, *s)
		}
	}
	return audit
}

// Audit compares such a copy with Redis's number, and reports a loss once. A sequence
// that has been used since it was copied has seen for itself.
func (p *SequencePool) Audit(copied Sequence, stored uint64) (loss Loss, lost bool) {
	if stored >= copied.acked {
		return loss, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		if s.ID == copied.ID && s.acked == copied.acked {
			s.acked = stored
			return Loss{copied.acked - stored, copied.ackedAt}, true
		}
	}
	return loss, false
}
