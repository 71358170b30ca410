package server

import (
	"context"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

type graphChangeInput struct {
	InGraph
	Exchange
	Key string `header:"Idempotency-Key" doc:"Makes the request safe to repeat for ten minutes; the keys of each user who acts are their own"`
}

func (s *Server) addGraphChangeRoutes() {
	service := s.config.Graph

	addChangeRoute(s, "follow", "Make one user follow another, or ask to if that one is private", readChange[graphapi.Change], service.Follow)
	addChangeRoute(s, "unfollow", "End a follow, or the request for it", readChange[graphapi.Change], service.Unfollow)
	addAct := func(action graph.Action, summary string) {
		addChangeRoute(s, string(action), summary, readChange[graphapi.Act], func(ctx context.Context, name, key string, a graphapi.Act) (graphapi.Acted, error) {
			return service.Act(ctx, name, key, action, a)
		})
	}
	addAct(graph.Block, "Make a user block another, which ends and forbids follows between them")
	addAct(graph.Unblock, "Lift a user's block of another")
	addAct(graph.Mute, "Make a user mute another")
	addAct(graph.Unmute, "End a user's muting of another")
	addAct(graph.Private, "Make new follows of a user need approval")
	addAct(graph.Public, "Let anyone follow a user")
	addAct(graph.Approve, "Turn a request that a user has received into a follow")
	addAct(graph.Reject, "End a request that a user has received")
	addAct(graph.Withdraw, "End a request that a user has sent")
	addChangeRoute(s, "apply", "Make up to 1,000 changes in order, with a result for each", readBatch, service.Apply)
}

func readChange[Body any](e *Exchange) (Body, error) { return readObject[Body](e, required) }

func readBatch(e *Exchange) ([]graphapi.Step, error) {
	return graphapi.ReadBatch(readList[graphapi.Step](e, "change"))
}

func addChangeRoute[Body any, Out interface{ Pending() bool }](s *Server, name, summary string,
	read func(*Exchange) (Body, error), apply func(ctx context.Context, graph, key string, body Body) (Out, error),
) {
	publishingRoute(s, graphOp(name, post, "/{graph}/"+name, summary), jsonContent(schemaOf[Body](s.api)),
		func(ctx context.Context, in *graphChangeInput) (out Out, err error) {
			body, err := read(&in.Exchange)
			if err != nil {
				return out, err
			}
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return apply(ctx, in.Graph, in.Key, body)
		})
}
