package blocklist_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/bansub"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// inRedis creates "bans" under the redis authority, with 150 addresses, in a process that has the database.
func (s *site) inRedis(settings blocklist.Settings) *blocklist.List {
	list := must(s.open().Create(s.t.Context(), "bans", settings))
	must(feed(list, 0, 150).Commit(s.t.Context()))
	return list
}

func authorityOf(t testing.TB, list *blocklist.List) blocklist.Authority {
	return must(list.Info(t.Context())).Settings.Authority
}

func moveToSQL(ctx context.Context, list *blocklist.List) error {
	return errorOf(list.MoveToSQL(ctx, blocklist.MoveOptions{}))
}

func TestAListMovesToSQLWhileItChanges(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.inRedis(blocklist.Settings{PlainSets: true})
		must(users(list, blocklist.ImportOptions{}, numbers(0, 150)).Commit(ctx))
		once := blocklist.Change{Kind: blocklist.Device, Value: "d", ID: "once"}
		must(list.Ban(ctx, once))
		must(list.Remove(ctx, blocklist.Change{Kind: once.Kind, Value: once.Value}))
		mirror, gate, bans := s.mirror(), s.mirror(withoutSQL), 0
		stop := repeatedly(t, func(round int) {
			published(t)(list.Ban(ctx, ip(address(1000+round))))
			bans++
			if !mirrored(t, mirror, address(1)) || !mirrored(t, gate, address(1)) || !blocked(t, list, address(1)) {
				t.Error("a banned address got in")
			}
		})
		report := must(s.list().MoveToSQL(ctx, blocklist.MoveOptions{Operator: "ada"}))
		stop()
		want(t, "the authority", authorityOf(t, list), blocklist.SQL)
		want(t, "entries and revisions", [2]int{report.Entries, report.Revisions}, [2]int{300 + int(report.Revision) - 5, int(report.Revision) - 1})
		wantSound(t, list, 300+bans)
		want(t, "a repeat of a change that Redis took", must(list.Ban(ctx, once)).Repeated, true)
		want(t, "events", len(must(list.History(ctx, blocklist.HistoryQuery{Limit: blocklist.MaxPage})).Events), 5+bans)
		wantError(t, errorOf(s.list(withoutSQL).Ban(ctx, ip(address(999)))), blocklist.ErrInvalid)

		s.clock.pass(time.Hour)
		audited := s.rows("audit")
		want(t, "renewed", must(users(list, blocklist.ImportOptions{}, slices.DeleteFunc(numbers(0, 150), func(id int) bool { return id%10 == 2 })).Commit(ctx)).Renewed, 135)
		want(t, "audit rows after a refresh", s.rows("audit"), audited)
		must(feed(list, 500, 650).Commit(ctx))
		for _, m := range []*blocklist.Mirror{mirror, gate} {
			redistest.Eventually(t, "the mirror to load an import", func() bool { return mirrored(t, m, address(500)) && !mirrored(t, m, address(1)) })
		}
		want(t, "a second move", must(list.MoveToSQL(ctx, blocklist.MoveOptions{})), blocklist.MoveReport{})
		s.do("flushall")
		wantSound(t, s.list(), 300+bans)
	})
}

func TestChangesJustBeforeTheSwitchAreMoved(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{Structure: blocklist.Bitmap})
	subscriptions := bansub.StoreOf(s.open())
	must(subscriptions.Swap(ctx, "bans", "feed", "", "first"))
	finish := hold(s, server, `"settings":`, func(other *blocklist.List) error { return moveToSQL(ctx, other) })
	must(list.Remove(ctx, ip(address(0))))
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "7"}))
	must(subscriptions.Swap(ctx, "bans", "feed", "first", "second"))
	// This one has read the list, and reaches Redis after the switch.
	finishBan := hold(s, server, `"revise":true`, func(other *blocklist.List) error { return errorOf(other.Ban(ctx, ip(address(999)))) })
	finish()
	finishBan()
	wantSound(t, list, 151)
	want(t, "blocked", [2]bool{blocked(t, list, address(0)), blocked(t, list, address(999))}, [2]bool{false, true})
	want(t, "the subscription", must(subscriptions.Load(ctx, "bans"))["feed"], "second")
	want(t, "subscriptions in SQL and in Redis", [2]int{s.rows("subscriptions"), len(s.keys("subscriptions"))}, [2]int{1, 0})
}

// A failover may give another change the revision of one that the move has copied.
func TestAMoveNoticesAnotherChangeOfTheSameRevision(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
	proxy, switches := redistest.StartProxy(t, server.Addr), 0
	var rollBack func()
	proxy.Hold(func(request []byte) bool {
		if !having(`"settings":`)(request) {
			return false
		}
		switches++
		switch switches {
		case 1:
			rollBack = s.snapshot()
			published(t)(list.Ban(ctx, ip(address(998))))
		case 2:
			rollBack()
			published(t)(s.list().Ban(ctx, ip(address(999))))
		}
		return false
	})
	wantError(t, moveToSQL(ctx, s.openBehind(proxy).List("bans")), blocklist.ErrTryAgain)
	wantError(t, moveToSQL(ctx, list), nil)
	wantSound(t, list, 151)
	want(t, "blocked", blocked(t, list, address(999)), true)
}

// snapshot returns a function that takes the list's keys back to how they are now.
func (s *site) snapshot() (rollBack func()) {
	dumps := map[string]string{}
	for _, key := range s.keys("*") {
		dumps[key] = must(s.client.Dump(s.t.Context(), key).Result())
	}
	return func() {
		later := s.keys("*")
		must(s.client.TxPipelined(s.t.Context(), func(tx redis.Pipeliner) error {
			tx.Del(s.t.Context(), later...)
			for key, dump := range dumps {
				tx.Restore(s.t.Context(), key, 0, dump)
			}
			return nil
		}))
	}
}

func TestABusyListPausesItsWritersForTheSwitch(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
	proxy, hasty, stored := redistest.StartProxy(t, server.Addr), s.list(impatient), 0
	// Each switch meets a change, until those are made to wait.
	proxy.Hold(func(request []byte) bool {
		if having(`"settings":`)(request) && errorOf(hasty.Ban(ctx, ip(address(1000+stored)))) == nil {
			stored++
		}
		return false
	})
	want(t, "entries", must(s.openBehind(proxy).List("bans").MoveToSQL(ctx, blocklist.MoveOptions{})).Entries, 152)
	published(t)(hasty.Ban(ctx, ip(address(999))))
	wantSound(t, list, 153)
}

func TestAMoveThatDiesAtAnyStep(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, outcomes := t.Context(), map[blocklist.Authority]bool{}
	for step, died := 1, true; died; step++ {
		list := s.inRedis(blocklist.Settings{})
		died = dieIn(s, server, step, moveToSQL)
		s.do("hset", keyPrefix+"list", "job_until", 0) // The lease runs out.
		published(t)(list.Ban(ctx, ip(address(999))))
		outcomes[authorityOf(t, list)] = true
		if step%2 == 0 {
			wantError(t, moveToSQL(ctx, list), nil)
			want(t, "the authority", authorityOf(t, list), blocklist.SQL)
		}
		wantSound(t, list, 151)
		wantError(t, s.open().Drop(ctx, "bans"), nil)
		want(t, "copies left behind", s.rows("lists WHERE name <> 'bans' OR live_name IS NOT NULL"), 0)
	}
	if !maps.Equal(outcomes, map[blocklist.Authority]bool{blocklist.Redis: true, blocklist.SQL: true}) {
		t.Fatalf("the list was left with these authorities: %v", outcomes)
	}
}

func TestRedisGoesBackToBeforeAMove(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
	rollBack := s.snapshot()
	wantError(t, moveToSQL(ctx, list), nil)
	must(list.Ban(ctx, ip(address(999))))
	edge := s.list(withoutSQL)
	gate := must(edge.Mirror(ctx, blocklist.MirrorOptions{}))

	rollBack()
	wantError(t, errorOf(edge.Ban(ctx, ip(address(998)))), blocklist.ErrInvalid)
	redistest.Eventually(t, "the gate to notice", func() bool { return strings.Contains(fmt.Sprint(gate.Status().Err), "gone back") })
	want(t, "blocked by the gate", mirrored(t, gate, address(999)), true)
	want(t, "blocked", blocked(t, list, address(999)), true)
	wantSound(t, s.list(), 151)
	want(t, "blocked in Redis", blocked(t, s.list(withoutSQL), address(999)), true)
	awaitRevision(t, gate, list)

	// An import that only Redis has is not thrown away unasked.
	rollBack()
	must(feed(s.list(withoutSQL), 0, 300).Commit(ctx))
	must(s.list(withoutSQL).Ban(ctx, ip(address(998))))
	err := errorOf(list.Verify(ctx))
	wantError(t, err, blocklist.ErrDamaged)
	want(t, "the remedy is named", strings.Contains(err.Error(), "block sync"), true)
	want(t, "entries", must(s.list().Sync(ctx)).Entries, 152)
}

func TestChangesThatRedisTakesAfterGoingBackAreKept(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
		rollBack := s.snapshot()
		must(list.Remove(ctx, ip(address(0))))
		wantError(t, moveToSQL(ctx, list), nil)
		must(list.Ban(ctx, ip(address(999))))
		rollBack()

		edge, once := s.list(withoutSQL), blocklist.Change{Kind: blocklist.IP, Value: address(998), ID: "once"}
		must(edge.Ban(ctx, once))
		must(edge.Remove(ctx, ip(address(1))))
		must(edge.Remove(ctx, ip(address(0))))
		must(edge.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(0), Source: "feed"}))
		fresh := s.list()
		for i, banned := range map[int]bool{0: true, 1: false, 998: true, 999: true} {
			want(t, fmt.Sprint("whether a new process blocks address ", i), blocked(t, fresh, address(i)), banned)
		}

		// Of two changes to an entry, the later stands, wherever it was made.
		must(edge.Remove(ctx, ip(address(2))))
		must(edge.Ban(ctx, ip(address(997))))
		s.clock.pass(time.Second)
		published(t)(fresh.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(2), Source: "feed"}))
		wantSound(t, list, 152)
		for i, banned := range map[int]bool{0: true, 1: false, 2: true, 997: true, 998: true, 999: true} {
			want(t, fmt.Sprint("whether Redis blocks address ", i), blocked(t, edge, address(i)), banned)
		}
		want(t, "a repeat", must(list.Ban(ctx, once)).Repeated, true)
		want(t, "events", len(must(list.History(ctx, blocklist.HistoryQuery{Limit: blocklist.MaxPage})).Events), 9)
	})
}

func TestABanJustBeforeTheRebuildIsKept(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
	rollBack := s.snapshot()
	wantError(t, moveToSQL(ctx, list), nil)
	rollBack()
	finish := hold(s, server, "loading", func(other *blocklist.List) error {
		return errorOf(other.Ban(ctx, ip(address(999))))
	})
	must(s.list(withoutSQL).Ban(ctx, ip(address(998))))
	finish()
	wantSound(t, list, 152)
}

func TestRedisGoesBackFurtherThanTheMovedHistory(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.inRedis(blocklist.Settings{})
	must(list.Ban(ctx, ip(address(997))))
	rollBack := s.snapshot()
	s.clock.pass(time.Hour)
	must(list.Remove(ctx, ip(address(997))))
	must(list.Ban(ctx, ip(address(999))))
	s.do("xtrim", keyPrefix+"feed", "maxlen", 1)
	wantError(t, moveToSQL(ctx, list), nil)
	rollBack()
	must(s.list(withoutSQL).Ban(ctx, ip(address(998))))
	wantSound(t, s.list(), 152)
	want(t, "blocked", [2]bool{blocked(t, list, address(997)), blocked(t, list, address(998))}, [2]bool{false, true})
}
