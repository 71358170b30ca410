package promread

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
)

// candidate is a series' value at one step, negated for bottomk.
type candidate struct {
	value  float64
	series *tableRow
}

// compareCandidates puts the better one last. NaN is the worst value. Of equal ones the
// better is the first in order, so the answer does not depend on which worker was quicker.
func compareCandidates(a, b candidate) int {
	if order := cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(b.series.rank, a.series.rank)); order != 0 {
		return order
	}
	return labels.Compare(b.series.Metric, a.series.Metric)
}

// best is a heap of the best candidates so far, with the worst of them first.
type best []candidate

// offer keeps a candidate if it is among the best k, and returns by how many they grew.
func (heap *best) offer(c candidate, k int) int {
	h := *heap
	if len(h) < k {
		h = append(h, c)
		for i := len(h) - 1; i > 0 && compareCandidates(h[i], h[(i-1)/2]) < 0; i = (i - 1) / 2 {
			h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
		}
		*heap = h
		return 1
	}
	if k < 1 || compareCandidates(c, h[0]) < 0 {
		return 0
	}
	i := 0
	for child := 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && compareCandidates(h[child+1], h[child]) < 0 {
			child++
		}
		if compareCandidates(h[child], c) > 0 {
			break
		}
		h[i] = h[child]
	}
	h[i] = c
	return 0
}

func bestOf(k scalar, sign float64) accumulator[best] {
	return accumulator[best]{
		cellBytes: 24,
		add: func(cells []best, r row) (grown int, _ error) {
			var series *tableRow
			for i, v := range r.values {
				heap, room := cells[i], int(k.at(r.from+i))
				if isAbsent(v) || len(heap) >= room && len(heap) > 0 && sign*v < heap[0].value {
					continue
				}
				if series == nil {
					series = &tableRow{promql.Series{Metric: r.labels}, r.rank}
				}
				grown += cells[i].offer(candidate{sign * v, series}, room)
			}
			return grown, nil
		},
		merge: func(into, cells []best, from int) (grown int) {
			for i, heap := range cells {
				for _, c := range heap {
					grown += into[i].offer(c, int(k.at(from+i)))
				}
			}
			return grown
		},
	}
}

func (p *planner) topK(expr *parser.AggregateExpr, g grid, by grouping) node {
	input, count, sign := p.plan(expr.Expr, g), p.arguments(g, expr.Param)[0], 1.0
	if expr.Op == parser.BOTTOMK {
		sign = -1
	}
	return orElse(func(ctx context.Context, emit sink, giveUp error) error {
		h := p.newHolding()
		defer h.release()
		k, err := count(ctx, h)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(k, func(k float64) bool { return !(math.Abs(k) <= math.MaxInt32) }) {
			return giveUp
		}
		groups, err := gather(ctx, h, g, input, by, bestOf(k, sign))
		if err != nil {
			return err
		}
		var winners []*tableRow
		for _, key := range slices.Sorted(maps.Keys(groups)) {
			for i, heap := range groups[key].cells {
				if err := ctx.Err(); err != nil {
					return err
				}
				if g.count == 1 {
					slices.SortFunc(heap, compareCandidates)
				}
				for _, c := range slices.Backward(heap) {
					if c.series.Floats == nil {
						winners = append(winners, c.series)
					}
					c.series.Floats = append(c.series.Floats, promql.FPoint{T: g.time(groups[key].from + i), F: sign * c.value})
				}
			}
			delete(groups, key) // The winners' samples take its place in memory.
		}
		t := make(table, len(winners))
		for i, winner := range winners {
			t[i] = tableRow{winner.Series, i}
		}
		return p.stream(g, t)(ctx, emit)
	}, p.general(expr, g))
}

// sort ranks the rows of an instant query by value, with NaN last.
func (p *planner) sort(call *parser.Call, g grid) node {
	input, sign := p.plan(call.Args[0], g), -1.0
	if call.Func.Name == "sort_desc" {
		sign = 1
	}
	return func(ctx context.Context, emit sink) error {
		if g.count > 1 {
			p.note(annotations.NewSortInRangeQueryWarning(call.PositionRange()))
			return input(ctx, emit)
		}
		h := p.newHolding()
		defer h.release()
		t, err := p.collect(ctx, h, g, input)
		if err != nil {
			return err
		}
		order := make([]candidate, len(t))
		for i := range t {
			order[i] = candidate{sign * t[i].Floats[0].F, &t[i]}
		}
		slices.SortFunc(order, compareCandidates)
		for i, c := range order {
			c.series.rank = len(order) - 1 - i
		}
		return p.stream(g, t)(ctx, emit)
	}
}
