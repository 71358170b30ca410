package series_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// lateRace is a store with a second process, whose calls can be held up.
type lateRace struct {
	*series.Store
	server *redistest.Server
	proxy  *redistest.Proxy
	slow   *series.Store
}

func newLateRace(t *testing.T, layout series.Layout) lateRace {
	t.Parallel()
	r, clock := lateRace{server: redistest.Start(t)}, newClock(10*oneDay)
	r.proxy = redistest.StartProxy(t, r.server.Addr)
	settings := series.Settings{Layout: layout, Retention: time.Hour, Rollups: hourly}
	r.Store = start(t, r.server.Client(), clock.drives).create(t, settings)
	r.slow = start(t, r.proxy.Client(), clock.drives, func(_ *series.Options, tuning *shard.Tuning) {
		tuning.LeaseTerm = 30 * time.Millisecond
	}).create(t, settings)
	write(t, r.slow, "a", ones(0, hour, second)...)
	sweep(t, r.Store)
	return r
}

// writeAround has the slow process judge some late points, and does something before it appends them.
func (r lateRace) writeAround(t *testing.T, points []series.Point, meanwhile func()) (refused []int) {
	held, release := r.proxy.Hold(nth(2, appending))
	done := inBackground(func() error { return r.slow.Write(t.Context(), samples("a", points...)) })
	<-held
	meanwhile()
	release()
	return refusedAsLate(t, done())
}

func TestALateWriteIsJudgedAgainAfterASweep(t *testing.T) {
	r, late := newLateRace(t, series.Packed), ones(-hour, 0, second)
	r.writeAround(t, late, func() {
		write(t, r.Store, "a", late...)
		sweep(t, r.Store)
	})
	wantKnown(t, r.Store, 7200)
}

func TestALateWriteIsJudgedAgainAfterAFailoverTakesBackADelete(t *testing.T) {
	r := newLateRace(t, series.Packed)
	client, replica := r.server.Client(), map[string]string{}
	for _, key := range keys(t, client, "*") {
		replica[key] = client.Dump(t.Context(), key).Val()
	}
	remove(t, r.Store, "a", series.Span{To: hour - ms})
	r.writeAround(t, ones(0, hour, second), func() {
		check(t, client.FlushAll(t.Context()).Err())
		for key, value := range replica {
			check(t, client.Restore(t.Context(), key, 0, value).Err())
		}
	})
	wantKnown(t, r.slow, 3600)
}

func TestLatePointsMeetASweepThatStallsAtAnyCall(t *testing.T) {
	for _, layout := range []series.Layout{series.Packed, series.Hashes} {
		t.Run(string(layout), func(t *testing.T) {
			r, total := newLateRace(t, layout), 3600
			for call, stalled := 1, true; stalled; call++ {
				// The sweep has points to expire, and late ones to add to the tier.
				start := series.Time(2*call) * hour
				write(t, r.Store, "a", ones(start, start+5*minute, second)...)
				write(t, r.Store, "a", ones(start-hour, start-hour+minute, second)...)
				write(t, r.Store, "a", ones(start-2*hour+59*minute+59*second+ms, start-hour, 100*ms)...)
				total += 370
				held, release := r.proxy.Hold(nth(call, command("evalsha")))
				swept := make(chan error, 1)
				go func() { _, err := r.slow.Sweep(t.Context()); swept <- err }()
				select {
				case <-held:
					equal(t, known(t, r.Store), float64(total))
					refusedAsLate(t, r.Write(t.Context(), samples("a", ones(start+4*minute, start+6*minute, second)...)))
					total += 60
					equal(t, known(t, r.Store), float64(total))
					flush(t, r.Store)
					release()
					check(t, <-swept)
				case err := <-swept:
					check(t, err)
					stalled = false
					release()
				}
				wantKnown(t, r.Store, total)
				equal(t, count(t, r.Store), 0)
			}
		})
	}
}

func TestPointsThatExpiredUnderFormat1AreFoundAndNotRepeated(t *testing.T) {
	a, ctx := newRolledUp(t, series.Settings{}), t.Context()
	before, marker := int(known(t, a.Store)), keys(t, a.redis, "*}:shard")[0]
	check(t, a.redis.HDel(ctx, marker, "expired").Err())
	// Format 1 took these into its log unjudged.
	write(t, a.Store, "a", at(minute, 1), at(10*minute, 1), at(20*minute+500*ms, 1))
	check(t, a.redis.HSet(ctx, marker, "unsurveyed", 1).Err())
	for range 2 {
		equal(t, refusedAsLate(t, a.Write(ctx, samples("a", at(30*minute, 5)))), []int{0})
		wantKnown(t, a.Store, before+2)
	}
	equal(t, a.redis.HExists(ctx, marker, "unsurveyed").Val(), false)
}

func TestAnImportInNoOrderIsNotSweptHalfWay(t *testing.T) {
	a := newRolledUp(t, series.Settings{})
	before, load := int(known(t, a.Store)), a.Import()
	for _, first := range []series.Time{2 * hour, 2*hour + second} {
		check(t, load.Write(t.Context(), samples("a", ones(first, 3*hour, 2*second)...)))
		equal(t, sweep(t, a.Store).Held, true)
	}
	report, err := load.Finish(t.Context())
	check(t, err)
	equal(t, report.Stored, 3600)
	wantKnown(t, a.Store, before+3600)
	equal(t, count(t, a.Store), 0)
}

func TestDamagedRollupsRefuseOnlyTheirOwnSeriesLatePoints(t *testing.T) {
	a := newRolledUp(t, series.Settings{Layout: series.SortedSets})
	check(t, a.redis.Del(t.Context(), keys(t, a.redis, "*}:s:0:*")...).Err())
	err := start(t, a.redis, a.clock.drives).Store("s").Write(t.Context(), append(samples("b", at(minute, 1)), samples("a", at(minute, 1))...))
	equal(t, refusedAsLate(t, err), []int{1})
	wantError(t, err, series.ErrInvalid, "restore it from a backup")
	equal(t, read(t, a.Store, "b"), []series.Point{at(minute, 1)})
}

func TestCurrentPointsDoNotWaitForTheFirstSweepAfterAnUpgrade(t *testing.T) {
	a, ctx := newRolledUp(t, series.Settings{}), t.Context()
	before, marker := int(known(t, a.Store)), keys(t, a.redis, "*}:shard")[0]
	check(t, a.redis.HSet(ctx, marker, "unsurveyed", 1, "expiry", "closed").Err())
	write(t, a.Store, "a", at(a.clock.time()+second, 1))
	equal(t, a.redis.HGet(ctx, marker, "expiry").Val(), "closed")
	wantKnown(t, a.Store, before+1)
}

func TestALatePointInTheLogKeepsItsPlaceInItsBucket(t *testing.T) {
	a := newAged(t, 0, series.Settings{Retention: time.Hour, ColdAfter: 59 * time.Minute, Rollups: hourly})
	a.clock.advance(10 * hour)
	write(t, a.Store, "a", ones(0, 10*minute, 100*ms)...)
	sweep(t, a.Store)
	write(t, a.Store, "a", at(40*minute, 1))
	a.midSweep = func() { write(t, a.Store, "a", at(20*minute, 5)) }
	for range 2 {
		sweep(t, a.Store)
		got := aggregate(t, a.Store, series.BucketQuery{Span: series.Span{To: hour - 1}, Step: "1h"}, series.Count, series.Increase)
		equal(t, got[0].Values, [][]float64{{6002}, {4 + 1}})
	}
	equal(t, count(t, a.Store), 0)
}
