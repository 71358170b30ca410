package shard

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/uptime"
)

// What a sweep removes is gone for good, so it does not act on one reading of the clock. The
// marker has the last reading that was believed. One that does not follow from it is only noted,
// and is believed once a later sweep finds that the clock has gone on from there.
//
// That this machine's clock agrees with Redis's proves nothing, since they may be one clock.

// clockState is the marker's clock and doubted. The second is zero if there is no doubt.
type clockState struct{ believed, doubted uptime.Stamp }

// clockReading is a sweep's look at the clock.
type clockReading struct {
	uptime.Stamp
	// gap is how far from an earlier time it may be, where no uptime says how much time has passed.
	gap time.Duration
	// vouched is set if a user has asked for the sweep, on a machine whose clock agrees.
	vouched bool
}

func (r clockReading) follows(earlier uptime.Stamp) bool {
	if r.SameBoot(earlier) {
		return r.Jump(earlier).Abs() <= uptime.Tolerance
	}
	return max(r.Time-earlier.Time, earlier.Time-r.Time) <= r.gap.Microseconds()
}

// outlasts reports whether a doubted reading has served its probation.
func (r clockReading) outlasts(doubted uptime.Stamp) bool {
	if r.SameBoot(doubted) {
		return r.Uptime-doubted.Uptime >= uptime.Probation.Microseconds()
	}
	return r.Time-doubted.Time >= uptime.Probation.Microseconds()
}

// after returns the state that a reading leaves.
func (st clockState) after(r clockReading) clockState {
	// A user can vouch for a long pause, but not for a jump that the uptime shows.
	vouched := r.vouched && !r.SameBoot(st.believed) && r.follows(st.doubted)
	switch {
	case r.follows(st.believed), vouched:
		return clockState{believed: r.Stamp}
	case st.doubted.Time == 0 || r.Time < st.doubted.Time:
		return clockState{st.believed, r.Stamp}
	case !r.outlasts(st.doubted):
		return st
	case r.follows(st.doubted):
		return clockState{believed: r.Stamp}
	}
	// Both may be right, as when sweeps are rare. This one shows that the time of the other has come.
	return clockState{st.doubted, r.Stamp}
}

// readClock sets the times that a sweep goes by, and has the next step note the reading.
func (c *compactor) readClock(ctx context.Context, sw *sweep) error {
	if sw.timed {
		return nil // A second pass must not confirm the first one's reading.
	}
	fields, err := c.readMarker(ctx, "clock", "clock_boot", "doubted", "doubted_boot", "swept")
	if err != nil {
		return err
	}
	st := clockState{uptime.Parse(fields.int64(), fields.text()), uptime.Parse(fields.int64(), fields.text())}
	if st.believed.Time == 0 {
		st.believed = uptime.Stamp{Time: fields.int64()} // Format 1 has only the time of the last sweep.
	}
	r := clockReading{Stamp: c.clockStamp(), gap: 2*time.Duration(c.Rules().sweepInterval())*time.Microsecond + uptime.Probation}
	r.vouched = sw.asked && time.Since(time.UnixMicro(r.Time)).Abs() <= uptime.Tolerance
	st = st.after(r)
	if c.TrustClock {
		st = clockState{believed: r.Stamp}
	}
	believed := st.believed.Time
	sw.now, sw.latest, sw.Doubted = min(believed, r.Time), max(believed, r.Time), believed < r.Time
	sw.timed = true
	if sw.Doubted {
		c.Logger.Warn("the clock is far past the last sweep's, so what has aged since is kept until another sweep confirms it",
			"store", c.Store, "shard", c.index, "last", time.UnixMicro(believed).UTC(), "now", time.UnixMicro(r.Time).UTC())
	}
	c.lease.do("HSET", c.keys.marker(), "swept", r.Time,
		"clock", believed, "clock_boot", st.believed.Origin(), "doubted", st.doubted.Time, "doubted_boot", st.doubted.Origin())
	return nil
}

// clockStamp is the clock's present reading. A test's clock has nothing to do with the uptime.
func (c *Config) clockStamp() uptime.Stamp {
	if c.TrustClock {
		return uptime.Stamp{Time: c.Now()}
	}
	return uptime.Now(c.Now())
}
