// Package server is the HTTP API. docs/reference/http-api.md describes its routes.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/bouncer"
	"github.com/redoubt/redoubt/internal/front/gate"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/ops/watch"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout bounds each of reading a request, answering it and sending
	// the reply. For a stream it bounds only a stall.
	requestTimeout = time.Minute
	idleTimeout    = 2 * time.Minute
	readyTimeout   = 2 * time.Second
	shutdownGrace  = 15 * time.Second
	// The gate gets all of a visitor's headers, and a gateway takes its 431 for a denial.
	maxHeaderBytes = 1 << 20
)

// Config is what a Server stands on.
type Config struct {
	// Series returns nil until the stores are open, which takes Redis.
	Series  func() *seriesapi.Service
	Block   *blocklistapi.Service
	Graph   *graphapi.Service
	Planner Planner
	Doctor  Doctor
	Backups *backup.Service
	Watcher *watch.Watcher
	// Gate answers gateways, past every check.
	Gate http.Handler
	// Ready returns an error while the stores cannot be reached.
	Ready func(context.Context) error
	// Protocols are other programs', served beside the JSON API.
	Protocols []api.Protocol
	Bouncers  []bouncer.Route
	// Tokens is nil if callers need none, and Certificate if Serve speaks plain HTTP.
	Tokens      func() auth.Tokens
	Certificate func() tls.Certificate
	// Queries bounds the reads of time series that run at once.
	Queries *api.Slots
	// Memory is the most bytes that all requests and connections hold together. Zero is [DefaultMemory].
	Memory int64
	// OwnsProcess lets Open tune the Go runtime for the budget and the gate.
	OwnsProcess bool
	Metrics     *prometheus.Registry
	Logger      *slog.Logger
}

// Server is the handler of every route.
type Server struct {
	front               *Front
	config              Config
	mux                 *http.ServeMux
	api                 huma.API
	metrics             metrics
	transfers, listings *api.Slots
	budget              *budget.Budget
	spellings           map[string]map[string]spelling
	// A flood of strangers must not become a flood of lines.
	logRefusal, logUnready rate.Sometimes
}

func newServer(front *Front, config Config) *Server {
	s := &Server{
		front: front, budget: front.budget,
		config: config, mux: http.NewServeMux(), metrics: newMetrics(config.Metrics),
		transfers:  api.NewSlots("transfers", maxTransfers, config.Metrics),
		listings:   api.NewSlots("listings", maxListings, config.Metrics),
		logRefusal: rate.Sometimes{First: 10, Interval: 10 * time.Second}, logUnready: rate.Sometimes{Interval: time.Minute},
	}
	s.reportMemory()
	s.api = newAPI(s.mux)
	s.api.UseMiddleware(s.admitOperation, checkParameters, s.requireSeries, s.takeSlot, holdPage)
	s.addConsoleRoutes()
	s.addOperationRoutes()
	s.addSeriesRoutes()
	s.addUpkeepRoutes()
	s.addGroupRoutes()
	s.addBlockRoutes()
	s.addSourceRoutes()
	s.addBouncerRoutes()
	s.addGraphRoutes()
	s.addPlanRoutes()
	s.addDoctorRoutes()
	s.addBackupRoutes()
	s.addAlertRoutes()
	s.spellings = spellingsOf(s.api.OpenAPI())
	for _, p := range config.Protocols {
		s.mount(p)
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if gate.Matches(r) {
		s.answerGateway(w, r)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fallback, pattern := s.mux.Handler(r)
	s.metrics.measure(cmp.Or(pattern, "none"), w, func(w http.ResponseWriter) {
		switch pattern {
		case "":
			unrouted(fallback, r).write(w)
		case "GET /healthz": // A probe that failed would have the gate restarted.
			s.mux.ServeHTTP(w, r)
		default:
			s.withAccount(w, r, s.mux.ServeHTTP)
		}
	})
}
