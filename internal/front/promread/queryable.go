package promread

import (
	"context"
	"slices"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/series"
)

// Queryable is a store as Prometheus's engine reads it.
type Queryable struct {
	Store *series.Store
	// MaxSamples bounds what all of a query's selectors hold together.
	MaxSamples int

	// summariseAll lets tests send few points the way of many.
	summariseAll bool
}

// Querier does no I/O.
func (q Queryable) Querier(from, to int64) (storage.Querier, error) { return querier{q, from, to}, nil }

type querier struct {
	Queryable
	from, to int64
}

func (querier) Close() error { return nil }

// Select reads no samples if the hints' function is "series", as in Prometheus.
func (q querier) Select(ctx context.Context, sorted bool, hints *storage.SelectHints, matchers ...*promlabels.Matcher) storage.SeriesSet {
	if hints == nil {
		hints = &storage.SelectHints{Start: q.from, End: q.to}
	}
	run, ok := ctx.Value(executionKey{}).(*execution)
	if !ok {
		run = &execution{}
	}
	var found []promql.Series
	switch {
	case run.err != nil:
	case hints.Func == "series":
		found, run.err = q.list(ctx, hints.Limit, matchers)
	default:
		found, run.err = q.read(ctx, run, hints, matchers)
	}
	if run.err != nil {
		return storage.ErrSeriesSet(run.err)
	}
	if sorted {
		slices.SortFunc(found, func(a, b promql.Series) int { return promlabels.Compare(a.Metric, b.Metric) })
	}
	return &seriesSet{rest: found}
}

func (q querier) read(ctx context.Context, run *execution, hints *storage.SelectHints, matchers []*promlabels.Matcher) (found []promql.Series, err error) {
	var at *site
	if len(matchers) > 0 {
		at = run.sites[matchers[0]]
	}
	err = seam.Read(ctx, q.Store, func(reader *seam.Reader) (err error) {
		s := selection{Reader: reader, run: run, site: at, windows: at.windows(hints), summariseAll: q.summariseAll}
		if s.span().Empty() {
			return nil
		}
		if s.ids, err = match(ctx, reader, matchers); err != nil {
			return err
		}
		s.room = min(reader.PointBudget, int64(q.MaxSamples)-run.held)
		if err := s.read(ctx); err != nil {
			return err
		}
		run.held += s.held.Load()
		for i, samples := range s.samples {
			if len(samples) == 0 {
				continue
			}
			run.held += samplesPerSeries
			if run.held > int64(q.MaxSamples) {
				return fault.Newf(fault.ErrTooLarge, "the query's series would take more than its %d samples of memory; select fewer", q.MaxSamples)
			}
			found = append(found, promql.Series{Metric: labelsOf(s.ids[i]), Floats: samples})
		}
		for _, note := range s.notes {
			run.notes.Add(note)
		}
		// What the engine makes of one selector is at most a sample for each series and step.
		steps := 1 + (hints.End-hints.Start-hints.Range)/max(hints.Step, 1)
		if hints.Step == 0 {
			steps = 1
		}
		run.computed = min(run.computed+steps*int64(len(found)), int64(q.MaxSamples))
		return run.hold(0)
	})
	return found, err
}

// scope returns what the store's own listings take. ok is false if no point can lie there.
func (q querier) scope(matchers []*promlabels.Matcher) (_ series.Selector, _ series.Span, ok bool, err error) {
	selector, err := series.ParseSelector(promparse.SelectorText(matchers))
	span := spanOf(q.from, q.to)
	return selector, series.Span{From: series.Time(span.From), To: series.Time(span.To)}, err == nil && !span.Empty(), err
}

func (q querier) list(ctx context.Context, limit int, matchers []*promlabels.Matcher) ([]promql.Series, error) {
	selector, span, ok, err := q.scope(matchers)
	if !ok {
		return nil, err
	}
	most := max(q.MaxSamples/samplesPerSeries, 1)
	capped := limit <= 0 || limit > most
	if capped {
		limit = most
	}
	page, err := q.Store.List(ctx, series.ListQuery{Selector: selector, Span: span, Limit: limit})
	if capped && page.Next != "" {
		return nil, fault.Newf(fault.ErrTooLarge, "more than %d series match; narrow the selector, or set a limit", most)
	}
	if err == nil {
		err = budget.Of(ctx).Hold(len(page.Series) * samplesPerSeries * 16)
	}
	if err != nil {
		return nil, err
	}
	found := make([]promql.Series, len(page.Series))
	for i, extent := range page.Series {
		found[i].Metric = labelsOf(labels.ID(extent.Series))
	}
	return found, nil
}

func (q querier) LabelValues(ctx context.Context, name string, _ *storage.LabelHints, matchers ...*promlabels.Matcher) ([]string, annotations.Annotations, error) {
	selector, span, ok, err := q.scope(matchers)
	if !ok {
		return nil, nil, err
	}
	values, err := q.Store.LabelValues(ctx, name, selector, span)
	return values, nil, err
}

func (q querier) LabelNames(ctx context.Context, _ *storage.LabelHints, matchers ...*promlabels.Matcher) ([]string, annotations.Annotations, error) {
	selector, span, ok, err := q.scope(matchers)
	if !ok {
		return nil, nil, err
	}
	names, err := q.Store.LabelNames(ctx, selector, span)
	if err != nil {
		return nil, nil, err
	}
	if len(names) == 0 {
		if found, err := q.list(ctx, 1, matchers); len(found) == 0 {
			return nil, nil, err
		}
	}
	names = append(names, labels.NameLabel)
	slices.Sort(names)
	return names, nil, nil
}

type seriesSet struct {
	current promql.Series
	rest    []promql.Series
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 {
		return false
	}
	s.current, s.rest = s.rest[0], s.rest[1:]
	return true
}

func (s *seriesSet) At() storage.Series              { return promql.NewStorageSeries(s.current) }
func (*seriesSet) Err() error                        { return nil }
func (*seriesSet) Warnings() annotations.Annotations { return nil }
