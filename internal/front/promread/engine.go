package promread

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// The engine looks at its context only between steps, so a step may not have more series than this.
const maxEngineSeries = 250_000

// general plans an operation for Prometheus's engine. Its operands are planned as usual,
// and the engine reads their rows as if they were stored series.
func (p *planner) general(expr parser.Expr, g grid) node {
	operands := map[*labels.Matcher]node{}
	var order []*labels.Matcher
	standIn := func(operand parser.Expr) parser.Expr {
		switch n := unwrap(operand).(type) {
		case nil, *parser.NumberLiteral, *parser.StringLiteral:
			return n
		}
		name := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, "operand")
		operands[name], order = p.plan(operand, g), append(order, name)
		selector := &parser.VectorSelector{LabelMatchers: []*labels.Matcher{name}, PosRange: operand.PositionRange()}
		if operand.Type() == parser.ValueTypeScalar {
			return &parser.Call{Func: parser.Functions["scalar"], Args: parser.Expressions{selector}, PosRange: selector.PosRange}
		}
		return selector
	}
	expr = withOperands(expr, standIn)
	return p.engineNode(g, func(ctx context.Context, h *holding) (parser.Value, error) {
		inputs := map[*labels.Matcher]table{}
		for _, name := range order {
			t, err := p.collect(ctx, h, g, operands[name])
			if err != nil {
				return nil, err
			}
			slices.SortStableFunc(t, byRank)
			inputs[name] = t
		}
		// With this lookback a step sees only its own values.
		return p.runEngine(ctx, h, expr, g, time.Millisecond, inputs)
	})
}

// withOperands returns a copy of an operation, with its operands replaced.
func withOperands(expr parser.Expr, replace func(parser.Expr) parser.Expr) parser.Expr {
	switch n := expr.(type) {
	case *parser.AggregateExpr:
		n = new(*n)
		n.Param, n.Expr, n.Grouping = replace(n.Param), replace(n.Expr), slices.Clone(n.Grouping)
		return n
	case *parser.BinaryExpr:
		n = new(*n)
		n.LHS, n.RHS = replace(n.LHS), replace(n.RHS)
		return n
	case *parser.Call:
		n = new(*n)
		n.Args = slices.Clone(n.Args)
		for i, arg := range n.Args {
			n.Args[i] = replace(arg)
		}
		return n
	}
	return expr
}

// wholly plans an expression for the engine, which reads the points of its selectors.
func (p *planner) wholly(expr parser.Expr, g grid) node {
	p.selects = true
	return p.engineNode(g, func(ctx context.Context, h *holding) (parser.Value, error) {
		return p.runEngine(ctx, h, expr, g, p.lookback, nil)
	})
}

func (e *evaluation) engineNode(g grid, run func(context.Context, *holding) (parser.Value, error)) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		value, err := run(ctx, h)
		if err != nil {
			return err
		}
		var t table
		switch v := value.(type) {
		case promql.Scalar:
			t = table{{Series: promql.Series{Floats: []promql.FPoint{{T: v.T, F: v.V}}}}}
		case promql.Vector:
			for i, s := range v {
				t = append(t, tableRow{promql.Series{Metric: s.Metric, Floats: []promql.FPoint{{T: s.T, F: s.F}}}, i})
			}
		case promql.Matrix:
			for _, s := range v {
				t = append(t, tableRow{Series: s})
			}
		}
		h.release() // The operands have gone.
		for _, r := range t {
			if err := h.add(len(r.Floats) + samplesOfLabels(r.Metric)); err != nil {
				return err
			}
		}
		return e.stream(g, t)(ctx, emit)
	}
}

// runEngine evaluates an expression whose selectors read inputs, by their first matcher, or else the store.
func (e *evaluation) runEngine(ctx context.Context, h *holding, expr parser.Expr, g grid, lookback time.Duration, inputs map[*labels.Matcher]table) (parser.Value, error) {
	const lastMilli = math.MaxInt64 / 1_000_000 // The engine counts in nanoseconds.
	if g.start < -lastMilli || g.time(g.count-1) > lastMilli {
		return nil, fault.Invalidf("this query can be evaluated only between the years 1678 and 2262")
	}
	engine := promql.NewEngine(promql.EngineOpts{
		MaxSamples: int(e.maxSamples), Timeout: math.MaxInt64, LookbackDelta: lookback, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return defaultSubqueryStep.Milliseconds() },
	})
	source := &engineSource{evaluation: e, holding: h, inputs: inputs, grid: g, expr: expr}
	var query promql.Query
	var err error
	// The engine takes only text, so it is given some to parse, and then the tree.
	if g.count == 1 {
		query, err = engine.NewInstantQuery(ctx, source, nil, "0", time.UnixMilli(g.start))
	} else {
		query, err = engine.NewRangeQuery(ctx, source, nil, "0", time.UnixMilli(g.start), time.UnixMilli(g.time(g.count-1)), time.Duration(g.step)*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the engine: %w", err)
	}
	query.Statement().(*parser.EvalStmt).Expr = expr
	result := query.Exec(ctx)
	e.note(result.Warnings.AsErrors()...)
	if source.err != nil {
		return nil, source.err
	}
	if errors.As(result.Err, new(promql.ErrTooManySamples)) {
		return nil, e.tooManySamples()
	}
	return result.Value, result.Err
}
