package backup_test

import (
	"math"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/series"
)

var aging = series.Settings{
	Retention: 6 * time.Hour, ColdAfter: 2 * time.Hour,
	Rollups: []series.Rollup{{Step: 10 * time.Minute, Keep: 9 * time.Hour}, {Step: time.Hour}},
}

// fillAging leaves points in every state: expired into rollups, cold, settled and in the log.
func (s *site) fillAging(name string, settings series.Settings) *series.Store {
	ctx := s.Context()
	young := settings
	young.Retention = 0
	store := must(s.series.Create(ctx, name, young))
	s.write(store, 3, 12*time.Hour, 4*time.Minute)
	must(store.AlterWith(ctx, func(altered *series.Settings) { altered.Retention = settings.Retention }, series.AlterOptions{Force: true}))
	if swept := must(store.Sweep(ctx)); swept.Expired == 0 || swept.Archived == 0 {
		s.Fatalf("the sweep did too little: %+v", swept)
	}
	must(store.Delete(ctx, sensor(1).Selector(), series.Span{From: series.At(epoch.Add(-8 * time.Hour)), To: series.At(epoch.Add(-7*time.Hour)) - 1}))
	s.write(store, 4, 5*time.Hour, 20*time.Minute)
	return store
}

func (s *site) fillEverything() {
	ctx := s.Context()
	for layout, duplicates := range map[series.Layout]series.Duplicates{
		series.Packed: series.KeepSum, series.SortedSets: series.KeepAll, series.Hashes: series.KeepFirst, series.Streams: series.KeepAll, series.Strings: series.KeepMax,
	} {
		settings := aging
		settings.Layout, settings.Duplicates = layout, duplicates
		s.fillAging(string(layout), settings)
	}
	odd := must(s.series.Create(ctx, "odd", series.Settings{Precision: series.Microseconds, Duplicates: series.KeepAll, Shards: 2, MaxSeries: 500, MemoryBudget: 300 << 10}))
	s.write(odd, 300, 2*time.Second, time.Second)
	for _, value := range []float64{math.Float64frombits(0x7ff0000000000002), math.Inf(-1), math.Copysign(0, -1)} {
		s.check(odd.Write(ctx, []series.Sample{{Series: sensor(0), Time: -1234567, Value: value}}))
	}
	must(s.series.Create(ctx, "empty", series.Settings{}))

	for name, settings := range map[string]blocklist.Settings{"set": {PlainSets: true}, "bitmap": {Structure: blocklist.Bitmap}} {
		list := must(s.lists.Create(ctx, name, settings))
		s.importBans(list, "feed", 3500, 1200)
		for _, value := range []string{"192.0.2.1", "192.0.2.200", "198.51.100.0/24", "2001:db8::/32"} {
			must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: value, Reason: "scanning", Operator: "on call", For: time.Hour}))
		}
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.128/25", Source: "office"}))
	}
	must(s.lists.Create(ctx, "empty", blocklist.Settings{}))
	s.importStar(must(s.graphs.Create(ctx, "whole", graph.Settings{MaxFollowing: 200})), "hub", 200)
	s.importStar(must(s.graphs.Create(ctx, "sharded", graph.Settings{Shards: 4})), "hub", 30)
}

// managed returns a client that is denied what managed services deny.
func (s *site) managed() *redis.Client {
	rules := strings.Fields("on >secret ~* &* +@all -config -debug -save -bgsave -bgrewriteaof -sync -psync -memory -object -function -keys -slowlog -dump -restore -migrate -wait")
	s.check(s.Redis.ACLSetUser(s.Context(), "managed", rules...).Err())
	client := redis.NewClient(&redis.Options{Addr: s.server.Addr, Username: "managed", Password: "secret"})
	s.Cleanup(func() { client.Close() })
	return client
}

func TestEverythingSurvivesAFlushUnderARunningProcess(t *testing.T) {
	s := start(t, func(s *site) {
		bucket := objectstest.StartMemoryS3(t).URL()
		s.Redis, s.Objects, s.Shelf = s.managed(), must(objects.Open(bucket)), must(backup.OpenShelf(objects.Below(bucket, "backups")))
	})
	ctx := t.Context()
	s.fillEverything()
	s.addOtherKinds(s.graphs.Graph("whole"))
	consumer := s.series.Store("odd").Consumer("alerts", time.Minute)
	must(consumer.Receive(ctx, 0))
	mirror := must(s.lists.List("set").Mirror(ctx, blocklist.MirrorOptions{}))
	want := s.content()
	taken := s.take(0)
	equal(s, must(s.Shelf.Verify(ctx, "", "rd", func(string, int64, int64) {})), taken.Backup)

	late := blocklist.Visitor{IP: netip.MustParseAddr("203.0.113.9")}
	must(s.lists.List("set").Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: late.IP.String()}))
	redistest.Eventually(t, "the mirror to have a later ban", func() bool { return mirror.Blocked(ctx, late) })
	s.flushAll()
	restored := s.restore(backup.Request{})
	equal(s, s.content(), want)

	redistest.Eventually(t, "the mirror to go back to the backup", func() bool { return !mirror.Blocked(ctx, late) })
	equal(s, mirror.Blocked(ctx, blocklist.Visitor{User: "3500"}), true)
	equal(s, must(s.lists.List("set").Blocked(ctx, blocklist.Visitor{IP: netip.MustParseAddr("198.51.100.7")})), true)
	equal(s, must(s.lists.List("set").Verify(ctx)), blocklist.Verification{Entries: 1205})
	equal(s, must(s.graphs.Graph("whole").Verify(ctx)), graph.Verification{Users: 203, Follows: 400, Requests: 1, Blocks: 1, Mutes: 1, Private: 1})
	s.write(s.series.Store("odd"), 1, time.Second, time.Second)
	equal(s, len(must(consumer.Receive(ctx, 0)).Samples), 1)

	// Cold points went to files without passing through Redis, and nothing is left to expire.
	packed := restored.Stores[slices.IndexFunc(restored.Stores, func(r backup.RestoredStore) bool { return r.Name.Name == "packed" })]
	equal(s, packed.ColdPoints > 0 && packed.Summaries > 0 && len(packed.Notes) == 1, true)
	equal(s, must(s.series.Store("packed").Info(ctx)).ColdPoints, packed.ColdPoints)
	must(s.series.Store("packed").Sweep(ctx))
	equal(s, must(s.readStore("packed")), want["store packed"])
}

func TestRestoreSpreadsOverAClusterWithAnotherPrefixAndColdTier(t *testing.T) {
	s := start(t)
	s.fillEverything()
	s.addOtherKinds(s.graphs.Graph("whole"))
	want := s.content()
	s.take(0)
	cluster := redistest.StartCluster(t, 3, 0)
	target := s.elsewhere(cluster.Client(), func(s *site) { s.Prefix = "moved" })
	target.restore(backup.Request{})
	equal(s, target.content(), want)
	for _, pattern := range []string{"moved:ts:odd:*:p:*:*", "moved:g:whole:*}u*"} {
		for _, primary := range cluster.Nodes {
			if len(must(primary.Client().Keys(t.Context(), pattern).Result())) == 0 {
				t.Errorf("a primary has none of %s", pattern)
			}
		}
	}

	// And back again.
	taken := target.take(0)
	back := s.elsewhere(redistest.Start(t).Client())
	back.restore(backup.Request{Backup: taken.ID})
	equal(s, back.content(), want)
}

func TestRestoreFromRedisToValkey(t *testing.T) {
	program, err := exec.LookPath("valkey-server")
	if err != nil {
		t.Skip("needs valkey-server on PATH")
	}
	var valkey *redistest.Server
	t.Run("start", func(inner *testing.T) {
		inner.Setenv("REDOUBT_TEST_SERVER", program)
		valkey = redistest.Start(t)
	})
	s := start(t)
	s.fillEverything()
	s.take(0)
	target := s.elsewhere(valkey.Client())
	target.restore(backup.Request{})
	equal(s, target.content(), s.content())
}

func TestStoreSavedFromRedisNeverReplacesOneInSQL(t *testing.T) {
	s := start(t, func(s *site) { s.SQL = sqltest.New(t, sqlx.SQLite).Open() })
	ctx := t.Context()
	s.fillSmall()
	s.take(0)
	s.check(s.lists.Drop(ctx, "one"))
	s.check(s.graphs.Drop(ctx, "one"))
	must(s.lists.Create(ctx, "one", blocklist.Settings{Authority: blocklist.SQL}))
	must(s.graphs.Create(ctx, "one", graph.Settings{Authority: graph.SQL}))
	for _, kind := range []backup.Kind{backup.List, backup.Graph} {
		_, err := s.service().Restore(ctx, backup.Request{Overwrite: true, Only: []backup.Name{{Kind: kind, Name: "one"}}})
		s.refused(err, fault.ErrConflict, "kept in SQL")
	}
}

func TestListKeepsItsHistoryAndAGroupHearsWhatItMissed(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	must(s.lists.List("one").Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1", Reason: "scanning"}))
	consumer := s.series.Store("one").Consumer("alerts", time.Minute)
	must(consumer.Receive(ctx, 0))
	s.write(s.series.Store("one"), 1, time.Second, time.Second)
	s.write(s.series.Store("one"), 1, time.Second, time.Second)
	const refreshes = "rd:block:{one}:refreshes"
	history, refreshed := s.history("one"), must(s.Redis.ZRangeWithScores(ctx, refreshes, 0, -1).Result())
	equal(s, len(history) > 0 && len(refreshed) == 1, true)
	s.take(0)
	s.flushAll()
	restored := s.restore(backup.Request{})
	equal(s, s.history("one"), history)
	equal(s, must(s.Redis.ZRangeWithScores(ctx, refreshes, 0, -1).Result()), refreshed)

	equal(s, strings.Contains(restored.Stores[2].Notes[0], "group alerts"), true)
	gap := must(consumer.Receive(ctx, 0))
	equal(s, gap.Missed, 2)
	s.check(consumer.Acknowledge(ctx, gap.Receipt))
	s.write(s.series.Store("one"), 1, time.Second, time.Second)
	next := must(consumer.Receive(ctx, 0))
	equal(s, len(next.Samples) == 1 && next.Missed == 0, true)
}

func actions(restored backup.Restored) string {
	var words []string
	for _, s := range restored.Stores {
		words = append(words, string(s.Action))
	}
	return strings.Join(words, " ")
}
