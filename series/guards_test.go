package series_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// guardTime is a time that moves only when a test adds to it. It starts at 1970.
type guardTime struct{ atomic.Int64 }

func (g *guardTime) use(o *series.Options, _ *shard.Tuning) {
	o.Clock = func() time.Time { return time.UnixMicro(g.Load()) }
}

// refusedBy writes a batch and returns the indexes that guard refused, failing
// on any other outcome.
func refusedBy(t *testing.T, guard series.Guard, store *series.Store, batch ...[]series.Sample) (indexes []int) {
	t.Helper()
	all := slices.Concat(batch...)
	err := store.Write(t.Context(), all)
	partial, ok := errors.AsType[*series.WriteError](err)
	if !ok {
		check(t, err)
		return nil
	}
	for _, refusal := range partial.Refused {
		equal(t, refusal.Guard, guard)
		indexes = append(indexes, refusal.Index)
	}
	equal(t, partial.Stored, len(all)-len(indexes))
	return indexes
}

func refusalCounts(t *testing.T, store *series.Store) map[series.Guard]int64 {
	t.Helper()
	info, err := store.Info(t.Context())
	check(t, err)
	return info.Refused
}

func TestEachGuardRefusesOnlyItsPoints(t *testing.T) {
	// Each batch is a point at the edge of what is allowed, the offender, and a point for now.
	for guard, c := range map[series.Guard]struct {
		settings       series.Settings
		edge, offender []series.Sample
		kind           error
		cure           string
	}{
		series.GuardAhead: {
			series.Settings{}, samples("a", at(5*minute, 1)), samples("a", at(5*minute+ms, 2)), series.ErrInvalid, "raise max-ahead",
		},
		series.GuardAge: {
			series.Settings{MaxAge: time.Hour}, samples("a", at(-hour, 1)), samples("a", at(-hour-ms, 2)), series.ErrInvalid, "raise max-age",
		},
		series.GuardRetention: {
			series.Settings{Retention: time.Hour}, samples("a", at(-hour, 1)), samples("a", at(-hour-ms, 2)), series.ErrInvalid, "retention of 1h",
		},
		series.GuardLayout: {
			series.Settings{Layout: series.Streams}, samples("a", at(0, 1)), samples("a", at(-ms, 2)), series.ErrInvalid, "before 1970",
		},
		series.GuardRate: {
			series.Settings{RateLimit: series.RateLimit{PerSecond: 1, Burst: 1}}, samples("a", at(0, 1)), samples("a", at(ms, 2)), series.ErrTryAgain, "raise the rate limit",
		},
		series.GuardSeries: {
			series.Settings{MaxSeries: 1}, samples("b", at(-ms, 1)), samples("a", at(0, 2)), series.ErrInvalid, "raise max-series",
		},
	} {
		t.Run(string(guard), func(t *testing.T) {
			t.Parallel()
			client := redistest.Start(t).Client()
			p := start(t, client, new(guardTime).use)
			store := p.create(t, c.settings)

			err := store.Write(t.Context(), slices.Concat(c.edge, c.offender, samples("b", at(0, 3))))
			wantError(t, err, c.kind, c.cure)
			wantError(t, err, c.kind, "2 of 3 points stored")
			partial, _ := errors.AsType[*series.WriteError](err)
			equal(t, len(partial.Refused), 1)
			equal(t, partial.Refused[0].Index, 1)
			equal(t, partial.Refused[0].Guard, guard)

			other := start(t, client).Store("s")
			equal(t, count(t, other), 2)
			equal(t, slices.Contains(read(t, other, "a"), at(c.offender[0].Time, 2)), false)
			equal(t, refusalCounts(t, other), map[series.Guard]int64{guard: 1})
			equal(t, p.log.has(fmt.Sprintf("guard=%s series=a points=1", guard)), true)
		})
	}
}

func TestGuardRefusalsAreAllCountedButNotAllLogged(t *testing.T) {
	t.Parallel()
	p := start(t, redistest.Start(t).Client(), new(guardTime).use)
	store := p.create(t, series.Settings{})
	equal(t, refusedBy(t, series.GuardAhead, store, samples("a", at(hour, 1), at(2*hour, 1))), []int{0, 1})
	equal(t, refusedBy(t, series.GuardAhead, store, samples("b", at(hour, 1))), []int{0})
	equal(t, refusalCounts(t, store), map[series.Guard]int64{series.GuardAhead: 3})
	equal(t, []bool{p.log.has("series=a"), p.log.has("series=b")}, []bool{true, false})
}

func TestGuardRateIsSharedByProcessesAndRefillsByTheClock(t *testing.T) {
	t.Parallel()
	client, now := redistest.Start(t).Client(), new(guardTime)
	one := start(t, client, now.use).create(t, series.Settings{RateLimit: series.RateLimit{PerSecond: 2, Burst: 4}})
	two := start(t, client, now.use).Store("s")

	write(t, one, "a", ramp(0, 3)...)
	equal(t, refusedBy(t, series.GuardRate, two, samples("a", ramp(3, 6)...), samples("b", ramp(0, 4)...)), []int{1, 2})
	now.Add(int64(second))
	equal(t, refusedBy(t, series.GuardRate, one, samples("a", ramp(4, 7)...)), []int{2})
	now.Add(int64(hour)) // A bucket holds no more than its burst.
	equal(t, refusedBy(t, series.GuardRate, two, samples("a", ramp(6, 11)...)), []int{4})
	samePoints(t, read(t, one, "a"), ramp(0, 10))
	equal(t, refusalCounts(t, one), map[series.Guard]int64{series.GuardRate: 4})
}

func TestGuardRateIsSharedByALabelAcrossShards(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client(), new(guardTime).use).
		create(t, series.Settings{Shards: 4, RateLimit: series.RateLimit{PerSecond: 1, Burst: 3, Label: "device"}})
	var refused []int
	for i := range 8 {
		refused = append(refused, len(refusedBy(t, series.GuardRate, store, samples(fmt.Sprintf(`m%d{device="x"}`, i), at(0, 1)))))
	}
	equal(t, refused, []int{0, 0, 0, 1, 1, 1, 1, 1})
	for _, name := range []string{`m0{device="y"}`, "unlabelled", "also_unlabelled"} {
		equal(t, refusedBy(t, series.GuardRate, store, samples(name, ramp(0, 4)...)), []int{3})
	}
}

func TestGuardRateAloneIsSkippedByImports(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client(), new(guardTime).use).
		create(t, series.Settings{RateLimit: series.RateLimit{PerSecond: 1, Burst: 1}})
	load := store.Import()
	check(t, load.Write(t.Context(), samples("a", append(ramp(0, 100), at(hour, 1))...)))
	report, err := load.Finish(t.Context())
	check(t, err)
	equal(t, report.Stored, 100)
	equal(t, report.Refused, map[series.Guard]int64{series.GuardAhead: 1})
	equal(t, refusedBy(t, series.GuardRate, store, samples("a", ramp(100, 102)...)), []int{1})
}

func TestGuardSeriesCapSpansProcessesAndShards(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	one := start(t, client).create(t, series.Settings{Shards: 4, MaxSeries: 5})
	two := start(t, client).Store("s")
	check(t, one.Write(t.Context(), fleet(3, at(0, 1))))
	equal(t, refusedBy(t, series.GuardSeries, two, fleet(7, at(second, 1))), []int{5, 6})
	equal(t, refusedBy(t, series.GuardSeries, one, fleet(6, at(2*second, 1))), []int{5})

	remove(t, one, `m{n="0"}`, series.AllTime())
	flush(t, one)
	equal(t, refusedBy(t, series.GuardSeries, two, samples("a", at(0, 1)), samples("b", at(0, 1))), []int{1})
}

func TestGuardMemoryRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	p := start(t, redistest.Start(t).Client())
	store := p.create(t, series.Settings{MemoryBudget: 64 << 10})
	write(t, store, "a", noise(10_000)...)
	flush(t, store)

	err := store.Write(t.Context(), samples("b", ramp(0, 2)...))
	wantError(t, err, series.ErrTryAgain, "memory budget is spent")
	equal(t, refusalCounts(t, store), map[series.Guard]int64{series.GuardMemory: 2})
	equal(t, p.log.has("guard=memory series=b"), true)

	remove(t, store, "a", series.AllTime())
	flush(t, store)
	write(t, store, "b", ramp(0, 2)...)
}

func TestGuardAlteredInOneProcessReachesAnother(t *testing.T) {
	t.Parallel()
	client, now := redistest.Start(t).Client(), new(guardTime)
	one := start(t, client, now.use).create(t, series.Settings{})
	two := start(t, client, now.use).Store("s")
	old := samples("a", at(-2*hour, 1))
	check(t, two.Write(t.Context(), old))

	_, err := one.Alter(t.Context(), func(s *series.Settings) { s.MaxAge = time.Hour })
	check(t, err)
	equal(t, refusedBy(t, series.GuardAge, one, old), []int{0})
	redistest.Eventually(t, "the other process to follow", func() bool { return refusedBy(t, series.GuardAge, two, old) != nil })
}

func TestGuardPointBudgetRefusesBeforeFetchingAndNamesAStep(t *testing.T) {
	t.Parallel()
	const budget = 100
	proxy, ctx := redistest.StartProxy(t, redistest.Start(t).Addr), t.Context()
	store := start(t, proxy.Client()).create(t, series.Settings{PointBudget: budget})
	write(t, store, "a", noise(4500)...)
	write(t, store, "b", noise(4500)...)
	write(t, store, "long", noise(100*budget+1)...)
	flush(t, store)
	segmentReads := countRequests(proxy, func(request []byte) bool { return bytes.Contains(request, []byte("}:s:")) })
	fetched := func() bool { return segmentReads.Swap(0) > 0 }

	both := selector(`{__name__=~"a|b"}`)
	_, raw := store.Range(ctx, series.RangeQuery{Selector: both, Span: series.AllTime()})
	_, fine := store.Aggregate(ctx, series.BucketQuery{Selector: both, Span: series.AllTime(), Step: "1s"})
	equal(t, fetched(), false)
	// The budget is of the answer, and not of what is read for it.
	long := aggregate(t, store, series.BucketQuery{Selector: selector("long"), Span: series.AllTime()}, series.Count)
	equal(t, []any{long[0].Values[0][0], fetched()}, []any{100.0*budget + 1, true})

	for _, refusal := range []error{raw, fine} {
		wantError(t, refusal, series.ErrInvalid, "a step of")
		step := regexp.MustCompile(`a step of (\w+) would fit`).FindStringSubmatch(refusal.Error())[1]
		answer, err := store.Aggregate(ctx, series.BucketQuery{Selector: both, Span: series.AllTime(), Step: series.Step(step)})
		check(t, err)
		if n := len(answer.Series[0].Starts) + len(answer.Series[1].Starts); n > budget || n < budget/3 {
			t.Errorf("a step of %s gives %d buckets for a budget of %d", step, n, budget)
		}
		equal(t, fetched(), true)
	}
}
