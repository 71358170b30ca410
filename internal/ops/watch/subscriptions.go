package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// lookAtSubscriptions returns the sources that are subscribed.
func (r *round) lookAtSubscriptions(ctx context.Context, list string, s *scope) (sources []string, err error) {
	all, err := feeds.Subscriptions(ctx, r.Lists, list)
	if errors.Is(err, fault.ErrConflict) {
		// A server without the list's database leaves standing what one with it has found.
		s.Found = append(s.Found, slices.DeleteFunc(slices.Clone(s.before), func(a Alert) bool { return a.Kind != Subscription })...)
		return nil, nil
	}
	for _, sub := range all {
		sources = append(sources, sub.Source)
		subject, lastGood := fmt.Sprintf("list %s, source %s", list, sub.Source), "none has succeeded"
		if !sub.Succeeded.IsZero() {
			lastGood = "the last good one was at " + timetext.Format(sub.Succeeded)
		}
		s.read(fetchedAt, float64(max(sub.Succeeded.Unix(), 0)), list, sub.Source)
		s.read(fetchFailures, float64(sub.Failures), list, sub.Source)
		if sub.Error != "" {
			s.Found.raise(Subscription, subject, "the fetch at %s failed, and %s: %s", timetext.Format(sub.Tried), lastGood, sub.Error)
		} else if sub.Overdue {
			s.Found.raise(Subscription, subject, "a fetch is due every %s, and %s; check that the servers do not die while they fetch it", sub.Every, lastGood)
		}
	}
	return sources, err
}
