package tsapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// These replies are not those of RedisTimeSeries 8.8, as the ones in testdata/reads.txt are.
func TestReads(t *testing.T) {
	t.Parallel()
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0), Budget: budget.New(16<<20, 2)})

	t.Run("keys side by side", func(t *testing.T) {
		dial(t, addr).talk(`
			TS.CREATE a LABELS room hall kind heat => +OK
			TS.CREATE count LABELS room attic => +OK
			TS.MADD a 1 1 a 2 2 a 31 3 count 2 5 count 14 6 => [:1 :2 :31 :2 :14]
			TS.NRANGE 2 a count - 20 => [[:1 [+1 +NaN]] [:2 [+2 +5]] [:14 [+NaN +6]]]
			TS.NREVRANGE 3 a count a - + COUNT 2 => [[:31 [+3 +NaN +3]] [:14 [+NaN +6 +NaN]]]
			TS.NREVRANGE 2 a count - 20 AGGREGATION first,last sum 10 => [[:10 [+NaN +NaN +6]] [:0 [+1 +2 +5]]]
			TS.NRANGE 1 a 10 29 AGGREGATION last,count 10 EMPTY => [[:10 [+2 +0]] [:20 [+2 +0]]]
			TS.NRANGE 0 a - + => -ERR TSDB: numkeys must be a positive integer
			TS.NRANGE 9223372036854775807 a - + => -ERR wrong number of arguments for 'ts.nrange' command
			TS.NRANGE 2 a absent - + => -ERR TSDB: the key does not exist
			TS.NRANGE 2 a a - + AGGREGATION sum 10 => -ERR TSDB: the number of AGGREGATION arguments must be equal to numkeys
			TS.NRANGE 2 a a - + AGGREGATION sum sum sum 10 => -ERR TSDB: the number of AGGREGATION arguments …
			TS.NRANGE 2 a a - + AGGREGATION sum mean 10 => -ERR TSDB: Unknown aggregation type
			TS.NRANGE 2 a a - + AGGREGATION sum sum x => -ERR TSDB: Couldn't parse AGGREGATION

			TS.QUERYLABELS LABELS => ["kind" "room"]
			TS.QUERYLABELS VALUES room => ["attic" "hall"]
			TS.QUERYLABELS values room FILTER kind=heat => ["hall"]
			TS.QUERYLABELS VALUES => -ERR wrong number of arguments for 'ts.querylabels' command
			TS.QUERYLABELS KEYS => -ERR TSDB: unknown subtype, must be one of LABELS|VALUES
			TS.QUERYLABELS LABELS a=b => -ERR TSDB: unknown argument, expected FILTER
			TS.QUERYLABELS LABELS FILTER => -ERR TSDB: FILTER given with no filter expressions`)
	})

	t.Run("from a time on", func(t *testing.T) {
		reader, writer := dial(t, addr), dial(t, addr)
		reader.talk(`
			TS.READ log - => []
			TS.ADD log 1 1 => :1
			TS.ADD log 2 2 => :2
			TS.READ log - MAX_COUNT 1 => [[:1 +1]]
			TS.READ log + BLOCK 0 1 => [[:2 +2]]
			TS.READ log $ => []
			TS.READ log 2 BLOCK 1 5 => [[:2 +2]]
			TS.READ log x => -TSDB: invalid timestamp
			TS.READ log - BLOCK 1 => -ERR wrong number of arguments for 'ts.read' command
			TS.READ log - BLOCK -1 1 => -TSDB: BLOCK milliseconds must be a non-negative integer
			TS.READ log - BLOCK 1 0 => -TSDB: BLOCK min_count must be a positive integer
			TS.READ log - MAX_COUNT 0 => -TSDB: MAX_COUNT must be a positive integer
			TS.READ log - MAX_COUNT 1 BLOCK 1 2 => -TSDB: BLOCK min_count must be <= MAX_COUNT
			MULTI => +OK
			TS.READ log 2 BLOCK 0 1 => +QUEUED
			TS.READ log $ BLOCK 0 1 => +QUEUED
			EXEC => [[[:2 +2]] -TSDB: blocking TS.READ (with BLOCK) is not allowed inside MULTI…`)
		reader.send("TS.READ later 3 BLOCK 0 2\r\n")
		writer.talk(`
			TS.ADD later 2 2 => :2
			TS.ADD later 3 3 => :3
			TS.ADD later 4 4 => :4`)
		reader.expect("TS.READ", "[[:3 +3] [:4 +4]]")
	})

	t.Run("right where the module is wrong", func(t *testing.T) {
		dial(t, addr).talk(`
			TS.ADD close 1 12345.6789 => :1
			TS.ADD close 2 12345.679 => :2
			TS.RANGE close - + AGGREGATION std.p 10 => [[:0 +…E-5]]
			TS.CREATE line => +OK
			TS.MADD line 0 0 line 5 900 line 40 40 => [:0 :5 :40]
			TS.RANGE line 0 29 FILTER_BY_VALUE 0 99 AGGREGATION twa 10 BUCKETTIMESTAMP + EMPTY => [[:10 +5] [:20 +15] [:30 +24.5]]`)
	})

	t.Run("limits", func(t *testing.T) {
		c := dial(t, addr)
		for i := range 40 {
			c.talk(fmt.Sprintf("TS.ADD gap%d 0 1 LABELS gap wide => :0\nTS.ADD gap%[1]d 99999 1 => :99999", i))
		}
		c.talk(`
			TS.ADD gap0 253402300799999 1 => :253402300799999
			TS.RANGE gap0 - + AGGREGATION sum 1 EMPTY => -ERR TSDB: EMPTY would add more than 10000000 buckets; …
			TS.RANGE gap0 - + COUNT 2 AGGREGATION sum 1 EMPTY => [[:0 +1] [:1 +0]]
			TS.MRANGE - 99999 AGGREGATION sum 1 EMPTY FILTER gap=wide GROUPBY gap REDUCE sum => -ERR TSDB: …--request-memory
			TS.RANGE gap1 - + AGGREGATION ` + strings.Repeat("sum,", 16) + `sum 1 => -ERR TSDB: Too many aggregation types
			TS.MGET SELECTED_LABELS ` + strings.Repeat("a ", 51) + `FILTER a=b => -ERR TSDB: reached max size for SELECT_LABELS`)
	})
}
