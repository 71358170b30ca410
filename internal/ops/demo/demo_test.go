package demo

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestPrepareRemovesOnlyGeneratedSeries(t *testing.T) {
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
	// It matches the demo's selector, but is not one of its series.
	lookalike, err := series.ParseID(`temp{site="site-0",device="sensor-mine"}`)
	must(err)
	humidity, err := series.ParseID("humidity")
	must(err)
	theirs, err := db.Create(ctx, "demo", series.Settings{})
	must(err)
	must(theirs.Write(ctx, []series.Sample{{Series: lookalike, Value: 1}}))

	workload := NewWorkload(Sensors, 0)
	for run := range int64(2) {
		name, err := prepare(ctx, db, "demo", series.Settings{}, sensorSeries, workload.IDs())
		must(err)
		left, err := db.Store(name).Count(ctx, series.Selector{}, series.AllTime())
		must(err)
		if name != "demo-2" || left != run {
			t.Fatalf("run %d got store %s with %d points", run, name, left)
		}
		must(db.Store(name).Write(ctx, append(workload.Next(), series.Sample{Series: humidity, Value: 1})))
	}
	if kept, err := theirs.Count(ctx, series.Selector{}, series.AllTime()); kept != 1 {
		t.Errorf("the user's store has %d points (%v)", kept, err)
	}
}

func TestLoadGraphLeavesSomeoneElsesAlone(t *testing.T) {
	ctx := t.Context()
	db, err := graph.Open(ctx, redistest.Start(t).Client(), graph.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	theirs, err := db.Create(ctx, "demo", graph.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if name, err := LoadGraph(ctx, db, time.Now()); name != "demo-2" || err != nil {
			t.Fatalf("got graph %s, %v", name, err)
		}
	}
	if found, err := theirs.Verify(ctx); found.Follows != 0 || err != nil {
		t.Errorf("the user's graph has %d follows (%v)", found.Follows, err)
	}
}
