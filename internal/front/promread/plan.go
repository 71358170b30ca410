package promread

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// planner turns a syntax tree into nodes, and changes nothing in it. It reads no data.
type planner struct {
	*evaluation
	// nodes lets an operation's quick way and the engine share their operands.
	nodes map[parser.Expr]node
	// lead is how long before a step the subqueries around the current expression begin.
	// That is unknown if one of them is pinned by an @.
	lead   int64
	pinned bool

	selects bool
	err     error
}

func (p *planner) fail(err error) node {
	p.err = cmp.Or(p.err, err)
	return noRows
}

// unwrap takes off what does not change an expression's value.
func unwrap(expr parser.Expr) parser.Expr {
	for {
		switch n := expr.(type) {
		case *parser.ParenExpr:
			expr = n.Expr
		case *parser.StepInvariantExpr:
			expr = n.Expr
		default:
			return expr
		}
	}
}

// answer plans a whole query.
func (p *planner) answer(expr parser.Expr, g grid, instant bool) func(context.Context) (parser.Value, error) {
	var root node
	switch n := unwrap(expr).(type) {
	case *parser.StringLiteral:
		return func(context.Context) (parser.Value, error) { return promql.String{T: g.start, V: n.Val}, nil }
	case *parser.MatrixSelector:
		p.selects = true
		return func(ctx context.Context) (parser.Value, error) {
			return p.runEngine(ctx, p.newHolding(), n, g, p.lookback, nil)
		}
	case *parser.SubqueryExpr:
		root, g = p.planSubquery(n, windowsOf(g, n.Range, n.OriginalOffset, n.Timestamp))
		instant = false
	default:
		root = p.plan(expr, g)
	}
	return func(ctx context.Context) (parser.Value, error) {
		h := p.newHolding()
		defer h.release() // The request's account stays charged until the answer is sent.
		t, err := p.collect(ctx, h, g, root)
		switch {
		case err != nil:
			return nil, err
		case !instant:
			return p.matrixOf(t)
		case expr.Type() == parser.ValueTypeScalar:
			return promql.Scalar{T: g.start, V: t[0].Floats[0].F}, nil
		}
		slices.SortStableFunc(t, byRank)
		vector := make(promql.Vector, len(t))
		for i, r := range t {
			vector[i] = promql.Sample{Metric: r.Metric, T: g.start, F: r.Floats[0].F}
		}
		return vector, p.admit("the answer", int64(len(t)))
	}
}

func (e *evaluation) matrixOf(t table) (promql.Matrix, error) {
	matrix := make(promql.Matrix, len(t))
	for i, r := range t {
		matrix[i] = r.Series
	}
	return matrix, e.admit("the answer", int64(matrix.TotalSamples()))
}

// admit refuses to hold more samples than the store's point budget.
func (e *evaluation) admit(subject string, samples int64) error {
	if e.reader == nil || samples <= e.reader.PointBudget {
		return nil
	}
	return fault.Newf(fault.ErrTooLarge, "%s would hold %d samples or more, and the store's point budget is %d; select fewer series, shorten the range or lengthen the step",
		subject, samples, e.reader.PointBudget)
}

// plan returns the node of a scalar or an instant vector.
func (p *planner) plan(expr parser.Expr, g grid) node {
	if p.nodes[expr] == nil {
		p.nodes[expr] = interruptible(p.planAnew(expr, g))
	}
	return p.nodes[expr]
}

// interruptible looks at the context before each row, so that no chain of nodes runs on unchecked.
func interruptible(input node) node {
	return func(ctx context.Context, emit sink) error {
		return input(ctx, func(worker int, r row) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return emit(worker, r)
		})
	}
}

func (p *planner) planAnew(expr parser.Expr, g grid) node {
	switch n := expr.(type) {
	case *parser.ParenExpr:
		return p.plan(n.Expr, g)
	case *parser.StepInvariantExpr:
		return p.repeat(g, p.plan(n.Expr, g.first()))
	case *parser.NumberLiteral:
		return p.generate(g, func(int64) float64 { return n.Val })
	case *parser.VectorSelector:
		return p.instantSelector(n, g, "")
	case *parser.UnaryExpr:
		if n.Op == parser.ADD {
			return p.plan(n.Expr, g)
		}
		return p.dropName(g, p.pointwise(p.plan(n.Expr, g), nil, func(v, _, _ float64) float64 { return -v }))
	case *parser.BinaryExpr:
		return p.binary(n, g)
	case *parser.AggregateExpr:
		return p.aggregation(n, g)
	case *parser.Call:
		return p.call(n, g)
	}
	return p.fail(fault.Invalidf("%.200s cannot be evaluated at each step", expr))
}

func (p *planner) call(call *parser.Call, g grid) node {
	name := call.Func.Name
	if at := slices.Index(call.Func.ArgTypes, parser.ValueTypeMatrix); at >= 0 {
		return p.rangeFunction(call, at, g)
	}
	if f, ok := pointwiseFunctions[name]; ok {
		return p.dropName(g, p.pointwise(p.plan(call.Args[0], g), p.arguments(g, call.Args[1:]...), f))
	}
	switch name {
	case "time":
		return p.generate(g, seconds)
	case "vector":
		return p.plan(call.Args[0], g)
	case "timestamp":
		if selector, ok := call.Args[0].(*parser.VectorSelector); ok {
			return p.instantSelector(selector, g, name)
		}
		return p.dropName(g, p.pointwise(p.plan(call.Args[0], g), []argument{argumentOf(p.generate(g, seconds))}, func(_, t, _ float64) float64 { return t }))
	case "absent":
		return p.absence(call.Args[0], g, p.plan(call.Args[0], g))
	case "label_replace":
		return p.labelReplace(call, g)
	case "label_join":
		return p.labelJoin(call, g)
	case "histogram_quantile":
		return p.histogramQuantile(call, g)
	case "sort", "sort_desc":
		return p.sort(call, g)
	case "info", "start_timestamp": // They look past their operands' values, at the selectors.
		return p.wholly(call, g)
	}
	return p.general(call, g)
}

func (p *planner) arguments(g grid, exprs ...parser.Expr) []argument {
	arguments := make([]argument, len(exprs))
	for i, expr := range exprs {
		if number, ok := unwrap(expr).(*parser.NumberLiteral); ok {
			arguments[i] = func(context.Context, *holding) (scalar, error) { return scalar{number.Val}, nil }
		} else {
			arguments[i] = argumentOf(p.plan(expr, g))
		}
	}
	return arguments
}

// maxSubquerySteps bounds a row, and so the time between two looks at the context.
const maxSubquerySteps = 1_000_000

// planSubquery returns the node and the steps of a subquery that must fill some windows.
func (p *planner) planSubquery(subquery *parser.SubqueryExpr, w windows) (node, grid) {
	step := cmp.Or(subquery.Step, defaultSubqueryStep).Milliseconds()
	if step == 0 {
		return p.fail(fault.Invalidf("a subquery's step must be at least 1ms")), grid{}
	}
	// Its steps count from the Unix epoch.
	first, end := ceilDiv(w.start(0)+1, step), ceilDiv(w.end(w.count-1)+1, step)
	if end-first > maxSubquerySteps {
		return p.fail(fault.Newf(fault.ErrTooLarge, "a subquery would take %d steps and the limit is %d; give it a longer step", end-first, maxSubquerySteps)), grid{}
	}
	g := grid{first * step, step, int(end - first)}
	if g.count <= 0 {
		return noRows, g
	}
	lead, pinned := p.lead, p.pinned
	defer func() { p.lead, p.pinned = lead, pinned }()
	p.lead, p.pinned = lead+subquery.Range.Milliseconds()+subquery.OriginalOffset.Milliseconds(), pinned || subquery.Timestamp != nil
	return p.plan(subquery.Expr, g), g
}
