package keyspace_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/keyspace"
	"github.com/redoubt/redoubt/internal/series/tsquery"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var nan = math.NaN()

// gives checks an op's N or, if want is an error, its Err.
func (s server) gives(o op, want any) {
	s.t.Helper()
	o = s.try(o)
	if err, fails := want.(error); fails && !errors.Is(o.Err, err) || !fails && (o.Err != nil || int(o.N) != want) {
		s.t.Errorf("op of kind %d on %.20q at %d gave %d and %v, want %v", o.Kind, o.Key, o.Time, o.N, o.Err, want)
	}
}

func TestSemantics(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for name, test := range map[string]func(server){
		"policies": policies, "ignore": ignore, "increments": increments, "retention": retention, "rules": rules,
		"twa": timeWeighted, "links": links, "expiry": expiry, "names": names, "filters": filters, "limits": limits,
	} {
		t.Run(name, func(t *testing.T) { test(open(t, client, name)) })
	}
}

func policies(s server) {
	for policy, want := range map[keyspace.Policy]string{
		keyspace.Block: "1=5 2=NaN 3=5 4=5", keyspace.First: "1=5 2=7 3=5 4=5", keyspace.Last: "1=7 2=7 3=5 4=3",
		keyspace.Min: "1=5 2=NaN 3=5 4=3", keyspace.Max: "1=7 2=NaN 3=5 4=5", keyspace.Sum: "1=12 2=NaN 3=5 4=8",
	} {
		k := policy.String()
		s.do(create(k, settings{Policy: policy}), add(k, 4, 5), add(k, 1, 5), add(k, 2, nan), add(k, 3, 5))
		ops := []op{add(k, 1, 7), add(k, 2, 7), add(k, 3, nan), add(k, 4, 3)}
		s.Do(s.t.Context(), ops)
		for i, o := range ops {
			refused := policy == keyspace.Block || policy >= keyspace.Min && (i == 1 || i == 2)
			if errors.Is(o.Err, keyspace.ErrDuplicate) != refused {
				s.t.Errorf("%s, at %d: %v", k, o.Time, o.Err)
			}
		}
		s.expect(k, want)
	}
	s.gives(upsert("block", 1, 1, keyspace.Sum), 1)
	s.expect("block", "1=6 2=NaN 3=5 4=5")
	s.gives(op{Kind: keyspace.AddExisting, Key: []byte("absent")}, keyspace.ErrNoKey)
	s.gives(create("block", settings{}), keyspace.ErrKeyExists)
}

func ignore(s server) {
	s.do(create("k", settings{Policy: keyspace.Last, Ignore: keyspace.Ignore{Time: 5, Value: 1}}), add("k", 10, 1))
	s.gives(add("k", 15, 2), 10)
	s.gives(add("k", 16, 2), 16)
	s.gives(add("k", 17, 3.5), 17)
	s.gives(upsert("k", 18, 3.5, keyspace.Max), 18)
	s.gives(add("k", 14, 3.5), 14)
	s.gives(add("k", 19, nan), 19)
	s.expect("k", "10=1 14=3.5 16=2 17=3.5 18=3.5 19=NaN")
}

func increments(s server) {
	s.do(increment("k", 5, 2), increment("k", 5, 3), increment("k", 7, -1))
	s.gives(increment("k", 6, 1), keyspace.ErrNotLatest)
	s.expect("k", "5=5 7=4")
	s.do(add("k", epoch+3, 1))
	s.gives(increment("k", keyspace.Now, 1), epoch+3)
	s.do(add("k", epoch+60_000, nan))
	s.gives(increment("k", keyspace.Now, 1), keyspace.ErrNotLatest)
	s.gives(increment("k", epoch+60_000, 1), keyspace.ErrIncrementNaN)
}

// stored counts a key's samples whatever its retention, which it takes away.
func (s server) stored(key string) int64 {
	s.do(with(keyspace.Alter, key, args{Fields: keyspace.SetRetention}))
	return s.stats(key).Samples
}

func (s server) sweep() {
	s.t.Helper()
	must(s.t, s.store.Flush(s.t.Context()))
	_, err := s.store.Sweep(s.t.Context())
	must(s.t, err)
}

func retention(s server) {
	ops := []op{create("k", settings{Retention: 2}), create("src", settings{Retention: 2}), create("dst", settings{}), rule("src", "dst", tsquery.Count, 400, 0)}
	for t := range int64(1000) {
		ops = append(ops, add("k", t, 1), add("src", t, 1))
	}
	s.do(ops...)
	s.expect("k", "997=1 998=1 999=1")
	s.gives(upsert("k", 996, 2, keyspace.Last), keyspace.ErrTooOld)
	s.gives(upsert("k", 997, 2, keyspace.Last), 997)
	s.gives(deleteRange("src", 998, 998), keyspace.ErrDeleteTooOld)
	if got := s.stats("k"); got.Samples != 3 || got.First != 997 || got.Last != 999 || got.Bytes == 0 {
		s.t.Errorf("stats are %+v", got)
	}
	s.sweep()
	if k, src := s.stored("k"), s.stored("src"); k != 3 || src != 200 {
		s.t.Errorf("a sweep left %d samples, and %d of a key with a rule; want 3, and the open bucket's 200", k, src)
	}
	s.do(upsert("src", 999, 2, keyspace.Last), add("src", 1200, 1))
	s.expect("dst", "0=400 400=400 800=200")
}

func (s server) opens(key string, t int64, value float64) {
	s.t.Helper()
	if o := s.do(on(keyspace.GetOpen, key)); o.N != t || o.Found != value {
		s.t.Errorf("the open bucket of %s is %d=%v, want %d=%v", key, o.N, o.Found, t, value)
	}
}

func rules(s server) {
	s.do(add("src", 1, 100), create("dst", settings{}), rule("src", "dst", tsquery.Sum, 10, 5))
	s.opens("dst", -1, 0)
	s.do(add("src", 3, 1), add("src", 6, 2), add("src", 7, nan), add("src", 16, 4), add("src", 36, 8))
	s.expect("dst", "0=1 5=2 15=4")
	s.opens("dst", 35, 8)
	s.do(add("src", 2, 10), add("src", 35, 1), add("src", 27, 16), add("src", 8, 3))
	s.expect("dst", "0=111 5=5 15=4 25=16")
	s.opens("dst", 35, 9)
	s.gives(deleteRange("src", 8, 26), 2)
	s.expect("dst", "0=111 5=2 25=16")
	s.gives(deleteRange("src", 30, math.MaxInt64), 2)
	s.expect("dst", "0=111 5=2")
	s.opens("dst", 25, 16)
	s.do(add("src", 28, 1), add("src", 99, 1))
	s.expect("dst", "0=111 5=2 25=17")
}

func timeWeighted(s server) {
	s.do(create("src", settings{}), create("dst", settings{}), rule("src", "dst", tsquery.TWA, 10, 0),
		add("src", 5, 5), add("src", 15, 15), add("src", 25, 25))
	s.expect("dst", "0=7.5 10=15")
	s.opens("dst", 20, 22.5)
	s.do(upsert("src", 15, 5, keyspace.Last))
	s.expect("dst", "0=7.5 10=7.5")
	s.opens("dst", 20, 20)
}

func links(s server) {
	s.do(create("a", settings{}), create("b", settings{}), create("c", settings{}), rule("a", "b", tsquery.Max, 10, 0))
	s.gives(rule("a", "a", tsquery.Max, 10, 0), keyspace.ErrSameKey)
	s.gives(rule("b", "c", tsquery.Max, 10, 0), keyspace.ErrSourceHasSource)
	s.gives(rule("c", "a", tsquery.Max, 10, 0), keyspace.ErrDestinationHasRules)
	s.gives(rule("c", "b", tsquery.Max, 10, 0), keyspace.ErrDestinationTaken)
	s.gives(with(keyspace.DeleteRule, "a", args{Other: []byte("c")}), keyspace.ErrNoRule)
	s.do(add("c", 7, 7), add("a", 1, 3), rename("a", "x"), rename("b", "c"), add("x", 11, 4))
	s.expect("c", "0=3")
	s.gives(on(keyspace.Exists, "a"), 0)
	s.gives(with(keyspace.RenameIfFree, "x", args{Other: []byte("c")}), 0)
	s.do(on(keyspace.Delete, "c"), create("c", settings{}), add("x", 21, 5))
	s.expect("c", "")
	s.do(rule("x", "c", tsquery.Min, 10, 0), add("x", 22, 6), add("x", 31, 6), with(keyspace.DeleteRule, "x", args{Other: []byte("c")}), add("x", 41, 6))
	s.expect("c", "20=6")
}

func expiry(s server) {
	s.do(add("k", 1, 1), add("swept", 1, 1), expireAt("swept", epoch+1, 0))
	s.gives(on(keyspace.ExpiryTime, "k"), -1)
	s.gives(expireAt("k", epoch+9, keyspace.IfLater), 0)
	s.gives(expireAt("k", epoch+9, keyspace.IfNoExpiry), 1)
	s.gives(expireAt("k", epoch+9, keyspace.IfEarlier), 0)
	s.gives(on(keyspace.Persist, "k"), 1)
	s.gives(expireAt("k", epoch+5, keyspace.IfEarlier), 1)
	s.now.Add(5)
	s.gives(on(keyspace.ExpiryTime, "k"), epoch+5)
	s.now.Add(1)
	s.gives(on(keyspace.ExpiryTime, "k"), -2)
	s.expectNames()
	s.do(add("k", 2, 2))
	s.expect("k", "2=2")
	s.sweep()
	s.now.Store(epoch)
	s.expectNames("k")
	s.gives(expireAt("k", 0, 0), 1)
	s.expectNames()
}

// expectNames pages through the keys.
func (s server) expectNames(want ...string) {
	s.t.Helper()
	s.read(func(v *keyspace.View) (err error) {
		var got []string
		for cursor, more := uint64(0), true; more && err == nil; more = cursor != 0 {
			cursor, err = v.Names(cursor, 2, func(name string) { got = append(got, name) })
		}
		must(s.t, err)
		count, _, err := v.Count()
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || count != len(want) {
			s.t.Errorf("there are %d keys, %q; want %q", count, got, want)
		}
		return err
	})
}

func names(s server) {
	all := []string{"", "\x00", "␛", "␛00", "\xff{a}", "a b", "é\xc3", "\ufffd"}
	for i, name := range all {
		want := keyspace.Attributes{Settings: settings{
			Retention: 9, Policy: keyspace.Sum, Ignore: keyspace.Ignore{Time: 1, Value: 0.5}, ChunkSize: 64, Uncompressed: true,
			Labels: []keyspace.Label{{Name: "z", Value: name + "v"}, {Name: "__name__", Value: "x"}, {Name: name, Value: "y"}},
		}}
		s.do(create(name, want.Settings), add(name, 1, float64(i)))
		s.expect(name, fmt.Sprint("1=", i))
		s.read(func(v *keyspace.View) error {
			keys, err := v.Select([]keyspace.Filter{{Label: name, Values: []string{"y"}}, {Label: "__name__", Values: []string{"x"}}})
			if len(keys) != 1 || keys[0].Name != name || !reflect.DeepEqual(keys[0].Attributes, want) {
				s.t.Errorf("the labels of %q pick %+v", name, keys)
			}
			return err
		})
	}
	s.expectNames(all...)
	must(s.t, s.Read(s.t.Context(), (*keyspace.View).Flush))
	s.expectNames()
}

func filters(s server) {
	room := func(value string) keyspace.Label { return keyspace.Label{Name: "room", Value: value} }
	s.do(add("c", 1, 1), add("b", 1, 1), add("a", 1, 1), relabel("a", room("1")), relabel("b", room("3")))
	s.do(relabel("b", room("2")))
	s.expect("b", "1=1")
	for want, f := range map[string]keyspace.Filter{
		"a": {Values: []string{"1"}}, "ab": {Values: []string{"1", "2"}}, "c": {Values: []string{""}}, "": {Values: []string{"3"}},
		"bc": {Values: []string{"1"}, Negated: true}, "b": {Values: []string{"", "1"}, Negated: true}, "abc": {Negated: true},
	} {
		f.Label = "room"
		s.read(func(v *keyspace.View) error {
			keys, err := v.Select([]keyspace.Filter{f})
			got := ""
			for _, k := range keys {
				got += k.Name
			}
			if got != want {
				s.t.Errorf("%+v picks %q, want %q", f, got, want)
			}
			return err
		})
	}
}

func limits(s server) {
	s.gives(add("k", keyspace.MaxTime+1, 1), keyspace.ErrTimeRange)
	s.gives(add(strings.Repeat("k", 5000), 1, 1), fault.ErrInvalid)
	s.do(create("src", settings{}), create("dst", settings{}), rule("src", "dst", tsquery.Sum, 10, 0))
	// The new name is too long only for the source's rule. By then, the key that has it is removed.
	long := strings.Repeat("d", 4000)
	ops := []op{add(long, 1, 1), add("src", 1, 1), rename("dst", long), add("src", keyspace.MaxTime, 1)}
	s.Do(s.t.Context(), ops)
	for i, o := range ops {
		if errors.Is(o.Err, fault.ErrTooLarge) != (i == 2) {
			s.t.Errorf("op %d: %v", i, o.Err)
		}
	}
	s.expect(long, "1=1")
	s.expect("dst", "0=1")
}
