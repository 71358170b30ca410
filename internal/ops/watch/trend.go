package watch

import (
	"slices"
	"time"
)

// The trends remember a little of the past from round to round. They do no I/O.

const (
	// window is the rounds over which a rate is taken: five minutes of the usual ones,
	// so that a collector that sends once a minute looks steady.
	window = 20
	// memoryWindows is how many earlier ones are remembered.
	memoryWindows = 12
)

// rate follows a counter of writes.
type rate struct {
	Count int64     `json:"count"`
	At    time.Time `json:"at"`
	// Steps is the writes and milliseconds of each round, for two windows from the first write.
	Steps [][2]int64 `json:"steps,omitempty"`
	// Peaks is the highest rate in each earlier window, and Taken counts the rounds that went into them.
	Peaks []float64 `json:"peaks,omitempty"`
	Taken int       `json:"taken,omitempty"`
	// Usual is the rate before a surge, while that lasts, and Surged when it began.
	Usual  float64   `json:"usual,omitempty"`
	Surged time.Time `json:"surged,omitzero"`
}

const (
	surgeStarts, surgeEnds = 1.5, 1.25
	// A surge of a handful of writes is chance, and one that lasts a day is the new normal.
	leastSurge   = 60
	longestSurge = 24 * time.Hour
)

// advance takes the counter's value, and returns the writes a second since the last one.
func (r *rate) advance(count int64, now time.Time) (perSecond float64) {
	if !r.At.IsZero() && now.After(r.At) {
		// A failover may roll the counter back.
		step := [2]int64{max(count-r.Count, 0), now.Sub(r.At).Milliseconds()}
		_, perSecond = sum([][2]int64{step})
		if step[0] > 0 || len(r.Steps) > 0 {
			r.Steps = last(append(r.Steps, step), 2*window)
		}
	}
	r.Count, r.At = count, now
	if len(r.Steps) == 2*window {
		r.judge()
	}
	return perSecond
}

// judge compares the latest window with the busiest before it, so that a job that
// runs every ten minutes is no surge.
func (r *rate) judge() {
	r.Taken++
	if r.Taken%window == 1 {
		r.Peaks = last(append(r.Peaks, 0), memoryWindows)
	}
	_, earlier := sum(r.Steps[:window])
	r.Peaks[len(r.Peaks)-1] = max(r.Peaks[len(r.Peaks)-1], earlier)
	writes, latest := sum(r.Steps[window:])
	if r.Usual > 0 {
		if latest < surgeEnds*r.Usual || r.At.Sub(r.Surged) > longestSurge {
			r.Usual, r.Surged = 0, time.Time{}
		}
	} else if peak := slices.Max(r.Peaks); writes >= leastSurge && latest >= surgeStarts*peak && peak > 0 {
		r.Usual, r.Surged = peak, r.At
	}
}

// present is the rate over the last minute or so, which a new surge fills.
func (r *rate) present() float64 {
	_, inWindow := sum(last(r.Steps, window))
	_, lately := sum(last(r.Steps, window/5))
	return max(inWindow, lately)
}

func sum(steps [][2]int64) (writes int64, perSecond float64) {
	var ms int64
	for _, step := range steps {
		writes, ms = writes+step[0], ms+step[1]
	}
	return writes, float64(writes) * 1000 / float64(max(ms, 1))
}

func last[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }

// growth follows a server's memory.
type growth struct {
	// Lows is the Unix millisecond at which each window began, and its least reading.
	// The least leaves out logs and buffers, which come and go.
	Lows  [][2]int64 `json:"lows"`
	Taken int        `json:"taken"`
}

// advance takes a reading, and returns the bytes gained a second. That is the lower
// median of the changes between whole windows, so one import is no trend.
func (g *growth) advance(used int64, now time.Time) (perSecond float64) {
	g.Taken++
	if g.Taken%window == 1 {
		g.Lows = last(append(g.Lows, [2]int64{now.UnixMilli(), used}), memoryWindows+1)
	}
	g.Lows[len(g.Lows)-1][1] = min(g.Lows[len(g.Lows)-1][1], used)
	var slopes []float64
	for i := 1; i < len(g.Lows)-1; i++ {
		slopes = append(slopes, float64(g.Lows[i][1]-g.Lows[i-1][1])*1000/float64(max(g.Lows[i][0]-g.Lows[i-1][0], 1)))
	}
	if len(slopes) < 2 {
		return 0
	}
	slices.Sort(slopes)
	return slopes[(len(slopes)-1)/2]
}

// chase follows a reader of something that grows.
type chase struct {
	// Goal is where the end was at Since.
	Goal  int64     `json:"goal"`
	Since time.Time `json:"since"`
	// Waited is how long it has been seen short of that, and Took the same for the goal before.
	Waited time.Duration `json:"waited,omitempty"`
	Took   time.Duration `json:"took,omitempty"`
}

// advance returns how far in time the reader is behind, at least.
func (c *chase) advance(done, end int64, now time.Time) time.Duration {
	switch {
	case done >= end || c.Since.IsZero() || c.Goal > end:
		*c = chase{Goal: end, Since: now}
	case done >= c.Goal:
		*c = chase{Goal: end, Since: now, Took: c.Waited}
	default:
		c.Waited = now.Sub(c.Since)
	}
	return max(c.Took, c.Waited)
}

// rhythm follows something that is expected to recur.
type rhythm struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Gaps is the last few intervals.
	Gaps []time.Duration `json:"gaps,omitempty"`
}

// advance takes the time of the last occurrence, and returns the usual interval if the
// next is overdue. A few trials in one sitting make no rhythm, and one that has been
// broken for a week is taken to have been given up.
func (r *rhythm) advance(latest, now time.Time) (usual time.Duration, overdue bool) {
	const settled, givenUp = time.Hour, 7 * 24 * time.Hour
	if r.First.IsZero() {
		r.First = latest
	} else if latest.After(r.Last) {
		r.Gaps = last(append(r.Gaps, latest.Sub(r.Last)), 5)
	}
	r.Last = latest
	if len(r.Gaps) < 2 || r.Last.Sub(r.First) < settled {
		return 0, false
	}
	usual = slices.Sorted(slices.Values(r.Gaps))[len(r.Gaps)/2]
	late := now.Sub(latest) - 3*usual
	return usual, late > 0 && late < givenUp
}

// streak follows a counter of things that should not happen.
type streak struct {
	// Count is its value, which last rose at Rose, and Before that before this streak.
	Count  int64     `json:"count"`
	Before int64     `json:"before,omitempty"`
	Rose   time.Time `json:"rose,omitzero"`
}

// advance returns how often it has happened since it last paused for quiet.
func (s *streak) advance(count int64, now time.Time, quiet time.Duration) int64 {
	if count > s.Count {
		s.Rose = now
	}
	s.Count = count
	if now.Sub(s.Rose) >= quiet || count < s.Before {
		s.Before = count
	}
	return s.Count - s.Before
}
