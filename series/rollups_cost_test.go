package series_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// scrapes is hosts whose series all have a point every 15 seconds.
type scrapes struct {
	hosts, each int
	// jitter is how many milliseconds late a scrape may be.
	jitter int64
	// next moves the level of a host's series, and returns its value.
	next func(r *rand.Rand, series int, level *int) float64
}

func constants(_ *rand.Rand, _ int, level *int) float64 { return float64(*level) }

func counters(r *rand.Rand, _ int, level *int) float64 {
	*level += r.IntN(51)
	return float64(*level)
}

func gauges(r *rand.Rand, _ int, level *int) float64 {
	*level += r.IntN(61) - 30
	return float64(*level) / 100
}

func allThree(r *rand.Rand, n int, level *int) float64 {
	return []func(*rand.Rand, int, *int) float64{constants, constants, counters, counters, gauges}[n%5](r, n, level)
}

func (s scrapes) write(t *testing.T, store *series.Store, from, to series.Time) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	var all []series.Sample
	for host := range s.hosts {
		var times []series.Time
		for t0 := from + series.Time(r.Int64N(14_000))*ms; t0 < to; t0 += 15 * second {
			times = append(times, t0+series.Time(r.Int64N(s.jitter+1))*ms)
		}
		for n := range s.each {
			name, level := id(fmt.Sprintf(`m%d{instance="host-%d",part="%d"}`, n/4, host, n%4)), r.IntN(1e6)
			for _, t0 := range times {
				all = append(all, series.Sample{Series: name, Time: t0, Value: s.next(r, n, &level)})
			}
		}
		if len(all) >= 100_000 || host == s.hosts-1 {
			for batch := range slices.Chunk(all, 100_000) {
				check(t, store.Write(t.Context(), batch))
			}
			all = all[:0]
		}
	}
	flush(t, store)
}

// seriesBytes is what Redis holds for the series: their catalog, pages and parts.
func seriesBytes(t *testing.T, client *redis.Client) (total int64) {
	t.Helper()
	for _, key := range slices.Concat(keys(t, client, "*}:[ps]:*"), keys(t, client, "*}:page:*")) {
		total += client.MemoryUsage(t.Context(), key).Val()
	}
	return total
}

func TestATierTakesLittleMoreThanItsPoints(t *testing.T) {
	const day = 24 * hour
	for name, c := range map[string]struct {
		scrapes
		lasts series.Time
		step  time.Duration
		most  float64
	}{
		"a fleet's hour":          {scrapes{2, 100, 0, allThree}, hour, time.Minute, 1.2},
		"uneven scrapes":          {scrapes{2, 100, 20, allThree}, hour, time.Minute, 1.2},
		"constants, unevenly":     {scrapes{2, 100, 20, constants}, hour, time.Minute, 1.2},
		"constants":               {scrapes{2, 100, 0, constants}, hour, time.Minute, 1.2},
		"three minutes, apart":    {scrapes{1000, 1, 0, gauges}, 3 * minute, time.Minute, 1.2},
		"a day":                   {scrapes{1, 20, 0, allThree}, day, time.Minute, 1.2},
		"a month":                 {scrapes{1, 5, 0, allThree}, 30 * day, time.Minute, 1.2},
		"a month of a constant":   {scrapes{1, 1, 0, constants}, 30 * day, time.Minute, 1.2},
		"a fleet's hour, by hour": {scrapes{2, 100, 0, allThree}, hour, time.Hour, 0.5},
		"a week, by hour":         {scrapes{1, 5, 0, allThree}, 7 * day, time.Hour, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, clock := redistest.Start(t).Client(), newClock(newYear+c.lasts)
			store := start(t, client, clock.drives).create(t, series.Settings{})
			c.write(t, store, newYear, newYear+c.lasts)
			raw, points := seriesBytes(t, client), count(t, store)

			alter(t, store, func(s *series.Settings) {
				s.Retention, s.Rollups = time.Hour, []series.Rollup{{Step: c.step, Keep: 90 * 24 * time.Hour}}
			})
			clock.advance(3 * hour)
			equal(t, sweep(t, store).Expired, points)
			tier := seriesBytes(t, client)
			t.Logf("the points take %d bytes, and the tier %d: %.2f times", raw, tier, float64(tier)/float64(raw))
			if float64(tier) > c.most*float64(raw) {
				t.Errorf("that is over %v", c.most)
			}
		})
	}
}

func TestBackgroundSweepsLetSmallJobsWait(t *testing.T) {
	t.Parallel()
	const retention = 5 * 24 * hour
	client, clock := redistest.Start(t).Client(), newClock(newYear)
	store := start(t, client, clock.drives).create(t, series.Settings{
		Retention: 5 * 24 * time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: 6 * 24 * time.Hour}, {Step: time.Hour}},
	})
	live(t, store, clock, retention+24*hour, "a")
	sweep(t, store)
	rewrites := 0
	for range 24 {
		live(t, store, clock, hour, "a")
		before := keys(t, client, "*}:s:*")
		check(t, store.SweepIfDue(t.Context()))
		after := keys(t, client, "*}:s:*")
		if slices.ContainsFunc(before, func(key string) bool { return !slices.Contains(after, key) }) {
			rewrites++
		}
		if overdue := clock.time() - retention - read(t, store, "a")[0].Time; overdue < 0 || overdue > retention/20 {
			t.Fatalf("the oldest point is overdue by %d minutes", overdue/minute)
		}
		equal(t, known(t, store), float64((clock.time()-newYear)/(10*second)))
	}
	if rewrites == 0 || rewrites > 8 {
		t.Errorf("%d of 24 sweeps replaced a key", rewrites)
	}
}
