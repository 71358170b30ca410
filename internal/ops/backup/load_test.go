package backup_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestBackupUnderLoadHasEveryAcknowledgedWriteOnce(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	const sensors, perWrite = 4, 40
	// Write n has points of its own at the nth minute of a time long ago, which sweeps
	// archive, or under keep-last expire into rollups.
	origin := epoch.Add(-1000 * time.Hour)
	hourly := []series.Rollup{{Step: time.Minute}, {Step: 5 * time.Minute}}
	stores := map[string]series.Settings{
		"sum":  {Duplicates: series.KeepSum, Shards: 2, ColdAfter: time.Hour},
		"keep": {Duplicates: series.KeepAll, Layout: series.SortedSets, KeepLast: 200, Rollups: hourly},
	}
	jobs := map[string]func(n int) error{}
	for name, settings := range stores {
		store := must(s.series.Create(ctx, name, settings))
		jobs[name] = func(n int) error {
			var samples []series.Sample
			for i := range sensors * perWrite {
				samples = append(samples, series.Sample{Series: sensor(i % sensors), Time: series.At(origin.Add(time.Duration(n)*time.Minute + time.Duration(i/sensors/2)*time.Second)), Value: 1})
			}
			return store.Write(ctx, samples)
		}
		jobs["sweep "+name] = func(int) error { _, err := store.Sweep(ctx); return err }
	}
	list, g := must(s.lists.Create(ctx, "bans", blocklist.Settings{})), must(s.graphs.Create(ctx, "follows", graph.Settings{Shards: 4}))
	s.importStar(g, "hub", 150)
	jobs["bans"] = func(n int) error {
		_, err := list.Ban(ctx, blocklist.Change{Kind: blocklist.Device, Value: fmt.Sprint("d", n)})
		return err
	}
	jobs["follows"] = func(n int) error {
		_, err := g.Apply(ctx, graph.Change{Follower: "hub", Followee: longID(1000 + n), At: epoch.Add(-time.Duration(n*31%150) * time.Minute)})
		return err
	}

	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	done := map[string]*atomic.Int64{}
	for name, job := range jobs {
		count := new(atomic.Int64)
		done[name] = count
		running.Go(func() {
			for ; !stop.Load(); count.Add(1) {
				if err := job(int(count.Load())); err != nil {
					t.Errorf("%s: %v", name, err)
					return
				}
			}
		})
	}
	acknowledged := map[string]int{}
	for name, count := range done {
		least := map[bool]int64{true: 2, false: 20}[strings.HasPrefix(name, "sweep")]
		redistest.Eventually(t, name+" to get going", func() bool { return count.Load() >= least })
	}
	for name, count := range done {
		acknowledged[name] = int(count.Load())
	}
	s.take(0)
	stop.Store(true)
	running.Wait()
	s.flushAll()
	s.restore(backup.Request{})

	for name := range stores {
		answer := must(s.series.Store(name).Aggregate(ctx, series.BucketQuery{Span: series.AllTime(), Step: "1m", Aggregations: []series.Aggregation{series.Sum}}))
		equal(s, len(answer.Series), sensors)
		for _, b := range answer.Series {
			for n, sum := range b.Values[0] {
				if sum != perWrite || n < acknowledged[name] && b.Starts[n] != series.At(origin.Add(time.Duration(n)*time.Minute)) {
					t.Fatalf("store %s, %s: write %d came back as %v at %s", name, b.Series, n, sum, b.Starts[n])
				}
			}
			if len(b.Starts) < acknowledged[name] {
				t.Fatalf("store %s, %s has %d of %d writes", name, b.Series, len(b.Starts), acknowledged[name])
			}
		}
	}
	for n := range acknowledged["bans"] {
		equal(s, must(list.Blocked(ctx, blocklist.Visitor{Device: fmt.Sprint("d", n)})), true)
	}
	for n := range acknowledged["follows"] {
		equal(s, must(g.Counts(ctx, longID(1000+n))), graph.Counts{Followers: 1})
	}
	equal(s, must(g.Verify(ctx)).Repaired(), 0)
}

// survives backs up around a meddling, and checks that the backup has what was there after it.
func (s *site) survives(meddle func(), parts ...string) {
	s.Helper()
	_, err := s.takeAround(meddle, parts...)
	s.check(err)
	want := s.content()
	s.flushAll()
	s.restore(backup.Request{})
	// It may also have points that were read before they expired.
	for _, name := range must(s.series.Stores(s.Context())) {
		must(s.series.Store(name).Sweep(s.Context()))
	}
	equal(s, s.content(), want)
}

func TestPointsThatExpireDuringABackupAreInItsRollups(t *testing.T) {
	for name, parts := range map[string][]string{"before its points are fetched": {"zrange", ":slice:"}, "before its blocks are": {"mget", ":s:"}} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			settings := aging
			settings.Layout, settings.Rollups = series.SortedSets, []series.Rollup{{Step: 10 * time.Minute}, {Step: time.Hour}}
			store := s.fillAging("aging", settings)
			s.survives(func() {
				s.wait(5 * time.Hour)
				must(store.Sweep(t.Context()))
			}, parts...)
		})
	}
}

func TestTierAddedLaterKeepsTheBucketThatIsHalfExpired(t *testing.T) {
	s := start(t)
	store := s.fillAging("aging", aging)
	must(store.Alter(t.Context(), func(altered *series.Settings) {
		altered.Rollups = append(altered.Rollups, series.Rollup{Step: 4 * time.Hour})
	}))
	s.check(store.Flush(t.Context()))
	s.survives(func() {}, "time")
}

func TestImportDuringABackupIsInItWhole(t *testing.T) {
	s := start(t)
	list := must(s.lists.Create(t.Context(), "feeds", blocklist.Settings{}))
	s.importBans(list, "feed", 0, 3000)
	s.survives(func() { s.importBans(list, "feed", 2000, 3000) }, "{feeds}:p:24")
}

func TestPiecesThatSplitDuringABackupLoseNothing(t *testing.T) {
	s := start(t)
	g := must(s.graphs.Create(t.Context(), "star", graph.Settings{}))
	s.importStar(g, "hub", 450)
	pieces := func() int { return len(must(s.Redis.Keys(t.Context(), "rd:g:star:*}p*").Result())) }
	before, want := pieces(), must(s.readGraph("star"))
	_, err := s.takeAround(func() {
		for n := range 300 {
			must(g.Apply(t.Context(), graph.Change{Follower: "hub", Followee: longID(1000 + n), At: epoch.Add(time.Duration(n%2*600-400) * time.Minute)}))
		}
	}, "rd:g:star:", "}d")
	s.check(err)
	equal(s, pieces() > before, true)
	s.restore(backup.Request{Overwrite: true})
	got := must(s.readGraph("star"))
	for _, edge := range want[:len(want)-1] {
		if _, found := slices.BinarySearch(got[:len(got)-1], edge); !found {
			t.Fatalf("lost %s", edge)
		}
	}
	equal(s, must(g.Verify(t.Context())).Repaired(), 0)
}

func TestFlushDuringABackupFailsIt(t *testing.T) {
	s := start(t)
	s.fillSmall()
	_, err := s.takeAround(s.flushAll, "rd:ts:one:", ":p:0")
	s.refused(err, fault.ErrDamaged, "store one has lost keys")
	equal(s, s.states(), "partial")
}

func TestStoreDroppedDuringABackupIsLeftOut(t *testing.T) {
	s := start(t)
	s.fillSmall()
	s.survives(func() { s.check(s.series.Drop(t.Context(), "one")) }, "rd:ts:one:", ":p:0")
}
