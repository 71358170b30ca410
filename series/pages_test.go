package series_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// fleetTrial is the model test for many series with few points each.
type fleetTrial struct {
	*testing.T
	*rand.Rand
	model  model
	stores []*series.Store
	clock  *clock
}

const fleetSize = 2*page.Size + 50

func member(n int) string { return fmt.Sprintf(`m{n="%d"}`, n) }

func (tr *fleetTrial) store() *series.Store { return tr.stores[tr.IntN(len(tr.stores))] }

// some returns a run of series that may cross pages.
func (tr *fleetTrial) some() (names []string) {
	first := tr.IntN(fleetSize)
	for n := range 1 << tr.IntN(9) {
		names = append(names, member((first+n)%fleetSize))
	}
	return names
}

func (tr *fleetTrial) write(names []string, from series.Time, points int) {
	var batch []series.Sample
	for _, name := range names {
		of := id(name)
		for i := range series.Time(points) {
			batch = append(batch, series.Sample{Series: of, Time: from + i*second, Value: tr.Float64()})
		}
	}
	check(tr.T, tr.store().Write(tr.Context(), batch))
	for _, sample := range batch {
		tr.model.write(sample)
	}
}

func (tr *fleetTrial) scrape(names []string, points int) {
	tr.write(names, tr.clock.time(), points)
	tr.clock.advance(series.Time(points) * second)
}

func (tr *fleetTrial) past() series.Time {
	return series.Time(tr.Int64N(int64(tr.clock.time()/second)+1)) * second
}

func (tr *fleetTrial) delete(names []string, span series.Span) {
	var numbers []string
	for _, name := range names {
		numbers = append(numbers, id(name).Labels()["n"])
		maps.DeleteFunc(tr.model.series[name], func(t series.Time, _ []float64) bool { return span.From <= t && t <= span.To })
	}
	remove(tr.T, tr.store(), `m{n=~"`+strings.Join(numbers, "|")+`"}`, span)
}

// compare reads the points from a time on, and counts all by the minute.
func (tr *fleetTrial) compare(from series.Time) {
	span := series.Span{From: from, To: series.AllTime().To}
	answer, err := tr.store().Range(tr.Context(), series.RangeQuery{Span: span})
	check(tr.T, err)
	got, counted := map[string][]series.Point{}, map[string]float64{}
	for _, s := range answer.Series {
		got[s.Series.String()] = s.Points
	}
	for _, b := range aggregate(tr.T, tr.store(), series.BucketQuery{Span: series.AllTime(), Step: "1m"}, series.Count) {
		for _, n := range b.Values[0] {
			counted[b.Series.String()] += n
		}
	}
	for n := range fleetSize {
		samePoints(tr.T, got[member(n)], tr.model.points(member(n), span))
		if want := len(tr.model.points(member(n), series.AllTime())); counted[member(n)] != float64(want) {
			tr.Fatalf("%s has %v points in its buckets, want %d", member(n), counted[member(n)], want)
		}
	}
}

func TestAFleetMatchesModel(t *testing.T) {
	t.Parallel()
	for i, settings := range []series.Settings{
		{Duplicates: series.KeepSum},
		{Duplicates: series.KeepAll, Rollups: []series.Rollup{{Step: time.Minute}}},
		{Duplicates: series.KeepLast, ColdAfter: 20 * time.Minute},
	} {
		t.Run(string(settings.Duplicates), func(t *testing.T) {
			t.Parallel()
			client, folder := redistest.Start(t).Client(), withFolder(t.TempDir())
			tr := &fleetTrial{T: t, Rand: rand.New(rand.NewPCG(*firstSeed+uint64(i), 1)), clock: newClock(0)}
			tr.model, settings.MaxAhead = model{settings.Duplicates, map[string]map[series.Time][]float64{}}, -1
			for range 2 {
				tr.stores = append(tr.stores, start(t, client, tr.clock.drives, folder).create(t, settings))
			}
			var all []string
			for n := range fleetSize {
				all = append(all, member(n))
			}
			for range 120 {
				switch n := tr.IntN(24); {
				case n < 4:
					tr.scrape(all, 1+tr.IntN(3))
				case n < 8:
					tr.scrape(tr.some(), 1+tr.IntN(8))
				case n < 10: // A few of these make a tail long enough for a segment.
					tr.scrape([]string{member(100 * tr.IntN(3))}, 150)
				case n < 12:
					tr.write(tr.some(), tr.past(), 1)
				case n < 13:
					from := tr.past()
					tr.delete(tr.some(), []series.Span{series.AllTime(), {From: from, To: from + minute}}[tr.IntN(2)])
				case n < 21: // Unlike a flush, this leaves runs for later folds to merge.
					sweep(t, tr.store())
					noStrayBlocks(t, client)
				case n < 22:
					flush(t, tr.store())
				default:
					tr.compare(tr.past())
				}
			}
			tr.compare(0)
			flush(t, tr.store())
			tr.compare(0)

			tr.delete(all, series.AllTime())
			sweep(t, tr.store())
			equal(t, keys(t, client, "*}:[sp]:*:*"), []string{})
			equal(t, client.HGet(t.Context(), keys(t, client, "*}:shard")[0], "bytes").Val(), "0")
		})
	}
}

func TestALongDirectoryHasAKeyOfItsOwn(t *testing.T) {
	r, want := newRig(t), noise(300_000)
	directories := func() (found []string) {
		for _, head := range storedHeads(t, r.redis) {
			if part, spilled := head.Spilled(); spilled {
				found = append(found, r.key(fmt.Sprint("*}:s:0:", part.Number)))
			}
		}
		return found
	}
	for run := range slices.Chunk(want[1:len(want)-1], series.MaxWrite) {
		write(t, r.direct, "a", run...)
	}
	flush(t, r.direct)
	first := directories()
	equal(t, len(first), 1)
	for _, p := range []series.Point{want[len(want)-1], want[0]} {
		write(t, r.direct, "a", p)
		flush(t, r.direct)
	}
	samePoints(t, read(t, r.proxied, "a"), want)
	equal(t, keys(t, r.redis, first[0]), []string{})

	key := directories()[0]
	repair := replaceKey(t, r.redis, key, "")
	_, err := tryRead(t.Context(), r.proxied, "a")
	wantError(t, err, series.ErrDamaged, key)
	repair()
	remove(t, r.direct, "a", series.Span{From: 10 * second, To: series.AllTime().To})
	flush(t, r.direct)
	samePoints(t, read(t, r.proxied, "a"), want[:10])
	equal(t, len(keys(t, r.redis, "*}:s:*")), 1)
}

// unreadableMembers returns the numbers of those that need a lost key. Each of the other n must have want.
func unreadableMembers(t *testing.T, store *series.Store, n int, want []series.Point, key string) (failed []string) {
	t.Helper()
	for i := range n {
		got, err := tryRead(t.Context(), store, member(i))
		if err == nil {
			samePoints(t, got, want)
			continue
		}
		wantError(t, err, series.ErrDamaged, key)
		failed = append(failed, fmt.Sprint(i))
	}
	return failed
}

func TestALostKeyOfAPageStopsOnlyItsOwnSeries(t *testing.T) {
	for _, lost := range []string{"manifest", "block"} {
		for _, cure := range []string{"mending", "deleting"} {
			t.Run(lost+", and "+cure, func(t *testing.T) {
				r, ctx := newRig(t), t.Context()
				// Each page has two blocks of these.
				const n, points = 2 * page.Size, 24
				for _, p := range noise(points) {
					check(t, r.direct.Write(ctx, fleet(n, p)))
				}
				flush(t, r.direct)
				key, harmed := r.key("*}:p:0"), page.Size
				if lost == "block" {
					key = slices.Min(keys(t, r.redis, "*}:p:0:*"))
					harmed = len(listedBlocks(t, r.redis)[key])
					equal(t, harmed < page.Size, true)
				}
				repair := replaceKey(t, r.redis, key, "")

				check(t, r.direct.Write(ctx, slices.Concat(fleet(n, at(-second, -1)), fleet(n, at(hour, 1)))))
				wantError(t, r.direct.Flush(ctx), series.ErrDamaged, fmt.Sprintf("(%d series cannot be folded)", harmed))
				equal(t, len(keys(t, r.redis, "*:queue:*")), harmed)
				want := slices.Concat([]series.Point{at(-second, -1)}, noise(points), []series.Point{at(hour, 1)})
				whole := n
				if cure == "mending" {
					_, err := r.proxied.Range(ctx, series.RangeQuery{Span: series.AllTime()})
					wantError(t, err, series.ErrDamaged, key)
					repair()
				} else {
					failed := unreadableMembers(t, r.direct, n, want, key)
					equal(t, len(failed), harmed)
					remove(t, r.direct, `m{n=~"`+strings.Join(failed, "|")+`"}`, series.AllTime())
					whole -= harmed
				}
				flush(t, r.direct)
				equal(t, count(t, r.proxied), int64(whole*len(want)))
				equal(t, keys(t, r.redis, "*:queue:*"), []string{})
				noStrayBlocks(t, r.redis)
			})
		}
	}
}

func TestDeletingASeriesOfALostPageErasesItAndMakesNoOtherReadAsEmpty(t *testing.T) {
	r := newRig(t)
	check(t, r.direct.Write(t.Context(), fleet(page.Size+1, at(0, 1))))
	write(t, r.direct, member(0), noise(1000)...)
	write(t, r.direct, member(page.Size), noise(1000)[1:]...)
	flush(t, r.direct)
	replaceKey(t, r.redis, r.key("*}:p:0"), "")
	remove(t, r.direct, member(0), series.AllTime())
	flush(t, r.direct)
	equal(t, keys(t, r.redis, "*}:[sp]:0:*"), []string{})
	samePoints(t, read(t, r.proxied, member(page.Size)), append([]series.Point{at(0, 1)}, noise(1000)[1:]...))

	write(t, r.direct, member(1), at(second, 1))
	wantError(t, r.direct.Flush(t.Context()), series.ErrDamaged, member(1))
	_, err := tryRead(t.Context(), r.proxied, member(1))
	wantError(t, err, series.ErrDamaged, "was lost")
}

func TestReadersRacingMergesSeeEveryScrapeWhole(t *testing.T) {
	r := newRig(t)
	const n, scrapes = page.Size + 10, 40
	var written atomic.Int64
	writing := inBackground(func() (err error) {
		defer written.Store(-1)
		for i := range int64(scrapes) {
			err = cmp.Or(err, r.direct.Write(t.Context(), fleet(n, at(series.Time(i)*second, float64(i)))))
			written.Store(i + 1)
			err = cmp.Or(err, r.direct.Flush(t.Context()))
		}
		return err
	})
	for least := written.Load(); least >= 0; least = written.Load() {
		answer, err := r.proxied.Range(t.Context(), series.RangeQuery{Span: series.AllTime()})
		check(t, err)
		equal(t, least == 0 || len(answer.Series) == n, true)
		for _, s := range answer.Series {
			samePoints(t, s.Points, ramp(0, max(len(s.Points), int(least))))
		}
	}
	check(t, writing())
}

func TestAReaderOutlastsOneMergeAfterAnother(t *testing.T) {
	r := newRig(t)
	write(t, r.direct, "a", ramp(0, 1)...)
	flush(t, r.direct)
	held, release := r.proxy.Hold(command("mget"))
	var got []series.Point
	reading := inBackground(func() (err error) { got, err = tryRead(t.Context(), r.proxied, "a"); return err })
	for i := 1; i < 5; i++ {
		<-held
		write(t, r.direct, "a", at(-series.Time(i), 0), ramp(i, i+1)[0])
		remove(t, r.direct, "a", series.Span{From: -second, To: -1})
		flush(t, r.direct)
		proceed := release
		if i < 4 {
			held, release = r.proxy.Hold(command("mget"))
		}
		proceed()
	}
	check(t, reading())
	samePoints(t, got, ramp(0, 5))
}

func TestDeletedPointsAreInNoBlockAfterAFlush(t *testing.T) {
	r := newRig(t)
	const n = page.Size + 10
	for _, p := range ramp(0, 3) {
		check(t, r.direct.Write(t.Context(), fleet(n, p)))
		sweep(t, r.direct)
	}
	remove(t, r.direct, member(5), series.AllTime())
	remove(t, r.direct, member(n-1), series.Span{From: second, To: second})
	flush(t, r.direct)
	points := 0
	for _, head := range storedHeads(t, r.redis) {
		points += head.Estimate(point.Always)
	}
	equal(t, points, 3*n-4)
}

func TestANewSeriesInheritsNothingWithItsNumber(t *testing.T) {
	a := newAged(t, 3*hour, series.Settings{KeepLast: 10, Rollups: []series.Rollup{{Step: time.Hour, Keep: 10 * time.Hour}}})
	sweep(t, a.Store)
	remove(t, a.Store, "a", series.Span{From: 2 * hour, To: 3*hour - ms})
	a.clock.advance(100 * hour)
	equal(t, sweep(t, a.Store).Retired, 1)
	equal(t, keys(t, a.redis, "*}:[sp]:*:*"), []string{})

	alter(t, a.Store, func(s *series.Settings) { s.Rollups[0].Keep = 0 })
	write(t, a.Store, "b", ramp(0, 5)...)
	for range 2 {
		equal(t, read(t, a.Store, "b"), ramp(0, 5))
		equal(t, known(t, a.Store), 5)
		flush(t, a.Store)
	}
}

// commandCount includes those that scripts have run.
func commandCount(t *testing.T, client *redis.Client) (total int) {
	stats, err := redisx.Info(t.Context(), client, "stats")
	check(t, err)
	_, err = fmt.Sscan(stats["total_commands_processed"], &total)
	check(t, err)
	return total
}

func TestAFoldsCommandsGrowWithPagesAndNotWithSeries(t *testing.T) {
	t.Parallel()
	cost := func(pages, every int) (commands int) {
		client := redistest.Start(t).Client()
		store := start(t, client).create(t, series.Settings{Shards: 1})
		check(t, store.Write(t.Context(), fleet(pages*page.Size, at(0, 0))))
		flush(t, store)
		var some []series.Sample
		for n := 0; n < pages*page.Size; n += every {
			some = append(some, samples(member(n), at(second, 1))...)
		}
		check(t, store.Write(t.Context(), some))
		before := commandCount(t, client)
		flush(t, store)
		return commandCount(t, client) - before
	}
	// A page has its manifest read and written, and gets a block. The flush then merges two.
	const perPage = 10
	few, all, more := cost(10, 4), cost(10, 1), cost(30, 1)
	if all > few+5 || more > all+20*perPage {
		t.Errorf("a fold takes %d commands for a quarter of 10 pages, %d for all of them, and %d for 30", few, all, more)
	}
}

func TestNoiseInEverySeriesMakesNoLargeKey(t *testing.T) {
	r, points := newRig(t), noise(2500)
	for _, run := range [][]series.Point{points[:200], points[200:400], points[400:1400], points[1400:]} {
		for n := range page.Size {
			write(t, r.direct, member(n), run...)
		}
		sweep(t, r.direct)
		for _, key := range keys(t, r.redis, "*}:[sp]:*") {
			if size := r.redis.StrLen(t.Context(), key).Val(); size > 32<<10 {
				t.Fatalf("%s has %d bytes", key, size)
			}
		}
	}
	samePoints(t, read(t, r.proxied, member(77)), points)
	equal(t, count(t, r.proxied), page.Size*2500)
}
