package series_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// scrapeOfHosts returns a point for each of the hundred series of some hosts.
func scrapeOfHosts(first, count int, p series.Point) (all []series.Sample) {
	for n := 100 * first; n < 100*(first+count); n++ {
		host := n / 100
		all = append(all, samples(fmt.Sprintf(`m%d{instance="i%d",job="j%d",part="%d",pod="p%d",zone="z%d"}`, n%100/4, host, host%20, n%4, host, host%3), p)...)
	}
	return all
}

func TestANewProcessFetchesLittleToUseOneSeries(t *testing.T) {
	t.Parallel()
	const small, large = 30, 600
	ctx, one := t.Context(), selector(`m21{instance="i7",part="0"}`)
	commands := map[string]func(*series.Store){
		"query": func(store *series.Store) {
			page, err := store.Range(ctx, series.RangeQuery{Selector: one, Span: series.AllTime()})
			check(t, err)
			equal(t, page.Series[0].Points[:2], []series.Point{at(0, 1), at(second, 1)})
		},
		"latest": func(store *series.Store) {
			latest, err := store.Latest(ctx, one)
			check(t, err)
			equal(t, len(latest), 1)
		},
		"add":     func(store *series.Store) { check(t, store.Write(ctx, scrapeOfHosts(9, 1, at(hour, 1))[:1])) },
		"add new": func(store *series.Store) { write(t, store, `m1{instance="new"}`, at(0, 1)) },
	}
	sent := map[int]map[string]int{small: {}, large: {}}
	for hosts := range sent {
		client := redistest.Start(t).Client()
		store := start(t, client).create(t, series.Settings{})
		check(t, store.Write(ctx, scrapeOfHosts(0, hosts, at(0, 1))))
		flush(t, store)
		for first := 0; first < hosts; first += 10 {
			check(t, store.Write(ctx, scrapeOfHosts(first, 10, at(second, 1))))
		}
		total := func() int {
			stats, err := redisx.Info(ctx, client, "stats")
			check(t, err)
			n, err := strconv.Atoi(stats["total_net_output_bytes"])
			check(t, err)
			return n
		}
		for name, command := range commands {
			before := total()
			command(start(t, client).Store("s"))
			sent[hosts][name] = total() - before
		}
	}
	t.Log(sent)
	// Only the filters and the log's index grow with the store.
	for name := range commands {
		if more := sent[large][name] - sent[small][name]; more > 100*(large-small) {
			t.Errorf("%s: Redis sent %d bytes more for the larger store, which is over one for each series", name, more)
		}
	}
}

func TestTheCatalogIsBoundedUnlessMaxSeriesIsSet(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t).Client()
	tight := func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxCatalogBytes = 10_000 }
	for name, maxSeries := range map[string]int{"unset": 0, "set": 1000} {
		store, err := start(t, client, tight).Create(ctx, name, series.Settings{MaxSeries: maxSeries})
		check(t, err)
		check(t, store.Write(ctx, scrapeOfHosts(0, 1, at(0, 1))))
		err = store.Write(ctx, scrapeOfHosts(0, 2, at(second, 1)))
		if maxSeries > 0 {
			check(t, err)
			continue
		}
		refused, ok := errors.AsType[*series.WriteError](err)
		if !ok || refused.Stored != 100 || len(refused.Refused) != 100 || refused.Refused[0].Guard != series.GuardSeries {
			t.Fatalf("got %v, want the new host refused and the old one stored", err)
		}
	}
}
