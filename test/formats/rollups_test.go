package formats_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/series"
)

func TestGrowthFromOldRollupsIsApproximateOnlyWhereThePointsAreGone(t *testing.T) {
	s, folder := newSite(t), filepath.Join("testdata", "v1", inRedis)
	s.loadKeys(folder)
	s.check(os.CopyFS(s.cold, os.DirFS(filepath.Join(folder, coldFolder))))
	s.open()
	for _, layout := range []series.Layout{series.Packed, series.Hashes} {
		store := s.series.Store(string(layout))
		increase := func(from series.Time) series.BucketAnswer {
			return must(store.Aggregate(s.Context(), series.BucketQuery{
				Selector: outdoors.Selector(), Span: series.Span{From: from, To: series.At(present) - 1},
				Aggregations: []series.Aggregation{series.Increase},
			}))
		}
		from, want := series.At(present.Add(-5*time.Hour)), 0.0
		points := must(store.Range(s.Context(), series.RangeQuery{Selector: outdoors.Selector(), Span: series.AllTime()})).Series[0].Points
		for i, p := range points {
			if p.Time < from {
				continue
			}
			want += p.Value
			if p.Value >= points[i-1].Value {
				want -= points[i-1].Value
			}
		}
		for _, rebuilt := range []bool{false, true} {
			if got := increase(from); got.Approximate || got.Series[0].Values[0][0] != want || rebuilt && got.Tier != time.Hour {
				t.Errorf("%s: got %+v, want exactly %v", layout, got, want)
			}
			if !increase(series.At(present.Add(-12 * time.Hour))).Approximate {
				t.Errorf("%s: the growth over expired times passes for exact", layout)
			}
			s.check(store.Flush(s.Context()))
		}
	}
}

// The finer tier keeps points, in keys and in the page, and the coarser one summaries.
func TestABackupCarriesEveryFormOfRollup(t *testing.T) {
	source, target, folder := newSite(t), newSite(t), t.TempDir()
	source.open()
	store := must(source.series.Create(t.Context(), "s", series.Settings{Rollups: []series.Rollup{{Step: time.Minute}, {Step: time.Hour}}}))
	random := rand.New(rand.NewPCG(1, 2))
	var samples []series.Sample
	for age := 48 * time.Hour; age > 0; age -= 15 * time.Second {
		at := series.At(present.Add(-age))
		samples = append(samples, series.Sample{Series: indoors, Time: at, Value: math.Round(100 * random.Float64())}, series.Sample{Series: outdoors, Time: at, Value: 7})
	}
	source.check(store.Write(t.Context(), samples))
	must(store.AlterWith(t.Context(), func(its *series.Settings) { its.Retention = time.Hour }, series.AlterOptions{Force: true}))
	if must(store.Sweep(t.Context())).Expired == 0 {
		t.Fatal("no points expired")
	}
	must(source.backups(folder).Take(t.Context(), 0))
	must(target.backups(folder).Restore(t.Context(), backup.Request{}))
	target.open()
	for _, step := range []series.Step{"1m", "1h"} {
		query := series.BucketQuery{Span: series.AllTime(), Step: step, Aggregations: []series.Aggregation{series.Count, series.Sum, series.Max, series.Increase}}
		want, got := must(store.Aggregate(t.Context(), query)), must(target.series.Store("s").Aggregate(t.Context(), query))
		same := func(a, b series.Buckets) bool {
			return slices.Equal(a.Starts, b.Starts) && slices.EqualFunc(a.Values, b.Values, slices.Equal)
		}
		if len(want.Series) != 2 || got.Approximate || !slices.EqualFunc(want.Series, got.Series, same) {
			t.Errorf("the buckets of %s differ after a restore", step)
		}
	}
}
