package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// A change is published, and reaches a mirror, within milliseconds.
const longestStaleness = 30 * time.Second

func (r *round) lookAtLists(ctx context.Context) {
	trace := registry.TracerOf(r.Lists, r.ledger.client).Trace
	r.lookAtEach(ctx, family{noun: "list", accept: "block sync %s", names: r.Lists.Lists, look: r.lookAtList, trace: trace})
}

func (r *round) lookAtList(ctx context.Context, name string, s *scope) error {
	info, err := r.Lists.List(name).Info(ctx)
	if err != nil {
		return err
	}
	if info.Settings.Authority == blocklist.SQL && info.Revision < s.Readers["redis"].Goal {
		// A server without the list's database sees only what is published, and cannot read its history.
		if _, err := r.Lists.List(name).History(ctx, blocklist.HistoryQuery{Limit: 1}); err != nil {
			return err
		}
	}
	tracer := registry.TracerOf(r.Lists, r.ledger.client)
	refreshes, err := tracer.Refreshes(ctx, name)
	if err != nil {
		return err
	}
	hits, err := tracer.SourceHits(ctx, name)
	if err != nil {
		return err
	}
	for source, count := range hits {
		s.read(listHits, float64(count), name, source)
	}
	subject := "list " + name
	s.read(changeRate, r.countWrites(s, subject, "changes", info.Revision), name)
	if info.Drift > 0 {
		s.Found.raise(Drift, subject, "the verification at %s repaired differences: %s; find what else writes to the list's keys or tables",
			timetext.Format(info.Verified), humanize.Comma(int64(info.Drift)))
	}
	publisher := s.Readers["redis"]
	if lag := publisher.advance(info.Revision-info.Unpublished, info.Revision, r.At); lag > longestStaleness {
		s.Found.raise(StaleFeed, subject, "Redis is %s behind SQL, with changes unpublished: %s; check that Redis has room, and see the servers' logs",
			roughly(lag), humanize.Comma(info.Unpublished))
	}
	s.Readers = map[string]chase{"redis": publisher}

	subscribed, err := r.lookAtSubscriptions(ctx, name, s)
	if err != nil {
		return err
	}
	before := s.Feeds
	s.Feeds = map[string]rhythm{}
	for source, feed := range before {
		// A list that was rebuilt from SQL has no record of its imports, and they are no less late.
		subject := fmt.Sprintf("list %s, source %s", name, source)
		if _, known := refreshes[source]; !known && slices.ContainsFunc(s.before, func(a Alert) bool { return a.Kind == StaleFeed && a.Subject == subject }) {
			refreshes[source] = feed.Last
		}
	}
	for source, latest := range refreshes {
		if slices.Contains(subscribed, source) {
			continue
		}
		feed := before[source]
		if usual, overdue := feed.advance(latest, r.At); overdue {
			s.Found.raise(StaleFeed, fmt.Sprintf("list %s, source %s", name, source),
				"it was imported about every %s, but not since %s; check the job that imports it", roughly(usual), timetext.Format(latest))
		}
		s.Feeds[source] = feed
	}
	return nil
}
