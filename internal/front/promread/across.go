package promread

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
)

// This file has the quantiles across series, which need all of a group's values at each step.

// member is a value at one step, and which of its group's rows has it.
type member struct {
	row   int
	value float64
}

// across holds a node's rows in groups, and works out a quantile for each group and step.
// prepare is called for each group. It returns the function for its steps.
func (e *evaluation) across(g grid, input node, by grouping, parameter argument, prepare func(table) func(q float64, step int, members []member) float64) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		q, err := parameter(ctx, h)
		if err != nil {
			return err
		}
		t, err := e.collect(ctx, h, g, input)
		if err != nil {
			return err
		}
		byKey := map[string]table{}
		var key []byte
		for _, r := range t {
			key = by.key(key, r.Metric)
			byKey[string(key)] = append(byKey[string(key)], r)
		}
		groups := slices.Collect(maps.Values(byKey))
		return parallel(ctx, e.workersFor(len(t)*g.count), len(groups), func(worker, i int) error {
			rows := groups[i]
			result, of := row{labels: by.pick(rows[0].Metric)}, prepare(rows)
			members := make([]member, 0, len(rows))
			for at := nextTime(rows); at != math.MaxInt64; at = nextTime(rows) {
				if err := ctx.Err(); err != nil {
					return err
				}
				members = members[:0]
				for i := range rows {
					if samples := rows[i].Floats; len(samples) > 0 && samples[0].T == at {
						members, rows[i].Floats = append(members, member{i, samples[0].F}), samples[1:]
					}
				}
				step := g.index(at)
				result.set(step, of(q.at(step), step, members))
			}
			return emit.trimmed(worker, result)
		})
	}
}

func nextTime(rows table) int64 {
	next := int64(math.MaxInt64)
	for i := range rows {
		if samples := rows[i].Floats; len(samples) > 0 {
			next = min(next, samples[0].T)
		}
	}
	return next
}

func isQuantile(q float64) bool { return 0 <= q && q <= 1 }

// quantileArgument is an argument that warns of values which are no quantiles.
func (p *planner) quantileArgument(expr parser.Expr, g grid) argument {
	values := p.arguments(g, expr)[0]
	return func(ctx context.Context, h *holding) (scalar, error) {
		q, err := values(ctx, h)
		if i := slices.IndexFunc(q, func(q float64) bool { return !isQuantile(q) }); i >= 0 {
			p.note(annotations.NewInvalidQuantileWarning(q[i], expr.PositionRange()))
		}
		return q, err
	}
}

func (p *planner) quantileAcross(expr *parser.AggregateExpr, g grid, by grouping) node {
	return p.across(g, p.plan(expr.Expr, g), by, p.quantileArgument(expr.Param, g), func(rows table) func(float64, int, []member) float64 {
		values := make([]float64, len(rows))
		return func(q float64, _ int, members []member) float64 {
			for i, m := range members {
				values[i] = m.value
			}
			slices.Sort(values[:len(members)])
			return quantile(q, len(members), func(rank int) float64 { return values[rank] })
		}
	})
}

func (p *planner) histogramQuantile(call *parser.Call, g grid) node {
	// Histograms of different names stay apart, until the name is dropped.
	by, place := grouping{[]string{model.BucketLabel}, true}, call.Args[1].PositionRange()
	prepare := func(rows table) func(float64, int, []member) float64 {
		bounds, buckets := make([]float64, len(rows)), make(promql.Buckets, 0, len(rows))
		for i, r := range rows {
			bounds[i] = p.upperBound(r.Metric, call)
		}
		return func(q float64, step int, members []member) float64 {
			buckets = buckets[:0]
			for _, m := range members {
				if !math.IsNaN(bounds[m.row]) {
					buckets = append(buckets, promql.Bucket{UpperBound: bounds[m.row], Count: m.value})
				}
			}
			if len(buckets) == 0 {
				return absent
			}
			v, forced, _, least, most, by := promql.BucketQuantile(q, buckets)
			if forced {
				p.note(annotations.NewHistogramQuantileForcedMonotonicityInfo("", place, g.time(step), least, most, by))
			}
			return v
		}
	}
	return p.dropName(g, p.across(g, p.plan(call.Args[1], g), by, p.quantileArgument(call.Args[0], g), prepare))
}

// upperBound returns NaN, and warns, for a series that is no bucket.
func (e *evaluation) upperBound(bucket labels.Labels, call *parser.Call) float64 {
	text := bucket.Get(model.BucketLabel)
	bound, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(bound) {
		e.note(annotations.NewBadBucketLabelWarning("", text, call.Args[1].PositionRange()))
		return math.NaN()
	}
	return bound
}
