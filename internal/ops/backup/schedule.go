package backup

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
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
		err := RecordSchedule(ctx, s.config.Redis, s.config.Prefix, schedule.Every)
		if err == nil && schedule.Every == 0 {
			return
		} else if schedule.Every > 0 && (err == nil || redisx.RefusesWrites(err)) {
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
	l := s.newLease("schedule", schedule.Every)
	if due, err := l.take(ctx); redisx.RefusesWrites(err) {
		return s.takeWithoutLease(ctx, schedule)
	} else if !due {
		return err
	}
	var taken Taken
	err := l.during(ctx, func(ctx context.Context) (err error) {
		taken, err = s.takeAndLog(ctx, schedule)
		return err
	})
	if ctx.Err() != nil {
		l.end(ctx, err == nil, 0)
		return err
	}
	l.end(ctx, err == nil, schedule.restAfter(taken, err))
	if errors.Is(err, errNothing) {
		return recordIdle(ctx, s.config.Redis, s.config.Prefix)
	}
	return err
}

// restAfter returns how long to wait before another try.
func (schedule Schedule) restAfter(taken Taken, err error) time.Duration {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNothing):
		return min(schedule.Every/4, time.Minute)
	case taken.State == Partial: // Each try saves all the rest again.
		return schedule.Every / 4
	}
	return min(schedule.Every/4, 10*time.Minute)
}

// takeWithoutLease keeps the schedule while Redis takes no writes, which is when a backup
// matters most. The shelf tells whether one is due, so two servers may both take it.
func (s *Service) takeWithoutLease(ctx context.Context, schedule Schedule) error {
	now, err := s.now(ctx)
	if err != nil || now.UnixMilli() < s.restUntil.Load() {
		return err
	}
	all, _ := s.config.Shelf.survey(ctx) // If it cannot be listed, the backup fails and says so.
	period := schedule.Every.Milliseconds()
	began := now.UnixMilli() / period * period
	for _, f := range all {
		switch b := f.describe(); {
		case b.Began.UnixMilli() < began:
		case b.State == Complete && b.Rotates && b.Prefix == s.config.Prefix:
			s.restUntil.Store(began + period)
			s.unrecorded.Store(nil)
			return nil
		case b.State == Unfinished && now.Sub(b.Began) < schedule.Every/4:
			return nil
		}
	}
	taken, err := s.takeAndLog(ctx, schedule)
	s.restUntil.Store(now.Add(schedule.restAfter(taken, err)).UnixMilli())
	if errors.Is(err, errNothing) {
		return nil
	}
	return err
}

func (s *Service) takeAndLog(ctx context.Context, schedule Schedule) (Taken, error) {
	taken, err := s.Take(ctx, schedule.Keep)
	if err == nil {
		s.config.Logger.Info("a backup was taken", "id", taken.ID, "location", taken.Location, "stores", len(taken.Stores), "bytes", taken.Bytes, "removed", taken.Removed)
	}
	for _, warning := range taken.Warnings {
		s.config.Logger.Warn(warning, "backup", taken.ID)
	}
	return taken, err
}
