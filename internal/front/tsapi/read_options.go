package tsapi

import (
	"math"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// RedisTimeSeries's limits. It ignores the timestamps past the last that it takes.
const (
	maxAggregators = 16
	maxFilterTimes = 128
)

// options are arguments that may come in any order. As in RedisTimeSeries, a keyword counts where
// it first stands, in any letter case, and words that mean nothing are ignored.
type options []string

func (o options) index(word string) int { return keyword(o, word) }

func (o options) has(word string) bool { return keyword(o, word) >= 0 }

// after returns all that follows a keyword.
func (o options) after(word string) (rest options, found bool) {
	if i := o.index(word); i >= 0 {
		return o[i+1:], true
	}
	return nil, false
}

// A rangeQuery is what the range commands have in common.
type rangeQuery struct {
	tsquery.Query
	latest bool
}

// parseRange reads a range's two ends and the options after them. The order of its checks
// decides which of several errors a client sees.
func parseRange(args options, reverse bool) (*rangeQuery, error) {
	q := &rangeQuery{Query: tsquery.Query{Reverse: reverse}, latest: args.has("LATEST")}
	var err error
	if q.From, q.To, err = parseBounds(args[0], args[1]); err != nil {
		return nil, err
	}
	for _, parse := range []func(options) error{q.parseCount, q.parseAggregation, q.parseAlign, q.parseValues, q.parseTimes} {
		if err := parse(args); err != nil {
			return nil, err
		}
	}
	q.To = min(q.To, math.MaxInt64-1)
	return q, nil
}

func (q *rangeQuery) parseCount(args options) error {
	rest, found := args.after("COUNT")
	// The word is also the name of an aggregator.
	for _, word := range []string{"AGGREGATION", "REDUCE"} {
		if named, _ := args.after(word); found && len(named) == len(rest)+1 {
			rest, found = rest.after("COUNT")
		}
	}
	if !found {
		return nil
	}
	if len(rest) == 0 {
		return refusal("ERR TSDB: COUNT argument is missing")
	}
	count, ok := resp.ParseInt(rest[0])
	if !ok {
		return refusal("ERR TSDB: Couldn't parse COUNT")
	}
	if count < 1 {
		return refusal("ERR TSDB: Invalid COUNT value")
	}
	q.Count = count
	return nil
}

// parseAggregation reads AGGREGATION aggregators width, and right after them [BUCKETTIMESTAMP which] and [EMPTY].
func (q *rangeQuery) parseAggregation(args options) (err error) {
	at := args.index("AGGREGATION")
	if at < 0 {
		return nil
	}
	ok := false
	if at+2 < len(args) {
		q.Grid.Width, ok = resp.ParseInt(args[at+2])
	}
	if !ok {
		return refusal("ERR TSDB: Couldn't parse AGGREGATION")
	}
	if q.Aggregators, err = parseAggregators(args[at+1]); err != nil {
		return err
	}
	if q.Grid.Width <= 0 {
		return refusal("ERR TSDB: bucketDuration must be greater than zero")
	}
	empty := args.index("EMPTY")
	q.Empty = empty >= 0
	if q.Empty && empty != at+3 && empty != at+5 {
		return refusal("ERR TSDB: EMPTY flag should be the 3rd or 5th flag after AGGREGATION flag")
	}
	stamp := args.index("BUCKETTIMESTAMP")
	if stamp < 0 {
		return nil
	}
	if stamp != at+3 && stamp != at+4 {
		return refusal("ERR TSDB: BUCKETTIMESTAMP flag should be the 3rd or 4th flag after AGGREGATION flag")
	}
	return q.parseBucketTimestamp(args[stamp+1:])
}

func parseAggregators(list string) (aggregators []tsquery.Aggregator, _ error) {
	for name := range strings.SplitSeq(list, ",") {
		aggregator, known := tsquery.ParseAggregator(name)
		switch {
		case name == "" && list != "":
			return nil, refusal("ERR TSDB: Empty aggregation type in list")
		case len(aggregators) == maxAggregators:
			return nil, refusal("ERR TSDB: Too many aggregation types")
		case !known:
			return nil, refusal("ERR TSDB: Unknown aggregation type")
		}
		aggregators = append(aggregators, aggregator)
	}
	return aggregators, nil
}

func (q *rangeQuery) parseBucketTimestamp(rest options) error {
	if len(rest) == 0 {
		return errArity
	}
	switch strings.ToLower(rest[0]) {
	case "-", "start":
	case "~", "mid":
		q.Offset = q.Grid.Width / 2
	case "+", "end":
		q.Offset = q.Grid.Width
	default:
		return refusal("ERR TSDB: unknown BUCKETTIMESTAMP parameter")
	}
	return nil
}

func (q *rangeQuery) parseAlign(args options) error {
	rest, found := args.after("ALIGN")
	if !found {
		return nil
	}
	if len(rest) == 0 {
		return errArity
	}
	word := strings.ToLower(rest[0])
	atStart, atEnd := word == "-" || word == "start", word == "+" || word == "end"
	align, isTime := parseTimestamp(word)
	switch {
	case !atStart && !atEnd && !isTime:
		return refusal("ERR TSDB: unknown ALIGN parameter")
	case len(q.Aggregators) == 0:
		return refusal("ERR TSDB: ALIGN parameter can only be used with AGGREGATION")
	case atStart && args[0] == "-":
		return refusal("ERR TSDB: start alignment can only be used with explicit start timestamp")
	case atEnd && args[1] == "+":
		return refusal("ERR TSDB: end alignment can only be used with explicit end timestamp")
	case atStart:
		align = q.From
	case atEnd:
		align = q.To
	}
	q.Grid.Align = align
	return nil
}

func (q *rangeQuery) parseValues(args options) error {
	rest, found := args.after("FILTER_BY_VALUE")
	if !found {
		return nil
	}
	if len(rest) < 2 {
		return refusal("ERR TSDB: FILTER_BY_VALUE one or more arguments are missing")
	}
	least, ok := resp.ParseDouble(rest[0])
	if !ok {
		return refusal("ERR TSDB: Couldn't parse MIN")
	}
	most, ok := resp.ParseDouble(rest[1])
	if !ok {
		return refusal("ERR TSDB: Couldn't parse MAX")
	}
	q.Values = &tsquery.Bounds{Min: least, Max: most}
	return nil
}

func (q *rangeQuery) parseTimes(args options) error {
	rest, found := args.after("FILTER_BY_TS")
	for _, text := range rest[:min(len(rest), maxFilterTimes)] {
		t, ok := parseTimestamp(text)
		if !ok {
			break
		}
		q.Times = append(q.Times, t)
	}
	if found && len(q.Times) == 0 {
		return refusal("ERR TSDB: FILTER_BY_TS one or more arguments are missing")
	}
	slices.Sort(q.Times)
	return nil
}
