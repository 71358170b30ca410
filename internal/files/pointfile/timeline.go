package pointfile

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/timetext"
)

// timeline follows the times of one entity's rows.
type timeline struct {
	started bool
	last    time.Time
	// step is the last move that was not zero; it is negative in a file that
	// starts with its newest row.
	step     time.Duration
	unsorted bool
}

func (l *timeline) advance(t time.Time) {
	if step := t.Sub(l.last); l.started && step != 0 {
		l.unsorted = l.unsorted || l.turnsBack(t)
		l.step = step
	}
	l.started, l.last = true, t
}

func (l *timeline) turnsBack(t time.Time) bool {
	return l.step > 0 && t.Before(l.last) || l.step < 0 && t.After(l.last)
}

// goesOn reports whether t is a further step in the direction of the rows so far.
func (l *timeline) goesOn(t time.Time) bool {
	return l.step != 0 && !t.Equal(l.last) && !l.turnsBack(t)
}

var errRepeatedHour = errors.New("the clocks show that time twice, and the order of the rows does not tell which is meant; add its offset, or pass a --tz with no summer time")

// place picks between the two instants of a local time that the clocks repeat:
// the nearer one that keeps the rows in order.
func (l *timeline) place(r timetext.Reading) (time.Time, error) {
	near, far := r.Time, r.Time.Add(r.Repeat)
	backward := l.step < 0 || l.step == 0 && l.last.After(far)
	if backward {
		near, far = far, near
	}
	passed := func(t time.Time) bool { return t.Before(l.last) != backward && !t.Equal(l.last) }
	// The same time twice is a tie, unless rows come so seldom that it is the next one.
	due := near.Equal(l.last) && l.step.Abs() >= r.Repeat
	switch {
	case !l.started || l.unsorted || passed(far):
		return time.Time{}, errRepeatedHour
	case passed(near) || due:
		return far, nil
	}
	return near, nil
}
