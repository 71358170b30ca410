package graphapi

import (
	"context"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Counts takes one round trip.
func (s *Service) Counts(ctx context.Context, name, user string) (graph.Counts, error) {
	return s.db.Graph(name).Counts(ctx, user)
}

// Listing is a list of users or a page of one, newest first.
type Listing struct {
	Users []graph.Link `json:"users"`
	Total int          `json:"total" doc:"The length of the whole list"`
	Next  string       `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
}

func pageOf(page graph.Page, err error) (Listing, error) {
	return Listing{append([]graph.Link{}, page.Links...), page.Total, page.Next}, err
}

func listOf(links []graph.Link, err error) (Listing, error) {
	return pageOf(graph.Page{Links: links, Total: len(links)}, err)
}

// Following returns a page of those whom a user follows.
func (s *Service) Following(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).Following(ctx, user, graph.Query(p)))
}

// Followers returns a page of those who follow a user.
func (s *Service) Followers(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).Followers(ctx, user, graph.Query(p)))
}

// Requests returns a page of those who wait for a user's approval.
func (s *Service) Requests(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).Requests(ctx, user, graph.Query(p)))
}

// SentRequests returns a page of those for whose approval a user waits.
func (s *Service) SentRequests(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).SentRequests(ctx, user, graph.Query(p)))
}

// Blocks returns a page of those whom a user blocks.
func (s *Service) Blocks(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).Blocks(ctx, user, graph.Query(p)))
}

// Mutes returns a page of those whom a user mutes.
func (s *Service) Mutes(ctx context.Context, name, user string, p api.Page) (Listing, error) {
	return pageOf(s.db.Graph(name).Mutes(ctx, user, graph.Query(p)))
}

// Mutuals returns a user's followees who follow back.
func (s *Service) Mutuals(ctx context.Context, name, user string) (Listing, error) {
	return listOf(s.db.Graph(name).Mutuals(ctx, user))
}

// Common returns a user's followees whom another user follows too.
func (s *Service) Common(ctx context.Context, name, user, other string) (Listing, error) {
	return listOf(s.db.Graph(name).Common(ctx, user, other))
}

// FolloweesWhoFollow returns a user's followees who follow another user.
func (s *Service) FolloweesWhoFollow(ctx context.Context, name, user, other string) (Listing, error) {
	return listOf(s.db.Graph(name).FolloweesWhoFollow(ctx, user, other))
}
