package promread

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"

	"github.com/redoubt/redoubt/internal/base/fault"
	stored "github.com/redoubt/redoubt/internal/series/labels"
)

// relabel changes each row's labels.
func (e *evaluation) relabel(g grid, input node, change func(labels.Labels) (labels.Labels, error)) node {
	return e.distinct(g, func(ctx context.Context, emit sink) error {
		return input(ctx, func(worker int, r row) (err error) {
			if r.labels, err = change(r.labels); err != nil {
				return err
			}
			return emit(worker, r)
		})
	})
}

func withoutName(l labels.Labels) labels.Labels { return l.DropReserved(schema.IsMetadataLabel) }

func (e *evaluation) dropName(g grid, input node) node {
	return e.relabel(g, input, func(l labels.Labels) (labels.Labels, error) { return withoutName(l), nil })
}

// maxLabelValue keeps nested calls from doubling a value for ever.
const maxLabelValue = stored.MaxBytes

func labelTooLong(call *parser.Call, name string) error {
	return fault.Newf(fault.ErrTooLarge, "%s would give the label %.80q a value of more than %d bytes; build a shorter one", call.Func.Name, name, maxLabelValue)
}

func textArguments(call *parser.Call) (texts []string) {
	for _, arg := range call.Args[1:] {
		texts = append(texts, unwrap(arg).(*parser.StringLiteral).Val)
	}
	return texts
}

func isBadName(name string) bool { return !model.UTF8Validation.IsValidLabelName(name) }

func (p *planner) labelReplace(call *parser.Call, g grid) node {
	texts := textArguments(call)
	target, replacement, source := texts[0], texts[1], texts[2]
	pattern, err := regexp.Compile("^(?s:" + texts[3] + ")$")
	if err != nil || isBadName(target) {
		return p.general(call, g)
	}
	references := strings.Count(replacement, "$")
	return p.relabel(g, p.plan(call.Args[0], g), func(l labels.Labels) (labels.Labels, error) {
		from := l.Get(source)
		groups := pattern.FindStringSubmatchIndex(from)
		if groups == nil {
			return l, nil
		}
		const mostToBuild = 1 << 20
		if references*len(from) > mostToBuild {
			return l, labelTooLong(call, target)
		}
		to := pattern.ExpandString(nil, replacement, from, groups)
		if len(to) > maxLabelValue {
			return l, labelTooLong(call, target)
		}
		return labels.NewBuilder(l).Set(target, string(to)).Labels(), nil
	})
}

func (p *planner) labelJoin(call *parser.Call, g grid) node {
	texts := textArguments(call)
	target, separator, sources := texts[0], texts[1], texts[2:]
	if isBadName(target) || slices.ContainsFunc(sources, isBadName) {
		return p.general(call, g)
	}
	return p.relabel(g, p.plan(call.Args[0], g), func(l labels.Labels) (labels.Labels, error) {
		var to strings.Builder
		for i, source := range sources {
			if i > 0 {
				to.WriteString(separator)
			}
			to.WriteString(l.Get(source))
			if to.Len() > maxLabelValue {
				return l, labelTooLong(call, target)
			}
		}
		return labels.NewBuilder(l).Set(target, to.String()).Labels(), nil
	})
}

// grouping picks some of a row's labels: those that it names or, if without, all others but the name.
type grouping struct {
	names   []string
	without bool
}

func newGrouping(names []string, without bool) grouping {
	names = slices.Clone(names)
	if without {
		names = append(names, model.MetricNameLabel, model.MetricTypeLabel, model.MetricUnitLabel)
	}
	slices.Sort(names)
	return grouping{slices.Compact(names), without}
}

// key returns bytes that stand for the picked labels, in buffer if they fit.
func (by grouping) key(buffer []byte, l labels.Labels) []byte {
	if by.without {
		return l.BytesWithoutLabels(buffer, by.names...)
	}
	return l.BytesWithLabels(buffer, by.names...)
}

func (by grouping) pick(l labels.Labels) labels.Labels {
	picked := labels.NewScratchBuilder(l.Len())
	l.Range(func(label labels.Label) {
		if _, named := slices.BinarySearch(by.names, label.Name); named != by.without {
			picked.Add(label.Name, label.Value)
		}
	})
	return picked.Labels()
}
