package banindex

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Each update hands a ban over between an address and a range around it, so a
// reader that saw half of one would let the address in.
func TestReadersSeeWholeUpdates(t *testing.T) {
	addresses := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}
	m := model{keyOf(t, ban.User, "7"): forever}
	var turns [2][]banpage.KeyVerdict
	for _, addr := range addresses {
		own, around := ban.RangeKey(addr, addr), ban.PrefixKey(netip.PrefixFrom(addr, 24))
		m[own] = forever
		turns[0] = append(turns[0], banpage.KeyVerdict{Key: own}, banpage.KeyVerdict{Key: around, Verdict: forever})
		turns[1] = append(turns[1], banpage.KeyVerdict{Key: around}, banpage.KeyVerdict{Key: own, Verdict: forever})
	}
	x := m.load(t, formats["bitmap"])

	var devices atomic.Int64
	var done atomic.Bool
	var started, readers sync.WaitGroup
	for range 3 {
		started.Add(1)
		readers.Go(func() {
			for started.Done(); !done.Load(); {
				for _, addr := range addresses {
					if x.Address(addr).Verdict != forever {
						t.Errorf("%v was let in", addr)
						return
					}
				}
				if n := devices.Load(); x.User("7").Verdict != forever || n > 0 && x.Device(strconv.Itoa(int(n))).Verdict != forever {
					t.Errorf("user 7 or device %d was let in", n)
					return
				}
			}
		})
	}
	started.Wait()
	for i := range 1000 {
		x.Update(turns[i%2])
		x.Update([]banpage.KeyVerdict{{Key: keyOf(t, ban.Device, strconv.Itoa(i+1)), Verdict: forever}})
		devices.Add(1)
	}
	done.Store(true)
	readers.Wait()
}

func TestLookupsDoNotAllocate(t *testing.T) {
	for name, format := range formats {
		u, m := newUniverse(t, 1), model{}
		for range 100 {
			m[u.key()] = u.verdict()
		}
		x := m.load(t, format)
		for range 10 {
			x.Update(u.change(m))
		}
		ids := []string{strings.Repeat("x", ban.MaxValueBytes)}
		for _, key := range u.ids {
			ids = append(ids, key.Value())
		}
		allocations := testing.AllocsPerRun(10, func() {
			for _, addresses := range u.families {
				for _, addr := range addresses {
					x.Address(addr)
				}
			}
			for _, id := range ids {
				x.User(id)
				x.Device(id)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: lookups made %v allocations", name, allocations)
		}
	}
}

func TestLiftedRangesAreForgotten(t *testing.T) {
	x := model{}.load(t, formats["set"])
	for i := range 100 {
		key := keyOf(t, ban.IP, "10.0."+strconv.Itoa(i)+".0/24")
		x.Update([]banpage.KeyVerdict{{Key: key, Verdict: forever}})
		x.Update([]banpage.KeyVerdict{{Key: key}})
	}
	if kept := len(x.ranges); kept > 0 {
		t.Errorf("%d lifted ranges are kept", kept)
	}
}

func TestWornCountsKeysAndNotChanges(t *testing.T) {
	x := model{}.load(t, formats["set"])
	batch := make([]banpage.KeyVerdict, maxRecent)
	for i := range batch {
		batch[i] = banpage.KeyVerdict{Key: ban.NumberKey(uint64(i)), Verdict: forever}
	}
	x.Update(batch)
	x.Update(batch)
	if x.NeedsReload() {
		t.Error("worn by changes to the same keys")
	}
	x.Update([]banpage.KeyVerdict{{Key: ban.NumberKey(maxRecent)}})
	if !x.NeedsReload() {
		t.Error("not worn past the limit")
	}
}

func TestManyIDsAreFoundExactly(t *testing.T) {
	spell := func(i int) []string {
		return []string{strconv.Itoa(i * i * i), "0" + strconv.Itoa(i), strings.Repeat("x", i%250) + "-" + strconv.Itoa(i)}
	}
	const count = 2000
	m := model{}
	for i := 0; i < count; i += 2 {
		for _, id := range spell(i) {
			m[keyOf(t, ban.Device, id)] = ban.Verdict{BanUntil: int64(i + 1)}
		}
	}
	x := m.load(t, formats["set"])
	for i := range count {
		for _, id := range spell(i) {
			if got, want := x.Device(id).Verdict, m[keyOf(t, ban.Device, id)]; got != want || x.User(id) != (Answer{}) {
				t.Fatalf("device %s has %+v, want %+v, and the user has %+v", id, got, want, x.User(id))
			}
		}
	}
}

func ipv4(n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, n)))
}

// large returns an Index of a million addresses and 50,000 /24s, and the addresses.
func large(r *rand.Rand) (*Index, []netip.Addr) {
	note, addresses := &ban.Note{Action: ban.Ban, Expires: 1}, make([]netip.Addr, 1<<20)
	var page banpage.Page
	for i := range addresses {
		addresses[i] = ipv4(r.Uint32())
		page.Entries = append(page.Entries, ban.Hashed{Entry: ban.Entry{Key: ban.RangeKey(addresses[i], addresses[i]), Note: note}})
	}
	for range 50_000 {
		page.Entries = append(page.Entries, ban.Hashed{Entry: ban.Entry{Key: ban.PrefixKey(netip.PrefixFrom(ipv4(r.Uint32()), 24)), Note: note}})
	}
	b := NewBuilder(formats["set"])
	b.Add(0, page)
	return b.Index(), addresses
}

func TestFarAnswersMostChecksWhateverTheListsShape(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for name, address := range map[string]func(i uint32) uint32{
		"scattered":       func(uint32) uint32 { return r.Uint32() },
		"consecutive":     func(i uint32) uint32 { return 0x0b000000 + 2*i },
		"one in each /24": func(i uint32) uint32 { return i<<8 + 1 },
	} {
		const count = 50_000
		b, note := NewBuilder(formats["set"]), &ban.Note{Action: ban.Ban, Expires: ban.Never}
		var neighbours []netip.Addr
		for i := range uint32(count) {
			addr := ipv4(address(i))
			b.Add(0, banpage.Page{Entries: []ban.Hashed{{Entry: ban.Entry{Key: ban.RangeKey(addr, addr), Note: note}}}})
			neighbours = append(neighbours, addr.Next())
		}
		x := b.Index()
		ruledOut := func(addr netip.Addr) bool {
			word, hash := x.prefilter.single(number(addr))
			return word.Load()&maskOf(hash) != maskOf(hash)
		}
		if near := len(slices.DeleteFunc(neighbours, ruledOut)); near > count/50 {
			t.Errorf("%s: %d of %d unlisted neighbours need a full lookup", name, near, count)
		}
	}
}

func BenchmarkIndex(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	x, listed := large(r)
	random := make([]netip.Addr, len(listed))
	for i := range random {
		random[i] = ipv4(r.Uint32())
	}
	for name, addresses := range map[string][]netip.Addr{"random": random, "listed": listed} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				x.Address(addresses[i%(1<<20)])
			}
		})
	}
	b.Run("change a range", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			key := ban.PrefixKey(netip.PrefixFrom(random[i/2%1000], 24))
			x.Update([]banpage.KeyVerdict{{Key: key, Verdict: ban.Verdict{BanUntil: int64(1 - i%2)}}})
		}
	})
}
