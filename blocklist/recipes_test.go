package blocklist_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// The usual ways to build a blocklist lose data under these tests.

func TestSimultaneousBansAndUnbansNeverDiverge(t *testing.T) {
	forDialects(t, append([]sqlx.Dialect{""}, sqltest.Dialects...), func(t *testing.T, s *site, _ *redistest.Server) { racePairs(s, 60) })
}

func TestRecipesHoldOnACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	for _, dialect := range []sqlx.Dialect{"", sqlx.SQLite} {
		s := newSite(t, cluster.Client(), dialect)
		racePairs(s, 30)
		wantError(t, s.open().Drop(t.Context(), "bans"), nil)
		banDuringReplaces(s)
		wantError(t, s.open().Drop(t.Context(), "bans"), nil)
	}
}

// racePairs bans and unbans each value at once, from several processes, during syncs.
func racePairs(s *site, pairs int) {
	t, ctx := s.t, s.t.Context()
	list, mirror := s.create(blocklist.Settings{PlainSets: true}), s.mirror()
	stop := repeatedly(t, func(int) {
		if v, err := list.Sync(ctx); err != nil || drift(v) > 0 {
			t.Errorf("a sync gave %+v, %v", v, err)
		}
	})
	var racers sync.WaitGroup
	for half := range 2 {
		banner, lifter := s.list(), s.list()
		racers.Go(func() {
			for i := half; i < pairs; i += 2 {
				var pair sync.WaitGroup
				pair.Go(func() { published(t)(banner.Ban(ctx, ip(address(i)))) })
				pair.Go(func() { published(t)(lifter.Remove(ctx, ip(address(i)))) })
				pair.Wait()
			}
		})
	}
	racers.Wait()
	stop()

	awaitRevision(t, mirror, list)
	last, events := map[string]blocklist.Action{}, must(list.History(ctx, blocklist.HistoryQuery{Limit: 2 * pairs})).Events
	for i, event := range events {
		want(t, "the revision", event.Revision, int64(len(events)-i))
		last[event.Value] = cmp.Or(last[event.Value], event.Action)
	}
	want(t, "the values in the history", len(last), pairs)
	for value, action := range last {
		wantEverywhere(s, list, mirror, value, action == blocklist.Ban)
	}
	mirror.Close()
	s.wantQuietLog()
}

func wantEverywhere(s *site, list *blocklist.List, mirror *blocklist.Mirror, value string, banned bool) {
	s.t.Helper()
	got := [3]bool{blocked(s.t, list, value), mirrored(s.t, mirror, value), s.inPlainSet(value)}
	want(s.t, value+" in a check, the mirror and the plain set", got, [3]bool{banned, banned, banned})
}

func (s *site) inPlainSet(address string) bool {
	return must(s.client.SIsMember(s.t.Context(), keyPrefix+"ip", address).Result())
}

func TestBansSurviveSyncsReplacesAndGrowth(t *testing.T) {
	forDialects(t, append([]sqlx.Dialect{""}, sqltest.Dialects...), func(_ *testing.T, s *site, _ *redistest.Server) { banDuringReplaces(s) })
}

func banDuringReplaces(s *site) {
	t, ctx := s.t, s.t.Context()
	list := s.create(blocklist.Settings{PlainSets: true}, withUpkeep)
	must(feed(list, 0, 150).Commit(ctx))
	mirror, writer, reader := s.mirror(), s.list(), s.list(withoutSQL)
	bans := 0
	stopWriter := repeatedly(t, func(i int) {
		published(t)(writer.Ban(ctx, ip(address(1e6+i))))
		bans++
		if i%2 == 1 {
			published(t)(writer.Remove(ctx, ip(address(1e6+i))))
		}
	})
	stopReader := repeatedly(t, func(i int) {
		kept := address(100 + i%50)
		if direct, err := reader.Blocked(ctx, visitorOf(blocklist.IP, kept)); !direct || !mirrored(t, mirror, kept) || !s.inPlainSet(kept) {
			t.Errorf("%s, which every import has, was let in (%v)", kept, err)
		}
		time.Sleep(time.Millisecond)
	})
	for round := 1; round <= 3; round++ {
		report, err := feed(list, 30*round, 600*round).Commit(ctx)
		v, syncErr := list.Sync(ctx)
		if err := errors.Join(err, report.Unpublished, syncErr); err != nil || drift(v) > 0 {
			t.Errorf("round %d gave %+v, %v", round, v, err)
		}
	}
	stopWriter()
	stopReader()
	awaitRevision(t, mirror, list)
	for i := range bans {
		wantEverywhere(s, list, mirror, address(1e6+i), i%2 == 0)
	}
	for i := 0; i < 2000; i += 29 {
		wantEverywhere(s, list, mirror, address(i), 90 <= i && i < 1800)
	}
	wantSound(t, list, 1800-90+(bans+1)/2)
	mirror.Close()
	s.wantQuietLog()
}

func TestDriftIsFoundThoughTheCountsAreEqual(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.create(blocklist.Settings{PlainSets: true})
	must(feed(list, 0, 50).Commit(ctx))
	old := must(s.client.Get(ctx, keyPrefix+"p:1").Result())
	must(feed(list, 6, 56).Commit(ctx))
	s.do("set", keyPrefix+"p:1", old)
	mirror := s.mirror()
	want(t, "the drifted mirror", mirrored(t, mirror, address(0)), true)

	v := must(list.Verify(ctx))
	want(t, "missing, extra and examples", [3]int{v.Missing, v.Extra, len(v.Examples)}, [3]int{6, 6, 12})
	redistest.Eventually(t, "the mirror's repair", func() bool { return !mirrored(t, mirror, address(0)) && mirrored(t, mirror, address(55)) })

	s.do("srem", keyPrefix+"ip", address(7))
	s.do("sadd", keyPrefix+"ip", address(0))
	want(t, "the plain set's drift", must(list.Verify(ctx)).SetMembers, 2)
	wantEverywhere(s, list, mirror, address(7), true)
	wantEverywhere(s, list, mirror, address(0), false)
	wantSound(t, list, 50)
}

func TestIDsAreExactAndEveryChangeIsAudited(t *testing.T) {
	forEachVariant(t, func(t *testing.T, s *site, _ variant, list *blocklist.List) {
		ctx, device := t.Context(), blocklist.Change{Kind: blocklist.Device, Value: "DevA", Operator: "ops", Reason: "fraud", Caller: "test"}
		must(list.Ban(ctx, device))
		must(list.Remove(ctx, device))
		must(list.Ban(ctx, device))
		if s.database != nil {
			want(t, "audit rows", s.rows("audit"), 3)
		}
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.Device, Value: "deva"}))
		d := must(list.Check(ctx, blocklist.Device, "DevA", "deva", "DevA "))
		want(t, "DevA", d[0].Blocked, true)
		want(t, "the entries of each", [3]int{len(d[0].Entries), len(d[1].Entries), len(d[2].Entries)}, [3]int{1, 1, 0})

		var story []string
		for _, e := range must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.Device, Value: "DevA"})).Events {
			story = append(story, fmt.Sprint(e.Revision, " ", e.Action, " ", e.Operator, " ", e.Reason, " ", e.Caller))
		}
		want(t, "the history", strings.Join(story, "; "), "3 ban ops fraud test; 2 remove ops fraud test; 1 ban ops fraud test")
	})
}

func TestReplayMissesNoChange(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, server *redistest.Server) {
		list, mirror := s.create(blocklist.Settings{}), s.mirror()
		var writers sync.WaitGroup
		for w := range 4 {
			client := server.Client()
			writer := s.openWith(client).List("bans")
			must(writer.Info(t.Context()))
			client.Close() // From here on, it reaches only SQL.
			writers.Go(func() {
				for i := w; i < 120; i += 4 {
					if _, err := writer.Ban(t.Context(), ip(address(i))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		replayer := s.open(withUpkeep)
		writers.Wait()
		awaitRevision(t, mirror, list)
		replayer.Close()
		for i := range 120 {
			want(t, address(i), mirrored(t, mirror, address(i)), true)
		}
		wantSound(t, list, 120)
	})
}
