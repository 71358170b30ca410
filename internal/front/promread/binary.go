package promread

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

var arithmetic = map[parser.ItemType]pointFunction{
	parser.ADD:   func(l, r, _ float64) float64 { return l + r },
	parser.SUB:   func(l, r, _ float64) float64 { return l - r },
	parser.MUL:   func(l, r, _ float64) float64 { return l * r },
	parser.DIV:   func(l, r, _ float64) float64 { return l / r },
	parser.MOD:   func(l, r, _ float64) float64 { return math.Mod(l, r) },
	parser.POW:   func(l, r, _ float64) float64 { return math.Pow(l, r) },
	parser.ATAN2: func(l, r, _ float64) float64 { return math.Atan2(l, r) },
}

var comparisons = map[parser.ItemType]func(l, r float64) bool{
	parser.EQLC: func(l, r float64) bool { return l == r },
	parser.NEQ:  func(l, r float64) bool { return l != r },
	parser.GTR:  func(l, r float64) bool { return l > r },
	parser.LSS:  func(l, r float64) bool { return l < r },
	parser.GTE:  func(l, r float64) bool { return l >= r },
	parser.LTE:  func(l, r float64) bool { return l <= r },
}

// operatorOf returns an operator as a function of its left side and its right, or nil. A
// filter is a comparison without bool. It keeps the series' name, and the value of its left
// side unless that is a scalar.
func operatorOf(expr *parser.BinaryExpr, scalarLeft bool) (f pointFunction, filter bool) {
	holds := comparisons[expr.Op]
	switch {
	case holds == nil:
		return arithmetic[expr.Op], false
	case expr.ReturnBool:
		return func(l, r, _ float64) float64 {
			if holds(l, r) {
				return 1
			}
			return 0
		}, false
	}
	return func(l, r, _ float64) float64 {
		switch {
		case !holds(l, r):
			return absent
		case scalarLeft:
			return r
		}
		return l
	}, true
}

func (f pointFunction) swapped() pointFunction {
	return func(r, l, _ float64) float64 { return f(l, r, 0) }
}

func (p *planner) binary(expr *parser.BinaryExpr, g grid) node {
	scalarLeft, scalarRight := expr.LHS.Type() == parser.ValueTypeScalar, expr.RHS.Type() == parser.ValueTypeScalar
	if expr.Op.IsSetOperator() {
		return p.setOperation(expr, g)
	}
	f, filter := operatorOf(expr, scalarLeft)
	var result node
	switch m := expr.VectorMatching; {
	case f == nil, m != nil && (m.FillValues.LHS != nil || m.FillValues.RHS != nil):
		return p.general(expr, g)
	case scalarRight:
		result = p.pointwise(p.plan(expr.LHS, g), p.arguments(g, expr.RHS), f)
	case scalarLeft:
		result = p.pointwise(p.plan(expr.RHS, g), p.arguments(g, expr.LHS), f.swapped())
	default:
		j := &vectorJoin{
			evaluation: p.evaluation, VectorMatching: m, grid: g, by: newGrouping(m.MatchingLabels, !m.On),
			many: p.plan(expr.LHS, g), one: p.plan(expr.RHS, g), f: f, keepsName: filter,
		}
		if m.Card == parser.CardOneToMany {
			j.many, j.one, j.f = j.one, j.many, f.swapped()
		}
		return orElse(j.run, p.general(expr, g))
	}
	if filter {
		return result
	}
	return p.dropName(g, result)
}

// vectorJoin is an operator between two vectors. It holds the side that may have one series
// for each match, and streams the other past it. It gives up on a match that may be
// ambiguous, since whether that is an error depends on what else each step has.
type vectorJoin struct {
	*evaluation
	*parser.VectorMatching
	grid      grid
	by        grouping
	many, one node
	// f takes the value of the many side first.
	f         pointFunction
	keepsName bool
}

func (j *vectorJoin) run(ctx context.Context, emit sink, giveUp error) error {
	h := j.newHolding()
	defer h.release()
	ones, err := j.holdOneSide(ctx, h, giveUp)
	if err != nil {
		return err
	}
	type buffers struct {
		key    []byte
		values []float64
	}
	scratch := make([]buffers, j.workers)
	matched, results := make(hashes, j.workers), make(hashes, j.workers)
	err = j.many(ctx, func(worker int, r row) (err error) {
		b := &scratch[worker]
		b.key = j.by.key(b.key, r.labels)
		candidates := ones[string(b.key)]
		if j.Card == parser.CardOneToOne && len(candidates) > 0 {
			matched.add(worker, xxhash.Sum64(b.key))
		}
		for i := range candidates {
			one := &candidates[i]
			from, end := max(r.from, j.grid.index(one.Floats[0].T)), min(r.end(), j.grid.index(one.Floats[len(one.Floats)-1].T)+1)
			if from >= end {
				continue
			}
			result := row{labels: j.labelsOf(r.labels, one.Metric), from: from, rank: r.rank}
			if result.values, err = h.values(&b.values, end-from); err != nil {
				return err
			}
			j.combine(result, r.values[from-r.from:], one)
			results.add(worker, result.labels.Hash())
			if err := emit.trimmed(worker, result); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && (matched.repeat() || results.repeat()) {
		return giveUp
	}
	return err
}

// holdOneSide returns its rows by their matching labels. Those that share them follow one
// another in time, and have only the labels that the result takes from them.
func (j *vectorJoin) holdOneSide(ctx context.Context, h *holding, giveUp error) (map[string]table, error) {
	taken := newGrouping(j.Include, false)
	t, err := j.collect(ctx, h, j.grid, func(ctx context.Context, emit sink) error {
		return j.one(ctx, func(worker int, r row) error {
			if j.On || len(j.MatchingLabels) > 0 {
				b := labels.NewBuilder(j.by.pick(r.labels))
				taken.pick(r.labels).Range(func(l labels.Label) { b.Set(l.Name, l.Value) })
				r.labels = b.Labels()
			}
			return emit(worker, r)
		})
	})
	if errors.Is(err, errSameLabels) {
		return nil, giveUp
	} else if err != nil {
		return nil, err
	}
	ones := make(map[string]table, len(t))
	var key []byte
	for _, r := range t {
		key = j.by.key(key, r.Metric)
		ones[string(key)] = append(ones[string(key)], r)
	}
	for _, rows := range ones {
		slices.SortFunc(rows, func(a, b tableRow) int { return cmp.Compare(a.Floats[0].T, b.Floats[0].T) })
		for i, later := range rows[1:] {
			if earlier := rows[i].Floats; later.Floats[0].T <= earlier[len(earlier)-1].T {
				return nil, giveUp
			}
		}
	}
	return ones, nil
}

func (j *vectorJoin) combine(result row, many []float64, one *tableRow) {
	t := j.grid.time(result.from)
	samples := one.Floats[countUpTo(one.Floats, t-1):]
	for i := range result.values {
		result.values[i] = absent
		if samples[0].T == t {
			if v := many[i]; !isAbsent(v) {
				result.values[i] = j.f(v, samples[0].F, 0)
			}
			samples = samples[1:]
		}
		t += j.grid.step
	}
}

func (j *vectorJoin) labelsOf(many, one labels.Labels) labels.Labels {
	if !j.keepsName {
		many = withoutName(many)
	}
	b := labels.NewBuilder(many)
	switch {
	case j.Card != parser.CardOneToOne:
		for _, name := range j.Include {
			b.Set(name, one.Get(name))
		}
	case j.On:
		return j.by.pick(many)
	default:
		b.Del(j.MatchingLabels...)
	}
	return b.Labels()
}
