package watch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/series"
)

func TestEventsForgetTheNamesOfSeriesAfterADay(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "sensors", series.Settings{}))
	s.rounds(1)
	ahead := series.Sample{Series: must(series.ParseID("private")), Time: series.At(s.now().Add(time.Hour))}
	if store.Write(t.Context(), []series.Sample{ahead}) == nil {
		t.Fatal("a point an hour ahead was stored")
	}
	s.rounds(window + 3)
	s.expect("started refusals store sensors, guard *private", "ended refusals store sensors, guard *private")

	s.clock.Add(summaryTerm.Milliseconds())
	s.rounds(2)
	s.expect()
	l := s.watchers[0].ledger
	events := must(l.latest(t.Context(), 10))
	stored := fmt.Sprint(events, s.client.HGetAll(t.Context(), l.stateKey()).Val(), s.client.HGetAll(t.Context(), l.serversKey()).Val())
	if len(events) != 2 || events[0].Summary != redacted || strings.Contains(stored, "private") {
		t.Errorf("the watcher keeps %s", stored)
	}
}

func TestALongStreamIsRedactedInStepsAndLosesNoEvent(t *testing.T) {
	s := start(t)
	l, ctx := s.watchers[0].ledger, t.Context()
	add := func(count int, at time.Time) {
		e := Event{Alert: Alert{Kind: Rule, Subject: `store s, Hot{room="private"}`, Summary: "private"}, At: at}
		if err := l.report(ctx, report{Events: s.client.XLen(ctx, l.eventsKey()).Val() + int64(count)}, slices.Repeat([]notice{{Event: e}}, count)); err != nil {
			t.Fatal(err)
		}
	}
	add(2*entriesPerCall, s.now())
	// A server stops after its first step, and more events come before another goes on.
	due := must(json.Marshal(must(l.unredacted(ctx, s.now()))))
	must(l.run(ctx, redactScript, due, redacted, entriesPerCall))
	add(entriesPerCall, s.now().Add(time.Hour))
	if err := l.redact(ctx, s.now()); err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, e := range must(l.latest(ctx, 1000)) {
		got[e.Summary]++
	}
	if want := map[string]int{redacted: 2 * entriesPerCall, "private": entriesPerCall}; !maps.Equal(got, want) || s.client.Exists(ctx, l.copyKey()).Val() != 0 {
		t.Errorf("the stream has %v, or its copy is left", got)
	}
}
