package wait

import "time"

// origin is when this process started, so the beats of different processes are spread out.
var origin = time.Now()

// NextBeat returns the first time after t that is a whole number of periods from the
// process's start. Waking an idle process costs more than most periodic work does, so
// work that waits for a beat shares one waking with all the rest.
func NextBeat(t time.Time, period time.Duration) time.Time {
	return origin.Add(t.Sub(origin).Truncate(period) + period)
}

// UntilBeat returns how long it is until the next beat of a period.
func UntilBeat(period time.Duration) time.Duration { return time.Until(NextBeat(time.Now(), period)) }
