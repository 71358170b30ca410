package server

import (
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

// InGraph, embedded in an input, names the graph of a graph route.
type InGraph struct {
	Graph string `path:"graph" doc:"The graph; default needs no creating" example:"default"`
}

// OfUser, embedded in an input, names a user. An id is never part of a path, where
// clients and proxies would rewrite one such as ".." or "a/b".
type OfUser struct {
	InGraph
	User string `query:"user" required:"true" doc:"An id"`
}

type (
	graphBodyInput struct {
		InGraph
		Exchange
	}
	graphInfoInput struct {
		InGraph
		Exchange
		api.Measure
	}
	removeUserInput struct {
		OfUser
		Exchange
	}
	graphImportInput struct {
		InGraph
		Exchange
		graphapi.Import
	}
	graphAdoptInput struct {
		InGraph
		Exchange
		graphapi.Adopt
	}
	graphExportInput struct {
		InGraph
		Exchange
		graphapi.Export
	}
)

func graphOp(id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: "graph-" + id, Method: method, Path: "/v1/graph" + path, Summary: summary, Tags: []string{"graph"}}
}

// addGraphRoutes gives each graph command the route of the same name.
func (s *Server) addGraphRoutes() {
	service := s.config.Graph

	route(s, graphOp("graphs", get, "", "List the graphs"),
		func(ctx context.Context, _ *struct{}) (graphapi.Graphs, error) {
			all, err := service.Graphs(ctx)
			all.Graphs = reach.Of(ctx).Filter(reach.Graph, all.Graphs)
			return all, err
		})
	objectRoute(s, graphOp("create", put, "/{graph}", "Create a graph"), optional,
		func(ctx context.Context, in *graphBodyInput, settings graphapi.Settings) (graphapi.Info, error) {
			return service.Create(ctx, in.Graph, settings)
		})
	longRoute(s, graphOp("info", get, "/{graph}", "Describe a graph"),
		func(ctx context.Context, in *graphInfoInput) (graphapi.Info, error) {
			return service.Info(ctx, in.Graph, in.Memory)
		})
	longRoute(s, graphOp("drop", del, "/{graph}", "Remove a graph and its follows"),
		func(ctx context.Context, in *graphBodyInput) (api.Dropped, error) {
			return service.Drop(ctx, in.Graph)
		})
	route(s, graphOp("accept", post, "/{graph}/accept", "Accept that Redis has lost a graph, which ends its damage alert"),
		func(ctx context.Context, in *InGraph) (api.Accepted, error) {
			return service.AcceptLoss(ctx, in.Graph)
		})
	longRoute(s, graphOp("verify", post, "/{graph}/verify", "Compare both directions, the counts and SQL, and repair them"),
		func(ctx context.Context, in *graphBodyInput) (graphapi.Verified, error) {
			return service.Verify(ctx, in.Graph)
		})
	longRoute(s, graphOp("remove", post, "/{graph}/remove", "End all of a user's follows, requests, blocks and mutes, and erase the id"),
		func(ctx context.Context, in *removeUserInput) (graphapi.Removed, error) {
			return service.Remove(ctx, in.Graph, in.User, nil)
		})
	s.addGraphChangeRoutes()
	s.addGraphReadRoutes()
	s.addGraphFileRoutes()
}

func (s *Server) addGraphFileRoutes() {
	service := s.config.Graph

	load := graphOp("import", post, "/{graph}/import", "Import an edge list or a log of up to 1 GiB, plain or gzipped")
	untimedRoute(s, load, func(ctx context.Context, in *graphImportInput) (graphapi.Loaded, error) {
		file, err := in.boundedFile()
		if err != nil {
			return graphapi.Loaded{}, err
		}
		defer in.allowAnyTime()()
		return service.Import(ctx, in.Graph, in.Import, file)
	})
	s.describeBody(load, required, fileContent(bytesType))

	// There is no origin parameter: a request must not make the server dial an address.
	longRoute(s, graphOp("adopt", post, "/{graph}/adopt", "Copy in the sets that another program wrote to this Redis"),
		func(ctx context.Context, in *graphAdoptInput) (graphapi.Loaded, error) {
			return service.Adopt(ctx, in.Graph, in.Adopt, nil)
		})

	export := graphOp("export", get, "/{graph}/export", "Export every edge as CSV or JSON Lines")
	exportRoute(s, export, func(ctx context.Context, in *graphExportInput) {
		mediaType := csvType
		if in.JSONLines() {
			mediaType = jsonLinesType
		}
		s.sendFile(ctx, export.OperationID, in.Exchange, mediaType, func(w io.Writer) error { return service.Export(ctx, in.Graph, in.Export, w) })
	}, &huma.Response{Description: "The follows", Content: fileContent(csvType, jsonLinesType)})
}
