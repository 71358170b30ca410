package keyspace_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var seeds = flag.Uint64("seeds", 2, "how many random conversations to try")

// conversation makes ops on two sources, which have two rules each at first.
func conversation(r *rand.Rand, n int) (ops []op) {
	keys := []string{"a", "b", "c", "d", "e", "f"}
	newRule := func(source, destination string) op {
		aggregators := []tsquery.Aggregator{tsquery.Sum, tsquery.TWA, tsquery.TWA, tsquery.First, tsquery.CountNaN, tsquery.VarS}
		return rule(source, destination, aggregators[r.IntN(len(aggregators))], 3+r.Int64N(40), r.Int64N(5))
	}
	for _, k := range keys {
		ops = append(ops, create(k, settings{Policy: keyspace.Policy(r.IntN(7)), Retention: r.Int64N(2) * 60}))
	}
	ops = append(ops, add("a", 1, 1), newRule("a", "c"), newRule("a", "d"), newRule("b", "e"), newRule("b", "f"))
	for now := int64(0); len(ops) < n; now += r.Int64N(3) {
		source, key, other := keys[r.IntN(2)], keys[r.IntN(6)], keys[r.IntN(6)]
		value, late := float64(r.IntN(20)), max(now-r.Int64N(1+r.Int64N(100)), 0)
		if value == 0 {
			value = nan
		}
		common := []op{
			add(source, now, value), add(source, now, value), add(source, now, value), add(source, late, value), increment(source, now, 1),
			upsert(source, late, value, keyspace.Policy(r.IntN(7))), on(keyspace.GetLatest, key),
		}
		rare := []op{
			deleteRange(source, late, late+r.Int64N(40)), deleteRange(source, late, now), deleteRange(key, late, late+9), add(key, late, value),
			newRule(source, key), newRule(source, key), with(keyspace.DeleteRule, source, args{Other: []byte(key)}),
			[]op{rename(key, other), on(keyspace.Delete, key), relabel(key, keyspace.Label{Name: "l", Value: other})}[r.IntN(3)],
		}
		if r.IntN(12) == 0 {
			common = rare
		}
		ops = append(ops, common[r.IntN(len(common))])
	}
	return ops
}

// One server that takes an op at a time is the reference. Two that take turns, with batches, transactions,
// folds and hardly any cache, must give the same answers.
func TestAnswersDoNotDependOnBatchesOrCaches(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, name := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("s", seed)
			plain, servers := open(t, client, name+"plain"), []server{open(t, client, name), open(t, client, name)}
			must(t, servers[0].LimitCache(t.Context(), 4, 16))
			for ops := conversation(r, 400); len(ops) > 0; {
				s, batch := servers[r.IntN(2)], ops[:min(len(ops), 1+r.IntN(60))]
				ops = ops[len(batch):]
				compare(t, plain, s, batch, r.IntN(2) == 0)
				if r.IntN(4) == 0 {
					must(t, s.store.Flush(t.Context()))
				}
			}
			if keys, samples, err := servers[0].Cached(t.Context()); keys > 4 || samples > 16 || err != nil {
				t.Errorf("%d keys and %d samples are cached: %v", keys, samples, err)
			}
		})
	}
}

func compare(t *testing.T, plain, s server, batch []op, atomically bool) {
	var got, want string
	into := func(text *string) func(*keyspace.View) error {
		return func(v *keyspace.View) (err error) {
			*text, err = describe(v)
			return err
		}
	}
	reference := slices.Clone(batch)
	if atomically {
		half := len(batch) / 2
		must(t, s.Atomically(t.Context(), []keyspace.Step{{Ops: batch[:half]}, {Ops: batch[half:]}, {Read: into(&got)}}))
	} else {
		s.Do(t.Context(), batch)
		s.read(into(&got))
	}
	for i, o := range batch {
		ref := plain.try(reference[i])
		if got, want := fmt.Sprint(o.N, o.Found, o.Err), fmt.Sprint(ref.N, ref.Found, ref.Err); got != want {
			t.Fatalf("op of kind %d on %s at %d gave %s, want %s", o.Kind, o.Key, o.Time, got, want)
		}
	}
	plain.read(into(&want))
	if got != want {
		t.Fatalf("the keys are\n%s\nwant\n%s", got, want)
	}
}
