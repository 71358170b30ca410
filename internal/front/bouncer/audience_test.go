package bouncer

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestReplaysReachABouncerWheneverItPolls(t *testing.T) {
	t.Parallel()
	within := map[time.Duration]time.Duration{time.Second: 5 * time.Minute, 10 * time.Second: 5 * time.Minute, 15 * time.Second: 5 * time.Minute}
	for period := 20 * time.Second; period <= time.Minute; period += 5 * time.Second {
		within[period] = 25 * time.Minute
	}
	random := rand.New(rand.NewPCG(1, 2))
	for period, limit := range within {
		for range 2000 {
			a, returned := audience{traits: [12]byte{byte(random.Uint32())}}, random.Int64N(1<<41)
			for waited := time.Duration(0); !a.isInReplay(returned + waited.Milliseconds()); waited += period {
				if waited >= limit {
					t.Fatalf("one that polls every %v from %d ms on gets no replay in %v", period, returned, limit)
				}
			}
		}
	}
}

func TestReplaysAreRareAndSpreadOverTheAudiences(t *testing.T) {
	t.Parallel()
	const audiences = 256
	for now := int64(0); now < replayPeriod; now += 1000 {
		replayed := 0
		for i := range audiences {
			if (audience{traits: [12]byte{byte(i)}}).isInReplay(now) {
				replayed++
			}
		}
		if replayed > audiences/15 {
			t.Fatalf("at %d ms, %d of %d audiences are in a replay; want at most a fifteenth", now, replayed, audiences)
		}
	}
}

func TestACursorRepeatsAChangeForAMinuteAndInThreePolls(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		// Each poll finds a change, whose stamp is the poll's number.
		var c cursor
		times, longest := []int64{1 << 40}, 1+random.Int64N(200_000)
		for poll := int64(1); poll < 50; poll++ {
			now := times[poll-1] + random.Int64N(longest)
			times = append(times, now)
			c = decodeCursor(c.advanced(poll, now).encode())
			if passed := c.stamps[0]; passed > 0 && (now-times[passed] < time.Minute.Milliseconds() || poll-passed < 2) {
				t.Fatalf("change %d is no longer sent after the polls at %v", passed, times[1:])
			}
		}
	}
}
