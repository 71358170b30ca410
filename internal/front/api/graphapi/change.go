package graphapi

import (
	"context"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Change asks for a follow or an unfollow.
type Change struct {
	Follower ID         `json:"follower" flag:"-"`
	Followee ID         `json:"followee" flag:"-"`
	At       api.Scalar `json:"at,omitempty" value:"time" doc:"When it happened: RFC 3339, a date, a Unix epoch or now-1h (default: now)"`
}

// Changed is what came of a [Change].
type Changed struct {
	Follower string `json:"follower"`
	Followee string `json:"followee"`
	Changed  bool   `json:"changed" doc:"False if the graph already was that way, or an unfollow is older than the follow"`
	api.Publication
}

// Follow makes one user follow another. A key, if not empty, makes it safe to repeat.
func (s *Service) Follow(ctx context.Context, name, key string, c Change) (Changed, error) {
	return s.apply(ctx, name, graph.Change{ID: key}, c)
}

// Unfollow ends that.
func (s *Service) Unfollow(ctx context.Context, name, key string, c Change) (Changed, error) {
	return s.apply(ctx, name, graph.Change{ID: key, Unfollow: true}, c)
}

func (s *Service) apply(ctx context.Context, name string, change graph.Change, c Change) (_ Changed, err error) {
	change.Follower, change.Followee = string(c.Follower), string(c.Followee)
	if at := string(c.At); at != "" {
		if change.At, err = timetext.Parse(at, s.now(), nil); err != nil {
			return Changed{}, fmt.Errorf("the time of the change: %w", err)
		} else if change.ID != "" && strings.HasPrefix(strings.ToLower(strings.TrimSpace(at)), "now") {
			return Changed{}, fault.Invalidf("%.40q would be another time in a repeat; with an Idempotency-Key, give an absolute time or none", at)
		}
	}
	outcome, err := s.db.Graph(name).Apply(ctx, change)
	return Changed{change.Follower, change.Followee, outcome.Changed, api.Publication{Unpublished: api.Message(outcome.Unpublished)}}, err
}

// Removed is what came of removing a user.
type Removed struct {
	User    string `json:"user"`
	Removed int    `json:"removed" doc:"The follows that were ended, in both directions"`
}

// Remove ends all of a user's follows. progress may be nil.
func (s *Service) Remove(ctx context.Context, name, user string, progress func(removed, left int)) (Removed, error) {
	removed, err := s.db.Graph(name).Remove(ctx, user, progress)
	if err != nil && removed > 0 {
		err = fmt.Errorf("%w (%s ended so far; remove the user again for the rest)", err, amount.Of(removed, "follow"))
	}
	return Removed{user, removed}, err
}
