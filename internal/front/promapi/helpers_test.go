package promapi_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/series"
)

var now = time.Unix(1_800_000_000, 0)

func unix(t time.Time) string { return fmt.Sprint(t.Unix()) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, client *redis.Client) *series.DB {
	db, err := series.Open(t.Context(), client, series.Options{NoUpkeep: true, Clock: func() time.Time { return now }})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// site is a handler's routes for one store.
type site struct {
	*http.ServeMux
	metrics *prometheus.Registry
}

func serve(db *series.DB, config promapi.Config) site { return serveStore(db, "", config) }

func serveStore(db *series.DB, store string, config promapi.Config) site {
	a := site{http.NewServeMux(), prometheus.NewRegistry()}
	config.DB, config.Now = func() *series.DB { return db }, func() time.Time { return now }
	config.Slots = api.NewSlots("queries", 1, a.metrics)
	config.Registerer, config.Logger = a.metrics, slog.New(slog.DiscardHandler)
	for _, route := range promapi.New(config).Routes() {
		a.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) { route.Serve(w, r, store) })
	}
	return a
}

// call takes parameters as names and values in turn.
func (a site) call(method, path string, params ...string) reply {
	form := url.Values{}
	for i := 0; i < len(params); i += 2 {
		form.Add(params[i], params[i+1])
	}
	request := httptest.NewRequest(method, "/api/v1/"+path, strings.NewReader(form.Encode()))
	if method == http.MethodGet {
		request.URL.RawQuery, request.Body = form.Encode(), http.NoBody
	} else {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	r := reply{httptest.NewRecorder()}
	a.ServeHTTP(r, request)
	return r
}

// metric returns the total of a counter's or a gauge's series.
func (a site) metric(t *testing.T, name string) (total float64) {
	families, err := a.metrics.Gather()
	check(t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				total += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return total
}

type reply struct{ *httptest.ResponseRecorder }

// succeeds takes the JSON from the value of "data" on.
func (r reply) succeeds(t *testing.T, data string) {
	t.Helper()
	want := `{"status":"success","data":` + data + `}`
	if r.Code != http.StatusOK || r.Body.String() != want || r.Header().Get("Content-Type") != "application/json" {
		t.Errorf("got %d %s\nwant 200 %s", r.Code, r.Body, want)
	}
}

func (r reply) fails(t *testing.T, status int, kind, words string) {
	t.Helper()
	var got struct{ Status, ErrorType, Error string }
	check(t, json.Unmarshal(r.Body.Bytes(), &got))
	if r.Code != status || got.Status != "error" || got.ErrorType != kind || !strings.Contains(got.Error, words) {
		t.Errorf("got %d %.300s, want %d %s with %q", r.Code, r.Body, status, kind, words)
	}
}
