package blocklist

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// Hits is how many visitors were denied, by all gates and by every [Mirror.Enforce].
type Hits struct {
	Count int64
	// Last is right to about a second. It is zero if there was no hit.
	Last time.Time
}

func hitsOf(n banhits.Count) Hits { return Hits{n.Hits, timeOf(n.Last)} }

// HitsQuery picks the most hit bans.
type HitsQuery struct {
	Source string `query:"source" value:"name" doc:"Only the hits of this source"`
	Limit  int    `query:"limit" doc:"The most entries to show, up to 1,000 (default 20)"`
}

// HitsReport says what a list has stopped. Both slices have the most hit first.
type HitsReport struct {
	// Total is the hits of all the sources that the query picks.
	Total   Hits
	Sources []SourceHits
	Entries []EntryHits
}

// SourceHits is the hits of all that a source bans, or has banned.
type SourceHits struct {
	// Source is empty for the hits whose source could not be found.
	Source string
	Hits   Hits
	// Unattributed is how many of them are counted for no entry. A list keeps the counts of at most
	// 16,384 entries, which are the most hit and the latest.
	Unattributed int64
}

// EntryHits is the hits of one ban.
type EntryHits struct {
	Entry
	Hits Hits
	// Ended is set if the ban has been lifted or has expired. Its Entry then has no reason, operator or times.
	Ended bool
}

// Hits returns the most hit bans, and the hits of each source. A hit counts for the one ban
// that decided, and shows within about two seconds.
func (l *List) Hits(ctx context.Context, q HitsQuery) (report HitsReport, err error) {
	if q.Limit < 0 || q.Limit > MaxCheck {
		return report, fault.Invalidf("hits are shown for up to %d entries, not %d; give a limit from 1 to that", MaxCheck, q.Limit)
	}
	err = l.use(ctx, emptyIfAbsent, func(in *instance) error {
		sources, entries, err := l.db.catalog.Hits(ctx, l.name)
		if err != nil {
			return err
		}
		unwanted := func(t banhits.Tally) bool { return q.Source != "" && t.Source != q.Source }
		sources, entries = slices.DeleteFunc(sources, unwanted), slices.DeleteFunc(entries, unwanted)
		slices.SortFunc(sources, banhits.MostHitFirst)
		slices.SortFunc(entries, banhits.MostHitFirst)
		report = reportSources(sources, entries)
		report.Entries, err = in.describeHits(ctx, entries[:min(len(entries), cmp.Or(q.Limit, 20))])
		return err
	})
	if err != nil {
		return HitsReport{}, err
	}
	return report, nil
}

func reportSources(sources, entries []banhits.Tally) (report HitsReport) {
	attributed := map[string]int64{}
	for _, t := range entries {
		attributed[t.Source] += t.Hits
	}
	var total banhits.Count
	for _, t := range sources {
		total = total.Plus(t.Count)
		report.Sources = append(report.Sources, SourceHits{t.Source, hitsOf(t.Count), max(t.Hits-attributed[t.Source], 0)})
	}
	report.Total = hitsOf(total)
	return report
}

// describeHits looks up the entries that were hit. Even with none it asks, which tells a lost list from an idle one.
func (in *instance) describeHits(ctx context.Context, tallies []banhits.Tally) (described []EntryHits, err error) {
	keys := make([]ban.Key, len(tallies))
	for i, t := range tallies {
		keys[i] = t.Key
	}
	covers, err := in.covers(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, t := range tallies {
		hit := EntryHits{Entry: Entry{Kind: Kind(t.Key.Kind()), Value: t.Key.Value(), Action: Ban, Source: t.Source}, Hits: hitsOf(t.Count)}
		bans := bansOf(t.Key, covers[i])
		if at := slices.IndexFunc(bans, func(e ban.Entry) bool { return e.Source == t.Source }); at >= 0 {
			hit.Entry = entryOf(bans[at])
		} else {
			hit.Ended = !covers[i].InFilter && (t.Source != "" || len(bans) == 0)
		}
		described = append(described, hit)
	}
	return described, nil
}

// bansOf returns the bans of that very key, with the one that would decide first.
func bansOf(key ban.Key, cover banredis.Cover) []ban.Entry {
	bans := slices.DeleteFunc(slices.Clone(cover.Entries), func(e ban.Entry) bool { return e.Key != key || e.Action != ban.Ban })
	slices.SortFunc(bans, decidingFirst)
	return bans
}

// HitsOf returns the hits of each of some entries, such as those of a [Decision]. It goes by
// their kinds, values and sources, and does not wait for a Redis that is down.
func (l *List) HitsOf(ctx context.Context, entries ...Entry) (hits []Hits, err error) {
	names := make([]banhits.Entry, len(entries))
	for i, e := range entries {
		names[i].Source = e.Source
		if names[i].Key, err = ban.ParseKey(ban.Kind(e.Kind), e.Value); err != nil {
			return nil, err
		}
	}
	hits = make([]Hits, len(entries))
	err = l.use(ctx, emptyIfAbsent, func(*instance) error {
		counts, err := l.db.failFast.HitsOf(ctx, l.name, names)
		for i, n := range counts {
			hits[i] = hitsOf(n)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return hits, nil
}
