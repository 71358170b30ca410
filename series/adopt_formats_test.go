package series_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// newYear is 2024-01-01T00:00:00Z, or 1704067200.
const newYear = 1704067200 * second

type dataset = map[string][]series.Point

// seed runs commands, one a line.
func seed(t *testing.T, client redis.UniversalClient, commands string) {
	t.Helper()
	pipe := client.Pipeline()
	for line := range strings.Lines(strings.TrimSpace(commands)) {
		var args []any
		for _, word := range strings.Fields(line) {
			args = append(args, strings.Trim(word, `"`))
		}
		pipe.Do(t.Context(), args...)
	}
	_, err := pipe.Exec(t.Context())
	check(t, err)
}

// contents returns all of a store, with times counted from newYear.
func contents(t *testing.T, store *series.Store) dataset {
	t.Helper()
	all := dataset{}
	for rq := (series.RangeQuery{Span: series.AllTime(), Limit: 50_000}); ; {
		page, err := store.Range(t.Context(), rq)
		check(t, err)
		for _, s := range page.Series {
			name := s.Series.String()
			for _, p := range s.Points {
				all[name] = append(all[name], at(p.Time-newYear, p.Value))
			}
		}
		rq.Cursor = page.Next
		if rq.Cursor == "" {
			return all
		}
	}
}

func adoptAll(t *testing.T, store *series.Store, options series.AdoptOptions) series.AdoptReport {
	t.Helper()
	r, err := store.Adopt(t.Context(), options)
	check(t, err)
	equal(t, r.Copied+r.Present+r.Differing+r.Refused+r.Expired+r.Missing, r.Points)
	return r
}

func omitted(omissions []series.Omission) (n int64) {
	for _, o := range omissions {
		n += o.Count
	}
	return n
}

var keyShapes = []struct {
	name, keys, pattern string
	format              series.KeyFormat
	want                dataset
	unreadable, ignored int64
	// doubt is words of the error that must come instead of a guess.
	doubt string
}{{
	name: "strings in every unit", pattern: "ts:{name}:{id}:*",
	keys: `mset ts:temp:7:1704067200 1 ts:temp:7:1704067201000 2 ts:temp:7:x:1704067202000001 3 ts:temp:7:1704067203000002000 -inf
		mset ts:temp:8:2024-01-01T01:00:04+01:00 5.5 ts:temp:8:1704067205.25 6`,
	want: dataset{
		`temp{id="7"}`: {at(0, 1), at(second, 2), at(2*second+1, 3), at(3*second+2, math.Inf(-1))},
		`temp{id="8"}`: {at(4*second, 5.5), at(5250*ms, 6)},
	},
}, {
	name: "what is not a point", pattern: "ts:{name}:*", unreadable: 8, ignored: 1,
	keys: `mset ts:a:1704067200 1 ts:a:1704067201 hot ts:a:1704067202 0x10 ts:a:1704067203 9007199254740993 ts:a:now 1 ts:a:latest 1 ts::1704067200 1
		set ts:a:1704067204 0.` + strings.Repeat("0", 500) + `1e501
		set ts:a:1704067205 ""
		rpush ts:a:list 1`,
	want: dataset{"a": {at(0, 1)}},
}, {
	name: "a time is never a label", pattern: "ts:{name}:{id}", keys: "set ts:a:1704067200 1", unreadable: 1, want: dataset{},
}, {
	name: "hash tags and glob characters", pattern: `cpu[0]:load:{{host...}}_{time}`, keys: "set cpu[0]:load:{a:b}_1704067200 1",
	want: dataset{`cpu_0_load{host="a:b"}`: {at(0, 1)}},
}, {
	name: "a date that could be an epoch", pattern: "ts:{name}:*", keys: "set ts:a:2044010100 1", doubt: "--time-unit",
}, {
	name: "a stated layout", pattern: "ts:{name}:{time}", format: series.KeyFormat{KeyTime: "%Y%m%d%H", Zone: time.FixedZone("", 3600)},
	keys: "set ts:a:2024010102 1", want: dataset{"a": {at(hour, 1)}},
}, {
	name: "a stated unit", pattern: "*", format: series.KeyFormat{Name: "a", TimeUnit: "ms"}, ignored: -1,
	keys: "zadd z 5 1", want: dataset{"a": {at(5*ms-newYear, 1)}},
}, {
	name: "day-sliced sorted sets", pattern: "z:{name}:*", unreadable: 2,
	keys: `zadd z:a:20240101 1704067200.123 1.5 1704067201 1704067201:2 1704067202 1704067202:4:10 1704067202 1704067202:3:9
		zadd z:a:20240102 1704153600 1704153600500:5:uuid 1704153601 6:1704153601 1704153602 1704067200:7
		zadd z:lex:all 0 1704067200000:8`,
	want: dataset{
		"a":   {at(123*ms, 1.5), at(second, 2), at(2*second, 3), at(2*second, 4), at(24*hour+500*ms, 5)},
		"lex": {at(0, 8)},
	},
}, {
	name: "a sorted set scored by value", pattern: "z:{name}", keys: "zadd z:a 21.5 1704067200", doubt: `key "z:a", at "1704067200"`,
}, {
	name: "hashes of full times", pattern: "h:{name}:*", unreadable: 1,
	keys: "hset h:a:1 1704067200 1 1704067260 2 count 2", want: dataset{"a": {at(0, 1), at(minute, 2)}},
}, {
	name: "hashes of offsets", pattern: "h:{name}:{time}", format: series.KeyFormat{OffsetUnit: time.Minute}, unreadable: 1,
	keys: "hset h:a:1704067200 0 1 59 2 1704067200 3\nhset h:a:2024-01-02 1 4",
	want: dataset{"a": {at(0, 1), at(59*minute, 2), at(24*hour+minute, 4)}},
}, {
	name: "numbered buckets", pattern: "h:{name}:{time}", format: series.KeyFormat{KeyTime: "1h", OffsetUnit: time.Second},
	keys: "hset h:a:473353 7 1", want: dataset{"a": {at(hour+7*second, 1)}},
}, {
	name: "offsets of no stated unit", pattern: "h:{name}:{time}", format: series.KeyFormat{TimeUnit: "s"},
	keys: "hset h:a:1704067200 7 1", doubt: "--offset-unit",
}, {
	name: "streams", pattern: "x:{name}", unreadable: 1,
	keys: "xadd x:air 1704067200000-9 value 1 temp 2\nxadd x:air 1704067200000-10 value 3 note hi",
	want: dataset{"air": {at(0, 1), at(0, 3)}, "air_temp": {at(0, 2)}},
}, {
	name: "streams with a time and labels", pattern: "x:{name}", unreadable: 1,
	format: series.KeyFormat{TimeField: "ts", LabelFields: []string{"room"}, ValueFields: []string{"temp"}},
	keys:   "xadd x:air * ts 1704067201 room A temp 1 note hi\nxadd x:air * ts 2024-01-01T00:00:00Z room A temp 2\nxadd x:air * temp 3",
	want:   dataset{`air_temp{room="A"}`: {at(0, 2), at(second, 1)}},
}, {
	name: "a stream with two times", pattern: "x:{name}", keys: "xadd x:air * ts 1704067201 temp 1", doubt: "--time-field",
},
	{name: "parts that touch", pattern: "{name}{id}", keys: "ping", doubt: "where {id} starts"},
	{name: "a part used twice", pattern: "{id}:{id}", keys: "ping", doubt: "twice"},
	{name: "an unknown unit", pattern: "*", format: series.KeyFormat{TimeUnit: "h"}, keys: "ping", doubt: "not a time unit"},
}

func TestAdoptReadsEachShapeOfKey(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for _, c := range keyShapes {
		t.Run(c.name, func(t *testing.T) {
			check(t, client.FlushAll(t.Context()).Err())
			store := start(t, client).create(t, series.Settings{Duplicates: series.KeepAll, Precision: series.Microseconds})
			if c.ignored < 0 { // All the store's own.
				c.ignored = client.DBSize(t.Context()).Val()
			}
			seed(t, client, c.keys)
			options := series.AdoptOptions{Pattern: c.pattern, Format: c.format}
			if c.doubt != "" {
				_, err := store.Adopt(t.Context(), options)
				wantError(t, err, series.ErrInvalid, c.doubt)
				equal(t, contents(t, store), dataset{})
				return
			}
			report := adoptAll(t, store, options)
			equal(t, contents(t, store), c.want)
			equal(t, []int64{omitted(report.Unreadable), omitted(report.Ignored)}, []int64{c.unreadable, c.ignored})
			equal(t, report.Complete(), c.unreadable == 0)
		})
	}
}

func TestAdoptReadsRedisTimeSeries(t *testing.T) {
	url := os.Getenv("REDOUBT_TEST_TIMESERIES_URL")
	if url == "" {
		t.Skip("set REDOUBT_TEST_TIMESERIES_URL to a server that has RedisTimeSeries")
	}
	t.Parallel()
	for _, protocol := range []int{2, 3} {
		options, err := redis.ParseURL(url)
		check(t, err)
		options.Protocol = protocol
		source, prefix := redis.NewClient(options), "adopt-"+redisx.NewToken()
		t.Cleanup(func() {
			check(t, source.Unlink(context.Background(), prefix+":a", prefix+":a-max", prefix+":b", prefix+":empty").Err())
			_ = source.Close()
		})
		commands := `ts.create KEY:a labels __name__ temp room A
			ts.create KEY:a-max labels __name__ temp room A
			ts.createrule KEY:a KEY:a-max aggregation max 2000000
			ts.create KEY:empty
			ts.add KEY:b 1704067200001 0.30000000000000004 labels __name__ load`
		for i := range 2500 {
			commands += fmt.Sprintf("\nts.add KEY:a %d %d", 1704067200000+1000*i, i)
		}
		seed(t, source, strings.ReplaceAll(commands, "KEY", prefix))

		store := start(t, redistest.Start(t).Client()).create(t, series.Settings{})
		report := adoptAll(t, store, series.AdoptOptions{Pattern: prefix + ":*", Origin: source})
		equal(t, contents(t, store), dataset{
			`temp{room="A"}`: ramp(0, 2500),
			"load":           {at(ms, 0.30000000000000004)},
			`temp{compaction="` + prefix + `:a-max",room="A"}`: {at(-1200*second, 799)},
		})
		equal(t, report.Complete() && report.Keys == 4 && report.SourceBytes > 0, true)
	}
}
