package peer

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/uptime"
)

// maxBoots is how many boots the board of clocks holds before it starts afresh.
const maxBoots = 100

// steadyClock is Redis's clock, less a jump ahead that has not yet lasted. Each machine leaves
// a note of how that clock stands to its uptime, so a new process there knows of a jump too.
type steadyClock struct {
	board Board
	last  atomic.Pointer[steadyReading]

	mu sync.Mutex
	// noted is what the board has for this boot, as far as this process knows.
	known, noted clockNote
	crowded      bool
}

type steadyReading struct {
	time  int64
	local time.Time
}

// clockNote has the last reading that was believed, and the first since a jump, if there was one.
type clockNote struct {
	Believed uptime.Stamp `json:"believed"`
	Doubted  uptime.Stamp `json:"doubted,omitzero"`
}

func (n clockNote) after(now uptime.Stamp) clockNote {
	switch {
	case !now.SameBoot(n.Believed), now.Jump(n.Believed) <= uptime.Tolerance:
		return clockNote{Believed: now}
	case !now.SameBoot(n.Doubted), now.Jump(n.Doubted).Abs() > uptime.Tolerance:
		return clockNote{n.Believed, now}
	case now.Uptime-n.Doubted.Uptime < uptime.Probation.Microseconds():
		return n
	}
	return clockNote{Believed: now}
}

// SteadyNow is the time by which entries expire, in Unix microseconds. It is that of Clock,
// but with Config.Steady it follows a jump ahead only after [uptime.Probation].
func (p *Peer) SteadyNow() int64 {
	if p.steady != nil {
		if last := p.steady.last.Load(); last != nil {
			return last.time + time.Since(last.local).Microseconds()
		}
	}
	return p.Clock.Now()
}

// judgeClock takes in a new reading of Clock.
func (p *Peer) judgeClock(ctx context.Context) {
	c := p.steady
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last.Load() == nil {
		notes, _ := c.board.Read(ctx) // Without a note, the clock is believed.
		_ = json.Unmarshal([]byte(notes[uptime.Now(0).Boot]), &c.noted)
		c.known, c.crowded = c.noted, len(notes) >= maxBoots
	}
	now, local := uptime.Now(p.Clock.Now()), time.Now()
	before := c.known
	c.known = before.after(now)
	jump := now.Jump(c.known.Believed)
	c.last.Store(&steadyReading{now.Time - jump.Microseconds(), local})
	if jump > 0 && c.known.Doubted != before.Doubted {
		p.Logger.Warn("Redis's clock has jumped ahead; nothing expires by its new time until that has lasted", "by", jump.Round(time.Second), "for", uptime.Probation)
	}
	if c.noted != (clockNote{}) {
		c.note(ctx)
	}
}

// NoteClock lets later processes on this machine see a jump of the clock. It costs nothing
// if the note is up to date. Failing to leave one fails nothing else.
func (p *Peer) NoteClock(ctx context.Context) {
	if c := p.steady; c != nil && c.last.Load() != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.note(ctx)
	}
}

func (c *steadyClock) note(ctx context.Context) {
	believed := c.known.Believed
	current := believed.SameBoot(c.noted.Believed) && believed.Jump(c.noted.Believed).Abs() < uptime.Tolerance/4 && c.known.Doubted == c.noted.Doubted
	if current || !believed.Shared() {
		return
	}
	ctx, cancel := Hurry(ctx)
	defer cancel()
	if c.crowded {
		c.crowded = c.board.client.Redis.Unlink(ctx, c.board.key).Err() != nil
	}
	text, _ := json.Marshal(c.known) // It has only numbers and strings.
	_ = c.board.Set(ctx, believed.Boot, string(text))
	c.noted = c.known
}
