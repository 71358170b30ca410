package promapi

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/util/stats"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/front/promread"
)

const (
	maxSteps = 11_000
	// maxNotes bounds an answer's warnings, and again its infos.
	maxNotes = 10
)

func (h *Handler) instantQuery(p *params) work {
	at := p.time("time", h.config.Now())
	return evaluation(p, func(ctx context.Context, store promread.Queryable, options promql.QueryOpts, text string) (promql.Query, error) {
		return h.engine.NewInstantQuery(ctx, store, options, text, at)
	})
}

func (h *Handler) rangeQuery(p *params) work {
	p.require("start", "end", "step")
	start, end, step := p.time("start", time.Time{}), p.time("end", time.Time{}), p.duration("step", 0)
	switch {
	case end.Before(start):
		p.reject("end", "end timestamp must not be before start time")
	case step < time.Millisecond:
		p.reject("step", "zero or negative query resolution step widths are not accepted; the least is 1ms")
	case (end.UnixMilli()-start.UnixMilli())/step.Milliseconds() > maxSteps:
		p.reject("step", "exceeded maximum resolution of 11,000 points per timeseries; use a longer step")
	}
	return evaluation(p, func(ctx context.Context, store promread.Queryable, options promql.QueryOpts, text string) (promql.Query, error) {
		return h.engine.NewRangeQuery(ctx, store, options, text, start, end, step)
	})
}

func evaluation(p *params, prepare func(context.Context, promread.Queryable, promql.QueryOpts, string) (promql.Query, error)) work {
	text, limit, wantStats := p.query(), p.limit(), p.Form.Get("stats") != ""
	options := promql.NewPrometheusQueryOpts(false, p.duration("lookback_delta", 0), nil)
	return func(ctx context.Context, store promread.Queryable) (answer, error) {
		if _, err := promparse.Expr(text); err != nil {
			return answer{}, badParameter("query", err)
		}
		query, err := prepare(ctx, store, options, text)
		if err != nil {
			return answer{}, badParameter("query", err)
		}
		a := answer{close: query.Close}
		result := promread.Exec(ctx, query)
		if result.Err != nil {
			return a, result.Err
		}
		a.warnings, a.infos = result.Warnings.AsStrings(text, maxNotes, maxNotes)
		switch v := result.Value.(type) {
		case promql.Matrix:
			result.Value = truncate(&a, v, limit)
		case promql.Vector:
			result.Value = truncate(&a, v, limit)
		}
		a.data = func(out *encoder) {
			out.raw(`{"resultType":"` + string(result.Value.Type()) + `","result":`)
			out.result(result.Value)
			if wantStats {
				out.raw(`,"stats":`)
				out.marshalled(new(stats.NewQueryStats(query.Stats()).Builtin()))
			}
			out.raw("}")
		}
		return a, nil
	}
}

func (h *Handler) formatQuery(p *params) work {
	text := p.query()
	return func(context.Context, promread.Queryable) (answer, error) {
		formatted, err := promparse.Format(text)
		if err != nil {
			return answer{}, badParameter("query", err)
		}
		return answer{data: func(out *encoder) { out.marshalled(formatted) }}, nil
	}
}
