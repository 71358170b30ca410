package promapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/front/promread"
	"github.com/redoubt/redoubt/series"
)

const (
	maxSteps = 11_000
	// maxNotes bounds an answer's warnings, and again its infos.
	maxNotes = 10
)

func (h *Handler) instantQuery(p *params) work {
	return h.evaluation(p, promread.Query{Start: p.time("time", h.config.Now())})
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
	return h.evaluation(p, promread.Query{Start: start, End: end, Step: step})
}

func (h *Handler) evaluation(p *params, query promread.Query) work {
	text, limit, wantStats := p.query(), p.limit(), p.Form.Get("stats") != ""
	query.Lookback, query.MaxSamples = p.duration("lookback_delta", 0), h.config.MaxSamples
	return func(ctx context.Context, store *series.Store) (a answer, err error) {
		began := time.Now()
		if query.Expr, err = promparse.Expr(text); err != nil {
			return a, badParameter("query", err)
		}
		parsing := time.Since(began)
		result, err := promread.Evaluate(ctx, store, query)
		if errors.As(err, new(promread.BadQuery)) {
			return a, badParameter("query", err)
		} else if err != nil {
			return a, err
		}
		took := time.Since(began)
		a.warnings, a.infos = result.Notes.AsStrings(text, maxNotes, maxNotes)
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
				out.raw(statistics(result, parsing, took))
			}
			out.raw("}")
		}
		return a, nil
	}
}

// statistics has Prometheus's fields. Reading and sorting are part of the evaluation here.
func statistics(result promread.Result, parsing, took time.Duration) string {
	return fmt.Sprintf(`,"stats":{"timings":{"evalTotalTime":%[1]f,"resultSortTime":0,"queryPreparationTime":%[2]f,"innerEvalTime":%[3]f,`+
		`"execQueueTime":0,"execTotalTime":%[1]f},"samples":{"totalQueryableSamples":%[4]d,"samplesRead":%[4]d,"seriesTouched":%[5]d,"peakSamples":%[6]d}}`,
		took.Seconds(), parsing.Seconds(), (took - parsing).Seconds(), result.Read, result.Series, result.Peak)
}

func (h *Handler) formatQuery(p *params) work {
	text := p.query()
	return func(context.Context, *series.Store) (answer, error) {
		formatted, err := promparse.Format(text)
		if err != nil {
			return answer{}, badParameter("query", err)
		}
		return answer{data: func(out *encoder) { out.marshalled(formatted) }}, nil
	}
}
