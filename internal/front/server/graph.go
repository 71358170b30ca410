package server

import (
	"context"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/graph"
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
	followInput struct {
		InGraph
		Exchange
		Key string `header:"Idempotency-Key" doc:"Makes the change safe to repeat for ten minutes; each follower's keys are their own"`
	}
	userPageInput struct {
		OfUser
		api.Page
	}
	pairInput struct {
		OfUser
		Other string `query:"other" required:"true" doc:"Another id"`
	}
	othersInput struct {
		OfUser
		Others []string `query:"other,explode" required:"true" doc:"Another id; repeat it for more"`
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
	longRoute(s, graphOp("remove", post, "/{graph}/remove", "End all of a user's follows, in both directions"),
		func(ctx context.Context, in *removeUserInput) (graphapi.Removed, error) {
			return service.Remove(ctx, in.Graph, in.User, nil)
		})
	s.addFollowRoute("follow", "Make one user follow another", service.Follow)
	s.addFollowRoute("unfollow", "End a follow", service.Unfollow)
	s.addGraphReadRoutes()
	s.addGraphFileRoutes()
}

func (s *Server) addFollowRoute(name, summary string, apply func(context.Context, string, string, graphapi.Change) (graphapi.Changed, error)) {
	publishingRoute(s, graphOp(name, post, "/{graph}/"+name, summary), jsonContent(schemaOf[graphapi.Change](s.api)),
		func(ctx context.Context, in *followInput) (graphapi.Changed, error) {
			change, err := readObject[graphapi.Change](&in.Exchange, required)
			if err != nil {
				return graphapi.Changed{}, err
			}
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return apply(ctx, in.Graph, in.Key, change)
		})
}

func (s *Server) addGraphReadRoutes() {
	service := s.config.Graph

	route(s, graphOp("counts", get, "/{graph}/counts", "Count a user's followees and followers"),
		func(ctx context.Context, in *OfUser) (graph.Counts, error) {
			return service.Counts(ctx, in.Graph, in.User)
		})
	route(s, graphOp("following", get, "/{graph}/following", "List those whom a user follows, newest first"),
		func(ctx context.Context, in *userPageInput) (graphapi.Listing, error) {
			return service.Following(ctx, in.Graph, in.User, in.Page)
		})
	route(s, graphOp("followers", get, "/{graph}/followers", "List those who follow a user, newest first"),
		func(ctx context.Context, in *userPageInput) (graphapi.Listing, error) {
			return service.Followers(ctx, in.Graph, in.User, in.Page)
		})
	route(s, graphOp("mutuals", get, "/{graph}/mutuals", "List those whom a user follows and who follow back"),
		func(ctx context.Context, in *OfUser) (graphapi.Listing, error) {
			return service.Mutuals(ctx, in.Graph, in.User)
		})
	route(s, graphOp("common", get, "/{graph}/common", "List those whom two users both follow"),
		func(ctx context.Context, in *pairInput) (graphapi.Listing, error) {
			return service.Common(ctx, in.Graph, in.User, in.Other)
		})
	route(s, graphOp("followees-who-follow", get, "/{graph}/followees-who-follow", "List those whom a user follows and who follow another"),
		func(ctx context.Context, in *pairInput) (graphapi.Listing, error) {
			return service.FolloweesWhoFollow(ctx, in.Graph, in.User, in.Other)
		})
	addAskingRoutes(s, "check", "Say whether a user follows others", service.Check)
	addAskingRoutes(s, "relations", "Say since when a user follows others, and is followed by them", service.Relations)
}

// addAskingRoutes adds a GET, and a POST for more users than a URL holds.
func addAskingRoutes[Out any](s *Server, name, summary string, ask func(context.Context, string, graphapi.Check) (Out, error)) {
	route(s, graphOp(name, get, "/{graph}/"+name, summary), func(ctx context.Context, in *othersInput) (Out, error) {
		return ask(ctx, in.Graph, graphapi.CheckOf(in.User, in.Others))
	})
	objectRoute(s, graphOp(name+"-many", post, "/{graph}/"+name, "The same, for up to 10,000 others"), required,
		func(ctx context.Context, in *graphBodyInput, check graphapi.Check) (Out, error) {
			return ask(ctx, in.Graph, check)
		})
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

	export := graphOp("export", get, "/{graph}/export", "Export every follow as CSV or JSON Lines")
	exportRoute(s, export, func(ctx context.Context, in *graphExportInput) {
		mediaType := csvType
		if in.JSONLines() {
			mediaType = jsonLinesType
		}
		s.sendFile(ctx, export.OperationID, in.Exchange, mediaType, func(w io.Writer) error { return service.Export(ctx, in.Graph, in.Export, w) })
	}, &huma.Response{Description: "The follows", Content: fileContent(csvType, jsonLinesType)})
}
