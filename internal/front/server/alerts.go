package server

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/ops/watch"
)

func (s *Server) addAlertRoutes() {
	route(s, huma.Operation{OperationID: "alerts", Method: get, Path: "/v1/alerts", Summary: "List the open alerts, and the latest starts and ends", Tags: []string{"watch"}},
		func(ctx context.Context, _ *struct{}) (watch.Status, error) { return s.config.Watcher.Status(ctx) })
	route(s, huma.Operation{OperationID: "vitals", Method: get, Path: "/v1/vitals", Summary: "Give the memory of Redis now, and the last round's totals", Tags: []string{"watch"}},
		func(ctx context.Context, _ *struct{}) (watch.Vitals, error) { return s.config.Watcher.Vitals(ctx) })
}
