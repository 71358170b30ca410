package watch

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/series"
)

func TestDevicesGoFromFiveSecondsToOne(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "sensors", series.Settings{}))
	s.rounds(2*window+2, s.send(store, 5*time.Second))
	s.expect()

	s.rounds(4, s.send(store, time.Second))
	s.expect("started write_rate store sensors: points a second are up *%, from 2.0 to ")
	s.rounds(window, s.send(store, time.Second))
	s.expect()
	for _, w := range s.watchers {
		registry, page := prometheus.NewRegistry(), httptest.NewRecorder()
		registry.MustRegister(w.Collector(reach.Reach{reach.Everything}))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		if !matches(page.Body.String(), `*redoubt_alert{kind="write_rate",subject="store sensors"} 1*redoubt_store_points_per_second{store="sensors"} 10`) {
			t.Errorf("server %s has the metrics:\n%s", w.Server, page.Body)
		}
	}

	s.rounds(window, s.send(store, 5*time.Second))
	s.expect("ended write_rate store sensors")
	s.checkStream()

	history := must(s.series.Store(HistoryStore).Range(t.Context(), series.RangeQuery{
		Selector: must(series.ParseSelector(`redoubt_store_points_per_second{store="sensors"}`)), Span: series.AllTime(),
	})).Series[0].Points
	if len(history) != 4*window+6 || history[window].Value != 2 || history[3*window].Value != 10 {
		t.Errorf("the history is %v", history)
	}
}

func TestCallerAsksForAnUnboundedRange(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "sensors", series.Settings{PointBudget: 200}))
	s.rounds(2, s.send(store, time.Second))
	s.expect()

	s.rounds(3, func() {
		_, err := store.Range(t.Context(), series.RangeQuery{Selector: must(series.ParseSelector("temp")), Span: series.AllTime()})
		if !errors.Is(err, series.ErrInvalid) {
			t.Errorf("the query gave %v", err)
		}
	})
	s.expect("started refusals store sensors, guard query: queries refused: 1, such as temp over all time; *about 300 points")
	s.rounds(window)
	s.expect("ended refusals store sensors, guard query: queries refused: 3,")
}

func TestDeviceClockRunsAhead(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "sensors", series.Settings{}))
	s.rounds(1, s.send(store, 5*time.Second))

	s.rounds(5, func() {
		err := store.Write(t.Context(), []series.Sample{
			{Series: device(1), Time: series.At(s.now())}, {Series: device(7), Time: series.At(s.now().Add(9 * time.Minute))},
		})
		if failed, ok := errors.AsType[*series.WriteError](err); !ok || failed.Stored != 1 {
			t.Errorf("the write gave %v", err)
		}
	})
	s.expect(`started refusals store sensors, guard ahead: points refused: 1, such as those of temp{device="d7"}; *check the sender's clock`)
	s.rounds(window - 1)
	s.expect()
	s.rounds(1)
	s.expect("ended refusals store sensors, guard ahead: points refused: 5,")
	s.checkStream()
}

func TestHandRolledKeyOutgrowsTheLimit(t *testing.T) {
	s := start(t)
	const name = "temps <!channel>\xff"
	add := func(from, to int) {
		var members []redis.Z
		for i := from; i < to; i++ {
			members = append(members, redis.Z{Score: float64(i), Member: i})
		}
		s.check(s.client.ZAdd(t.Context(), name, members...).Err())
	}
	add(0, mostElements)
	s.check(s.client.Copy(t.Context(), name, "rd:block:{x}:ip", 0, false).Err())
	s.check(s.client.ZAdd(t.Context(), "rd:block:{x}:ip", redis.Z{Member: "ours"}).Err())
	s.rounds(1)
	s.expect()

	add(mostElements, mostElements+1)
	s.rounds(2)
	s.expect(`started big_key key "temps <!channel>\xff": this zset has 100,001 elements`)
	if text := s.posted[0].Text; !strings.Contains(text, "&lt;!channel&gt;") {
		t.Errorf("a chat would be shown %s", text)
	}
	s.check(s.client.Unlink(t.Context(), name).Err())
	s.rounds(1)
	s.expect("ended big_key")

	history := must(s.series.Store(HistoryStore).Range(t.Context(), series.RangeQuery{Selector: must(series.ParseSelector(string(keyElements))), Span: series.AllTime()})).Series
	if len(history) != 1 || len(history[0].Points) != 3 || history[0].Points[2].Value != mostElements+1 {
		t.Errorf("the history is %v", history)
	}
}
