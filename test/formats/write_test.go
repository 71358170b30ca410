package formats_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/series"
)

var newVersion = flag.String("write", "", "save what this code stores in testdata/`VERSION`, passing over the folders that exist")

func TestWriteAVersion(t *testing.T) {
	if *newVersion == "" {
		t.Skip("only with -write")
	}
	dialects := sqltest.Dialects
	writers := map[string]func(*testing.T, string){inRedis: writeRedis, tokensFolder: writeTokens}
	for _, dialect := range dialects {
		writers[string(dialect)] = func(t *testing.T, folder string) { writeSQL(t, folder, dialect) }
	}
	for _, c := range cases(dialects) {
		writers[c.name] = c.save
	}
	for name, write := range writers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			draft, folder := t.TempDir(), filepath.Join("testdata", *newVersion, name)
			if exists(folder) {
				t.Skip("a saved folder never changes")
			}
			write(t, draft)
			if t.Failed() {
				return
			}
			if err := os.CopyFS(folder, os.DirFS(draft)); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func writeRedis(t *testing.T, folder string) {
	s := newSite(t)
	s.open()
	s.fillStores()
	s.fillList("set", blocklist.Settings{PlainSets: true}, 300)
	s.fillList("bitmap", blocklist.Settings{Structure: blocklist.Bitmap}, 300)
	s.fillGraph("pieces", graph.Settings{MaxFollowing: 1000}, 600, 110)
	s.fillGraph("sharded", graph.Settings{Shards: 4}, 10, 10)
	s.fillTies("sharded")
	for pattern, least := range map[string]int{
		"rd:ts:long:*:s:0:*": 1, "rd:ts:long:*:p:0:*": 1, "rd:ts:zset:*:slice:*": 1, "rd:ts:string:*:point:*": 1, "rd:ts:packed:*:groups": 1,
		"rd:block:{set}:p:*": 2, "rd:g:pieces:*}p*": 3, "rd:g:sharded:*.out:*": 1,
	} {
		if found := len(must(s.Redis.Keys(t.Context(), pattern).Result())); found < least {
			t.Fatalf("the data has %d keys like %s, and needs %d", found, pattern, least)
		}
	}
	expected := s.content()
	s.saveKeys(folder)
	s.check(os.CopyFS(filepath.Join(folder, coldFolder), os.DirFS(s.cold)))
	must(s.backups(folder).Take(t.Context(), 0))
	maps.Copy(expected, s.receive())
	s.saveExpected(folder, expected)
}

func writeSQL(t *testing.T, folder string, dialect sqlx.Dialect) {
	s := newSite(t)
	s.SQL = sqltest.New(t, dialect).Open()
	s.open()
	s.fillList("set", blocklist.Settings{Authority: blocklist.SQL}, 110)
	s.fillList("bitmap", blocklist.Settings{Authority: blocklist.SQL, Structure: blocklist.Bitmap}, 20)
	s.fillList("bloom", blocklist.Settings{Authority: blocklist.SQL, Structure: blocklist.Bloom, ErrorRate: 0.0001}, 20)
	s.fillGraph("social", graph.Settings{Authority: graph.SQL, Shards: 2, HotFollowers: 500, IdleAfter: 48 * time.Hour}, 10, 10)
	s.fillTies("social")
	s.saveExpected(folder, s.content()) // Reading leaves copies in Redis.
	s.saveKeys(folder)
	s.saveTables(folder, dialect)
}

func (s *site) saveExpected(folder string, c content) {
	s.writeText(filepath.Join(folder, expectedFile), string(must(json.MarshalIndent(c, "", " "))))
}

var (
	indoors  = must(series.NewID("temp", map[string]string{"room": `Küche "1"`, "site": "a,b"}))
	outdoors = must(series.NewID("wind_speed", nil))
)

// write gives both series a point at each step from one age down to another.
func (s *site) write(store *series.Store, from, to, step time.Duration) {
	var samples []series.Sample
	for age := from; age > to; age -= step {
		at, n := series.At(present.Add(-age)), int64(age/step)
		samples = append(samples, series.Sample{Series: indoors, Time: at, Value: float64(200+n*n%23) / 10}, series.Sample{Series: outdoors, Time: at, Value: float64(n % 5)})
	}
	s.check(store.WriteOnce(s.Context(), fmt.Sprint(from, to, step), samples))
}

func (s *site) fillStores() {
	ctx := s.Context()
	for layout, duplicates := range map[series.Layout]series.Duplicates{
		series.Packed: series.KeepSum, series.SortedSets: series.KeepAll, series.Hashes: series.KeepFirst, series.Streams: series.KeepMin, series.Strings: series.KeepMax,
	} {
		s.fillAging(series.Settings{
			Layout: layout, Duplicates: duplicates, ColdAfter: 2 * time.Hour,
			Rollups: []series.Rollup{{Step: 30 * time.Minute, Keep: 9 * time.Hour}, {Step: time.Hour}},
		})
	}

	// Sealed chunks, then a tail of several records.
	long := must(s.series.Create(ctx, "long", series.Settings{}))
	for _, ages := range [][2]int{{9000, 200}, {200, 100}, {100, 50}} {
		s.write(long, time.Duration(ages[0])*time.Second, time.Duration(ages[1])*time.Second, time.Second)
		s.check(long.Flush(ctx))
	}
	s.write(long, 50*time.Second, 0, time.Second)

	odd := must(s.series.Create(ctx, "odd", series.Settings{
		Precision: series.Microseconds, Duplicates: series.KeepAll, Shards: 2, KeepLast: 5000, MaxAhead: -1, MaxAge: 100 * 365 * 24 * time.Hour, MaxSeries: 500,
		RateLimit: series.RateLimit{PerSecond: 1000, Label: "n"}, PointBudget: 100_000, MemoryBudget: 8 << 20, AgeOut: true,
	}))
	var samples []series.Sample
	for n := range 300 { // More than a catalog page in each shard.
		samples = append(samples, series.Sample{Series: must(series.NewID("many", map[string]string{"n": fmt.Sprint(n)})), Time: series.At(present) - 1, Value: math.Sqrt(float64(n))})
	}
	for _, value := range []float64{math.Float64frombits(0x7ff0000000000002), math.Inf(-1), math.Copysign(0, -1), math.MaxFloat64, math.SmallestNonzeroFloat64} {
		samples = append(samples, series.Sample{Series: indoors, Time: -1234567, Value: value})
	}
	s.check(odd.Write(ctx, samples))
	s.check(odd.Flush(ctx))
	must(s.series.Create(ctx, "empty", series.Settings{}))
}

// fillAging leaves points in every state: expired into rollups, cold, settled and in the log.
func (s *site) fillAging(its series.Settings) {
	ctx := s.Context()
	store := must(s.series.Create(ctx, string(its.Layout), its))
	s.write(store, 12*time.Hour, 30*time.Minute, 10*time.Minute)
	must(store.AlterWith(ctx, func(altered *series.Settings) { altered.Retention = 6 * time.Hour }, series.AlterOptions{Force: true}))
	swept := must(store.Sweep(ctx))
	must(store.Delete(ctx, outdoors.Selector(), series.Span{From: series.At(present.Add(-80 * time.Minute)), To: series.At(present.Add(-time.Hour))}))
	reading, stalled := store.Consumer(readingGroup, time.Hour), store.Consumer("stalled", time.Hour)
	must(reading.Receive(ctx, 0))
	must(stalled.Receive(ctx, 0))
	s.write(store, 30*time.Minute, 20*time.Minute, time.Minute)
	s.check(reading.Acknowledge(ctx, must(reading.Receive(ctx, 0)).Receipt))
	must(stalled.Receive(ctx, 0))
	s.write(store, 4*time.Hour, 0, 25*time.Minute) // Late points and repeats.
	s.check(store.Write(ctx, []series.Sample{{Series: indoors, Time: series.At(present.Add(-time.Second)), Value: 19}}))
	if info := must(store.Info(ctx)); swept.Expired == 0 || info.ColdPoints == 0 || info.Unfolded == 0 {
		s.Fatalf("store %s lacks a state: %+v after %+v", its.Layout, info, swept)
	}
}

func (s *site) fillList(name string, its blocklist.Settings, imported int) {
	ctx := s.Context()
	list := must(s.lists.Create(ctx, name, its))
	for _, first := range []int{3890, 3900} { // The ids cross a bitmap's blocks.
		im := list.Import(blocklist.ImportOptions{Source: "feed", Reason: "listed", Operator: "cron", Replace: true, Force: true})
		for id := first; id < first+imported; id++ {
			s.check(im.Add(blocklist.Entry{Kind: blocklist.User, Value: fmt.Sprint(id)}))
		}
		must(im.Commit(ctx))
	}
	for _, value := range []string{"192.0.2.1", "192.0.2.200", "198.51.100.0/24", "203.0.113.5-203.0.113.9", "2001:db8::1", "2001:db8:1::/48"} {
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: value, Reason: "it's scanning ✓", Operator: "on call", Caller: "gateway", For: time.Hour, ID: value}))
	}
	for _, value := range []string{"DevA", "deva", "lifted"} {
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.Device, Value: value}))
	}
	must(list.Remove(ctx, blocklist.Change{Kind: blocklist.Device, Value: "lifted", Reason: "appeal"}))
	must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.128/25", Source: "office"}))
}

// fillGraph gives hub followees and followers whose ids are long, so that few fill a piece.
func (s *site) fillGraph(name string, its graph.Settings, followees, followers int) {
	ctx := s.Context()
	g := must(s.graphs.Create(ctx, name, its))
	im := g.Import(graph.ImportOptions{})
	for n := range followees {
		id, at := fmt.Sprintf("%064d", n), present.Add(-time.Duration(n+1)*time.Minute)
		s.check(im.Add(graph.Change{Follower: "hub", Followee: id, At: at}))
		if n < followers {
			s.check(im.Add(graph.Change{Follower: id, Followee: "hub", At: at}))
		}
	}
	must(im.Commit(ctx))
	// One id of each packed form.
	ids := []string{"0", "70000", "9223372036854775807", "18446744073709551615", "123e4567-e89b-12d3-a456-426614174000", "007", "größe"}
	for i, id := range ids {
		must(g.Apply(ctx, graph.Change{Follower: id, Followee: "hub", At: present.Add(-time.Duration(i) * time.Second), ID: id}))
		must(g.Follow(ctx, id, ids[(i+1)%len(ids)]))
	}
	must(g.Unfollow(ctx, "0", "hub"))
}

func (s *site) fillTies(name string) {
	ctx, g := s.Context(), s.graphs.Graph(name)
	must(g.SetPrivate(ctx, "shy", true))
	for _, user := range []string{"hub", "007", "70000"} {
		must(g.Follow(ctx, user, "shy"))
	}
	must(g.Approve(ctx, "shy", "007"))
	must(g.Block(ctx, "hub", "größe"))
	must(g.Mute(ctx, "0", "70000"))
}
