package bandisk

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

func address(i int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(i)*2654435761)))
}

func key(i int) ban.Key { return ban.RangeKey(address(i), address(i)) }

// loaded returns a list that bans the first so many addresses.
func loaded(count int) List {
	var page banpage.Page
	note := &ban.Note{Action: ban.Ban, Expires: ban.Never}
	for i := range count {
		page.Entries = append(page.Entries, ban.Hashed{Entry: ban.Entry{Key: key(i), Note: note}})
	}
	builder := banindex.NewBuilder(banpage.Format{})
	builder.Add(0, page)
	return List{Index: builder.Index(), Record: bansql.Record{Identity: 1, Settings: "{}"}, Confirmed: time.Now()}
}

func (c List) ban(i int) {
	c.Index.Update([]banpage.KeyVerdict{{Key: key(i), Verdict: ban.Verdict{BanUntil: ban.Never}}})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openEdge(t testing.TB, dir string) *Folder {
	f := Open(dir, "rd", "edge")
	t.Cleanup(func() { f.Close() })
	return f
}

func wantBans(t *testing.T, dir string, bans map[int]bool) {
	t.Helper()
	c := must(Open(dir, "rd", "edge").Load())
	for i, banned := range bans {
		if got := c.Index.Address(address(i)).Blocks(0); got != banned {
			t.Errorf("address %d: banned is %v", i, got)
		}
	}
}

func TestChangesCountOnlyBesideTheirSnapshot(t *testing.T) {
	dir, c := t.TempDir(), loaded(10_000)
	f := openEdge(t, dir)
	must(f.Save(c, false))
	c.ban(20_000)
	must(f.Save(c, false))
	changes := must(os.ReadFile(f.file(changesFile)))
	if len(changes) > 200 {
		t.Errorf("one ban took %d bytes", len(changes))
	}
	wantBans(t, dir, map[int]bool{9999: true, 20_000: true})

	// A crash after the next snapshot's rename leaves the old changes.
	c = loaded(5)
	c.ban(30_000)
	must(f.Save(c, false))
	if err := os.WriteFile(f.file(changesFile), changes, 0o600); err != nil {
		t.Fatal(err)
	}
	wantBans(t, dir, map[int]bool{4: true, 9999: false, 20_000: false, 30_000: true})
}

func TestAnOlderListDoesNotReplaceANewerOne(t *testing.T) {
	dir, older := t.TempDir(), loaded(1)
	older.Confirmed = older.Confirmed.Add(-time.Minute)
	first := openEdge(t, dir)
	must(first.Save(loaded(2), true))
	first.Close()
	must(openEdge(t, dir).Save(older, true))
	wantBans(t, dir, map[int]bool{1: true})
}

func TestAFolderThatWasRemovedIsWrittenAgain(t *testing.T) {
	dir, c := t.TempDir(), loaded(2)
	f := openEdge(t, dir)
	must(f.Save(c, false))
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	c.Confirmed = c.Confirmed.Add(confirmEvery)
	must(f.Save(c, false))
	wantBans(t, dir, map[int]bool{1: true})
}

// The files in testdata/v1 were written by a gate, and never change.
func TestFilesOfTheFirstVersionOpen(t *testing.T) {
	folder := Open("testdata/v1", "rd", "default")
	first, successor := must(folder.Load()), must(folder.Successor().Load())
	for address, want := range map[string][2]bool{"11.0.0.1": {true, false}, "11.0.0.2": {false, true}, "12.0.0.9": {false, true}} {
		addr := netip.MustParseAddr(address)
		if got := [2]bool{first.Index.Address(addr).Blocks(0), successor.Index.Address(addr).Blocks(0)}; got != want {
			t.Errorf("the list and its successor ban %s: %v", address, got)
		}
	}
}

func TestAnUnknownVersionIsRefused(t *testing.T) {
	f := openEdge(t, t.TempDir())
	must(f.Save(loaded(1), false))
	data := must(wire.Unseal(must(os.ReadFile(f.file(snapshotFile)))))
	data[0] = versionWithLost + 1
	if err := os.WriteFile(f.file(snapshotFile), wire.Seal(data, 0), 0o600); err != nil {
		t.Fatal(err)
	}
	if c, err := f.Load(); c != nil || !errors.Is(err, wire.ErrVersion) {
		t.Errorf("got %v and the error %v", c, err)
	}
}

func BenchmarkAMillionAddresses(b *testing.B) {
	c := loaded(1_000_000)
	f := openEdge(b, b.TempDir())
	b.Run("snapshot", func(b *testing.B) {
		for b.Loop() {
			f.index = nil
			must(f.Save(c, false))
		}
		b.ReportMetric(float64(f.snapshot.Size()), "file-bytes")
	})
	b.Run("ban", func(b *testing.B) {
		for b.Loop() {
			c.ban(1)
			must(f.Save(c, false))
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			must(f.Load())
		}
	})
}
