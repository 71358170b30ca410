package rules

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/template"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// variables are those that Prometheus defines for a rule's templates.
const variables = "{{$labels := .Labels}}{{$externalLabels := .ExternalLabels}}{{$externalURL := .ExternalURL}}{{$value := .Value}}"

// expand makes a new alert of each series of a rule's answer.
func (e *evaluation) expand(ctx context.Context, r *Rule, answer promql.Vector) ([]Alert, error) {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	x := expander{
		evaluation: e, rule: r.Name, templates: map[string]string{}, answers: map[string]promql.Vector{}, memory: budget.Of(ctx).Meter(),
	}
	alerts := make([]Alert, len(answer))
	for i, s := range answer {
		named := labels.NewBuilder(s.Metric).Del(model.MetricNameLabel)
		r.Labels.Range(func(l labels.Label) { named.Set(l.Name, x.text(ctx, l.Value, s)) })
		notes := labels.NewScratchBuilder(r.Annotations.Len())
		r.Annotations.Range(func(l labels.Label) { notes.Add(l.Name, x.text(ctx, l.Value, s)) })
		if ctx.Err() != nil {
			return nil, fmt.Errorf("the templates of %d alerts took over %v; simplify them, or raise --query-timeout", len(answer), e.config.Timeout)
		}
		if x.err != nil {
			return nil, x.err
		}
		alerts[i] = Alert{
			Labels: named.Set(model.AlertNameLabel, r.Name).Labels(), Annotations: notes.Labels(),
			Value: strconv.FormatFloat(s.F, 'e', -1, 64), ActiveAt: e.at, Rule: r.Key,
		}
	}
	return alerts, nil
}

// expander expands the templates of one rule.
type expander struct {
	*evaluation
	rule string
	// templates has the bounded form of each source.
	templates map[string]string
	// answers spares a query that the templates of many alerts ask.
	answers map[string]promql.Vector
	memory  *budget.Meter
	bytes   int64
	// err is a failure that is not the template's own. It fails the rule, because an error's
	// text in a label would end one alert and start another.
	err error
}

// text gives a template's own error in the place of its text, as Prometheus does.
func (x *expander) text(ctx context.Context, source string, s promql.Sample) string {
	text, err := x.execute(ctx, source, s)
	if err != nil {
		text = fmt.Sprintf("<error expanding template: %s>", err)
	}
	x.charge(2 * len(text))
	// JSON would change any other bytes, and the stored alert would then not be recognised.
	return strings.ToValidUTF8(text, "\ufffd")
}

func (x *expander) execute(ctx context.Context, source string, s promql.Sample) (_ string, err error) {
	if !strings.Contains(source, "{{") {
		return source, nil
	}
	if x.templates[source] == "" {
		if x.templates[source], err = bounded(variables + source); err != nil {
			return "", err
		}
	}
	external, at := &x.config.ExternalURL, model.TimeFromUnixNano(x.at.UnixNano())
	data := template.AlertTemplateData(s.Metric.Map(), nil, external.String(), s)
	t := template.NewTemplateExpander(ctx, x.templates[source], "__alert_"+x.rule, data, at, x.ask, external, nil)
	t.Funcs((&bounds{ctx: ctx}).funcs())
	return t.Expand()
}

func (x *expander) ask(ctx context.Context, query string, at time.Time) (promql.Vector, error) {
	if answer, asked := x.answers[query]; asked {
		return answer, nil
	}
	answer, err := x.query(ctx, query, at)
	if errors.Is(err, fault.ErrTryAgain) || errors.Is(err, fault.ErrDamaged) {
		x.err = fmt.Errorf("a template's query: %w", err)
	}
	if err != nil {
		return nil, err
	}
	for _, s := range answer {
		x.charge(64 + int(s.Metric.ByteSize()))
	}
	x.answers[query] = answer
	return answer, nil
}

func (x *expander) charge(bytes int) {
	x.bytes += int64(bytes)
	if err := x.memory.Reach(x.bytes); err != nil {
		x.err = err
	}
}
