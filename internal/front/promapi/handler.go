// Package promapi serves Prometheus's HTTP query API from series stores.
package promapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/series"
)

// Config needs only DB and Slots.
type Config struct {
	// DB returns nil until Redis has answered.
	DB     func() *series.DB
	Logger *slog.Logger
	// Registerer, if set, gets the count of warnings.
	Registerer prometheus.Registerer
	// Rules may be nil.
	Rules *rules.Manager
	// Now is the time of a query that names none.
	Now func() time.Time

	// Slots bounds the requests that read a store at once.
	Slots *api.Slots
	// MaxSamples bounds the samples that a query holds at once. Each takes 16 bytes.
	MaxSamples int
	// Timeout bounds a request, which may ask for less. The default is 30 seconds.
	Timeout time.Duration
}

// Handler is safe for concurrent use.
type Handler struct {
	config Config
	warned prometheus.Counter
}

// New returns a handler, and registers its metrics.
func New(config Config) *Handler {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.MaxSamples = cmp.Or(config.MaxSamples, promread.DefaultMaxSamples)
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Handler{
		config: config,
		warned: promauto.With(config.Registerer).NewCounter(prometheus.CounterOpts{
			Name: "redoubt_promql_warned_answers_total", Help: "Answers with a warning, such as approximate or truncated ones.",
		}),
	}
}

// endpoint has one of read and fixed.
type endpoint struct {
	name, path, summary string
	getOnly             bool
	// read checks a request's parameters, and returns the work of answering it.
	read func(*params) work
	// fixed is the JSON of an answer that no store has a say in.
	fixed string
}

type work func(context.Context, *series.Store) (answer, error)

// Grafana picks its features by the version, so this is that of the engine.
const buildInfo = `{"application":"Redoubt","version":"3.16.0","revision":"","branch":"","buildUser":"","buildDate":"","goVersion":""}`

// Routes returns the API.
func (h *Handler) Routes() (routes []api.Route) {
	for _, e := range []endpoint{
		{name: "query", summary: "Evaluate PromQL at one time", read: h.instantQuery},
		{name: "query_range", summary: "Evaluate PromQL at each step of a range", read: h.rangeQuery},
		{name: "series", summary: "List the series that selectors match", read: h.listSeries},
		{name: "labels", summary: "List label names", read: h.labelNames},
		{name: "label_values", path: "label/{name}/values", summary: "List a label's values", read: h.labelValues},
		{name: "format_query", summary: "Lay a PromQL expression out", read: h.formatQuery},
		{name: "query_exemplars", summary: "List exemplars, of which none are kept", fixed: `[]`},
		{name: "metadata", summary: "List metrics' metadata, of which none is kept", getOnly: true, fixed: `{}`},
		{name: "buildinfo", path: "status/buildinfo", summary: "Give the version of Prometheus that the API follows", getOnly: true, fixed: buildInfo},
	} {
		route := api.Route{
			Method: http.MethodGet, Path: "/api/v1/" + cmp.Or(e.path, e.name), Summary: e.summary, Access: auth.Read,
			Serve: func(w http.ResponseWriter, r *http.Request, store string) { h.serve(w, r, e, store) },
		}
		routes = append(routes, route)
		if !e.getOnly {
			route.Method = http.MethodPost
			routes = append(routes, route)
		}
	}
	return append(routes, h.ruleRoutes()...)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, e endpoint, store string) {
	store = cmp.Or(store, series.DefaultStore)
	if err := h.respond(w, r, e, store); err != nil {
		f := classify(err)
		if f.kind == kindInternal {
			h.config.Logger.Error("a PromQL request failed", "route", e.name, "store", store, "error", err)
		}
		f.write(w)
	}
}

// respond writes nothing if it returns an error.
func (h *Handler) respond(w http.ResponseWriter, r *http.Request, e endpoint, store string) error {
	if e.read == nil {
		answer{data: func(out *encoder) { out.raw(e.fixed) }}.write(w)
		return nil
	}
	if err := reach.Of(r.Context()).Check(reach.Series, store); err != nil {
		return fault.Newf(fault.ErrForbidden, "%w, or name another store with /stores/STORE before the path", err)
	}
	p := readParams(w, r)
	timeout := h.config.Timeout
	if asked := p.duration("timeout", 0); asked > 0 {
		timeout = min(timeout, asked)
	}
	do := e.read(p)
	if p.err != nil {
		return p.err
	}
	db := h.config.DB()
	if db == nil {
		return fault.TryAgainf("Redis has not answered yet; try again shortly")
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	a, err := h.inSlot(ctx, do, db.Store(store))
	if err != nil {
		return interrupted(ctx, timeout, err)
	}
	if len(a.warnings) > 0 {
		h.warned.Inc()
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(h.config.Timeout)) // Not every writer has one.
	a.write(w)
	return nil
}

// inSlot frees its slot before the answer is sent, so that a client who reads slowly holds up
// nobody. The answer's memory stays charged to the request.
func (h *Handler) inSlot(ctx context.Context, do work, store *series.Store) (answer, error) {
	if err := h.config.Slots.Take(ctx); err != nil {
		return answer{}, err
	}
	defer h.config.Slots.Release()
	return do(ctx, store)
}
