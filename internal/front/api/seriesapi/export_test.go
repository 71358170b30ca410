package seriesapi

import (
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestExportGoesOnAcrossPages(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := series.Open(ctx, redistest.Start(t).Client(), series.Options{})
	must(err)
	defer db.Close()
	store, err := db.Create(ctx, "s", series.Settings{PointBudget: 10})
	must(err)
	id, err := series.ParseID("a")
	must(err)
	samples := make([]series.Sample, exportPage+2)
	for i := range samples {
		samples[i] = series.Sample{Series: id, Time: series.Time(i) * 1e6, Value: float64(i)}
	}
	must(store.Write(ctx, samples[:exportPage]))
	must(store.Write(ctx, samples[exportPage:]))

	var out strings.Builder
	_, err = New(db, time.Now).Export(ctx, "s", Export{Scope: Scope{All: true}}, &out)
	must(err)
	if lines := strings.Count(out.String(), "\n"); lines != 1+len(samples) || !strings.HasSuffix(out.String(), ",100001\n") {
		t.Errorf("the export has %d lines, and ends %q", lines, out.String()[max(0, out.Len()-80):])
	}
}
