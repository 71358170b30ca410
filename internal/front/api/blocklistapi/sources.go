package blocklistapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// Sources is those of a list that have entries or a subscription, by name.
type Sources struct {
	Sources []Source `json:"sources"`
}

// Source is the size and the age of one.
type Source struct {
	Source       string      `json:"source"`
	Bans         int         `json:"bans"`
	Allowances   int         `json:"allowances"`
	Updated      *time.Time  `json:"updated,omitempty" doc:"When it was last replaced or fetched, or its newest entry was made"`
	Subscription *SourceFeed `json:"subscription,omitempty"`
}

// SourceFeed is as much of a subscription as any reader of its list may see.
type SourceFeed struct {
	Host    string `json:"host"`
	Every   string `json:"every"`
	Error   string `json:"error,omitempty" doc:"Why the last fetch failed"`
	Overdue bool   `json:"overdue,omitempty" doc:"Whether the last good fetch is far older than a period"`
}

// Sources reads the whole list.
func (s *Service) Sources(ctx context.Context, list string) (Sources, error) {
	held, err := s.db.List(list).Sources(ctx)
	if err != nil {
		return Sources{}, err
	}
	all := api.Each(held, func(s blocklist.Source) Source {
		return Source{Source: s.Name, Bans: s.Bans, Allowances: s.Allowances, Updated: api.TimeOf(s.Updated)}
	})
	subscriptions, err := feeds.Subscriptions(ctx, s.db, list)
	for _, sub := range subscriptions {
		i, found := slices.BinarySearchFunc(all, sub.Source, func(s Source, name string) int { return cmp.Compare(s.Source, name) })
		if !found {
			all = slices.Insert(all, i, Source{Source: sub.Source})
		}
		all[i].Subscription = &SourceFeed{sub.Host, sub.Every, sub.Error, sub.Overdue}
		if all[i].Updated == nil || all[i].Updated.Before(sub.Succeeded) {
			all[i].Updated = api.TimeOf(sub.Succeeded)
		}
	}
	return Sources{all}, err
}

// SourceRemoved is the report of a source's removal.
type SourceRemoved struct {
	List   string `json:"list"`
	Source string `json:"source"`
	DryRun bool   `json:"dry_run,omitempty"`
	api.Publication
	blocklist.RemovedSource
}

// RemoveSource removes a source's entries, and ends its subscription.
func (s *Service) RemoveSource(ctx context.Context, list string, r blocklist.SourceRemoval) (SourceRemoved, error) {
	r.Caller = auth.Caller(ctx)
	removed, err := s.db.List(list).RemoveSource(ctx, r)
	return SourceRemoved{list, r.Source, r.DryRun, api.Publication{Unpublished: api.Message(removed.Unpublished)}, removed}, err
}
