package banindex

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"
)

func TestAddressesMatchAMapWithAnyLanes(t *testing.T) {
	r, lanes := rand.New(rand.NewPCG(1, 0)), map[uint8]bool{}
	for _, c := range []struct{ count, numbers uint32 }{{0, 1}, {1, 1}, {300, 2}, {300, math.MaxUint32 - 7}, {5000, 300}, {30_000, 1}} {
		want := map[uint32]uint32{}
		var all []address
		for len(all) < int(c.count) {
			near := r.Uint32N(c.count)
			if addr := []uint32{near, ^near, r.Uint32()}[r.IntN(3)]; want[addr] == 0 {
				want[addr] = 7 + r.Uint32N(c.numbers)
				all = append(all, address{addr, want[addr]})
			}
		}
		table := newAddresses(append(all, address{addr: 1 << 31}))
		lanes[table.lanes] = true
		if !maps.Equal(maps.Collect(table.all), want) {
			t.Fatalf("%+v: the table lists other addresses than it was given", c)
		}
		expect := func(addr uint32) {
			if got := table.find(addr); got != want[addr] {
				t.Fatalf("%+v: %v has terms %d, want %d", c, ipv4(addr), got, want[addr])
			}
		}
		for addr := range want {
			// Beside each are those that differ in one bit of the tag, and one that looks like an empty lane.
			bucket, tag := table.place(addr)
			expect(addr)
			expect(table.addressAt(bucket, tag^1<<(addr%uint32(table.tagBits))))
			expect(table.addressAt(bucket, 0))
		}
		expect(1 << 31)
	}
	if len(lanes) != 3 {
		t.Errorf("the tables had only these lanes: %v", lanes)
	}
}

// Only a list this long has the narrowest lanes.
func TestALongListOfAddressesTakesThreeBytesEach(t *testing.T) {
	all := make([]address, 800_000)
	for i := range all {
		all[i] = address{uint32(2 * i), 1}
	}
	table, size := newAddresses(all), 0
	for level := table; level != nil; level = level.overflow {
		size += 16 * len(level.buckets)
	}
	if size > 3*len(all) {
		t.Errorf("%d addresses take %d bytes", len(all), size)
	}
	for addr := uint32(0); addr < uint32(2*len(all)); addr += 15 {
		if table.find(addr) != 1-addr%2 {
			t.Fatalf("%v has terms %d", ipv4(addr), table.find(addr))
		}
	}
}
