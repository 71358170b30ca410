package series_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func claims(t *testing.T, store *series.Store, database string) bool {
	t.Helper()
	first, err := store.ClaimDatabase(t.Context(), database)
	if err != nil {
		t.Error(err)
	}
	return first
}

func TestOneDatabaseIsFirstForAllProcesses(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var firsts, winner atomic.Int64
	var racing sync.WaitGroup
	for i := range 8 {
		store := start(t, server.Client()).Store(series.DefaultStore)
		racing.Go(func() {
			if claims(t, store, strconv.Itoa(i)) {
				firsts.Add(1)
				winner.Store(int64(i))
			}
		})
	}
	racing.Wait()
	equal(t, firsts.Load(), 1)
	later := start(t, server.Client()).Store(series.DefaultStore)
	equal(t, claims(t, later, "other"), false)
	equal(t, claims(t, later, strconv.Itoa(int(winner.Load()))), true)
}

func TestMigrateKeepsTheFirstDatabase(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	old := db.create(t, series.Settings{})
	equal(t, claims(t, old, "east"), true)
	write(t, old, `m{influx_db="west"}`, at(newYear, 1))
	// A store called west must not take that database's points for east's.
	for target, ownNameToo := range map[string]bool{"new": true, "west": false} {
		_, err := db.Migrate(t.Context(), "s", target, series.MigrateOptions{})
		check(t, err)
		equal(t, claims(t, db.Store(target), "north"), false)
		equal(t, claims(t, db.Store(target), "east"), true)
		equal(t, claims(t, db.Store(target), target), ownNameToo)
	}
}
