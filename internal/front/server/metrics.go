package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/redoubt/redoubt/internal/base/reach"
)

// metrics takes no label from a request's own text, which anyone could vary for ever.
type metrics struct {
	requests        *prometheus.CounterVec
	seconds         *prometheus.HistogramVec
	allowed, denied prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	gate := with.NewCounterVec(prometheus.CounterOpts{Name: "redoubt_gate_answers_total", Help: "The gate's answers to gateways."}, []string{"answer"})
	return metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "redoubt_http_requests_total", Help: "Requests other than the gate's, by route and HTTP status.",
		}, []string{"route", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "redoubt_http_request_duration_seconds", Help: "Time taken by requests other than the gate's.",
		}, []string{"route"}),
		allowed: gate.WithLabelValues("allow"), denied: gate.WithLabelValues("deny"),
	}
}

func (m metrics) measure(route string, w http.ResponseWriter, serve func(http.ResponseWriter)) {
	began, recorder := time.Now(), &statusRecorder{ResponseWriter: w}
	serve(recorder)
	m.requests.WithLabelValues(route, strconv.Itoa(cmp.Or(recorder.status, http.StatusOK))).Inc()
	m.seconds.WithLabelValues(route).Observe(time.Since(began).Seconds())
}

// serveMetrics gives a caller who does not reach everything only the watcher's readings and
// the hits of what it does reach: all other metrics are of the server as a whole.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	has, reached := reach.Of(r.Context()), prometheus.NewRegistry()
	reached.MustRegister(s.gateHits(has))
	gatherers := prometheus.Gatherers{reached}
	if has.CoversAll() {
		gatherers = append(gatherers, s.config.Metrics)
	} else {
		reached.MustRegister(s.config.Watcher.Collector(has))
	}
	promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

var gateHitsDesc = prometheus.NewDesc("redoubt_gate_hits_total", "The visitors that this gate has denied, by the list and the source of the ban.", []string{"list", "source"}, nil)

func (s *Server) gateHits(has reach.Reach) prometheus.Collector {
	return prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		byList := s.config.Block.GateHits()
		for _, list := range has.Filter(reach.Block, slices.Collect(maps.Keys(byList))) {
			for source, hits := range byList[list] {
				to <- prometheus.MustNewConstMetric(gateHitsDesc, prometheus.CounterValue, float64(hits), list, source)
			}
		}
	})
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	// Huma sends a second status when a client hangs up in the middle of a reply.
	if s.status == 0 {
		s.status = status
		s.ResponseWriter.WriteHeader(status)
	}
}

// Unwrap is for [http.ResponseController].
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
