package tsapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// tsRange is TS.RANGE key from to [option...].
func tsRange(r *request, reverse bool) error {
	key, err := r.view.Key(r.args[1])
	if err != nil {
		return err
	}
	q, err := parseRange(r.args[2:], reverse)
	if err != nil {
		return err
	}
	return r.writeRanges(q, []*keyspace.Key{key}, func(*keyspace.Key) {})
}

// A multiRange is the arguments of TS.MRANGE.
type multiRange struct {
	*rangeQuery
	shown   shownLabels
	filters []keyspace.Filter
	// reducer is set if keys are grouped by a label.
	reducer tsquery.Aggregator
	groupBy string
}

// tsMRange is TS.MRANGE from to [option...] FILTER filter... [GROUPBY label REDUCE reducer].
func tsMRange(r *request, reverse bool) error {
	m, err := parseMultiRange(r.ctx, r.args[1:], reverse)
	if err != nil {
		return err
	}
	keys, err := r.view.Select(m.filters)
	if err != nil {
		return err
	}
	if m.reducer.Valid() {
		return r.writeGroups(m, keys)
	}
	aggregators := make([]string, len(m.Aggregators))
	for i, aggregator := range m.Aggregators {
		aggregators[i] = aggregator.String()
	}
	beginEntries(r.out, len(keys))
	return r.writeRanges(m.rangeQuery, keys, func(key *keyspace.Key) {
		beginEntry(r.out, key.Name, 2, 1)
		m.shown.write(r.out, key.Labels)
		writeMetadata(r.out, "aggregators", aggregators)
	})
}

// writeMetadata writes a field that only RESP3 has.
func writeMetadata(out *resp.Writer, name string, list []string) {
	if !out.RESP3 {
		return
	}
	out.Map(1)
	out.Bulk(name)
	writeStrings(out, list)
}

func parseMultiRange(ctx context.Context, args options, reverse bool) (m multiRange, err error) {
	if m.rangeQuery, err = parseRange(args, reverse); err != nil {
		return m, err
	}
	filter, end := args.index("FILTER"), args.index("GROUPBY")
	if filter < 0 {
		return m, refusal("ERR TSDB: missing FILTER argument")
	}
	if m.shown, err = parseShownLabels(args); err != nil {
		return m, err
	}
	if end < 0 {
		end = len(args)
	}
	if end < filter {
		return m, refusal("ERR TSDB: GROUPBY should always come after filter")
	}
	if end == filter+1 {
		return m, refusal("ERR TSDB: missing labels for filter argument")
	}
	m.filters, err = parseFilters(ctx, args[filter+1:end])
	if err != nil || end == len(args) {
		return m, err
	}
	err = m.parseGroupBy(args[end+1:])
	return m, err
}

// parseGroupBy reads label REDUCE reducer.
func (m *multiRange) parseGroupBy(args options) error {
	if len(args) != 3 || !isWord(args[1], "REDUCE") {
		return errArity
	}
	reducer, known := tsquery.ParseAggregator(args[2])
	if !known || reducer == tsquery.First || reducer == tsquery.Last || reducer == tsquery.TWA {
		return refusal("ERR TSDB: Invalid reducer type")
	}
	if len(m.Aggregators) > 1 {
		return refusal("ERR TSDB: GROUPBY is not allowed when multiple aggregators are specified")
	}
	m.groupBy, m.reducer = args[0], reducer
	return nil
}

// writeGroups holds the rows of one group's keys at a time.
func (r *request) writeGroups(m multiRange, keys []*keyspace.Key) error {
	groups := map[string][]*keyspace.Key{}
	for _, key := range keys {
		if i := slices.IndexFunc(key.Labels, func(l keyspace.Label) bool { return l.Name == m.groupBy }); i >= 0 {
			groups[key.Labels[i].Value] = append(groups[key.Labels[i].Value], key)
		}
	}
	values := slices.Sorted(maps.Keys(groups))
	keys = nil
	for _, value := range values {
		keys = append(keys, groups[value]...)
	}
	// Buckets are read forwards for either command, so only samples can be counted from the end.
	member := *m.rangeQuery
	if m.Reverse && len(m.Aggregators) > 0 {
		member.Reverse, member.Count = false, 0
	}

	beginEntries(r.out, len(groups))
	group := tsquery.Group{Memory: budget.Of(r.ctx).Meter()}
	scan := rangeScan{request: r, query: &member, keys: keys}
	return scan.run(func(_ int, rows *keyRows) error {
		rows.Arrange(member.Reverse, 0)
		members := groups[values[0]]
		if err := group.Add(&rows.Table); err != nil || group.Len() < len(members) {
			return err
		}
		reduced, err := group.Reduce(r.ctx, m.reducer)
		if err != nil {
			return err
		}
		reduced.Arrange(m.Reverse, m.Count)
		m.beginGroup(r.out, values[0], members)
		r.out.Array(len(reduced.Times))
		writeRows(r.out, reduced)
		values = values[1:]
		return r.out.Err()
	})
}

// beginGroup writes all of a group's entry but its rows.
func (m *multiRange) beginGroup(out *resp.Writer, value string, members []*keyspace.Key) {
	sources := make([]string, len(members))
	for i, key := range members {
		sources[i] = key.Name
	}
	labels := []keyspace.Label{
		{Name: m.groupBy, Value: value},
		{Name: "__reducer__", Value: m.reducer.String()},
		{Name: "__source__", Value: strings.Join(sources, ",")},
	}
	if out.RESP3 && m.shown.all {
		labels = labels[:1]
	}
	beginEntry(out, m.groupBy+"="+value, 2, 2)
	m.shown.write(out, labels)
	writeMetadata(out, "reducers", []string{m.reducer.String()})
	writeMetadata(out, "sources", sources)
}
