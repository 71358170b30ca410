package banhits

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

func device(id string) ban.Key { return ban.Key(string(rune(ban.TagDevice)) + id) }

func hitsOf(tallies ...[]Tally) map[Entry]int64 {
	hits := map[Entry]int64{}
	for _, some := range tallies {
		for _, t := range some {
			hits[t.Entry] += t.Hits
		}
	}
	return hits
}

func TestNoHitIsLostBetweenWritersAndTheCollector(t *testing.T) {
	c, want := NewCounter(), map[Entry]int64{}
	const writers, ids, rounds = 4, 100, 100
	var running sync.WaitGroup
	for w := range writers {
		source := "feed" + strconv.Itoa(w%2)
		want[Entry{Source: source}] += ids * rounds
		for id := range ids {
			want[Entry{device(strconv.Itoa(id)), source}] += rounds
		}
		running.Go(func() {
			for i := range ids * rounds {
				c.Add(ban.TagDevice, strconv.Itoa(i%ids), NewSource(source))
				if i%300 == 0 {
					c.Collect(1)
				}
			}
		})
	}
	running.Wait()
	c.Collect(1)
	if got := hitsOf(c.Take(math.MaxInt)); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFloodKeepsTheTotalsAndTheMostHit(t *testing.T) {
	for name, source := range map[string]string{"of a known source": "feed", "of none": ""} {
		c := NewCounter()
		const flood = 3 * mostEntries
		for i := range flood {
			c.Add(ban.TagDevice, strconv.Itoa(i), NewSource(source))
			if i%100 == 0 {
				c.Add(ban.TagDevice, "often", NewSource(source))
			}
			// The last third finds the table full.
			if len(c.Crowded()) > 0 && i < 2*mostEntries {
				<-c.Crowded()
				c.Collect(int64(i))
			}
		}
		c.Collect(flood)
		if held := len(c.entries) + len(c.unsourced); held > mostEntries {
			t.Errorf("%s: %d entries are held", name, held)
		}
		keys := c.Unsourced(math.MaxInt)
		c.Attribute(keys, make([]string, len(keys)))
		const often = flood/100 + 1
		want := map[Entry]int64{{Source: source}: flood + often, {device("often"), source}: often}
		if got := hitsOf(c.Take(1)); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestLongNamesAndEndlessSourcesStayBounded(t *testing.T) {
	c := NewCounter()
	const hits = 3 * MostSources
	for i := range hits {
		c.Add(ban.TagDevice, strings.Repeat("x", ban.MaxValueBytes), NewSource(strings.Repeat("s", ban.MaxSourceBytes-4)+strconv.Itoa(i)))
		if i%20 == 0 && i < 2*MostSources {
			c.Collect(1)
		}
	}
	c.Collect(1)
	sources, _ := c.Take(0)
	var taken, total int64
	for _, t := range sources {
		taken += t.Hits
	}
	for _, n := range c.Totals() {
		total += n
	}
	if taken != hits || total != hits || len(sources) > MostSources+1 || len(c.Totals()) > MostTotals+1 {
		t.Errorf("%d sources have %d hits, and %d totals have %d", len(sources), taken, len(c.Totals()), total)
	}
}
