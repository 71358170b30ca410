package bouncer

import (
	"encoding/binary"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

// A poll carries no cursor, so the server keeps one. But nothing tells apart the bouncers that
// send the same token, address, User-Agent and query, and nothing acknowledges a reply. So a
// cursor is for an audience, and lags behind. Every reply is all the changes after some stamp,
// which is safe to repeat. This file only chooses that stamp.

// Times are in milliseconds.
const (
	// repeatFor is how long a change is repeated. It is longer than the server keeps an idle
	// connection, so a bouncer that has stayed away for longer comes back on a new one.
	repeatFor = 150_000
	// longestStep is the most that one poll adds to an audience's clock. So the repeats go on
	// after an outage, and even a slow bouncer gets several.
	longestStep = 30_000
	hour        = 3_600_000

	// few is how many older changes are worth adding to each poll, in case a bouncer missed them.
	few = 250
	// Over manyForOne changes are sent only twice to a bouncer that is alone, and over
	// manyForSeveral only twice on one connection.
	manyForOne, manyForSeveral = 2_000, 50_000
	// mostBouncers is where the count stops.
	mostBouncers = 16
)

// audience is what is known of the bouncers that look alike.
type audience struct {
	// bouncers is how many there may be. Each began with a startup, as does a restart.
	bouncers int64
	// All of them have the changes up to base. Those that keep polling have them up to floor.
	base, floor int64
	// clock runs only while they poll, which they last did at polled.
	clock, polled int64
	// marks are the replies that are still being repeated, oldest first.
	marks []mark
	sent  deliveries
	// keptAliveUntil is, by clock, until when a new connection counts as a bouncer's return.
	keptAliveUntil int64
	// returns counts those in the hour that began at returnsSince.
	returns, returnsSince int64
}

type mark struct{ clock, stamp int64 }

// deliveries is the stamps of the last two replies that were sent whole.
type deliveries struct{ last, previous int64 }

func (d *deliveries) add(stamp int64) { d.last, d.previous = stamp, d.last }

// Connection is what has been sent on one connection. It is safe for concurrent use.
type Connection struct {
	mu       sync.Mutex
	audience string
	sent     deliveries
}

func (c *Connection) sentTo(audience string) deliveries {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.audience != audience {
		return deliveries{}
	}
	return c.sent
}

func (c *Connection) add(audience string, stamp int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.audience != audience {
		c.audience, c.sent = audience, deliveries{}
	}
	c.sent.add(stamp)
}

// poll is one request that is not a startup.
type poll struct {
	now int64
	// connection is what has been sent on its connection. It is zero for a new one.
	connection deliveries
	// chance is random, from 0 to 1.
	chance float64
}

// start counts a bouncer that is about to get the whole ledger.
func (a *audience) start(stamp int64) {
	if a.bouncers == 0 {
		a.base, a.floor, a.sent = stamp, stamp, deliveries{stamp, stamp}
	}
	a.bouncers, a.base, a.floor = min(a.bouncers+1, mostBouncers), min(a.base, stamp), min(a.floor, stamp)
}

// isReturn reports whether a poll may be that of a bouncer that was away, or lost a reply.
func (a *audience) isReturn(p poll) bool {
	affordable := a.returns < 4*a.bouncers || p.now-a.returnsSince >= hour
	return p.connection.last == 0 && a.clock < a.keptAliveUntil && affordable
}

// after returns the stamp after which a poll gets every change.
func (a *audience) after(l *banledger.Ledger, p poll) int64 {
	exceeds := func(after int64, limit int) bool { return l.Count(after, limit) > limit }
	switch {
	case a.bouncers == 1 && !a.isReturn(p) && exceeds(a.floor, manyForOne):
		return max(a.floor, a.sent.previous)
	case a.bouncers == 1:
		return a.floor
	case a.isReturn(p):
		return a.base
	case exceeds(a.floor, manyForSeveral):
		return max(a.floor, p.connection.previous)
	// The longer the backlog, the more rarely it is sent, so it costs few changes a poll on average.
	case !exceeds(a.base, int(few/max(p.chance, 1e-6))):
		return a.base
	}
	return min(a.floor, max(a.base, l.Newest(few)))
}

// delivered notes that the reply to a poll was sent whole.
func (a *audience) delivered(stamp int64, p poll) {
	if a.bouncers == 0 {
		a.bouncers = 2 // Their startups were not seen, so they cannot be counted.
	}
	if a.isReturn(p) {
		if p.now-a.returnsSince >= hour {
			a.returns, a.returnsSince = 0, p.now
		}
		a.returns++
	}
	a.clock, a.polled = a.clock+min(max(p.now-a.polled, 0), longestStep), p.now
	if p.connection.last != 0 {
		a.keptAliveUntil = a.clock + repeatFor
	}
	a.sent.add(stamp)
	for len(a.marks) > 0 && a.clock-a.marks[0].clock >= repeatFor {
		a.floor, a.marks = max(a.floor, a.marks[0].stamp), a.marks[1:]
	}
	switch last := len(a.marks) - 1; {
	case stamp <= a.floor, last >= 0 && stamp <= a.marks[last].stamp:
	case last >= 0 && a.marks[last].clock/longestStep == a.clock/longestStep:
		a.marks[last] = mark{a.clock, stamp}
	default:
		a.marks = append(a.marks, mark{a.clock, stamp})
	}
}

const audienceVersion = 1

func (a *audience) numbers() []*int64 {
	return []*int64{&a.bouncers, &a.base, &a.floor, &a.clock, &a.polled, &a.sent.last, &a.sent.previous, &a.keptAliveUntil, &a.returns, &a.returnsSince}
}

func (a *audience) encode() string {
	buf := []byte{audienceVersion}
	for _, n := range a.numbers() {
		buf = binary.AppendVarint(buf, *n)
	}
	for _, m := range a.marks {
		buf = binary.AppendVarint(binary.AppendVarint(buf, m.clock), m.stamp)
	}
	return string(wire.Seal(buf, 0))
}

// decodeAudience takes what it cannot read for an audience that has been sent nothing.
func decodeAudience(stored string) (a audience) {
	r, err := wire.Open([]byte(stored), audienceVersion)
	for _, n := range a.numbers() {
		*n = r.Varint()
	}
	for len(r.Rest()) > 0 {
		a.marks = append(a.marks, mark{r.Varint(), r.Varint()})
	}
	if err != nil || r.Err() != nil {
		return audience{}
	}
	return a
}
