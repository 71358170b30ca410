package influx

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/series"
)

// farAhead is a line that the default guards refuse.
const farAhead = "ahead value=1 4000000000000000000"

func TestTimesWithNoPrecisionGoByTheirSize(t *testing.T) {
	s := start(t, ingest.Limits{})
	const body = "m value=1 1772323200\nm value=2 1772323201000\nm value=3 1772323202000000\nm value=4 1772323203000000000\nm value=0 -1772323200000"
	for i, route := range []string{"/write", "/api/v2/write", "/api/v3/write_lp", "/api/v3/write_lp?precision=auto"} {
		store := fmt.Sprint("s", i)
		s.Create(store, series.Settings{})
		s.Post("/stores/"+store+route, []byte(body)).Want(http.StatusNoContent)
		s.WantPoints(store, "m 1913-11-03T00:00:00Z 0",
			"m 2026-03-01T00:00:00Z 1", "m 2026-03-01T00:00:01Z 2", "m 2026-03-01T00:00:02Z 3", "m 2026-03-01T00:00:03Z 4")
	}
}

func TestWhatAStoreCannotHoldAsSent(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Post("/write", []byte("port octets=9007199254740993i,state=\"up\" 0\nport note=\"x\" 0")).
		Want(http.StatusNoContent).WantHeader("X-Redoubt-Unsupported", "string_field=2, rounded_integer=1")
	s.WantMetric("unsupported_total", "rounded_integer", 1)
	s.Post("/write", []byte(`temp value="21.5"`)).Want(http.StatusBadRequest, "without quotes")
	s.Post("/write", []byte(`disk,path=D:\\ free=4 0`)).Want(http.StatusBadRequest, "trailing backslash")
	s.WantPoints("default", "port_octets"+atZero+"9007199254740992")
}

func TestPointsThatShareAMillisecond(t *testing.T) {
	s := start(t, ingest.Limits{})
	// Only a loses a value that had a time of its own.
	body := []byte("a value=2 100\nb value=1 150\na value=3 200\na value=1 300\nb value=1 250\nc value=1 7\nc value=1 7\na value=9 1000")
	for policy, want := range map[series.Duplicates]struct{ lines, kept string }{
		series.KeepLast: {"1, 3", "1"}, series.KeepFirst: {"3-4", "2"}, series.KeepMin: {"1, 3", "1"}, series.KeepMax: {"1, 4", "3"},
	} {
		s.Create(string(policy), series.Settings{Duplicates: policy})
		s.Post("/write?precision=us&db="+string(policy), body).Want(http.StatusBadRequest, "stored=6 dropped=2, in lines "+want.lines+" |", "--precision us")
		s.WantPoints(string(policy), "a"+atZero+want.kept, "a 1970-01-01T00:00:00.001Z 9", "b"+atZero+"1", "c"+atZero+"1")
	}
	s.Create("fine", series.Settings{Precision: series.Microseconds})
	s.Post("/write?precision=us&db=fine", body).Want(http.StatusNoContent)
}

func TestVersion3(t *testing.T) {
	s := start(t, ingest.Limits{})
	const route = "/api/v3/write_lp?db=plant"
	s.Create("plant", series.Settings{})
	s.Post(route+"&no_sync=true&precision=millisecond", gzipped("a value=1 1000\n"), "Content-Encoding", "gzip").Want(http.StatusNoContent)
	s.Post(route+"&no_sync=maybe", []byte("x value=1")).Want(http.StatusBadRequest, `{"error":"no_sync is`)
	s.Post(route+"&accept_partial=maybe", []byte("x value=1")).Want(http.StatusBadRequest, `{"error":"accept_partial is`)

	s.Post(route, []byte("b value=1 0\n\nb value=hi\r\n"+farAhead)).Want(http.StatusBadRequest,
		`{"error":"partial write of line protocol occurred","data":[{"original_line":"b value=hi","line_number":3,"error_message":"unable to parse field`,
		`{"original_line":"`+farAhead+`","line_number":4,"error_message":"ahead at`)
	if reply := s.Post(route, []byte(strings.Repeat("junk\n", 5000))).Want(http.StatusBadRequest); strings.Count(reply.Body, "line_number") != 1000 {
		t.Errorf("the reply lists %d lines", strings.Count(reply.Body, "line_number"))
	}

	const whole = route + "&accept_partial=false"
	for _, bad := range []string{"x value=hi", farAhead} {
		s.Post(whole, []byte("x value=1 0\n"+bad)).Want(http.StatusBadRequest,
			`{"error":"parsing failed for write_lp endpoint","data":{"original_line":"`+bad+`","line_number":2,`)
	}
	s.Post(whole, []byte(strings.Repeat("x value=1 0\n", series.MaxWrite+1))).Want(http.StatusRequestEntityTooLarge, "nothing was stored")
	s.Post(whole, []byte("c value=1 0")).Want(http.StatusNoContent)
	s.WantPoints("plant", "a 1970-01-01T00:00:01Z 1", "b"+atZero+"1", "c"+atZero+"1")
}

// Telegraf's http output acknowledges a batch to the broker after a 2xx or one of the
// recipe's statuses, and resends it after any other.
func TestRepliesThatTheMQTTRecipeDependsOn(t *testing.T) {
	s := start(t, ingest.Limits{})
	page, err := os.ReadFile("../../../docs/reference/collectors.md")
	s.Check(err)
	recipe := regexp.MustCompile(`(?s)\[\[outputs\.http\]\]\s+url = "http://[^/]+(/stores/(\w+)/[^"]+)".*?non_retryable_statuscodes = \[400\]`).FindSubmatch(page)
	if recipe == nil {
		t.Fatal("the recipe has no http output that gives up at 400 alone")
	}
	path, store := string(recipe[1]), string(recipe[2])
	const batch = "temp,device=p value=1 1772323200000001000\ntemp,device=p value=2 1772323200000002000\n"

	s.Post(path, []byte(batch)).Want(http.StatusServiceUnavailable, "no store")
	s.Create(store, series.Settings{Precision: series.Microseconds, MaxSeries: 1})
	s.Starting.Store(true)
	s.Post(path, []byte(batch)).Want(http.StatusServiceUnavailable)
	s.Starting.Store(false)
	for _, refused := range []string{farAhead, "junk", "temp,device=one-too-many value=1"} {
		s.Post(path, []byte(batch+refused)).Want(http.StatusBadRequest, "stored=2 dropped=1")
	}
	s.Post(path, nil).Want(http.StatusNoContent) // Telegraf leaves out a NaN, which may be all that it had.
	s.WantPoints(store, `temp{device="p"} 2026-03-01T00:00:00.000001Z 1`, `temp{device="p"} 2026-03-01T00:00:00.000002Z 2`)
}
