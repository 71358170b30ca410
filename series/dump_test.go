package series_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestADumpCarriesRollupsIntoAStoreThatCanHoldThem(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client(), newClock(7*hour).drives, withFolder(t.TempDir()))
	store := db.create(t, ageing)
	write(t, store, "a", every(30*second, hour, 7*hour)...)
	write(t, store, "gone", every(minute, hour, 2*hour)...)
	write(t, store, "young", every(minute, 6*hour, 7*hour)...)
	sweep(t, store)
	write(t, store, "a", at(minute, 5))
	leftOut, span, err := store.RolledUp(t.Context(), series.Selector{}, series.AllTime())
	check(t, err)
	equal(t, []any{leftOut, span.From}, []any{2, hour})

	var dump bytes.Buffer
	check(t, store.Dump(t.Context(), series.Selector{}, &dump))
	load := func(into *series.Store, data []byte) (series.DumpReport, error) {
		im := into.Import()
		report, err := im.ReadDump(t.Context(), bytes.NewReader(data))
		_, finishErr := im.Finish(t.Context())
		check(t, finishErr)
		return report, err
	}
	create := func(name string, settings series.Settings) *series.Store {
		created, err := db.Create(t.Context(), name, settings)
		check(t, err)
		return created
	}

	same := create("same", series.Settings{Layout: series.SortedSets, Rollups: tiered})
	for range 2 {
		_, err := load(same, dump.Bytes())
		check(t, err)
		for _, name := range []string{"a", "gone", "young"} {
			equal(t, historyOf(t, same, name), historyOf(t, store, name))
		}
	}

	coarser := create("coarser", series.Settings{Rollups: []series.Rollup{{Step: 3 * time.Hour}}})
	_, err = load(coarser, dump.Bytes())
	check(t, err)
	query := series.BucketQuery{Span: series.AllTime(), Step: "3h"}
	for range 2 {
		equal(t, aggregate(t, coarser, query, series.Count, series.Sum), aggregate(t, store, query, series.Count, series.Sum))
		sweep(t, coarser)
	}

	occupied := create("occupied", series.Settings{Rollups: tiered})
	write(t, occupied, "a", every(30*second, 3*hour, 4*hour)...)
	report, err := load(occupied, dump.Bytes())
	check(t, err)
	equal(t, report.Yielded, 1)
	equal(t, historyOf(t, occupied, "a").Hours, historyOf(t, store, "a").Hours)

	plain := create("plain", series.Settings{})
	_, err = load(plain, dump.Bytes())
	wantError(t, err, series.ErrInvalid, "--rollup 20m:forever")
	equal(t, names(t, plain), nil)

	flipped := slices.Clone(dump.Bytes())
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{dump.Bytes()[:dump.Len()-5], dump.Bytes()[:dump.Len()/2], flipped} {
		_, err = load(same, damaged)
		wantError(t, err, series.ErrInvalid, "damaged or cut short")
	}
}

func TestADumpOfCoarseHistoryHidesNoOlderRollups(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client(), newClock(12*hour).drives)
	source := db.create(t, series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: 20 * time.Minute, Keep: 3 * time.Hour}, {Step: time.Hour}}})
	target, err := db.Create(t.Context(), "target", series.Settings{Retention: time.Hour, Rollups: tiered})
	check(t, err)
	write(t, source, "a", every(30*second, 6*hour, 12*hour)...)
	write(t, target, "a", every(30*second, hour, 3*hour)...)
	sweep(t, source)
	sweep(t, target)
	thirds := series.BucketQuery{Span: series.Span{From: hour, To: 3*hour - 1}, Step: "20m"}
	before := aggregate(t, target, thirds, series.Count, series.Sum)
	equal(t, len(before[0].Starts), 6)

	var dump bytes.Buffer
	check(t, source.Dump(t.Context(), series.Selector{}, &dump))
	_, err = target.Import().ReadDump(t.Context(), &dump)
	wantError(t, err, series.ErrInvalid, "20m rollups")
	equal(t, aggregate(t, target, thirds, series.Count, series.Sum), before)
}
