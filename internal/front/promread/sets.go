package promread

import (
	"context"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"
)

// This file has the operations that ask only whether series are there.

func (p *planner) setOperation(expr *parser.BinaryExpr, g grid) node {
	by := newGrouping(expr.VectorMatching.MatchingLabels, !expr.VectorMatching.On)
	left, right := p.plan(expr.LHS, g), p.plan(expr.RHS, g)
	if expr.Op != parser.LOR {
		return p.where(g, left, by, right, expr.Op == parser.LAND)
	}
	both := func(ctx context.Context, emit sink) error {
		ranks := make([]int, p.workers)
		tee := func(ctx context.Context, also sink) error {
			return left(ctx, func(worker int, r row) error {
				ranks[worker] = max(ranks[worker], r.rank)
				if err := also(worker, r); err != nil {
					return err
				}
				return emit(worker, r)
			})
		}
		return p.where(g, right, by, tee, false)(ctx, func(worker int, r row) error {
			r.rank += 1 + slices.Max(ranks)
			return emit(worker, r)
		})
	}
	// A default, as in sum(x) or vector(0), often fills the gaps of the same series.
	if isAggregated(expr.LHS) {
		return p.joined(g, both)
	}
	return p.distinct(g, both)
}

// isAggregated reports whether all of an expression's selectors are within aggregations, so that it has few series.
func isAggregated(expr parser.Node) bool {
	switch expr.(type) {
	case *parser.AggregateExpr:
		return true
	case *parser.VectorSelector:
		return false
	}
	return !slices.ContainsFunc(parser.Children(expr), func(child parser.Node) bool { return !isAggregated(child) })
}

// anyValue notes whether a group has a value at each step.
var anyValue = accumulator[bool]{
	cellBytes: 1,
	add: func(cells []bool, r row) (int, error) {
		for i, v := range r.values {
			cells[i] = cells[i] || !isAbsent(v)
		}
		return 0, nil
	},
	merge: func(into, cells []bool, _ int) int {
		for i, has := range cells {
			into[i] = into[i] || has
		}
		return 0
	},
}

// where keeps the values of input at the steps where others has a series of the same group
// or, if present is false, where it has none. It runs others first, and changes none of its rows.
func (e *evaluation) where(g grid, input node, by grouping, others node, present bool) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		groups, err := gather(ctx, h, g, others, by, anyValue)
		if err != nil {
			return err
		}
		keys := make([][]byte, e.workers)
		return input(ctx, func(worker int, r row) error {
			keys[worker] = by.key(keys[worker], r.labels)
			var has steps[bool]
			if group := groups[string(keys[worker])]; group != nil {
				has = group.steps
			}
			for i := range r.values {
				at := r.from + i - has.from
				if (at >= 0 && at < len(has.cells) && has.cells[at]) != present {
					r.values[i] = absent
				}
			}
			return emit.trimmed(worker, r)
		})
	}
}

// absence is 1 at the steps where input has no series. It takes its labels from the
// expression, if that is a selector.
func (e *evaluation) absence(expr parser.Expr, g grid, input node) node {
	named := labels.NewBuilder(labels.EmptyLabels())
	if matrix, ok := expr.(*parser.MatrixSelector); ok {
		expr = matrix.VectorSelector
	}
	if selector, ok := expr.(*parser.VectorSelector); ok {
		seen := map[string]bool{}
		for _, m := range selector.LabelMatchers {
			if m.Type == labels.MatchEqual && !seen[m.Name] && !schema.IsMetadataLabel(m.Name) {
				named.Set(m.Name, m.Value)
				seen[m.Name] = true
			} else {
				named.Del(m.Name)
			}
		}
	}
	ones := e.where(g, e.generate(g, func(int64) float64 { return 1 }), grouping{}, input, false)
	return func(ctx context.Context, emit sink) error {
		return ones(ctx, func(worker int, r row) error {
			r.labels = named.Labels()
			return emit(worker, r)
		})
	}
}
