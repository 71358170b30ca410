package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestSubscriptionsAndSources(t *testing.T) {
	f, ours, all := startWithTeams(t)
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "192.0.2.1\n192.0.2.2\n") }))
	defer feed.Close()
	const list = "/v1/block/ours/"
	subscribe := func(more string, status int, want, token string) {
		t.Helper()
		f.call("POST "+list+"subscribe", `{"url":"`+feed.URL+`/drop?key=hidden","source":"drop","every":"1h"`+more+`}`, status, want, token)
	}
	subscribe(`,"header_env":"REDOUBT_SECRET_A"`, 403, "use one that reaches *", ours)
	subscribe(`,"header_env":"REDOUBT_REDIS"`, 400, `\"header_env\" takes the name`, all)
	subscribe(`,"headers":"x"`, 400, "the fields are url, source, every", all)
	subscribe("", 200, `"added":2`, ours)
	f.call("GET "+list+"subscriptions", "", 200, `/drop?***","source":"drop","every":"1h"`, ours)
	f.call("POST "+list+"refresh?source=drop", "", 200, `"unchanged":2`, ours)
	if sources := f.call("GET "+list+"sources", "", 200, `{"source":"drop","bans":2,`, ours).Body.String(); strings.Contains(sources, "/drop") {
		t.Errorf("readers see the URL's path in %s", sources)
	}
	f.server.config.Watcher.Round(t.Context())
	f.call("GET /metrics", "", 200, `redoubt_subscription_last_success_timestamp_seconds{list="ours",source="drop"} 1.`, ours)

	f.call("POST "+list+"remove-source?source=drop&dry-run=true", "", 200, `"bans":2,"allowances":0,"unsubscribed":true`, ours)
	f.call("POST "+list+"unsubscribe?source=drop", "", 200, `"unsubscribed":"drop"`, ours)
	f.call("POST "+list+"refresh?source=drop", "", 404, "no subscription", ours)
	f.call("POST "+list+"remove-source?source=drop", "", 200, `"bans":2,"allowances":0}`, ours)
	f.call("GET "+list+"sources", "", 200, `{"sources":[]}`, ours)
}
