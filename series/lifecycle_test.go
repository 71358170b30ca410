package series_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// clock is the time by which data ages, moved by hand.
type clock struct{ micros atomic.Int64 }

func newClock(t series.Time) *clock {
	c := new(clock)
	c.advance(t)
	return c
}

func (c *clock) time() series.Time      { return series.Time(c.micros.Load()) }
func (c *clock) advance(by series.Time) { c.micros.Add(int64(by)) }

func (c *clock) drives(o *series.Options, _ *shard.Tuning) {
	o.Clock = func() time.Time { return c.time().UTC() }
}

// live lets time pass while each series gets a point every ten seconds.
func live(t *testing.T, store *series.Store, clock *clock, duration series.Time, names ...string) {
	t.Helper()
	for end := clock.time() + duration; clock.time() < end; clock.advance(5 * minute) {
		var points []series.Point
		for t0 := clock.time(); t0 < clock.time()+5*minute; t0 += 10 * second {
			points = append(points, at(t0, float64(t0/second%977)/4))
		}
		for _, name := range names {
			write(t, store, name, points...)
		}
	}
}

func sweep(t *testing.T, store *series.Store) series.Swept {
	t.Helper()
	swept, err := store.Sweep(t.Context())
	check(t, err)
	return swept
}

func openObjects(location string) series.Objects {
	store, err := objects.Open(location)
	if err != nil {
		panic(err)
	}
	return store
}

func withObjects(store series.Objects) tweak {
	return func(o *series.Options, _ *shard.Tuning) { o.Objects = store }
}

func withFolder(path string) tweak { return withObjects(openObjects(path)) }

func coldFiles(t *testing.T, folder string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "*/series/*/*/*/*.cold"))
	check(t, err)
	return files
}

func TestRetentionRemovesOldPointsAndThenIdleSeries(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		clock := newClock(0)
		store := start(t, client, own, clock.drives).create(t, series.Settings{Layout: layout, Retention: time.Hour})
		live(t, store, clock, hour, "idle", "busy")
		live(t, store, clock, 90*minute, "busy")
		equal(t, sweep(t, store), series.Swept{Expired: 360 + 540, Retired: 1})
		points := read(t, store, "busy")
		equal(t, []series.Time{points[0].Time, series.Time(len(points))}, []series.Time{90 * minute, 360})
		equal(t, keys(t, client, prefixOf(own)+":*idle"), []string{})
		equal(t, strings.Contains(client.Get(t.Context(), keys(t, client, prefixOf(own)+":*:page:0")[0]).Val(), "idle"), false)
	})
}

func TestKeepLast(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		store := start(t, client, own).create(t, series.Settings{Layout: layout, KeepLast: 1500})
		write(t, store, "long", ramp(0, 4000)...)
		write(t, store, "short", ramp(0, 1510)...)
		sweep(t, store)
		samePoints(t, read(t, store, "long"), ramp(2500, 4000))
		samePoints(t, read(t, store, "short"), ramp(0, 1510))
	})
}

func TestUpkeepSweepsByTheClock(t *testing.T) {
	t.Parallel()
	clock := newClock(hour)
	store := start(t, redistest.Start(t).Client(), clock.drives, withUpkeep).create(t, series.Settings{Retention: time.Hour})
	live(t, store, clock, 2*hour, "a")
	redistest.Eventually(t, "a sweep", func() bool { return count(t, store) == 360 })
}

func TestSweepsWorkAtMaxmemory(t *testing.T) {
	t.Parallel()
	client, clock := redistest.Start(t).Client(), newClock(0)
	store := start(t, client, clock.drives, withFolder(t.TempDir())).create(t, series.Settings{
		Layout: series.SortedSets, Retention: 2 * time.Hour, ColdAfter: time.Hour, Rollups: twoTiers,
	})
	live(t, store, clock, 3*hour, "a")
	check(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	equal(t, sweep(t, store), series.Swept{Expired: 360, Archived: 360, FilesWritten: 1})
	equal(t, len(read(t, store, "a")), 720)
}

// metered counts the bytes read from an object store, and can spoil its writes.
type metered struct {
	series.Objects
	read  atomic.Int64
	spoil atomic.Bool
}

func (m *metered) ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error) {
	m.read.Add(int64(size))
	return m.Objects.ReadRange(ctx, name, offset, size)
}

func (m *metered) Put(ctx context.Context, name string, data []byte) error {
	if m.spoil.Load() {
		data = slices.Clone(data)
		data[len(data)/2]++
	}
	return m.Objects.Put(ctx, name, data)
}

func TestTheColdTierOnS3(t *testing.T) {
	t.Parallel()
	s3, client, clock := objectstest.StartS3(t), redistest.Start(t).Client(), newClock(50_000*second)
	bucket := &metered{Objects: openObjects(s3.URL())}
	db := start(t, client, clock.drives, withObjects(bucket))
	store := db.create(t, series.Settings{ColdAfter: time.Hour})
	want := noise(50_000)
	write(t, store, "a", want...)
	write(t, store, "b", want...)

	bucket.spoil.Store(true)
	_, err := store.Sweep(t.Context())
	wantError(t, err, series.ErrTryAgain, "its points stay in Redis")
	bucket.spoil.Store(false)
	equal(t, sweep(t, store).Archived, 2*(50_000-3600))
	info, err := store.Info(t.Context())
	check(t, err)
	if bytes := memory(t, store); info.ColdPoints != 2*(50_000-3600) || bytes > info.ColdBytes/8 {
		t.Errorf("%d points are cold, in %d bytes, and Redis holds %d", info.ColdPoints, info.ColdBytes, bytes)
	}
	samePoints(t, read(t, store, "a"), want)

	bucket.read.Store(0)
	page, err := store.Range(t.Context(), series.RangeQuery{Selector: selector("b"), Span: series.Span{From: hour, To: hour + 9*second}})
	check(t, err)
	samePoints(t, page.Series[0].Points, want[3600:3610])
	if n := bucket.read.Load(); n > 32<<10 {
		t.Errorf("ten points took %d bytes of %d", n, info.ColdBytes)
	}

	// With the bucket down, cold reads fail whole, and a late point waits in the log.
	s3.Stop()
	_, err = tryRead(t.Context(), store, "a")
	wantError(t, err, series.ErrTryAgain, "")
	want[5].Value = -1
	write(t, store, "a", want[5])
	wantError(t, store.Flush(t.Context()), series.ErrTryAgain, "")
	s3.Start()
	sweep(t, store)
	samePoints(t, read(t, store, "a"), want)

	check(t, db.Drop(t.Context(), "s"))
	check(t, bucket.List(t.Context(), "", func(name string, _ int64) error { return fmt.Errorf("%s is left", name) }))
}

func TestColdFilesOutliveTheirLastReferenceByADay(t *testing.T) {
	t.Parallel()
	folder, clock := t.TempDir(), newClock(3*hour)
	store := start(t, redistest.Start(t).Client(), clock.drives, withFolder(folder)).create(t, series.Settings{ColdAfter: time.Hour})
	write(t, store, "large", noise(7000)...)
	write(t, store, "small", noise(500)...)
	sweep(t, store)
	first := coldFiles(t, folder)

	// The file has deleted points, so the rest of it moves to another at the first sweep.
	remove(t, store, "large", series.AllTime())
	equal(t, sweep(t, store).FilesWritten, 1)
	clock.advance(23 * hour)
	equal(t, sweep(t, store).FilesDeleted, 0)
	clock.advance(2 * hour)
	equal(t, sweep(t, store).FilesDeleted, 1)
	if left := coldFiles(t, folder); len(left) != 1 || left[0] == first[0] {
		t.Errorf("files went from %v to %v", first, left)
	}
	samePoints(t, read(t, store, "small"), noise(500))
}

func TestAColdFileThatHasMostlyExpiredIsRewritten(t *testing.T) {
	t.Parallel()
	clock := newClock(3 * hour)
	store := start(t, redistest.Start(t).Client(), clock.drives, withFolder(t.TempDir())).create(t, series.Settings{ColdAfter: time.Hour, Retention: 4 * time.Hour})
	write(t, store, "large", noise(3000)...)
	write(t, store, "small", at(90*minute, 1))
	sweep(t, store)
	clock.advance(2 * hour)
	equal(t, []int{sweep(t, store).FilesWritten, sweep(t, store).FilesWritten}, []int{0, 1})
	equal(t, read(t, store, "small"), []series.Point{at(90*minute, 1)})
}

func TestColdDataIsWholeOrAnError(t *testing.T) {
	t.Parallel()
	folder, client, clock := t.TempDir(), redistest.Start(t).Client(), newClock(3*hour)
	store := start(t, client, clock.drives, withFolder(folder)).create(t, series.Settings{ColdAfter: time.Hour})
	write(t, store, "a", noise(500)...)

	stranger := start(t, client, clock.drives, withFolder(t.TempDir())).Store("s")
	_, err := stranger.Sweep(t.Context())
	wantError(t, err, series.ErrInvalid, "same --objects")
	equal(t, sweep(t, store).Archived, 500)
	_, err = tryRead(t.Context(), stranger, "a")
	wantError(t, err, series.ErrInvalid, "same --objects")

	file := coldFiles(t, folder)[0]
	data, err := os.ReadFile(file)
	check(t, err)
	data[100]++
	for words, damage := range map[string]func() error{
		"checksum": func() error { return os.WriteFile(file, data, 0o600) },
		"missing":  func() error { return os.Remove(file) },
	} {
		check(t, damage())
		_, err = tryRead(t.Context(), store, "a")
		wantError(t, err, series.ErrDamaged, words)
	}
}

func TestASweepCutOffAtAnyStepLosesNothing(t *testing.T) {
	r := newRig(t)
	ctx, clock, folder := t.Context(), newClock(0), withFolder(t.TempDir())
	direct, err := start(t, r.redis, clock.drives, folder).Create(ctx, "z", series.Settings{
		Layout: series.Strings, Retention: 3 * time.Hour, ColdAfter: time.Hour, Rollups: twoTiers,
	})
	check(t, err)
	proxied := start(t, r.proxy.Client(), clock.drives, folder, func(o *series.Options, _ *shard.Tuning) { o.Patience = 100 * time.Millisecond }).Store("z")
	live(t, direct, clock, 3*hour, "a")
	for step, finished := 1, false; !finished; step++ {
		live(t, direct, clock, hour, "a")
		flush(t, direct)
		held, _ := r.proxy.Hold(nth(step, committing))
		done := make(chan error, 1)
		go func() { _, err := proxied.Sweep(ctx); done <- err }()
		select {
		case err := <-done:
			check(t, err)
			finished = step > 3
		case <-held:
			r.proxy.Cut()
			wantError(t, <-done, series.ErrTryAgain, "")
			r.proxy.Restore()
			check(t, r.redis.HSet(ctx, r.key("*:z:*:shard"), "lease_until", 1).Err())
		}
		for range 2 {
			hours := aggregate(t, direct, series.BucketQuery{Span: series.AllTime(), Step: "1h"}, series.Count)[0].Values[0]
			equal(t, hours, slices.Repeat([]float64{360}, int(clock.time()/hour)))
			page, err := direct.Range(ctx, series.RangeQuery{Span: series.Span{From: clock.time() - 3*hour, To: clock.time()}})
			check(t, err)
			equal(t, len(page.Series[0].Points), 3*360)
			sweep(t, direct)
		}
		equal(t, len(keys(t, r.redis, "*:point:*")), 360)
	}
}

func TestAMemoryBudget(t *testing.T) {
	const budget, batch = 256 << 10, 4000
	for name, settings := range map[string]series.Settings{
		"refuses":  {},
		"expires":  {AgeOut: true},
		"archives": {AgeOut: true, ColdAfter: 1000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings.MemoryBudget = budget
			points, clock := noise(25*batch), newClock(25*batch*second)
			store := start(t, redistest.Start(t).Client(), clock.drives, withFolder(t.TempDir()), withUpkeep).create(t, settings)
			var err error
			written := 0
			for ; written < len(points) && err == nil; written += batch {
				err = store.Write(t.Context(), samples("a", points[written:written+batch]...))
			}
			sweep(t, store)
			if bytes := memory(t, store); bytes > budget*11/10 || bytes < budget/2 {
				t.Errorf("the store takes %d bytes of a budget of %d", bytes, budget)
			}
			got := read(t, store, "a")
			switch name {
			case "refuses":
				wantError(t, err, series.ErrTryAgain, "memory budget is spent")
				samePoints(t, got, points[:written-batch])
				info, infoErr := store.Info(t.Context())
				check(t, infoErr)
				equal(t, info.Refused[series.GuardMemory], batch)
				remove(t, store, "a", series.Span{To: 3 * batch * second})
				err = store.Write(t.Context(), samples("a", points[written]))
			case "expires":
				samePoints(t, got, points[len(points)-len(got):])
			case "archives":
				samePoints(t, got, points)
			}
			check(t, err)
		})
	}
}
