package promql

import (
	"context"
	"errors"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/series"
)

// scriptStorage has the methods of a storage.Storage that the scripts call.
type scriptStorage struct {
	storage.Storage
	store *series.Store
	// loaded has what the store has, for Prometheus's engine.
	loaded map[string]*promql.Series
	// folded moves each load from the log into the layout.
	folded bool
}

func (s scriptStorage) Querier(int64, int64) (storage.Querier, error) {
	return &storage.MockQuerier{SelectMockFunction: func(_ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
		var sets []storage.SeriesSet
		for _, loaded := range s.loaded {
			if labels.Selector(matchers).Matches(loaded.Metric) {
				sets = append(sets, &oneSeries{series: promql.NewStorageSeries(*loaded), SeriesSet: storage.EmptySeriesSet()})
			}
		}
		return storage.NewMergeSeriesSet(sets, 0, storage.ChainedSeriesMerge)
	}}, nil
}

type oneSeries struct {
	storage.SeriesSet
	series storage.Series
	given  int
}

func (s *oneSeries) Next() bool {
	s.given++
	return s.given == 1
}

func (s *oneSeries) At() storage.Series { return s.series }

func (s scriptStorage) AppenderV2(ctx context.Context) storage.AppenderV2 {
	return &appender{ctx: ctx, to: s}
}

func (scriptStorage) Close() error { return nil }

type appender struct {
	ctx     context.Context
	to      scriptStorage
	samples []series.Sample
}

func (a *appender) Append(_ storage.SeriesRef, metric labels.Labels, started, t int64, v float64,
	h *histogram.Histogram, fh *histogram.FloatHistogram, _ storage.AppendV2Options,
) (storage.SeriesRef, error) {
	if started != 0 || h != nil || fh != nil {
		return 0, errors.New("a store holds only times and floats")
	}
	if a.to.loaded[metric.String()] == nil {
		a.to.loaded[metric.String()] = &promql.Series{Metric: metric}
	}
	loaded := a.to.loaded[metric.String()]
	loaded.Floats = append(loaded.Floats, promql.FPoint{T: t, F: v})

	values := metric.Map()
	delete(values, model.MetricNameLabel)
	id, err := series.NewID(metric.Get(model.MetricNameLabel), values)
	a.samples = append(a.samples, series.Sample{Series: id, Time: series.Time(t * 1000), Value: v})
	return 0, err
}

func (a *appender) Commit() error {
	store := a.to.store
	if err := store.Write(a.ctx, a.samples); err != nil || !a.to.folded {
		return err
	}
	return store.Flush(a.ctx)
}

func (*appender) Rollback() error { return nil }
