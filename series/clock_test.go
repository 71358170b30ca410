package series_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/uptime"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// skewedTime changes Redis's answers to TIME: the next by once, and all by lasting.
type skewedTime struct{ once, lasting atomic.Int64 }

func (*skewedTime) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*skewedTime) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (s *skewedTime) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if told, ok := cmd.(*redis.TimeCmd); ok {
			told.SetVal(told.Val().Add(time.Duration(s.once.Swap(0) + s.lasting.Load())))
		}
		return err
	}
}

// skewed is a store on Redis's clock. It has a point for each of the last 36 hours, some in
// a cold file, and a cold file that is out of use.
type skewed struct {
	skewedTime
	client *redis.Client
	// command opens the store in a new process.
	command func() *series.Store
}

func newSkewed(t *testing.T) *skewed {
	t.Parallel()
	s, folder := &skewed{client: redistest.Start(t).Client()}, withFolder(t.TempDir())
	s.client.AddHook(&s.skewedTime)
	s.command = func() *series.Store {
		return start(t, s.client, folder).create(t, series.Settings{
			Retention: 48 * time.Hour, ColdAfter: time.Hour, Rollups: []series.Rollup{{Step: time.Hour, Keep: 60 * time.Hour}},
		})
	}
	store, now := s.command(), series.Time(time.Now().UnixMicro())
	for _, name := range []string{"gone", "a"} {
		write(t, store, name, ones(now-36*hour, now, hour)...)
		sweep(t, store)
	}
	remove(t, store, "gone", series.AllTime())
	sweep(t, store)
	return s
}

func (s *skewed) wantNothingExpired(t *testing.T) {
	t.Helper()
	swept := sweep(t, s.command())
	equal(t, []int64{swept.Expired, int64(swept.FilesDeleted), int64(swept.Retired)}, []int64{0, 0, 0})
}

func TestAWrongClockExpiresNothing(t *testing.T) {
	s := newSkewed(t)
	for i, wrong := range []time.Duration{72 * time.Hour, -10_000 * time.Hour, 20 * time.Hour} {
		s.once.Store(int64(wrong))
		store := s.command()
		write(t, store, "a", at(series.Time(time.Now().UnixMicro())+series.Time(i)*second, 1))
		equal(t, sweep(t, store).Doubted, false)

		s.lasting.Store(int64(wrong))
		for range 2 {
			s.wantNothingExpired(t)
		}
		s.lasting.Store(0)
		s.wantNothingExpired(t)
		equal(t, []float64{known(t, store), float64(count(t, store))}, []float64{float64(37 + i), float64(37 + i)})
	}
}

func TestDataExpiresOnceTheClockHasKeptToALongPause(t *testing.T) {
	s := newSkewed(t)
	s.lasting.Store(int64(7 * 24 * time.Hour))
	equal(t, sweep(t, s.command()), series.Swept{Doubted: true})
	s.pass(t, 11*time.Minute)
	swept := sweep(t, s.command())
	equal(t, []any{swept.Doubted, swept.Expired, swept.Retired, swept.FilesDeleted > 0}, []any{false, int64(36), 1, true})
}

// pass lets time go by, on Redis's clock and in this machine's uptime.
func (s *skewed) pass(t *testing.T, d time.Duration) {
	s.lasting.Add(int64(d))
	marker := keys(t, s.client, "*}:shard")[0]
	for _, field := range []string{"clock_boot", "doubted_boot"} {
		stamp := uptime.Parse(0, s.client.HGet(t.Context(), marker, field).Val())
		stamp.Uptime -= d.Microseconds()
		check(t, s.client.HSet(t.Context(), marker, field, stamp.Origin()).Err())
	}
}

// reboot makes it seem that all sweeps so far ran before a boot, or on another machine.
func (s *skewed) reboot(t *testing.T) {
	check(t, s.client.HDel(t.Context(), keys(t, s.client, "*}:shard")[0], "clock_boot", "doubted_boot").Err())
}

// Redis's clock and this machine's agree, as they do when they are one clock.
func TestTheUptimeTellsAJumpFromAPause(t *testing.T) {
	s := newSkewed(t)
	s.lasting.Store(int64(-10 * time.Minute))
	s.reboot(t)
	equal(t, sweep(t, s.command()).Doubted, false)
	s.lasting.Store(0)
	for range 2 {
		equal(t, sweep(t, s.command()).Doubted, true)
	}
	s.lasting.Store(int64(-10 * time.Minute))
	s.pass(t, 7*24*time.Hour)
	swept := sweep(t, s.command())
	equal(t, []bool{swept.Doubted, swept.Expired > 0}, []bool{false, true})
}

func TestASecondSweepConfirmsAPauseThatBothClocksShow(t *testing.T) {
	s := newSkewed(t)
	store := s.command()
	alter(t, store, func(s *series.Settings) { s.Retention = 2 * time.Hour })
	s.sweptAt(t, time.Now().Add(-7*24*time.Hour))
	equal(t, sweep(t, store), series.Swept{Doubted: true})
	equal(t, sweep(t, store).Expired > 30, true)
	s.sweptAt(t, time.Now().Add(-8*time.Hour))
	equal(t, sweep(t, store).Doubted, true)
}

func TestCurrentPointsAreStoredAfterTheClockWasAhead(t *testing.T) {
	a := newAged(t, 2*hour, series.Settings{Retention: time.Hour, Rollups: hourly, RateLimit: series.RateLimit{PerSecond: 1, Burst: 100}})
	a.clock.advance(3 * oneDay)
	write(t, a.Store, "a", at(a.clock.time()-30*minute, 1))
	sweep(t, a.Store)
	a.clock.advance(-3 * oneDay)
	live(t, a.Store, a.clock, 10*minute, "a")
	wantKnown(t, a.Store, 720+1+60)
	equal(t, count(t, a.Store), 1+60)
}

// sweptAt makes it seem that the last sweep that was believed came at a time, before a boot.
func (s *skewed) sweptAt(t *testing.T, when time.Time) {
	s.reboot(t)
	check(t, s.client.HSet(t.Context(), keys(t, s.client, "*}:shard")[0], "clock", when.UnixMicro()).Err())
}

func TestWeeklySweepsExpireData(t *testing.T) {
	s := newSkewed(t)
	var expired []int64
	for range 2 {
		s.reboot(t)
		s.lasting.Add(int64(7 * 24 * time.Hour))
		expired = append(expired, sweep(t, s.command()).Expired)
	}
	equal(t, expired, []int64{0, 36})
}

func TestADoubtedSweepDoesNotShortenAConsumersGrace(t *testing.T) {
	s := newSkewed(t)
	store := s.command()
	_, err := store.Consumer("slow", 0).Receive(t.Context(), 0)
	check(t, err)
	write(t, store, "b", at(series.Time(time.Now().UnixMicro()), 1))
	remove(t, store, "a", series.AllTime())
	s.sweptAt(t, time.Now().Add(-7*24*time.Hour))
	equal(t, []bool{sweep(t, store).Doubted, sweep(t, store).Doubted}, []bool{true, false})
	delivery, err := store.Consumer("slow", 0).Receive(t.Context(), 0)
	check(t, err)
	equal(t, delivery.Missed, 0)
}

func TestAClockThatWasAheadDoesNotPutOffErasure(t *testing.T) {
	s := newSkewed(t)
	store := s.command()
	_, err := store.Consumer("stopped", 0).Receive(t.Context(), 0)
	check(t, err)
	write(t, store, "b", at(series.Time(time.Now().UnixMicro()), 1))
	remove(t, store, "b", series.AllTime())
	for _, ahead := range []time.Duration{10_000 * time.Hour, 0, 30 * time.Hour, 31 * time.Hour} {
		s.reboot(t)
		s.lasting.Store(int64(ahead))
		sweep(t, s.command())
	}
	equal(t, s.client.XLen(t.Context(), keys(t, s.client, "*}:log")[0]).Val(), 0)
}
