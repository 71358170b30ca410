package watch

import (
	"fmt"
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
