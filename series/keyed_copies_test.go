package series_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

type recordList struct {
	sync.Mutex
	records [][]byte
}

func (l *recordList) Restart() error { l.records = nil; return nil }

func (l *recordList) Write(record []byte) error {
	l.Lock()
	defer l.Unlock()
	l.records = append(l.records, slices.Clone(record))
	return nil
}

func (l *recordList) each(visit func([]byte) error) (err error) {
	for i := 0; i < len(l.records) && err == nil; i++ {
		err = visit(l.records[i])
	}
	return err
}

func TestEveryCopyCarriesAttributesAndEmptyKeys(t *testing.T) {
	t.Parallel()
	db, ctx := start(t, redistest.Start(t).Client()), t.Context()
	k := newKeyedStore(t, db.create(t, keyedSettings))
	k.create(`a{x="1"}`, retaining(5), ramp(0, 3)...)
	k.create("empty", retaining(6))
	k.create("plain", "")
	k.remove(k.create("removed", retaining(7), at(0, 0)))
	want := keysIn(t, k.Store)
	newStore := func(name string, settings series.Settings) *series.Store {
		store, err := db.Create(ctx, name, settings)
		check(t, err)
		return store
	}

	var backup recordList
	counts, err := k.set.Save(ctx, &backup)
	check(t, err)
	equal(t, counts.Series, 3)
	restored := newKeyedStore(t, newStore("restored", series.Settings{Keyed: true, MaxSeries: 1}))
	check(t, restored.set.Load(ctx, "{}", backup.each))
	equal(t, keysIn(t, restored.Store), want)

	var dump bytes.Buffer
	check(t, k.Dump(ctx, series.Selector{}, &dump))
	imported, plain := newStore("imported", series.Settings{Keyed: true, Shards: 3}), newStore("plain", series.Settings{})
	for _, store := range []*series.Store{imported, imported, plain} {
		_, err = store.Import().ReadDump(ctx, bytes.NewReader(dump.Bytes()))
		check(t, err)
	}
	equal(t, keysIn(t, imported), want)
	equal(t, names(t, plain), []string{`a{x="1"}`})

	_, err = db.Migrate(ctx, "s", "migrated", series.MigrateOptions{Shards: 3})
	check(t, err)
	equal(t, keysIn(t, db.Store("migrated")), want)

	write(t, plain, `a{x="2"}`, at(0, 0))
	report, err := db.Migrate(ctx, "plain", "migrated", series.MigrateOptions{})
	check(t, err)
	equal(t, [2]int64{report.Present, report.Refused}, [2]int64{3, 1})

	_, ruled, err := (&keyspace.Attributes{Rules: []keyspace.Rule{{Destination: "empty", Aggregator: tsquery.Min, Grid: tsquery.Grid{Width: 5}}}}).Encode("source")
	check(t, err)
	k.create("source", ruled)
	_, err = db.Migrate(ctx, "s", "spread", series.MigrateOptions{Shards: 16})
	wantError(t, err, series.ErrInvalid, "different shards")
}

// interruptedList calls meanwhile before it takes its first record.
type interruptedList struct {
	recordList
	meanwhile func()
}

func (l *interruptedList) Write(record []byte) error {
	l.meanwhile()
	return l.recordList.Write(record)
}

func TestABackupFollowsKeysThatAreRenamed(t *testing.T) {
	t.Parallel()
	db, ctx := start(t, redistest.Start(t).Client()), t.Context()
	k := newKeyedStore(t, db.create(t, keyedSettings))
	live, labelled := k.create("live", retaining(5), ramp(0, 3)...), k.create(`a{x="1"}`, "", ramp(3, 5)...)
	want := keysIn(t, k.Store)
	backup := interruptedList{meanwhile: sync.OnceFunc(func() {
		k.replace(labelled, `a{x="2"}`, "")
		k.replace(live, "old", retaining(5))
		k.create("live", "", ramp(9, 10)...)
	})}
	counts, err := k.set.Save(ctx, &backup)
	check(t, err)
	equal(t, [2]int64{counts.Series, counts.Points}, [2]int64{2, 5})
	restored, err := db.Create(ctx, "restored", keyedSettings)
	check(t, err)
	check(t, newKeyedStore(t, restored).set.Load(ctx, "{}", backup.each))
	equal(t, keysIn(t, restored), want)
}

// changeKey makes one random change to a few keys, whose names all have one of two hash tags.
func changeKey(k keyedStore, random *rand.Rand, n int) error {
	tag := random.IntN(2) * 2
	name, other := fmt.Sprintf("{%d}%d", tag, random.IntN(5)), fmt.Sprintf("{%d}%d", tag, random.IntN(5))
	choice := random.IntN(8)
	return k.transact(name, func(tx *shard.Transactor) (err error) {
		key, found := tx.Key(name)
		overwritten, taken := tx.Key(other)
		switch {
		case !found:
			_, err = tx.Create(engineID(fmt.Sprintf("{%q}", name)), retaining(n))
		case choice == 0:
			tx.Remove(key.Ref)
		case choice == 1:
			tx.Delete(key.Ref, point.Span{From: 0, To: int64(n-20) * 1000})
		case choice < 4:
			if taken && other != name {
				tx.Remove(overwritten.Ref)
			}
			err = tx.Replace(key.Ref, engineID(fmt.Sprintf(`{%q,n="%d"}`, other, n%2)), retaining(n))
		default:
			tx.Add(key.Ref, int64(n)*1000, float64(n))
		}
		return err
	})
}

func TestAMigrationFromAnotherServerFollowsKeys(t *testing.T) {
	t.Parallel()
	ctx, client, random := t.Context(), redistest.Start(t).Client(), rand.New(rand.NewPCG(1, 2))
	k := newKeyedStore(t, start(t, client).create(t, series.Settings{Keyed: true, Shards: 2}))
	db := start(t, redistest.Start(t).Client())
	migrate := func() (series.CopyReport, error) {
		return db.Migrate(ctx, "s", "s", series.MigrateOptions{Origin: client})
	}
	for round := range 6 {
		changed := inBackground(func() (err error) {
			for n := 40 * round; n < 40*round+40 && err == nil; n++ {
				err = changeKey(k, random, n)
			}
			return err
		})
		_, err := migrate()
		check(t, err)
		check(t, changed())
		sweep(t, k.Store)
		report, err := migrate()
		check(t, err)
		equal(t, report.Gaps, 0)
		equal(t, keysIn(t, db.Store("s")), keysIn(t, k.Store))
	}

	kept := k.create("kept", "", at(0, 0))
	_, err := migrate()
	check(t, err)
	rollBack := checkpoint(t, client)
	k.remove(kept)
	_, err = migrate()
	check(t, err)
	rollBack()
	_, err = migrate()
	check(t, err)
	equal(t, keysIn(t, db.Store("s")), keysIn(t, k.Store))

	newKeyedStore(t, db.Store("s")).create("own", "")
	_, err = migrate()
	wantError(t, err, series.ErrInvalid, "writes of its own")
	_, err = db.Migrate(ctx, "s", "wider", series.MigrateOptions{Origin: client, Shards: 4})
	wantError(t, err, series.ErrInvalid, "as many shards")
}

func TestAdoptionBringsAModulesKeysWhole(t *testing.T) {
	t.Parallel()
	module, ctx, prefix := moduleClient(t), t.Context(), redisx.NewToken()
	raw, empty, summed := prefix+":raw:\xff", prefix+":raw:empty", "sum:"+prefix
	t.Cleanup(func() { module.Del(context.Background(), raw, empty, summed) })
	for _, args := range [][]any{
		{"TS.CREATE", raw, "RETENTION", 5000, "ENCODING", "UNCOMPRESSED", "CHUNK_SIZE", 128, "DUPLICATE_POLICY", "LAST", "IGNORE", 2, 0.5, "LABELS", "z", 1, "a", 2, "m", 3},
		{"TS.CREATE", empty}, {"TS.CREATE", summed}, {"TS.CREATERULE", raw, summed, "AGGREGATION", "sum", 100, 7},
		{"TS.MADD", raw, 10, 1, raw, 20, 2, raw, 110, 4}, {"EXPIRE", empty, 3600},
	} {
		check(t, module.Do(ctx, args...).Err())
	}
	k := startKeyed(t, redistest.Start(t).Client())
	for range 2 {
		report, err := k.Adopt(ctx, series.AdoptOptions{Pattern: prefix + ":raw:*", Origin: module})
		check(t, err)
		equal(t, [3]any{report.Complete(), report.Keys, report.Copied + report.Present}, [3]any{true, int64(3), int64(4)})
	}
	adopted := func(name string) (keyspace.Attributes, []series.Point) {
		key, _ := k.set.Key(keyspace.Escape(name))
		attributes, err := keyspace.Decode(key.ID, key.Attributes)
		check(t, err)
		return attributes, read(t, k.Store, key.ID.String())
	}
	attributes, points := adopted(raw)
	equal(t, attributes.Settings, keyspace.Settings{
		Retention: 5000, Policy: keyspace.Last, Ignore: keyspace.Ignore{Time: 2, Value: 0.5}, ChunkSize: 128, Uncompressed: true,
		Labels: []keyspace.Label{{Name: "z", Value: "1"}, {Name: "a", Value: "2"}, {Name: "m", Value: "3"}},
	})
	rule := attributes.Rules[0]
	equal(t, fmt.Sprintln(rule.Destination, rule.Aggregator, rule.Grid), fmt.Sprintln(summed, tsquery.Sum, tsquery.Grid{Width: 100, Align: 7}))
	equal(t, points, []series.Point{at(10*ms, 1), at(20*ms, 2), at(110*ms, 4)})
	attributes, points = adopted(summed)
	equal(t, attributes.Source, raw)
	equal(t, points, []series.Point{at(7*ms, 3)})
	attributes, _ = adopted(empty)
	equal(t, time.Until(time.UnixMilli(attributes.ExpiresAt)).Round(time.Hour), time.Hour)
}
