package tsquery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// run gives a runner what a query needs of a key, in windows of so many samples.
func run(r *Runner, q Query, key []Sample, latest *Sample, window int) error {
	before, rest := split(slices.Clone(key), q.From)
	within, after := split(rest, q.To+1)
	around := Surroundings{Latest: latest}
	if q.NeedsNeighbours() {
		around.AddNeighbours(&q, before)
		around.AddNeighbours(&q, after)
	}
	if err := r.Begin(&q, around); err != nil {
		return err
	}
	windows := slices.Collect(slices.Chunk(within, window))
	if q.Backwards() {
		slices.Reverse(windows)
	}
	made := 0
	for _, samples := range windows {
		rows, err := r.Add(samples)
		if err != nil {
			return err
		}
		made += rows
		if q.Enough() > 0 && int64(made) >= q.Enough() {
			break
		}
	}
	return r.End()
}

func show(t *Table) string {
	var rows []string
	for i, time := range t.Times {
		rows = append(rows, fmt.Sprintf("%d%.5g", time, t.Row(i)))
	}
	return strings.Join(rows, " ")
}

func TestQueriesGiveTheSameRowsInWindowsOfAnySize(t *testing.T) {
	key := []Sample{{5, 1}, {15, 3}, {17, 4}, {25, nan}, {51, 2}, {73, 8}, {75, 6}}
	tens, open := Grid{Width: 10}, &Sample{90, 9}
	of := func(a ...Aggregator) []Aggregator { return a }
	var runner Runner
	for _, c := range []struct {
		query  Query
		latest *Sample
		want   string
	}{
		{Query{From: 17, To: 51}, open, "17[4] 25[NaN] 51[2]"},
		{Query{To: 99, Reverse: true, Count: 2}, open, "90[9] 75[6]"},
		{Query{From: 74, To: 99}, open, "75[6] 90[9]"},
		{Query{To: 99, Times: []int64{5, 17, 25, 51, 60}, Values: &Bounds{2, 9}}, open, "17[4] 51[2]"},
		{Query{To: 99, Aggregators: of(Sum, Max), Grid: tens, Offset: 5}, nil, "5[1 1] 15[7 4] 55[2 2] 75[14 8]"},
		{Query{To: 99, Aggregators: of(Count), Grid: Grid{20, 16}, Count: 2}, nil, "0[2] 16[1]"},
		{Query{To: 30, Aggregators: of(CountNaN, Last, Sum), Grid: tens}, nil, "0[0 1 1] 10[0 4 7] 20[1 4 0]"},
		{Query{From: 26, To: 99, Aggregators: of(Last, Min), Grid: tens, Empty: true}, nil, "50[2 2] 60[2 NaN] 70[6 6]"},
		{Query{From: 26, To: 99, Aggregators: of(Last), Grid: tens, Empty: true, Reverse: true}, nil, "70[8] 60[8] 50[2]"},
		{
			Query{From: 36, To: 99, Aggregators: of(Last), Grid: tens, Empty: true, Reverse: true, Symmetric: true, Count: 4},
			nil, "70[6] 60[2] 50[2] 40[4]",
		},
		{Query{From: 10, To: 20, Aggregators: of(TWA), Grid: tens}, nil, "10[3.1235]"},
		{Query{From: 10, To: 20, Aggregators: of(TWA), Grid: Grid{20, 10}, Reverse: true}, nil, "10[3.1235]"},
		{Query{From: 30, To: 50, Aggregators: of(TWA), Grid: tens, Empty: true}, nil, "30[2.9412] 40[2.3529] 50[2.0588]"},
		{Query{From: 76, To: 1 << 62, Aggregators: of(TWA), Grid: tens, Empty: true}, nil, ""},
		{Query{From: 39, To: 31, Aggregators: of(TWA), Grid: tens, Empty: true}, nil, ""},
	} {
		for _, window := range []int{1, 2, len(key)} {
			if err := run(&runner, c.query, key, c.latest, window); err != nil || show(&runner.Table) != c.want {
				t.Errorf("%+v in windows of %d gave %s (%v), want %s", c.query, window, show(&runner.Table), err, c.want)
			}
		}
	}
}

func TestEmptyBucketsAreBoundedBeforeTheyAreMade(t *testing.T) {
	q := Query{To: math.MaxInt64 - 1, Aggregators: []Aggregator{Sum}, Grid: Grid{Width: 1}, Empty: true}
	var unmetered, metered Runner
	if err := run(&unmetered, q, []Sample{{0, 1}, {1 << 40, 2}}, nil, 9); !errors.Is(err, fault.ErrTooLarge) || len(unmetered.Times) > 1 {
		t.Errorf("a huge gap gave %d rows (%v)", len(unmetered.Times), err)
	}
	_, account := budget.New(1<<20, 1).Open(t.Context())
	metered.Memory = account.Meter()
	if err := run(&metered, q, []Sample{{0, 1}, {1 << 20, 2}}, nil, 9); !errors.Is(err, fault.ErrTooLarge) || len(metered.Times) > 1 {
		t.Errorf("a gap past the budget gave %d rows (%v)", len(metered.Times), err)
	}
	q.Count = 3
	if err := run(&unmetered, q, []Sample{{0, 1}, {1 << 40, 2}}, nil, 9); err != nil || show(&unmetered.Table) != "0[1] 1[0] 2[0]" {
		t.Errorf("with a count, it gave %s (%v)", show(&unmetered.Table), err)
	}
}

func hourOfSamples() (samples []Sample) {
	for i := range int64(3600) {
		samples = append(samples, Sample{i * 1000, float64(i%50) / 10})
	}
	return samples
}

func TestARunnerAllocatesNothingForItsNextKey(t *testing.T) {
	var r Runner
	q, samples := Query{To: 1 << 40, Aggregators: []Aggregator{Avg, TWA}, Grid: Grid{Width: 60_000}}, hourOfSamples()
	allocations := testing.AllocsPerRun(2, func() {
		err := r.Begin(&q, Surroundings{})
		_, added := r.Add(samples)
		if err := errors.Join(err, added, r.End()); err != nil || len(r.Times) != 60 {
			t.Fatalf("it gave %d rows (%v)", len(r.Times), err)
		}
	})
	if allocations > 0 {
		t.Errorf("it allocated %v times", allocations)
	}
}

func TestAGroupCombinesRowsByTime(t *testing.T) {
	var group Group
	fill := func(reverse bool) {
		for _, key := range [][]Sample{{{1, 2}, {3, nan}, {4, 1}}, nil, {{1, 5}, {2, 7}}} {
			var r Runner
			if err := errors.Join(run(&r, Query{To: 9, Reverse: reverse}, key, nil, 9), group.Add(&r.Table)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for reducer, want := range map[Aggregator]string{Sum: "1[7] 2[7] 3[NaN] 4[1]", Count: "1[2] 2[1] 3[0] 4[1]"} {
		fill(false)
		if table, err := group.Reduce(t.Context(), reducer); err != nil || show(table) != want {
			t.Errorf("%s gave %s (%v), want %s", reducer, show(table), err, want)
		}
	}
	fill(true)
	if table, err := group.Join(t.Context(), true, 3); err != nil || show(table) != "4[1 NaN NaN] 3[NaN NaN NaN] 2[NaN NaN 7]" {
		t.Errorf("the join gave %s (%v)", show(table), err)
	}
	fill(false)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := group.Reduce(ended, Sum); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended, it gave %v", err)
	}
}

func BenchmarkAveragesByMinute(b *testing.B) {
	var r Runner
	q, samples := Query{To: 1 << 40, Aggregators: []Aggregator{Avg}, Grid: Grid{Width: 60_000}}, hourOfSamples()
	for b.Loop() {
		err := r.Begin(&q, Surroundings{})
		_, added := r.Add(samples)
		if err = errors.Join(err, added, r.End()); err != nil {
			b.Fatal(err)
		}
	}
}
