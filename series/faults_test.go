package series_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func impatient(o *series.Options, _ *shard.Tuning) { o.Patience = 300 * time.Millisecond }

// rig is a store of one shard that sums repeats, so that anything applied twice
// shows. One process reaches it through a proxy, another directly.
type rig struct {
	*testing.T
	server          *redistest.Server
	redis           *redis.Client
	proxy           *redistest.Proxy
	process         process
	proxied, direct *series.Store
}

func newRig(t *testing.T, tweaks ...tweak) rig { return newRigOf(t, series.Packed, tweaks...) }

func newRigOf(t *testing.T, layout series.Layout, tweaks ...tweak) rig {
	t.Parallel()
	r := rig{T: t, server: redistest.Start(t)}
	r.redis, r.proxy = r.server.Client(), redistest.StartProxy(t, r.server.Addr)
	r.direct = start(t, r.redis).create(t, series.Settings{Layout: layout, Duplicates: series.KeepSum, Shards: 1})
	r.process = start(t, r.proxy.Client(), tweaks...)
	r.proxied = r.process.Store("s")
	// Redis now has the scripts, so a matched request is one that really runs.
	write(t, r.proxied, "warm", at(0, 1))
	remove(t, r.proxied, "warm", series.AllTime())
	flush(t, r.proxied)
	return r
}

func (r rig) key(pattern string) string {
	r.Helper()
	found := keys(r.T, r.redis, pattern)
	if len(found) != 1 {
		r.Fatalf("%s matches %v", pattern, found)
	}
	return found[0]
}

// expireLease does what the passing of its term would.
func (r rig) expireLease() {
	check(r.T, r.redis.HSet(r.Context(), r.key("*:shard"), "lease_until", 1).Err())
}

// noise returns points that do not compress.
func noise(n int) []series.Point {
	random := rand.New(rand.NewPCG(1, 2))
	points := ramp(0, n)
	for i := range points {
		points[i].Value = random.Float64()
	}
	return points
}

func evalCount(t *testing.T, client *redis.Client) (calls int) {
	stats, err := redisx.Info(t.Context(), client, "commandstats")
	check(t, err)
	_, err = fmt.Sscanf(stats["cmdstat_evalsha"], "calls=%d", &calls)
	check(t, err)
	return calls
}

func TestLostRepliesApplyNothingTwice(t *testing.T) {
	r := newRig(t)
	r.proxy.DropReply(command(":revisions", ":p:0"))
	write(t, r.proxied, "a", at(0, 1))
	r.proxy.DropReply(appending)
	write(t, r.proxied, "a", ramp(1, 100)...)
	flush(t, r.proxied)
	write(t, r.proxied, "a", at(100*second, 100))
	r.proxy.DropReply(committing)
	flush(t, r.proxied)
	samePoints(t, read(t, r.direct, "a"), append([]series.Point{at(0, 1)}, ramp(1, 101)...))
	if r.process.log.has("lost writes") {
		t.Error("a retry was taken for a loss")
	}
}

func TestADelayedAttemptIsNotAppliedAfterItsSuccessor(t *testing.T) {
	r := newRig(t, impatient)
	write(t, r.proxied, "a", at(second, 1))
	held, release := r.proxy.Hold(appending)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	err := r.proxied.Write(ctx, samples("a", at(0, 1)))
	<-held
	wantError(t, err, series.ErrOutcomeUnknown, "0 of 1 points stored, 1 more may be")
	write(t, r.proxied, "a", at(second, 1))
	before := evalCount(t, r.redis)
	release()
	redistest.Eventually(t, "the delayed write to arrive", func() bool { return evalCount(t, r.redis) > before })
	equal(t, read(t, r.direct, "a"), []series.Point{at(second, 2)})
}

func TestWriteOnceSpansProcessesUntilItsWindowEnds(t *testing.T) {
	r := newRig(t)
	ctx, batch := t.Context(), samples("a", at(0, 1))
	check(t, r.proxied.WriteOnce(ctx, "order-1", batch))
	check(t, r.direct.WriteOnce(ctx, "order-1", batch))
	wantError(t, r.direct.WriteOnce(ctx, "order-1", samples("a", at(0, 2))), series.ErrInvalid, "already used")

	start(t, r.redis, withUpkeep)
	rotate := func(to string) {
		check(t, r.redis.HSet(ctx, r.key("*:shard"), "rotated", 0).Err())
		redistest.Eventually(t, "a rotation", func() bool { return r.redis.HGet(ctx, r.key("*:shard"), "generation").Val() == to })
	}
	rotate("1")
	check(t, r.direct.WriteOnce(ctx, "order-1", batch))
	equal(t, read(t, r.direct, "a"), []series.Point{at(0, 1)})
	rotate("0")
	equal(t, keys(t, r.redis, "*:receipts:*"), []string{})
}

func TestACompactorThatWakesWithoutItsLeaseChangesNothing(t *testing.T) {
	r := newRig(t)
	write(t, r.direct, "a", ramp(0, 100)...)
	held, release := r.proxy.Hold(committing)
	slow := inBackground(func() error { return r.proxied.Flush(t.Context()) })
	<-held
	r.expireLease()
	write(t, r.direct, "a", ramp(100, 200)...)
	flush(t, r.direct)
	release()
	check(t, slow())
	samePoints(t, read(t, r.direct, "a"), ramp(0, 200))
}

func TestAFoldCutOffAtAnyStepLosesAndLeaksNothing(t *testing.T) {
	r := newRig(t, impatient)
	const n = 1200 // Three steps' worth of series, and one that takes several alone.
	big := noise(70_000)
	all := fleet(n, at(0, 1))
	var wantKeys int
	for step, finished := 0, false; !finished; step++ {
		check(t, r.direct.Write(t.Context(), all))
		write(t, r.direct, "big", big...)
		if step == 0 {
			flush(t, r.direct)
			wantKeys = len(keys(t, r.redis, "*:s:*"))
		} else {
			held, _ := r.proxy.Hold(nth(step, command("evalsha", "5000")))
			done := make(chan error, 1)
			go func() { done <- r.proxied.Flush(t.Context()) }()
			select {
			case err := <-done:
				check(t, err)
				finished = true
			case <-held:
				r.proxy.Cut()
				wantError(t, <-done, series.ErrTryAgain, "")
				r.proxy.Restore()
				r.expireLease()
			}
		}
		for range 2 { // As the fold left it, and once another has finished.
			got := aggregate(t, r.direct, series.BucketQuery{Selector: selector("m"), Span: series.AllTime(), By: []string{"__name__"}}, series.Min, series.Max)
			equal(t, got[0].Values, [][]float64{{float64(step + 1)}, {float64(step + 1)}})
			samePoints(t, read(t, r.direct, "big"), big)
			flush(t, r.direct)
		}
		equal(t, len(keys(t, r.redis, "*:s:*")), wantKeys)
		noStrayBlocks(t, r.redis)
		remove(t, r.direct, "big", series.AllTime())
	}
}

func TestAReaderRacingAFoldGetsEveryPointOnce(t *testing.T) {
	for name, pause := range map[string]func([]byte) bool{
		"before the log": command("xrange"), "before the blocks": command("mget"), "before the segments": nth(2, command("mget")),
	} {
		t.Run(name, func(t *testing.T) {
			r, want := newRig(t), noise(3001)
			write(t, r.direct, "a", want[1:3000]...)
			flush(t, r.direct)
			write(t, r.direct, "a", want[0], want[3000])
			held, release := r.proxy.Hold(pause)
			var got []series.Point
			reading := inBackground(func() (err error) { got, err = tryRead(t.Context(), r.proxied, "a"); return err })
			<-held
			flush(t, r.direct)
			release()
			check(t, reading())
			samePoints(t, got, want)
		})
	}
}

func TestADeleteTakesLoggedPointsButNotLaterOnes(t *testing.T) {
	r := newRig(t)
	write(t, r.direct, "a", ramp(0, 10)...)
	equal(t, remove(t, r.direct, "a", series.Span{From: second, To: 8 * second}), series.Deleted{Series: 1, Points: 8})
	write(t, r.direct, "a", at(5*second, 50))
	for range 2 {
		equal(t, read(t, r.proxied, "a"), []series.Point{at(0, 0), at(5*second, 50), at(9*second, 9)})
		flush(t, r.direct)
	}
}

func TestAWriterWhoseSeriesNumberPassedOn(t *testing.T) {
	r := newRig(t)
	write(t, r.proxied, "old", at(0, 1))
	remove(t, r.direct, "old", series.AllTime())
	flush(t, r.direct)
	write(t, r.direct, "new", at(0, 2))
	flush(t, r.direct)
	equal(t, storedSeries(t, r.redis), []int{0}) // The new series has the old one's number.
	write(t, r.proxied, "old", at(0, 3))
	equal(t, read(t, r.direct, "new"), []series.Point{at(0, 2)})
	equal(t, read(t, r.direct, "old"), []series.Point{at(0, 3)})
}

func TestASeriesWrittenWhileRetiringStays(t *testing.T) {
	for name, revision := range map[string]int{"before the mark": 1, "before the removal": 2} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			write(t, r.direct, "a", at(0, 1))
			remove(t, r.proxied, "a", series.AllTime())
			held, release := r.proxy.Hold(nth(revision, command(":page:0", "256")))
			folding := inBackground(func() error { return r.proxied.Flush(t.Context()) })
			<-held
			write(t, r.direct, "a", at(0, 2))
			release()
			check(t, folding())
			flush(t, r.direct)
			equal(t, read(t, r.proxied, "a"), []series.Point{at(0, 2)})
		})
	}
}

func TestAFullLogRefusesWritesUntilItIsFolded(t *testing.T) {
	r := newRig(t, impatient, func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxBacklog = 1000 })
	write(t, r.proxied, "a", ramp(0, 1000)...)
	err := r.proxied.Write(t.Context(), samples("a", ramp(1000, 1002)...))
	wantError(t, err, series.ErrTryAgain, "faster than they are folded")
	refused, _ := errors.AsType[*series.WriteError](err)
	equal(t, refused.NotStored, []int{0, 1})
	flush(t, r.direct)
	write(t, r.proxied, "a", ramp(1000, 1002)...)
	samePoints(t, read(t, r.direct, "a"), ramp(0, 1002))
}

func TestAtMaxmemoryOnlyWritesAreRefused(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	write(t, r.direct, "a", ramp(0, 3000)...)
	write(t, r.direct, "b", at(0, 1))
	check(t, r.redis.ConfigSet(ctx, "maxmemory", "1").Err())

	for _, name := range []string{"a", "new"} {
		err := r.proxied.Write(ctx, samples(name, at(0, 1)))
		wantError(t, err, series.ErrTryAgain, "maxmemory")
		if errors.Is(err, series.ErrOutcomeUnknown) {
			t.Errorf("a clean refusal was reported as %v", err)
		}
	}
	samePoints(t, read(t, r.proxied, "a"), ramp(0, 3000))
	remove(t, r.proxied, "b", series.AllTime())
	flush(t, r.proxied)
	equal(t, count(t, r.proxied), 3000)

	check(t, r.redis.ConfigSet(ctx, "maxmemory", "0").Err())
	write(t, r.proxied, "a", ramp(3000, 3001)...)
	samePoints(t, read(t, r.proxied, "a"), ramp(0, 3001))
}

func TestDamageIsAnErrorThatADeleteCures(t *testing.T) {
	missing, changed := []any{"del"}, []any{"setrange", 8, "\xff\xfe"}
	firstSegment := series.Span{To: 2047 * second}
	for name, c := range map[string]struct {
		layout series.Layout
		key    string
		damage []any
		advice string
		cure   series.Span
	}{
		"a missing segment":  {series.Packed, "*:s:0:*", missing, "points from 1970-01-01T00:00:00Z to 1970-01-01T00:34:07Z", firstSegment},
		"a changed segment":  {series.Packed, "*:s:0:*", changed, "checksum", firstSegment},
		"a missing block":    {series.Packed, "*:p:0:*", missing, "delete the series", series.AllTime()},
		"a changed block":    {series.Packed, "*:p:0:*", changed, "checksum", series.AllTime()},
		"a missing manifest": {series.Packed, "*:p:0", missing, "delete the series", series.AllTime()},
		"a changed manifest": {series.Packed, "*:p:0", changed, "checksum", series.AllTime()},
		"a missing head":     {series.SortedSets, "*:s:0", missing, "delete the series", series.AllTime()},
		"a changed head":     {series.SortedSets, "*:s:0", changed, "checksum", series.AllTime()},
	} {
		t.Run(name, func(t *testing.T) {
			r, want := newRigOf(t, c.layout), noise(2100)
			write(t, r.direct, "a", want[:2048]...)
			fillPage(t, r.direct, 0)
			flush(t, r.direct)
			write(t, r.direct, "a", want[2048:]...)
			check(t, r.redis.Do(t.Context(), append([]any{c.damage[0], r.key(c.key)}, c.damage[1:]...)...).Err())
			_, err := tryRead(t.Context(), r.direct, "a")
			wantError(t, err, series.ErrDamaged, c.advice)

			write(t, r.direct, "a", at(0, 1))
			write(t, r.direct, "b", at(0, 1))
			wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, "series a")
			remove(t, r.direct, "a", c.cure)
			flush(t, r.direct)
			samePoints(t, read(t, r.proxied, "a"), want[min(c.cure.To/second+1, 2100):])
			equal(t, read(t, r.proxied, "b"), []series.Point{at(0, 1)})
		})
	}
}

func TestALostLogOrCatalogIsAnError(t *testing.T) {
	for _, key := range []string{"*:log", "*:page:0"} {
		t.Run(key, func(t *testing.T) {
			r := newRig(t)
			write(t, r.direct, "a", at(0, 1))
			key := r.key(key)
			check(t, r.redis.Del(t.Context(), key).Err())
			_, err := tryRead(t.Context(), r.proxied, "a")
			wantError(t, err, series.ErrDamaged, key)
		})
	}
}

func TestEmptyIsNotNew(t *testing.T) {
	t.Parallel()
	client, ctx := redistest.Start(t).Client(), t.Context()
	running := start(t, client, withUpkeep)
	store := running.Store(series.DefaultStore)
	write(t, store, "a", at(0, 1))

	check(t, client.Del(ctx, "rd:ts:{stores}").Err())
	wantError(t, start(t, client).Store(series.DefaultStore).Write(ctx, samples("a", at(0, 1))), series.ErrDamaged, "settings are gone")

	check(t, client.FlushAll(ctx).Err())
	_, err := tryRead(ctx, store, "a")
	wantError(t, err, series.ErrDamaged, "vanished")
	wantError(t, store.Write(ctx, samples("a", at(0, 1))), series.ErrDamaged, "vanished")
	redistest.Eventually(t, "upkeep to report it", func() bool { return running.log.has("vanished") })

	write(t, start(t, client).Store(series.DefaultStore), "b", at(0, 1))
	redistest.Eventually(t, "the new store to be taken up", func() bool { return running.log.has("created anew") })
	equal(t, count(t, store), 1)
}
