package backup

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Outcome is the state of a prefix's backups. It is kept in Redis, so that any process
// can tell whether backups work. Times are by Redis's clock.
type Outcome struct {
	// Ended is when the last backup ended, or zero if none has.
	Ended time.Time `json:"ended,omitzero"`
	// Error is why it failed, or "" if it did not.
	Error string `json:"error,omitempty"`
	// LastGood is when the last one that succeeded ended, or zero.
	LastGood time.Time `json:"last_good,omitzero"`
	// Period is the schedule's, or zero if there is none.
	Period time.Duration `json:"-"`
	// ScheduledSince is when the schedule got that period, or last found nothing to do.
	ScheduledSince time.Time `json:"-"`
}

// Overdue reports whether two periods have passed without a good backup. It is how
// a backup that was killed shows, or a schedule that no server runs any more.
func (o Outcome) Overdue(now time.Time) bool {
	return o.Period > 0 && min(now.Sub(o.LastGood), now.Sub(o.ScheduledSince)) > 2*o.Period
}

const outcomePatience = 10 * time.Second

// outcomeKey is a hash of error, and in milliseconds ended, good, period and since.
func outcomeKey(prefix string) (string, error) {
	prefix, err := peer.CheckPrefix(prefix)
	return prefix + ":backup:outcome", err
}

// LastOutcome returns the state of the backups of a key prefix.
func LastOutcome(ctx context.Context, client redis.UniversalClient, prefix string) (Outcome, error) {
	key, err := outcomeKey(prefix)
	if err != nil {
		return Outcome{}, err
	}
	fields, err := redisx.Get(ctx, &redisx.Client{Redis: client, Patience: outcomePatience}, func() (map[string]string, error) {
		return client.HGetAll(ctx, key).Result()
	})
	at := func(field string) (t time.Time) {
		if ms, err := strconv.ParseInt(fields[field], 10, 64); err == nil {
			t = time.UnixMilli(ms).UTC()
		}
		return t
	}
	period, _ := strconv.ParseInt(fields["period"], 10, 64)
	return Outcome{at("ended"), fields["error"], at("good"), time.Duration(period) * time.Millisecond, at("since")}, err
}

// RecordOutcome notes that a backup has just ended, with a failure or with nil.
func RecordOutcome(ctx context.Context, client redis.UniversalClient, prefix string, failure error) error {
	if failure != nil {
		return noteOutcome(ctx, client, prefix, "failed", failure.Error())
	}
	return noteOutcome(ctx, client, prefix, "good", "")
}

// recordIdle notes that there was nothing to back up, so that the schedule counts from now.
func recordIdle(ctx context.Context, client redis.UniversalClient, prefix string) error {
	return noteOutcome(ctx, client, prefix, "idle", "")
}

// RecordSchedule notes that a backup is due once in each period, or with zero that none is.
func RecordSchedule(ctx context.Context, client redis.UniversalClient, prefix string, period time.Duration) error {
	return noteOutcome(ctx, client, prefix, "period", strconv.FormatInt(period.Milliseconds(), 10))
}

func noteOutcome(ctx context.Context, client redis.UniversalClient, prefix, what, value string) error {
	key, err := outcomeKey(prefix)
	if err != nil {
		return err
	}
	call := &redisx.Call{Script: outcomeScript, Keys: []string{key}, Args: []any{what, value}}
	return (&redisx.Client{Redis: client, Patience: outcomePatience}).RunUnlessRefused(ctx, call)
}

var (
	//go:embed outcome.lua
	outcomeSource string
	// A full Redis is one reason for a backup to fail, and must not hide it.
	outcomeScript = redisx.NewScript(redisx.Frees, outcomeSource)
)
