package blocklist_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// failover is a site whose Redis can fail over.
type failover struct {
	*site
	*redistest.Failover
}

func newFailover(t *testing.T, dialect sqlx.Dialect) failover {
	t.Parallel()
	servers := redistest.StartFailover(t)
	return failover{newSite(t, servers.Front.Client(), dialect), servers}
}

func (f failover) cutAfter(revision string) {
	replica := f.Replica.Client()
	redistest.Eventually(f.t, "replication", func() bool { return replica.HGet(f.t.Context(), keyPrefix+"list", "revision").Val() == revision })
	f.Link.Cut()
}

func TestARollbackOfRedisAloneIsAnnounced(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	list, mirror := f.create(blocklist.Settings{}, func(o *blocklist.Options) { o.Ack.Primary = true }), f.mirror()
	must(list.Ban(ctx, ip(address(1))))
	f.cutAfter("1")
	must(list.Ban(ctx, ip(address(2))))
	awaitRevision(t, mirror, list)
	f.Promote()

	want(t, "the revision issued again", must(list.Ban(ctx, ip(address(3)))).Revision, 2)
	want(t, "the writer's losses", must(list.Info(ctx)).Losses, 1)
	redistest.Eventually(t, "the mirror to reload", func() bool { return mirrored(t, mirror, address(3)) })
	want(t, "the mirror's losses", mirror.Status().Losses, 1)
	want(t, "the lost ban", mirrored(t, mirror, address(2)), false)
	want(t, "announcements", strings.Count(f.log.String(), "Redis lost blocklist changes that it had acknowledged"), 2)
	want(t, "those that cannot be sure", strings.Count(f.log.String(), "or had yet to acknowledge"), 1)
}

func TestAReplicasConfirmationSurvivesAFailover(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	list := f.create(blocklist.Settings{}, func(o *blocklist.Options) { o.Ack.Replicas, o.Patience = 1, time.Second })
	must(feed(list, 0, 300).Commit(ctx))
	must(list.Ban(ctx, ip(address(300))))
	f.Link.Cut()
	wantError(t, errorOf(list.Ban(ctx, ip(address(301)))), blocklist.ErrOutcomeUnknown)
	f.Promote()
	wantSound(t, f.list(), 301)
}

func TestARollbackIsReplayedFromSQL(t *testing.T) {
	f, ctx := newFailover(t, sqlx.SQLite), t.Context()
	list, mirror := f.create(blocklist.Settings{}), f.mirror()
	must(list.Ban(ctx, ip(address(1000))))
	f.cutAfter("1")
	must(list.Remove(ctx, ip(address(1000))))
	must(feed(list, 0, 300).Commit(ctx))
	must(list.Ban(ctx, ip(address(2000))))
	awaitRevision(t, mirror, list)
	defer repeatedly(t, func(int) {
		if mirrored(t, mirror, address(1000)) || !mirrored(t, mirror, address(2000)) || !mirrored(t, mirror, address(7)) {
			t.Error("the mirror went back")
		}
		time.Sleep(100 * time.Microsecond)
	})()
	f.Promote()
	redistest.Eventually(t, "the mirror to notice", func() bool { return strings.Contains(fmt.Sprint(mirror.Status().Err), "rolled") })
	f.open(withUpkeep)
	awaitRevision(t, mirror, list)
	want(t, "Redis's answer", blocked(t, f.list(withoutSQL), address(2000)), true)
	wantSound(t, list, 301)
}

func TestAChangeIsAppliedOnce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
		must(s.create(blocklist.Settings{}).Ban(ctx, ip(address(0))))
		list, change := s.openBehind(proxy).List("bans"), ip(address(1))
		change.ID = "ticket 7"
		proxy.DropReply(having(`"epoch"`))
		first := must(list.Ban(ctx, change))
		if first.Revision != 2 || first.Repeated || first.Unpublished != nil {
			t.Fatalf("after a lost reply: %+v", first)
		}
		must(list.Remove(ctx, ip(address(1))))
		s.do("script", "flush")
		if again := must(s.list().Ban(ctx, change)); again.Revision != 2 || !again.Repeated || again.Blocked {
			t.Fatalf("a repeat after the unban: %+v", again)
		}
		change.Value = address(2)
		wantError(t, errorOf(list.Ban(ctx, change)), blocklist.ErrInvalid)
		want(t, "the revision", must(list.Info(ctx)).Revision, 3)
	})
}

func TestAtMaxmemoryOnlyGrowthIsRefused(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, redisOnly := t.Context(), s.create(blocklist.Settings{PlainSets: true}), s.list(withoutSQL)
		must(feed(list, 0, 300).Commit(ctx))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(999), For: time.Minute}))
		s.do("config", "set", "maxmemory", 1)

		s.clock.pass(time.Hour)
		wantSound(t, list, 300)
		want(t, "the expired member", s.inPlainSet(address(999)), false)
		outcome, err := list.Ban(ctx, ip(address(1000)))
		want(t, "stored", err == nil, s.database != nil)
		wantError(t, cmp.Or(err, outcome.Unpublished), blocklist.ErrTryAgain)
		want(t, "the refused ban", blocked(t, redisOnly, address(1000)), false)
		published(t)(list.Remove(ctx, ip(address(0))))
		want(t, "the unban", blocked(t, redisOnly, address(0)), false)

		report, err := feed(list, 1, 900).Commit(ctx)
		wantError(t, cmp.Or(err, report.Unpublished), blocklist.ErrTryAgain)
		want(t, "an old ban and an imported one", [2]bool{blocked(t, redisOnly, address(1)), blocked(t, redisOnly, address(800))}, [2]bool{true, false})
		s.do("config", "set", "maxmemory", 0)
		if s.database == nil {
			wantSound(t, list, 299)
		} else {
			wantSound(t, list, 900)
		}
	})
}

func TestAServerThatEvictsIsNeverTheOnlyCopy(t *testing.T) {
	s, _ := alone(t, "")
	s.do("config", "set", "maxmemory-policy", "allkeys-lru")
	s.do("config", "set", "maxmemory", "1gb")
	wantError(t, errorOf(blocklist.Open(t.Context(), s.client, blocklist.Options{})), blocklist.ErrInvalid)
	must(s.create(blocklist.Settings{}, func(o *blocklist.Options) { o.AllowEviction = true }).Ban(t.Context(), ip(address(1))))
}

func TestAdminCommandsAreNotNeeded(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		s.do("acl", "setuser", "default", "-config", "-memory", "-object", "-keys", "-debug", "-function")
		list, mirror := s.create(blocklist.Settings{PlainSets: true}, withUpkeep), s.mirror()
		must(feed(list, 0, 300).Commit(t.Context()))
		awaitRevision(t, mirror, list)
		wantEverywhere(s, list, mirror, address(1), true)
		wantSound(t, list, 300)
		s.wantQuietLog()
	})
}

func TestABanWaitsInSQLWhileRedisIsDown(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	s.create(blocklist.Settings{})
	mirror := s.mirror(withoutSQL)
	proxy.Cut()
	list := s.openBehind(proxy, withUpkeep, impatient).List("bans")
	wantError(t, must(list.Ban(ctx, ip(address(1)))).Unpublished, blocklist.ErrTryAgain)
	want(t, "a check", blocked(t, list, address(1)), true)
	want(t, "unpublished", must(list.Info(ctx)).Unpublished, 1)
	proxy.Restore()
	redistest.Eventually(t, "the upkeep to publish", func() bool { return mirrored(t, mirror, address(1)) })
}

func TestWhatRedisHadIsNotUnpublishedWhileItIsDown(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	s.create(blocklist.Settings{})
	early := s.openBehind(proxy, impatient).List("bans")
	for i := range 3 {
		published(t)(early.Ban(ctx, ip(address(i))))
	}
	proxy.Cut()
	late := s.openBehind(proxy, impatient).List("bans")
	must(late.Ban(ctx, ip(address(9))))
	for _, list := range []*blocklist.List{early, late} {
		info := must(list.Info(ctx))
		want(t, "unpublished", info.Unpublished, 1)
		wantError(t, info.RedisErr, blocklist.ErrTryAgain)
	}
}

func TestAFlushOfRedisAloneNeedsASync(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list, mirror := t.Context(), s.create(blocklist.Settings{}), s.mirror()
	must(list.Ban(ctx, ip(address(1))))
	awaitRevision(t, mirror, list)
	s.do("flushall")
	wantError(t, errorOf(list.Check(ctx, blocklist.IP, address(1))), blocklist.ErrDamaged)
	wantError(t, errorOf(list.Ban(ctx, ip(address(2)))), blocklist.ErrDamaged)
	wantError(t, errorOf(list.Sync(ctx)), blocklist.ErrDamaged)

	second := s.create(blocklist.Settings{})
	must(second.Ban(ctx, ip(address(2))))
	redistest.Eventually(t, "the mirror to age", func() bool {
		status := mirror.Status()
		return errors.Is(status.Err, blocklist.ErrDamaged) && status.Age > time.Second
	})
	redistest.Eventually(t, "the new ban", func() bool { return mirrored(t, mirror, address(2)) })
	want(t, "the old ban", mirrored(t, mirror, address(1)), true)
	must(second.Sync(ctx))
	redistest.Eventually(t, "the new list", func() bool { return !mirrored(t, mirror, address(1)) && mirrored(t, mirror, address(2)) })
	want(t, "the first process", blocked(t, list, address(2)), true)
}

func TestASyncPutsNoEmptyListInPlaceOfALostOne(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.open().List(blocklist.DefaultList)
	must(list.Ban(ctx, ip(address(1))))
	s.do("flushall")
	must(s.open().List(blocklist.DefaultList).Sync(ctx))
	wantError(t, errorOf(list.Sync(ctx)), blocklist.ErrDamaged)
	wantError(t, errorOf(list.Check(ctx, blocklist.IP, address(1))), blocklist.ErrDamaged)
	want(t, "the keys", s.client.DBSize(ctx).Val(), 0)
}

func TestAFlushIsRebuiltFromSQL(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list, mirror := t.Context(), s.create(blocklist.Settings{PlainSets: true}), s.mirror()
	must(feed(list, 0, 600).Commit(ctx))
	awaitRevision(t, mirror, list)
	s.do("flushall")
	redistest.Eventually(t, "the mirror to notice", func() bool { return mirror.Status().Err != nil })
	want(t, "a check and the mirror", blocked(t, list, address(1)) && mirrored(t, mirror, address(1)), true)
	s.open(withUpkeep)
	awaitRevision(t, mirror, list)
	wantEverywhere(s, s.list(withoutSQL), mirror, address(1), true)
	wantSound(t, list, 600)
}

func TestABanDoesNotWaitForTheRebuildThatItStarts(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	list, mirror, writer := s.create(blocklist.Settings{}), s.mirror(), s.openBehind(proxy).List("bans")
	must(feed(writer, 0, 600).Commit(ctx))
	awaitRevision(t, mirror, list)
	s.do("flushall")
	_, release := proxy.Hold(having(`"tidying":"1"`))
	var ban sync.WaitGroup
	defer ban.Wait()
	defer release()
	ban.Go(func() { published(t)(writer.Ban(ctx, ip(address(1000)))) })
	redistest.Eventually(t, "the ban to reach the mirror", func() bool { return mirrored(t, mirror, address(1000)) })
	want(t, "the state", s.client.HGet(ctx, keyPrefix+"list", "state").Val(), "loading")
	want(t, "an old ban", mirrored(t, mirror, address(1)), true)
}

func TestADamagedPageNeverLetsAVisitorIn(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, page := t.Context(), s.create(blocklist.Settings{PlainSets: true}), keyPrefix+"p:1"
		for _, damage := range [][]any{{"del", page}, {"setrange", page, 12, "??"}, {"copy", keyPrefix + "list", page, "replace"}} {
			must(list.Ban(ctx, ip(address(1))))
			s.do(damage...)
			wantError(t, errorOf(s.list(withoutSQL).Check(ctx, blocklist.IP, address(1))), blocklist.ErrDamaged)
			if s.database != nil {
				want(t, "SQL's answer", blocked(t, list, address(1)), true)
			} else {
				wantError(t, errorOf(list.Verify(ctx)), blocklist.ErrDamaged)
			}
			want(t, "damaged pages", must(list.Sync(ctx)).DamagedPages, 1)
			kept := s.database != nil
			want(t, "a check and the plain set", [2]bool{blocked(t, s.list(withoutSQL), address(1)), s.inPlainSet(address(1))}, [2]bool{kept, kept})
		}
	})
}

func TestAHostWithAnotherDatabaseIsRefused(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	must(list.Ban(ctx, ip(address(1))))
	stranger := newSite(t, s.client, sqlx.SQLite)
	db := stranger.open(withUpkeep)
	other := db.List("bans")
	for _, err := range []error{
		errorOf(other.Ban(ctx, ip(address(2)))), errorOf(other.Sync(ctx)), errorOf(feed(other, 0, 200).Commit(ctx)), db.Drop(ctx, "bans"),
	} {
		wantError(t, err, blocklist.ErrInvalid)
	}
	redistest.Eventually(t, "its upkeep to complain", func() bool { return strings.Contains(stranger.log.String(), "was not given") })
	want(t, "its check", blocked(t, other, address(1)), true)
	wantSound(t, list, 1)
}

func TestARestoredDatabaseNeedsASync(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list, mirror, backup := t.Context(), s.create(blocklist.Settings{}), s.mirror(withoutSQL), filepath.Join(t.TempDir(), "backup")
	must(list.Ban(ctx, ip(address(1))))
	must(s.database.Open().ExecContext(ctx, "VACUUM INTO ?", backup))
	must(list.Ban(ctx, ip(address(2))))
	must(list.Ban(ctx, ip(address(3))))
	awaitRevision(t, mirror, list)

	database := must(sql.Open("sqlite", backup))
	defer database.Close()
	restored := s.list(func(o *blocklist.Options) { o.SQL = database })
	wantError(t, errorOf(restored.Verify(ctx)), blocklist.ErrDamaged)
	wantError(t, must(restored.Ban(ctx, ip(address(4)))).Unpublished, blocklist.ErrDamaged)
	want(t, "the ban that SQL lost", blocked(t, list, address(2)), true)
	want(t, "rebuilt", must(restored.Sync(ctx)).Rebuilt, true)
	awaitRevision(t, mirror, restored)
	want(t, "the mirror", [3]bool{mirrored(t, mirror, address(1)), mirrored(t, mirror, address(2)), mirrored(t, mirror, address(4))}, [3]bool{true, false, true})
}

func TestChecksGoOnWhileSQLIsDown(t *testing.T) {
	s, _ := alone(t, "")
	ctx, server := t.Context(), sqltest.Start(t, sqlx.Postgres)
	s.database = server.New(t)
	list := s.create(blocklist.Settings{Structure: blocklist.Bloom})
	must(list.Ban(ctx, ip(address(1))))
	server.Kill()
	wantError(t, errorOf(list.Remove(ctx, ip(address(1)))), blocklist.ErrTryAgain)
	wantError(t, errorOf(list.Sync(ctx)), blocklist.ErrTryAgain)
	if d := must(s.list().Check(ctx, blocklist.IP, address(1), address(2))); !d[0].Blocked || !d[0].Unconfirmed || d[1].Blocked {
		t.Fatalf("a new process decided %+v", d)
	}
	want(t, "a new mirror", mirrored(t, s.mirror(), address(1)), true)
	server.Restart()
	redistest.Eventually(t, "the database", func() bool { return errorOf(list.Ban(ctx, ip(address(2)))) == nil })
	wantSound(t, list, 2)
}

func TestAnImportThatFindsNothingToChangeWaitsForTheReplica(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	list := f.create(blocklist.Settings{}, func(o *blocklist.Options) { o.Ack.Primary = true })
	must(list.Ban(ctx, ip(address(1))))
	careful := f.list(impatient, func(o *blocklist.Options) { o.Ack.Replicas = 1 })
	f.cutAfter("1")
	must(feed(list, 2, 5).Commit(ctx))
	wantError(t, errorOf(feed(careful, 2, 5).Commit(ctx)), blocklist.ErrTryAgain)
}

func TestARepeatedCreationOrDropWaitsForTheReplica(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	list := f.create(blocklist.Settings{}, func(o *blocklist.Options) { o.Ack.Primary = true })
	must(list.Ban(ctx, ip(address(1))))
	hasty := f.open(func(o *blocklist.Options) { o.Ack.Primary = true })
	careful := f.open(impatient, func(o *blocklist.Options) { o.Ack.Replicas = 1 })
	f.cutAfter("1")
	must(hasty.Create(ctx, "new", blocklist.Settings{}))
	wantError(t, errorOf(careful.Create(ctx, "new", blocklist.Settings{})), blocklist.ErrTryAgain)
	wantError(t, hasty.Drop(ctx, "new"), nil)
	wantError(t, careful.Drop(ctx, "new"), blocklist.ErrTryAgain)
}
