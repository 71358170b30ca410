package series_test

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// eachLayout is how every layout gets the same exam. The module's server is shared,
// so own gives the test a prefix whose keys are removed afterwards.
func eachLayout(t *testing.T, exam func(t *testing.T, layout series.Layout, client *redis.Client, own tweak)) {
	t.Parallel()
	for _, layout := range []series.Layout{series.Packed, series.SortedSets, series.Hashes, series.Streams, series.Strings, series.Module} {
		t.Run(string(layout), func(t *testing.T) {
			t.Parallel()
			prefix := "rd"
			var client *redis.Client
			if layout != series.Module {
				client = redistest.Start(t).Client()
			} else {
				client, prefix = moduleClient(t), "test-"+redisx.NewToken()
				t.Cleanup(func() {
					for _, key := range client.Keys(context.Background(), prefix+"*").Val() {
						client.Unlink(context.Background(), key)
					}
				})
			}
			exam(t, layout, client, func(o *series.Options, _ *shard.Tuning) { o.Prefix = prefix })
		})
	}
}

func moduleClient(t *testing.T) *redis.Client {
	url := os.Getenv("REDOUBT_TEST_TIMESERIES_URL")
	if url == "" {
		t.Skip("set REDOUBT_TEST_TIMESERIES_URL to a server that has RedisTimeSeries")
	}
	options, err := redis.ParseURL(url)
	check(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func prefixOf(own tweak) string {
	var options series.Options
	own(&options, nil)
	return options.Prefix
}

func TestLayoutsHoldOrRefuseOddPoints(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		store := start(t, client, own).create(t, series.Settings{Layout: layout})
		const name = `{"odd {name}",note="a, (b) \"c\"\n",x="é"}`
		odd := []series.Point{
			at(-second, 1), at(0, math.Copysign(0, -1)), at(ms, math.Inf(-1)), at(2*ms, math.Float64frombits(0x7ff0000000000002)),
			at(3*ms, 5e-324), at(4*ms, -math.MaxFloat64), at(5*ms, 0.1+0.2),
		}
		wantRefused := map[series.Layout][]int{series.Streams: {0}, series.Module: {0, 2, 3}}[layout]
		var refused []int
		if partial, ok := errors.AsType[*series.WriteError](store.Write(t.Context(), samples(name, odd...))); ok {
			for i, refusal := range partial.Refused {
				equal(t, refusal.Guard, series.GuardLayout)
				refused, odd = append(refused, refusal.Index), slices.Delete(odd, refusal.Index-i, refusal.Index-i+1)
			}
		}
		equal(t, refused, wantRefused)
		flush(t, store)
		equal(t, read(t, store, name), odd)
	})
}

func TestPlainCommandsReadTheLayouts(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		if layout == series.Packed {
			return
		}
		ctx := t.Context()
		write(t, start(t, client, own, withUpkeep).create(t, series.Settings{Layout: layout}), `temp{room="A"}`, at(second, 21.5), at(2*second, 22))
		key := func(kind string) string { return prefixOf(own) + ":ts:s:{fjl}:" + kind + `:temp{room="A"}` }
		redistest.Eventually(t, "upkeep to fold", func() bool { return client.Exists(ctx, key("series")).Val() == 1 })
		switch layout {
		case series.SortedSets:
			equal(t, client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: key("slice:0"), Start: 0, Stop: 1500, ByScore: true}).Val(), []string{"1000:21.5:0"})
		case series.Hashes:
			equal(t, client.HGetAll(ctx, key("slice:0")).Val(), map[string]string{"1000": "21.5", "2000": "22"})
		case series.Streams:
			equal(t, client.XRange(ctx, key("slice:0"), "2000", "2000").Val()[0].Values, map[string]any{"value": "22"})
		case series.Strings:
			equal(t, client.Get(ctx, key("point:1000")).Val(), "21.5")
		case series.Module:
			equal(t, client.TSRange(ctx, key("series"), 0, 1500).Val()[0].Value, 21.5)
			equal(t, slices.Contains(client.TSQueryIndex(ctx, []string{"__name__=temp", "room=A"}).Val(), key("series")), true)
			return
		}
		equal(t, client.ZRangeWithScores(ctx, key("series"), 0, -1).Val(), []redis.Z{{Score: 1000, Member: "0"}})
	})
}

func TestHashesStayCompact(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, "--hash-max-listpack-entries", "100").Client()
	store := start(t, client).create(t, series.Settings{Layout: series.Hashes, Precision: series.Microseconds})
	points := noise(1000)
	write(t, store, "a", points...)
	flush(t, store)
	for i := range points {
		points[i].Time++
	}
	write(t, store, "a", points...)
	flush(t, store)
	slices := keys(t, client, "*:slice:*")
	if len(slices) < 20 {
		t.Fatalf("2,000 points are in %d keys", len(slices))
	}
	for _, key := range slices {
		equal(t, client.ObjectEncoding(t.Context(), key).Val(), "listpack")
	}
}

func TestALayoutRefusesSettingsThatItCannotKeep(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	for words, settings := range map[string]series.Settings{
		"use packed, which needs no module": {Layout: series.Module},
		"cannot keep duplicates":            {Layout: series.Hashes, Duplicates: series.KeepAll},
		"cannot hold microseconds":          {Layout: series.Module, Precision: series.Microseconds},
		"do not nest":                       {Rollups: []series.Rollup{{Step: 2 * time.Minute}, {Step: 3 * time.Minute}}},
		"no object store":                   {ColdAfter: time.Hour},
	} {
		_, err := db.Create(t.Context(), "s", settings)
		wantError(t, err, series.ErrInvalid, words)
	}
}

func TestSortedSetsAreAddedUpInsideRedis(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	store := start(t, client).create(t, series.Settings{Layout: series.SortedSets})
	points := ramp(-1500, 1500)
	points[0].Value, points[1].Value, points[2].Value = 1e16, math.NaN(), -1e16
	write(t, store, "a", points...)
	flush(t, store)
	query := series.BucketQuery{Span: series.AllTime(), Step: "7m"}
	totals := []series.Aggregation{series.Count, series.Sum, series.Min, series.Max, series.Avg}
	want := aggregate(t, store, query, append(totals, series.Last)...)[0]
	want.Values = want.Values[:len(totals)]

	sent := func() int {
		stats, err := redisx.Info(t.Context(), client, "stats")
		check(t, err)
		n, _ := strconv.Atoi(stats["total_net_output_bytes"])
		return n
	}
	before := sent()
	equal(t, aggregate(t, store, query, totals...), []series.Buckets{want})
	if bytes := sent() - before; bytes > 3*len(points) {
		t.Errorf("Redis sent %d bytes for %d points", bytes, len(points))
	}
}

func TestAChangedSliceIsDamage(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	store := start(t, client).create(t, series.Settings{Layout: series.Hashes})
	write(t, store, "a", ramp(0, 10)...)
	flush(t, store)
	check(t, client.HSet(t.Context(), keys(t, client, "*:slice:*")[0], "3000", "4").Err())
	_, err := tryRead(t.Context(), store, "a")
	wantError(t, err, series.ErrDamaged, "slice 0")
}

// A sum shows a portion that is applied twice, and a delete in the same change one
// that is applied out of turn.
func TestASlicedFoldCutOffBetweenPortions(t *testing.T) {
	r := newRig(t, impatient)
	direct, err := start(t, r.redis).Create(t.Context(), "z", series.Settings{Layout: series.SortedSets, Duplicates: series.KeepSum})
	check(t, err)
	want := ramp(0, 3000)
	write(t, direct, "a", want...)
	flush(t, direct)
	for step := 1; step <= 3; step++ {
		gap := series.Span{From: 900 * second, To: 2100 * second}
		remove(t, direct, "a", gap)
		write(t, direct, "a", ramp(0, 3000)...)
		for i := range want {
			if gap.From <= want[i].Time && want[i].Time <= gap.To {
				want[i].Value = 0
			}
			want[i].Value += float64(i)
		}
		held, _ := r.proxy.Hold(nth(step+1, committing))
		folding := inBackground(func() error { return r.process.Store("z").Flush(t.Context()) })
		<-held
		r.proxy.Cut()
		wantError(t, folding(), series.ErrTryAgain, "")
		r.proxy.Restore()
		check(t, r.redis.HSet(t.Context(), r.key("*:z:*:shard"), "lease_until", 1).Err())
		write(t, direct, "a", at(0, 1))
		want[0].Value++
		for range 2 {
			samePoints(t, read(t, direct, "a"), want)
			flush(t, direct)
		}
	}
}

func TestMigratingToEveryLayoutKeepsPointsAndRollups(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		clock := newClock(0)
		db := start(t, client, own, clock.drives)
		source := db.create(t, series.Settings{Retention: time.Hour, Rollups: twoTiers})
		live(t, source, clock, 3*hour, "a", "b")
		sweep(t, source)
		for range 2 {
			report, err := db.Migrate(t.Context(), "s", "new", series.MigrateOptions{Layout: layout, Shards: 2})
			check(t, err)
			equal(t, report.Complete(), true)
		}
		target := db.Store("new")
		samePoints(t, read(t, target, "a"), read(t, source, "a"))
		for _, step := range []series.Step{"1m", "1h"} {
			query := series.BucketQuery{Span: series.AllTime(), Step: step}
			equal(t, aggregate(t, target, query, series.Count, series.Sum, series.Last), aggregate(t, source, query, series.Count, series.Sum, series.Last))
		}
	})
}
