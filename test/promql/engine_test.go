package promql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/internal/front/promread"
)

// engine runs queries as the server does, but for letting experimental syntax through.
//
// The scripts expect an experimental feature of Prometheus's that removes names at the end of a
// query. Where that changes the result, Redoubt must instead agree with Prometheus's default.
type engine struct{ usual, delaying *promql.Engine }

func newEngine() engine {
	options := promql.EngineOpts{
		MaxSamples: 1e6, Timeout: time.Minute, EnableAtModifier: true, EnableNegativeOffset: true, Parser: syntax,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
	}
	usual := promql.NewEngine(options)
	options.EnableDelayedNameRemoval = true
	return engine{usual, promql.NewEngine(options)}
}

// query is Prometheus's, with the feature on, and with another result.
type query struct {
	promql.Query
	result *promql.Result
}

func (q query) Exec(context.Context) *promql.Result { return q.result }

func (e engine) NewInstantQuery(ctx context.Context, on storage.Queryable, opts promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	return e.NewRangeQuery(ctx, on, opts, text, at, at, 0)
}

func (e engine) NewRangeQuery(ctx context.Context, on storage.Queryable, opts promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	prepare := func(by *promql.Engine) (promql.Query, error) {
		if step == 0 {
			return by.NewInstantQuery(ctx, on, opts, text, start)
		}
		return by.NewRangeQuery(ctx, on, opts, text, start, end, step)
	}
	delaying, err := prepare(e.delaying)
	if err != nil {
		return nil, err
	}
	usual, _ := prepare(e.usual) // It parses, as the other did.
	expr, _ := syntax.ParseExpr(text)
	answer, err := promread.Evaluate(ctx, on.(scriptStorage).store, promread.Query{Expr: expr, Start: start, End: end, Step: step})
	ours := &promql.Result{Value: answer.Value, Warnings: answer.Notes, Err: err}

	expected, wanted := delaying.Exec(ctx), describe(usual.Exec(ctx))
	switch {
	case describe(expected) == wanted:
		return query{delaying, ours}, nil
	case describe(ours) == wanted:
		return query{delaying, expected}, nil
	}
	panic(fmt.Sprintf("%s gave\n%s\nand by default Prometheus gives\n%s", text, describe(ours), wanted)) // A script might expect an error.
}

// describe leaves out the order of the series, and the last digits of their values.
func describe(result *promql.Result) string {
	if result.Err != nil {
		return result.Err.Error()
	}
	warnings, infos := result.Warnings.AsStrings("", 0, 0)
	lines := slices.Concat(warnings, infos)
	switch v := result.Value.(type) {
	case promql.Vector:
		for _, s := range v {
			lines = append(lines, fmt.Sprintf("%v %.9g", s.Metric, s.F))
		}
	case promql.Matrix:
		for _, s := range v {
			for _, p := range s.Floats {
				lines = append(lines, fmt.Sprintf("%v %d %.9g", s.Metric, p.T, p.F))
			}
		}
	default:
		lines = append(lines, v.String())
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
