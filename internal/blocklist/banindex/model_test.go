package banindex

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// model has the verdict of each key's own entries.
type model map[ban.Key]ban.Verdict

func (m model) verdict(key ban.Key) (v ban.Verdict) {
	for k, own := range m {
		if k.Covers(key) {
			v = v.And(own)
		}
	}
	return v
}

// longestBan is the key that a direct check would name.
func (m model) longestBan(key ban.Key) (longest ban.Key) {
	for k, own := range m {
		if until := m[longest].BanUntil; k.Covers(key) && (own.BanUntil > until || own.BanUntil == until && k < longest) {
			longest = k
		}
	}
	return longest
}

// sourceOf gives a key's ban one of a few sources.
func sourceOf(key ban.Key) string { return "feed" + string('0'+rune(key[len(key)-1]%3)) }

// load puts the model's entries in four real pages, and builds their Index.
func (m model) load(t testing.TB, format banpage.Format) *Index {
	t.Helper()
	var entries []ban.Hashed
	for key, v := range m {
		for action, until := range map[ban.Action]int64{ban.Ban: v.BanUntil, ban.Allow: v.AllowUntil} {
			if until > 0 {
				note := &ban.Note{Action: action, Source: string(action), Expires: until}
				if action == ban.Ban {
					note.Source = sourceOf(key)
				}
				entries = append(entries, ban.Hashed{Hash: format.Hash(key), Entry: ban.Entry{Key: key, Note: note}})
			}
		}
	}
	slices.SortFunc(entries, ban.Compare)
	b := NewBuilder(format)
	for id := banpage.ID(4); id < 8; id++ {
		own := slices.DeleteFunc(slices.Clone(entries), func(e ban.Hashed) bool { return e.Hash < id.Start() || e.Hash >= id.End() })
		page, err := format.Decode(format.Encode(1, own), "")
		if err != nil {
			t.Fatal(err)
		}
		b.Add(id.Start(), page)
	}
	return b.Index()
}

var formats = map[string]banpage.Format{
	"set":    {Hasher: ban.Hasher{Seed: 1}},
	"bitmap": {Hasher: ban.Hasher{Seed: 2, Blocks: true}},
	"filter": {Hasher: ban.Hasher{Seed: 3}, ErrorRate: 1e-9},
}

var forever = ban.Verdict{BanUntil: ban.Never}

func keyOf(t testing.TB, kind ban.Kind, value string) ban.Key {
	t.Helper()
	key, err := ban.ParseKey(kind, value)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// universe is few enough values that entries often meet.
type universe struct {
	*rand.Rand
	families [2][]netip.Addr
	ids      []ban.Key
}

func newUniverse(t testing.TB, seed uint64) *universe {
	u := &universe{Rand: rand.New(rand.NewPCG(seed, 0))}
	for family, width := range []int{4, 16} {
		// Each landmark is the first address of a prefix, and comes with its neighbours.
		for i := range 12 {
			bits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, u.Uint64()), u.Uint64())[:width]
			if i%3 > 0 {
				copy(bits, u.families[family][len(u.families[family])-1].AsSlice()[:u.IntN(width)])
			}
			addr, _ := netip.AddrFromSlice(bits)
			first := netip.PrefixFrom(addr, 1+u.IntN(8*width)).Masked().Addr()
			u.families[family] = append(u.families[family], first.Prev(), first.Next(), first)
		}
		first, last := keyOf(t, ban.IP, []string{"0.0.0.0/0", "::/0"}[family]).Bounds()
		u.families[family] = append(u.families[family], first, first.Next(), last.Prev(), last)
		u.families[family] = slices.DeleteFunc(u.families[family], func(a netip.Addr) bool { return !a.IsValid() })
		slices.SortFunc(u.families[family], netip.Addr.Compare)
	}
	// "abcd" has the bytes of an IPv4 address that is also here.
	u.families[0] = append(u.families[0], netip.AddrFrom4([4]byte([]byte("abcd"))))
	slices.SortFunc(u.families[0], netip.Addr.Compare)
	for _, id := range []string{"0", "7", "007", "63", "64", "4095", "4096", "4103", "18446744073709551615", "18446744073709551616", "abcd", "ABCD", "\x07", "256", strings.Repeat("x", ban.MaxValueBytes)} {
		u.ids = append(u.ids, keyOf(t, ban.User, id), keyOf(t, ban.Device, id))
	}
	return u
}

func (u *universe) key() ban.Key {
	addresses := u.families[u.IntN(2)]
	first := u.IntN(len(addresses))
	switch n := u.IntN(100); {
	case n < 25:
		return u.ids[u.IntN(len(u.ids))]
	case n < 55:
		return ban.RangeKey(addresses[first], addresses[first])
	case n < 90:
		return ban.RangeKey(addresses[first], addresses[min(first+1+u.IntN(4), len(addresses)-1)])
	case n < 98:
		return ban.RangeKey(addresses[first], addresses[first+u.IntN(len(addresses)-first)])
	}
	return ban.RangeKey(addresses[0], addresses[len(addresses)-1])
}

func (u *universe) verdict() (v ban.Verdict) {
	until := func() int64 { return []int64{10, 20, 30, 40, ban.Never, ban.Never}[u.IntN(6)] }
	n := u.IntN(6)
	if n > 0 {
		v.BanUntil = until()
	}
	if n < 2 {
		v.AllowUntil = until()
	}
	return v
}

// compare demands the model's verdict for every value, in each of its spellings.
func (u *universe) compare(t *testing.T, x *Index, m model, when string) {
	t.Helper()
	expect := func(key ban.Key, a Answer) {
		t.Helper()
		if a.InFilter {
			a.Verdict = a.And(forever)
		}
		if want := m.verdict(key); a.Verdict != want {
			t.Fatalf("%s: %s %s has %+v, want %+v", when, key.Kind(), key.Value(), a, want)
		}
		if a.BanUntil == 0 || a.InFilter {
			return
		}
		within, of := x.Cause(a)
		source := of.Name()
		want, knowsAll := m.longestBan(key), x.Updates() == 0 && len(x.sourceNames) > 1 && len(x.blocks) == 0
		if cmp.Or(within, key) != want || source != sourceOf(want) && (source != "" || knowsAll) {
			t.Fatalf("%s: %s is banned by %q of %q, want %q", when, key.Value(), within, source, want)
		}
	}
	for _, addr := range slices.Concat(u.families[:]...) {
		key := ban.RangeKey(addr, addr)
		for _, spelling := range []netip.Addr{addr, netip.AddrFrom16(addr.As16()), addr.WithZone("eth0")} {
			expect(key, x.Address(spelling))
		}
	}
	for _, key := range u.ids {
		if key.Kind() == ban.User {
			expect(key, x.User(key.Value()))
		} else {
			expect(key, x.Device(key.Value()))
		}
	}
}

func TestAnswersMatchANaiveModel(t *testing.T) {
	for name, format := range formats {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(40) {
				u, m := newUniverse(t, seed), model{}
				for range seed * seed / 16 {
					m[u.key()] = u.verdict()
				}
				x := m.load(t, format)
				u.compare(t, x, m, fmt.Sprintf("seed %d, as loaded", seed))
				loaded := x.AppendLoaded(nil)
				for step := range 15 {
					x.Update(u.change(m))
					// What is stored may have ranges from any moment before the changes.
					if step == 4 {
						loaded = x.AppendLoaded(nil)
					} else if step%6 == 2 {
						stored, err := Decode(loaded, format.Hasher)
						if err != nil {
							t.Fatal(err)
						}
						stored.Update(x.Changes())
						x = stored
					}
					u.compare(t, x, m, fmt.Sprintf("seed %d, update %d", seed, step))
				}
			}
		})
	}
}

// change adds, alters and lifts a few of the model's keys, some of them twice.
func (u *universe) change(m model) (batch []banpage.KeyVerdict) {
	for range u.IntN(8) {
		change := banpage.KeyVerdict{Key: u.key(), Verdict: u.verdict()}
		if keys := slices.Sorted(maps.Keys(m)); len(keys) > 0 && u.IntN(2) == 0 {
			change.Key = keys[u.IntN(len(keys))]
		}
		if u.IntN(3) == 0 {
			change.Verdict = ban.Verdict{}
		}
		m[change.Key], batch = change.Verdict, append(batch, change)
	}
	return batch
}
