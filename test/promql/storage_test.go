package promql

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"

	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/series"
)

// engine runs queries as the server does.
type engine struct{ *promql.Engine }

type query struct{ promql.Query }

func (q query) Exec(ctx context.Context) *promql.Result { return promread.Exec(ctx, q.Query) }

func (e engine) NewInstantQuery(ctx context.Context, on storage.Queryable, opts promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	q, err := e.Engine.NewInstantQuery(ctx, on, opts, text, at)
	return query{q}, err
}

func (e engine) NewRangeQuery(ctx context.Context, on storage.Queryable, opts promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	q, err := e.Engine.NewRangeQuery(ctx, on, opts, text, start, end, step)
	return query{q}, err
}

// scriptStorage has the methods of a storage.Storage that the scripts call.
type scriptStorage struct {
	storage.Storage
	queryable promread.Queryable
	// folded moves each load from the log into the layout.
	folded bool
}

func newStorage(store *series.Store, folded bool) scriptStorage {
	return scriptStorage{queryable: promread.Queryable{Store: store, MaxSamples: 1_000_000}, folded: folded}
}

func (s scriptStorage) Querier(from, to int64) (storage.Querier, error) {
	return s.queryable.Querier(from, to)
}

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
	values := metric.Map()
	delete(values, model.MetricNameLabel)
	id, err := series.NewID(metric.Get(model.MetricNameLabel), values)
	a.samples = append(a.samples, series.Sample{Series: id, Time: series.Time(t * 1000), Value: v})
	return 0, err
}

func (a *appender) Commit() error {
	store := a.to.queryable.Store
	if err := store.Write(a.ctx, a.samples); err != nil || !a.to.folded {
		return err
	}
	return store.Flush(a.ctx)
}

func (*appender) Rollback() error { return nil }
