package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Status is a shard's state at one instant.
type Status struct {
	// Entries is how many await the fold, and Backlog their weight.
	Entries, Backlog int
	// Age is how long the oldest of them has waited, at most.
	Age time.Duration

	// Overdue is how much longer that is than a fold of so many series should wait.
	Overdue time.Duration
	// Bytes estimates the memory of the settled points.
	Bytes int64
	// Written counts the points that the shard has ever taken.
	Written int64

	queues                 queues
	entry, folded, trimmed uint64
	swept                  int64
	moves                  string
	pages, generation      int
	keyed                  uint32
	sinceRotation          time.Duration
}

// Points returns how many points await the fold. A deleted series counts as one.
func (st Status) Points() int { return st.Backlog - st.Entries*entryWeight }

// Statuses returns each shard's status. It also checks that Redis still has this
// process's last writes.
func (set *Set) Statuses(ctx context.Context) ([]Status, error) {
	statuses, errs := set.statuses(ctx, set.shards)
	return statuses, cmp.Or(errs...)
}

func (s *Shard) status(ctx context.Context) (Status, error) {
	statuses, errs := s.set.statuses(ctx, []*Shard{s})
	return statuses[0], errs[0]
}

func (set *Set) statuses(ctx context.Context, shards []*Shard) ([]Status, []error) {
	calls, audits := make([]*redisx.Call, len(shards)), make([][]redisx.Sequence, len(shards))
	for i, s := range shards {
		calls[i] = s.call(statusScript, []string{s.keys.sequences(0), s.keys.sequences(1)})
		audits[i] = append(s.sequences.ToAudit(s.Tuning.RepeatWindow), s.transactions.ToAudit(s.Tuning.RepeatWindow)...)
		for _, l := range audits[i] {
			calls[i].Args = append(calls[i].Args, l.ID)
		}
	}
	_ = set.Client.Run(ctx, calls...) // Each call keeps its error.
	statuses, errs := make([]Status, len(shards)), make([]error, len(shards))
	for i, s := range shards {
		var r reply
		r, errs[i] = replyOf(calls[i])
		if errs[i] != nil {
			continue
		}
		st := Status{entry: r.uint64(), folded: r.uint64(), Backlog: r.int(), pages: r.int(), generation: r.int()}
		st.trimmed, st.Bytes, st.swept = r.uint64(), r.int64(), r.int64()
		st.Age, st.sinceRotation = time.Duration(r.int())*time.Millisecond, time.Duration(r.int())*time.Millisecond
		st.Written = r.int64() - int64(st.entry)*entryWeight
		st.queues, st.keyed, st.moves = r.queues(), r.keyed(), r.text()
		s.noteRoom(st.queues)
		st.Entries = int(st.entry - st.folded)
		if st.Entries == 0 {
			st.Age = 0
		}
		st.Overdue = max(st.Age-s.longestWait(st.pages), 0)
		statuses[i] = st
		for _, l := range audits[i] {
			stored := r.uint64()
			for _, pool := range []*redisx.SequencePool{&s.sequences, &s.transactions} {
				if loss, lost := pool.Audit(l, stored); lost {
					s.announce(loss)
				}
			}
		}
	}
	return statuses, errs
}

// FoldIfDue does what is due on each shard: a fold, trimming the log and forgetting
// old receipts. One goroutine may call it at a time.
func (set *Set) FoldIfDue(ctx context.Context) error {
	return set.eachStatus(ctx, func(s *Shard, st Status) error { return s.foldIfDue(ctx, st) })
}

// SweepIfDue is FoldIfDue for sweeps, which take too long to share its goroutine.
func (set *Set) SweepIfDue(ctx context.Context) error {
	return set.eachStatus(ctx, func(s *Shard, st Status) error {
		// Writers wait for room, so the failure of an ordinary sweep does not put this off.
		if s.Rules().AgeOut && st.Bytes >= s.budget(ageOutAtPercent) {
			return s.attempt(&s.roomFailure, func() error { return s.makeRoom(ctx, &sweep{early: point.Always.From}) })
		}
		return s.attempt(&s.sweepFailure, func() error { return s.sweepIfDue(ctx, st) })
	})
}

// statusReading has each shard's status, or else its error.
type statusReading struct {
	statuses []Status
	errs     []error
}

// eachStatus goes on past a shard that fails.
func (set *Set) eachStatus(ctx context.Context, do func(*Shard, Status) error) error {
	read := set.forUpkeep.Get(ctx, func() (r statusReading) {
		r.statuses, r.errs = set.statuses(ctx, set.shards)
		return r
	})
	errs := slices.Clone(read.errs)
	_ = set.eachInTurn(func(s *Shard) error {
		if errs[s.index] == nil {
			errs[s.index] = do(s, read.statuses[s.index])
		}
		return nil
	})
	return cmp.Or(errs...)
}

func (s *Shard) foldIfDue(ctx context.Context, st Status) error {
	s.forgetFolded(ctx, st.folded)
	if st.sinceRotation >= s.Tuning.RepeatWindow {
		if err := s.rotate(ctx, 1-st.generation); err != nil {
			return err
		}
	}
	if st.trimmed < st.folded {
		if err := s.trim(ctx); err != nil {
			return err
		}
	}
	retry := len(st.queues) > 0 && time.Now().UnixNano() >= s.retryAt.Load()
	upgrade := s.Driver == nil && st.keyed > 0
	if !s.foldIsDue(st) && !retry && !upgrade {
		return nil
	}
	return s.attempt(&s.foldFailure, func() error { return s.foldNow(ctx) })
}

// failure is a failure that stands until the work is tried again.
type failure struct {
	err   error
	until time.Time
}

// attempt does background work, but not for a while after it has met damage or
// an object store that it cannot use, as each try would load the whole backlog.
func (s *Shard) attempt(last *failure, work func() error) error {
	if time.Now().Before(last.until) {
		return last.err
	}
	began := time.Now()
	err := work()
	if IsStuck(err) || errors.Is(err, fault.ErrDamaged) {
		const restPerWork = 4
		*last = failure{err, time.Now().Add(max(s.Tuning.FoldAfter, restPerWork*time.Since(began)))}
	}
	if anotherFolds(err) {
		return nil
	}
	return err
}

func anotherFolds(err error) bool { return errors.Is(err, errHeld) || errors.Is(err, errLost) }

func (s *Shard) rotate(ctx context.Context, older int) error {
	keys := []string{s.keys.tallies(), s.keys.sequences(older)}
	for bucket := range 256 {
		keys = append(keys, s.keys.receipts(older, byte(bucket)))
	}
	for bucket := range byte(rateBuckets) {
		keys = append(keys, s.keys.rates(older, bucket))
	}
	_, err := s.run(ctx, s.call(rotateScript, keys, older, s.Tuning.RepeatWindow.Milliseconds(), tallyDays))
	return err
}

// Fold returns once every entry written before the call is folded, by this process
// or another, or is in the queue of a series that is still stuck.
func (set *Set) Fold(ctx context.Context) error {
	return set.eachInTurn(func(s *Shard) error {
		var goal uint64
		return untilDone(ctx, func() error {
			st, err := s.status(ctx)
			goal = min(cmp.Or(goal, st.entry), st.entry)
			if err != nil || st.folded >= goal && len(st.queues) == 0 {
				return err
			}
			s.retryAt.Store(0)
			return s.foldNow(ctx)
		})
	})
}

// Flush is Fold, and then brings the rollups up to date and merges pages. After that,
// it fails if a series is stuck.
func (set *Set) Flush(ctx context.Context) error {
	err := set.Fold(ctx)
	if err == nil && len(set.Rules().Rollups) > 0 {
		err = set.eachInTurn(func(s *Shard) error {
			return s.eachBatch(ctx, func(c *compactor, series []*staged) error { return c.rollAndRetire(ctx, series) })
		})
	}
	if err == nil {
		err = set.eachInTurn(func(s *Shard) error { return s.settlePages(ctx) })
	}
	if err != nil {
		return err
	}
	return set.stuckSeriesError(ctx)
}

// eachInTurn is each for work that holds a shard's whole backlog in memory.
func (set *Set) eachInTurn(do func(*Shard) error) error {
	if len(set.shards) == 1 {
		return do(set.shards[0]) // Another goroutine would wake another thread.
	}
	var running errgroup.Group
	running.SetLimit(4)
	for _, s := range set.shards {
		running.Go(func() error { return do(s) })
	}
	return running.Wait()
}

// untilDone repeats work for as long as another process has the lease it needs.
func untilDone(ctx context.Context, work func() error) error {
	const poll = 5 * time.Millisecond
	for {
		if err := work(); !anotherFolds(err) {
			return err
		}
		if !wait.For(ctx, poll) {
			return redisx.Interrupted(ctx)
		}
	}
}
