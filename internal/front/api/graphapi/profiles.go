package graphapi

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Check asks how a user stands to up to [graph.MaxPage] others.
type Check struct {
	User   ID   `json:"user"`
	Others []ID `json:"others"`
}

// CheckOf returns the Check of ids that came as plain text.
func CheckOf(user string, others []string) Check {
	return Check{ID(user), IDs(others)}
}

// askAbout passes a check to ask, and returns each answer as convert words it.
func askAbout[Answer, Worded any](ctx context.Context, c Check, ask func(context.Context, string, ...string) ([]Answer, error), convert func(string, Answer) Worded) ([]Worded, error) {
	if len(c.Others) == 0 {
		return nil, fault.Invalidf("there is nobody to ask about; give at least one other user")
	}
	others := texts(c.Others)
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
	ID          string     `json:"id"`
	Following   *time.Time `json:"following,omitempty" doc:"Since when the user follows this one, if at all"`
	FollowedBy  *time.Time `json:"followed_by,omitempty" doc:"Since when this one follows the user, if at all"`
	Mutual      bool       `json:"mutual"`
	Requested   *time.Time `json:"requested,omitempty" doc:"Since when the user waits for this one's approval, if at all"`
	RequestedBy *time.Time `json:"requested_by,omitempty" doc:"Since when this one waits for the user's approval, if at all"`
	Blocking    *time.Time `json:"blocking,omitempty" doc:"Since when the user blocks this one, if at all"`
	BlockedBy   *time.Time `json:"blocked_by,omitempty" doc:"Since when this one blocks the user, if at all"`
	Muting      *time.Time `json:"muting,omitempty" doc:"Since when the user mutes this one, if at all"`
	Private     bool       `json:"private,omitempty" doc:"Whether this one is private"`
}

// Relations is Check for every state, in both directions and with times.
func (s *Service) Relations(ctx context.Context, name string, c Check) (Related, error) {
	relations, err := askAbout(ctx, c, s.db.Graph(name).Relations, func(id string, r graph.Relation) Relation {
		return Relation{
			ID: id, Following: api.TimeOf(r.Following), FollowedBy: api.TimeOf(r.FollowedBy), Mutual: r.Mutual(),
			Requested: api.TimeOf(r.Requested), RequestedBy: api.TimeOf(r.RequestedBy),
			Blocking: api.TimeOf(r.Blocking), BlockedBy: api.TimeOf(r.BlockedBy), Muting: api.TimeOf(r.Muting), Private: r.Private,
		}
	})
	return Related{string(c.User), relations}, err
}

// Users names up to [graph.MaxPage] users.
type Users struct {
	Users []ID `json:"users"`
}

// Counted has the counts of each of some [Users], in order.
type Counted struct {
	Users []UserCounts `json:"users"`
}

// UserCounts is a user, and the lengths of both lists.
type UserCounts struct {
	ID string `json:"id"`
	graph.Counts
}

// CountsEach is Counts for a page of users.
func (s *Service) CountsEach(ctx context.Context, name string, u Users) (Counted, error) {
	if len(u.Users) == 0 {
		return Counted{}, fault.Invalidf("there is nobody to count; give at least one user")
	}
	counts, err := s.db.Graph(name).CountsEach(ctx, texts(u.Users)...)
	counted := Counted{make([]UserCounts, len(counts))}
	for i, c := range counts {
		counted.Users[i] = UserCounts{string(u.Users[i]), c}
	}
	return counted, err
}

// SampleSize is part of a request for samples.
type SampleSize struct {
	Limit int `json:"limit,omitempty" query:"limit" doc:"The most users to name for each account, up to 100 (default 3)"`
}

// Sampling asks which of a user's followees follow each of up to [graph.MaxSamples] others.
type Sampling struct {
	Check
	SampleSize
}

// Sampled has a sample for each of the others of a [Sampling], in order.
type Sampled struct {
	User   string   `json:"user"`
	Others []Sample `json:"others"`
}

// Sample is the first of the user's followees who follow another.
type Sample struct {
	ID    string       `json:"id"`
	Users []graph.Link `json:"users" doc:"Those whom the user followed last come first"`
	Total int          `json:"total" doc:"How many there are in all"`
}

// FolloweesWhoFollowEach is FolloweesWhoFollow for a page of users.
func (s *Service) FolloweesWhoFollowEach(ctx context.Context, name string, q Sampling) (Sampled, error) {
	ask := func(ctx context.Context, user string, others ...string) ([]graph.Sample, error) {
		return s.db.Graph(name).FolloweesWhoFollowEach(ctx, user, q.Limit, others...)
	}
	samples, err := askAbout(ctx, q.Check, ask, func(id string, sample graph.Sample) Sample {
		return Sample{id, append([]graph.Link{}, sample.Links...), sample.Total}
	})
	return Sampled{string(q.User), samples}, err
}
