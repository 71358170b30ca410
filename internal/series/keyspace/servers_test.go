package keyspace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// race has two connections of each server send the same samples and increments. In each round, it also
// increments two keys in a transaction, which must find them equal.
func race(t *testing.T, servers []server) {
	const rounds = 15
	servers[0].do(create("{k}", settings{}), create("{k}sum", settings{}), rule("{k}", "{k}sum", tsquery.Count, 5, 0))
	var admitted atomic.Int64
	var all sync.WaitGroup
	for _, s := range append(servers, servers...) {
		all.Go(func() {
			for i := range int64(rounds) {
				ops := []op{add("{k}", i, 1), add("backwards", rounds-i, 1), increment("counter", keyspace.Now, 1), upsert("total", i%3, 1, keyspace.Sum)}
				s.Do(t.Context(), ops)
				for j, o := range ops {
					if o.Err == nil && j < 2 {
						admitted.Add(1)
					} else if o.Err != nil && (j >= 2 || !errors.Is(o.Err, keyspace.ErrDuplicate)) {
						t.Errorf("%s: %v", o.Key, o.Err)
					}
				}
				incrementBoth(t, s)
			}
		})
	}
	all.Wait()
	if admitted.Load() != 2*rounds {
		t.Errorf("%d samples were admitted, want %d", admitted.Load(), 2*rounds)
	}
	n := 2 * len(servers) * rounds
	servers[0].expect("counter", fmt.Sprintf("%d=%d", epoch, n))
	servers[0].expect("total", fmt.Sprintf("0=%d 1=%[1]d 2=%[1]d", n/3))
	servers[0].expect("{k}sum", "0=5 5=5")
	servers[0].expect("{t}b", fmt.Sprint("1=", n))
}

func incrementBoth(t *testing.T, s server) {
	var a, b string
	err := s.Atomically(t.Context(), []keyspace.Step{
		{Ops: []op{increment("{t}a", 1, 1), increment("{t}b", 1, 1)}},
		{Read: func(v *keyspace.View) (err error) {
			if a, err = samplesIn(v, "{t}a"); err != nil {
				return err
			}
			b, err = samplesIn(v, "{t}b")
			return err
		}},
	})
	if err != nil || a != b {
		t.Errorf("a transaction saw %q and %q: %v", a, b, err)
	}
}

func TestServersRace(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	race(t, []server{open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")})
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	a, b := open(t, cluster.Client(), "ts"), open(t, cluster.Client(), "ts")
	race(t, []server{a, b})
	must(t, a.Read(t.Context(), (*keyspace.View).Flush))

	// A transaction over several shards could not be atomic, so it does nothing.
	var names []string
	var ops []op
	for i := range 16 {
		names = append(names, fmt.Sprint("k", i))
		ops = append(ops, increment(names[i], 1, 10))
	}
	readAll := func(v *keyspace.View) error { _, _ = describe(v); return nil }
	for _, steps := range [][]keyspace.Step{{{Ops: ops}}, {{Ops: ops[:1]}, {Read: readAll}}, {{Read: (*keyspace.View).Flush}}} {
		if err := a.Atomically(t.Context(), steps); !errors.Is(err, keyspace.ErrCrossShard) {
			t.Errorf("a transaction over all shards gave %v", err)
		}
	}
	a.do(ops...)
	b.expectNames(names...)
	crossed := 0
	for _, name := range names {
		a.expect(name, "1=10")
		if errors.Is(a.try(rename(name, "other")).Err, keyspace.ErrCrossShard) {
			crossed++
			a.gives(rename(name, "{"+name+"}2"), 1)
		}
	}
	if crossed == 0 {
		t.Error("no rename crossed shards")
	}
}

func TestABusyServerStarvesNoOther(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	busy, other := open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")
	var stop atomic.Bool
	var sent atomic.Int64
	var flat sync.WaitGroup
	for range 4 {
		flat.Go(func() {
			for ; !stop.Load(); sent.Add(1) {
				if err := busy.try(increment("n", 1, 1)).Err; err != nil {
					t.Error(err)
				}
			}
		})
	}
	const rounds = 20
	for i := range int64(rounds) {
		// The late sample takes a read, so this server is always the slower.
		ops := []op{increment("n", 1, 1), add("late", rounds-i, 1), relabel("n", keyspace.Label{Name: "round", Value: fmt.Sprint(i)})}
		other.Do(t.Context(), ops)
		acknowledged := sent.Load() + i + 1
		got := other.try(on(keyspace.Get, "n"))
		if err := errors.Join(ops[0].Err, ops[1].Err, ops[2].Err, got.Err); err != nil || int64(got.Found) < acknowledged {
			t.Errorf("read %v after %d increments: %v", got.Found, acknowledged, err)
		}
	}
	stop.Store(true)
	flat.Wait()
	other.expect("n", fmt.Sprint("1=", sent.Load()+rounds))
}

func isScript(request []byte) bool { return bytes.Contains(request, []byte("evalsha")) }

func TestALostReplyAppliesNothingTwice(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	s := open(t, proxy.Client(), "ts")
	s.do(increment("n", 1, 1))
	s.do(increment("n", 1, 1))
	for i := range int64(3) {
		proxy.DropReply(isScript)
		// The first of these creates a key, and the others only add samples.
		s.do(increment("n", 1, 1), add("blocked", i, 1))
	}
	s.expect("n", "1=5")
	s.expect("blocked", "0=1 1=1 2=1")
}

func TestVerdictsFollowARollback(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	a, b := open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")
	a.do(create("k", settings{}), create("sum", settings{}), rule("k", "sum", tsquery.Sum, 10, 0), add("k", 1, 1), increment("n", 1, 1))
	must(t, redis.Client().Save(t.Context()).Err())
	a.do(add("k", 5, 2), add("k", 3, 4), increment("n", 1, 10), create("lost", settings{}))
	redis.Restart()
	// The log and the catalog come back to the numbers that the first server knows, with other contents.
	b.do(add("k", 4, 8), create("found", settings{}))
	a.gives(add("k", 3, 16), 3)
	a.gives(add("k", 4, 1), keyspace.ErrDuplicate)
	a.do(add("k", 5, 32), add("k", 10, 0), increment("n", 1, 1))
	a.expect("sum", "0=57")
	a.expect("n", "1=2")
	a.expectNames("k", "sum", "n", "found")
}

func TestDeletesWorkWhenRedisIsFull(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := open(t, client, "ts")
	s.do(add("a", 1, 1), add("b", 1, 1), add("b", 2, 1))
	must(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	s.gives(add("a", 2, 1), fault.ErrTryAgain)
	s.gives(on(keyspace.Get, "a"), 1)
	s.do(deleteRange("b", 2, 2), on(keyspace.Delete, "a"))
	s.expect("b", "1=1")
	s.expectNames("b")
}

func TestADamagedKeyFailsOnlyItsOwnOps(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	first := open(t, client, "ts")
	load(first, fleet(first, 65, true), 2, orders["forwards"])
	must(t, first.store.Flush(t.Context()))
	// The first page has 64 of the sources, with their destinations.
	manifests := client.Keys(t.Context(), "*:p:0").Val()
	must(t, client.Set(t.Context(), manifests[0], "damage", 0).Err())

	s := open(t, client, "ts")
	ops := []op{increment("sensor:64", 5, 1), add("sensor:0", 5, 1), add("sensor:64", 60, 1)}
	s.Do(t.Context(), ops)
	if ops[0].Err != nil || !errors.Is(ops[1].Err, fault.ErrDamaged) || ops[2].Err != nil {
		t.Errorf("got %v, %v and %v", ops[0].Err, ops[1].Err, ops[2].Err)
	}
	s.expect("sensor:64:count", "0=3")
	err := s.Atomically(t.Context(), []keyspace.Step{{Read: func(v *keyspace.View) error { _, err := describe(v); return err }}})
	if !errors.Is(err, fault.ErrDamaged) {
		t.Errorf("a transaction's read gave %v", err)
	}
	s.gives(on(keyspace.Delete, "sensor:0"), 1)
}

func TestAReadFollowsAKeyThatIsRelabelled(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(), "ts")
	s.do(add("k", 1, 1), add("k", 2, 2))
	s.read(func(v *keyspace.View) error {
		k, err := v.Key("k")
		must(t, err)
		s.do(relabel("k", keyspace.Label{Name: "a", Value: "b"}))
		seen := 0
		must(t, v.Scan(keyspace.Scan{Keys: []*keyspace.Key{k}, To: 9, Visit: func(_ int, samples []keyspace.Sample) (int, error) {
			seen += len(samples)
			return len(samples), nil
		}}))
		stats, err := v.Stats(k)
		if seen != 2 || stats.Samples != 2 {
			t.Errorf("the scan saw %d samples and the stats %d, want 2", seen, stats.Samples)
		}
		return err
	})
}

func TestWaitHearsOfAnyServersWrite(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	a, b := open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")
	for i, writer := range []server{b, a, b} {
		written := false
		must(t, a.Wait(t.Context(), "k", func() (bool, error) {
			got := a.try(on(keyspace.Get, "k"))
			if !written {
				written = true
				writer.do(add("k", int64(i+1), 1))
			}
			return got.N == int64(i+1), nil
		}))
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := a.Wait(ctx, "k", func() (bool, error) { cancel(); return false, nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
}
