package timeseries

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestGoRedisWorksUnchanged(t *testing.T) {
	address, _ := serve(t, redistest.Start(t))
	inBothProtocols(t, address)
}

func TestGoRedisGetsTheSameFromTheModule(t *testing.T) {
	inBothProtocols(t, redistest.TimeSeries(t, prefix).Options().Addr)
}

func inBothProtocols(t *testing.T, address string) {
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			client := redis.NewClient(&redis.Options{Addr: address, Protocol: protocol, ClientName: "thermostat"})
			defer client.Close()
			callEverything(t, client)
		})
	}
}

// gives fails the test unless a call succeeded with a result.
func gives[T any](t *testing.T, call interface{ Result() (T, error) }, want T) {
	t.Helper()
	got, err := call.Result()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v: %v\n%s", call, err, diff)
	}
}

// prints is for results whose types depend on the protocol.
func prints(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want it to have %s", got, want)
	}
}

func callEverything(t *testing.T, c *redis.Client) {
	const hall, attic, hourly, visits = prefix + ":hall", prefix + ":attic", prefix + ":hourly", prefix + ":visits"
	ctx, rooms := t.Context(), []string{"kind=room"}
	labels := map[string]string{"kind": "room"}
	points := func(pairs ...float64) (points []redis.TSTimestampValue) {
		for i := 0; i < len(pairs); i += 2 {
			points = append(points, redis.TSTimestampValue{Timestamp: int64(pairs[i]), Value: pairs[i+1]})
		}
		return points
	}

	gives(t, c.Ping(ctx), "PONG")
	gives(t, c.TSCreateWithArgs(ctx, hall, &redis.TSOptions{Retention: 9000, ChunkSize: 128, Encoding: "UNCOMPRESSED", Labels: labels}), "OK")
	gives(t, c.TSCreate(ctx, hourly), "OK")
	gives(t, c.TSCreateRuleWithArgs(ctx, hall, hourly, redis.Max, 100, &redis.TSCreateRuleOptions{}), "OK")
	gives(t, c.TSAdd(ctx, hall, 10, 20.5), 10)
	gives(t, c.TSAddWithArgs(ctx, attic, 10, 30, &redis.TSOptions{Labels: labels, DuplicatePolicy: "LAST"}), 10)
	gives(t, c.TSMAdd(ctx, [][]any{{hall, 20, 21.5}, {hall, 110, 19}, {attic, 20, 31}}), []int64{20, 110, 20})
	prints(t, c.TSAdd(ctx, hall, 10, 0).Err(), "DUPLICATE_POLICY is set to BLOCK")
	prints(t, c.TSCreate(ctx, hall).Err(), "key already exists")
	gives(t, c.TSAlter(ctx, attic, &redis.TSAlterOptions{IgnoreMaxTimeDiff: 5, IgnoreMaxValDiff: 1}), "OK")
	gives(t, c.TSAdd(ctx, attic, 22, 31.5), 20)

	gives(t, c.TSGet(ctx, hourly), points(0, 21.5)[0])
	gives(t, c.TSGetWithArgs(ctx, hourly, &redis.TSGetOptions{Latest: true}), points(100, 19)[0])
	gives(t, c.TSRange(ctx, hall, 0, 100), points(10, 20.5, 20, 21.5))
	gives(t, c.TSRevRange(ctx, hall, 0, 100), points(20, 21.5, 10, 20.5))
	gives(t, c.TSRangeWithArgs(ctx, hall, 0, 200, &redis.TSRangeOptions{Aggregator: redis.Sum, BucketDuration: 50, Empty: true}), points(0, 42, 50, 0, 100, 19))
	gives(t, c.TSRevRangeWithArgs(ctx, hall, 0, 200, &redis.TSRevRangeOptions{FilterByValue: []int{20, 30}, Count: 1}), points(20, 21.5))
	gives(t, c.TSQueryIndex(ctx, rooms), []string{attic, hall})
	prints(t, must(c.TSMGet(ctx, rooms).Result())[attic], "[20 31]")
	prints(t, must(c.TSMGetWithArgs(ctx, rooms, &redis.TSMGetOptions{WithLabels: true}).Result())[hall], "room")
	prints(t, must(c.TSMRange(ctx, 0, 200, rooms).Result())[attic], "[[10 30] [20 31]]")
	prints(t, must(c.TSMRevRange(ctx, 0, 200, rooms).Result())[attic], "[[20 31] [10 30]]")
	prints(t, must(c.TSMRangeWithArgs(ctx, 0, 100, rooms, &redis.TSMRangeOptions{GroupByLabel: "kind", Reducer: "sum"}).Result())["kind=room"], "[[10 50.5] [20 52.5]]")
	prints(t, must(c.TSMRevRangeWithArgs(ctx, 0, 200, rooms, &redis.TSMRevRangeOptions{Aggregator: redis.Avg, BucketDuration: 100}).Result())[hall], "[[100 19] [0 21]]")
	prints(t, must(c.TSInfo(ctx, hall).Result()), "totalSamples:3")
	prints(t, must(c.TSInfoWithArgs(ctx, hall, &redis.TSInfoOptions{Debug: true}).Result()), "keySelfName:"+hall)

	for i, pipe := range []redis.Pipeliner{c.Pipeline(), c.TxPipeline()} {
		pipe.TSIncrByWithArgs(ctx, visits, 5, &redis.TSIncrDecrOptions{Timestamp: 1})
		pipe.TSDecrByWithArgs(ctx, visits, 2, &redis.TSIncrDecrOptions{Timestamp: 1})
		total := pipe.TSGet(ctx, visits)
		must(pipe.Exec(ctx))
		gives(t, total, points(1, float64(3*(i+1)))[0])
	}
	must(c.TSIncrBy(ctx, visits, 10).Result())
	must(c.TSDecrBy(ctx, visits, 1).Result())
	prints(t, must(c.TSGet(ctx, visits).Result()).Value, "15")

	gives(t, c.TSDeleteRule(ctx, hall, hourly), "OK")
	gives(t, c.TSCreateRule(ctx, attic, hourly, redis.Avg, 100), "OK")
	gives(t, c.TSDel(ctx, hall, 0, 50), 2)
	gives(t, c.Expire(ctx, hall, time.Hour), true)
	gives(t, c.Persist(ctx, hall), true)
	gives(t, c.Type(ctx, hall), "TSDB-TYPE")
	prints(t, slices.Collect(c.Scan(ctx, 0, prefix+":a*", 1).Iterator().Vals(ctx)), "["+attic+"]")
	gives(t, c.Del(ctx, hall, attic, hourly, visits), 4)
}
