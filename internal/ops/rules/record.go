package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/series"
)

// writeBatch keeps each write a short call for Redis.
const writeBatch = 5000

// record turns a recording rule's answer into the samples to write.
func (e *evaluation) record(r *Rule, answer promql.Vector) (promql.Vector, error) {
	for i := range answer {
		b := labels.NewBuilder(answer[i].Metric).Set(model.MetricNameLabel, r.Name)
		r.Labels.Range(func(l labels.Label) { b.Set(l.Name, l.Value) })
		answer[i].Metric = b.Labels()
	}
	if answer.ContainsSameLabelset() {
		return nil, errors.New("vector contains metrics with the same labelset after applying rule labels")
	}
	return answer, e.checkLimit(len(answer), "series")
}

// write stores a rule's samples, and a stale marker in each series that it wrote last time and
// no longer has. A series that the store refuses does not keep the others out.
func (e *evaluation) write(ctx context.Context, key string, vector promql.Vector) error {
	var failure error
	at, samples, written := series.At(e.queried), make([]series.Sample, 0, len(vector)), make([]string, 0, len(vector))
	for _, s := range vector {
		others := s.Metric.Map()
		delete(others, model.MetricNameLabel)
		id, err := series.NewID(s.Metric.Get(model.MetricNameLabel), others)
		if err != nil {
			failure = err
			continue
		}
		name := id.String()
		samples, written = append(samples, series.Sample{Series: id, Time: at, Value: s.F}), append(written, name)
		e.live[name] = true
	}
	var vanished []string
	for _, name := range e.carry.Written[key] {
		if e.live[name] {
			continue
		}
		if id, err := series.ParseID(name); err == nil {
			samples = append(samples, series.Sample{Series: id, Time: at, Value: math.Float64frombits(value.StaleNaN)})
			vanished = append(vanished, name)
		}
	}
	for batch := range slices.Chunk(samples, writeBatch) {
		err := e.store.Write(ctx, batch)
		failure = cmp.Or(err, failure)
		if errors.Is(err, fault.ErrTryAgain) {
			written = append(written, vanished...) // The next evaluation marks them.
			break
		}
	}
	e.carry.Written[key] = written
	if len(written) == 0 {
		delete(e.carry.Written, key)
	}
	if failure != nil {
		return fmt.Errorf("writing its series: %w", failure)
	}
	return nil
}

func (e *evaluation) endSeriesOfRemovedRules(ctx context.Context) {
	for key := range e.carry.Written {
		if slices.ContainsFunc(e.group.Rules, func(r Rule) bool { return r.Key == key }) {
			continue
		}
		if e.recordedElsewhere(key) {
			delete(e.carry.Written, key)
			continue
		}
		if err := e.write(ctx, key, nil); err != nil {
			e.config.Logger.Warn("the series of a removed rule cannot be marked stale", "store", e.group.Store, "group", e.group.Name, "error", err)
		}
	}
}

// recordedElsewhere reports whether a recording rule has moved to another group. A stale
// marker would then hide that group's points, and so end the alerts that read them.
func (e *evaluation) recordedElsewhere(key string) bool {
	for _, groups := range []map[groupID]*Group{e.config.Files.inForce(), e.snapshot()} {
		for _, g := range groups {
			if g.Store == e.group.Store && g.Name != e.group.Name && slices.ContainsFunc(g.Rules, func(r Rule) bool { return r.Key == key && !r.Alerting }) {
				return true
			}
		}
	}
	return false
}
