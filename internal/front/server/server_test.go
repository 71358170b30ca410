package server

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/front/gate"
	"github.com/redoubt/redoubt/internal/front/influx"
	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/series"
)

type fixture struct {
	*testing.T
	redis  *redistest.Server
	server *Server
}

func start(t *testing.T, adjust ...func(*Config)) fixture {
	t.Parallel()
	redis, logger := redistest.Start(t), slog.New(slog.NewTextHandler(t.Output(), nil))
	client := redis.Client()
	db, err := series.Open(t.Context(), client, series.Options{Patience: 500 * time.Millisecond, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	database := sqltest.New(t, sqlx.SQLite).Open()
	lists, err := blocklist.Open(t.Context(), client, blocklist.Options{SQL: database, Patience: 500 * time.Millisecond, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lists.Close() })
	mirrors, err := blocklistapi.LoadMirrors(t.Context(), lists, blocklist.MirrorOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var following sync.WaitGroup
	following.Go(func() { mirrors.Follow(t.Context()) })
	t.Cleanup(following.Wait)
	graphs, err := graph.Open(t.Context(), client, graph.Options{SQL: database, Patience: 500 * time.Millisecond, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { graphs.Close() })
	now := func() time.Time { return time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC) }
	service := seriesapi.New(db, now)
	config := Config{
		Series: func() *seriesapi.Service { return service },
		Block:  blocklistapi.New(lists, nil, mirrors),
		Graph:  graphapi.New(graphs, client, now),
		Gate:   gate.Handler(mirrors.Check, banhttp.Options{}),
		Ready:  func(ctx context.Context) error { return client.Ping(ctx).Err() },
		Logger: logger, Metrics: prometheus.NewRegistry(), Queries: api.NewSlots("queries", 4, nil),
	}
	writes := ingest.Config{DB: func() *series.DB { return db }, Logger: logger, Registerer: config.Metrics}
	config.Watcher = watch.New(watch.Config{
		Redis: client, Prefix: "rd", Series: writes.DB, Lists: lists, Graphs: graphs, Mirrors: mirrors.Statuses, Losses: func() int64 { return 0 }, Logger: logger,
	})
	config.Metrics.MustRegister(config.Watcher.Collector(reach.Reach{reach.Everything}))
	config.Protocols = []api.Protocol{influx.New(writes), promapi.New(promapi.Config{DB: writes.DB, Logger: logger, Slots: config.Queries})}
	for _, change := range adjust {
		change(&config)
	}
	return fixture{t, redis, NewFront(config, nil).Open(t.Context(), config)}
}

// call sends "METHOD PATH" as curl would, and checks the status, that the reply
// holds want and is as the OpenAPI document says, and that an error has the one shape.
// ~ stands for /v1/series.
func (f fixture) call(request, body string, status int, want string, headers ...string) *httptest.ResponseRecorder {
	f.Helper()
	method, path, _ := strings.Cut(strings.Replace(request, "~", "/v1/series", 1), " ")
	r := httptest.NewRequestWithContext(f.Context(), method, "http://127.0.0.1:7379"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	w := httptest.NewRecorder()
	f.server.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), want) {
		f.Errorf("%s gave %d %.600s\nwant %d with %s", request, w.Code, w.Body, status, want)
	}
	_, r.Pattern = f.server.mux.Handler(r)
	f.checkDescribed(r, w)
	if w.Code >= http.StatusBadRequest && !strings.Contains(r.Pattern, "/api/") && !strings.HasSuffix(r.Pattern, " /write") && !strings.Contains(r.Pattern, " /stores/") {
		var report struct {
			Problem struct{ Kind, Message string } `json:"error"`
		}
		err := json.Unmarshal(w.Body.Bytes(), &report)
		if err != nil || report.Problem.Kind == "" || report.Problem.Message == "" || w.Header().Get("Content-Type") != "application/json" {
			f.Errorf("%s gave an error of another shape: %s (%v)", request, w.Body, err)
		}
	}
	return w
}

func TestLifeOfAStore(t *testing.T) {
	f := start(t)
	f.call("GET ~", "", 200, `{"stores":[]}`)
	f.call("PUT ~/lab", `{"precision":"us"}`, 200, `"precision":"us"`)
	f.call("PUT ~/lab", "", 409, `"kind":"conflict"`)
	f.call("POST ~/lab/write", `[{"series":"temp{room=\"A\"}","time":"now-30m","value":1},
		{"name":"temp","labels":{"room":"A"},"time":1775043900.000001,"value":2}]`, 200, `{"stored":2}`)
	f.call("POST ~/lab/write", `{"series":"temp{room=\"B\"}","value":6}`, 200, `{"stored":1}`)

	f.call("GET ~/lab/query?selector=temp&from=2026-04-01T13:40:00+02:00", "", 200,
		`{"series":[{"series":"temp{room=\"A\"}","name":"temp","labels":{"room":"A"},"points":[{"time":"2026-04-01T11:45:00.000001Z","value":2}]},`)
	f.call("GET ~/lab/query?selector=temp&from=now-2h&step=1h&agg=count,avg&agg=max&by=__name__&empty=true", "", 200,
		`"buckets":[{"time":"2026-04-01T10:00:00Z","count":0,"avg":null,"max":null},{"time":"2026-04-01T11:00:00Z","count":2,"avg":1.5,"max":2},`)
	var page struct{ Next string }
	if err := json.Unmarshal(f.call("GET ~/lab/query?selector=temp&all=true&limit=2&cursor=", "", 200, `"next"`).Body.Bytes(), &page); err != nil {
		t.Fatal(err)
	}
	f.call("GET ~/lab/query?selector=temp&all=true&limit=2&cursor="+page.Next, "", 200, `"points":[{"time":"2026-04-01T12:00:00Z","value":6}]}]}`)
	f.call("GET ~/lab/latest", "", 200, `"labels":{"room":"B"},"time":"2026-04-01T12:00:00Z","value":6}`)
	f.call("GET ~/lab/list?limit=1", "", 200, `"points":2,"first":"2026-04-01T11:30:00Z"`)
	f.call("GET ~/lab/labels", "", 200, `{"labels":["room"]}`)
	f.call("GET ~/lab/labels/room", "", 200, `{"values":["A","B"]}`)
	f.call("GET ~/lab/labels/floor", "", 200, `{"values":[],"note":"the series that match {} have no label`)
	f.call("GET ~/default/count?selector=temp", "", 200, "the data is in store lab")

	f.call("POST ~/lab/delete?selector=temp&from=now-1h&to=now-1m", "", 200, `{"series":1,"points":2}`)
	f.call("POST ~/lab/flush", "", 200, `{"flushed":"lab"}`)
	f.call("GET ~/lab", "", 200, `"series":1,"points":1,`)
	f.call("DELETE ~/lab", "", 200, `{"dropped":"lab"}`)
	f.call("GET ~/lab/export?all=true", "", 404, "there is no store lab")
}

func TestValuesSurviveBitForBit(t *testing.T) {
	f := start(t)
	const points = `[{"time":"2026-01-01T00:00:00Z","value":"NaN(0x7ff0000000000002)"},{"time":"2026-01-01T00:00:01Z","value":-0.0},` +
		`{"time":"2026-01-01T00:00:02Z","value":"-Inf"},{"time":"2026-01-01T00:00:03Z","value":5e-324}]`
	f.call("POST ~/default/write", strings.ReplaceAll(points, `{"time"`, `{"name":"x","time"`), 200, `{"stored":4}`)
	f.call("GET ~/default/query?selector=x&all=true", "", 200, points)
	for _, format := range []string{"csv", "jsonl"} {
		file := f.call("GET ~/default/export?all=true&format="+format, "", 200, "NaN(0x7ff0000000000002)").Body.String()
		f.call("PUT ~/"+format, "", 200, `"layout":"packed"`)
		f.call("POST ~/"+format+"/import", file, 200, `"stored":4,`)
		f.call("GET ~/"+format+"/query?selector=x&all=true", "", 200, points)
	}
}

func TestIdempotencyKey(t *testing.T) {
	f := start(t)
	const key, point = "Idempotency-Key: one", `{"name":"n","time":"2026-01-01","value":1}`
	f.call("PUT ~/s", `{"duplicates":"sum"}`, 200, "sum")
	f.call("POST ~/s/write", point, 200, `{"stored":1}`, key)
	f.call("POST ~/s/write", point, 200, `{"stored":1}`, key)
	f.call("POST ~/s/write", strings.Replace(point, ":1}", ":2}", 1), 409, "conflict", key)
	f.call("POST ~/s/write", `{"name":"n","value":1}`, 400, "absolute time", "Idempotency-Key: two")
	f.call("GET ~/s/latest", "", 200, `"value":1}`)
}

func TestBadInputStoresNothing(t *testing.T) {
	f := start(t)
	for second, want := range map[string]string{
		`{"name":"a"}`:                            `point 1: \"value\" is missing`,
		`{"name":"a","value":null}`:               `point 1: \"value\": \"null\" is not a number`,
		`{"name":"a","value":1e999}`:              `point 1: \"value\"`,
		`{"name":"a","value":1,"time":""}`:        `point 1: time`,
		`{"name":"a","value":1,"tags":{}}`:        `point 1: \"tags\" is not a field; the fields are series, name, labels, time, value`,
		`{"name":"a","value":1,"labels":{"x":1}}`: `found number where a string belongs`,
		`{"name":"a","series":"b","value":1}`:     `one form or the other`,
		`{"value":1}`:                             `point 1: it has no series`,
		`{"name":"a",`:                            `not valid JSON`,
		`{"name":"a","value":1}] [`:               `goes on after`,
		"{\"name\":\"\xff\",\"value\":1}":         `UTF-8`,
	} {
		f.call("POST ~/default/write", `[{"name":"a","value":1},`+second+"]", 400, want)
	}
	f.call("POST ~/default/write", "", 400, "empty")
	f.call("POST ~/default/write", strings.Repeat(" ", maxJSONBody+1), 413, "16 MiB")
	f.call("POST ~/default/import", "time,v\n02/03/2026,1\n", 400, "?time-format dmy")
	f.call("POST ~/default/import", "a value=1\n", 400, "Idempotency-Key", "Idempotency-Key: one")
	f.call("GET ~", "", 200, `{"stores":[]}`)

	f.call("GET ~/default/count?form=now", "", 400, `\"form\" is not a parameter`)
	f.call("GET ~/default/count?from=now&from=now-1h", "", 400, "given 2 times")
	f.call("GET ~/default/count?selector=a;b", "", 400, "percent-encode")
	f.call("GET ~/default/count?all", "", 400, "all=true")
	f.call("GET ~/default/list?limit=few", "", 400, "?limit", `"parameter":"limit"`)
	f.call("GET ~/default/list?from=a+--to+b", "", 400, `?from: `, `a --to b`, `"parameter":"from"`)
	f.call("GET ~/default/list?selector=%C3%A9%7Ba%3D1%7D+", "", 400, `"parameter":"selector","position":4`)
	f.call("GET ~/default/query?selector=a", "", 400, "?from")
	f.call("POST ~/default/delete?all=true", "", 400, "needs a selector")
	f.call("POST ~/default/delete?selector=a&all=true", "to=now", 400, "no body")
	f.call("GET /v2", "", 404, "no route")
	if allow := f.call("GET ~/default/write", "", 405, "use POST").Header().Get("Allow"); allow != "POST" {
		t.Errorf("Allow is %q", allow)
	}
}

func TestWithoutRedis(t *testing.T) {
	f := start(t)
	const point = `{"name":"a","value":1}`
	f.call("POST ~/default/write", point, 200, `{"stored":1}`)
	f.call("GET /readyz", "", 200, "ok")
	f.redis.Kill()
	if f.call("POST ~/default/write", point, 503, `"write":{"stored":0,`).Header().Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	f.call("GET /readyz", "", 503, "try_again")
	f.call("GET /healthz", "", 200, "ok")
}

func TestShutdownLetsAnImportFinish(t *testing.T) {
	f := start(t)
	listener, err := Listen("--listen", "127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- f.server.front.Serve(ctx, listener) }()

	// The client takes the body only once the handler has asked for it.
	body, feed := io.Pipe()
	go func() {
		_, _ = io.WriteString(feed, "cpu value=1 1772323200\n")
		stop()
		_, _ = io.WriteString(feed, "cpu value=2 1772323201\n")
		feed.Close()
	}()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+listener.Addr().String()+"/v1/series/default/import", body)
	r.Header.Set("Expect", "100-continue")
	r.ContentLength = -1
	reply, err := (&http.Transport{ExpectContinueTimeout: time.Minute}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text, _ := io.ReadAll(reply.Body); !strings.Contains(string(text), `"stored":2,`) {
		t.Errorf("the reply is %s", text)
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}
