package banpage

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

var (
	set     = Format{Hasher: ban.Hasher{Seed: 7}}
	bitmap  = Format{Hasher: ban.Hasher{Seed: 7, Blocks: true}}
	bloom   = Format{Hasher: ban.Hasher{Seed: 7}, ErrorRate: 0.01}
	formats = []Format{set, bitmap, bloom}

	forEver = &ban.Note{Action: ban.Ban, Source: "feed", Reason: "spam", Created: 1000, Expires: ban.Never}
	briefly = &ban.Note{Action: ban.Allow, Source: "manual", Operator: "ops", Created: 1000, Expires: 2000}
)

func entry(f Format, kind ban.Kind, value string, note *ban.Note) ban.Hashed {
	key, err := ban.ParseKey(kind, value)
	if err != nil {
		panic(err)
	}
	return ban.Hashed{Hash: f.Hash(key), Entry: ban.Entry{Key: key, Note: note}}
}

func sorted(entries []ban.Hashed) []ban.Hashed {
	ban.Sort(entries, ban.Compare)
	return slices.CompactFunc(entries, func(a, b ban.Hashed) bool { return ban.Compare(a, b) == 0 })
}

const pinnedStamp = 0x0102030405060708

func pinnedEntries() []ban.Hashed {
	return sorted([]ban.Hashed{
		entry(bloom, ban.IP, "192.0.2.1", forEver), entry(bloom, ban.IP, "198.51.100.0/24", forEver), entry(bloom, ban.User, "42", briefly),
	})
}

func pinnedPage() string { return bloom.Encode(pinnedStamp, pinnedEntries()) }

func pinnedInVersion1() string {
	stored, _ := hex.DecodeString("01080706050403020105066d616e75616c00036f70730466656564047370616d0201000102d00fa01f00030401d00f01" +
		"0203053432000903c6336400c63364ff0100010709084020020008000008723c3ed9")
	return string(stored)
}

// everyForm is a page with a run of each, and a block.
func everyForm() string {
	entries := []ban.Hashed{entry(bitmap, ban.User, "7", briefly)}
	for kind, values := range map[ban.Kind][]string{
		ban.IP:     {"192.0.2.1", "192.0.2.9", "203.0.113.200", "10.0.0.0/8", "10.1.0.0/20", "10.0.0.5-10.0.1.7", "2001:db8::1", "2001:db8::/32", "2001:db8::1-2001:db9::2"},
		ban.User:   {"user_ann", "user_bo"},
		ban.Device: {"123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000", "00ff00ff00ff00ff"},
	} {
		for _, value := range values {
			entries = append(entries, entry(bitmap, kind, value, forEver))
		}
	}
	for i := range fewestInBlock {
		entries = append(entries, entry(bitmap, ban.User, fmt.Sprint(5000+i*i), forEver))
	}
	return bitmap.Encode(pinnedStamp, sorted(entries))
}

func pinnedEvent() Event {
	change := entry(set, ban.Device, "DevA", briefly)
	return Event{
		Verdicts: []KeyVerdict{{change.Key, ban.Verdict{BanUntil: ban.Never, AllowUntil: 2000}}}, Reload: true,
		Revision: ban.Revision{
			Time: 1000, Caller: "cli", Changes: []ban.Hashed{{Entry: change.Entry}},
			Import: &ban.Import{Source: "feed", Reason: "r", Operator: "o", Added: 1, Changed: 2, Removed: 300},
		},
	}
}

func TestStoredBytesDoNotChange(t *testing.T) {
	for stored, want := range map[string]string{
		pinnedPage(): "020807060504030201020205000103344611666565646d616e75616c6f70737370616d00030102000101020202010102010102e80700e807003101ff" +
			"0180c8cdb10c000101080052012a00010100010709084020020008000008698ca30b",
		everyForm(): "0208070605040302010f02000101000805000103344611666565646d616e75616c6f70737370616d00030102000101020202010102010102e80700e8" +
			"07001003818480800c01190000001000001cbf0104018320018080808080b7c38020000101010030018202858080500001018202003102ffffff0780" +
			"8080508080040001050c0c0101400180808080108080808080b7c38020000101010080808080100002004101ffffffff0f8080808080b7c380200001" +
			"0100006000500205757365725f0201010105616e6e626f5201070001016301d3a5ecc4feac919f120001018080dda0e1cc90aba401006401d3a5ecc4" +
			"feac919f120001018080dda0e1cc90aba4010065010800ff00ff00ff00ff000000010104666565640c88070103088330080304572549040000007044" +
			"2e40",
		EncodeEvent(pinnedEvent()): "01030105064465764101a01fd00f03636c6903066d616e75616c00036f70730101000102d00fa01f010506446576410004666565640172016f0102ac02721ff5fb",
	} {
		if got := hex.EncodeToString([]byte(stored)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, err := DecodeEvent(EncodeEvent(pinnedEvent())); err != nil || !reflect.DeepEqual(got, pinnedEvent()) {
		t.Errorf("the event came back as %+v, %v", got, err)
	}
}

func TestAPageOfVersion1HasTheSameEntries(t *testing.T) {
	for _, only := range []ban.Key{"", entry(bloom, ban.IP, "198.51.100.7", nil).Key} {
		want, _ := bloom.Decode(pinnedPage(), only)
		if got, err := bloom.Decode(pinnedInVersion1(), only); err != nil || len(got.Entries) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
	if Alike(pinnedInVersion1(), pinnedPage()) {
		t.Error("a reconciliation would leave it as it is")
	}
}

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	for i := range len(pinnedPage()) {
		changed := []byte(pinnedPage())
		changed[i] ^= 1
		for _, stored := range []string{string(changed), pinnedPage()[:i]} {
			if _, err := bloom.Decode(stored, ""); err == nil || Alike(stored, pinnedPage()) {
				t.Errorf("%x was read", stored)
			}
		}
	}
}

// randomKey gives every form, its extremes, and what just fails to be one.
func randomKey(r *rand.Rand) ban.Key {
	var raw [16]byte
	for i := range raw {
		raw[i] = []byte{0, 0xff, byte(r.Uint32()), byte(r.IntN(3))}[r.IntN(4)]
	}
	addr := []netip.Addr{netip.AddrFrom4([4]byte(raw[:])), netip.AddrFrom16(raw).Unmap()}[r.IntN(2)]
	prefix := ban.PrefixKey(netip.PrefixFrom(addr, r.IntN(addr.BitLen()+1)))
	first, _ := prefix.Bounds()
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])
	ids := []string{
		fmt.Sprint(4000 + r.IntN(500)), fmt.Sprint(binary.BigEndian.Uint64(raw[:])), fmt.Sprintf("%03d", r.IntN(200)), "18446744073709551616",
		uuid, strings.ToUpper(uuid), "A" + uuid[1:], "g" + uuid[1:], ":" + uuid[1:], strings.Replace(uuid, "-", "0", 1),
		hex.EncodeToString(raw[:])[r.IntN(20):], fmt.Sprintf("%X", raw), "user_"[:1+r.IntN(5)], strings.Repeat("\xff", 1+r.IntN(ban.MaxValueBytes)),
	}
	id, _ := ban.ParseKey([]ban.Kind{ban.User, ban.Device}[r.IntN(2)], ids[r.IntN(len(ids))])
	return []ban.Key{ban.RangeKey(addr, addr), prefix, ban.RangeKey(first, addr), id, id}[r.IntN(5)]
}

// randomEntries gives some of them notes of their own, and adds a stretch of user ids.
func randomEntries(f Format, r *rand.Rand, count int) (entries []ban.Hashed) {
	own, density := r.IntN(5), r.IntN(3)
	for i := range count {
		note := []*ban.Note{forEver, forEver, briefly}[r.IntN(3)]
		if r.IntN(4) < own {
			note = &ban.Note{
				Action: actions[r.IntN(3)], Source: fmt.Sprint(r.IntN(3)), Reason: fmt.Sprint(r.IntN(100)),
				Created: int64(r.Uint64()) >> r.IntN(64), Expires: []int64{ban.Never, -1, r.Int64()}[r.IntN(3)],
			}
		}
		key := randomKey(r)
		entries = append(entries, ban.Hashed{Hash: f.Hash(key), Entry: ban.Entry{Key: key, Note: note}})
		if density > 0 {
			entries = append(entries, entry(f, ban.User, fmt.Sprint(8000+i*density+r.IntN(density)), forEver))
		}
	}
	return sorted(entries)
}

// wantFound fails unless a search finds just what a look at every entry does.
func wantFound(t *testing.T, f Format, stored string, all []ban.Hashed, key ban.Key) {
	t.Helper()
	var covering []ban.Hashed
	for _, e := range all {
		if e.Key.Covers(key) {
			covering = append(covering, e)
		}
	}
	if some, err := f.Decode(stored, key); err != nil || !reflect.DeepEqual(some.Entries, covering) {
		t.Fatalf("%+v: what covers %q is %v, %v, want %v", f, key.Value(), some.Entries, err, covering)
	}
}

func TestPagesRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range formats {
		for _, count := range []int{0, 1, 1, 2, 3, 5, 30, 30, 200, 200, 200, 1500, 1500} {
			entries := randomEntries(f, r, count)
			stored := f.Encode(1, entries)
			page, err := f.Decode(stored, "")
			if err != nil || !Alike(stored, f.Encode(2, entries)) || !HasStamp(stored, 1) {
				t.Fatalf("%+v, %d entries: %v", f, count, err)
			}
			want := []ban.Hashed{}
			for _, e := range entries {
				if f.Bare(e.Entry) {
					e.Note = bareNote(e.Source)
				}
				if !f.Filtered(e.Entry) {
					want = append(want, e)
				} else if !page.Filter.Has(e.Hash) {
					t.Fatalf("the filter lacks %s", e.Key.Value())
				}
			}
			if !reflect.DeepEqual(page.Entries, want) || page.Filter.Count != len(entries)-len(want) {
				t.Fatalf("%+v: %d entries came back as %d, or differ", f, len(want), len(page.Entries))
			}
			if f.ErrorRate == 0 && !Alike(stored, f.Encode(2, page.Entries)) {
				t.Fatalf("%+v: %d entries were written otherwise the second time", f, len(want))
			}
			for _, e := range want[:min(len(want), 40)] {
				for _, key := range append(edgesOf(e.Key), randomKey(r)) {
					wantFound(t, f, stored, want, key)
				}
			}
		}
	}
}

// edgesOf returns a key, and the values just inside and outside it.
func edgesOf(key ban.Key) []ban.Key {
	keys := []ban.Key{key}
	if id, numeric := key.Number(); numeric {
		return append(keys, ban.NumberKey(id+1), ban.NumberKey(id+blockIDs))
	} else if key.Kind() != ban.IP {
		return append(keys, key+"0")
	}
	first, last := key.Bounds()
	for _, addr := range []netip.Addr{first.Prev(), first, last, last.Next()} {
		if addr.IsValid() {
			keys = append(keys, ban.RangeKey(addr, addr))
		}
	}
	return keys
}

func TestWhatListsHoldIsSmallAndFoundInPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	address := func() string {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, r.Uint32()))).String()
	}
	shared := func() *ban.Note { return forEver }
	for name, c := range map[string]struct {
		kind  ban.Kind
		value func() string
		note  func() *ban.Note
		most  float64
	}{
		"addresses": {ban.IP, address, shared, 3.7},
		"networks":  {ban.IP, func() string { return address() + "/24" }, shared, 2.7},
		"IPv6 /64s": {ban.IP, func() string { return fmt.Sprintf("2001:db8:%x:%x::/64", r.IntN(1<<16), r.IntN(1<<16)) }, shared, 3.8},
		"numbers":   {ban.User, func() string { return fmt.Sprint(r.IntN(1e7)) }, shared, 2.6},
		"names":     {ban.User, func() string { return fmt.Sprintf("cus_%08X", r.Uint32()) }, shared, 8.4},
		"UUIDs":     {ban.Device, func() string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Int64N(1<<48)) }, shared, 16},
		"bans of an hour, each at its own time": {ban.IP, address, func() *ban.Note {
			at := 1.8e12 + r.Int64N(3600e3)
			return &ban.Note{Action: ban.Ban, Source: "fail2ban", Reason: "sshd", Created: at, Expires: at + 3600e3}
		}, 6.5},
	} {
		var entries []ban.Hashed
		for range 200 {
			entries = append(entries, entry(set, c.kind, c.value(), c.note()))
		}
		stored, absent := set.Encode(1, sorted(entries)), entry(set, c.kind, strings.TrimSuffix(c.value(), "/24"), nil).Key
		if each := float64(len(stored)) / 200; each > c.most {
			t.Errorf("%s take %v bytes each, want at most %v", name, each, c.most)
		}
		if n := testing.AllocsPerRun(1, func() { _, _ = set.Decode(stored, absent) }); n > 0 {
			t.Errorf("a search among %s allocates %v times", name, n)
		}
	}
}

// FuzzDecode seals its input, to get past the checksum.
func FuzzDecode(f *testing.F) {
	random := bitmap.Encode(1, randomEntries(bitmap, rand.New(rand.NewPCG(1, 2)), 30))
	for _, stored := range []string{pinnedPage(), pinnedInVersion1(), everyForm(), random, EncodeEvent(pinnedEvent())} {
		f.Add([]byte(stored[:len(stored)-crc32.Size]), uint64(len(stored)))
	}
	f.Fuzz(func(t *testing.T, body []byte, seed uint64) {
		stored := string(wire.Seal(slices.Clone(body), 0))
		if event, err := DecodeEvent(stored); err == nil {
			if again, err := DecodeEvent(EncodeEvent(event)); err != nil || !reflect.DeepEqual(again, event) {
				t.Fatalf("%+v came back as %+v, %v", event, again, err)
			}
		}
		key := randomKey(rand.New(rand.NewPCG(seed, 0)))
		_, _ = bitmap.Decode(stored, key) // It must not panic.
		page, err := set.Decode(stored, "")
		if err != nil {
			return
		}
		_ = page.Filter.Has(1) // Nor must this.
		for i, e := range page.Entries {
			page.Entries[i].Hash = set.Hash(e.Key)
		}
		entries := sorted(page.Entries)
		stored = set.Encode(1, entries)
		if again, err := set.Decode(stored, ""); err != nil || len(entries) > 0 && !reflect.DeepEqual(again.Entries, entries) {
			t.Fatalf("%+v came back as %+v, %v", entries, again, err)
		}
		for _, e := range entries[:min(len(entries), 20)] {
			wantFound(t, set, stored, entries, e.Key)
		}
	})
}
