package promapi_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

const get, post = http.MethodGet, http.MethodPost

// fill writes each series' values a minute apart, the last at end.
func fill(t *testing.T, store *series.Store, name string, end time.Time, values ...float64) {
	id, err := series.ParseID(name)
	check(t, err)
	var samples []series.Sample
	for i, v := range values {
		samples = append(samples, series.Sample{Series: id, Time: series.At(end.Add(time.Duration(i+1-len(values)) * time.Minute)), Value: v})
	}
	check(t, store.Write(t.Context(), samples))
}

func withRooms(t *testing.T, db *series.DB) *series.DB {
	store := db.Store(series.DefaultStore)
	fill(t, store, `temp{room="A"}`, now, 20, 20.5, 21)
	fill(t, store, `temp{room="B \"é\""}`, now, 1e21, math.Inf(-1), math.NaN())
	fill(t, store, `old{"a.b"="c"}`, now.Add(-time.Hour), 1)
	return db
}

func TestRoutesThatGrafanaCalls(t *testing.T) {
	db := open(t, redistest.Start(t).Client())
	a := serve(db, promapi.Config{})
	const (
		roomA, roomB = `{"__name__":"temp","room":"A"}`, `{"__name__":"temp","room":"B \"é\""}`
		vector       = `{"resultType":"vector","result":[`
		matrix       = `{"resultType":"matrix","result":[`
		truncated    = `,"warnings":["results truncated due to limit"]`
	)
	recent := unix(now.Add(-2 * time.Minute))
	// absent is the answer before the default store exists, if that is another.
	cases := []struct {
		path         string
		params       []string
		want, absent string
	}{
		{"query", []string{"query", "1+1", "time", "4"}, `{"resultType":"scalar","result":[4,"2"]}`, ""},
		{"query", []string{"query", `"hi"`, "time", "4"}, `{"resultType":"string","result":[4,"hi"]}`, ""},
		{"query", []string{"query", "temp"},
			vector + `{"metric":` + roomA + `,"value":[1800000000,"21"]},{"metric":` + roomB + `,"value":[1800000000,"NaN"]}]}`, vector + `]}`},
		{"query", []string{"query", "temp", "limit", "1", "time", "2027-01-15T07:59:30.25Z"},
			vector + `{"metric":` + roomA + `,"value":[1799999970.250,"20.5"]}]}` + truncated, vector + `]}`},
		{"query", []string{"query", "count(old)", "lookback_delta", "2h"}, vector + `{"metric":{},"value":[1800000000,"1"]}]}`, vector + `]}`},
		{"query", []string{"query", `temp{room="A"}[90s]`},
			matrix + `{"metric":` + roomA + `,"values":[[1799999940,"20.5"],[1800000000,"21"]]}]}`, matrix + `]}`},
		{"query_range", []string{"query", `temp{room=~"B.*"}`, "start", recent, "end", unix(now), "step", "1m"},
			matrix + `{"metric":` + roomB + `,"values":[[1799999880,"1e+21"],[1799999940,"-Inf"],[1800000000,"NaN"]]}]}`, matrix + `]}`},
		{"series", []string{"match[]", `{room!=""}`, "match[]", `temp{room="B \"é\""}`}, `[` + roomA + `,` + roomB + `]`, `[]`},
		{"series", []string{"match[]", "temp", "limit", "1"}, `[` + roomA + `]` + truncated, `[]`},
		{"series", []string{"match[]", "old", "start", recent}, `[]`, ""},
		{"labels", nil, `["__name__","a.b","room"]`, `[]`},
		{"labels", []string{"start", recent, "end", "292277025-08-18T07:12:54.999999999Z"}, `["__name__","room"]`, `[]`},
		{"labels", []string{"match[]", "old"}, `["__name__","a.b"]`, `[]`},
		{"label/__name__/values", nil, `["old","temp"]`, `[]`},
		{"label/room/values", []string{"match[]", `temp{room!="A"}`}, `["B \"é\""]`, `[]`},
		{"label/U__a_2e_b/values", nil, `["c"]`, `[]`},
		{"format_query", []string{"query", "sum(a)by(b)"}, `"sum by (b) (a)"`, ""},
		{"query_exemplars", []string{"query", "temp"}, `[]`, ""},
	}
	for _, c := range cases {
		if c.absent != "" {
			a.call(get, c.path, c.params...).succeeds(t, c.absent)
		}
	}
	if stores, err := db.Stores(t.Context()); err != nil || len(stores) > 0 {
		t.Errorf("reading made the stores %v (%v)", stores, err)
	}
	withRooms(t, db)
	for _, c := range cases {
		a.call(get, c.path, c.params...).succeeds(t, c.want)
		a.call(post, c.path, c.params...).succeeds(t, c.want)
	}
	a.call(get, "metadata").succeeds(t, `{}`)
	a.call(get, "rules").succeeds(t, `{"groups":[]}`)
	a.call(get, "alerts").succeeds(t, `{"alerts":[]}`)
	for path, r := range map[string]reply{
		"data.version": a.call(get, "status/buildinfo"),
		"data.stats.samples.totalQueryableSamples": a.call(get, "query", "query", "temp", "stats", "all"),
		"infos.0": a.call(get, "query", "query", "rate(temp[5m])"),
	} {
		if !gjson.Valid(r.Body.String()) || !gjson.Get(r.Body.String(), path).Exists() {
			t.Errorf("no %s in %s", path, r.Body)
		}
	}
}

func TestNamedStoreWarnsOfRollups(t *testing.T) {
	db := withRooms(t, open(t, redistest.Start(t).Client()))
	a := serveStore(db, "other", promapi.Config{})
	a.call(get, "query", "query", "temp").fails(t, http.StatusNotFound, "not_found", "other")
	store, err := db.Create(t.Context(), "other", series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	check(t, err)
	values := make([]float64, 600)
	for i := range values {
		values[i] = math.Sin(float64(i)) // A tier would keep points that compress well, and be exact.
	}
	fill(t, store, "load", now, values...)
	_, err = store.Sweep(t.Context())
	check(t, err)
	a.call(get, "label/__name__/values").succeeds(t, `["load"]`)
	body := a.call(get, "query_range", "query", "avg_over_time(load[90m])", "start", unix(now.Add(-8*time.Hour)), "end", unix(now), "step", "1h").Body.String()
	if gjson.Get(body, "data.result.0.values.#").Int() != 9 || !strings.HasPrefix(gjson.Get(body, "warnings.0").Str, "approximate: ") {
		t.Errorf("got %s, want 9 values and a warning", body)
	}
	if warned := a.metric(t, "redoubt_promql_warned_answers_total"); warned != 1 {
		t.Errorf("%v answers were counted as warned", warned)
	}
}

func TestBadParameters(t *testing.T) {
	a := serve(open(t, redistest.Start(t).Client()), promapi.Config{})
	for _, c := range [][]string{
		{"no expression found", "query"},
		{"parse error", "query", "query", "sum("},
		{"parse error", "format_query", "query", "sum("},
		{`"time"`, "query", "query", "1", "time", "noon"},
		{`"time"`, "query", "query", "1", "time", "NaN"},
		{`"timeout"`, "query", "query", "1", "timeout", "soon"},
		{`"limit"`, "labels", "limit", "-1"},
		{`"step": it is missing`, "query_range", "query", "1", "start", "0", "end", "1"},
		{"zero or negative", "query_range", "query", "1", "start", "0", "end", "1", "step", "0"},
		{"before start", "query_range", "query", "1", "start", "2", "end", "1", "step", "1"},
		{"range vector", "query_range", "query", "a[1m]", "start", "0", "end", "1", "step", "1"},
		{`"match[]": it is missing`, "series"},
		{"parse error", "series", "match[]", "sum(a)"},
		{"non-empty matcher", "labels", "match[]", `{a=""}`},
		{"invalid label name", "label/%ff/values"},
	} {
		a.call(get, c[1], c[2:]...).fails(t, http.StatusBadRequest, "bad_data", c[0])
	}
}

func TestExtremeTimes(t *testing.T) {
	a := serve(withRooms(t, open(t, redistest.Start(t).Client())), promapi.Config{})
	for _, query := range []string{"temp", "rate(temp[290y])", "temp @ 9e15", "temp @ -9e15", "temp offset -290y", "sum_over_time(temp[0.0001])"} {
		for _, at := range []string{"-Inf", "0", "1e300"} {
			a.call(get, "query", "query", "count("+query+")", "time", at).succeeds(t, `{"resultType":"vector","result":[]}`)
		}
	}
}

func TestFailures(t *testing.T) {
	serve(nil, promapi.Config{}).call(get, "labels").fails(t, http.StatusServiceUnavailable, "unavailable", "not answered yet")

	client := redistest.Start(t).Client()
	a := serve(withRooms(t, open(t, client)), promapi.Config{})
	a.call(get, "query", "query", "temp + on() temp").fails(t, http.StatusUnprocessableEntity, "execution", "duplicate series")
	check(t, client.FlushAll(t.Context()).Err())
	a.call(get, "query", "query", "temp").fails(t, http.StatusInternalServerError, "internal", "vanished")
}

func TestRefuse(t *testing.T) {
	for status, kind := range map[int]string{401: "bad_data", 404: "not_found", 429: "unavailable", 503: "unavailable", 500: "internal"} {
		r := reply{httptest.NewRecorder()}
		promapi.New(promapi.Config{}).Refuse(r, nil, status, "why not")
		r.fails(t, status, kind, "why not")
	}
}
