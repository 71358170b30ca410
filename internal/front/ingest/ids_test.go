package ingest

import (
	"strconv"
	"testing"

	"github.com/redoubt/redoubt/series"
)

func TestFullCacheStaysBoundedAndUseful(t *testing.T) {
	const limit, count = 256 << 10, 4000
	receiver, misses := NewReceiver("test", Config{}), 0
	receiver.ids = newIDCache(limit)
	batch := receiver.NewBatch(t.Context())
	for i := range 3 * count {
		name := "s" + strconv.Itoa(i%count)
		got, err := batch.ID([]byte(name), func(key []byte) (series.ID, error) {
			misses++
			return series.NewID(string(key), nil)
		})
		if err != nil || got.Name() != name {
			t.Fatalf("%s gave %s, %v", name, got, err)
		}
	}
	held := 0
	for i := range receiver.ids.parts {
		for _, k := range receiver.ids.parts[i].ids {
			held += k.bytes()
		}
	}
	// With no misses after the first round, evicted series would still be held.
	if held > limit || misses > 5*count/2 || misses < 3*count/2 {
		t.Errorf("the cache holds %d bytes of %d, and missed %d times", held, limit, misses)
	}
}

func TestFullCacheFollowsSeriesThatChange(t *testing.T) {
	receiver := NewReceiver("test", Config{})
	receiver.ids = newIDCache(256 << 10)
	scrape := func(prefix string, count int) (misses int) {
		batch := receiver.NewBatch(t.Context())
		for i := range count {
			_, err := batch.ID([]byte(prefix+strconv.Itoa(i)), func(key []byte) (series.ID, error) {
				misses++
				return series.NewID(string(key), nil)
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		return misses
	}
	scrape("old", 10_000)
	for range 100 {
		scrape("new", 1000)
	}
	if misses := scrape("new", 1000); misses > 100 {
		t.Errorf("%d of 1,000 series are still not cached", misses)
	}
}
