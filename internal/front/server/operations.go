package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"text/tabwriter"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
)

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *Server) addOperationRoutes() {
	s.handle("GET /routes", auth.Open, http.HandlerFunc(s.index))
	s.handle("GET /metrics", auth.Read, http.HandlerFunc(s.serveMetrics))
	route(s, huma.Operation{OperationID: "token", Method: http.MethodGet, Path: "/v1/token", Summary: "Say what the caller's token reaches"},
		func(ctx context.Context, _ *struct{}) (holder, error) {
			return holder{auth.Caller(ctx), reach.Of(ctx)}, nil
		})
	route(s, huma.Operation{OperationID: "health", Method: http.MethodGet, Path: "/healthz", Summary: "Check that the process runs"},
		func(context.Context, *struct{}) (health, error) { return health{"ok"}, nil })
	route(s, huma.Operation{OperationID: "ready", Method: http.MethodGet, Path: "/readyz", Summary: "Check that Redis answers"},
		func(ctx context.Context, _ *struct{}) (health, error) {
			ctx, cancel := context.WithTimeout(ctx, readyTimeout)
			defer cancel()
			if err := s.config.Ready(ctx); err != nil {
				// The cause names addresses, and this route is open to anyone.
				s.logUnready.Do(func() { s.config.Logger.Warn("Redis does not answer", "error", err) })
				return health{}, fault.TryAgainf("Redis does not answer; see the server's log")
			}
			if s.config.Series() == nil {
				return health{}, errSeriesUnopened
			}
			return health{"ok"}, nil
		})
}

// index lists the routes for someone who has only a terminal.
func (s *Server) index(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, "Redoubt keeps time series, blocklists and follow graphs in Redis. Gateways ask /gate/LIST, and Prometheus scrapes /metrics.\n/openapi.json describes these routes:\n\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	paths := s.api.OpenAPI().Paths
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		for _, op := range operationsOf(paths[path]) {
			fmt.Fprintf(table, "%s\t%s\t%s\n", op.Method, path, op.Summary)
		}
	}
	fmt.Fprint(table, "\nThese are for Prometheus, Grafana and Influx clients, also under /stores/STORE/:\n\n")
	for _, p := range s.config.Protocols {
		for _, route := range p.Routes() {
			fmt.Fprintf(table, "%s\t%s\t%s\n", route.Method, route.Path, route.Summary)
		}
	}
	fmt.Fprint(table, "\nThese are for CrowdSec's bouncers, also under /lists/LIST/:\n\n")
	for _, route := range s.config.Bouncers {
		fmt.Fprintf(table, "%s\t%s\t%s\n", route.Method, route.Path, route.Summary)
	}
	_ = table.Flush() // The client has gone.
}

func operationsOf(item *huma.PathItem) []*huma.Operation {
	return slices.DeleteFunc([]*huma.Operation{item.Get, item.Put, item.Patch, item.Post, item.Delete}, func(op *huma.Operation) bool { return op == nil })
}
