package series_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

var (
	twoTiers  = []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}
	mergeable = []series.Aggregation{series.Count, series.Sum, series.Avg, series.Min, series.Max, series.Range, series.First, series.Last, series.Variance, series.StdDevSample}
)

func ask(t *testing.T, store *series.Store, query series.BucketQuery) series.BucketAnswer {
	t.Helper()
	answer, err := store.Aggregate(t.Context(), query)
	check(t, err)
	return answer
}

func alter(t *testing.T, store *series.Store, change func(*series.Settings)) {
	t.Helper()
	_, err := store.AlterWith(t.Context(), change, series.AlterOptions{Force: true})
	check(t, err)
}

func TestRollupsAnswerAsPointsDo(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	rolled := db.create(t, series.Settings{Rollups: twoTiers})
	plain := db.Store(series.DefaultStore)
	kathmandu, err := time.LoadLocation("Asia/Kathmandu")
	check(t, err)
	near := func(a, b float64) bool {
		return a == b || math.Abs(a-b) <= 1e-9*min(math.Abs(a), math.Abs(b)) || math.IsNaN(a) && math.IsNaN(b)
	}
	compare := func(step series.Step, zone *time.Location, by []string, tier time.Duration) {
		t.Helper()
		query := series.BucketQuery{Span: series.AllTime(), Step: step, Zone: zone, By: by, Aggregations: mergeable}
		got := ask(t, rolled, query)
		equal(t, got.Tier, tier)
		if diff := diffBuckets(ask(t, plain, query).Series, got.Series, near); diff != "" {
			t.Fatalf("step %s (-points +rollups):\n%.2000s", step, diff)
		}
	}
	// Kathmandu has been at +05:45 since 1986, and these points cross one of its midnights.
	const base = 1_699_982_000 * second
	points := noise(20_000)
	for i := range points {
		points[i] = at(base+points[i].Time, 12345+points[i].Value)
	}
	for _, change := range []func(*series.Store){
		func(s *series.Store) {
			write(t, s, `m{k="a"}`, points...)
			write(t, s, `m{k="b"}`, points[:9000]...)
			flush(t, s)
		},
		func(s *series.Store) { write(t, s, `m{k="a"}`, at(base+20_000*second, 7)) },         // The open bucket.
		func(s *series.Store) { write(t, s, `m{k="a"}`, at(base+hour+ms, 1), at(base, -5)) }, // Late, and an overwrite.
		func(s *series.Store) { write(t, s, `m{k="b"}`, at(base+second, math.NaN())) },
		func(s *series.Store) { remove(t, s, "m", series.Span{From: base + 90*second, To: base + hour}) },
	} {
		change(plain)
		change(rolled)
		for range 2 {
			compare("1h", nil, nil, time.Hour)
			compare("1d", nil, []string{"__name__"}, time.Hour)
			compare("", nil, nil, time.Hour)
			compare("5m", nil, nil, time.Minute)
			compare("1d", kathmandu, nil, time.Minute)
			compare("90s", nil, nil, 0)
			flush(t, rolled)
		}
	}
}

func TestWhereOnlyRollupsRemain(t *testing.T) {
	t.Parallel()
	const base = 1_700_006_400 * second // A midnight in UTC.
	clock, ctx := newClock(base), t.Context()
	store := start(t, redistest.Start(t).Client(), clock.drives).create(t, series.Settings{
		Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Minute, Keep: 3 * time.Hour}, {Step: time.Hour}},
	})
	live(t, store, clock, 6*hour, "a")
	sweep(t, store)
	equal(t, count(t, store), 360)
	all := series.BucketQuery{Span: series.AllTime(), Step: "1h"}
	equal(t, aggregate(t, store, all, series.Count)[0].Values[0], []float64{360, 360, 360, 360, 360, 360})

	offTheHour := time.FixedZone("-01:45", -105*60)
	for words, query := range map[string]series.BucketQuery{
		"cannot give percentiles":    {Span: all.Span, Step: "1h", Aggregations: []series.Aggregation{series.Percentile(99)}},
		"only its 1h rollups remain": {Span: all.Span, Step: "1d", Zone: offTheHour},
		"multiples of 1h":            {Span: all.Span, Step: "5m"},
		"multiples of 1m":            {Span: series.Span{From: base + 4*hour, To: base + 6*hour}, Step: "10s"},
	} {
		_, err := store.Aggregate(ctx, query)
		wantError(t, err, series.ErrInvalid, words)
	}
	fitted := ask(t, store, series.BucketQuery{Span: all.Span, MaxPoints: 100})
	equal(t, []any{fitted.Step, fitted.Tier}, []any{series.Step("1h"), time.Hour})
	fitted = ask(t, store, series.BucketQuery{Span: series.Span{From: base + 4*hour, To: base + 6*hour - ms}, MaxPoints: 30})
	equal(t, []any{fitted.Step, fitted.Tier, len(fitted.Series[0].Starts)}, []any{series.Step("5m"), time.Minute, 24})

	explained, err := store.ExplainEmpty(ctx, selector("a"), series.Span{From: base, To: base + hour})
	check(t, err)
	equal(t, strings.Contains(explained, "only its rollups remain"), true)

	_, err = store.Delete(ctx, selector("a"), series.Span{From: base + 10*minute, To: base + hour - ms})
	wantError(t, err, series.ErrInvalid, "would split one of their buckets")
	remove(t, store, "a", series.Span{From: base, To: base + hour - ms})
	remove(t, store, "a", series.Span{From: base + 4*hour, To: base + 4*hour + 10*minute - ms}) // The finer tier can rebuild this hour.
	for range 2 {
		equal(t, aggregate(t, store, all, series.Count)[0].Values[0], []float64{360, 360, 360, 300, 360})
		flush(t, store)
	}
}

func TestTiersAddedLaterAreFilledAndRemovedOnesGo(t *testing.T) {
	t.Parallel()
	clock, client := newClock(0), redistest.Start(t).Client()
	store := start(t, client, clock.drives).create(t, series.Settings{})
	live(t, store, clock, 4*hour, "a")
	byHour := series.BucketQuery{Span: series.AllTime(), Step: "1h", Aggregations: []series.Aggregation{series.Count, series.Sum, series.First}}
	want := ask(t, store, byHour).Series
	expect := func(tier time.Duration, change func(*series.Settings)) {
		t.Helper()
		alter(t, store, change)
		sweep(t, store)
		equal(t, ask(t, store, byHour), series.BucketAnswer{Series: want, Span: series.Span{To: 4*hour - 1}, Step: "1h", Tier: tier})
	}
	expect(5*time.Minute, func(s *series.Settings) { s.Rollups, s.Retention = []series.Rollup{{Step: 5 * time.Minute}}, time.Hour })
	// The points are gone by now, so this one is built from the finer tier.
	expect(time.Hour, func(s *series.Settings) { s.Rollups = []series.Rollup{{Step: time.Hour}} })
	// A finer one reaches back only as far as the points do.
	expect(time.Hour, func(s *series.Settings) { s.Rollups = twoTiers })
	_, err := store.Aggregate(t.Context(), series.BucketQuery{Span: series.AllTime(), Step: "1m"})
	wantError(t, err, series.ErrInvalid, "only its 1h rollups remain")

	alter(t, store, func(s *series.Settings) { s.Rollups = nil })
	sweep(t, store)
	equal(t, len(keys(t, client, "*:s:0:*")), 0)
	equal(t, count(t, store), 360)
}

func TestALongHistoryIsRolledInSteps(t *testing.T) {
	store := newStore(t, series.Settings{Rollups: []series.Rollup{{Step: time.Second}}})
	write(t, store, "a", ramp(0, 40_000)...)
	flush(t, store)
	write(t, store, "a", ramp(0, 30_000)...)
	flush(t, store)
	got := ask(t, store, series.BucketQuery{Span: series.AllTime(), Aggregations: []series.Aggregation{series.Count, series.Sum}})
	equal(t, []any{got.Tier, got.Series[0].Values}, []any{time.Second, [][]float64{{40_000}, {39_999 * 20_000}}})
}

func TestAdoptedHistoryGoesIntoTheRollups(t *testing.T) {
	t.Parallel()
	client, clock := redistest.Start(t).Client(), newClock(newYear+4*hour)
	store := start(t, client, clock.drives).create(t, series.Settings{Duplicates: series.KeepSum, Retention: time.Hour, Rollups: twoTiers})
	for t0 := newYear; t0 < newYear+4*hour; t0 += minute {
		check(t, client.ZAdd(t.Context(), "old:a", redis.Z{Score: float64(t0 / ms), Member: fmt.Sprint(int64(t0/ms), ":1")}).Err())
	}
	for _, wantExpired := range []int64{0, 180} {
		report := adoptAll(t, store, series.AdoptOptions{Pattern: "old:{name}"})
		equal(t, []int64{report.Expired, count(t, store)}, []int64{wantExpired, 60})
		equal(t, aggregate(t, store, series.BucketQuery{Span: series.AllTime(), Step: "1h"}, series.Sum)[0].Values[0], []float64{60, 60, 60, 60})
	}
}
