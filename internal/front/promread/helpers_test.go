package promread

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/front/promparse"
	ourlabels "github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const (
	day        = 24 * time.Hour
	maxSamples = 10_000_000
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	stale = math.Float64frombits(value.StaleNaN)
	// judge is Prometheus's engine, with its default settings.
	judge = promql.NewEngine(promql.EngineOpts{
		MaxSamples: maxSamples, Timeout: time.Minute, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return defaultSubqueryStep.Milliseconds() },
	})
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store, and a model in memory that has all that was ever written to it.
type fixture struct {
	Store      *series.Store
	MaxSamples int

	t     *testing.T
	model map[series.ID][]promql.FPoint
	// age is how far the store's clock is past epoch.
	age atomic.Int64
}

func newFixture(t *testing.T, settings series.Settings) *fixture {
	f := &fixture{t: t, model: map[series.ID][]promql.FPoint{}}
	cold, err := objects.Open(t.TempDir())
	check(t, err)
	db, err := series.Open(t.Context(), redistest.Start(t).Client(), series.Options{
		NoUpkeep: true, Objects: cold, Clock: func() time.Time { return epoch.Add(time.Duration(f.age.Load())) },
	})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	settings.MaxAhead, f.MaxSamples = -1, maxSamples
	f.Store, err = db.Create(t.Context(), "s", settings)
	check(t, err)
	return f
}

// write takes times in milliseconds.
func (f *fixture) write(name string, points ...promql.FPoint) {
	id, err := series.ParseID(name)
	check(f.t, err)
	samples := make([]series.Sample, len(points))
	for i, p := range points {
		samples[i] = series.Sample{Series: id, Time: series.Time(p.T * 1000), Value: p.F}
	}
	for batch := range slices.Chunk(samples, 50_000) {
		check(f.t, f.Store.Write(f.t.Context(), batch))
	}
	f.model[id] = append(f.model[id], points...)
	slices.SortFunc(f.model[id], func(a, b promql.FPoint) int { return int(a.T - b.T) })
}

func (f *fixture) sweepAt(age time.Duration) series.Swept {
	f.age.Store(int64(age))
	swept, err := f.Store.Sweep(f.t.Context())
	check(f.t, err)
	return swept
}

func at(age time.Duration, v float64) promql.FPoint {
	return promql.FPoint{T: epoch.Add(age).UnixMilli(), F: v}
}

// steady returns a point for each gap from one age up to another.
func steady(from, to, gap time.Duration, valueAt func(hours float64) float64) (points []promql.FPoint) {
	for age := from; age < to; age += gap {
		points = append(points, at(age, valueAt(age.Hours())))
	}
	return points
}

// ask is a query between two ages, or an instant one at from if it has no step.
type ask struct {
	text           string
	from, to, step time.Duration
}

func (a ask) String() string {
	return fmt.Sprintf("%s from %v to %v by %v", a.text, a.from, a.to, a.step)
}

func (f *fixture) evaluate(ctx context.Context, a ask) (Result, error) {
	expr, err := promparse.Expr(a.text)
	if err != nil {
		f.t.Fatalf("%v: %v", a, err)
	}
	return Evaluate(ctx, f.Store, Query{Expr: expr, Start: epoch.Add(a.from), End: epoch.Add(a.to), Step: a.step, MaxSamples: f.MaxSamples})
}

func (f *fixture) exec(a ask) *promql.Result {
	result, err := f.evaluate(f.t.Context(), a)
	return &promql.Result{Value: result.Value, Warnings: result.Notes, Err: err}
}

// expected runs the engine alone on the model.
func (f *fixture) expected(a ask) *promql.Result {
	querier := &storage.MockQuerier{SelectMockFunction: func(_ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
		set := &seriesSet{}
		for id, points := range f.model {
			if metric := labelsOf(new(labels.ScratchBuilder), ourlabels.ID(id)); labels.Selector(matchers).Matches(metric) {
				first, _ := slices.BinarySearchFunc(points, hints.Start, func(p promql.FPoint, t int64) int { return int(p.T - t) })
				set.rest = append(set.rest, tableRow{Series: promql.Series{Metric: metric, Floats: points[first:]}})
			}
		}
		slices.SortFunc(set.rest, func(a, b tableRow) int { return labels.Compare(a.Metric, b.Metric) })
		return set
	}}
	on := &storage.MockQueryable{MockQuerier: querier}
	query, err := judge.NewInstantQuery(f.t.Context(), on, nil, a.text, epoch.Add(a.from))
	if a.step > 0 {
		query, err = judge.NewRangeQuery(f.t.Context(), on, nil, a.text, epoch.Add(a.from), epoch.Add(a.to), a.step)
	}
	check(f.t, err)
	return query.Exec(f.t.Context())
}

type place struct {
	metric string
	millis int64
}

func flatten(t *testing.T, a ask, result *promql.Result) map[place]float64 {
	t.Helper()
	if result.Err != nil {
		t.Fatalf("%v: %v", a, result.Err)
	}
	values := map[place]float64{}
	switch v := result.Value.(type) {
	case promql.Scalar:
		values[place{"", v.T}] = v.V
	case promql.Vector:
		for _, s := range v {
			values[place{s.Metric.String(), s.T}] = s.F
		}
	case promql.Matrix:
		for _, s := range v {
			metric := s.Metric.String()
			for _, p := range s.Floats {
				values[place{metric, p.T}] = p.F
			}
		}
	}
	return values
}

// rounding is the relative error that a different order of additions may make.
const rounding = 1e-9

func near(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance*max(math.Abs(want), 1e-2)
}

// agree checks a result against the model's, and returns how many values it has. Both may be errors.
func (f *fixture) agree(a ask, result *promql.Result, tolerance float64) int {
	f.t.Helper()
	expected := f.expected(a)
	if expected.Err != nil && result.Err != nil {
		return 0
	}
	got, want := flatten(f.t, a, result), flatten(f.t, a, expected)
	for where, w := range want {
		g, ok := got[where]
		if !ok || !near(g, w, tolerance) {
			f.t.Fatalf("%v: %s at %v is %v (present: %v), want %v", a, where.metric, time.UnixMilli(where.millis).Sub(epoch), g, ok, w)
		}
	}
	if len(got) != len(want) {
		f.t.Fatalf("%v: got %d values, want %d", a, len(got), len(want))
	}
	return len(got)
}

// notes returns what a result says of its sources.
func notes(result *promql.Result) string {
	warnings, infos := result.Warnings.AsStrings("", 0, 0)
	return strings.Join(slices.DeleteFunc(append(warnings, infos...), func(note string) bool { return strings.Contains(note, "not be a counter") }), "\n")
}

// answers checks that a query has values, and notes with the words or else none.
func (f *fixture) answers(a ask, tolerance float64, words string) {
	f.t.Helper()
	result := f.exec(a)
	if f.agree(a, result, tolerance) == 0 {
		f.t.Errorf("%v has no values", a)
	}
	if got := notes(result); !strings.Contains(got, words) || words == "" && got != "" {
		f.t.Errorf("%v: got the notes %q, want %q", a, got, words)
	}
}

func (f *fixture) refuses(a ask, kind error, words string) {
	f.t.Helper()
	if err := f.exec(a).Err; !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		f.t.Errorf("%v: got the error %v, want %q with %q", a, err, kind, words)
	}
}
