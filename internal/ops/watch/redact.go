package watch

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// A deleted series must not live on in the events. Errors name series in free text, so the
// summaries of the kinds that can have one are kept only for a while.
const (
	summaryTerm = 24 * time.Hour
	redactEvery = time.Hour
	redacted    = "its details were removed after a day, since they may name series that have been deleted"
)

// entriesPerCall keeps each call short, although rules can fill the stream with long events.
const entriesPerCall = 100

var kindsThatNameSeries = []Kind{Refusals, FoldLag, Upkeep, BackupFailed, Damage, Rule, RuleFailed}

var redactScript = script("redact")

func (w *Watcher) redactIfDue(ctx context.Context) error {
	now := w.now()
	if now.Sub(w.redactedAt).Abs() < redactEvery {
		return nil
	}
	err := w.ledger.redact(ctx, now.Add(-summaryTerm))
	if err == nil {
		w.redactedAt = now
	}
	return err
}

// redact replaces those summaries in the events up to a time.
func (l ledger) redact(ctx context.Context, through time.Time) error {
	due, err := l.unredacted(ctx, through)
	if len(due) == 0 || err != nil {
		return err
	}
	ids, _ := json.Marshal(due) // It has only strings and booleans.
	for {
		reply, err := l.run(ctx, redactScript, ids, redacted, entriesPerCall)
		if err != nil || reply[0] == "ok" {
			return err
		}
	}
}

// unredacted returns the ids of the entries that redact must change.
func (l ledger) unredacted(ctx context.Context, through time.Time) (map[string]bool, error) {
	due := map[string]bool{}
	for from := "-"; ; {
		entries, err := redisx.Get(ctx, l.client, func() ([]redis.XMessage, error) {
			return l.client.Redis.XRangeN(ctx, l.eventsKey(), from, "+", entriesPerCall).Result()
		})
		for _, entry := range entries {
			e := eventOf(entry)
			if slices.Contains(kindsThatNameSeries, e.Kind) && !e.At.After(through) && e.Summary != redacted {
				due[entry.ID] = true
			}
			from = "(" + entry.ID
		}
		if len(entries) < entriesPerCall {
			return due, err
		}
	}
}

func eventOf(entry redis.XMessage) Event {
	return noticeOf(func(field string) string {
		value, _ := entry.Values[field].(string)
		return value
	}).Event
}
