package tsapi

import (
	"context"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// maxSelectedLabels is RedisTimeSeries's limit.
const maxSelectedLabels = 50

// parseFilters wants at least one expression that names the values of a label.
func parseFilters(ctx context.Context, expressions []string) ([]keyspace.Filter, error) {
	const filterBytes, valueBytes = 256, 96
	bytes := 0
	for _, expression := range expressions {
		bytes += filterBytes + valueBytes*strings.Count(expression, ",")
	}
	if err := budget.Of(ctx).Hold(bytes); err != nil {
		return nil, err
	}
	filters, narrows := make([]keyspace.Filter, len(expressions)), false
	for i, expression := range expressions {
		filter, ok := parseFilter(expression)
		if !ok {
			return nil, refusal("ERR TSDB: failed parsing labels")
		}
		filters[i], narrows = filter, narrows || !filter.Negated && !slices.Contains(filter.Values, "")
	}
	if !narrows {
		return nil, refusal("ERR TSDB: please provide at least one matcher")
	}
	return filters, nil
}

// parseFilter reads label=value, label=(value,...) or label=, or one of them with != for =.
// As in RedisTimeSeries, each character of the operator ends a word, so a==b and a=b=c mean a=b.
func parseFilter(expression string) (filter keyspace.Filter, ok bool) {
	operators := []string{"!=(", "!=", "=(", "="}
	i := slices.IndexFunc(operators, func(operator string) bool { return strings.Contains(expression, operator) })
	if i < 0 {
		return filter, false
	}
	operator := operators[i]
	label, rest := cutWord(expression, operator)
	if label == "" {
		return filter, false
	}
	value, _ := cutWord(rest, operator)
	filter = keyspace.Filter{Label: label, Negated: operator[0] == '!'}
	if !strings.HasSuffix(operator, "(") {
		filter.Values = []string{value}
		return filter, true
	}
	list, closed := strings.CutSuffix(value, ")")
	if list != "" {
		filter.Values = strings.Split(list, ",")
	}
	return filter, closed && !slices.Contains(filter.Values, "")
}

// cutWord returns the first run of characters that are not separators.
func cutWord(text, separators string) (word, rest string) {
	text = strings.TrimLeft(text, separators)
	if end := strings.IndexAny(text, separators); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// shownLabels says which of each key's labels a reply has.
type shownLabels struct {
	all      bool
	selected []string
}

// selectionEnds has the keywords that end the list after SELECTED_LABELS.
var selectionEnds = options{"AGGREGATION", "COUNT", "FILTER", "FILTER_BY_TS", "FILTER_BY_VALUE", "GROUPBY", "LIMIT", "REDUCE"}

func parseShownLabels(args options) (shown shownLabels, _ error) {
	names, selects := args.after("SELECTED_LABELS")
	if end := slices.IndexFunc(names, selectionEnds.has); end >= 0 {
		names = names[:end]
	}
	shown = shownLabels{all: args.has("WITHLABELS"), selected: names}
	switch {
	case selects && shown.all:
		return shown, refusal("ERR TSDB: cannot accept WITHLABELS and SELECT_LABELS together")
	case selects && len(names) == 0:
		return shown, refusal("ERR TSDB: SELECT_LABELS should have at least 1 parameter")
	case len(names) > maxSelectedLabels:
		return shown, refusal("ERR TSDB: reached max size for SELECT_LABELS")
	}
	return shown, nil
}

// write finds a selected label in any letter case, and writes null for one that is missing.
func (s shownLabels) write(out *resp.Writer, labels []keyspace.Label) {
	if s.all {
		beginEntries(out, len(labels))
		for _, label := range labels {
			writeLabel(out, label)
		}
		return
	}
	beginEntries(out, len(s.selected))
	for _, name := range s.selected {
		label := keyspace.Label{Name: name}
		if i := slices.IndexFunc(labels, func(l keyspace.Label) bool { return strings.EqualFold(l.Name, name) }); i >= 0 {
			label = labels[i]
		}
		writeLabel(out, label)
	}
}

func writeLabel(out *resp.Writer, label keyspace.Label) {
	if !out.RESP3 {
		out.Array(2)
	}
	out.Bulk(label.Name)
	if label.Value == "" {
		out.Null()
	} else {
		out.Bulk(label.Value)
	}
}

// beginEntries begins what is a map in RESP3, and in RESP2 an array with an array for each entry.
func beginEntries(out *resp.Writer, n int) {
	if out.RESP3 {
		out.Map(n)
	} else {
		out.Array(n)
	}
}

// beginEntry begins an entry whose name is followed by so many fields, and in RESP3 by some extra ones.
func beginEntry(out *resp.Writer, name string, fields, extra int) {
	if out.RESP3 {
		out.Bulk(name)
		out.Array(fields + extra)
	} else {
		out.Array(1 + fields)
		out.Bulk(name)
	}
}
