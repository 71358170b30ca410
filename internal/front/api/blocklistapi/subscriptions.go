package blocklistapi

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// WithFeeds has subscriptions fetched by a service that knows where their secrets are, and returns s.
func (s *Service) WithFeeds(service *feeds.Service) *Service {
	s.feeds = service
	return s
}

// Fetched is a subscription, and what its fetch did to the list.
type Fetched struct {
	Subscription feeds.Subscription `json:"subscription"`
	Loaded
}

func fetchedOf(list string, dryRun bool, f feeds.Fetched) Fetched {
	publication := api.Publication{Unpublished: api.Message(f.Report.Unpublished)}
	return Fetched{f.Subscription, Loaded{List: list, DryRun: dryRun, Publication: publication, ImportReport: f.Report}}
}

// Subscribe stores a subscription, and fetches it.
func (s *Service) Subscribe(ctx context.Context, list string, request feeds.Subscribing) (Fetched, error) {
	// The secrets are the whole server's, so the admin of one list could take another's.
	if request.HasSecret() {
		if err := reach.Of(ctx).CheckAll(); err != nil {
			return Fetched{}, err
		}
	}
	fetched, err := s.feeds.Subscribe(ctx, list, auth.Caller(ctx), request)
	return fetchedOf(list, request.DryRun, fetched), err
}

// Subscribed names a subscription.
type Subscribed struct {
	Source string `query:"source" flag:"-" required:"true" doc:"The source that is subscribed"`
}

// Refresh asks for a subscription to be fetched now.
type Refresh struct {
	Subscribed
	Force bool `query:"force" doc:"Apply this download as block import --force would, even if the feed has shrunk"`
}

// Refresh downloads the feed, whether or not it has changed.
func (s *Service) Refresh(ctx context.Context, list string, r Refresh) (Fetched, error) {
	fetched, err := s.feeds.Refresh(ctx, list, r.Source, r.Force)
	return fetchedOf(list, false, fetched), err
}

// Unsubscribed names a source that is no longer fetched, and keeps its entries.
type Unsubscribed struct {
	List   string `json:"list"`
	Source string `json:"unsubscribed"`
}

// Unsubscribe ends a subscription.
func (s *Service) Unsubscribe(ctx context.Context, list, source string) (Unsubscribed, error) {
	return Unsubscribed{list, source}, s.feeds.Unsubscribe(ctx, list, source)
}

// Subscriptions is those of a list, by source.
type Subscriptions struct {
	Subscriptions []feeds.Subscription `json:"subscriptions"`
}

// Subscriptions shows no secret.
func (s *Service) Subscriptions(ctx context.Context, list string) (Subscriptions, error) {
	all, err := feeds.Subscriptions(ctx, s.db, list)
	return Subscriptions{all}, err
}
