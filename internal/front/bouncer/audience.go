package bouncer

import (
	"encoding/binary"
	"math"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

// A poll carries no cursor, so the server keeps one. But nothing tells apart the bouncers that
// send the same token, address, User-Agent and query, and nothing acknowledges a reply. So a
// cursor is for an audience, and lags behind. Every reply is all the changes after some stamp,
// which is safe to repeat. This file only chooses that stamp.
//
// A bouncer that comes back from an absence shows as a poll off the audience's rhythm. Which
// of the later polls are its own cannot be known, so the cursor goes back for them all.
// Not every return shows, so there are also routine replays, which go by the time alone.

// Times are in milliseconds.
const (
	// repeatFor is how long a change is repeated.
	repeatFor = 150_000
	// longestStep is the most that one poll adds to an audience's clock. So the repeats go on
	// after an outage, and even a slow bouncer gets several.
	longestStep = 30_000
	// replayPause is the least time from one replay to the next. It bounds both what a bouncer
	// without a rhythm costs, and how long one that has come back goes without.
	replayPause = 5 * cycle
	// routinePeriod is the time from the start of one routine replay to that of the next. It is
	// no round number, so that they drift across the polls of a slow bouncer.
	routinePeriod = 286_400
	// routineLength is more than the ten seconds at which bouncers poll by default.
	routineLength = 15_000

	// few is how many older changes are worth adding to each poll, in case a bouncer missed them.
	few = 250
	// Over many changes are sent only twice to a bouncer that is alone, and to several for one cycle.
	many = 2_000
)

// audience is what is known of the bouncers that look alike.
type audience struct {
	// startups stops at two. The second may be a restart, or another bouncer.
	startups int64
	// born is the time of the first request. The cursor may have been lost just before.
	born int64
	// All of them have the changes up to base. Those that keep polling have them up to floor.
	base, floor int64
	// clock runs only while they poll, which they last did at polled.
	clock, polled int64
	// marks are the replies that are still being repeated, oldest first.
	marks []mark
	// last and previous are the stamps of the last two replies that were sent whole.
	last, previous int64
	// pausedUntil is, by clock, replayPause after the cursor last went back to base.
	pausedUntil int64
	rhythm      rhythm
}

// mark is the stamp of a reply, and its time.
type mark struct{ at, stamp int64 }

func (a *audience) isAlone() bool { return a.startups == 1 }

// start counts a bouncer that is about to get the whole ledger.
func (a *audience) start(stamp, now int64) {
	if a.startups == 0 {
		a.born, a.base, a.floor, a.last, a.previous = now, stamp, stamp, stamp, stamp
	}
	a.startups, a.base = min(a.startups+1, 2), min(a.base, stamp)
	a.rewind(stamp)
}

// assumeOthers makes a cursor that is missing that of several bouncers, which have nothing.
func (a *audience) assumeOthers(now int64) {
	if a.startups == 0 {
		a.born, a.startups = now, 2
	}
}

// poll notes one that is not a startup, and returns the stamp after which it gets every change.
// The audience is to be stored only once the reply has been sent whole.
func (a *audience) poll(l *banledger.Ledger, now int64) (after int64) {
	a.assumeOthers(now)
	a.clock, a.polled = a.clock+min(max(now-a.polled, 0), longestStep), max(a.polled, now)
	if !a.isAlone() {
		a.listen(l, now)
	}
	after = min(a.position(l), a.routineReplay(now))
	a.delivered(l.Stamp)
	return after
}

// routineReplay returns the stamp to which one goes back, if one is under way.
//
// To a server that never saw a lost cursor, the next startup looks like the first.
// So the first, second, fourth, eighth replay and so on rely on nothing that the cursor says.
func (a *audience) routineReplay(now int64) int64 {
	n, into, oldest := (now-a.born)/routinePeriod, (now-a.born)%routinePeriod, now-banledger.Retention
	switch {
	case n > 0 && n&(n-1) == 0 && into <= cycle+tolerance:
		return oldest
	case n > 0 && into < routineLength && !a.isAlone():
		return max(oldest, a.base)
	}
	return math.MaxInt64
}

// listen rewinds the cursor if a poll may be that of a bouncer that has been away.
func (a *audience) listen(l *banledger.Ledger, now int64) {
	beat, known := a.rhythm.take(now)
	if known && beat.wasSkipped(now) {
		a.rewind(beat.stamp)
	}
	if !known && a.clock >= a.pausedUntil {
		a.pausedUntil = a.clock + replayPause
		a.rewind(max(a.base, now-banledger.Retention))
	}
	// A new beat that comes too late for this replay stays unknown, and so begins the next.
	if known || a.sinceReplay() < cycle {
		a.rhythm.add(mark{now, l.Stamp})
	}
}

func (a *audience) sinceReplay() int64 { return a.clock - (a.pausedUntil - replayPause) }

// rewind makes the changes after a stamp new again.
func (a *audience) rewind(stamp int64) {
	a.floor = min(a.floor, stamp)
	for i := range a.marks {
		a.marks[i].stamp = min(a.marks[i].stamp, stamp)
	}
}

func (a *audience) position(l *banledger.Ledger) int64 {
	after, large := a.floor, l.Count(a.floor, many) > many
	if a.isAlone() {
		if large {
			return max(after, a.previous)
		}
		return after
	}
	for _, m := range a.marks {
		if large && a.clock-m.at > cycle+tolerance {
			after = max(after, m.stamp)
		}
	}
	return min(after, max(a.base, l.Newest(few)))
}

func (a *audience) delivered(stamp int64) {
	a.last, a.previous = stamp, a.last
	for len(a.marks) > 0 && a.clock-a.marks[0].at >= repeatFor {
		a.floor, a.marks = max(a.floor, a.marks[0].stamp), a.marks[1:]
	}
	switch last := len(a.marks) - 1; {
	case stamp <= a.floor, last >= 0 && stamp <= a.marks[last].stamp:
	case last >= 0 && a.marks[last].at/longestStep == a.clock/longestStep:
		a.marks[last] = mark{a.clock, stamp}
	default:
		a.marks = append(a.marks, mark{a.clock, stamp})
	}
}

const audienceVersion = 3

func (a *audience) numbers() []*int64 {
	return []*int64{&a.startups, &a.born, &a.base, &a.floor, &a.clock, &a.polled, &a.last, &a.previous, &a.pausedUntil}
}

func (a *audience) lists() []*[]mark { return []*[]mark{&a.marks, &a.rhythm.beats} }

func (a *audience) encode() string {
	buf := []byte{audienceVersion}
	for _, n := range a.numbers() {
		buf = binary.AppendVarint(buf, *n)
	}
	for _, marks := range a.lists() {
		buf = binary.AppendUvarint(buf, uint64(len(*marks)))
		var before mark
		for _, m := range *marks {
			buf, before = binary.AppendVarint(binary.AppendVarint(buf, m.at-before.at), m.stamp-before.stamp), m
		}
	}
	return string(wire.Seal(buf, 0))
}

// decodeAudience takes what it cannot read for an audience that has been sent nothing.
func decodeAudience(stored string) (a audience) {
	r, err := wire.Open([]byte(stored), audienceVersion)
	for _, n := range a.numbers() {
		*n = r.Varint()
	}
	for _, marks := range a.lists() {
		var m mark
		for range r.Count(len(stored)) {
			m = mark{m.at + r.Varint(), m.stamp + r.Varint()}
			*marks = append(*marks, m)
		}
	}
	if err != nil || r.Close() != nil {
		return audience{}
	}
	return a
}
