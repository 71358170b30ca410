// Package promread answers PromQL from a series store, on Prometheus's engine.
//
// A selector's points go to the engine as they are, unless they are many or have
// expired. Then the selector and the function around it are worked out here, from
// points and rollups as they stream past, and the engine is given one finished
// value for each step.
package promread

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// subqueryStep is that of a subquery that names none, as in Prometheus.
	subqueryStep = time.Minute
	// The engine allocates for all of a subquery's steps before it counts samples.
	maxSubquerySteps = 1_000_000
)

// NewEngine returns an engine with the settings of an unconfigured Prometheus,
// but for its limits.
func NewEngine(maxSamples int, timeout time.Duration) *promql.Engine {
	return promql.NewEngine(promql.EngineOpts{
		MaxSamples: maxSamples, Timeout: timeout, EnableAtModifier: true, EnableNegativeOffset: true,
		NoStepSubqueryIntervalFn: func(int64) int64 { return subqueryStep.Milliseconds() },
	})
}

// Exec runs a query that was made on a [Queryable]. Run any other way, a query
// reads only points, and fails where those will not do.
func Exec(ctx context.Context, query promql.Query) *promql.Result {
	run := &execution{sites: map[*labels.Matcher]*site{}, memory: budget.Of(ctx).Meter()}
	if statement, ok := query.Statement().(*parser.EvalStmt); ok {
		if err := run.survey(statement); err != nil {
			return &promql.Result{Err: err}
		}
	}
	result := query.Exec(context.WithValue(ctx, executionKey{}, run))
	if run.err != nil {
		return &promql.Result{Err: run.err}
	}
	result.Warnings.Merge(run.notes)
	return result
}

// execution is what one query's selectors share. The engine selects for one at a time.
type execution struct {
	// sites is keyed by a selector's first matcher, which the engine hands to Select.
	sites map[*labels.Matcher]*site
	// held counts the samples that selectors hold, and computed those that the engine may make of them.
	held, computed int64
	memory         *budget.Meter
	notes          annotations.Annotations
	err            error
}

// sampleBytes includes a slice's room to grow.
const sampleBytes = 20

// hold charges for the query's samples, and for more that a selector is gathering.
func (run *execution) hold(more int64) error {
	return run.memory.Reach(sampleBytes * (run.held + run.computed + more))
}

// await is hold for the samples that a selector expects, before it has read any.
func (run *execution) await(ctx context.Context, more int64) error {
	return run.memory.Await(ctx, sampleBytes*(run.held+run.computed+more))
}

type executionKey struct{}

func (run *execution) survey(statement *parser.EvalStmt) (err error) {
	parser.Inspect(statement.Expr, func(node parser.Node, path []parser.Node) error {
		switch n := node.(type) {
		case *parser.SubqueryExpr:
			err = run.admitSubquery(statement, n, path)
		case *parser.VectorSelector:
			if len(n.LabelMatchers) > 0 {
				run.sites[n.LabelMatchers[0]] = newSite(statement, n, path)
			}
		}
		return err
	})
	return err
}

func (run *execution) admitSubquery(statement *parser.EvalStmt, subquery *parser.SubqueryExpr, path []parser.Node) error {
	seconds := subquery.Range.Seconds() + float64(statement.End.Unix()-statement.Start.Unix())
	for _, node := range path {
		if outer, ok := node.(*parser.SubqueryExpr); ok {
			seconds += outer.Range.Seconds()
		}
	}
	steps := seconds / cmp.Or(subquery.Step, subqueryStep).Seconds()
	if steps > maxSubquerySteps {
		return fault.Newf(fault.ErrTooLarge, "a subquery would take %.0f steps and the limit is %d; give it a longer step", steps, maxSubquerySteps)
	}
	run.computed += int64(steps)
	return run.hold(0)
}
