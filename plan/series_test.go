package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/plan"
	"github.com/redoubt/redoubt/series"
)

func TestPackedForecastsAreNearRealLoads(t *testing.T) {
	t.Parallel()
	db := must(series.Open(t.Context(), redistest.Start(t).Client(), series.Options{NoUpkeep: true}))
	defer db.Close()
	for i, c := range []struct {
		count, depth int
		step         time.Duration
	}{
		{5000, 12, 0}, {500, 400, 0}, {8, 30_000, 0}, {128, 2000, 5 * time.Second}, {8, 30_000, time.Minute},
	} {
		w := plan.SeriesWorkload{
			Name: fmt.Sprint("s", i), Series: int64(c.count), Interval: time.Second, Horizon: time.Duration(c.depth) * time.Second, Values: plan.Smooth,
		}
		if c.step > 0 {
			w.Rollups = []series.Rollup{{Step: c.step}}
		}
		store := must(db.Create(t.Context(), w.Name, series.Settings{Rollups: w.Rollups}))
		source := demo.NewWorkload(c.count, series.At(time.Now().Add(-day).Truncate(time.Hour)))
		var samples []series.Sample
		for range c.depth {
			samples = append(samples, source.Next()...)
		}
		for batch := range slices.Chunk(samples, series.MaxWrite) {
			must(0, store.Write(t.Context(), batch))
			must(0, store.Flush(t.Context()))
		}
		got, want := must(plan.Series(w, plan.Hosting{})).Candidate("packed").SettledBytes, float64(must(store.Memory(t.Context())))
		t.Logf("%+v: forecast %.0f, real %.0f", c, got, want)
		if !near(got, want, 0.15) {
			t.Errorf("%+v is forecast to take %.0f bytes, and takes %.0f", c, got, want)
		}
	}
}

func TestTiersThatSpareNothingAreNoted(t *testing.T) {
	t.Parallel()
	tier := func(step, keep time.Duration) series.Rollup { return series.Rollup{Step: step, Keep: keep} }
	for _, c := range []struct {
		interval, retention time.Duration
		rollups             []series.Rollup
		says                []string
	}{
		{15 * time.Second, 7 * day, []series.Rollup{tier(time.Minute, 90*day)}, []string{"The 1m tier takes", "same 90d", "--retention 90d", "tier in its place"}},
		{15 * time.Second, 7 * day, []series.Rollup{tier(time.Minute, 0)}, []string{"--retention forever"}},
		{15 * time.Second, 90 * day, []series.Rollup{tier(time.Minute, 7*day)}, []string{"The 1m tier takes", "same 7d"}},
		{time.Second, 85 * day, []series.Rollup{tier(time.Minute, 90*day)}, []string{"--retention 90d"}},
		{time.Second, day, []series.Rollup{tier(time.Minute, 80*day), tier(2*time.Minute, 90*day)}, []string{"The 2m tier takes", "--rollup 1m:90d"}},
		{15 * time.Second, 7 * day, []series.Rollup{tier(time.Hour, year)}, nil},
		{time.Second, 7 * day, []series.Rollup{tier(time.Minute, 90*day), tier(time.Hour, 0)}, nil},
		{time.Second, 7 * day, []series.Rollup{tier(time.Hour, 7*day)}, nil},
	} {
		f := must(plan.Series(plan.SeriesWorkload{Series: 100_000, Interval: c.interval, Retention: c.retention, Rollups: c.rollups}, plan.Hosting{}))
		notes := strings.Join(slices.DeleteFunc(f.Notes, func(note string) bool { return !strings.Contains(note, "tier takes") }), " ")
		t.Log(notes)
		if (notes == "") != (c.says == nil) || slices.ContainsFunc(c.says, func(text string) bool { return !strings.Contains(notes, text) }) {
			t.Errorf("%s with %v has the notes %q, want %q", f.Workload, c.rollups, notes, c.says)
		}
	}
}

func TestASampleIsReadAsAnImportWould(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, quick...).Client()
	var points, follows strings.Builder
	points.WriteString("time,a,b\n")
	follows.WriteString("Account address,Show boosts\n")
	for i := range 300 {
		fmt.Fprintf(&points, "%d,1.5,2.5\n", 1_700_000_000+i)
		fmt.Fprintf(&follows, "user%d@example.com,true\n", i)
	}
	f := must(measurers["series"](t.Context(), client, plan.Sampling{File: strings.NewReader(points.String()), ValueColumns: []string{"b"}}))
	if got := f.Candidate("packed").Measurement.Items; got != 300 {
		t.Errorf("one of two columns gave %d points", got)
	}
	f = must(measurers["graph"](t.Context(), client, plan.Sampling{File: strings.NewReader(follows.String()), Follower: "me@example.com"}))
	if got := f.Candidate("redis").Measurement.Items; got != 300 {
		t.Errorf("one user's follows gave %d", got)
	}
}
