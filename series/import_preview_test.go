package series_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestAPreviewCountsWhatTheImportThenDoes(t *testing.T) {
	t.Parallel()
	client, clock := redistest.Start(t).Client(), newClock(newYear+4*hour)
	store := start(t, client, clock.drives).create(t, series.Settings{Rollups: twoTiers, MaxSeries: 2})
	write(t, store, "a", at(newYear, 1), at(newYear+4*hour, 2))
	flush(t, store)
	alter(t, store, func(s *series.Settings) { s.Retention = time.Hour })
	sweep(t, store)
	alter(t, store, func(s *series.Settings) { s.Retention = 0 })
	batches := [][]series.Sample{
		samples("a", at(newYear, 3), at(newYear+4*hour-minute+1, 4), at(newYear+9*hour, 5)),
		samples("b", at(newYear, 6)),
		samples("c", at(newYear, 7)),
		samples("b", at(newYear+minute, 8)),
	}

	preview, err := store.PreviewImport(t.Context())
	check(t, err)
	for _, batch := range batches {
		check(t, preview.Write(t.Context(), batch))
	}
	foreseen, err := preview.Finish(t.Context())
	check(t, err)
	equal(t, []int64{foreseen.Stored, foreseen.Rounded, foreseen.Expired}, []int64{3, 1, 1})
	equal(t, foreseen.Refused, map[series.Guard]int64{series.GuardAhead: 1, series.GuardExpired: 1, series.GuardSeries: 1})
	equal(t, count(t, store), 1)

	load := store.Import()
	for _, batch := range batches {
		check(t, load.Write(t.Context(), batch))
	}
	done, err := load.Finish(t.Context())
	check(t, err)
	equal(t, done, foreseen)
}

func TestAPreviewKeepsItsClaimOfADatabaseToItself(t *testing.T) {
	store := newStore(t, series.Settings{})
	preview, err := store.PreviewImport(t.Context())
	check(t, err)
	for _, name := range []string{"lab", "shop", "lab"} {
		first, err := preview.ClaimDatabase(t.Context(), name)
		check(t, err)
		equal(t, first, name == "lab")
	}
	first, err := store.ClaimDatabase(t.Context(), "shop")
	check(t, err)
	equal(t, first, true)
}
