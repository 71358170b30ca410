package promread

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/series/point"
)

// frame is one series' samples and some of its windows, for a kernel to work on. One worker
// has it for the length of a node's run.
type frame struct {
	*rangeCall
	// done is the query's context.
	done      interface{ Err() error }
	arguments []scalar
	spent     int
	err       error

	samples []promql.FPoint
	// bounds and out have an item for each step, starting at from.
	from   int
	bounds []bounds
	out    []float64
	// slopes, if not empty, goes with bounds. placed says that both are for the times of converted.
	slopes []slope
	placed bool

	scratch
}

// scratch is the space that kernels reuse.
type scratch struct {
	converted, falls []promql.FPoint
	numbers          []float64
	sums, partial    []compensated
	moments          []moments
	sorted           sortedValues
}

// bounds picks a window's samples.
type bounds struct{ from, end int }

func (b bounds) size() int { return b.end - b.from }

var spareFrames = sync.Pool{New: func() any { return new(frame) }}

func newFrame(ctx context.Context, call *rangeCall, arguments []scalar) *frame {
	f := spareFrames.Get().(*frame)
	f.rangeCall, f.done, f.arguments, f.err, f.placed = call, ctx, arguments, nil, false
	return f
}

func (f *frame) free() {
	const mostToKeep = 256 << 10
	if max(cap(f.converted), cap(f.samples), cap(f.bounds)) <= mostToKeep {
		f.rangeCall, f.done, f.arguments, f.samples = nil, nil, nil, nil
		spareFrames.Put(f)
	}
}

// spend counts some work, in samples looked at. It fails once the query's context has ended.
func (f *frame) spend(work int) error {
	f.spent += work + 1
	if f.spent > 1<<18 {
		f.spent, f.err = 0, f.done.Err()
	}
	return f.err
}

// place finds the samples of the windows from one up to another.
func (f *frame) place(samples []promql.FPoint, from, end int) {
	w := f.windows
	f.from, f.bounds, f.slopes, f.placed = 0, f.bounds[:0], f.slopes[:0], false
	if len(samples) == 0 {
		return
	}
	from, end = max(from, w.next(samples[0].T)), min(end, w.next(samples[len(samples)-1].T+w.width))
	if from >= end {
		return
	}
	all, t := resize(f.bounds, end-from), w.end(from)
	first, past := countUpTo(samples, t-w.width), countUpTo(samples, t)
	for k := range all {
		for past < len(samples) && samples[past].T <= t {
			past++
		}
		for first < past && samples[first].T <= t-w.width {
			first++
		}
		all[k] = bounds{first, past}
		t += w.step
	}
	if w.count < f.grid.count { // The window is pinned, and the function's arguments are not.
		all = slices.Repeat(all, f.grid.count)
	}
	f.from, f.bounds = from, all
}

// load makes some points the frame's converted samples. Series that were scraped together
// have the same times, so what has been worked out from the last one's often still holds.
func (f *frame) load(points []point.Point) {
	if f.placed && len(points) == len(f.converted) {
		samples, i := f.converted[:len(points)], 0
		for ; i < len(points) && points[i].Time == 1000*samples[i].T && !isAbsent(points[i].Value); i++ {
			samples[i].F = points[i].Value
		}
		if i == len(points) {
			return
		}
	}
	f.converted, f.placed = appendSamples(f.converted[:0], points, f.instant), false
}

// evaluate works out the windows that have been placed. The row's values are the frame's own.
func (f *frame) evaluate(samples []promql.FPoint) (row, error) {
	if len(f.bounds) == 0 {
		return row{}, nil
	}
	f.samples = samples
	f.out = resize(f.out, len(f.bounds))
	fill(f.out, absent)
	return row{from: f.from, values: f.out}, f.kernel(f)
}

// byPrometheus is the kernel that calls Prometheus's own function for each window. Unlike
// the engine, it can stop between two of them.
func byPrometheus(f *frame) error {
	// The function learns its window from the syntax tree.
	selector, args := *f.selector, slices.Clone(f.call.Args)
	args[f.rangeAt] = &parser.MatrixSelector{VectorSelector: &selector, Range: f.width}
	helper := &promql.EvalNodeHelper{LookbackDelta: f.lookback}
	scalars, series := make([]promql.Vector, len(f.arguments)), make(promql.Matrix, 1)
	call := promql.FunctionCalls[f.call.Func.Name]
	for k, b := range f.bounds {
		if err := f.spend(16 * b.size()); err != nil {
			return err
		}
		if b.size() == 0 {
			continue
		}
		step := f.from + k
		for i, argument := range f.arguments {
			scalars[i] = append(scalars[i][:0], promql.Sample{F: argument.at(step)})
		}
		helper.Ts, series[0].Floats = f.grid.time(step), f.samples[b.from:b.end]
		selector.Offset = time.Duration(helper.Ts-f.windows.end(min(step, f.windows.count-1))+f.ahead) * time.Millisecond
		result, notes := call(scalars, series, args, helper)
		if len(result) > 0 {
			f.out[k] = result[0].F
		}
		if len(notes) > 0 {
			f.note(notes.AsErrors()...)
		}
		helper.Out = result[:0]
	}
	return nil
}

// whole works out all the windows of a series whose samples are the converted ones.
func (f *frame) whole() (row, error) {
	if !f.placed {
		f.converted = f.admitTies(f.converted)
		f.place(f.converted, 0, f.windows.count)
		f.placed = true
	}
	return f.evaluate(f.converted)
}

// admitTies leaves one sample in each millisecond, for a function of Prometheus's, which expects that.
func (f *frame) admitTies(samples []promql.FPoint) []promql.FPoint {
	if !f.foreign || f.reader == nil || !f.reader.SharesMilliseconds() {
		return samples
	}
	kept := lastOfEachMillisecond(samples)
	if len(kept) < len(samples) {
		f.note(tiesNote(nameOf(f.selector), f.subject()))
	}
	return kept
}

func tiesNote(name, subject string) error {
	return fmt.Errorf("approximate: %s has points that share a millisecond, and %s sees only the last of them", name, subject)
}
