package banpage

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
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

func pinnedPage() string {
	return bloom.Encode(0x0102030405060708, sorted([]ban.Hashed{
		entry(bloom, ban.IP, "192.0.2.1", forEver), entry(bloom, ban.IP, "198.51.100.0/24", forEver), entry(bloom, ban.User, "42", briefly),
	}))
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
		pinnedPage():               "01080706050403020105066d616e75616c00036f70730466656564047370616d0201000102d00fa01f00030401d00f010203053432000903c6336400c63364ff0100010709084020020008000008723c3ed9",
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

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	for i := range len(pinnedPage()) {
		changed := []byte(pinnedPage())
		changed[i] ^= 1
		for _, stored := range []string{string(changed), pinnedPage()[:i]} {
			if _, err := bloom.Decode(stored, ""); err == nil {
				t.Errorf("%x was read", stored)
			}
		}
	}
}

func randomEntries(f Format, r *rand.Rand, count int) (entries []ban.Hashed) {
	for range count {
		note := []*ban.Note{forEver, forEver, briefly, {Action: ban.Ban, Source: fmt.Sprint(r.IntN(3)), Created: r.Int64(), Expires: r.Int64()}}[r.IntN(4)]
		entries = append(entries, []ban.Hashed{
			entry(f, ban.User, fmt.Sprint(4000+r.IntN(500)), note),
			entry(f, ban.Device, fmt.Sprintf("\xff%x", r.Uint64()), note),
			entry(f, ban.IP, fmt.Sprintf("192.0.2.%d/%d", r.IntN(256), 28+r.IntN(5)), note),
			entry(f, ban.IP, fmt.Sprintf("2001:db8::%x/%d", r.IntN(256), 126+r.IntN(3)), note),
		}[r.IntN(4)])
	}
	return sorted(entries)
}

func TestPagesRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range formats {
		for _, count := range []int{0, 1, 30, 1000} {
			entries := randomEntries(f, r, count)
			stored := f.Encode(1, entries)
			page, err := f.Decode(stored, "")
			if err != nil || !Alike(stored, f.Encode(2, entries)) || !HasStamp(stored, 1) {
				t.Fatalf("%+v, %d entries: %v", f, count, err)
			}
			want := []ban.Hashed{}
			for _, e := range entries {
				if f.Bare(e.Entry) {
					e.Note = &ban.Note{Action: ban.Ban, Source: e.Source, Expires: ban.Never}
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
			for _, e := range want[:min(len(want), 50)] {
				covering := slices.DeleteFunc(slices.Clone(want), func(other ban.Hashed) bool { return !other.Key.Covers(e.Key) })
				if some, err := f.Decode(stored, e.Key); err != nil || !reflect.DeepEqual(some.Entries, covering) {
					t.Fatalf("%+v: what covers %s is %v, %v", f, e.Key.Value(), some.Entries, err)
				}
			}
		}
	}
}

// FuzzDecode seals its input, to get past the checksum.
func FuzzDecode(f *testing.F) {
	dense := bitmap.Encode(1, randomEntries(bitmap, rand.New(rand.NewPCG(1, 2)), 600))
	for _, stored := range []string{pinnedPage(), dense, EncodeEvent(pinnedEvent())} {
		f.Add([]byte(stored[:len(stored)-crc32.Size]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		stored := string(wire.Seal(slices.Clone(body), 0))
		if event, err := DecodeEvent(stored); err == nil {
			if again, err := DecodeEvent(EncodeEvent(event)); err != nil || !reflect.DeepEqual(again, event) {
				t.Fatalf("%+v came back as %+v, %v", event, again, err)
			}
		}
		for _, format := range formats {
			page, err := format.Decode(stored, "")
			if err != nil {
				continue
			}
			_ = page.Filter.Has(1) // It must not panic.
			if _, err := format.Decode(format.Encode(1, page.Entries), ""); err != nil {
				t.Fatalf("%+v cannot be written again: %v", page, err)
			}
		}
	})
}
