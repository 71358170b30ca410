package keyspace_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/series"
)

type (
	op       = keyspace.Op
	args     = keyspace.Args
	settings = keyspace.Settings
)

// server is one process's keyspace, with a clock that stands at the millisecond in now.
type server struct {
	*keyspace.Keyspace
	t     testing.TB
	store *series.Store
	now   *atomic.Int64
}

const epoch = 1_800_000_000_000

func open(t testing.TB, client redis.UniversalClient, store string, tweaks ...func(*series.Options)) server {
	t.Helper()
	s := server{t: t, now: new(atomic.Int64)}
	s.now.Store(epoch)
	options := series.Options{NoUpkeep: true, Clock: func() time.Time { return time.UnixMilli(s.now.Load()) }}
	for _, tweak := range tweaks {
		tweak(&options)
	}
	db, err := series.Open(t.Context(), client, options)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s.store = db.Store(store)
	s.Keyspace = seam.Keys(s.store)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func on(kind keyspace.Kind, key string) op { return op{Kind: kind, Key: []byte(key)} }

func with(kind keyspace.Kind, key string, a args) op {
	return op{Kind: kind, Key: []byte(key), Args: &a}
}

func create(key string, s settings) op { return with(keyspace.Create, key, args{Settings: s}) }

func add(key string, t int64, v float64) op {
	return op{Kind: keyspace.Add, Key: []byte(key), Time: t, Value: v}
}

func upsert(key string, t int64, v float64, policy keyspace.Policy) op {
	return op{Kind: keyspace.Add, Key: []byte(key), Time: t, Value: v, OnDuplicate: policy}
}

func increment(key string, t int64, v float64) op {
	return op{Kind: keyspace.Increment, Key: []byte(key), Time: t, Value: v}
}

func deleteRange(key string, from, to int64) op {
	return op{Kind: keyspace.DeleteRange, Key: []byte(key), Time: from, Args: &args{To: to}}
}

func rule(source, destination string, a tsquery.Aggregator, width, align int64) op {
	return with(keyspace.CreateRule, source, args{Other: []byte(destination), Aggregator: a, Grid: tsquery.Grid{Width: width, Align: align}})
}

func rename(from, to string) op { return with(keyspace.Rename, from, args{Other: []byte(to)}) }

func expireAt(key string, t int64, when keyspace.Conditions) op {
	return op{Kind: keyspace.ExpireAt, Key: []byte(key), Time: t, Args: &args{When: when}}
}

func relabel(key string, labels ...keyspace.Label) op {
	return with(keyspace.Alter, key, args{Fields: keyspace.SetLabels, Settings: settings{Labels: labels}})
}

// do carries out ops that must succeed, and returns the last.
func (s server) do(ops ...op) op {
	s.t.Helper()
	s.Do(s.t.Context(), ops)
	for i, o := range ops {
		if o.Err != nil {
			s.t.Fatalf("op %d, on %q: %v", i, o.Key, o.Err)
		}
	}
	return ops[len(ops)-1]
}

func (s server) try(o op) op {
	ops := []op{o}
	s.Do(s.t.Context(), ops)
	return ops[0]
}

func (s server) read(read func(*keyspace.View) error) {
	s.t.Helper()
	must(s.t, s.Read(s.t.Context(), read))
}

// samplesIn returns a key's samples as "time=value time=value".
func samplesIn(v *keyspace.View, name string) (string, error) {
	k, err := v.Key(name)
	if err != nil {
		return "", err
	}
	var all []string
	err = v.Scan(keyspace.Scan{Keys: []*keyspace.Key{k}, To: keyspace.MaxTime, Visit: func(_ int, samples []keyspace.Sample) (int, error) {
		for _, s := range samples {
			all = append(all, fmt.Sprintf("%d=%v", s.Time, s.Value))
		}
		return len(samples), nil
	}})
	return strings.Join(all, " "), err
}

func (s server) expect(key, want string) {
	s.t.Helper()
	var got string
	s.read(func(v *keyspace.View) (err error) {
		got, err = samplesIn(v, key)
		return err
	})
	if got != want {
		s.t.Errorf("%s has %q, want %q", key, got, want)
	}
}

func (s server) stats(name string) (stats keyspace.Stats) {
	s.t.Helper()
	s.read(func(v *keyspace.View) error {
		k, err := v.Key(name)
		if err == nil {
			stats, err = v.Stats(k)
		}
		return err
	})
	return stats
}

// describe returns all that a view can tell of the keys.
func describe(v *keyspace.View) (string, error) {
	keys, err := v.Select(nil)
	if err != nil {
		return "", err
	}
	latest, err := v.Last(keys, keyspace.GetLatest)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for i, k := range keys {
		samples, err := samplesIn(v, k.Name)
		if err != nil {
			return "", err
		}
		stats, err := v.Stats(k)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&text, k.Name, k.Attributes, latest[i], stats.Samples, stats.First, stats.Last, samples)
	}
	return text.String(), nil
}
