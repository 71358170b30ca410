package backup

import (
	"context"
	"time"
)

// unrecordedFailure is that of a backup whose outcome Redis would not take.
type unrecordedFailure struct {
	err error
	// after is when the last backup ended whose outcome Redis had.
	after time.Time
}

// record notes a backup's outcome in Redis or, failing that, in this process.
func (s *Service) record(ctx context.Context, failure error) error {
	ctx, cancel := toCleanUp(ctx)
	defer cancel()
	err := RecordOutcome(ctx, s.config.Redis, s.config.Prefix, failure)
	if err == nil || failure == nil {
		s.unrecorded.Store(nil)
		return err
	}
	last, _ := LastOutcome(ctx, s.config.Redis, s.config.Prefix) // A Redis that is down has its own alert.
	s.unrecorded.Store(&unrecordedFailure{failure, last.Ended})
	return err
}

// UnrecordedFailure returns why this process's last backup failed, if Redis could not be
// told of that and has heard of no backup since.
func (s *Service) UnrecordedFailure(ctx context.Context) error {
	failure := s.unrecorded.Load()
	if failure == nil {
		return nil
	}
	if last, err := LastOutcome(ctx, s.config.Redis, s.config.Prefix); err == nil && !last.Ended.Equal(failure.after) {
		s.unrecorded.CompareAndSwap(failure, nil)
		return nil
	}
	return failure.err
}
