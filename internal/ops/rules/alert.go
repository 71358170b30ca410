package rules

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
)

// longestHold is PromQL's lookback, within which every live series has a point.
const longestHold = 5 * time.Minute

// alert brings a rule's alerts up to date with its answer, and returns their samples of
// ALERTS and ALERTS_FOR_STATE. If it fails, the alerts stay as they were.
func (e *evaluation) alert(ctx context.Context, r *Rule, answer promql.Vector) (promql.Vector, error) {
	if err := e.checkLimit(len(answer), "alerts"); err != nil {
		return nil, err
	}
	alerts, err := e.expand(ctx, r, answer)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(alerts, compareAlerts)
	if len(slices.CompactFunc(alerts, func(a, b Alert) bool { return compareAlerts(a, b) == 0 })) < len(alerts) {
		return nil, errors.New("vector contains metrics with the same labelset after applying alert labels")
	}

	// No points could be written while Redis was down, so the want of them ends no alert
	// until senders have had time to catch up.
	missed, holdUntil := e.at.Sub(r.AnsweredAt)-e.usualGap, r.HoldUntil
	if missed > 0 && len(r.Alerts) > 0 {
		holdUntil = e.at.Add(min(missed, longestHold))
	}
	var kept, ended []Alert
	for _, was := range r.Alerts {
		if !was.Firing() && missed > outageTolerance {
			continue // Nobody knows whether its condition has held.
		}
		i, still := slices.BinarySearchFunc(alerts, was, compareAlerts)
		if still {
			alerts[i].ActiveAt, alerts[i].FiredAt = was.ActiveAt, was.FiredAt
			continue
		}
		if was.MissingSince.IsZero() {
			was.MissingSince = e.at
		}
		// The hold has an end even if evaluations go on being missed.
		held := e.at.Before(holdUntil) && e.at.Sub(was.MissingSince) < longestHold
		if was.Firing() && r.KeepFiringFor > 0 && was.KeepFiringSince.IsZero() {
			was.KeepFiringSince = e.at
		}
		if held || was.Firing() && e.at.Sub(was.KeepFiringSince) < r.KeepFiringFor {
			kept = append(kept, was)
		} else {
			ended = append(ended, was)
		}
	}
	if err := e.checkLimit(len(alerts)+len(kept), "alerts"); err != nil {
		return nil, err
	}

	for _, a := range ended {
		e.resolve(a, "")
	}
	for i, a := range alerts {
		if !a.Firing() && e.at.Sub(a.ActiveAt) >= r.For {
			e.fire(&alerts[i])
		}
	}
	alerts = append(alerts, kept...)
	r.Alerts, r.AnsweredAt, r.HoldUntil = alerts, e.at, holdUntil
	slices.SortFunc(r.Alerts, compareAlerts)
	return samplesOf(r.Alerts), nil
}

// holdAlerts is for a store that answers queries and takes no points, as at maxmemory.
// Its series then vanish from the answers, although nothing has got better.
func (e *evaluation) holdAlerts(r *Rule) {
	r.HoldUntil = e.at.Add(e.group.Interval + time.Minute)
	for i := range r.Alerts {
		r.Alerts[i].MissingSince = time.Time{}
	}
}

func samplesOf(alerts []Alert) promql.Vector {
	samples := make(promql.Vector, 0, 2*len(alerts))
	for _, a := range alerts {
		b := labels.NewBuilder(a.Labels)
		samples = append(samples, promql.Sample{Metric: b.Set(model.MetricNameLabel, "ALERTS_FOR_STATE").Labels(), F: float64(a.ActiveAt.Unix())})
		samples = append(samples, promql.Sample{Metric: b.Set(model.MetricNameLabel, "ALERTS").Set("alertstate", a.State()).Labels(), F: 1})
	}
	return samples
}
