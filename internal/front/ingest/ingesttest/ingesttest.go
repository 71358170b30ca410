// Package ingesttest serves a collector's protocol over a real Redis, for tests.
package ingesttest

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// ReachHeader gives a request the reach that a token would.
const ReachHeader = "Test-Reach"

// Server is a handler's routes, mounted as the real server mounts them.
type Server struct {
	URL   string
	Redis *redistest.Server
	DB    *series.DB
	// Starting hides DB from the handler.
	Starting atomic.Bool
	// Budget is that of all requests. A test may replace it before the first.
	Budget *budget.Budget

	t       *testing.T
	metrics *prometheus.Registry
}

// Start starts Redis and the server, until the test ends.
func Start[H api.Protocol](t *testing.T, newHandler func(ingest.Config) H, limits ingest.Limits) *Server {
	s := &Server{t: t, Redis: redistest.Start(t), Budget: budget.New(256<<20, 2), metrics: prometheus.NewRegistry()}
	logger := slog.New(slog.DiscardHandler)
	var err error
	s.DB, err = series.Open(t.Context(), s.Redis.Client(), series.Options{Logger: logger, Patience: time.Second})
	s.Check(err)
	t.Cleanup(func() { s.DB.Close() })
	db := func() *series.DB {
		if s.Starting.Load() {
			return nil
		}
		return s.DB
	}
	mux := http.NewServeMux()
	for _, route := range newHandler(ingest.Config{DB: db, Logger: logger, Registerer: s.metrics, Limits: limits}).Routes() {
		serve := func(w http.ResponseWriter, r *http.Request) {
			if patterns := r.Header.Values(ReachHeader); patterns != nil {
				r = r.WithContext(reach.Limit(r.Context(), patterns))
			}
			ctx, account := s.Budget.Open(r.Context())
			defer account.Close()
			route.Serve(w, r.WithContext(ctx), r.PathValue("store"))
		}
		mux.HandleFunc(route.Method+" "+route.Path, serve)
		mux.HandleFunc(route.Method+" /stores/{store}"+route.Path, serve)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Check fails the test on an error.
func (s *Server) Check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Create creates a store.
func (s *Server) Create(store string, settings series.Settings) {
	s.t.Helper()
	_, err := s.DB.Create(s.t.Context(), store, settings)
	s.Check(err)
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	t      *testing.T
}

// Post sends a body, with headers given as names and values in turn.
func (s *Server) Post(path string, body []byte, headers ...string) Reply {
	s.t.Helper()
	return s.Send(http.MethodPost, path, bytes.NewReader(body), headers...)
}

// Send is Post for any method.
func (s *Server) Send(method, path string, body io.Reader, headers ...string) Reply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body)
	s.Check(err)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := http.DefaultClient.Do(request)
	s.Check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.Check(err)
	return Reply{response.StatusCode, response.Header, string(text), s.t}
}

// Want checks the status, and that the body has each phrase.
func (r Reply) Want(status int, phrases ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("got %d %s, want %d", r.Status, r.Body, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Body, phrase) {
			r.t.Errorf("the reply %s lacks %q", r.Body, phrase)
		}
	}
	return r
}

// WantHeader checks a header.
func (r Reply) WantHeader(name, want string) Reply {
	r.t.Helper()
	if got := r.Header.Get(name); got != want {
		r.t.Errorf("%s is %q, want %q", name, got, want)
	}
	return r
}

// Points returns all of a store's.
func (s *Server) Points(store string) []series.Points {
	s.t.Helper()
	page, err := s.DB.Store(store).Range(s.t.Context(), series.RangeQuery{Span: series.AllTime()})
	s.Check(err)
	return page.Series
}

// WantPoints checks all of a store's points, each written as "series time value".
func (s *Server) WantPoints(store string, want ...string) {
	s.t.Helper()
	var got []string
	for _, found := range s.Points(store) {
		for _, p := range found.Points {
			got = append(got, found.Series.String()+" "+p.Time.String()+" "+series.FormatValue(p.Value))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("store %s (-want +got):\n%s", store, diff)
	}
}

// Metric returns the value of redoubt_ingest_NAME where a label has labelValue, or
// over all labels if that is empty.
func (s *Server) Metric(name, labelValue string) (sum float64) {
	families, err := s.metrics.Gather()
	s.Check(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			chosen := labelValue == ""
			for _, label := range m.GetLabel() {
				chosen = chosen || label.GetValue() == labelValue
			}
			if chosen && family.GetName() == "redoubt_ingest_"+name {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// WantMetric checks what Metric returns.
func (s *Server) WantMetric(name, labelValue string, want float64) {
	s.t.Helper()
	if got := s.Metric(name, labelValue); got != want {
		s.t.Errorf("%s{%s} is %v, want %v", name, labelValue, got, want)
	}
}
