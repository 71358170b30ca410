package blocklistapi

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/api"
)

// anyCase returns a filter whose words may be in any letter case, as the store spells them.
func anyCase(f blocklist.Filter) blocklist.Filter {
	f.Kind, f.Action = api.Word[blocklist.Kind](f.Kind), api.Word[blocklist.Action](f.Action)
	return f
}

// Listing is a page of entries.
type Listing struct {
	Entries []Entry          `json:"entries"`
	Next    string           `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
	Range   *blocklist.Range `json:"range,omitempty" doc:"How the search was read, if it is a range of addresses"`
}

// List returns a page of the unexpired entries.
func (s *Service) List(ctx context.Context, list string, f blocklist.Filter, p api.Page) (Listing, error) {
	page, err := s.db.List(list).Entries(ctx, blocklist.Query{Filter: anyCase(f), Limit: p.Limit, Cursor: p.Cursor})
	return Listing{api.Each(page.Entries, entryOf), page.Next, page.Range}, err
}

// Counted is how many entries a filter picks. A range is one entry.
type Counted struct {
	Entries int               `json:"entries"`
	Sources []blocklist.Count `json:"sources"`
}

// Count reads the whole list.
func (s *Service) Count(ctx context.Context, list string, f blocklist.Filter) (Counted, error) {
	counts, err := s.db.List(list).Count(ctx, anyCase(f))
	counted := Counted{Sources: append([]blocklist.Count{}, counts...)}
	for _, c := range counts {
		counted.Entries += c.Bans + c.Allowances
	}
	return counted, err
}

// Subject picks the history of one value, if it is given.
type Subject struct {
	Kind  string `query:"kind" doc:"ip, user or device; it goes with value"`
	Value string `query:"value" doc:"Only the changes to this value, and to the ranges that cover it"`
}

// History is a page of events, newest first.
type History struct {
	Events       []Event    `json:"events"`
	Next         string     `json:"next,omitempty" doc:"The cursor of the next page, if there is one"`
	Forgotten    int64      `json:"forgotten,omitempty" doc:"The newest revision that is no longer on record"`
	Restored     bool       `json:"restored,omitempty" doc:"Whether the record begins at a restore"`
	Since        *time.Time `json:"since,omitempty" doc:"The time of the oldest change on record, if some are forgotten"`
	Covering     []Entry    `json:"covering,omitempty" doc:"The entries that cover the value now; the first decides"`
	OtherImports int        `json:"other_imports,omitempty" doc:"Large imports, on record only as totals, that show no sign of the value"`
}

// Event is a change, which was made at its Created.
type Event struct {
	Revision int64 `json:"revision"`
	Entry
	Caller    string `json:"caller,omitempty" doc:"The token or program that asked on the operator's behalf"`
	Added     int    `json:"added,omitempty" doc:"With changed, renewed and removed, the differences of the large import that this is, or is part of"`
	Changed   int    `json:"changed,omitempty"`
	Renewed   int    `json:"renewed,omitempty"`
	Removed   int    `json:"removed,omitempty"`
	Uncertain bool   `json:"uncertain,omitempty" doc:"Whether this is a large import that may or may not have banned or lifted the value"`
}

// History returns who changed what, when and why.
func (s *Service) History(ctx context.Context, list string, of Subject, p api.Page) (History, error) {
	page, err := s.db.List(list).History(ctx, blocklist.HistoryQuery{Kind: api.Word[blocklist.Kind](of.Kind), Value: of.Value, Limit: p.Limit, Cursor: p.Cursor})
	events := api.Each(page.Events, func(e blocklist.Event) Event {
		return Event{e.Revision, entryOf(e.Entry), e.Caller, e.Added, e.Changed, e.Renewed, e.Removed, e.Uncertain}
	})
	return History{
		Events: events, Next: page.Next, Forgotten: page.Forgotten, Restored: page.Restored, Since: api.TimeOf(page.Since),
		Covering: api.Each(page.Covering, entryOf), OtherImports: page.OtherImports,
	}, err
}
