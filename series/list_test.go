package series_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// checkListings compares the listings with what List, which reads each series, says.
func checkListings(t *testing.T, store *series.Store, selector series.Selector, span series.Span, label string) {
	t.Helper()
	ctx := t.Context()
	page, err := store.List(ctx, series.ListQuery{Selector: selector, Span: span})
	check(t, err)
	var ids []series.ID
	names, values := map[string]bool{}, map[string]bool{}
	for _, e := range page.Series {
		ids = append(ids, e.Series)
		for name, value := range e.Series.All() {
			names[name] = true
			if name == label {
				values[value] = true
			}
		}
	}
	for _, limit := range []int{0, 2} {
		got, err := store.Series(ctx, selector, span, limit)
		check(t, err)
		if limit > 0 {
			ids = ids[:min(limit, len(ids))]
		}
		if !slices.Equal(got, ids) {
			t.Fatalf("%s in %v, limit %d: got %d series, want %d", selector, span, limit, len(got), len(ids))
		}
	}
	got, err := store.LabelNames(ctx, selector, span)
	check(t, err)
	equal(t, got, slices.Sorted(maps.Keys(names)))
	got, err = store.LabelValues(ctx, label, selector, span)
	check(t, err)
	want := slices.Sorted(maps.Keys(values))
	equal(t, got, want)
	got, err = store.FirstLabelValues(ctx, label, selector, span, 2)
	check(t, err)
	equal(t, got, want[:min(2, len(want))])
}

func TestListingsOfAChangingFleetAreExact(t *testing.T) {
	t.Parallel()
	client, random := redistest.Start(t).Client(), rand.New(rand.NewPCG(3, 3))
	writer, reader := start(t, client).create(t, series.Settings{Shards: 2}), start(t, client).Store("s")
	const hosts, perHost = 12, 40
	pods := make([]int, hosts)
	when := func(round int) series.Time { return series.Time(random.IntN(4*round+4)) * second / 4 }
	for round := range 24 {
		var batch []series.Sample
		for host := range pods {
			if round == 0 || random.IntN(8) == 0 {
				pods[host] = round*hosts + host
			}
			// A few series of each pod skip most rounds, and some points come out of order.
			for k := range perHost {
				name := fmt.Sprintf(`m%d{host="%d",pod="%d",only%d="1"}`, k, host, pods[host], pods[host]%30)
				if k < 35 || random.IntN(4) == 0 {
					batch = append(batch, samples(name, at(series.Time(round)*second, 1))...)
				}
				if random.IntN(300) == 0 {
					batch = append(batch, samples(name, at(when(round), 2))...)
				}
			}
		}
		check(t, writer.Write(t.Context(), batch))
		switch round % 6 {
		case 1, 5:
			flush(t, writer)
		case 2:
			remove(t, writer, fmt.Sprintf(`{host="%d"}`, random.IntN(hosts)), series.Span{From: when(round) / 2, To: hour})
		case 3:
			_, err := writer.Sweep(t.Context())
			check(t, err)
		}
		from := when(round)
		for _, span := range []series.Span{{From: from, To: hour}, {From: from, To: from + when(round)/4}} {
			text := []string{`{}`, `{}`, `{host=~"1.*"}`, `{__name__=~"m3."}`, `m37`}[random.IntN(5)]
			checkListings(t, reader, selector(text), span, []string{"pod", "host"}[random.IntN(2)])
		}
	}
}

func TestASlowPatternStopsWithItsContext(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{})
	var batch []series.Sample
	for n := range 300 {
		batch = append(batch, samples(fmt.Sprintf(`m{v="%s%d"}`, strings.Repeat("a", 4000), n), at(0, 1))...)
	}
	check(t, store.Write(t.Context(), batch))
	// Unstopped, each call would take many minutes.
	slow := selector(`{v=~"` + strings.Repeat("(?:.*a){1000}", 20) + `x"}`)
	for name, call := range map[string]func(context.Context) error{
		"Series": func(ctx context.Context) error { _, err := store.Series(ctx, slow, series.AllTime(), 0); return err },
		"Delete": func(ctx context.Context) error { _, err := store.Delete(ctx, slow, series.AllTime()); return err },
		"Filter": func(ctx context.Context) error { _, err := slow.Filter(ctx, batch); return err },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want the context's end", name, err)
		}
		cancel()
	}
}

func TestAMistypedNameDoesNotLoadALargeCatalog(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	writer := start(t, client).create(t, series.Settings{})
	// The first page has the only series of its name, and a new process has no need of that page.
	check(t, writer.Write(t.Context(), append(samples("first", at(0, 1)), fleet(127, at(0, 1))...)))
	check(t, writer.Write(t.Context(), fleet(2000, at(0, 1))))
	reader := start(t, client).Store("s")
	note, err := reader.ExplainEmpty(t.Context(), selector("typo"), series.AllTime())
	check(t, err)
	equal(t, note, "no series in store s matches typo; its series are named m, …")
	names, err := reader.LabelValues(t.Context(), series.NameLabel, series.Selector{}, series.AllTime())
	check(t, err)
	equal(t, names, []string{"first", "m"})
}
