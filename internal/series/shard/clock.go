package shard

import (
	"context"
	"time"
)

// What a sweep removes is gone for good, so it does not act on one reading of the clock. The
// marker has the last reading that was believed. One that is far from it is only noted, and is
// believed once a later sweep finds that the clock has gone on from there.

const (
	// Where this machine's clock agrees with Redis's, a daily sweep need not be confirmed.
	longestAgreedGap = 25 * time.Hour
	// Two clocks agree if they are this near.
	clockTolerance = time.Minute
	// A clock that has jumped must keep to its new time for this long.
	jumpLasts = 10 * time.Minute
)

var processBegan = time.Now()

// steadyTime is this machine's time, less any jump since the process began. Redis often
// runs on the same machine, and a jump that both see is still only one reading.
func steadyTime() time.Time { return processBegan.Round(0).Add(time.Since(processBegan)) }

// clockState is the marker's clock and doubted. The second is zero if there is no doubt.
type clockState struct{ believed, doubted int64 }

// clockReading is a sweep's look at the clock, in microseconds.
type clockReading struct {
	time int64
	// gap is how far from a believed time it may be, and lasts how long it must be after a doubted one.
	gap, lasts int64
}

// after returns the state that a reading leaves.
func (st clockState) after(r clockReading) clockState {
	near := func(t int64) bool { return max(r.time-t, t-r.time) <= r.gap }
	switch {
	case near(st.believed):
		return clockState{believed: r.time}
	case st.doubted == 0 || r.time < st.doubted:
		return clockState{st.believed, r.time}
	case r.time-st.doubted < r.lasts:
		return st
	case near(st.doubted):
		return clockState{believed: r.time}
	}
	// Both may be right, as when sweeps are rare. This one shows that the time of the other has come.
	return clockState{st.doubted, r.time}
}

// readClock sets the times that a sweep goes by, and has the next step note the reading.
func (c *compactor) readClock(ctx context.Context, sw *sweep) error {
	if sw.timed {
		return nil // A second pass must not confirm the first one's reading.
	}
	fields, err := c.readMarker(ctx, "clock", "doubted", "swept")
	if err != nil {
		return err
	}
	st := clockState{fields.int64(), fields.int64()}
	if st.believed == 0 {
		st.believed = fields.int64() // Before the first sweep, it is when the shard was made.
	}
	r := clockReading{time: c.Now(), gap: 2*c.Rules().sweepInterval() + jumpLasts.Microseconds(), lasts: jumpLasts.Microseconds()}
	if steadyTime().Sub(time.UnixMicro(r.time)).Abs() <= clockTolerance {
		r.gap = longestAgreedGap.Microseconds()
		if sw.asked {
			r.lasts = 0
		}
	}
	st = st.after(r)
	if c.TrustClock {
		st = clockState{believed: r.time}
	}
	sw.now, sw.latest, sw.Doubted = min(st.believed, r.time), max(st.believed, r.time), st.believed < r.time
	sw.timed = true
	if sw.Doubted {
		c.Logger.Warn("the clock is far past the last sweep's, so what has aged since is kept until another sweep confirms it",
			"store", c.Store, "shard", c.index, "last", time.UnixMicro(st.believed).UTC(), "now", time.UnixMicro(r.time).UTC())
	}
	c.lease.do("HSET", c.keys.marker(), "swept", r.time, "clock", st.believed, "doubted", st.doubted)
	return nil
}
