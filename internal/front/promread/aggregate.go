package promread

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

func (p *planner) aggregation(expr *parser.AggregateExpr, g grid) node {
	by := newGrouping(expr.Grouping, expr.Without)
	switch expr.Op {
	case parser.TOPK, parser.BOTTOMK:
		return p.topK(expr, g, by)
	case parser.QUANTILE:
		return p.quantileAcross(expr, g, by)
	case parser.COUNT_VALUES:
		label := unwrap(expr.Param).(*parser.StringLiteral).Val
		if isBadName(label) {
			return p.general(expr, g)
		}
		if !by.without {
			by = newGrouping(append(by.names, label), false)
		}
		return p.reduce(expr, g, by, reductions[parser.COUNT], labelledByValue(p.plan(expr.Expr, g), label))
	}
	r, ok := reductions[expr.Op]
	if !ok {
		return p.general(expr, g)
	}
	return p.reduce(expr, g, by, r, p.plan(expr.Expr, g))
}

// labelledByValue gives a row for each run of a series' equal values, with the value as a label.
// So its rows' labels may repeat.
func labelledByValue(input node, label string) node {
	return interruptible(func(ctx context.Context, emit sink) error {
		return input(ctx, func(worker int, r row) (err error) {
			b := labels.NewBuilder(r.labels)
			for run := range runsOf(r.values, func(a, b *float64) bool { return math.Float64bits(*a) == math.Float64bits(*b) }) {
				if !isAbsent(run[0]) {
					err = emit(worker, row{labels: b.Set(label, strconv.FormatFloat(run[0], 'f', -1, 64)).Labels(), from: r.from, values: run})
				}
				if err != nil {
					break
				}
				r.from += len(run)
			}
			return err
		})
	})
}

func (p *planner) reduce(expr *parser.AggregateExpr, g grid, by grouping, r reduction, input node) node {
	return orElse(func(ctx context.Context, emit sink, giveUp error) error {
		h := p.newHolding()
		defer h.release()
		found, err := gather(ctx, h, g, input, by, r.accumulator(giveUp))
		if err != nil {
			return err
		}
		groups, buffers := slices.Collect(maps.Values(found)), make([][]float64, p.workers)
		return parallel(ctx, p.workersFor(len(groups)*g.count), len(groups), func(worker, i int) error {
			group := *groups[i]
			values, err := h.values(&buffers[worker], len(group.cells))
			if err != nil {
				return err
			}
			for i, t := range group.cells {
				values[i] = absent
				if t.count > 0 {
					values[i] = r.value(t)
				}
			}
			// Its memory passes to whoever takes the row.
			groups[i].cells = nil
			return cmp.Or(h.add(-group.samples), emit.trimmed(worker, row{labels: group.labels, from: group.from, values: values}))
		})
	}, p.general(expr, g))
}
