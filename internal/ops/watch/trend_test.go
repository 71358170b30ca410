package watch

import (
	"testing"
	"time"
)

var epoch = time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)

func at(round int) time.Time { return epoch.Add(time.Duration(round) * DefaultEvery) }

func TestWhatIsASurge(t *testing.T) {
	stepAt100 := func(before, after int64) func(int) int64 {
		return func(round int) int64 {
			if round < 100 {
				return before
			}
			return after
		}
	}
	every := func(rounds int) func(int) int64 {
		return func(round int) int64 { return 1000 * int64(max(1-round%rounds, 0)) }
	}
	const day = int(24 * time.Hour / DefaultEvery)
	for name, c := range map[string]struct {
		writes func(round int) int64
		starts int
	}{
		"half as much again":       {stepAt100(100, 150), 1},
		"less than that":           {stepAt100(100, 145), 0},
		"the first writes":         {stepAt100(0, 1000), 0},
		"a handful":                {stepAt100(1, 2), 0},
		"a collector, each minute": {every(4), 0},
		"a job, each half hour":    {every(120), 0},
		"a tripling over each day": {func(round int) int64 { return int64(1000 + 2000*(round%day)/day) }, 0},
	} {
		var r rate
		var count int64
		starts := 0
		for round := range 2 * day {
			count += c.writes(round)
			r.advance(count, at(round))
			if r.Surged.Equal(at(round)) {
				starts++
			}
		}
		if starts != c.starts || r.Usual != 0 {
			t.Errorf("%s: %d surges, and after two days the usual rate is %g", name, starts, r.Usual)
		}
	}
}

func TestOneImportAndASawtoothAreNoGrowth(t *testing.T) {
	var g growth
	for round := range 300 {
		used := int64(1<<20 + round%7<<20)
		if round > 30 {
			used += 1 << 30
		}
		if perSecond := g.advance(used, at(round)); perSecond != 0 {
			t.Fatalf("at round %d it grows by %g", round, perSecond)
		}
	}
}

func TestReaderThatStaysBehindStaysLate(t *testing.T) {
	var c chase
	for round := range 100 {
		if lag := c.advance(int64(round-12), int64(round), at(round)); round > 12 && lag <= longestLag {
			t.Fatalf("at round %d it lags by %v", round, lag)
		}
	}
	c.advance(99, 100, at(100))
	if lag := c.advance(100, 101, at(101)); lag != 0 {
		t.Errorf("having caught up, it lags by %v", lag)
	}
}

func TestTrialsAreNoRhythm(t *testing.T) {
	var r rhythm
	for round := range 10 {
		r.advance(at(round), at(round))
	}
	if _, overdue := r.advance(at(9), at(5000)); overdue {
		t.Error("ten imports in three minutes were taken for a feed")
	}
}
