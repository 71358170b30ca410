// Package promread answers PromQL from a series store.
//
// A query is planned as a tree of nodes. Each node streams rows to its parent, on all
// processors, and a row has one series' values at every step. So a selector's series are
// decoded, windowed and added to their groups one by one, and are never held together.
//
// Prometheus's engine is the general path. It evaluates any operation that has no node of
// its own, with the operands' rows as its input, and it words the errors of those that have.
package promread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/series"
)

// DefaultMaxSamples comes to 160 MB.
const DefaultMaxSamples = 10_000_000

// The defaults of an unconfigured Prometheus.
const (
	defaultLookback     = 5 * time.Minute
	defaultSubqueryStep = time.Minute
)

// Query is an expression, and the times at which to evaluate it.
type Query struct {
	// Expr serves once, since evaluating it fills in such things as start().
	Expr parser.Expr
	// A query with no Step is an instant one, at Start.
	Start, End time.Time
	Step       time.Duration
	// Lookback is how old an instant selector's point may be. The default is 5 minutes.
	Lookback time.Duration
	// MaxSamples bounds what the query holds at once. The default is [DefaultMaxSamples].
	MaxSamples int
}

// Result is a query's answer.
type Result struct {
	Value parser.Value
	Notes annotations.Annotations
	// Read counts the points and summaries that were read, of so many Series. Peak is the most samples held.
	Read, Series, Peak int64
}

// BadQuery is the error of an expression that cannot be evaluated on any data.
type BadQuery struct{ error }

func (e BadQuery) Unwrap() error { return e.error }

// Evaluate answers a query. It returns soon after ctx ends, and leaves nothing running.
func Evaluate(ctx context.Context, store *series.Store, q Query) (Result, error) {
	if q.Step == 0 {
		q.End = q.Start
	} else if kind := q.Expr.Type(); kind != parser.ValueTypeVector && kind != parser.ValueTypeScalar {
		return Result{}, BadQuery{fmt.Errorf("invalid expression type %q for range query, must be Scalar or instant Vector", parser.DocumentedType(kind))}
	}
	expr, err := promql.PreprocessExpr(q.Expr, q.Start, q.End, q.Step)
	if err != nil {
		return Result{}, BadQuery{err}
	}
	e := &evaluation{
		lookback: cmp.Or(max(q.Lookback, 0), defaultLookback), maxSamples: int64(cmp.Or(q.MaxSamples, DefaultMaxSamples)),
		workers: runtime.GOMAXPROCS(0), memory: budget.Of(ctx).Meter(),
	}
	p := planner{evaluation: e, nodes: map[parser.Expr]node{}}
	answer := p.answer(expr, gridOf(q), q.Step == 0)
	if p.err != nil {
		return Result{}, p.err
	}

	var value parser.Value
	run := func(reader *seam.Reader) (err error) {
		e.reader, e.notes = reader, nil
		for err = errAgain; errors.Is(err, errAgain); {
			value, err = answer(ctx)
		}
		return err
	}
	if p.selects {
		err = seam.Read(ctx, store, run)
	}
	if err == nil && e.reader == nil {
		err = run(nil)
	}
	return Result{value, e.notes, e.read.Load(), e.selected.Load(), e.peak.Load()}, err
}

// errAgain is from a node whose quick way did not suit the data. It will take the other way
// next time. The whole query starts over, since the node's parents have had some of its rows.
var errAgain = errors.New("the query must start over")

// evaluation is what one query's nodes share.
type evaluation struct {
	// reader is nil if the query selects nothing, or the store has not been created.
	reader   *seam.Reader
	lookback time.Duration
	workers  int

	read, selected atomic.Int64

	maxSamples int64
	held, peak atomic.Int64
	memory     *budget.Meter

	mu    sync.Mutex
	notes annotations.Annotations
}

func (e *evaluation) note(notes ...error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, note := range notes {
		e.notes.Add(note)
	}
}

// parallel calls do for each index below n, on up to so many workers, until one call fails.
func parallel(ctx context.Context, workers, n int, do func(worker, i int) error) error {
	var next atomic.Int64
	errs := make([]error, max(min(workers, n), 1))
	work := func(worker int) {
		defer func() {
			// Prometheus's functions report bad arguments so.
			if cause := recover(); cause != nil {
				errs[worker] = fmt.Errorf("%v", cause)
			}
			next.Store(int64(n))
		}()
		for i := int(next.Add(1)); i <= n && errs[worker] == nil; i = int(next.Add(1)) {
			errs[worker] = ctx.Err()
			if errs[worker] == nil {
				errs[worker] = do(worker, i-1)
			}
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	return cmp.Or(errs...)
}

// workersFor returns how many workers are worth waking for so many values.
func (e *evaluation) workersFor(values int) int { return min(1+values/8192, e.workers) }
