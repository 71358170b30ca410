package backup

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/backup/outcome"
	"github.com/redoubt/redoubt/internal/wait"
)

// Schedule is one backup in each period, counted from the Unix epoch by Redis's clock.
type Schedule struct {
	// Every is zero to record that there is no schedule any more.
	Every time.Duration
	Keep  int
}

// Follow shares in a schedule until ctx ends. Any number of processes may.
func (s *Service) Follow(ctx context.Context, schedule Schedule) {
	const longestPoll = 5 * time.Second
	poll, logged := longestPoll, ""
	if schedule.Every > 0 {
		poll = min(poll, schedule.Every/4)
	}
	for {
		// It is said again each time, since a flush takes it away.
		err := outcome.Schedule(ctx, s.config.Redis, s.config.Prefix, schedule.Every)
		if err == nil && schedule.Every == 0 {
			return
		} else if err == nil {
			err = s.takeIfDue(ctx, schedule)
		}
		// An outage of Redis is logged when it begins, not at every poll.
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.config.Logger.Error("the scheduled backup failed", "error", err)
		}
		if !wait.For(ctx, poll) {
			return
		}
	}
}

func (s *Service) takeIfDue(ctx context.Context, schedule Schedule) error {
	const longestRest = 10 * time.Minute
	l := s.newLease("schedule", schedule.Every)
	if due, err := l.take(ctx); !due {
		return err
	}
	var taken Taken
	err := l.during(ctx, func(ctx context.Context) (err error) {
		taken, err = s.Take(ctx, schedule.Keep)
		return err
	})
	switch {
	case err == nil:
		l.end(ctx, true, 0)
	case ctx.Err() != nil:
		l.end(ctx, false, 0)
		return err
	case errors.Is(err, errNothing):
		l.end(ctx, false, min(schedule.Every/4, time.Minute))
		return outcome.Idle(ctx, s.config.Redis, s.config.Prefix)
	default:
		l.end(ctx, false, min(schedule.Every/4, longestRest))
		return err
	}
	s.config.Logger.Info("a backup was taken", "id", taken.ID, "location", taken.Location, "stores", len(taken.Stores), "bytes", taken.Bytes, "removed", taken.Removed)
	for _, warning := range taken.Warnings {
		s.config.Logger.Warn(warning, "backup", taken.ID)
	}
	return nil
}
