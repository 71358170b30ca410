package demo

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/ops/watch"
)

// Backdate gives the watcher the readings that it would have taken of the demo's
// stores in the last hour, had their points come at their own times.
func (d *Series) Backdate(ctx context.Context, w *watch.Watcher) error {
	w.Round(ctx) // It creates the history, and gives the time to count back from.
	for _, s := range []*source{d.sensors, d.web} {
		info, err := s.store.Info(ctx)
		if err != nil {
			return err
		}
		age := s.due.Sub(s.began)
		err = w.Backdate(ctx, s.name, min(age, time.Hour), func(ago time.Duration) (pointsPerSecond, bytes float64) {
			return float64(s.width) / s.every.Seconds(), float64(info.BudgetBytes * int64((age-ago)/time.Second) / int64(age/time.Second))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
