package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/feeds"
)

func TestSubscriptionFailsOrIsOverdue(t *testing.T) {
	s := start(t)
	var down atomic.Bool
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprintln(w, "192.0.2.1")
	}))
	defer feed.Close()
	service := feeds.New(feeds.Config{Lists: s.lists})
	must(service.Subscribe(t.Context(), "default", "", feeds.Subscribing{Terms: feeds.Terms{URL: feed.URL + "/key-in-path", Source: "spam", Every: "1h"}}))
	refresh := func() { _, _ = service.Refresh(t.Context(), "default", "spam", false) }

	down.Store(true)
	s.rounds(2, refresh)
	s.expect("started subscription list default, source spam: *the last good one was at *502 Bad Gateway")
	down.Store(false)
	s.rounds(1, refresh)
	s.expect("ended subscription")
	s.clock.Add(2 * time.Hour.Milliseconds())
	s.rounds(1)
	s.expect("started subscription list default, source spam: a fetch is due every 1h")
	s.check(service.Unsubscribe(t.Context(), "default", "spam"))
	s.rounds(1)
	s.expect("ended subscription")
	if strings.Contains(s.log.String(), "key-in-path") {
		t.Errorf("the log has the URL's path:\n%s", &s.log)
	}
}
