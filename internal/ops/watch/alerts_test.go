package watch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func (s *site) limitMemory(bytes int64) {
	s.check(s.client.ConfigSet(s.Context(), "maxmemory", fmt.Sprint(bytes)).Err())
}

func TestMemoryDueToRunOut(t *testing.T) {
	s := start(t)
	s.limitMemory(256 << 20)
	n := 0
	grow := func() { n++; s.check(s.client.Set(s.Context(), strconv.Itoa(n), make([]byte, 100_000), 0).Err()) }
	s.rounds(3*window, grow)
	s.expect()
	s.rounds(1, grow)
	s.expect("started memory Redis primary: it uses * of maxmemory, 256 MiB, and at 2* MiB an hour will be full in ")
	s.limitMemory(8 << 30)
	s.rounds(1, grow)
	s.expect("ended memory")
}

func TestFullRedisStillAlerts(t *testing.T) {
	s := start(t)
	list := must(s.lists.Create(t.Context(), "edge", blocklist.Settings{Authority: blocklist.SQL}))
	s.rounds(1)
	s.limitMemory(1)
	if done := must(list.Ban(t.Context(), blocklist.Change{Kind: blocklist.User, Value: "7"})); done.Unpublished == nil {
		t.Fatal("the ban was published")
	}
	s.rounds(1)
	s.expect("started memory Redis primary: it uses")
	s.rounds(3)
	s.expect("started stale_feed list edge: Redis is 45s behind SQL, with changes unpublished: 1")
	s.limitMemory(0)
	must(list.Verify(t.Context()))
	s.rounds(1)
	s.expect("ended memory", "ended stale_feed")
	s.checkStream()
}

func TestAFoldOfManySeriesMayWaitLonger(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "fleet", series.Settings{}))
	s.rounds(1, s.send(store, 5*time.Second))
	// As far as its status says, the store has 100,000 series.
	marker := "rd:ts:fleet:{" + redisx.SpreadTags(1)[0] + "}:shard"
	s.check(s.client.HSet(t.Context(), marker, "pages", 782).Err())
	s.check(s.client.HIncrBy(t.Context(), marker, "since", -300_000).Err())
	s.rounds(1)
	s.expect()
	s.check(s.client.HIncrBy(t.Context(), marker, "since", -100_000).Err())
	s.rounds(1)
	s.expect("started fold_lag store fleet")
}

func TestFoldAndConsumerLag(t *testing.T) {
	s := start(t)
	store := must(s.series.Create(t.Context(), "sensors", series.Settings{}))
	consumer := store.Consumer("billing", 0)
	consume := func() {
		if d := must(consumer.Receive(t.Context(), 0)); d.Receipt != "" {
			s.check(consumer.Acknowledge(t.Context(), d.Receipt))
		}
	}
	consume()
	send := s.send(store, 5*time.Second)
	s.rounds(12, consume, send) // It is always one batch behind.
	s.expect()

	s.rounds(9, send)
	s.expect("started consumer_lag store sensors, group billing: it is 2m and 10 batches behind")
	// Redis's own clock measures the fold.
	marker := "rd:ts:sensors:{" + redisx.SpreadTags(1)[0] + "}:shard"
	s.check(s.client.HIncrBy(t.Context(), marker, "since", -200_000).Err())
	s.rounds(1, consume)
	s.expect("ended consumer_lag", "started fold_lag store sensors: 630 points have waited")
	s.check(store.Flush(t.Context()))
	s.rounds(1)
	s.expect("ended fold_lag")
}

func TestDrift(t *testing.T) {
	s := start(t)
	list := must(s.lists.Create(t.Context(), "edge", blocklist.Settings{PlainSets: true}))
	must(list.Ban(t.Context(), blocklist.Change{Kind: blocklist.User, Value: "7"}))
	verify := func() { must(list.Verify(t.Context())) }
	s.rounds(1, verify)
	s.expect()
	s.check(s.client.SAdd(t.Context(), must(list.Info(t.Context())).PlainSets[blocklist.User], "8").Err())
	s.rounds(1, verify)
	s.expect("started drift list edge: *repaired differences: 1")
	s.rounds(1, verify)
	s.expect("ended drift")
}

func TestFeedStops(t *testing.T) {
	s := start(t)
	refresh := func() {
		load := s.lists.List(blocklist.DefaultList).Import(blocklist.ImportOptions{Source: "spam", Replace: true})
		s.check(load.ReadFile("feed.txt", strings.NewReader("198.51.100.7\n"), blocklist.FileOptions{}))
		must(load.Commit(t.Context()))
	}
	wait := func() { s.clock.Add((time.Hour - DefaultEvery).Milliseconds()) }
	s.rounds(3, wait, refresh)
	s.rounds(3, wait)
	s.expect()
	s.rounds(1)
	s.expect("started stale_feed list default, source spam: it was imported about every 1h, but not since")
	s.rounds(1, refresh)
	s.expect("ended stale_feed")
}

func TestBackupFailsOrIsOverdue(t *testing.T) {
	s := start(t)
	s.check(backup.RecordOutcome(t.Context(), s.client, "rd", errors.New("the bucket is down")))
	s.rounds(2)
	s.expect("started backup backups: *none has succeeded: the bucket is down")
	s.check(backup.RecordOutcome(t.Context(), s.client, "rd", nil))
	s.check(backup.RecordSchedule(t.Context(), s.client, "rd", time.Hour))
	s.rounds(1)
	s.expect("ended backup")
	s.clock.Add(3 * time.Hour.Milliseconds())
	s.rounds(1)
	s.expect("started backup backups: one is due every 1h")
}

func TestFlushIsDamageAndEndsNothing(t *testing.T) {
	s := start(t)
	s.send(must(s.series.Create(t.Context(), "sensors", series.Settings{})), time.Second)()
	must(s.series.Create(t.Context(), "trial", series.Settings{}))
	s.check(backup.RecordOutcome(t.Context(), s.client, "rd", errors.New("no")))
	s.rounds(1)
	s.check(s.series.Drop(t.Context(), "trial"))
	s.rounds(1)
	s.expect("started backup")

	s.check(s.client.FlushAll(t.Context()).Err())
	s.rounds(2)
	s.expect("started damage store sensors: store sensors has vanished")
	if kept := must(s.series.Store(HistoryStore).Count(t.Context(), must(series.ParseSelector(string(usedBytes))), series.AllTime())); kept != 2 {
		t.Errorf("the history has %d rounds since", kept)
	}
	s.check(backup.RecordOutcome(t.Context(), s.client, "rd", nil))
	s.rounds(1)
	s.expect("ended backup")
}

func TestEachPrimaryOfACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	s := startOn(t, cluster.Client())
	s.check(s.client.SetBit(t.Context(), "seen", 8*mostStringBytes, 1).Err())
	s.check(cluster.Nodes[1].Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	s.rounds(2)
	s.expect("started big_key key seen: this string has 16 MiB", "started memory Redis "+cluster.Nodes[1].Addr)
}
