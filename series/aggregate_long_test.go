package series_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestWhatIsPickedWhereOnlyRollupsRemain(t *testing.T) {
	t.Parallel()
	const day, now = 24 * hour, newYear + 40*24*hour + 17*minute
	month := series.Span{From: now - 30*day, To: now}
	for tier, zoneName := range map[time.Duration]string{time.Hour: "Asia/Kolkata", 24 * time.Hour: "Europe/Berlin"} {
		zone, err := time.LoadLocation(zoneName)
		check(t, err)
		store := start(t, redistest.Start(t).Client(), newClock(now).drives).create(t, series.Settings{Retention: 48 * time.Hour, Rollups: []series.Rollup{{Step: tier}}})
		var points []series.Point
		for t0 := newYear; t0 < now; t0 += 30 * minute {
			points = append(points, at(t0, 1))
		}
		write(t, store, "a", points...)
		sweep(t, store)

		got := ask(t, store, series.BucketQuery{Span: month, LooseFrom: true, LooseTo: true})
		equal(t, got.Span, series.Span{From: newYear + 10*day, To: now})
		got = ask(t, store, series.BucketQuery{Span: month, MaxPoints: 40, Zone: zone})
		equal(t, []any{got.Step, got.Span}, []any{series.Step("24h"), series.Span{From: newYear + 10*day, To: newYear + 41*day - 1}})
		equal(t, ask(t, store, series.BucketQuery{Span: month, MaxPoints: 40}).Step, "1d")
		equal(t, ask(t, store, series.BucketQuery{Span: series.AllTime(), Step: "1d"}).Span, series.Span{From: newYear, To: newYear + 41*day - 1})

		// Both ends are included, so this has the first point of the next day.
		midnights := series.Span{From: newYear + day, To: newYear + 2*day}
		equal(t, aggregate(t, store, series.BucketQuery{Span: midnights}, series.Count)[0].Values, [][]float64{{49}})

		_, err = store.Aggregate(t.Context(), series.BucketQuery{Span: month})
		wantError(t, err, series.ErrInvalid, "ask for the range from 2024-01-11T00:00:00Z to 2024-02-10T00:17:00Z")
		_, err = store.Aggregate(t.Context(), series.BucketQuery{Span: month, Step: "1d", Zone: zone})
		wantError(t, err, series.ErrInvalid, "use a step of 24h")
		_, err = store.Aggregate(t.Context(), series.BucketQuery{Span: month, Aggregations: []series.Aggregation{"p95"}})
		wantError(t, err, series.ErrInvalid, "start the range at 2024-02-08T00:00:00Z or later")
	}
}

func TestPercentilesAndGroupsOfMoreThanMayBeHeld(t *testing.T) {
	t.Parallel()
	r, model := rand.New(rand.NewPCG(5, 6)), everyPoint{}
	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{PointBudget: 5000})
	for i, name := range []string{`m{k="a"}`, `m{k="b"}`, `m{k="c"}`, `n`} {
		points := ramp(i*100, 6000)
		for j := range points {
			points[j].Value = pick(r, 100*r.NormFloat64(), float64(r.IntN(3*i+1)))
		}
		model[name] = points
		write(t, store, name, points...)
	}
	flush(t, store)
	for _, q := range []series.BucketQuery{{}, {By: []string{"__name__"}}, {Step: "1h", By: []string{"__name__"}}, {Step: "3s", By: []string{"__name__"}}} {
		q.Span, q.Aggregations = series.Span{To: 2*hour - 1}, []series.Aggregation{series.Count, "p50", series.TimeWeightedAvg, "p99.9", series.Rate}
		model.check(t, q, ask(t, store, q))
	}
}

func TestAGroupsMemoryFollowsItsAnswer(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{PointBudget: 1000})
	for i := range 40 {
		write(t, store, fmt.Sprintf(`m{n="%d"}`, i), ramp(0, 1000)...)
	}
	// A summary for each bucket of each series would take over 12 MiB.
	ctx, account := budget.New(10<<20, 1).Open(t.Context())
	defer account.Close()
	got, err := store.Aggregate(ctx, series.BucketQuery{Span: series.AllTime(), Step: "1s", By: []string{"__name__"}})
	check(t, err)
	equal(t, len(got.Series[0].Starts), 1000)
	equal(t, got.Series[0].Values[0][999], 999)
}

// endsAfter is a context that ends once it has been asked so often whether it has.
type endsAfter struct {
	context.Context
	looks atomic.Int64
}

func (c *endsAfter) Err() error {
	if c.looks.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestLoopsOverBucketsLookAtTheContext(t *testing.T) {
	t.Parallel()
	const looks = 100
	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{})
	write(t, store, "a", ramp(0, 60_000)...)
	flush(t, store)
	few := series.Span{To: 4 * looks * second}
	for name, q := range map[string]series.BucketQuery{
		"one bucket":  {Span: series.AllTime()},
		"buckets":     {Span: series.AllTime(), Step: "1s"},
		"percentiles": {Span: few, Step: "1s", Aggregations: []series.Aggregation{"p50"}},
		"a group":     {Span: few, Step: "1s", By: []string{"__name__"}},
		"filling":     {Span: series.Span{To: 900_000 * 24 * hour}, Step: "1d", Empty: true},
	} {
		ctx := &endsAfter{Context: t.Context()}
		ctx.looks.Store(looks)
		_, err := store.Aggregate(ctx, q)
		// One bucket shows that it is not the reads from Redis which use up the looks.
		if stopped := errors.Is(err, context.Canceled); stopped == (name == "one bucket") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
