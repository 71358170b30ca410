package blocklistapi

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/api"
)

// HitsReport says what a list has stopped.
type HitsReport struct {
	Hits    int64        `json:"hits" doc:"The denials by all servers, of the source that was asked for or of all"`
	LastHit *time.Time   `json:"last_hit,omitempty"`
	Sources []SourceHits `json:"sources" doc:"The most hit first"`
	Entries []HitEntry   `json:"entries" doc:"The most hit first"`
}

// SourceHits is the hits of all of a source's bans.
type SourceHits struct {
	Source       string    `json:"source,omitempty" doc:"Absent for the hits whose source could not be found"`
	Hits         int64     `json:"hits"`
	LastHit      time.Time `json:"last_hit"`
	Unattributed int64     `json:"unattributed,omitempty" doc:"How many of the hits are counted for no entry, since too many entries were hit"`
}

// HitEntry is a ban that has been hit.
type HitEntry struct {
	Entry
	Ended bool `json:"ended,omitempty" doc:"Whether the ban has since been lifted, or has expired"`
}

func (e *Entry) setHits(hits blocklist.Hits) { e.Hits, e.LastHit = hits.Count, api.TimeOf(hits.Last) }

// Hits returns the most hit bans, and the hits of each source.
func (s *Service) Hits(ctx context.Context, list string, q blocklist.HitsQuery) (HitsReport, error) {
	r, err := s.db.List(list).Hits(ctx, q)
	return HitsReport{
		Hits: r.Total.Count, LastHit: api.TimeOf(r.Total.Last),
		Sources: api.Each(r.Sources, func(s blocklist.SourceHits) SourceHits {
			return SourceHits{s.Source, s.Hits.Count, s.Hits.Last, s.Unattributed}
		}),
		Entries: api.Each(r.Entries, func(e blocklist.EntryHits) HitEntry {
			hit := HitEntry{entryOf(e.Entry), e.Ended}
			hit.setHits(e.Hits)
			return hit
		}),
	}, err
}

// addHits gives the bans of some decisions their hits. It leaves those out rather than fail or
// delay a check, which SQL may have answered while Redis is down.
func (s *Service) addHits(ctx context.Context, list string, decisions []Decision) {
	var bans []*Entry
	for _, d := range decisions {
		for i, e := range d.Entries {
			if e.Action == blocklist.Ban {
				bans = append(bans, &d.Entries[i])
			}
		}
	}
	if len(bans) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	hits, _ := s.db.List(list).HitsOf(ctx, api.Each(bans, func(e *Entry) blocklist.Entry {
		return blocklist.Entry{Kind: e.Kind, Value: string(e.Value), Source: e.Source}
	})...)
	for i := range hits {
		bans[i].setHits(hits[i])
	}
}

// GateHits returns what this process's gate has denied, by list and source.
func (s *Service) GateHits() map[string]map[string]int64 {
	hits := map[string]map[string]int64{}
	if s != nil && s.mirrors != nil {
		for name, mirror := range *s.mirrors.byName.Load() {
			hits[name] = mirror.Hits()
		}
	}
	return hits
}
