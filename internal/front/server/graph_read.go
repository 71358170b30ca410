package server

import (
	"context"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

type (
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
	samplingInput struct {
		OfUser
		Others []string `query:"other,explode" required:"true" doc:"Another id; repeat it for more"`
		graphapi.SampleSize
	}
	usersInput struct {
		InGraph
		Users []string `query:"user,explode" required:"true" doc:"An id; repeat it for more"`
	}
)

func (s *Server) addGraphReadRoutes() {
	service := s.config.Graph

	route(s, graphOp("counts", get, "/{graph}/counts", "Count a user's followees and followers"),
		func(ctx context.Context, in *OfUser) (graph.Counts, error) {
			return service.Counts(ctx, in.Graph, in.User)
		})
	s.addPageRoute("following", "List those whom a user follows", service.Following)
	s.addPageRoute("followers", "List those who follow a user", service.Followers)
	s.addPageRoute("requests", "List those who wait for a user's approval", service.Requests)
	s.addPageRoute("sent-requests", "List those for whose approval a user waits", service.SentRequests)
	s.addPageRoute("blocks", "List those whom a user blocks", service.Blocks)
	s.addPageRoute("mutes", "List those whom a user mutes", service.Mutes)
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
	addAskingRoutes(s, "relations", "Say how a user stands to others: follows, requests, blocks, mutes and privacy", service.Relations)

	route(s, graphOp("counts-each", get, "/{graph}/counts-each", "Count the followees and followers of each of some users"),
		func(ctx context.Context, in *usersInput) (graphapi.Counted, error) {
			return service.CountsEach(ctx, in.Graph, graphapi.Users{Users: graphapi.IDs(in.Users)})
		})
	addManyRoute(s, "counts-each", "The same, for up to 10,000 users", service.CountsEach)

	const sample = "followees-who-follow-each"
	route(s, graphOp(sample, get, "/{graph}/"+sample, "For each of some others, name a few of a user's followees who follow them, and count all"),
		func(ctx context.Context, in *samplingInput) (graphapi.Sampled, error) {
			return service.FolloweesWhoFollowEach(ctx, in.Graph, graphapi.Sampling{Check: graphapi.CheckOf(in.User, in.Others), SampleSize: in.SampleSize})
		})
	addManyRoute(s, sample, "The same, for up to 1,000 others", service.FolloweesWhoFollowEach)
}

func (s *Server) addPageRoute(name, summary string, fetch func(context.Context, string, string, api.Page) (graphapi.Listing, error)) {
	route(s, graphOp(name, get, "/{graph}/"+name, summary+", newest first"), func(ctx context.Context, in *userPageInput) (graphapi.Listing, error) {
		return fetch(ctx, in.Graph, in.User, in.Page)
	})
}

// addAskingRoutes adds a GET and a POST.
func addAskingRoutes[Out any](s *Server, name, summary string, ask func(context.Context, string, graphapi.Check) (Out, error)) {
	route(s, graphOp(name, get, "/{graph}/"+name, summary), func(ctx context.Context, in *othersInput) (Out, error) {
		return ask(ctx, in.Graph, graphapi.CheckOf(in.User, in.Others))
	})
	addManyRoute(s, name, "The same, for up to 10,000 others", ask)
}

// addManyRoute adds a POST beside a GET, for more users than a URL holds.
func addManyRoute[Body, Out any](s *Server, name, summary string, ask func(context.Context, string, Body) (Out, error)) {
	objectRoute(s, graphOp(name+"-many", post, "/{graph}/"+name, summary), required,
		func(ctx context.Context, in *graphBodyInput, body Body) (Out, error) { return ask(ctx, in.Graph, body) })
}
