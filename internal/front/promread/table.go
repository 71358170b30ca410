package promread

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
)

// errSameLabels has Prometheus's words.
var errSameLabels = errors.New("vector cannot contain metrics with the same labelset")

// table is rows that are held, each with only the steps that have a value.
type table []tableRow

type tableRow struct {
	promql.Series
	rank int
}

func byRank(a, b tableRow) int { return cmp.Compare(a.rank, b.rank) }

// appendSamples appends a row's values with their times.
func (g grid) appendSamples(samples []promql.FPoint, r row) []promql.FPoint {
	present := 0
	for _, v := range r.values {
		if !isAbsent(v) {
			present++
		}
	}
	samples = slices.Grow(samples, present)
	t := g.time(r.from)
	for _, v := range r.values {
		if !isAbsent(v) {
			samples = append(samples, promql.FPoint{T: t, F: v})
		}
		t += g.step
	}
	return samples
}

// expand returns a held row as one to stream, with its values in buffer.
func (g grid) expand(h *holding, buffer *[]float64, held *tableRow) (row, error) {
	samples := held.Floats
	from := g.index(samples[0].T)
	values, err := h.values(buffer, g.index(samples[len(samples)-1].T)+1-from)
	t := samples[0].T
	for i := range values {
		values[i] = absent
		if samples[0].T == t {
			values[i], samples = samples[0].F, samples[1:]
		}
		t += g.step
	}
	return row{held.Metric, from, values, held.rank}, err
}

// collect runs a node, and returns its rows in order of labels. It joins those that have
// the same ones, which is an error if both have a value at some step.
func (e *evaluation) collect(ctx context.Context, h *holding, g grid, input node) (table, error) {
	tables := make([]table, e.workers)
	err := input(ctx, func(worker int, r row) error {
		held := tableRow{promql.Series{Metric: r.labels, Floats: g.appendSamples(nil, r)}, r.rank}
		tables[worker] = append(tables[worker], held)
		return h.add(len(held.Floats) + samplesOfLabels(r.labels))
	})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(tables...)
	slices.SortFunc(all, func(a, b tableRow) int { return labels.Compare(a.Metric, b.Metric) })
	joined := all[:0]
	for same := range runsOf(all, func(a, b *tableRow) bool { return labels.Equal(a.Metric, b.Metric) }) {
		if len(same) > 1 {
			if err := cmp.Or(ctx.Err(), join(same)); err != nil {
				return nil, err
			}
		}
		joined = append(joined, same[0])
	}
	return joined, nil
}

// join gives the first row the others' samples.
func join(rows table) error {
	slices.SortFunc(rows, func(a, b tableRow) int { return cmp.Compare(a.Floats[0].T, b.Floats[0].T) })
	samples := rows[0].Floats
	for _, r := range rows[1:] {
		if r.Floats[0].T == rows[0].Floats[0].T {
			return errSameLabels // It is the usual case, and this spares the sorting.
		}
		samples = append(samples, r.Floats...)
	}
	slices.SortFunc(samples, func(a, b promql.FPoint) int { return cmp.Compare(a.T, b.T) })
	rows[0].Floats = slices.CompactFunc(samples, func(a, b promql.FPoint) bool { return a.T == b.T })
	if len(rows[0].Floats) < len(samples) {
		return errSameLabels
	}
	return nil
}

// runsOf yields each run of neighbours that are the same.
func runsOf[S ~[]T, T any](items S, same func(a, b *T) bool) iter.Seq[S] {
	return func(yield func(S) bool) {
		for len(items) > 0 {
			n := 1
			for n < len(items) && same(&items[0], &items[n]) {
				n++
			}
			if !yield(items[:n]) {
				return
			}
			items = items[n:]
		}
	}
}

// stream returns the node that gives a table's rows.
func (e *evaluation) stream(g grid, t table) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		buffers := make([][]float64, e.workers)
		return parallel(ctx, e.workersFor(len(t)*g.count), len(t), func(worker, i int) error {
			r, err := g.expand(h, &buffers[worker], &t[i])
			if err != nil {
				return err
			}
			return emit(worker, r)
		})
	}
}

// joined mends a node that gives some labels twice, by holding all its rows.
func (e *evaluation) joined(g grid, input node) node {
	return func(ctx context.Context, emit sink) error {
		h := e.newHolding()
		defer h.release()
		t, err := e.collect(ctx, h, g, input)
		if err != nil {
			return err
		}
		return e.stream(g, t)(ctx, emit)
	}
}

// distinct mends a node that seldom gives some labels twice. It holds the rows only once it has seen that happen.
func (e *evaluation) distinct(g grid, input node) node {
	return orElse(func(ctx context.Context, emit sink, giveUp error) error {
		seen := make(hashes, e.workers)
		err := input(ctx, func(worker int, r row) error {
			seen.add(worker, r.labels.Hash())
			return emit(worker, r)
		})
		if err == nil && seen.repeat() {
			return giveUp
		}
		return err
	}, e.joined(g, input))
}

// hashes is, for each worker, those of the labels that it has seen.
type hashes [][]uint64

func (seen hashes) add(worker int, hash uint64) { seen[worker] = append(seen[worker], hash) }

func (seen hashes) repeat() bool {
	all := slices.Concat(seen...)
	slices.Sort(all)
	return len(slices.Compact(all)) < len(all)
}

// orElse returns a node that takes the quick way until that gives up, and from then on
// the sure one. The quick way gives up by returning the error that it is handed.
func orElse(quick func(ctx context.Context, emit sink, giveUp error) error, sure node) node {
	giveUp, gaveUp := errors.New("the quick way does not suit the data"), false
	return func(ctx context.Context, emit sink) error {
		if gaveUp {
			return sure(ctx, emit)
		}
		err := quick(ctx, emit, giveUp)
		if errors.Is(err, giveUp) {
			gaveUp, err = true, errAgain
		}
		return err
	}
}
