package series

import (
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// A query may read this many points or summaries for each of its point budget.
const readsPerBudgetPoint = 100

// roundSteps are those that read well on an axis.
var roundSteps = func() (steps []time.Duration) {
	for text := range strings.FieldsSeq("1ms 2ms 5ms 10ms 20ms 50ms 100ms 200ms 500ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 7d 14d 30d 90d 365d") {
		step, _ := timetext.ParseDuration(text)
		steps = append(steps, step)
	}
	return steps
}()

// stepFor returns the shortest round step that cuts span into at most the given
// buckets, and that the coarsest tier within it serves. It is a multiple of least.
func (s *Settings) stepFor(span point.Span, buckets int, least time.Duration) Step {
	fits := func(step time.Duration) bool {
		widened := span.Align(step.Microseconds())
		return (widened.To-widened.From+1)/step.Microseconds() <= int64(buckets)
	}
	for _, step := range roundSteps {
		unit := max(least, time.Millisecond)
		for _, tier := range s.Rollups {
			if tier.Step <= step {
				unit = max(unit, tier.Step)
			}
		}
		step = (step + unit - 1).Truncate(unit)
		if fits(step) {
			return Step(timetext.FormatDuration(step))
		}
	}
	const yearMicros = 365 * 24 * 60 * 60 * 1e6
	if years := (span.To-span.From)/yearMicros/int64(max(buckets-1, 1)) + 1; buckets > 1 && years < 10_000 {
		return Step(fmt.Sprintf("%dy", years))
	}
	return "" // One bucket.
}

// advice suggests a step whose answer would be within the budget.
func (q query) advice(e shard.Estimate, least time.Duration) string {
	s := q.settings()
	if e.Series > s.PointBudget {
		return "select fewer series"
	}
	if step := s.stepFor(e.Span, s.PointBudget/e.Series, least); step != "" {
		return fmt.Sprintf("a step of %s would fit", step)
	}
	return "one bucket for each series would fit"
}

func (q query) admitPoints(e shard.Estimate) error {
	if budget := q.settings().PointBudget; e.Points > int64(budget) {
		return fault.Newf(fault.ErrTooLarge, "the answer would have about %d points and the budget is %d; ask for buckets (%s), or page through it with a limit",
			e.Points, budget, q.advice(e, 0))
	}
	return nil
}

func (a *aggregator) admit(e shard.Estimate) error {
	s, read := a.settings(), e.Points+e.Summaries
	if read > readsPerBudgetPoint*int64(s.PointBudget) {
		cure := "shorten the range, select fewer series, or give the store rollups"
		if n := len(s.Rollups); n > 0 && !a.funcs.NeedPoints() && e.Points > e.Summaries {
			cure = a.advice(e, s.Rollups[n-1].Step) + ", from the rollups"
		}
		return fault.Newf(fault.ErrTooLarge, "the query would read about %d points and may read %d; %s", read, readsPerBudgetPoint*s.PointBudget, cure)
	}
	if e.Series == 0 {
		return nil
	}
	if len(a.by) > 0 {
		groups := map[labels.ID]bool{}
		for _, id := range a.ids {
			groups[id.Keep(a.by)] = true
		}
		e.Series = min(e.Series, len(groups))
	}
	first, widened := a.grid.Bucket(e.Span.From), a.grid.Widen(e.Span)
	each := (widened.To - widened.From + 1) / (first.To - first.From + 1)
	if buckets := min(float64(read), float64(each)*float64(e.Series)); buckets > float64(s.PointBudget) {
		return fault.Newf(fault.ErrTooLarge, "the answer would have about %.0f buckets and the budget is %d; %s", buckets, s.PointBudget, a.advice(e, 0))
	}
	return nil
}
