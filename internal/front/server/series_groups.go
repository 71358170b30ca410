package server

import (
	"context"

	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
)

// InGroup, embedded in an input, names a consumer group.
type InGroup struct {
	InStore
	Group string `path:"group" doc:"The consumer group; its first receive creates it"`
}

type (
	receiveInput struct {
		InGroup
		Exchange
		seriesapi.Receive
	}
	acknowledgeInput struct {
		InGroup
		Receipt string `query:"receipt" required:"true" doc:"The delivery's receipt"`
	}
)

func (s *Server) addGroupRoutes() {
	service := s.config.Series
	route(s, seriesOp("groups", get, "/{store}/groups", "List the consumer groups"),
		func(ctx context.Context, in *InStore) (seriesapi.Groups, error) {
			return service().Groups(ctx, in.Store)
		})
	route(s, seriesOp("remove-group", del, "/{store}/groups/{group}", "Remove a consumer group"),
		func(ctx context.Context, in *InGroup) (seriesapi.Removed, error) {
			return service().RemoveGroup(ctx, in.Store, in.Group)
		})
	route(s, seriesOp("receive", post, "/{store}/groups/{group}/receive", "Wait for a group's next points"),
		func(ctx context.Context, in *receiveInput) (seriesapi.Delivery, error) {
			if err := in.refuseBody(); err != nil {
				return seriesapi.Delivery{}, err
			}
			return service().Receive(ctx, in.Store, in.Group, in.Receive)
		})
	route(s, seriesOp("acknowledge", post, "/{store}/groups/{group}/acknowledge", "Acknowledge a delivery"),
		func(ctx context.Context, in *acknowledgeInput) (seriesapi.Acknowledged, error) {
			return service().Acknowledge(ctx, in.Store, in.Group, in.Receipt)
		})
}
