package promread

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/fault"
	stored "github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
)

// engineSource is what the engine selects from, for one expression.
type engineSource struct {
	// The engine calls none of these methods but Close.
	storage.LabelQuerier
	*evaluation
	holding *holding
	inputs  map[*labels.Matcher]table
	grid    grid
	expr    parser.Expr
	// err is the first failure, as it was before the engine reworded it.
	err error
}

func (s *engineSource) Querier(int64, int64) (storage.Querier, error) { return s, nil }

func (*engineSource) Close() error { return nil }

func (s *engineSource) Select(ctx context.Context, _ bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	t, isOperand := s.inputs[matchers[0]]
	if !isOperand && s.reader != nil && s.err == nil {
		t, s.err = s.readPoints(ctx, hints, matchers)
	}
	if s.err == nil {
		s.err = s.admitSeries(t, isOperand)
	}
	if s.err != nil {
		return storage.ErrSeriesSet(s.err)
	}
	return &seriesSet{rest: t}
}

// admitSeries charges for the engine's copy of the series, and for a result of the same size.
func (s *engineSource) admitSeries(t table, isOperand bool) error {
	if len(t) > maxEngineSeries {
		return fault.Newf(fault.ErrTooLarge, "this operation can take %d series, and has been given %d; select fewer, or aggregate them first", maxEngineSeries, len(t))
	}
	// The engine makes room for so many steps in each series of its result, however few it has.
	const mostSteps = 5000
	samples := 0
	for _, r := range t {
		samples += max(len(r.Floats), min(s.grid.count, mostSteps))
	}
	if !isOperand {
		samples = max(samples, len(t)*s.grid.count)
	}
	if int64(samples) > s.maxSamples {
		return s.tooManySamples()
	}
	return s.memory.Reach(sampleCharge * (s.held.Load() + 2*int64(samples+samplesPerSeries*len(t))))
}

// readPoints returns the points as they are stored, for the few things that look at them so.
func (s *engineSource) readPoints(ctx context.Context, hints *storage.SelectHints, matchers []*labels.Matcher) (table, error) {
	span, subject := spanOf(hints.Start, hints.End), "this selector"
	if s.expr.Type() == parser.ValueTypeMatrix {
		subject = "a range of points"
	}
	ids, err := s.match(ctx, matchers)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(ids, stored.Compare)
	t := make(table, len(ids))
	var held atomic.Int64
	err = s.reader.Run(ctx, seam.Scan{
		Series: ids, Span: func(int) point.Span { return span },
		Plan: func(_ int, head *seam.Head, left point.Span) ([]seam.Piece, error) {
			if !head.RolledUp(left).Empty() {
				return nil, errRolledUp
			}
			return []seam.Piece{{Span: left}}, nil
		},
		Admit: func(e seam.Estimate) error { return s.admit(subject, e.Points) },
		Visit: func(i int, points []point.Point) (int, error) {
			t[i].Floats = appendSamples(t[i].Floats, points, true)
			if err := s.admit(subject, held.Add(int64(len(points)))); err != nil {
				return 0, err
			}
			return 0, s.holding.add(len(points))
		},
	})
	s.read.Add(held.Load())
	if errors.Is(err, errRolledUp) {
		pinned := slices.ContainsFunc(selectorsIn(s.expr), func(v *parser.VectorSelector) bool { return v.Timestamp != nil })
		return nil, s.explainRolledUp(ctx, ids, subject, span, s.grid.start-hints.Start+1, pinned)
	} else if err != nil {
		return nil, err
	}
	var builder labels.ScratchBuilder
	found, tied := t[:0], false
	for i, r := range t {
		if len(r.Floats) > 0 {
			kept := lastOfEachMillisecond(r.Floats)
			found, tied = append(found, tableRow{Series: promql.Series{Metric: labelsOf(&builder, ids[i]), Floats: kept}}), tied || len(kept) < len(r.Floats)
		}
	}
	if tied {
		s.note(tiesNote(nameOf(&parser.VectorSelector{LabelMatchers: matchers}), subject))
	}
	return found, s.holding.add(samplesPerSeries * len(found))
}

func selectorsIn(expr parser.Expr) (selectors []*parser.VectorSelector) {
	parser.Inspect(expr, func(n parser.Node, _ []parser.Node) error {
		if selector, ok := n.(*parser.VectorSelector); ok {
			selectors = append(selectors, selector)
		}
		return nil
	})
	return selectors
}

type seriesSet struct {
	current promql.Series
	rest    table
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 {
		return false
	}
	s.current, s.rest = s.rest[0].Series, s.rest[1:]
	return true
}

func (s *seriesSet) At() storage.Series              { return promql.NewStorageSeries(s.current) }
func (*seriesSet) Err() error                        { return nil }
func (*seriesSet) Warnings() annotations.Annotations { return nil }
