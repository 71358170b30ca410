package bouncer

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
)

const second, minute = int64(1000), int64(60_000)

// poller polls every period, and up to drift later, except from leaves until returns.
type poller struct{ next, period, drift, leaves, returns int64 }

// A list gets 5,000 bans in the 20th minute, which the last poller is away for.
func TestABouncerThatWasAwayCatchesUp(t *testing.T) {
	t.Parallel()
	const epoch, imported, back, end = 1 << 40, 20 * minute, 35 * minute, 50 * minute
	draft := banledger.NewDraft()
	for i := range 5000 {
		addr := netip.AddrFrom4([4]byte{11, 0, byte(i >> 8), byte(i)})
		draft.Add(ban.Entry{Key: ban.RangeKey(addr, addr), Note: &ban.Note{Action: ban.Ban, Source: "feed", Expires: ban.Never}})
	}
	before := new(banledger.Ledger).Revise(banledger.NewDraft(), banledger.Origin{}, epoch)
	after := before.Revise(draft, banledger.Origin{}, epoch+imported)

	steady := poller{period: 10 * second}
	away := func(phase, period, drift int64) poller { return poller{phase, period, drift, 10 * minute, back} }
	for name, c := range map[string]struct {
		pollers []poller
		// within bounds the wait after the return, and most the replies that hold the import.
		within int64
		most   int
	}{
		"on a beat of its own":       {[]poller{steady, away(3*second, 10*second, 0)}, 10 * second, 25},
		"in step with the other":     {[]poller{steady, away(0, 10*second, 0)}, 20 * second, 25},
		"slower than the other":      {[]poller{steady, away(3*second, 5*minute, 0)}, 5 * minute, 25},
		"with a timer that drifts":   {[]poller{{period: 10 * second, drift: 40}, away(3*second, 10*second, 40)}, 20 * second, 25},
		"after a short absence":      {[]poller{steady, {3 * second, 10 * second, 0, 19 * minute, 23 * minute}}, 10 * second, 40},
		"as the other leaves":        {[]poller{{0, 10 * second, 0, back, end}, away(3*second, 10*second, 0)}, 10 * second, 20},
		"where neither has a rhythm": {[]poller{{period: second, drift: 18 * second}, away(0, second, 18*second)}, 6 * minute, 100},
	} {
		var a audience
		for range c.pollers {
			a.start(before.Stamp)
		}
		random, last := rand.New(rand.NewPCG(1, 2)), &c.pollers[len(c.pollers)-1]
		caughtUp, large := end, 0
		for {
			p := &c.pollers[0]
			if last.next < p.next {
				p = last
			}
			now, ledger := p.next, before
			if now >= end {
				break
			}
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
				if p == last {
					caughtUp = min(caughtUp, now)
				}
			}
		}
		if wait := caughtUp - last.returns; wait > c.within || large > c.most {
			t.Errorf("%s: it waited %d ms, and the import was sent %d times; want at most %d and %d", name, wait, large, c.within, c.most)
		}
	}
}
