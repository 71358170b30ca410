package bouncer

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const second, minute, hour = int64(1000), 60 * second, 60 * minute

// poller polls every period, and up to drift later, except from leaves until returns.
type poller struct{ next, period, drift, leaves, returns int64 }

const epoch, imported, back = 1 << 40, 20 * minute, 35 * minute

// importOf returns a ledger before and after it gets so many bans.
func importOf(bans int) (before, after *banledger.Ledger) {
	draft := banledger.NewDraft()
	for i := range bans {
		addr := netip.AddrFrom4([4]byte{11, 0, byte(i >> 8), byte(i)})
		draft.Add(ban.Entry{Key: ban.RangeKey(addr, addr), Note: &ban.Note{Action: ban.Ban, Source: "feed", Expires: ban.Never}})
	}
	before = new(banledger.Ledger).Revise(banledger.NewDraft(), banledger.Origin{}, epoch)
	return before, before.Revise(draft, banledger.Origin{}, epoch+imported)
}

// share has two pollers share a cursor until end. It returns how long after its return the second
// got the import, and how many replies held that.
func share(before, after *banledger.Ledger, one, other poller, end int64) (wait int64, large int) {
	var a audience
	a.start(before.Stamp, epoch)
	a.start(before.Stamp, epoch)
	random, caughtUp := rand.New(rand.NewPCG(1, 2)), end
	for min(one.next, other.next) < end {
		p := &one
		if other.next < p.next {
			p = &other
		}
		now, ledger := p.next, before
		p.next += p.period + random.Int64N(p.drift+1)
		if now >= p.leaves && now < p.returns {
			continue
		}
		if now >= imported {
			ledger = after
		}
		a = decodeAudience(a.encode())
		if ledger.Count(a.poll(ledger, epoch+now), 0) > 0 {
			large++
			if p == &other {
				caughtUp = min(caughtUp, now)
			}
		}
	}
	return caughtUp - other.returns, large
}

// away returns a poller that misses the import.
func away(phase, period, drift int64) poller { return poller{phase, period, drift, 10 * minute, back} }

func TestABouncerThatWasAwayCatchesUp(t *testing.T) {
	t.Parallel()
	const end = 50 * minute
	before, after := importOf(5000)
	steady := poller{period: 10 * second}
	for name, c := range map[string]struct {
		one, other poller
		// within bounds the wait after the return, and most the replies that hold the import.
		within int64
		most   int
	}{
		"on a beat of its own":       {steady, away(3*second, 10*second, 0), 10 * second, 45},
		"in step with the other":     {steady, away(0, 10*second, 0), 20 * second, 45},
		"slower than the other":      {steady, away(3*second, 5*minute, 0), 5 * minute, 30},
		"with a timer that drifts":   {poller{period: 10 * second, drift: 40}, away(3*second, 10*second, 40), 20 * second, 45},
		"after a short absence":      {steady, poller{3 * second, 10 * second, 0, 19 * minute, 23 * minute}, 10 * second, 55},
		"as the other leaves":        {poller{0, 10 * second, 0, back, end}, away(3*second, 10*second, 0), 10 * second, 30},
		"where neither has a rhythm": {poller{period: second, drift: 18 * second}, away(0, second, 18*second), 6 * minute, 120},
	} {
		if wait, large := share(before, after, c.one, c.other, end); wait > c.within || large > c.most {
			t.Errorf("%s: it waited %d ms, and the import was sent %d times; want at most %d and %d", name, wait, large, c.within, c.most)
		}
	}
}

func TestATakeoverThatDoesNotShowWaitsForARoutineReplay(t *testing.T) {
	t.Parallel()
	const end = back + hour
	before, after := importOf(20_000)
	wait, large := share(before, after, poller{0, 10 * second, 0, back, end}, away(0, 10*second, 0), end)
	if wait > 5*minute || large > 45 {
		t.Errorf("it waited %d ms, and the import was sent %d times; want at most five minutes and 45", wait, large)
	}
}

func TestRoutineReplaysReachABouncerWheneverItPolls(t *testing.T) {
	t.Parallel()
	random, shared := rand.New(rand.NewPCG(1, 2)), audience{startups: 2, born: epoch, base: epoch}
	for period, limit := range map[int64]int64{second: 5 * minute, 10 * second: 5 * minute, 30 * second: 25 * minute, minute: 25 * minute} {
		for range 2000 {
			returned := epoch + random.Int64N(100*hour)
			for now := returned; shared.routineReplay(now) > epoch; now += period {
				if now-returned >= limit {
					t.Fatalf("one that polls every %d ms from %d on gets no replay in %d ms", period, returned, limit)
				}
			}
		}
	}
}

func TestABouncerThatIsAloneGetsEverFewerReplays(t *testing.T) {
	t.Parallel()
	alone, replays := audience{startups: 1, born: epoch, base: epoch}, 0
	for now := int64(epoch); now < epoch+7*24*hour; now += minute {
		if alone.routineReplay(now) < now {
			replays++
		}
	}
	if replays != 12 {
		t.Errorf("it gets %d replays in its first week, want 12", replays)
	}
}
