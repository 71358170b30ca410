package influx

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPlainKeysAreCutAsTheLibraryReadsThem(t *testing.T) {
	pieces := []string{"a", "b", "cd", "é", "\xff", ",a=b", ",c=d", ",", "=", " ", "#", `"`, `\`, "\t", "\x7f"}
	random, plainKeys := rand.New(rand.NewPCG(1, 2)), 0
	text := func(most int) (s string) {
		for range 1 + random.IntN(most) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 50_000 {
		key := text(5) + " " + text(2)
		got, gotTags, plain := splitPlainKey([]byte(key), nil)
		if !plain {
			continue
		}
		plainKeys++
		want, wantTags, err := decodeKey([]byte(key))
		if err != nil || got != want || !slices.Equal(gotTags, wantTags) {
			t.Fatalf("%q is cut into %q %q, and the library gives %q %q, %v", key, got, gotTags, want, wantTags, err)
		}
	}
	if plainKeys < 1000 {
		t.Errorf("only %d keys were plain", plainKeys)
	}
}

func TestANewSeriesTakesFewAllocations(t *testing.T) {
	key := []byte("cpu,region=eu,host=h1,pod=5f0c1e9a,job=node,core=3 idle")
	allocations := testing.AllocsPerRun(100, func() {
		if id, err := parseKey(key); err != nil || id.Name() != "cpu_idle" {
			t.Fatalf("got %s, %v", id, err)
		}
	})
	// They are the key as text, the name and the ID.
	if allocations > 3 {
		t.Errorf("a key takes %v allocations", allocations)
	}
}
