package graphapi

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Counts takes one round trip.
func (s *Service) Counts(ctx context.Context, name, user string) (graph.Counts, error) {
	return s.db.Graph(name).Counts(ctx, user)
}

// Listing is a list of users or a page of one, newest follow first.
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

// Check asks how a user stands to up to [graph.MaxPage] others.
type Check struct {
	User   ID   `json:"user"`
	Others []ID `json:"others"`
}

// CheckOf returns the Check of ids that came as plain text.
func CheckOf(user string, others []string) Check {
	return Check{ID(user), api.Each(others, func(id string) ID { return ID(id) })}
}

// askAbout passes a check to ask, and returns each answer as convert words it.
func askAbout[Answer, Worded any](ctx context.Context, c Check, ask func(context.Context, string, ...string) ([]Answer, error), convert func(string, Answer) Worded) ([]Worded, error) {
	if len(c.Others) == 0 {
		return nil, fault.Invalidf("there is nobody to ask about; give at least one other user")
	}
	others := api.Each(c.Others, func(id ID) string { return string(id) })
	answers, err := ask(ctx, string(c.User), others...)
	worded := make([]Worded, len(answers))
	for i, answer := range answers {
		worded[i] = convert(others[i], answer)
	}
	return worded, err
}

// Checked has an answer for each of the others of a [Check], in order.
type Checked struct {
	User   string   `json:"user"`
	Others []Answer `json:"others"`
}

// Answer says whether the user follows another.
type Answer struct {
	ID      string `json:"id"`
	Follows bool   `json:"follows" doc:"Whether the user follows this one"`
}

// Check reads only the user's own list.
func (s *Service) Check(ctx context.Context, name string, c Check) (Checked, error) {
	answers, err := askAbout(ctx, c, s.db.Graph(name).FollowsEach, func(id string, follows bool) Answer { return Answer{id, follows} })
	return Checked{string(c.User), answers}, err
}

// Related has a relation for each of the others of a [Check], in order.
type Related struct {
	User   string     `json:"user"`
	Others []Relation `json:"others"`
}

// Relation is both directions between the user and another.
type Relation struct {
	ID         string     `json:"id"`
	Following  *time.Time `json:"following,omitempty" doc:"Since when the user follows this one, if at all"`
	FollowedBy *time.Time `json:"followed_by,omitempty" doc:"Since when this one follows the user, if at all"`
	Mutual     bool       `json:"mutual"`
}

// Relations is Check in both directions, with times.
func (s *Service) Relations(ctx context.Context, name string, c Check) (Related, error) {
	relations, err := askAbout(ctx, c, s.db.Graph(name).Relations, func(id string, r graph.Relation) Relation {
		return Relation{id, api.TimeOf(r.Following), api.TimeOf(r.FollowedBy), r.Mutual()}
	})
	return Related{string(c.User), relations}, err
}
