package feeds

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wait"
)

const (
	// lookEvery is how soon a server learns of another process's subscription.
	lookEvery = 15 * time.Second
	// maxFetches lets a slow feed delay no other, and bounds the imports that are in memory.
	maxFetches = 4
)

var errNotDue = errors.New("the subscription is not due")

// Run fetches the subscriptions as they come due, until ctx ends. Every server runs it.
func (s *Service) Run(ctx context.Context) {
	var fetches errgroup.Group
	fetches.SetLimit(maxFetches)
	for ctx.Err() == nil {
		wait.For(ctx, s.startDue(ctx, &fetches))
	}
	_ = fetches.Wait() // Each has logged its own error.
}

// startDue starts what is due, as far as there is room, and returns how soon to look again.
// The watcher reports a list that cannot be read.
func (s *Service) startDue(ctx context.Context, fetches *errgroup.Group) (pause time.Duration) {
	type pending struct {
		list, source string
		left         time.Duration
	}
	var queue []pending
	for _, list := range s.lists(ctx) {
		all, _ := records(ctx, s.store, list)
		for _, r := range all {
			queue = append(queue, pending{list, r.Terms.Source, r.dueIn(s.store.Now())})
		}
	}
	// The longest overdue goes first, or slow feeds could keep another from ever having a turn.
	slices.SortFunc(queue, func(a, b pending) int { return cmp.Compare(a.left, b.left) })
	pause = lookEvery
	for _, p := range queue {
		if p.left > 0 {
			pause = min(pause, p.left)
		} else if !fetches.TryGo(func() error { s.fetchIfDue(ctx, p.list, p.source); return nil }) {
			return time.Second
		}
	}
	return pause
}

// lists returns the names that Redis or SQL can give.
func (s *Service) lists(ctx context.Context) []string {
	names, _ := s.Lists.Lists(ctx)
	if names == nil {
		names, _ = s.Lists.ListsInSQL(ctx)
	}
	return names
}

// dueIn does not wait for a time that no fetch would set, as one from a clock that ran ahead.
func (r record) dueIn(now time.Time) time.Duration {
	left := r.Standing.Due.Sub(now)
	if left > max(r.plan.every, time.Hour)+leaseTerm {
		return 0
	}
	return left
}

func (s *Service) fetchIfDue(ctx context.Context, list, source string) {
	f, err := s.claim(ctx, list, source, func(r *record) error {
		if r.Format == 0 || r.dueIn(s.store.Now()) > 0 {
			return errNotDue
		}
		return nil
	})
	var fetched Fetched
	if err == nil {
		fetched, err = s.runWithinBudget(ctx, f)
	}
	switch r := fetched.Report; {
	case errors.Is(err, errNotDue), errors.Is(err, errSuperseded), errors.Is(err, fault.ErrNotFound), ctx.Err() != nil:
	case err != nil:
		s.Logger.Warn("a subscription's fetch failed", "list", list, "source", source, "error", err)
	case r.Added+r.Removed > 0:
		s.Logger.Info("a subscription was fetched", "list", list, "source", source, "added", r.Added, "removed", r.Removed)
	}
}

func (s *Service) runWithinBudget(ctx context.Context, f *fetch) (Fetched, error) {
	if s.Memory == nil {
		return f.run(ctx)
	}
	ctx, account := s.Memory.Open(ctx)
	defer account.Close()
	return f.run(ctx)
}
