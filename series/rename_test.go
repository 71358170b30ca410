package series_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
	"github.com/redoubt/redoubt/series"
)

func rename(t *testing.T, store *series.Store, text string, options series.RenameOptions) series.Renamed {
	t.Helper()
	renamed, err := store.Rename(t.Context(), selector(text), options)
	check(t, err)
	return renamed
}

// ageing has points in Redis for an hour, cold for two more, and then only rollups.
var ageing = series.Settings{Shards: 3, ColdAfter: time.Hour, Retention: 3 * time.Hour, Rollups: tiered}

func TestRenameCarriesAllHistory(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		clock, settings := newClock(0), ageing
		settings.Layout, settings.MaxAge = layout, 12*time.Hour
		store := start(t, client, own, clock.drives, withFolder(t.TempDir())).create(t, settings)
		clock.advance(7 * hour)
		want := map[string]history{}
		for n := range 4 {
			write(t, store, fmt.Sprintf(`old{n="%d",site="a"}`, n), every(30*second, hour+series.Time(n)*second, 7*hour)...)
		}
		sweep(t, store)
		write(t, store, `old{n="0",site="a"}`, at(minute, 5), at(7*hour, 6))
		alter(t, store, func(s *series.Settings) { s.MaxAge = time.Minute })
		for n := range 4 {
			want[fmt.Sprintf(`new{device="%d",floor="2"}`, n)] = historyOf(t, store, fmt.Sprintf(`old{n="%d",site="a"}`, n))
		}
		options := series.RenameOptions{
			Name: "new", Labels: map[string]string{"floor": "2", "site": ""}, LabelNames: map[string]string{"n": "device"}, DryRun: true,
		}
		before := names(t, store)
		foreseen := rename(t, store, "old", options)
		equal(t, names(t, store), before)

		options.DryRun = false
		equal(t, rename(t, store, "old", options), foreseen)
		equal(t, []int64{int64(len(foreseen.Series)), foreseen.Points, int64(foreseen.RolledUp)}, []int64{4, 4*360 + 2, 4})
		for range 2 {
			equal(t, len(names(t, store)), 4)
			for name, history := range want {
				got := historyOf(t, store, name)
				equal(t, got.Hours, history.Hours)
				equal(t, got.Thirds, history.Thirds)
				samePoints(t, got.Points, history.Points)
			}
			remove(t, store, "new", series.Span{From: 8 * hour, To: 9 * hour})
			flush(t, store)
		}
		equal(t, keys(t, client, prefixOf(own)+"*old*"), keys(t, client, prefixOf(own)+"*}:holds"))
		equal(t, len(keys(t, client, prefixOf(own)+"*box")), 0)
	})
}

func TestRenameMergesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	clock := newClock(6 * hour)
	store := start(t, redistest.Start(t).Client(), clock.drives, withFolder(t.TempDir())).create(t, ageing)
	// The three interleave, or meet within a bucket that has expired.
	for name, points := range map[string][]series.Point{
		`v{part="1"}`: every(minute, 0, 90*minute), `v{part="2"}`: every(minute, 90*minute, 6*hour), "v": every(minute, hour+second, 5*hour),
	} {
		write(t, store, name, points...)
		write(t, store, "whole", points...)
	}
	sweep(t, store)
	options := series.RenameOptions{Labels: map[string]string{"part": ""}}
	_, err := store.Rename(t.Context(), selector("v"), options)
	wantError(t, err, series.ErrInvalid, "would both become v")
	_, err = store.Rename(t.Context(), selector(`v{part="1"}`), options)
	wantError(t, err, series.ErrInvalid, "which exists")
	_, err = store.Rename(t.Context(), selector("v"), series.RenameOptions{LabelNames: map[string]string{"a": "b", "b": "a"}})
	wantError(t, err, series.ErrInvalid, "one after another")

	options.Merge = true
	rename(t, store, "v", options)
	for range 2 {
		equal(t, historyOf(t, store, "v"), historyOf(t, store, "whole"))
		clock.advance(2 * hour)
		sweep(t, store)
	}
	equal(t, names(t, store), []string{"v", "whole"})
}

// After each death, points arrive for both names at times that the series has, and a sweep may come by.
func TestRenameCanBeKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	for i, settings := range []series.Settings{{Duplicates: series.KeepSum}, {Duplicates: series.KeepAll, Layout: series.SortedSets}} {
		t.Run(string(settings.Duplicates), func(t *testing.T) {
			t.Parallel()
			server, clock, folder := redistest.Start(t), newClock(4*hour), withFolder(t.TempDir())
			client, victimClient := server.Client(), server.Client()
			settings.Shards, settings.ColdAfter, settings.Retention, settings.Rollups = 2, time.Hour, 2*time.Hour, tiered[1:]
			store := start(t, client, clock.drives, folder).create(t, settings)
			victim, fate := start(t, victimClient, clock.drives, folder).Store("s"), newMortal(victimClient)
			stride := (1 + i) * testproc.Stride() // The second layout goes through the same steps, so half will do.
			for calls, killed := 0, true; killed; calls += stride {
				old, renamed := fmt.Sprint("old", calls), series.RenameOptions{Name: fmt.Sprint("new", calls)}
				points := append(ones(0, 3*hour, 5*minute), ones(3*hour, 4*hour, 10*second)...)
				write(t, store, old, points...)
				sweep(t, store)
				killed = fate.live(t, calls, func(ctx context.Context) error {
					_, err := victim.Rename(ctx, selector(old), renamed)
					return err
				})
				endLeases(t, client)
				// Each name has all of the series, or none of it, or cannot be read.
				for _, text := range []string{old, renamed.Name, "{}"} {
					got, err := store.Aggregate(t.Context(), series.BucketQuery{Selector: selector(text), Span: series.AllTime(), Step: "1h", Aggregations: []series.Aggregation{series.Sum}})
					if err != nil {
						wantError(t, err, series.ErrTryAgain, "being renamed")
					} else if len(got.Series) > 0 || text == "{}" {
						equal(t, []any{len(got.Series), got.Series[0].Values[0]}, []any{1, []float64{12, 12, 12, 360}})
					}
				}
				write(t, store, old, at(3*hour, 1), at(4*hour-10*second, 1))
				if calls%3 == 0 {
					sweep(t, store)
				}
				// Only a rename that has begun knows the new name for its own.
				renamed.Merge = len(keys(t, client, "*:renames")) == 0
				write(t, store, renamed.Name, at(3*hour, 1), at(3*hour+30*minute, 1))
				rename(t, store, old, renamed)

				equal(t, names(t, store), []string{renamed.Name})
				sums := aggregate(t, store, series.BucketQuery{Span: series.AllTime(), Step: "1h"}, series.Sum)[0].Values[0]
				equal(t, sums, []float64{12, 12, 12, 364})
				remove(t, store, "{}", series.AllTime())
			}
		})
	}
}

func TestReadsOfAMovingSeriesAreRefusedUntilUpkeepHasMovedIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, victimClient := server.Client(), server.Client()
	clock := newClock(hour)
	store := start(t, client, clock.drives).create(t, series.Settings{Shards: 3})
	write(t, store, "old", ramp(0, 10)...)
	write(t, store, "other", ramp(0, 5)...)
	victim, fate := start(t, victimClient, clock.drives).Store("s"), newMortal(victimClient)
	for calls := 0; len(keys(t, client, "*:outbox")) == 0; calls++ {
		equal(t, fate.live(t, calls, func(ctx context.Context) error {
			_, err := victim.Rename(ctx, selector("old"), series.RenameOptions{Name: "new"})
			return err
		}), true)
		endLeases(t, client)
	}
	wantError(t, store.Dump(t.Context(), series.Selector{}, io.Discard), series.ErrTryAgain, "being renamed")
	for _, name := range []string{"old", "new"} {
		_, err := store.Latest(t.Context(), selector(name))
		wantError(t, err, series.ErrTryAgain, "being renamed")
		_, err = store.LabelNames(t.Context(), selector(name), series.AllTime())
		wantError(t, err, series.ErrTryAgain, "being renamed")
		exact, _ := labels.New(name, nil)
		wantError(t, seam.Read(t.Context(), store, func(r *seam.Reader) error {
			_, err := r.Select(t.Context(), labels.Exactly(exact))
			return err
		}), series.ErrTryAgain, "being renamed")
	}
	_, err := store.Delete(t.Context(), selector("new"), series.AllTime())
	wantError(t, err, series.ErrTryAgain, "being renamed")
	equal(t, read(t, store, "other"), ramp(0, 5))

	clock.advance(minute)
	write(t, start(t, server.Client(), clock.drives, withUpkeep).Store("s"), "other", at(minute, 1))
	redistest.Eventually(t, "upkeep to finish the move", func() bool { return store.Dump(t.Context(), series.Selector{}, io.Discard) == nil })
	equal(t, read(t, store, "new"), ramp(0, 10))
}

func TestAReadThatSpansARenameIsRefused(t *testing.T) {
	t.Parallel()
	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{Shards: 2})
	write(t, store, "a", ramp(0, 10)...)
	spanning := func(text, from, to string) error {
		picked, _ := labels.ParseSelector(text)
		return seam.Read(t.Context(), store, func(r *seam.Reader) error {
			_, err := r.Select(t.Context(), picked)
			rename(t, store, from, series.RenameOptions{Name: to})
			return err
		})
	}
	wantError(t, spanning("b", "a", "b"), series.ErrTryAgain, "being renamed")
	wantError(t, spanning(`{__name__=~"a|b"}`, "b", "c"), series.ErrTryAgain, "being renamed")
	check(t, spanning("a", "c", "d"))
}

func TestRenameLosesNothingToWritersOfEitherName(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := start(t, server.Client(), withUpkeep).create(t, series.Settings{Shards: 3, Duplicates: series.KeepSum})
	check(t, store.Write(t.Context(), fleet(700, at(0, 1))))
	for first := series.Time(0); first < 100_000*second; first += 50_000 * second {
		write(t, store, `m{n="0"}`, ones(first, first+50_000*second, second)...)
	}
	total, writer := 100_700.0, start(t, server.Client()).Store("s")
	ctx, stop := context.WithCancel(t.Context())
	written := inBackground(func() error {
		for n := series.Time(0); ctx.Err() == nil; n++ {
			if err := writer.Write(t.Context(), append(samples(`m{n="0"}`, at(n*997*second, 1)), samples(`k{n="0"}`, at(n*991*second, 1))...)); err != nil {
				return err
			}
			total += 2
		}
		return nil
	})
	options := series.RenameOptions{Name: "k", Merge: true}
	rename(t, store, "m", options)
	stop()
	check(t, written())
	equal(t, rename(t, store, "m", options).Rewritten, 0)
	got := aggregate(t, store, series.BucketQuery{Span: series.AllTime(), By: []string{"__name__"}}, series.Sum)
	equal(t, []any{len(got), got[0].Values[0][0], len(names(t, store))}, []any{1, total, 700})
}

func TestRenamingNoiseMakesNoLargeKey(t *testing.T) {
	t.Parallel()
	server, random := redistest.Start(t), rand.New(rand.NewPCG(1, 2))
	client, proxy := server.Client(), redistest.StartProxy(t, server.Addr)
	store := start(t, proxy.Client()).create(t, series.Settings{Shards: 1})
	noise := ramp(0, 30_000)
	for i := range noise {
		noise[i].Value = random.NormFloat64()
	}
	for n := range 8 {
		write(t, store, fmt.Sprintf(`old{n="%d"}`, n), noise...)
	}
	held, release := proxy.Hold(command("hgetall", ":outbox"))
	done := inBackground(func() error {
		_, err := store.Rename(t.Context(), selector("old"), series.RenameOptions{Name: "new"})
		return err
	})
	<-held
	if size := client.MemoryUsage(t.Context(), keys(t, client, "*}:outbox")[0]).Val(); size > 1<<20 {
		t.Errorf("the outbox has %d bytes", size)
	}
	release()
	check(t, done())
	samePoints(t, read(t, store, `new{n="7"}`), noise)
}
