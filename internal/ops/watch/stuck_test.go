package watch

import (
	"slices"
	"strconv"
	"testing"

	"github.com/redoubt/redoubt/series"
)

func TestASeriesThatCannotFoldIsNamed(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "s", series.Settings{}))
	id := must(series.ParseID("broken"))
	s.check(store.Write(t.Context(), []series.Sample{{Series: id, Time: series.At(s.now()), Value: 1}}))
	s.check(s.client.Set(t.Context(), must(s.client.Keys(t.Context(), "rd:ts:s:*}:p:0").Result())[0], "junk", 0).Err())
	s.rounds(1, func() { _ = store.Flush(t.Context()) })
	s.expect("started fold_lag store s, stuck series: series broken cannot be folded*}:p:0*delete the series")
	must(store.Delete(t.Context(), id.Selector(), series.AllTime()))
	s.rounds(1, func() { s.check(store.Flush(t.Context())) })
	s.expect("ended fold_lag store s, stuck series")
}

// The test kit fails a call that has too many arguments.
func TestHundredsOfEventsAreStoredAtOnce(t *testing.T) {
	l := start(t).watchers[0].ledger
	departed := make([]string, 4000)
	for i := range departed {
		departed[i] = strconv.Itoa(i)
	}
	events := slices.Repeat([]Event{{Alert: Alert{Summary: `"é" <\`}, State: Started}}, 500)
	if !must(l.commit(t.Context(), version{}, version{round: 1}, events, departed)) {
		t.Fatal("the round was not stored")
	}
	if err := l.report(t.Context(), report{Events: 500}, slices.Repeat([]notice{{Event: events[0]}}, 500)); err != nil {
		t.Fatal(err)
	}
	if got := must(l.latest(t.Context(), 2000)); len(got) != 1000 || got[0].Summary != events[0].Summary {
		t.Errorf("the stream has %d events, the last of them %+v", len(got), got[0])
	}
}
