package series_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func newStore(t *testing.T, settings series.Settings) *series.Store {
	t.Helper()
	t.Parallel()
	return start(t, redistest.Start(t).Client()).create(t, settings)
}

func TestValuesAndTimesComeBackExactly(t *testing.T) {
	store := newStore(t, series.Settings{Precision: series.Microseconds, MaxAhead: -1})
	all := series.AllTime()
	want := []series.Point{
		at(all.From, math.Float64frombits(0x7ff0000000000002)), at(-1, math.Float64frombits(0xfff8dead0000beef)),
		at(0, math.Copysign(0, -1)), at(1, math.Inf(1)), at(2, math.Inf(-1)), at(3, 5e-324), at(all.To, math.MaxFloat64),
	}
	backwards := slices.Clone(want)
	slices.Reverse(backwards)
	write(t, store, "odd", backwards...)
	equal(t, read(t, store, "odd"), want)
	flush(t, store)
	equal(t, read(t, store, "odd"), want)
}

func TestMillisecondStoresRoundDown(t *testing.T) {
	store := newStore(t, series.Settings{})
	write(t, store, "a", at(-1, 1), at(1999, 2))
	equal(t, read(t, store, "a"), []series.Point{at(-ms, 1), at(ms, 2)})
}

func TestBadInputStoresNothing(t *testing.T) {
	store := newStore(t, series.Settings{})
	ctx := t.Context()
	nanoseconds := series.Time(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	wantError(t, store.Write(ctx, samples("a", at(0, 1), at(nanoseconds, 1))), series.ErrInvalid, "sample 1")
	wantError(t, store.Write(ctx, append(samples("a", at(0, 1)), series.Sample{})), series.ErrInvalid, "no series")
	wantError(t, store.Write(ctx, samples("a", ramp(0, series.MaxWrite+1)...)), series.ErrInvalid, "limit is 100000")
	equal(t, count(t, store), 0)

	_, err := store.Count(ctx, series.Selector{}, series.Span{From: 2, To: 1})
	wantError(t, err, series.ErrInvalid, "swap")
	_, err = store.Delete(ctx, series.Selector{}, series.AllTime())
	wantError(t, err, series.ErrInvalid, "needs a selector")
	_, err = store.Range(ctx, series.RangeQuery{Cursor: "made-up"})
	wantError(t, err, series.ErrInvalid, "cursor")
}

func TestPagingThroughTiesWhileMoreArrive(t *testing.T) {
	t.Parallel()
	for _, reverse := range []bool{false, true} {
		store := start(t, redistest.Start(t).Client()).create(t, series.Settings{Duplicates: series.KeepAll})
		var tied []series.Point
		for i := range 3000 {
			tied = append(tied, at(second, float64(i)))
		}
		write(t, store, "a", tied...)
		var got []series.Point
		query := series.RangeQuery{Span: series.AllTime(), Reverse: reverse, Limit: 700}
		for more := true; more; more = query.Cursor != "" {
			page, err := store.Range(t.Context(), query)
			check(t, err)
			got, query.Cursor = append(got, page.Series[0].Points...), page.Next
			write(t, store, "a", at(second, -1))
			flush(t, store)
		}
		got = slices.DeleteFunc(got, func(p series.Point) bool { return p.Value < 0 })
		if reverse {
			slices.Reverse(got)
		}
		samePoints(t, got, tied)
	}
}

func TestLabelsAndListsShowOnlySeriesWithPoints(t *testing.T) {
	store := newStore(t, series.Settings{})
	ctx, all := t.Context(), series.AllTime()
	write(t, store, `temp{room="A",old="yes"}`, at(0, 1))
	write(t, store, `temp{room="A",x="1"}`, at(hour, 1))
	write(t, store, `temp{room="B"}`, at(0, 1))
	write(t, store, `{"air pressure",room="C"}`, at(hour, 1))
	remove(t, store, `{old="yes"}`, all)

	names, err := store.LabelNames(ctx, series.Selector{}, all)
	check(t, err)
	equal(t, names, []string{"room", "x"})
	rooms, err := store.LabelValues(ctx, "room", selector("temp"), all)
	check(t, err)
	equal(t, rooms, []string{"A", "B"})
	rooms, err = store.LabelValues(ctx, "room", series.Selector{}, series.Span{From: minute, To: hour})
	check(t, err)
	equal(t, rooms, []string{"A", "C"})

	var listed []string
	for query := (series.ListQuery{Span: all, Limit: 2}); ; {
		page, err := store.List(ctx, query)
		check(t, err)
		for _, e := range page.Series {
			listed = append(listed, e.Series.String())
		}
		query.Cursor = page.Next
		if page.Next == "" {
			break
		}
	}
	equal(t, listed, []string{`{"air pressure",room="C"}`, `temp{room="A",x="1"}`, `temp{room="B"}`})
}

func TestEmptyResultsAreExplained(t *testing.T) {
	t.Parallel()
	db := start(t, redistest.Start(t).Client())
	store, unborn := db.create(t, series.Settings{}), db.Store(series.DefaultStore)
	write(t, store, "temp", at(0, 1), at(hour, 2))
	for _, c := range []struct {
		store          *series.Store
		selector, want string
	}{
		{store, "temp", "its points run from 1970-01-01T00:00:00Z to 1970-01-01T01:00:00Z"},
		{store, "tmep", "its series are named temp"},
		{unborn, "temp", "the data is in store s"},
		{unborn, "tmep", "the store is empty"},
	} {
		got, err := c.store.ExplainEmpty(t.Context(), selector(c.selector), series.Span{From: 2 * hour, To: 3 * hour})
		check(t, err)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want it to say %q", c.selector, got, c.want)
		}
	}
}

func TestImportCountsEveryRepeatAndOnlyItsOwn(t *testing.T) {
	store := newStore(t, series.Settings{})
	ctx := t.Context()
	write(t, store, "a", ramp(0, 3000)...)
	flush(t, store)

	im := store.Import()
	check(t, im.Write(ctx, samples("a", at(5*second, 5), at(6*second, -6), at(hour, 1))))
	write(t, store, "a", at(7*second, -7))
	flush(t, store)
	check(t, im.Write(ctx, samples("a", at(hour+1, 1))))
	report, err := im.Finish(ctx)
	check(t, err)
	equal(t, report, series.ImportReport{Stored: 4, Rounded: 1, Repeated: 3, Differing: 1, ExampleSeries: id("a"), ExampleTime: 6 * second})
	info, err := store.Info(ctx)
	check(t, err)
	equal(t, []int64{info.Points, int64(info.Unfolded)}, []int64{3001, 0})
}

func TestStoresAreCreatedOnceAndDroppedWhole(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	ctx := t.Context()
	one, other := start(t, client), start(t, client)

	_, err := one.Store("s").Latest(ctx, series.Selector{})
	wantError(t, err, series.ErrNotFound, "no store s")
	_, err = one.Create(ctx, "a{b}", series.Settings{})
	wantError(t, err, series.ErrInvalid, "cannot name a store")

	store := one.create(t, series.Settings{Duplicates: series.KeepSum})
	_, err = other.Create(ctx, "s", series.Settings{})
	wantError(t, err, series.ErrInvalid, "duplicates sum")
	write(t, store, "a", ramp(0, 5000)...)
	flush(t, store)
	check(t, store.WriteOnce(ctx, "id", fleet(300, at(0, 1))))
	write(t, other.Store(series.DefaultStore), "kept", at(0, 1))

	check(t, other.Drop(ctx, "s"))
	equal(t, keys(t, client, "rd:ts:s:*"), []string{})
	wantError(t, store.Write(ctx, samples("a", at(0, 1))), series.ErrNotFound, "one of: default")
	other.create(t, series.Settings{})
	write(t, store, "a", at(0, 1))
	equal(t, count(t, store), 1)
	equal(t, count(t, one.Store(series.DefaultStore)), 1)
}

func TestUnknownFormatIsRefused(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	start(t, client).create(t, series.Settings{})
	record := client.HGet(t.Context(), "rd:ts:{stores}", "s").Val()
	check(t, client.HSet(t.Context(), "rd:ts:{stores}", "s", strings.Replace(record, `"format":2`, `"format":3`, 1)).Err())
	_, err := start(t, client).Store("s").Settings(t.Context())
	wantError(t, err, series.ErrDamaged, "upgrade")
}

// Several processes register the same series, write single points, fold and read,
// all at once. Under the sum policy, a point applied twice would show.
func TestProcessesShareAStore(t *testing.T) {
	t.Parallel()
	const processes, writers, rounds = 3, 8, 75
	server := redistest.Start(t)
	eager := func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxBacklog = 4000 }
	var all sync.WaitGroup
	for range processes {
		store := start(t, server.Client(), withUpkeep, eager).create(t, series.Settings{Duplicates: series.KeepSum})
		for w := range writers {
			all.Go(func() {
				for round := range rounds {
					name := fmt.Sprintf(`m{w="%d",group="%d"}`, w, round/5)
					if err := store.Write(t.Context(), samples(name, at(series.Time(round)*second, 1))); err != nil {
						t.Error(err)
					}
					if points, err := tryRead(t.Context(), store, name); err != nil || len(points) <= round%5 {
						t.Errorf("after round %d, read %v, %v", round, points, err)
					}
				}
			})
		}
	}
	all.Wait()
	sums, err := start(t, server.Client()).Store("s").Aggregate(t.Context(), series.BucketQuery{
		Span: series.AllTime(), By: []string{"__name__"}, Aggregations: []series.Aggregation{series.Count, series.Min, series.Max},
	})
	check(t, err)
	equal(t, sums.Series[0].Values, [][]float64{{writers * rounds}, {processes}, {processes}})
}

func TestManySeriesWithFewPointsEach(t *testing.T) {
	t.Parallel()
	const n = 40_000 // More catalog changes than Redis remembers.
	server := redistest.Start(t)
	store := start(t, server.Client()).create(t, series.Settings{Shards: 1})
	behind := start(t, server.Client()).Store("s")
	write(t, behind, "first", at(0, 1))
	batch := fleet(n, at(0, 1))
	for range 2 {
		check(t, store.Write(t.Context(), batch))
		flush(t, store)
		for i := range batch {
			batch[i].Time += second
		}
	}
	write(t, behind, "first", at(second, 1))
	equal(t, count(t, behind), 2*n+2)
}

func TestClusterSpreadsSeriesAndSurvivesMovingSlots(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	client := cluster.Client()
	store := start(t, client).create(t, series.Settings{Duplicates: series.KeepSum})
	const n, rounds = 3000, 6
	check(t, store.Write(t.Context(), fleet(n, at(0, 1))))
	flush(t, store)
	for _, node := range cluster.Nodes {
		if heads := len(storedSeries(t, node.Client())); heads < n/3*8/10 || heads > n/3*12/10 {
			t.Errorf("a primary holds %d of %d series", heads, n)
		}
	}

	writing := inBackground(func() (err error) {
		for i := 1; i < rounds && err == nil; i++ {
			err = store.Write(t.Context(), fleet(n, at(0, 1)))
			if err == nil {
				err = store.Flush(t.Context())
			}
		}
		return err
	})
	for _, marker := range keys(t, cluster.Nodes[0].Client(), "*:shard")[:3] {
		cluster.MoveSlot(int(client.ClusterKeySlot(t.Context(), marker).Val()), 1)
	}
	check(t, writing())
	sums, err := store.Aggregate(t.Context(), series.BucketQuery{Span: series.AllTime(), By: []string{"__name__"}, Aggregations: []series.Aggregation{series.Sum}})
	check(t, err)
	equal(t, sums.Series[0].Values, [][]float64{{n * rounds}})
}

func TestWorksWithWhatManagedServicesAllow(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	check(t, server.Client().Do(t.Context(), "acl", "setuser", "app", "on", ">secret", "~team:*", "+@all",
		"-config", "-debug", "-memory", "-object", "-function", "-slowlog", "-keys", "-wait", "-watch").Err())
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "app", Password: "secret"})
	t.Cleanup(func() { _ = client.Close() })
	db := start(t, client, func(o *series.Options, _ *shard.Tuning) { o.Prefix = "team" })
	store := db.create(t, series.Settings{})
	write(t, store, "a", ramp(0, 3000)...)
	flush(t, store)
	samePoints(t, read(t, store, "a"), ramp(0, 3000))
	info, err := store.Info(t.Context())
	check(t, err)
	equal(t, []int64{info.Points, memory(t, store)}, []int64{3000, -1})
	check(t, db.Drop(t.Context(), "s"))
}
