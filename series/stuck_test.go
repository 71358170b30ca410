package series_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// smallLog fills with 20 writes of 100 points, and gives a stuck series room for two.
func smallLog(_ *series.Options, tuning *shard.Tuning) { tuning.MaxBacklog = 2600 }

// replaceKey puts a list, or with "" nothing, in a key's place, and returns what undoes that.
func replaceKey(t *testing.T, client *redis.Client, key, element string) (repair func()) {
	saved, err := client.Dump(t.Context(), key).Result()
	check(t, err)
	check(t, client.Del(t.Context(), key).Err())
	if element != "" {
		check(t, client.RPush(t.Context(), key, element).Err())
	}
	return func() { check(t, client.RestoreReplace(t.Context(), key, 0, saved).Err()) }
}

// The store sums repeats, so that a point which is applied twice shows.
func TestASeriesThatCannotFoldStopsNoOther(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		points := map[series.Layout]string{series.Packed: "s:0:0", series.Module: "series:bad"}[layout]
		if points == "" {
			points = "slice:*:bad"
		}
		type harm struct {
			name, key, element string
			late               bool
		}
		harms := []harm{
			{"a head of another type", firstHead(layout), "x", false},
			{"points of another type", points, "x", true},
			{"points of another type, to add to", points, "x", false},
			{"points that are gone, to add to", points, "", false},
			{"an index of another type", "series:bad", "x", true},
		}
		if layout == series.Packed {
			// Newer points are added unread, so only a late one meets the damage.
			harms = append(harms[:2], harm{"a block of another type", "p:0:*", "x", true})
		}
		for i, c := range harms {
			cures := []string{"repairing", "deleting"}
			if layout == series.Hashes || layout == series.Strings {
				cures = cures[i%2:][:1] // They share most of their code with the others.
			}
			for _, cure := range cures {
				t.Run(c.name+", and "+cure, func(t *testing.T) {
					ctx, name := t.Context(), fmt.Sprint(cure, i)
					db := start(t, client, own, smallLog, impatient)
					store, err := db.Create(ctx, name, series.Settings{Layout: layout, Duplicates: series.KeepSum, Shards: 1})
					check(t, err)
					stored := 10
					if layout == series.Packed || c.key != points && c.late {
						stored = 2100 // It has a segment, or several slices.
					}
					want := ramp(0, stored)
					if layout == series.Packed {
						want = noise(stored)
					}
					write(t, store, "bad", want...)
					if c.key == firstHead(series.Packed) {
						fillPage(t, store, 0)
					}
					flush(t, store)
					repair := replaceKey(t, client, keys(t, client, prefixOf(own)+"*:"+name+":*}:"+c.key)[0], c.element)
					if c.late {
						write(t, store, "bad", at(second, 100))
						want[1].Value += 100
					}

					// The others write more than the log holds, and are folded.
					refused := 0
					for round := range 16 {
						more := ramp(stored+50*round, stored+50*round+50)
						err := store.Write(ctx, append(samples("bad", more...), samples("good", ramp(100*round, 100*round+100)...)...))
						if partial, ok := errors.AsType[*series.WriteError](err); ok {
							wantError(t, err, series.ErrInvalid, "series bad")
							equal(t, []any{partial.Stored, partial.Refused[0].Guard}, []any{100, series.GuardStuck})
							refused++
						} else {
							check(t, err)
							want = append(want, more...)
						}
						wantError(t, store.Flush(ctx), series.ErrDamaged, "series bad")
					}
					equal(t, refused >= 12, true)
					equal(t, db.log.has("cannot be folded") && db.log.has("series=bad") && !db.log.has("caught up"), true)
					other := start(t, client, own, smallLog).Store(name)
					samePoints(t, read(t, other, "good"), ramp(0, 1600))
					wantError(t, other.Write(ctx, samples("bad", at(0, 1))), series.ErrInvalid, "cannot be folded")

					if cure == "repairing" {
						repair()
						samePoints(t, read(t, other, "bad"), want)
					} else {
						remove(t, other, "bad", series.AllTime())
						want = nil
					}
					flush(t, other)
					write(t, store, "bad", at(2*hour, 1))
					flush(t, store)
					samePoints(t, read(t, other, "bad"), append(want, at(2*hour, 1)))
					equal(t, len(keys(t, client, prefixOf(own)+"*:"+name+":*}:queue:*")), 0)
				})
			}
		}
	})
}

func TestAMissingColdFileStopsNoOtherSeries(t *testing.T) {
	t.Parallel()
	ctx, client, folder, clock := t.Context(), redistest.Start(t).Client(), t.TempDir(), newClock(3*hour)
	cold, err := objects.Open(folder)
	check(t, err)
	db := start(t, client, clock.drives, withUpkeep, func(o *series.Options, tuning *shard.Tuning) {
		o.Objects, tuning.FoldAfter = cold, 10*time.Millisecond
	})
	store := db.create(t, series.Settings{Duplicates: series.KeepSum, ColdAfter: time.Hour, Rollups: hourly})
	write(t, store, "bad", ramp(0, 10)...)
	sweep(t, store)
	var file string
	check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".cold") {
			file = path
		}
		return err
	}))
	check(t, os.Rename(file, file+".away"))

	write(t, store, "bad", at(second, 100), at(3*hour, 1))
	im := store.Import()
	check(t, im.Write(ctx, samples("good", at(0, 1), at(0, 1))))
	report, err := im.Finish(ctx)
	check(t, err)
	equal(t, report.Repeated, 1)
	swept, err := store.Sweep(ctx)
	wantError(t, err, series.ErrDamaged, filepath.Base(file))
	equal(t, swept.Archived, 1)
	recent, err := store.Range(ctx, series.RangeQuery{Selector: selector("bad"), Span: series.Span{From: hour, To: 3 * hour}})
	check(t, err)
	equal(t, recent.Series[0].Points, []series.Point{at(3*hour, 1)})

	// The upkeep finds it repaired, with no write to prompt it.
	check(t, os.Rename(file+".away", file))
	redistest.Eventually(t, "the series to catch up", func() bool { return len(keys(t, client, "*:queue:*")) == 0 })
	want := append(ramp(0, 10), at(3*hour, 1))
	want[1].Value += 100
	samePoints(t, read(t, store, "bad"), want)
}

// The fold gets through the first slice and stops at the second.
func TestADeleteCuresASeriesThatIsStuckHalfWay(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	store := start(t, client).create(t, series.Settings{Layout: series.SortedSets, Duplicates: series.KeepSum})
	write(t, store, "a", ramp(0, 3000)...)
	flush(t, store)
	check(t, client.Del(t.Context(), keys(t, client, "*:slice:1:a")...).Err())
	write(t, store, "a", at(0, 7), at(1500*second, 7), at(2999*second, 7))
	wantError(t, store.Flush(t.Context()), series.ErrDamaged, "delete its points from")
	remove(t, store, "a", series.Span{From: 1000 * second, To: 1999 * second})
	write(t, store, "a", at(1500*second, 1))
	flush(t, store)
	samePoints(t, read(t, store, "a"), slices.Concat([]series.Point{at(0, 7)}, ramp(1, 1000), []series.Point{at(1500*second, 1)}, ramp(2000, 2999), []series.Point{at(2999*second, 3006)}))
}

func TestAFoldCutOffWhileItQueues(t *testing.T) {
	r := newRig(t, impatient)
	rest := noise(2100)[1:]
	write(t, r.direct, "a", append(rest, at(0, 0))...)
	flush(t, r.direct)
	repair := replaceKey(t, r.redis, r.key("*:s:0:0"), "")
	for range 600 { // That takes three steps.
		write(t, r.direct, "a", at(0, 1))
	}
	held, _ := r.proxy.Hold(nth(2, command("XADD")))
	folding := inBackground(func() error { return r.proxied.Flush(t.Context()) })
	<-held
	r.proxy.Cut()
	wantError(t, folding(), series.ErrTryAgain, "")
	r.expireLease()
	wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, "series a")
	repair()
	for range 2 {
		samePoints(t, read(t, r.direct, "a"), append([]series.Point{at(0, 600)}, rest...))
		flush(t, r.direct)
	}
}

// The two are loaded in different calls, so the step that adds to one's queue goes on to the other.
func TestARefusedSeriesLeavesAnothersQueueWhole(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), redistest.Start(t).Client()
	store := start(t, client, impatient).create(t, series.Settings{Layout: series.SortedSets, Duplicates: series.KeepSum, Shards: 1})
	writeAll := func(n int) {
		write(t, store, "first", ramp(n, n+1)...)
		// More points in each round move the places at which steps end.
		for _, p := range ramp(10*n, 12*n+1) {
			check(t, store.Write(ctx, fleet(500, p)))
		}
		write(t, store, "last", ramp(n, n+1)...)
	}
	writeAll(0)
	flush(t, store)
	mendFirst := replaceKey(t, client, keys(t, client, "*}:s:0")[0], "x")
	mendLast := replaceKey(t, client, keys(t, client, "*:slice:0:last")[0], "x")
	for n := 1; n < 4; n++ {
		writeAll(n)
		wantError(t, store.Flush(ctx), series.ErrDamaged, "(2 series cannot be folded)")
	}
	mendFirst()
	mendLast()
	flush(t, store)
	samePoints(t, read(t, store, "first"), ramp(0, 4))
	samePoints(t, read(t, store, "last"), ramp(0, 4))
}

func TestALostQueueIsAnErrorThatADeleteCures(t *testing.T) {
	r := newRig(t)
	write(t, r.direct, "a", at(0, 1))
	repair := replaceKey(t, r.redis, r.key("*:p:0"), "")
	wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, "series a")
	repair()
	replaceKey(t, r.redis, r.key("*:queue:0"), "")
	_, err := tryRead(t.Context(), r.direct, "a")
	wantError(t, err, series.ErrDamaged, ":queue:0")
	wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, ":queue:0")
	remove(t, r.direct, "a", series.AllTime())
	flush(t, r.direct)
	equal(t, count(t, r.direct), 0)
}

// What stops very many series is no one series' fault, so their points stay in the log.
func TestMoreStuckSeriesThanQueuesLoseNothing(t *testing.T) {
	r := newRig(t)
	check(t, r.direct.Write(t.Context(), fleet(450, at(0, 1))))
	var repairs []func()
	for _, key := range keys(t, r.redis, "*}:p:*") {
		repairs = append(repairs, replaceKey(t, r.redis, key, ""))
	}
	wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, "series m")
	equal(t, len(keys(t, r.redis, "*:queue:*")), 400)
	for _, repair := range repairs {
		repair()
	}
	for range 2 {
		equal(t, aggregate(t, r.direct, series.BucketQuery{Span: series.AllTime(), By: []string{"__name__"}}, series.Sum)[0].Values, [][]float64{{450}})
		flush(t, r.direct)
	}
}

func TestADamagedSeriesKeepsNoOtherFromAgeingOut(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	store := start(t, client, withUpkeep).create(t, series.Settings{MemoryBudget: 1 << 20, AgeOut: true})
	write(t, store, "bad", at(0, 1))
	fillPage(t, store, 0)
	replaceKey(t, client, keys(t, client, "*}:p:0")[0], "x")
	for points := range slices.Chunk(noise(200_000), 10_000) {
		write(t, store, "good", points...)
		_ = store.Flush(t.Context()) // It tells of the damaged series.
	}
}

func TestLabelsThatTheModuleTakesForKeywords(t *testing.T) {
	t.Parallel()
	prefix := "test-keywords"
	client := redistest.TimeSeries(t, prefix)
	store := start(t, client, func(o *series.Options, _ *shard.Tuning) { o.Prefix = prefix }).create(t, series.Settings{Layout: series.Module})
	var names []string
	for _, word := range strings.Fields("retention encoding chunk_size duplicate_policy on_duplicate ignore labels compressed uncompressed") {
		for _, word := range []string{word, strings.ToUpper(word)} {
			names = append(names, word, `m{`+word+`="48"}`, `m{`+word+`="x"}`, `m{last="`+word+`"}`, `m{a="`+word+`",b="1"}`)
		}
	}
	names = append(names, `{"f(x)"}`, `m{"a=b"="c d",e="(,)",f="*",g="\"<\u2028"}`)
	want := []series.Point{at(0, 1e-320), at(ms, 1e21), at(2*ms, 0.1+0.2), at(3*ms, -123456789012345678), at(hour, 0.1+0.2)}
	for _, name := range names {
		write(t, store, name, want...)
	}
	flush(t, store)
	for _, name := range names {
		samePoints(t, read(t, store, name), want)
	}
	found, err := client.TSQueryIndex(t.Context(), []string{"encoding=x"}).Result()
	check(t, err)
	equal(t, found, keys(t, client, prefix+`:*:series:m{encoding="x"}`))
}

func TestNoCallOfAFoldHasTooManyArguments(t *testing.T) {
	eachLayout(t, func(t *testing.T, layout series.Layout, client *redis.Client, own tweak) {
		policy := series.KeepSum
		if layout == series.SortedSets || layout == series.Streams {
			policy = series.KeepAll
		}
		store := start(t, client, own).create(t, series.Settings{Layout: layout, Duplicates: policy})
		var late []series.Point
		for i := range 5000 {
			late = append(late, at(series.Time(i)*100*ms+ms, 1))
		}
		for _, points := range [][]series.Point{ramp(0, 1000), late, slices.Repeat([]series.Point{at(2*ms, 1)}, 5000)} {
			write(t, store, "a", points...)
			flush(t, store)
		}
		// Each import counts its repeats in the step that stores them.
		for range 400 {
			check(t, store.Import().Write(t.Context(), samples("a", at(0, 0))))
		}
		flush(t, store)
		equal(t, aggregate(t, store, series.BucketQuery{Span: series.AllTime()}, series.Sum)[0].Values, [][]float64{{999*1000/2 + 10_000}})
	})
}
