package series_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const oneDay = 24 * hour

// ones returns a point worth 1 for each step from first up to end.
func ones(first, end, step series.Time) (points []series.Point) {
	for t := first; t < end; t += step {
		points = append(points, at(t, 1))
	}
	return points
}

// wantKnown checks the count of all points, before a fold, after it and after a sweep.
func wantKnown(t *testing.T, store *series.Store, want int) {
	t.Helper()
	equal(t, known(t, store), float64(want))
	flush(t, store)
	equal(t, known(t, store), float64(want))
	sweep(t, store)
	equal(t, known(t, store), float64(want))
}

// refusedAsLate returns the indexes that a write's error refuses, which must be all that it says.
func refusedAsLate(t *testing.T, err error) (indexes []int) {
	t.Helper()
	partial, ok := errors.AsType[*series.WriteError](err)
	if !ok || len(partial.NotStored)+len(partial.Unknown) > 0 {
		check(t, err)
		return nil
	}
	for _, r := range partial.Refused {
		equal(t, r.Guard, series.GuardExpired)
		indexes = append(indexes, r.Index)
	}
	return indexes
}

func TestLateHistoryIsKept(t *testing.T) {
	const now = 100 * oneDay
	week := series.Settings{Retention: 7 * 24 * time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: 90 * 24 * time.Hour}}}
	type situation struct {
		settings series.Settings
		run      func(*testing.T, *series.Store)
	}
	situations := map[string]situation{
		"a backfill under keep-last": {series.Settings{KeepLast: 100, Rollups: hourly}, func(t *testing.T, store *series.Store) {
			write(t, store, "a", ones(now-150*minute, now, minute)...)
			for i := range 10 {
				start := now - 11*oneDay + series.Time(i)*oneDay + 30*minute
				write(t, store, "a", ones(start, start+oneDay, 20*minute)...)
				wantKnown(t, store, 150+72*(i+1))
			}
			equal(t, count(t, store), 120)
		}},
		"a longer retention": {series.Settings{Retention: time.Hour, Rollups: twoTiers}, func(t *testing.T, store *series.Store) {
			write(t, store, "a", ones(now-5*hour, now, 10*minute)...)
			sweep(t, store)
			alter(t, store, func(s *series.Settings) { s.Retention = 10 * time.Hour })
			late := ones(now-12*hour+second, now-hour, hour)
			write(t, store, "a", late...)
			for range 2 {
				wantKnown(t, store, 30+len(late))
				equal(t, read(t, store, "a"), slices.Concat(late[2:], ones(now-hour, now, 10*minute)))
			}
		}},
		"a longer tier": {series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour, Keep: 5 * time.Hour}}}, func(t *testing.T, store *series.Store) {
			alter(t, store, func(s *series.Settings) { s.Rollups[0].Keep = 0 })
			write(t, store, "a", ones(now-10*hour, now, hour)...)
			alter(t, store, func(s *series.Settings) { s.Rollups[0].Keep = 5 * time.Hour })
			sweep(t, store)
			wantError(t, store.Write(t.Context(), samples("a", at(now-6*hour, 1))), series.ErrInvalid, "the 5h for which the store keeps rollups")
			alter(t, store, func(s *series.Settings) { s.Rollups[0].Keep = 0 })
			write(t, store, "a", ones(now-20*hour, now-5*hour, hour)...)
			wantKnown(t, store, 20)
		}},
		"a day that was deleted": {week, func(t *testing.T, store *series.Store) {
			write(t, store, "a", ones(now-10*oneDay, now, hour)...)
			sweep(t, store)
			day := series.Span{From: now - 9*oneDay, To: now - 8*oneDay - ms}
			for _, folded := range []bool{false, true} {
				remove(t, store, "a", day)
				if folded {
					flush(t, store)
				}
				write(t, store, "a", ones(day.From, day.To, 30*minute)...)
				wantKnown(t, store, 240+24)
			}
		}},
		"a month in any order": {week, func(t *testing.T, store *series.Store) {
			write(t, store, "a", at(now, 1))
			// Each batch's first and last buckets are shared with its neighbours.
			var batches [][]series.Point
			for start := now - 30*oneDay + 30*second; start < now-2*oneDay; start += 2 * oneDay {
				batches = append(batches, slices.Concat(ones(start, start+30*second, second), ones(start+hour, start+2*oneDay, 4*hour), ones(start+2*oneDay-30*second, start+2*oneDay, second)))
			}
			total := 1
			for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(batches)) {
				check(t, store.Write(t.Context(), slices.Concat(samples("a", batches[i]...), samples("new", batches[i]...))))
				total += 2 * len(batches[i])
				sweep(t, store)
				equal(t, sumOfAll(t, store), float64(total))
			}
			for _, batch := range batches {
				refusedAsLate(t, store.Write(t.Context(), samples("a", batch...)))
			}
			equal(t, sumOfAll(t, store), float64(total))
			sweep(t, store)
			equal(t, sumOfAll(t, store), float64(total))
		}},
	}
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		db := start(t, client, own, newClock(now).drives)
		for name, s := range situations {
			t.Run(name, func(t *testing.T) {
				s.settings.Layout, s.settings.Rollups = layout, slices.Clone(s.settings.Rollups)
				defer func() { check(t, db.Drop(t.Context(), "s")) }()
				s.run(t, db.create(t, s.settings))
			})
		}
	})
}

func sumOfAll(t *testing.T, store *series.Store) (total float64) {
	t.Helper()
	for _, b := range aggregate(t, store, series.BucketQuery{Span: series.AllTime()}, series.Sum) {
		total += b.Values[0][0]
	}
	return total
}

// newRolledUp returns a store in which only a summary remains of a point for each second from 00:10 to 00:50.
func newRolledUp(t *testing.T, settings series.Settings) *aged {
	settings.Retention, settings.Rollups = time.Hour, hourly
	a := newAged(t, 0, settings)
	a.clock.advance(10 * hour)
	write(t, a.Store, "a", noise(3000)[600:]...)
	write(t, a.Store, "a", at(10*minute, 1), at(50*minute, 2))
	sweep(t, a.Store)
	equal(t, count(t, a.Store), 0)
	return a
}

func TestALatePointThatMayBeARepeatIsRefusedByEveryKindOfWrite(t *testing.T) {
	a, ctx := newRolledUp(t, series.Settings{Shards: 2}), t.Context()
	before := int(known(t, a.Store))
	batch := slices.Concat(samples("a", at(minute, 5), at(30*minute, 5), at(50*minute, 2), at(50*minute, 3)), samples("b", at(30*minute, 5)))

	err := a.WriteWhole(ctx, batch)
	wantError(t, err, series.ErrInvalid, "may be a repeat")
	equal(t, sumOfCounts(t, a.Store), before)

	preview, err := a.PreviewImport(ctx)
	check(t, err)
	check(t, preview.Write(ctx, batch))
	foretold, err := preview.Finish(ctx)
	check(t, err)

	equal(t, refusedAsLate(t, a.Write(ctx, batch)), []int{1, 3})
	for range 2 {
		equal(t, refusedAsLate(t, a.WriteOnce(ctx, "id", batch)), []int{1, 3})
	}
	load := a.Import()
	check(t, load.Write(ctx, batch))
	report, err := load.Finish(ctx)
	check(t, err)
	equal(t, []int64{report.Stored, report.Repeated, report.Refused[series.GuardExpired]}, []int64{3, 3, 2})
	equal(t, []any{foretold.Stored, foretold.Refused}, []any{report.Stored, report.Refused})

	equal(t, sumOfCounts(t, a.Store), before+2)
	sweep(t, a.Store)
	equal(t, sumOfCounts(t, a.Store), before+2)
	info, err := a.Info(ctx)
	check(t, err)
	equal(t, info.Refused[series.GuardExpired], 10)
}

func sumOfCounts(t *testing.T, store *series.Store) (total int) {
	t.Helper()
	for _, b := range aggregate(t, store, series.BucketQuery{Span: series.AllTime()}, series.Count) {
		total += int(b.Values[0][0])
	}
	return total
}

func TestAdoptingAndMigratingBringLatePoints(t *testing.T) {
	a, ctx := newRolledUp(t, series.Settings{}), t.Context()
	before := int(known(t, a.Store))
	check(t, a.redis.ZAdd(ctx, "old:a", redis.Z{Score: 60_000, Member: "60000:1"}, redis.Z{Score: 1_800_500, Member: "1800500:1"}).Err())
	report := adoptAll(t, a.Store, series.AdoptOptions{Pattern: "old:{name}", Format: series.KeyFormat{TimeUnit: "ms"}})
	equal(t, []int64{report.Copied, report.Expired}, []int64{1, 1})

	write(t, a.Store, "a", at(55*minute, 1))
	_, err := a.db.Migrate(ctx, "s", "copy", series.MigrateOptions{Layout: series.SortedSets})
	check(t, err)
	wantKnown(t, a.db.Store("copy"), before+2)
}

func TestMuchLateHistoryGoesIntoEveryTier(t *testing.T) {
	a := newAged(t, 0, series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Second}, {Step: time.Minute, Keep: 30 * time.Hour}, {Step: time.Hour}}})
	a.clock.advance(20 * hour)
	write(t, a.Store, "a", ones(0, 10*hour, 4*second)...)
	sweep(t, a.Store)
	write(t, a.Store, "a", ones(500*ms, 10*hour, 2*second)...)
	for range 2 {
		for _, step := range []series.Step{"1s", "1m", "1h"} {
			total := 0.0
			for _, n := range aggregate(t, a.Store, series.BucketQuery{Span: series.AllTime(), Step: step}, series.Count)[0].Values[0] {
				total += n
			}
			equal(t, total, 27_000)
		}
		sweep(t, a.Store)
	}
	equal(t, count(t, a.Store), 0)
}

// The writers send every batch twice, while sweeps expire what they have sent. Whatever is not
// refused must be there, and nothing twice.
func TestResendsRaceWithSweepsAndCountOnce(t *testing.T) {
	t.Parallel()
	const batches = 40
	client, clock := redistest.Start(t).Client(), newClock(10*oneDay)
	open := func() *series.Store {
		return start(t, client, clock.drives).create(t, series.Settings{Retention: time.Hour, Rollups: twoTiers})
	}
	var group errgroup.Group
	var writing atomic.Int64
	for _, name := range []string{"a", "a", "b"} {
		store := open()
		writing.Add(1)
		group.Go(func() error {
			defer writing.Add(-1)
			for i := range series.Time(2 * batches) {
				err := store.Write(t.Context(), samples(name, ones(i/2*45*second, (i/2+1)*45*second, second)...))
				if err != nil && !errors.Is(err, series.ErrInvalid) {
					return err
				}
			}
			return nil
		})
	}
	sweeper := open()
	for writing.Load() > 0 {
		sweep(t, sweeper)
	}
	check(t, group.Wait())
	equal(t, sumOfAll(t, sweeper), 2*45*batches)
	sweep(t, sweeper)
	equal(t, []float64{sumOfAll(t, sweeper), float64(count(t, sweeper))}, []float64{2 * 45 * batches, 0})
}

func TestAWriteDuringASweepKeepsItsTimesFromExpiring(t *testing.T) {
	a := newAged(t, 0, series.Settings{Retention: time.Hour, ColdAfter: 59 * time.Minute, Rollups: hourly})
	a.clock.advance(10 * hour)
	points := ones(0, hour, second)
	write(t, a.Store, "a", points...)
	a.midSweep = func() { write(t, a.Store, "a", points...) }
	equal(t, sweep(t, a.Store).Expired, 0)
	wantKnown(t, a.Store, len(points))
	equal(t, count(t, a.Store), 0)
}

func TestALateWriteOpensAFenceThatADeadSweepLeftClosed(t *testing.T) {
	a := newRolledUp(t, series.Settings{})
	before := int(known(t, a.Store))
	check(t, a.redis.HSet(t.Context(), keys(t, a.redis, "*}:shard")[0], "expiry", "closed").Err())
	write(t, a.Store, "a", at(minute, 1))
	wantKnown(t, a.Store, before+1)
}

func TestASparseBacklogMayComePointByPointInAnyOrder(t *testing.T) {
	a := newAged(t, 0, series.Settings{Retention: time.Hour, Rollups: twoTiers})
	a.clock.advance(10 * oneDay)
	// A counter that starts again from zero at every seventh point.
	var points []series.Point
	growth := 0.0
	for i := range 4 * 180 {
		points = append(points, at(series.Time(i)*15*second, float64(i%7)))
		growth += min(float64(i%7), 1)
	}
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	for batch := range slices.Chunk(points, 100) {
		sweep(t, a.Store)
		write(t, a.Store, "a", batch...)
	}
	for range 2 {
		got := aggregate(t, a.Store, series.BucketQuery{Span: series.Span{To: oneDay - 1}, Step: "1d"}, series.Count, series.Increase)
		equal(t, got[0].Values, [][]float64{{float64(len(points))}, {growth}})
		sweep(t, a.Store)
		write(t, a.Store, "a", points...)
	}
	equal(t, count(t, a.Store), 0)
}
