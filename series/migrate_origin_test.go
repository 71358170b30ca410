package series_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

func wantSameStores(t *testing.T, got, want *series.Store) {
	t.Helper()
	equal(t, names(t, got), names(t, want))
	for _, name := range names(t, want) {
		g, w := historyOf(t, got, name), historyOf(t, want, name)
		samePoints(t, g.Points, w.Points)
		equal(t, [][]string{g.Hours, g.Thirds}, [][]string{w.Hours, w.Thirds})
	}
}

// churn makes one random change: new points, repeats, a late point or a delete. The store's time is 7:00.
func churn(ctx context.Context, store *series.Store, random *rand.Rand, n int) error {
	name := fmt.Sprintf(`m{n="%d"}`, random.IntN(12))
	var err error
	switch random.IntN(12) {
	case 0:
		from := series.Time(random.IntN(7)) * hour
		_, err = store.Delete(ctx, selector(name), series.Span{From: from, To: from + hour - 1})
	case 1:
		_, err = store.Delete(ctx, selector(fmt.Sprintf(`m{n="%d"}`, 8+random.IntN(4))), series.AllTime())
	case 2:
		err = store.Write(ctx, samples(name, at(series.Time(n+1)*ms, 1)))
	default:
		err = store.Write(ctx, append(fleet(3, at(6*hour+series.Time(n%50)*second, 1)), samples(name, at(4*hour+series.Time(random.IntN(99))*minute, 2))...))
	}
	return err
}

func fillOrigin(t *testing.T, db process) *series.Store {
	settings := ageing
	settings.Duplicates, settings.Shards = series.KeepSum, 2
	store := db.create(t, settings)
	for n := range 8 {
		write(t, store, fmt.Sprintf(`m{n="%d"}`, n), every(2*minute, hour, 7*hour)...)
	}
	sweep(t, store)
	return store
}

func TestMigrationIntoAClusterFollowsWritersAndDeletes(t *testing.T) {
	t.Parallel()
	server, clock, folder := redistest.Start(t), newClock(7*hour), withFolder(t.TempDir())
	origin := fillOrigin(t, start(t, server.Client(), clock.drives, folder))
	db := start(t, redistest.StartCluster(t, 3, 0).Client(), clock.drives, folder)

	changed := inBackground(func() error {
		random := rand.New(rand.NewPCG(1, 2))
		for n := range 200 {
			if err := churn(t.Context(), origin, random, n); err != nil {
				return err
			}
		}
		return nil
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	caughtUp := make(chan struct{})
	options := series.MigrateOptions{Origin: server.Client(), Follow: true}
	options.Progress = func(p series.CopyProgress) {
		if p.CaughtUp {
			select {
			case caughtUp <- struct{}{}:
			default:
			}
		}
	}
	var report series.CopyReport
	followed := inBackground(func() (err error) {
		defer close(caughtUp)
		report, err = db.Migrate(ctx, "s", "s", options)
		return err
	})
	check(t, changed())
	<-caughtUp
	write(t, origin, `m{n="0"}`, at(7*hour, 1))
	remove(t, origin, `m{n="1"}`, series.Span{From: 2 * hour, To: 5*hour - 1})
	<-caughtUp
	<-caughtUp
	stop()
	check(t, followed())
	wantSameStores(t, db.Store("s"), origin)
	equal(t, report.Gaps == 0 && report.Copied > 0 && report.Replayed > 0 && report.Deletes > 0, true)
	settings, err := db.Store("s").Settings(t.Context())
	check(t, err)
	equal(t, []any{settings.Shards, settings.Duplicates}, []any{24, series.KeepSum})
}

// Each run gets one call further than the last before it dies, and the origin changes in between.
func TestMigrationCanBeKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	from, to, clock, folder := redistest.Start(t), redistest.Start(t), newClock(7*hour), withFolder(t.TempDir())
	origin := fillOrigin(t, start(t, from.Client(), clock.drives, folder))
	fromClient, toClient, admins := from.Client(), to.Client(), []*redis.Client{from.Client(), to.Client()}
	db, fate := start(t, toClient, clock.drives, folder), newMortal(fromClient, toClient)
	random, stride := rand.New(rand.NewPCG(3, 4)), testproc.Stride()
	for calls, survived := 0, 0; survived < 2; calls += stride {
		for n := range 4 {
			check(t, churn(t.Context(), origin, random, 4*calls+n))
		}
		killed := fate.live(t, calls, func(ctx context.Context) error {
			_, err := db.Migrate(ctx, "s", "s", series.MigrateOptions{Origin: fromClient, Shards: 3})
			return err
		})
		for _, client := range admins {
			endLeases(t, client)
		}
		if !killed {
			wantSameStores(t, db.Store("s"), origin)
			survived++
		}
	}
}

func TestMigrationCopiesALongSeriesInPortionsWhileItChanges(t *testing.T) {
	t.Parallel()
	from := redistest.Start(t)
	origin := start(t, from.Client()).create(t, series.Settings{Duplicates: series.KeepSum})
	const points = 11 * series.MaxWrite // A portion has about 1<<20.
	batch := samples("long", ones(0, series.MaxWrite*ms, ms)...)
	for range points / series.MaxWrite {
		check(t, origin.Write(t.Context(), batch))
		for i := range batch {
			batch[i].Time += series.MaxWrite * ms
		}
	}
	db, steps := start(t, redistest.Start(t).Client()), 0
	options := series.MigrateOptions{Origin: from.Client()}
	options.Progress = func(p series.CopyProgress) {
		if !p.CaughtUp {
			write(t, origin, "long", at(0, 1), at((points-1)*ms, 1))
			steps++
		}
	}
	_, err := db.Migrate(t.Context(), "s", "s", options)
	check(t, err)
	got := aggregate(t, db.Store("s"), series.BucketQuery{Span: series.AllTime()}, series.Count, series.Sum)
	equal(t, got[0].Values, [][]float64{{points}, {float64(points + 2*steps)}})
	equal(t, steps >= 4, true)
}

func TestMigrationCopiesAgainRatherThanLeaveAGap(t *testing.T) {
	t.Parallel()
	from, clock, folder := redistest.Start(t), newClock(7*hour), withFolder(t.TempDir())
	origin := fillOrigin(t, start(t, from.Client(), clock.drives, folder, func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxKept = 100 }))
	db := start(t, redistest.Start(t).Client(), clock.drives, folder)
	options := series.MigrateOptions{Origin: from.Client()}
	migrate := func(reason string) {
		t.Helper()
		report, err := db.Migrate(t.Context(), "s", "moved", options)
		check(t, err)
		equal(t, report.Gaps > 0, reason != "")
		equal(t, db.log.has(reason), true)
		sweep(t, origin)
		sweep(t, db.Store("moved"))
		wantSameStores(t, db.Store("moved"), origin)
	}
	fallBehind := func() {
		for n := range 4 {
			check(t, origin.Write(t.Context(), fleet(8, at(7*hour-series.Time(n)*second, 1))))
		}
		flush(t, origin)
	}
	migrate("")
	remove(t, origin, `m{n="7"}`, series.AllTime())
	fallBehind()
	migrate("has dropped entries")
	rename(t, origin, `m{n="2"}`, series.RenameOptions{Name: "other"})
	migrate("were renamed")
	// The target expires an hour that the origin still has as points.
	clock.advance(hour)
	sweep(t, db.Store("moved"))
	remove(t, origin, "other", series.Span{From: 4 * hour, To: 4*hour + 5*minute})
	migrate("has rolled up times")

	write(t, db.Store("moved"), "own", at(7*hour, 1))
	had := names(t, db.Store("moved"))
	fallBehind()
	_, err := db.Migrate(t.Context(), "s", "moved", options)
	wantError(t, err, series.ErrInvalid, "writes of its own")
	equal(t, names(t, db.Store("moved")), had)

	write(t, db.create(t, series.Settings{Duplicates: series.KeepSum}), "own", at(7*hour, 1))
	_, err = db.Migrate(t.Context(), "s", "s", options)
	wantError(t, err, series.ErrInvalid, "did not come from this origin")
	options.Layout = series.Hashes
	_, err = db.Migrate(t.Context(), "s", "hashes", options)
	wantError(t, err, series.ErrInvalid, "keeps the duplicate policy")
}
