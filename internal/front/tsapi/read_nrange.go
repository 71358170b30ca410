package tsapi

import (
	"slices"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// tsNRange is TS.NRANGE numkeys key... from to [option...], whose AGGREGATION has aggregators for each key.
// It answers with a row for each time, which has the values of all the keys.
func tsNRange(r *request, reverse bool) error {
	n, ok := resp.ParseInt(r.args[1])
	if !ok || n <= 0 {
		return refusal("ERR TSDB: numkeys must be a positive integer")
	}
	if n > int64(len(r.args)-4) {
		return errArity
	}
	const keyBytes = 768 // Each has its description, its query and its table.
	if err := budget.Of(r.ctx).Hold(int(n) * keyBytes); err != nil {
		return err
	}
	queries, err := parseRanges(r.args[2+n:], int(n), reverse)
	if err != nil {
		return err
	}
	keys := make([]*keyspace.Key, n)
	for i := range keys {
		if keys[i], err = r.view.Key(r.args[2+i]); err != nil {
			return err
		}
	}
	group := tsquery.Group{Memory: budget.Of(r.ctx).Meter()}
	scan := rangeScan{request: r}
	for start, end := 0, 0; start < len(keys); start = end {
		// Keys that follow each other and have the same aggregators share a scan.
		for end < len(keys) && slices.Equal(queries[end].Aggregators, queries[start].Aggregators) {
			end++
		}
		scan.query, scan.keys = &queries[start], keys[start:end]
		if err := scan.run(func(_ int, rows *keyRows) error { return group.Add(&rows.Table) }); err != nil {
			return err
		}
	}
	joined, err := group.Join(r.ctx, reverse, queries[0].Count)
	if err != nil {
		return err
	}
	r.out.Array(len(joined.Times))
	for i := 0; i < len(joined.Times) && r.out.Err() == nil; i++ {
		r.out.Array(2)
		r.out.Int(joined.Times[i])
		r.out.Array(joined.Width)
		for _, value := range joined.Row(i) {
			r.out.Value(value)
		}
	}
	return nil
}

// parseRanges returns a query for each of n keys.
func parseRanges(args options, n int, reverse bool) ([]rangeQuery, error) {
	var aggregators [][]tsquery.Aggregator
	if lists, found := args.after("AGGREGATION"); found && n > 1 {
		var err error
		if aggregators, err = parseAggregatorLists(lists, n); err != nil {
			return nil, err
		}
		args = slices.Concat(args[:len(args)-len(lists)+1], lists[n:])
	}
	q, err := parseRange(args, reverse)
	if err != nil {
		return nil, err
	}
	q.Symmetric = true
	queries := slices.Repeat([]rangeQuery{*q}, n)
	for i := range aggregators {
		queries[i].Aggregators = aggregators[i]
	}
	return queries, nil
}

func parseAggregatorLists(args options, n int) (lists [][]tsquery.Aggregator, _ error) {
	for _, arg := range args {
		if _, isWidth := resp.ParseInt(arg); isWidth {
			break
		}
		list, err := parseAggregators(arg)
		if err != nil && len(lists) == n {
			break // It stands where the width should, and is refused as that.
		}
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
		if len(lists) > n {
			break
		}
	}
	if len(lists) != n {
		return nil, refusal("ERR TSDB: the number of AGGREGATION arguments must be equal to numkeys")
	}
	return lists, nil
}
