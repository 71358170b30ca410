package series_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func alterWith(t *testing.T, store *series.Store, options series.AlterOptions, change func(*series.Settings)) series.Removal {
	t.Helper()
	altered, err := store.AlterWith(t.Context(), change, options)
	check(t, err)
	return altered.Removal
}

func settingsOf(t *testing.T, store *series.Store) series.Settings {
	t.Helper()
	settings, err := store.Settings(t.Context())
	check(t, err)
	return settings
}

// Two series have a point every ten seconds for six hours, of which the last is still in the log.
func TestAnAlterThatRemovesDataSaysHowMuchAndNeedsForce(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	const perHour = 2 * 360
	retain := func(d time.Duration) func(*series.Settings) { return func(s *series.Settings) { s.Retention = d } }
	tiers := func(tiers ...series.Rollup) func(*series.Settings) {
		return func(s *series.Settings) { s.Rollups = tiers }
	}
	minutes, hours := twoTiers[0], twoTiers[1]
	for name, c := range map[string]struct {
		settings        series.Settings
		change          func(*series.Settings)
		points, buckets int64
		// due is the points that the old settings remove at the next sweep.
		due int64
	}{
		"a retention":                {change: retain(2 * time.Hour), points: 4 * perHour},
		"one that reaches the log":   {change: retain(6 * time.Minute), points: 6*perHour - 72},
		"one that keeps all":         {change: retain(6 * time.Hour)},
		"a shorter retention":        {settings: series.Settings{Retention: 4 * time.Hour}, change: retain(3 * time.Hour), points: perHour, due: perHour},
		"a longer retention":         {settings: series.Settings{Retention: 4 * time.Hour}, change: retain(270 * time.Minute), due: perHour / 2},
		"a retention in slices":      {settings: series.Settings{Layout: series.SortedSets, Shards: 3}, change: retain(90 * time.Minute), points: 9 * perHour / 2},
		"a retention in cold files":  {settings: series.Settings{ColdAfter: time.Hour}, change: retain(270 * time.Minute), points: 3 * perHour / 2},
		"a retention under rollups":  {settings: series.Settings{Rollups: twoTiers}, change: retain(90 * time.Minute), points: 4 * perHour},
		"keep-last":                  {change: func(s *series.Settings) { s.KeepLast = 500 }, points: 6*perHour - 1000},
		"keep-last within its slack": {change: func(s *series.Settings) { s.KeepLast = 2100 }},
		"a smaller keep-last": {
			settings: series.Settings{KeepLast: 1000}, change: func(s *series.Settings) { s.KeepLast = 100 }, points: 1800, due: perHour,
		},
		"a guard":          {settings: series.Settings{KeepLast: 1000}, change: func(s *series.Settings) { s.MaxAge = time.Minute }, due: perHour},
		"a tier added":     {settings: series.Settings{Rollups: twoTiers[:1]}, change: tiers(minutes, hours)},
		"a tier removed":   {settings: series.Settings{Rollups: twoTiers}, change: tiers(hours), buckets: 2 * 360},
		"all tiers":        {settings: series.Settings{Rollups: twoTiers}, change: tiers(), buckets: 2 * 366},
		"a tier shortened": {settings: series.Settings{Rollups: twoTiers}, change: tiers(series.Rollup{Step: time.Minute, Keep: 2 * time.Hour}, hours), buckets: 2 * 240},
		"the tier by which points expire": {
			settings: series.Settings{Retention: 90 * time.Minute, Rollups: twoTiers}, change: tiers(minutes), points: perHour / 2, buckets: 2 * 6, due: perHour,
		},
	} {
		t.Run(name, func(t *testing.T) {
			clock := newClock(0)
			db := start(t, client, clock.drives, withFolder(t.TempDir()))
			store := db.create(t, c.settings)
			defer func() { check(t, db.Drop(t.Context(), "s")) }()
			live(t, store, clock, 5*hour, "a", "b")
			sweep(t, store)
			live(t, store, clock, hour, "a", "b")
			before, want := settingsOf(t, store), series.Removal{Points: c.points, Buckets: c.buckets}
			if c.points+c.buckets > 0 {
				want.Series = 2
			}

			equal(t, alterWith(t, store, series.AlterOptions{DryRun: true}, c.change), want)
			equal(t, settingsOf(t, store), before)
			_, err := store.Alter(t.Context(), c.change)
			if want.Series > 0 {
				refusal, refused := errors.AsType[*series.RemovalError](err)
				equal(t, refused && errors.Is(err, series.ErrInvalid), true)
				equal(t, refusal.Removal, want)
				equal(t, settingsOf(t, store), before)
				equal(t, alterWith(t, store, series.AlterOptions{Force: true}, c.change), want)
			} else {
				check(t, err)
			}
			had := count(t, store)
			sweep(t, store)
			equal(t, had-count(t, store), c.points+c.due)
		})
	}
}

func TestAnAlterCountsWhatWouldAgeOut(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client(), withFolder(t.TempDir())).create(t, series.Settings{})
	write(t, store, "a", noise(50_000)...)
	budget := func(bytes int64, coldAfter time.Duration) func(*series.Settings) {
		return func(s *series.Settings) { s.MemoryBudget, s.AgeOut, s.ColdAfter = bytes, true, coldAfter }
	}
	dryRun := series.AlterOptions{DryRun: true}
	equal(t, alterWith(t, store, dryRun, budget(64<<20, 0)), series.Removal{})
	equal(t, alterWith(t, store, dryRun, budget(128<<10, time.Hour)), series.Removal{})
	_, err := store.Alter(t.Context(), budget(128<<10, 0))
	wantError(t, err, series.ErrInvalid, "would remove about ")

	removal := alterWith(t, store, series.AlterOptions{Force: true}, budget(128<<10, 0))
	sweep(t, store)
	equal(t, removal, series.Removal{Series: 1, Points: 50_000 - count(t, store), Estimated: true})
}

func TestOnlyAForcedAlterGoesOnWithoutACount(t *testing.T) {
	t.Parallel()
	folder, clock := t.TempDir(), newClock(3*hour)
	store := start(t, redistest.Start(t).Client(), clock.drives, withFolder(folder)).create(t, series.Settings{ColdAfter: time.Hour})
	write(t, store, "a", noise(7000)...)
	sweep(t, store)
	check(t, os.Remove(coldFiles(t, folder)[0]))
	shorten := func(s *series.Settings) { s.Retention = 2 * time.Hour }
	_, err := store.Alter(t.Context(), shorten)
	wantError(t, err, series.ErrDamaged, "nothing was changed")
	equal(t, alterWith(t, store, series.AlterOptions{Force: true}, shorten), series.Removal{Estimated: true})
}

func TestADeleteRemovesWhatItsPreviewCounts(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		clock := newClock(0)
		store := start(t, client, own, clock.drives).create(t, series.Settings{Layout: layout, Retention: time.Hour, Rollups: twoTiers})
		live(t, store, clock, 3*hour, "a")
		sweep(t, store)
		_, err := store.PreviewDelete(t.Context(), selector("a"), series.Span{From: second, To: hour})
		wantError(t, err, series.ErrInvalid, "would split")

		span := series.Span{From: hour, To: 150*minute - ms}
		preview, err := store.PreviewDelete(t.Context(), selector("a"), span)
		check(t, err)
		equal(t, preview, series.Deleted{Series: 1, Points: 180, Buckets: 61})
		equal(t, count(t, store), 360)
		equal(t, remove(t, store, "a", span), preview)
		equal(t, count(t, store), 180)
	})
}
