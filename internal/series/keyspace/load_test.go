package keyspace_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// orders give the time of a key's i-th of n samples. n is not a multiple of 7919.
var orders = map[string]func(i, n int64) int64{
	"forwards":  func(i, _ int64) int64 { return i },
	"backwards": func(i, n int64) int64 { return n - 1 - i },
	"jittered":  func(i, _ int64) int64 { return i ^ 1 },
	"scattered": func(i, n int64) int64 { return i * 7919 % n },
}

// fleet makes keys, each with a rule that counts its samples by the sixty if ruled is set.
func fleet(s server, size int, ruled bool) (keys [][]byte) {
	var ops []op
	for i := range size {
		name := fmt.Sprint("sensor:", i)
		keys, ops = append(keys, []byte(name)), append(ops, create(name, settings{}))
		if ruled {
			ops = append(ops, create(name+":count", settings{}), rule(name, name+":count", tsquery.Count, 60, 0))
		}
	}
	s.do(ops...)
	return keys
}

// load gives each key n samples, in batches of 1,000 that go round the keys.
func load(s server, keys [][]byte, n int64, order func(i, n int64) int64) {
	ops := make([]op, 0, 1000)
	for i := range n {
		for j, key := range keys {
			ops = append(ops, op{Kind: keyspace.AddExisting, Key: key, Time: order(i, n), Value: float64(rand.IntN(300)) / 10})
			if len(ops) == cap(ops) || i == n-1 && j == len(keys)-1 {
				s.do(ops...)
				ops = ops[:0]
			}
		}
	}
}

func TestALoadInAnyOrderTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for name, order := range orders {
		const size, n, batches = 50, 120, 6
		var made atomic.Int64
		client := server.Client()
		client.AddHook(redistest.Observer(func(...redis.Cmder) { made.Add(1) }))
		first := open(t, client, name)
		keys := fleet(first, size, true)
		load(first, keys, n/2, func(i, _ int64) int64 { return order(i, n) })
		must(t, first.store.Flush(t.Context()))
		// The second half comes after a restart.
		s := open(t, client, name)
		s.do(on(keyspace.Exists, "sensor:0"))
		made.Store(0)
		load(s, keys, n/2, func(i, _ int64) int64 { return order(n/2+i, n) })
		if got := made.Load(); got > 4*batches {
			t.Errorf("%s: %d round trips for %d samples", name, got, size*n/2)
		}
		s.expect("sensor:7:count", "0=60")
		s.opens("sensor:7:count", 60, 60)
		s.gives(add("sensor:7", 33, 1), keyspace.ErrDuplicate)
	}
}

// A series this long has parts of its own, and is far more than the cache may hold.
func TestLateSamplesInALongSeries(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(), "ts")
	const n = 6000
	keys := fleet(s, 1, false)
	load(s, keys, n, func(i, _ int64) int64 { return 2 * i })
	must(t, s.store.Flush(t.Context()))
	must(t, s.LimitCache(t.Context(), 10, 1000))
	var ops []op
	for i := range int64(300) {
		ops = append(ops, add("sensor:0", i*7919%(2*n), 1))
	}
	s.Do(t.Context(), ops)
	for _, o := range ops {
		if (o.Err == nil) != (o.Time%2 == 1) {
			t.Fatalf("at %d: %v", o.Time, o.Err)
		}
	}
	s.gives(deleteRange("sensor:0", 0, keyspace.MaxTime), n+150)
}

func BenchmarkScan(b *testing.B) {
	s := open(b, redistest.Start(b).Client(), "ts")
	load(s, fleet(s, 1000, false), 3600, orders["forwards"])
	must(b, s.store.Flush(b.Context()))
	for b.Loop() {
		s.read(func(v *keyspace.View) error {
			keys, err := v.Select(nil)
			must(b, err)
			return v.Scan(keyspace.Scan{Keys: keys, To: keyspace.MaxTime, Visit: func(int, []keyspace.Sample) (int, error) { return 0, nil }})
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	redis, stores := redistest.Start(b), 0
	for name, order := range orders {
		for _, size := range []int{1, 1000} {
			for _, ruled := range []bool{false, true} {
				b.Run(fmt.Sprintf("%s/keys=%d/rules=%t", name, size, ruled), func(b *testing.B) {
					stores++
					s := open(b, redis.Client(), fmt.Sprint("s", stores))
					keys := fleet(s, size, ruled)
					b.ReportAllocs()
					b.ResetTimer()
					load(s, keys, int64(b.N/size+1), order)
				})
			}
		}
	}
}
