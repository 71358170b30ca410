package ban

import (
	"math/rand/v2"
	"net/netip"
	"testing"
)

func TestFlattenGivesEachAddressItsLongestTermOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{255, 255, 255, byte(224 + n)}) }
	key := func() Key {
		first := random.IntN(32)
		return RangeKey(address(first), address(min(first+random.IntN(3)*random.IntN(8), 31)))
	}
	for range 300 {
		bans, allowed := make([]Span, random.IntN(10)), key()
		for i := range bans {
			bans[i] = Span{key(), 1 + random.Int64N(3)}
		}
		flat := Flatten(bans, []Key{allowed})
		for n := range 32 {
			var got, want int64
			one, pieces := RangeKey(address(n), address(n)), 0
			for _, b := range bans {
				if b.Key.Covers(one) && !allowed.Covers(one) {
					want = max(want, b.Until)
				}
			}
			for _, b := range flat {
				if _, aligned := b.Key.Range().Prefix(); aligned && b.Key.Covers(one) {
					got, pieces = b.Until, pieces+1
				}
			}
			if got != want || pieces > 1 {
				t.Fatalf("%s has the term %d in %d pieces, want %d", address(n), got, pieces, want)
			}
		}
	}
}
