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
	a.start(before.Stamp)
	a.start(before.Stamp)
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
		"on a beat of its own":       {steady, away(3*second, 10*second, 0), 10 * second, 25},
		"in step with the other":     {steady, away(0, 10*second, 0), 20 * second, 25},
		"slower than the other":      {steady, away(3*second, 5*minute, 0), 5 * minute, 25},
		"with a timer that drifts":   {poller{period: 10 * second, drift: 40}, away(3*second, 10*second, 40), 20 * second, 25},
		"after a short absence":      {steady, poller{3 * second, 10 * second, 0, 19 * minute, 23 * minute}, 10 * second, 40},
		"as the other leaves":        {poller{0, 10 * second, 0, back, end}, away(3*second, 10*second, 0), 10 * second, 20},
		"where neither has a rhythm": {poller{period: second, drift: 18 * second}, away(0, second, 18*second), 6 * minute, 100},
	} {
		if wait, large := share(before, after, c.one, c.other, end); wait > c.within || large > c.most {
			t.Errorf("%s: it waited %d ms, and the import was sent %d times; want at most %d and %d", name, wait, large, c.within, c.most)
		}
	}
}

func TestATakeoverThatDoesNotShowWaitsAtMostAnHour(t *testing.T) {
	t.Parallel()
	const end = back + 2*hour
	before, after := importOf(20_000)
	wait, large := share(before, after, poller{0, 30 * second, 0, back, end}, away(0, 30*second, 0), end)
	if wait > hour || large > 15 {
		t.Errorf("it waited %d ms, and the import was sent %d times; want at most an hour and 15", wait, large)
	}
}

// Whatever the others' polls have made of the cursor, a routine replay takes it back to the first startup.
func TestASlowBouncerCannotMissEveryRoutineReplay(t *testing.T) {
	t.Parallel()
	_, ledger := importOf(many + 1)
	isReplayed := func(now int64) bool {
		a := audience{startups: 2, base: epoch, floor: ledger.Stamp, pausedUntil: replayPause}
		return a.poll(ledger, epoch+now) == epoch
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int64{1, 2, 4, 8, 16, 32} {
		for range 10 {
			returned := random.Int64N(200 * hour)
			for now := returned; !isReplayed(now); now += n * minute {
				if now-returned > n*hour {
					t.Fatalf("one that polls every %d minutes from %d ms on gets no replay in as many hours", n, returned)
				}
			}
		}
	}
	const minutes = 128 * 60
	replayed := 0
	for i := range int64(minutes) {
		if isRoutineReplay(i*minute + 30*second) {
			replayed++
		}
	}
	if replayed > minutes/15 {
		t.Errorf("%d of %d minutes are in a replay; want at most a fifteenth", replayed, minutes)
	}
}
