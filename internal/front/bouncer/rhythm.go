package bouncer

import "slices"

// Times are in milliseconds.
const (
	// A bouncer polls by a timer, so it comes at the same moments of each cycle, give or take
	// the tolerance. One whose period does not divide the cycle does so over several.
	cycle     = 60_000
	tolerance = 500
	// A beat is forgotten once it has been silent for beatLife, or to stay within mostBeats.
	beatLife  = 10 * cycle
	mostBeats = 400
)

// rhythm is the moments of the cycle at which an audience polls.
type rhythm struct {
	// beats has the last poll at each, in the order in which they were noted.
	beats []mark
}

// take removes and returns the beat that a poll falls on. Each serves one poll in a cycle,
// so a second bouncer shows even if it keeps step with the first.
func (r *rhythm) take(now int64) (beat mark, known bool) {
	r.age(now)
	for i, beat := range slices.Backward(r.beats) {
		if late := now - beat.at + tolerance; late >= cycle && late%cycle <= 2*tolerance {
			r.beats = slices.Delete(r.beats, i, i+1)
			return beat, true
		}
	}
	return mark{}, false
}

// age forgets old beats. A silence of them all counts for at most three cycles, or a bouncer that
// takes long over a replay would come back as a stranger, and be sent another.
func (r *rhythm) age(now int64) {
	if len(r.beats) == 0 {
		return
	}
	overlooked := max((now-r.beats[len(r.beats)-1].at)/cycle-2, 0) * cycle
	for i := range r.beats {
		r.beats[i].at += overlooked
	}
	r.beats = slices.DeleteFunc(r.beats, func(beat mark) bool { return now-beat.at > beatLife+tolerance })
}

func (r *rhythm) add(beat mark) {
	r.beats = append(r.beats[max(len(r.beats)+1-mostBeats, 0):], beat)
}

// wasSkipped reports whether a beat has been silent for a cycle or more.
func (m mark) wasSkipped(now int64) bool { return now-m.at > cycle+tolerance }
