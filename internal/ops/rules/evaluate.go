package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/series"
)

const (
	// resolvedTerm is how long Alertmanager is told again that an alert has ended, as in Prometheus.
	resolvedTerm = 15 * time.Minute
	// maxOutbox bounds the events that wait for a webhook that is down.
	maxOutbox = 100_000
)

// evaluation is one pass over a group's rules.
type evaluation struct {
	*Manager
	state
	store *series.Store
	// at is the time by which alerts age, and queried that of the queries and the points written.
	at, queried time.Time
	// usualGap is the time between evaluations if none is missed.
	usualGap time.Duration
	// live has the series that this evaluation has written.
	live map[string]bool
}

// evaluate returns the state that follows last. A rule that fails says so in it, and keeps its alerts.
func (m *Manager) evaluate(ctx context.Context, definition *Group, last state, at time.Time) state {
	began, g := time.Now(), *definition
	// Whoever reaches the store can read its rules' errors, so those must name no other store.
	ctx = reach.Limit(ctx, reach.Reach{string(reach.Series) + "/" + g.Store})
	g.Rules, g.Server, g.EvaluatedAt = slices.Clone(g.Rules), m.config.Watcher.Server, at
	e := &evaluation{
		Manager: m, state: state{&g, last.carry}, store: m.config.Series().Store(g.Store),
		at: at, queried: at.Add(-g.QueryOffset), usualGap: max(g.Interval, last.group.Interval), live: map[string]bool{},
	}
	if e.carry.Written == nil {
		e.carry.Written = map[string][]string{}
	}
	if g.Version == last.group.Version && last.group.Modified.After(g.Modified) {
		g.Modified = last.group.Modified // A version is as new as its newest copy.
	}
	former := map[string]Rule{}
	for _, r := range last.group.Rules {
		former[r.Key] = r
	}
	for i := range g.Rules {
		e.evaluateRule(ctx, &g.Rules[i], former[g.Rules[i].Key])
		delete(former, g.Rules[i].Key)
	}
	for _, r := range former {
		for _, a := range r.Alerts {
			e.resolve(a, "its rule has been removed; before that, ")
		}
	}
	e.endSeriesOfRemovedRules(ctx)
	g.Resolved = recentEnds(slices.Concat(last.group.Resolved, g.Resolved), at)
	if over := len(e.carry.Outbox) - maxOutbox; over > 0 {
		m.config.Logger.Error("the webhook is too far behind, and will not hear of the oldest alerts", "store", g.Store, "group", g.Name, "events", over)
		e.carry.Outbox = e.carry.Outbox[over:]
	}
	g.Took = time.Since(began)
	m.metrics.count(&g, last.group)
	return e.state
}

func (e *evaluation) evaluateRule(ctx context.Context, r *Rule, last Rule) {
	began := time.Now()
	r.Alerts, r.AnsweredAt, r.HoldUntil = last.Alerts, last.AnsweredAt, last.HoldUntil
	err := e.run(ctx, r)
	r.Took = time.Since(began)
	if err == nil || ctx.Err() != nil {
		return
	}
	r.Error = shorten(err.Error(), 2000)
	if last.Error == "" {
		e.config.Logger.Warn("a rule fails", "store", e.group.Store, "group", e.group.Name, "rule", r.Name, "error", err)
	}
}

func (e *evaluation) run(ctx context.Context, r *Rule) error {
	if err := e.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.slots.Release(1)
	ctx, account := e.config.Memory.Open(ctx)
	defer account.Close()
	answer, err := e.query(ctx, r.Query, e.queried)
	if err != nil {
		return err
	}
	// Each series is held as labels, as an alert or an ID, and in the encoded state.
	const copies, overhead = 4, 256
	var size int64
	for _, s := range answer {
		size += overhead + copies*int64(s.Metric.ByteSize())
	}
	if err := budget.Of(ctx).Meter().Await(ctx, size); err != nil {
		return err
	}
	if r.Alerting {
		answer, err = e.alert(ctx, r, answer)
	} else {
		answer, err = e.record(r, answer)
	}
	if err != nil {
		return err
	}
	err = e.write(ctx, r.Key, answer)
	if r.Alerting && errors.Is(err, fault.ErrTryAgain) {
		e.holdAlerts(r)
	}
	return err
}

// query tries again until its timeout, since requests may hold the memory that it needs for a moment.
func (e *evaluation) query(ctx context.Context, text string, at time.Time) (promql.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	backoff := wait.NewBackoff(min(e.config.Timeout, e.group.Interval)/2, 10*time.Millisecond, time.Second)
	for {
		attempt, account := e.config.Memory.Open(ctx)
		value, err := e.config.Query(attempt, e.store, text, at)
		account.Close()
		if errors.Is(err, fault.ErrTryAgain) && backoff.Pause(ctx) {
			continue
		}
		// A query that has spent its time waiting for memory says so.
		refused := errors.Is(err, fault.ErrTryAgain) && !errors.Is(err, context.DeadlineExceeded)
		if err != nil && ctx.Err() != nil && !refused {
			return nil, fault.TryAgainf("the query timed out after %v; select fewer series, or raise --query-timeout", e.config.Timeout)
		} else if err != nil {
			return nil, err
		}
		switch v := value.(type) {
		case promql.Vector:
			return v, nil
		case promql.Scalar:
			return promql.Vector{{F: v.V}}, nil
		}
		return nil, errors.New("rule result is not a vector or scalar")
	}
}

func (e *evaluation) checkLimit(count int, noun string) error {
	if limit := e.group.Limit; limit > 0 && count > limit {
		return fmt.Errorf("exceeded limit of %d with %d %s", limit, count, noun)
	}
	return nil
}

func (e *evaluation) fire(a *Alert) {
	a.FiredAt = e.at
	e.carry.Outbox = append(e.carry.Outbox, watch.Event{Alert: forWatcher(e.group, *a), State: watch.Started, At: e.at})
}

// resolve ends an alert, of which nobody has heard unless it was firing.
func (e *evaluation) resolve(a Alert, why string) {
	if !a.Firing() {
		return
	}
	event := watch.Event{Alert: forWatcher(e.group, a), State: watch.Ended, At: e.at}
	event.Summary = why + event.Summary
	e.carry.Outbox = append(e.carry.Outbox, event)
	a.ResolvedAt = e.at
	e.group.Resolved = append(e.group.Resolved, a)
}

// recentEnds returns the last end of each alert, unless that was long ago. The ends are oldest first.
func recentEnds(ends []Alert, now time.Time) (recent []Alert) {
	seen := map[uint64]bool{}
	for _, a := range slices.Backward(ends) {
		if hash := a.Labels.Hash(); !seen[hash] && now.Sub(a.ResolvedAt) <= resolvedTerm {
			seen[hash], recent = true, append(recent, a)
		}
	}
	slices.Reverse(recent)
	return recent
}
