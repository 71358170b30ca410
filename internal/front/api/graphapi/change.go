package graphapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
)

// When is part of every request for a change.
type When struct {
	At api.Scalar `json:"at,omitempty" value:"time" doc:"When it happened: RFC 3339, a date, a Unix epoch or now-1h (default: now)"`
}

// Outcome is part of every reply to one.
type Outcome struct {
	Changed   bool `json:"changed" doc:"False if the graph already was that way, or the change is older than what it would end"`
	Requested bool `json:"requested,omitempty" doc:"Whether the follow waits for approval, since the followee is private"`
	api.Publication
}

func outcomeOf(o graph.Outcome) Outcome {
	return Outcome{o.Changed, o.Requested, api.Publication{Unpublished: api.Message(o.Unpublished)}}
}

// Reason returns the word that tells a refusal from other conflicts, or "".
func Reason(err error) string {
	switch {
	case errors.Is(err, graph.ErrBlocked):
		return "blocked"
	case errors.Is(err, graph.ErrFollowingTooMany), errors.Is(err, graph.ErrListFull):
		return "limit"
	}
	return ""
}

// Change asks for a follow or an unfollow.
type Change struct {
	Follower ID `json:"follower" flag:"-"`
	Followee ID `json:"followee" flag:"-"`
	When
}

// Changed is what came of a [Change].
type Changed struct {
	Follower string `json:"follower"`
	Followee string `json:"followee"`
	Outcome
}

// Follow makes one user follow another, or ask to. A key, if not empty, makes it safe to repeat.
func (s *Service) Follow(ctx context.Context, name, key string, c Change) (Changed, error) {
	acted, err := s.Act(ctx, name, key, graph.Follow, Act{c.Follower, c.Followee, c.When})
	return Changed{acted.User, acted.Other, acted.Outcome}, err
}

// Unfollow ends that.
func (s *Service) Unfollow(ctx context.Context, name, key string, c Change) (Changed, error) {
	acted, err := s.Act(ctx, name, key, graph.Unfollow, Act{c.Follower, c.Followee, c.When})
	return Changed{acted.User, acted.Other, acted.Outcome}, err
}

// Act asks for any change, by who does it to whom.
type Act struct {
	User  ID `json:"user" flag:"-" doc:"Who acts"`
	Other ID `json:"other,omitempty" flag:"-" doc:"Whom the user follows, blocks, approves and so on. Only private and public take none"`
	When
}

// Acted is what came of an [Act].
type Acted struct {
	User  string `json:"user"`
	Other string `json:"other,omitempty"`
	Outcome
}

// Act makes a change. A key, if not empty, makes it safe to repeat.
func (s *Service) Act(ctx context.Context, name, key string, action graph.Action, a Act) (Acted, error) {
	change, err := s.changeOf(key, action, a)
	if err != nil {
		return Acted{}, err
	}
	outcome, err := s.db.Graph(name).Apply(ctx, change)
	return Acted{string(a.User), string(a.Other), outcomeOf(outcome)}, err
}

func (s *Service) changeOf(key string, action graph.Action, a Act) (change graph.Change, err error) {
	change = graph.NewChange(action, string(a.User), string(a.Other))
	change.ID = key
	if at := string(a.At); at != "" {
		if change.At, err = timetext.Parse(at, s.now(), nil); err != nil {
			return change, fmt.Errorf("the time of the change: %w", err)
		} else if key != "" && strings.HasPrefix(strings.ToLower(strings.TrimSpace(at)), "now") {
			return change, fault.Invalidf("%.40q would be another time in a repeat; with an Idempotency-Key, give an absolute time or none", at)
		}
	}
	return change, nil
}

// Removed is what came of removing a user.
type Removed struct {
	User    string `json:"user"`
	Removed int    `json:"removed" doc:"The follows that were ended, in both directions"`
}

// Remove ends all that a user has in a graph, and erases the id. progress may be nil.
func (s *Service) Remove(ctx context.Context, name, user string, progress func(removed, left int)) (Removed, error) {
	removed, err := s.db.Graph(name).Remove(ctx, user, progress)
	return Removed{user, removed}, err
}
