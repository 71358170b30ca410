package keyspace_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func impatient(o *series.Options) { o.Patience = 100 * time.Millisecond }

// unconfirmed opens a server whose writes wait for a replica that has died.
func unconfirmed(t *testing.T, client *redis.Client, store string) server {
	replica := redistest.StartReplica(t, client.Options().Addr)
	s := open(t, client, store, impatient, func(o *series.Options) { o.Ack.Replicas = 1 })
	replica.Kill()
	return s
}

// eachShardDamaged runs a test on a store of two shards and 16 keys, once with each shard's catalog damaged.
// The test gets an increment for each key, which has had one already.
func eachShardDamaged(t *testing.T, test func(client *redis.Client, store string, ops []op, repair func())) {
	client := redistest.Start(t).Client()
	db, err := series.Open(t.Context(), client, series.Options{NoUpkeep: true})
	must(t, err)
	defer db.Close()
	for damaged, store := range []string{"first", "second"} {
		_, err = db.Create(t.Context(), store, series.Settings{Keyed: true, Shards: 2})
		must(t, err)
		var ops []op
		for i := range 16 {
			ops = append(ops, increment(fmt.Sprint("k", i), 1, 1))
		}
		open(t, client, store).do(ops...)
		pages := client.Keys(t.Context(), "*:"+store+":*}:page:0").Val()
		slices.Sort(pages)
		sound := client.Get(t.Context(), pages[damaged]).Val()
		must(t, client.Set(t.Context(), pages[damaged], "damage", 0).Err())
		test(client, store, ops, func() { must(t, client.Set(t.Context(), pages[damaged], sound, 0).Err()) })
	}
}

func TestEachOpGetsItsOwnShardsFailure(t *testing.T) {
	t.Parallel()
	eachShardDamaged(t, func(client *redis.Client, store string, ops []op, repair func()) {
		// The other shard stores its ops, with no replica to confirm them.
		unconfirmed(t, client, store).Do(t.Context(), ops)
		repair()
		reader, outcomes := open(t, client, store), map[bool]bool{}
		for _, o := range ops {
			stored := reader.do(on(keyspace.Get, string(o.Key))).Found == 2
			outcomes[stored] = true
			if o.Err == nil || errors.Is(o.Err, fault.ErrOutcomeUnknown) != stored {
				t.Errorf("%s: stored is %v, and the error %v", o.Key, stored, o.Err)
			}
		}
		if len(outcomes) != 2 {
			t.Errorf("the outcomes are %v, want both", outcomes)
		}
	})
}

func TestAFlushThatIsCutShortSaysSo(t *testing.T) {
	t.Parallel()
	eachShardDamaged(t, func(client *redis.Client, store string, ops []op, repair func()) {
		s := open(t, client, store)
		failure := s.Read(t.Context(), (*keyspace.View).Flush)
		repair()
		s.read(func(v *keyspace.View) error {
			left, _, err := v.Count()
			if failure == nil || errors.Is(failure, fault.ErrOutcomeUnknown) != (left < len(ops)) {
				t.Errorf("%d keys are left, and the error is %v", left, failure)
			}
			return err
		})
	})
}

func TestARepeatIsNotConfirmedByAnAttemptThatWasNot(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	open(t, client, "ts").do(add("a", 1, 1), add("b", 1, 1))
	s := unconfirmed(t, client, "ts")
	s.gives(on(keyspace.Delete, "b"), fault.ErrOutcomeUnknown)
	s.gives(on(keyspace.Delete, "b"), fault.ErrTryAgain)
	s.gives(on(keyspace.Get, "a"), 1)
}

func TestATransactionThatIsTooLargeFailsNoOther(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(), "ts")
	var adds, deletes []op
	for i := range int64(1400) {
		adds, deletes = append(adds, add("k", i, 1)), append(deletes, deleteRange("k", i, i))
	}
	s.do(adds...)
	small := []op{add("other", 1, 1)}
	errs, err := s.AsOneGroup(t.Context(), deletes, small)
	must(t, err)
	if !errors.Is(errs[0], fault.ErrTooLarge) || errs[1] != nil {
		t.Errorf("got %v", errs)
	}
	s.expect("other", "1=1")
	if n := s.stats("k").Samples; n != 1400 {
		t.Errorf("%d samples are left", n)
	}
}

// readAround reads a key, with something between the first lookup and its scan.
func (s server) readAround(name string, between func()) (times []int64, _ error) {
	between = sync.OnceFunc(between)
	err := s.Read(s.t.Context(), func(v *keyspace.View) error {
		k, err := v.Key(name)
		if err != nil {
			return err
		}
		between()
		times = nil
		return v.Scan(keyspace.Scan{Keys: []*keyspace.Key{k}, To: 9, Visit: func(_ int, samples []keyspace.Sample) (int, error) {
			for _, sample := range samples {
				times = append(times, sample.Time)
			}
			return len(samples), nil
		}})
	})
	return times, err
}

func TestAReadShowsNoOtherKeysSamples(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	reader, other := open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")
	other.do(add("k", 1, 1))
	times, err := reader.readAround("k", func() {
		other.do(on(keyspace.Delete, "k"))
		must(t, other.store.Flush(t.Context()))
		_, err := other.store.Sweep(t.Context())
		must(t, err)
		other.do(add("successor", 2, 1))
	})
	if !errors.Is(err, keyspace.ErrNoKey) {
		t.Errorf("a key whose ref was reused has %v: %v", times, err)
	}

	other.do(add("live", 3, 1), add("next", 4, 1))
	times, err = reader.readAround("live", func() { other.do(rename("next", "live")) })
	if fmt.Sprint(times) != "[4]" || err != nil {
		t.Errorf("a key that was replaced has %v: %v", times, err)
	}

	times, err = reader.readAround("live", func() { reader.do(rename("live", "old"), add("live", 1, 1)) })
	if fmt.Sprint(times) != "[4]" || err != nil {
		t.Errorf("a key whose name was taken again has %v: %v", times, err)
	}
}

func TestAScanOfManyKeysShowsNoneAsEmptyThatNeverWas(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	reader, other := open(t, redis.Client(), "ts"), open(t, redis.Client(), "ts")
	other.do(add("a", 1, 1), add("b", 2, 1), add("c", 3, 1), add("d", 4, 1))
	between := sync.OnceFunc(func() { other.do(on(keyspace.Delete, "a"), rename("c", "b")) })
	var times []int64
	reader.read(func(v *keyspace.View) error {
		keys, err := v.Select(nil)
		must(t, err)
		between()
		times = make([]int64, len(keys))
		return v.Scan(keyspace.Scan{Keys: keys, To: 9, Visit: func(i int, samples []keyspace.Sample) (int, error) {
			times[i] = samples[0].Time
			return 1, nil
		}})
	})
	if fmt.Sprint(times) != "[3 4]" {
		t.Errorf("the keys' first times are %v", times)
	}
}

func TestAGetShowsNoKeyAsEmptyThatNeverWas(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	proxy := redistest.StartProxy(t, redis.Addr)
	reader, other := open(t, proxy.Client(), "ts"), open(t, redis.Client(), "ts")
	// The key is deleted before each of the get's requests in turn.
	for step, reached := 1, true; reached; step++ {
		reader.do(add("k", 1, 1))
		other.do(add("k", 2, 1))
		var left atomic.Int64
		left.Store(int64(step))
		held, release := proxy.Hold(func([]byte) bool { return left.Add(-1) == 0 })
		got := make(chan op, 1)
		go func() { got <- reader.try(on(keyspace.Get, "k")) }()
		select {
		case <-held:
			other.do(on(keyspace.Delete, "k"))
		case o := <-got:
			got <- o
			reached = false
			left.Store(0)
		}
		release()
		if o := <-got; o.N != 2 && !errors.Is(o.Err, keyspace.ErrNoKey) {
			t.Errorf("step %d: the last time is %d: %v", step, o.N, o.Err)
		}
	}
}

func TestADamagedKeyDoesNotStopTheEnginesSweep(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	first := open(t, client, "ts")
	first.do(create("k", settings{Retention: 10}), add("k", 1, 1))
	must(t, first.store.Flush(t.Context()))
	must(t, client.Set(t.Context(), client.Keys(t.Context(), "*:p:0").Val()[0], "damage", 0).Err())
	// Only the engine's sweep changes the time that the shard has of it.
	marker := client.Keys(t.Context(), "*:ts:{*shard").Val()[0]
	before := client.HGet(t.Context(), marker, "swept").Val()
	_, err := open(t, client, "ts").store.Sweep(t.Context())
	if after := client.HGet(t.Context(), marker, "swept").Val(); !errors.Is(err, fault.ErrDamaged) || after == before {
		t.Errorf("the time of the last sweep went from %q to %q: %v", before, after, err)
	}
}
