package series_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// aged is a store whose series "a" has had 360 points an hour.
type aged struct {
	*series.Store
	db    process
	redis *redis.Client
	clock *clock
	// midSweep, if set, runs once between a sweep's first fold and its first batch.
	midSweep func()
}

func newAged(t *testing.T, age series.Time, settings series.Settings, tweaks ...tweak) *aged {
	t.Parallel()
	a := &aged{redis: redistest.Start(t).Client(), clock: newClock(0)}
	a.db = start(t, a.redis, append(tweaks, a.clock.drives, withObjects(pausingObjects{openObjects(t.TempDir()), &a.midSweep}))...)
	a.Store = a.db.create(t, settings)
	live(t, a.Store, a.clock, age, "a")
	return a
}

type pausingObjects struct {
	series.Objects
	pause *func()
}

func (p pausingObjects) List(ctx context.Context, prefix string, visit func(string, int64) error) error {
	if pause := *p.pause; pause != nil {
		*p.pause = nil
		pause()
	}
	return p.Objects.List(ctx, prefix, visit)
}

// known counts the points of which the store has any record.
func known(t *testing.T, store *series.Store) float64 {
	t.Helper()
	return aggregate(t, store, series.BucketQuery{Span: series.AllTime()}, series.Count)[0].Values[0][0]
}

var hourly = []series.Rollup{{Step: time.Hour}}

func TestASeriesThatStopsMidBucketExpiresAndLeavesNoKey(t *testing.T) {
	a := newAged(t, 140*minute, series.Settings{
		Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: 10 * time.Hour}, {Step: time.Hour, Keep: 20 * time.Hour}},
	})
	a.clock.advance(5 * hour)
	equal(t, sweep(t, a.Store), series.Swept{Expired: 840})
	equal(t, len(aggregate(t, a.Store, series.BucketQuery{Span: series.AllTime(), Step: "1m"})[0].Starts), 140)
	a.clock.advance(100 * hour)
	equal(t, sweep(t, a.Store), series.Swept{Retired: 1})
	equal(t, keys(t, a.redis, "*}:[sp]:*:*"), []string{})
}

func TestAStuckSeriesDoesNotHarmAnotherInASweep(t *testing.T) {
	a := newAged(t, 5*minute, series.Settings{Retention: time.Hour, ColdAfter: 59 * time.Minute},
		func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxBacklog = 30_000 })
	dense := func(first, end int) []series.Point {
		points := noise(end)[first:]
		for i := range points {
			points[i].Time /= 1000
		}
		return points
	}
	fillPage(t, a.Store, 0)
	for _, run := range [][]series.Point{dense(0, 1024), dense(1024, 3000)} {
		write(t, a.Store, "good", run...)
		flush(t, a.Store)
	}
	check(t, a.redis.Set(t.Context(), keys(t, a.redis, "*}:p:0")[0], "junk", 0).Err())
	write(t, a.Store, "a", at(second, 1))
	a.clock.advance(55*minute + 100*ms)
	a.midSweep = func() { write(t, a.Store, "good", dense(1500, 12_500)...) }
	_, err := a.Sweep(t.Context())
	wantError(t, err, series.ErrDamaged, "series a")
	samePoints(t, read(t, a.Store, "good"), dense(100, 12_500))
}

func TestADeleteDuringASweepTakesOnlyItsOwnPoints(t *testing.T) {
	a := newAged(t, 3*hour, series.Settings{Retention: time.Hour, ColdAfter: 59 * time.Minute, Rollups: hourly})
	a.midSweep = func() { remove(t, a.Store, "a", series.Span{}) }
	sweep(t, a.Store)
	equal(t, known(t, a.Store), 3*360-1)
}

func TestATierIsKeptUntilItsReplacementCanDoWithoutIt(t *testing.T) {
	a := newAged(t, 6*hour, series.Settings{Retention: time.Hour, Rollups: hourly})
	sweep(t, a.Store)
	alter(t, a.Store, func(s *series.Settings) { s.Rollups = []series.Rollup{{Step: 24 * time.Hour}} })
	sweep(t, a.Store)
	live(t, a.Store, a.clock, 20*hour, "a")
	equal(t, known(t, a.Store), 26*360)
	sweep(t, a.Store)
	equal(t, []float64{known(t, a.Store), float64(count(t, a.Store))}, []float64{26 * 360, 2 * 360})
	_, err := a.Aggregate(t.Context(), series.BucketQuery{Span: series.AllTime(), Step: "1h"})
	wantError(t, err, series.ErrInvalid, "only its 1d rollups remain")
}

func TestATierKeptForLongerIsFilledBack(t *testing.T) {
	a := newAged(t, 6*hour, series.Settings{Retention: 10 * time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: time.Hour}}})
	sweep(t, a.Store)
	alter(t, a.Store, func(s *series.Settings) { s.Rollups[0].Keep = 0 })
	a.clock.advance(20 * hour)
	sweep(t, a.Store)
	equal(t, []float64{known(t, a.Store), float64(count(t, a.Store))}, []float64{6 * 360, 0})
}

func TestDeletingExpiredTimesOpensThemAgain(t *testing.T) {
	a := newAged(t, 3*hour, series.Settings{KeepLast: 100, Rollups: hourly})
	sweep(t, a.Store)
	remove(t, a.Store, "a", series.AllTime())
	write(t, a.Store, "a", ramp(0, 1000)...)
	for range 2 {
		equal(t, known(t, a.Store), 1000)
		flush(t, a.Store)
	}
}

func TestMigratingRefusesTiersThatWouldDropHistory(t *testing.T) {
	a := newAged(t, 6*hour, series.Settings{Retention: time.Hour, Rollups: hourly})
	sweep(t, a.Store)
	_, err := a.db.Create(t.Context(), "finer", series.Settings{Rollups: []series.Rollup{{Step: time.Minute}}})
	check(t, err)
	_, err = a.db.Migrate(t.Context(), "s", "finer", series.MigrateOptions{})
	wantError(t, err, series.ErrInvalid, "tiers cannot hold")
	equal(t, sweep(t, a.Store).Held, false)
}

func TestARepeatedWriteIsNotJudgedAgain(t *testing.T) {
	a := newAged(t, 0, series.Settings{Duplicates: series.KeepSum, MaxAge: time.Minute, RateLimit: series.RateLimit{PerSecond: 0.01, Burst: 3}})
	for range 3 {
		check(t, a.WriteOnce(t.Context(), "id", samples("a", ramp(0, 2)...)))
		a.clock.advance(minute)
	}
	equal(t, read(t, a.Store, "a"), ramp(0, 2))
}

func TestASeriesThatLostItsKeysCanBeDeletedAndWrittenAgain(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		store := start(t, client, own).create(t, series.Settings{Layout: layout})
		for _, lost := range []string{"*}:p:0:*", "*}:" + firstHead(layout), "*}:series:a"} {
			write(t, store, "a", ramp(10, 20)...)
			flush(t, store)
			client.Del(t.Context(), keys(t, client, prefixOf(own)+lost)...)
			remove(t, store, "a", series.AllTime())
			write(t, store, "a", ramp(15, 17)...)
			flush(t, store)
			equal(t, read(t, store, "a"), ramp(15, 17))
		}
	})
}

// One process writes, late points among them, while two others sweep and one
// reads. Every point is worth 1, so an hour's sum shows a loss or a double in
// whichever tier, file or log the hour happens to be.
func TestReadersSeeWholeAnswersWhileDataAges(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		const hours, perHour = 8, 240
		clock, folder := newClock(0), withFolder(t.TempDir())
		open := func() *series.Store {
			return start(t, client, own, clock.drives, folder, withUpkeep).create(t, series.Settings{
				Layout: layout, Duplicates: series.KeepSum, Shards: 2, Retention: 4 * time.Hour, ColdAfter: time.Hour,
				Rollups: []series.Rollup{{Step: time.Minute, Keep: 6 * time.Hour}, {Step: time.Hour}},
			})
		}
		writer, reader := open(), open()
		var complete atomic.Int64
		checkHours := func() error {
			n := complete.Load()
			if n == 0 {
				return nil
			}
			answer, err := reader.Aggregate(t.Context(), series.BucketQuery{
				Span: series.Span{To: series.Time(n)*hour - 1}, Step: "1h", By: []string{"__name__"}, Aggregations: []series.Aggregation{series.Sum},
			})
			if err == nil && !slices.Equal(answer.Series[0].Values[0], slices.Repeat([]float64{3 * perHour}, int(n))) {
				err = fmt.Errorf("the sums of %d hours are %v", n, answer.Series[0].Values[0])
			}
			return err
		}
		sweeper := func(store *series.Store) func() error {
			return func() error { _, err := store.Sweep(t.Context()); return err }
		}
		var others errgroup.Group
		for _, work := range []func() error{checkHours, sweeper(open()), sweeper(open())} {
			others.Go(func() (err error) {
				for err == nil && complete.Load() < hours {
					err = work()
				}
				return err
			})
		}
		// An hour gets half its points on time, and the others two hours late.
		half := func(h, offset series.Time) {
			for t0 := h*hour + offset; t0 < (h+1)*hour; t0 += 10 * minute {
				var batch []series.Sample
				for i := range series.Time(perHour / 12) {
					batch = append(batch, fleet(3, at(t0+i*30*second, 1))...)
				}
				check(t, writer.Write(t.Context(), batch))
			}
		}
		for h := range series.Time(hours + 2) {
			clock.advance(hour)
			half(h, 0)
			if h >= 2 {
				half(h-2, 15*second)
				complete.Add(1)
			}
			flush(t, writer)
		}
		check(t, cmp.Or(others.Wait(), checkHours()))
	})
}
