package watch

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// A deleted series must not live on in the events. Errors name series in free text, so the
// summaries of the kinds that can have one are kept only for a while.
const (
	summaryTerm = 24 * time.Hour
	redactEvery = time.Hour
	redacted    = "its details were removed after a day, since they may name series that have been deleted"
)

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
	var entries []redis.XMessage
	err := l.client.Retry(ctx, func() (err error) {
		entries, err = l.client.Redis.XRange(ctx, l.eventsKey(), "-", "+").Result()
		return err
	})
	due := map[string]bool{}
	for _, entry := range entries {
		e := eventOf(entry)
		if slices.Contains(kindsThatNameSeries, e.Kind) && !e.At.After(through) && e.Summary != redacted {
			due[entry.ID] = true
		}
	}
	if len(due) == 0 {
		return err
	}
	ids, _ := json.Marshal(due) // It has only strings and booleans.
	_, err = l.run(ctx, redactScript, ids, redacted)
	return err
}

func eventOf(entry redis.XMessage) Event {
	return noticeOf(func(field string) string {
		value, _ := entry.Values[field].(string)
		return value
	}).Event
}
