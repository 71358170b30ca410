package promread

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
)

// rangeCall is a function of each window of each series. An instant selector is one too:
// it takes the last sample within the lookback.
type rangeCall struct {
	*evaluation
	function
	// foreign is set if the function is Prometheus's own.
	foreign bool
	grid    grid
	windows windows

	// call is nil for a bare selector. Its argument at rangeAt is the range, which is so wide.
	call    *parser.Call
	rangeAt int
	width   time.Duration
	// selector is an empty one for a subquery.
	selector *parser.VectorSelector
	// ahead is by how much a smoothed selector's windows end after its ranges.
	ahead   int64
	scalars []argument
}

// subject names what reads the points, for a message.
func (c *rangeCall) subject() string {
	if c.call == nil {
		return "an instant value"
	}
	return c.call.Func.Name
}

// instantSelector plans a selector, or its timestamp if that is the name given.
func (p *planner) instantSelector(selector *parser.VectorSelector, g grid, name string) node {
	if selector.Timestamp != nil && g.count > 1 {
		return p.repeat(g, p.instantSelector(selector, g.first(), name))
	}
	c := &rangeCall{evaluation: p.evaluation, function: instantValue, grid: g, selector: selector}
	c.windows = windowsOf(g, p.lookback, selector.OriginalOffset, selector.Timestamp)
	switch {
	case name != "":
		c.function, c.call = functions[name], &parser.Call{Func: parser.Functions[name]}
		return p.dropName(g, p.selection(c))
	case selector.Smoothed:
		return p.wholly(selector, g)
	}
	return p.selection(c)
}

// rangeFunction plans a call whose argument at an index is a range selector or a subquery.
func (p *planner) rangeFunction(call *parser.Call, at int, g grid) node {
	name := call.Func.Name
	f, known := functions[name]
	c := &rangeCall{evaluation: p.evaluation, function: f, grid: g, call: call, rangeAt: at, selector: new(parser.VectorSelector)}
	subquery, isSubquery := unwrap(call.Args[at]).(*parser.SubqueryExpr)
	if isSubquery {
		c.width, c.windows = subquery.Range, windowsOf(g, subquery.Range, subquery.OriginalOffset, subquery.Timestamp)
	} else {
		matrix := unwrap(call.Args[at]).(*parser.MatrixSelector)
		c.selector = matrix.VectorSelector.(*parser.VectorSelector)
		c.width, c.windows = matrix.Range, windowsOf(g, matrix.Range, c.selector.OriginalOffset, c.selector.Timestamp)
	}
	if c.windows.count < g.count && len(call.Args) == 1 {
		return p.repeat(g, p.rangeFunction(call, at, g.first()))
	}
	if extended := c.selector.Anchored || c.selector.Smoothed; extended || !known {
		c.function, c.foreign = function{kernel: byPrometheus}, true
		if extended && !c.extend() {
			return p.wholly(call, g) // The engine refuses it.
		}
	}
	if name == "quantile_over_time" {
		c.scalars = []argument{p.quantileArgument(call.Args[0], g)}
	} else {
		c.scalars = p.arguments(g, slices.Delete(slices.Clone(call.Args), at, at+1)...)
	}

	var rows node
	if isSubquery {
		rows = c.overRows(p.planSubquery(subquery, c.windows))
	} else {
		rows = p.selection(c)
	}
	switch name {
	case "absent_over_time":
		return p.absence(call.Args[at], g, rows)
	case "first_over_time", "last_over_time":
		return rows
	case "rate", "increase":
		rows = c.expectCounters(rows)
	}
	return p.dropName(g, rows)
}

// extend widens the windows of an anchored or a smoothed selector by the lookback. It reports
// whether the function can take such a selector.
func (c *rangeCall) extend() bool {
	safe := promql.AnchoredSafeFunctions
	if c.selector.Smoothed {
		safe, c.ahead = promql.SmoothedSafeFunctions, c.lookback.Milliseconds()
	}
	c.windows.first += c.ahead
	c.windows.width += c.ahead + c.lookback.Milliseconds()
	_, ok := safe[c.call.Func.Name]
	return ok
}

// expectCounters notes, as Prometheus does, the names that are not those of counters.
func (c *rangeCall) expectCounters(input node) node {
	return func(ctx context.Context, emit sink) error {
		var last atomic.Pointer[string]
		return input(ctx, func(worker int, r row) error {
			name := r.labels.Get(model.MetricNameLabel)
			if seen := last.Load(); name != "" && (seen == nil || *seen != name) {
				last.Store(new(name))
				if !slices.ContainsFunc([]string{"_total", "_sum", "_count", "_bucket"}, func(end string) bool { return strings.HasSuffix(name, end) }) {
					c.note(annotations.NewPossibleNonCounterInfo(name, c.call.Args[0].PositionRange()))
				}
			}
			return emit(worker, r)
		})
	}
}

// withFrames runs a node's work with a frame for each worker that asks for one.
func (c *rangeCall) withFrames(ctx context.Context, work func(h *holding, frameOf func(worker int) *frame) error) error {
	h := c.newHolding()
	defer h.release()
	arguments, err := evaluateArguments(ctx, h, c.scalars)
	if err != nil {
		return err
	}
	frames := make([]*frame, c.workers)
	err = work(h, func(worker int) *frame {
		if frames[worker] == nil {
			frames[worker] = newFrame(ctx, c, arguments)
		}
		return frames[worker]
	})
	for _, f := range frames {
		if f != nil {
			f.free()
		}
	}
	return err
}

// overRows applies the function to a subquery's rows.
func (c *rangeCall) overRows(input node, inner grid) node {
	return func(ctx context.Context, emit sink) error {
		return c.withFrames(ctx, func(h *holding, frameOf func(int) *frame) error {
			charged := make([]int, c.workers)
			return input(ctx, func(worker int, r row) error {
				// The frame has each value as a sample and in sums, and each step's bounds and results.
				need := max(3*len(r.values)+3*c.grid.count, charged[worker])
				if err := h.add(need - charged[worker]); err != nil {
					return err
				}
				charged[worker] = need
				f := frameOf(worker)
				f.converted, f.placed = inner.appendSamples(f.converted[:0], r), false
				result, err := f.whole()
				if err != nil {
					return err
				}
				result.labels, result.rank = r.labels, r.rank
				return emit.trimmed(worker, result)
			})
		})
	}
}
