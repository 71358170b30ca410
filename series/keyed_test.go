package series_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestAKeyedStoreRefusesWhatWouldChangeKeysBehindTheirBacks(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	store := db.create(t, keyedSettings)
	for words, change := range map[string]func(*series.Settings){
		"keyed or not":      func(s *series.Settings) { s.Keyed = false },
		"its own retention": func(s *series.Settings) { s.Retention = time.Hour },
		"keep-last":         func(s *series.Settings) { s.KeepLast = 5 },
		"cold tier":         func(s *series.Settings) { s.AgeOut, s.MemoryBudget = true, 1<<20 },
		"any time":          func(s *series.Settings) { s.MaxAhead = time.Hour },
	} {
		_, err := store.Alter(t.Context(), change)
		wantError(t, err, series.ErrInvalid, words)
	}
	_, err := db.Create(t.Context(), "other", series.Settings{Keyed: true, Duplicates: series.KeepSum})
	wantError(t, err, series.ErrInvalid, "duplicates last")
	_, err = store.Rename(t.Context(), selector("a"), series.RenameOptions{Name: "b"})
	wantError(t, err, series.ErrInvalid, "RENAME")
}

func TestKeysWithOneHashTagShareAShard(t *testing.T) {
	t.Parallel()
	k := newKeyedStore(t, start(t, redistest.Start(t).Client()).create(t, series.Settings{Keyed: true, Shards: 8}))
	used := map[int]bool{}
	for i := range 64 {
		tag := fmt.Sprint("t", i)
		equal(t, k.set.ShardOfName("a{"+tag+"}{b}"), k.set.ShardOfName(tag))
		used[k.set.ShardOfName("{}{a}"+tag)] = true
	}
	equal(t, len(used), 8)
}

func TestAnOrdinaryWriteNeverGivesANameTwoSeries(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k, writer := startKeyed(t, client), start(t, client).Store("s")
	wantRefused := func(err error, indexes ...int) {
		t.Helper()
		partial, _ := errors.AsType[*series.WriteError](err)
		wantError(t, err, series.ErrInvalid, "a name has one series")
		equal(t, len(partial.Refused), len(indexes))
		for i, refusal := range partial.Refused {
			equal(t, [2]any{refusal.Index, refusal.Guard}, [2]any{indexes[i], series.GuardKey})
		}
	}
	batch := func(p series.Point, texts ...string) (all []series.Sample) {
		for _, text := range texts {
			all = append(all, samples(text, p)...)
		}
		return all
	}
	a := k.create(`a{x="1"}`, "own")
	wantRefused(writer.Write(t.Context(), batch(at(0, 0), `a{x="2"}`, `a{x="1"}`, `b{x="1"}`, `b{x="2"}`)), 0, 3)
	equal(t, k.catchUp(), shard.Changes{Refs: []uint32{0, 1}, Slots: []uint32{1}})

	// From here on, the writer's mirror is out of date at each write.
	k.replace(a, `a{x="2"}`, "own")
	wantRefused(writer.Write(t.Context(), batch(at(second, 1), `a{x="1"}`, `b{x="1"}`)), 0)
	k.replace(a, `a{x="3"}`, "own")
	write(t, writer, `a{x="3"}`, at(2*second, 2))
	k.replace(a, "c", "own")
	write(t, writer, `a{x="3"}`, at(3*second, 3))
	wantRefused(writer.WriteWhole(t.Context(), batch(at(4*second, 4), "c", "b")), 1)
	equal(t, keysIn(t, writer), map[string]string{
		"c": holding("own", at(0, 0), at(2*second, 2)), `b{x="1"}`: holding("", at(0, 0), at(second, 1)), `a{x="3"}`: holding("", at(3*second, 3)),
	})
}

func TestAProcessWithPartOfTheCatalogFindsThatANameIsTaken(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k := startKeyed(t, client)
	for i := range 40 * 128 {
		_, err := k.tx.Create(engineID(fmt.Sprintf(`k%d{x="1"}`, i)), "")
		check(t, err)
	}
	check(t, k.tx.Commit(t.Context()))
	writer := start(t, client).Store("s")
	wantError(t, writer.Write(t.Context(), samples(`k7{x="2"}`, at(0, 0))), series.ErrInvalid, `k7{x="1"}`)
	set, err := writer.Shards(t.Context())
	check(t, err)
	equal(t, set.HasWholeCatalog(), false)
}

func TestAReadIsToldThatItsKeyWasRelabelled(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	k, reader := startKeyed(t, client), startKeyed(t, client)
	a, b := k.create("a", "", at(0, 0)), k.create("b", "", at(0, 0))
	readA := func(meanwhile func()) error {
		return reader.set.WithoutRenames(t.Context(), labels.Exactly(a.ID), func() error {
			meanwhile()
			return reader.set.RefreshKeys(t.Context())
		})
	}
	check(t, readA(func() { k.replace(b, "c", ""); k.replace(a, "a", "altered") }))
	wantError(t, readA(func() {
		k.replace(a, "d", "")
		check(t, reader.set.RefreshKeys(t.Context()))
		k.replace(a, "a", "")
	}), series.ErrTryAgain, "another name")
	k.replace(a, "e", "")
	equal(t, read(t, reader.Store, "a"), nil)
	equal(t, read(t, reader.Store, "e"), []series.Point{at(0, 0)})
}

func TestKeysKeepTheirRollupsAndColdPointsUntilTheyAreDeleted(t *testing.T) {
	t.Parallel()
	client, folder := redistest.Start(t).Client(), t.TempDir()
	db := start(t, client, newClock(7*hour).drives, withFolder(folder))
	k := newKeyedStore(t, db.create(t, series.Settings{Keyed: true, ColdAfter: time.Hour, Rollups: ageing.Rollups}))
	points := every(2*minute, hour, 7*hour)
	a := k.create("a", "own", points...)
	k.create("empty", "")
	if sweep(t, k.Store).Archived == 0 {
		t.Fatal("nothing went cold")
	}
	before := historyOf(t, k.Store, "a")
	k.replace(a, `b{x="1"}`, "own")
	equal(t, historyOf(t, k.Store, `b{x="1"}`), before)

	equal(t, remove(t, k.Store, "b", series.Span{From: 0, To: 8*hour - 1}).Points, int64(len(points)))
	equal(t, sweep(t, k.Store).Retired, 0)
	equal(t, keysIn(t, k.Store), map[string]string{`b{x="1"}`: holding("own"), "empty": holding("")})
	remove(t, k.Store, "b", series.AllTime())
	equal(t, keysIn(t, k.Store), map[string]string{"empty": holding("")})
	sweep(t, k.Store)
	k.catchUp()
	equal(t, k.create("c", "").Ref, a.Ref)
}
