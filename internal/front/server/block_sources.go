package server

import (
	"context"
	"regexp"
	"strings"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

type (
	subscribeInput struct {
		InList
		Exchange
		Force bool `query:"force" doc:"The same as force in the body"`
	}
	refreshInput struct {
		InList
		Exchange
		blocklistapi.Refresh
	}
	unsubscribeInput struct {
		InList
		blocklistapi.Subscribed
	}
	removeSourceInput struct {
		InList
		Exchange
		blocklist.SourceRemoval
	}
)

func (s *Server) addSourceRoutes() {
	service := s.config.Block

	route(s, blockOp("sources", get, "/{list}/sources", "List the sources, with their sizes, ages and subscriptions"),
		func(ctx context.Context, in *InList) (blocklistapi.Sources, error) {
			return service.Sources(ctx, in.List)
		})
	longRoute(s, blockOp("remove-source", post, "/{list}/remove-source", "Remove a source's entries, and end its subscription"),
		func(ctx context.Context, in *removeSourceInput) (blocklistapi.SourceRemoved, error) {
			return service.RemoveSource(ctx, in.List, in.SourceRemoval)
		})

	route(s, blockOp("subscriptions", get, "/{list}/subscriptions", "List the subscriptions, and how their fetches have gone"),
		func(ctx context.Context, in *InList) (blocklistapi.Subscriptions, error) {
			return service.Subscriptions(ctx, in.List)
		})
	subscribe := blockOp("subscribe", post, "/{list}/subscribe", "Keep a source up to date from a URL, and fetch that now")
	untimedRoute(s, subscribe, s.subscribe)
	s.describeBody(subscribe, required, jsonContent(schemaOf[feeds.Subscribing](s.api)))
	longRoute(s, blockOp("refresh", post, "/{list}/refresh", "Fetch a subscription now"),
		func(ctx context.Context, in *refreshInput) (blocklistapi.Fetched, error) {
			return service.Refresh(ctx, in.List, in.Refresh)
		})
	route(s, blockOp("unsubscribe", post, "/{list}/unsubscribe", "End a subscription, and keep its source's entries"),
		func(ctx context.Context, in *unsubscribeInput) (blocklistapi.Unsubscribed, error) {
			return service.Unsubscribe(ctx, in.List, in.Source)
		})
}

// subscribingFlag finds the flags in a message that are fields of the body here.
var subscribingFlag = regexp.MustCompile(`--(source|every|for|kind|column|tz|keep-private|skip-bad|header(-env|-file)?|max-size|timeout|new-url)\b`)

// subscribe takes the URL in the body, since proxies log a request's own.
func (s *Server) subscribe(ctx context.Context, in *subscribeInput) (blocklistapi.Fetched, error) {
	request, err := readObject[feeds.Subscribing](&in.Exchange, required)
	if err != nil {
		return blocklistapi.Fetched{}, err
	}
	request.Force = request.Force || in.Force
	defer in.allowAnyTime()()
	fetched, err := s.config.Block.Subscribe(ctx, in.List, request)
	if err != nil {
		asField := func(flag string) string { return `"` + strings.ReplaceAll(flag[2:], "-", "_") + `"` }
		err = fault.Newf(err, "%s", subscribingFlag.ReplaceAllStringFunc(err.Error(), asField))
	}
	return fetched, err
}
