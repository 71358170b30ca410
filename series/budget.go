package series

import (
	"fmt"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// advice suggests a step whose answer would be within the budget.
func (q query) advice(e shard.Estimate, choice stepChoice) string {
	s := q.settings()
	if e.Series > s.PointBudget {
		return "select fewer series"
	}
	// A step in hours is served wherever a finer one is, whatever the zone.
	choice.buckets, choice.fixed = s.PointBudget/e.Series, e.Summaries > 0 && choice.zone != time.UTC
	if step := choice.stepFor(e.Span, s.Rollups); step != "" {
		return fmt.Sprintf("a step of %s would fit", step)
	}
	return "one bucket for each series would fit"
}

func (q query) admitPoints(e shard.Estimate) error {
	if budget := q.settings().PointBudget; e.Points > int64(budget) {
		return fault.Newf(fault.ErrTooLarge, "the answer would have about %d points and the budget is %d; ask for buckets (%s), or page through it with a limit",
			e.Points, budget, q.advice(e, stepChoice{zone: time.UTC}))
	}
	return nil
}

// admitBuckets limits the size of the answer. What is read has no limit, because it is streamed.
func (q query) admitBuckets(p bucketPlan, e shard.Estimate) error {
	if e.Series == 0 {
		return nil
	}
	if len(p.by) > 0 {
		e.Series = min(e.Series, len(p.groups(q.ids)))
	}
	buckets := min(float64(e.Points+e.Summaries), float64(p.grid.Count(e.Span))*float64(e.Series))
	if budget := q.settings().PointBudget; buckets > float64(budget) {
		return fault.Newf(fault.ErrTooLarge, "the answer would have about %.0f buckets and the budget is %d; %s", buckets, budget, q.advice(e, p.choice))
	}
	return nil
}

func tooManyBuckets(limit int, what string) error {
	return fault.Newf(fault.ErrTooLarge, "the answer has more than %d %s; use a longer step, a shorter range or fewer series", limit, what)
}
