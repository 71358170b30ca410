package backup_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/series"
)

func TestLatePointsComeBackBesideTheRollups(t *testing.T) {
	s, ctx := start(t), t.Context()
	late := func(age time.Duration) []series.Sample {
		return []series.Sample{{Series: sensor(0), Time: series.At(epoch.Add(-age)), Value: 1000}}
	}
	for _, layout := range []series.Layout{series.Packed, series.SortedSets} {
		settings := aging
		settings.Layout = layout
		store := s.fillAging(string(layout), settings)
		s.check(store.Write(ctx, late(20*time.Hour)))
		must(store.Sweep(ctx))
		s.check(store.Write(ctx, late(19*time.Hour)))
		s.check(store.Flush(ctx))
		s.check(store.Write(ctx, late(8*time.Hour+time.Second)))
	}
	want := s.content()
	s.take(0)
	s.flushAll()
	s.restore(backup.Request{})
	equal(s, s.content(), want)

	// The restored store knows which times have expired.
	if err := s.series.Store("packed").Write(ctx, late(12*time.Hour)); err == nil {
		t.Error("a point that the rollups have was overwritten")
	}
}
