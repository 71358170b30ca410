package blocklist_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// nth matches the n-th change to Redis, counting from 1.
func nth(n int) func([]byte) bool {
	return func(request []byte) bool {
		if having(`"epoch"`)(request) {
			n--
		}
		return n == 0
	}
}

// The import grows the list, stages, publishes and reconciles. It dies before each step in turn.
func TestAnImportThatDiesIsFinishedOrDiscarded(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		outcomes := map[int]bool{}
		for step, died := 1, true; died; step++ {
			list := s.create(blocklist.Settings{PlainSets: true})
			must(feed(list, 0, 100).Commit(t.Context()))
			died = dieIn(s, server, step, func(ctx context.Context, list *blocklist.List) error { return errorOf(feed(list, 50, 300).Commit(ctx)) })
			s.do("hset", keyPrefix+"list", "job_until", 0) // The leases run out.
			s.clock.pass(time.Minute)

			entries := size(t, list, blocklist.Filter{})
			whole := entries == 250
			if s.database != nil && step%4 == 0 {
				heir := s.open(withUpkeep)
				redistest.Eventually(t, "the upkeep to finish the import", func() bool {
					return s.client.SCard(t.Context(), keyPrefix+"ip").Val() == int64(entries)
				})
				heir.Close()
			}
			outcomes[entries] = true
			want(t, "a check", [2]bool{blocked(t, s.list(), address(0)), blocked(t, s.list(), address(299))}, [2]bool{!whole, whole})
			wantSound(t, list, entries)
			want(t, "the plain set", s.client.SCard(t.Context(), keyPrefix+"ip").Val(), int64(entries))
			want(t, "staged keys", len(s.keys("s:*")), 0)
			wantError(t, s.open().Drop(t.Context(), "bans"), nil)
		}
		if !maps.Equal(outcomes, map[int]bool{100: true, 250: true}) {
			t.Fatalf("the list was left with these sizes: %v", outcomes)
		}
	})
}

// dieIn runs work in another process, which dies before one of its calls to Redis.
func dieIn(s *site, server *redistest.Server, step int, work func(context.Context, *blocklist.List) error) (died bool) {
	proxy := redistest.StartProxy(s.t, server.Addr)
	client := proxy.Client()
	list := s.openWith(client).List("bans")
	held, _ := proxy.Hold(nth(step))
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = work(ctx, list) // What counts is what it leaves.
	}()
	select {
	case <-held:
		died = true
	case <-ended:
	}
	cancel()
	client.Close()
	proxy.Cut()
	<-ended
	return died
}

func TestAnImportThatDiesInSQLLeavesNothing(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, _ *redistest.Server) {
		list := s.create(blocklist.Settings{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		urgent := s.list()
		im := list.Import(blocklist.ImportOptions{Progress: func(int, int) {
			published(t)(urgent.Ban(ctx, ip(address(5000))))
			cancel()
		}})
		wantError(t, errorOf(fill(im, 0, 1100).Commit(ctx)), blocklist.ErrTryAgain)
		wantSound(t, list, 1)
		must(feed(s.list(), 0, 200).Commit(t.Context()))
		want(t, "imported, entry and audit rows", [3]int{s.rows("imported"), s.rows("entries"), s.rows("audit")}, [3]int{200, 201, 201})
	})
}

// hold runs work in another process, until that is about to send Redis a text.
func hold(s *site, server *redistest.Server, text string, work func(*blocklist.List) error) (finish func()) {
	proxy := redistest.StartProxy(s.t, server.Addr)
	list, done := s.openBehind(proxy).List("bans"), make(chan error, 1)
	held, release := proxy.Hold(having(text))
	go func() { done <- work(list) }()
	select {
	case <-held:
	case err := <-done:
		s.t.Fatalf("the work ended (%v) without sending %s", err, text)
	}
	return func() { release(); wantError(s.t, <-done, nil) }
}

func TestAnUnbanOutlastsTheImportBeforeIt(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{PlainSets: true})
		must(feed(list, 0, 600).Commit(ctx))
		mirror := s.mirror()
		finish := hold(s, server, `"tidying":"1"`, func(other *blocklist.List) error { return errorOf(feed(other, 150, 750).Commit(ctx)) })
		want(t, "the imported entries removed", len(must(list.Remove(ctx, ip(address(700)))).Replaced), 1)
		published(t)(list.Ban(ctx, ip(address(0))))
		published(t)(list.Ban(ctx, ip(address(9999))))
		redistest.Eventually(t, "the urgent ban", func() bool { return mirrored(t, mirror, address(9999)) })
		if mirror.Status().Revision > 1 && !mirrored(t, mirror, address(749)) {
			t.Error("the mirror claims a revision that it lacks")
		}
		finish()
		awaitRevision(t, mirror, list)
		for i, banned := range map[int]bool{0: true, 1: false, 700: false, 749: true} {
			wantEverywhere(s, list, mirror, address(i), banned)
		}
		wantSound(t, list, 601)
	})
}

func TestARangeAllowedDuringASyncReachesThePlainSet(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{PlainSets: true})
		must(feed(list, 0, 50).Commit(ctx))
		finish := hold(s, server, "+0"+address(1), func(other *blocklist.List) error { return errorOf(other.Sync(ctx)) })
		must(list.Allow(ctx, ip("11.0.0.0/24")))
		finish()
		want(t, "an allowed member", s.inPlainSet(address(1)), false)
		s.wantQuietLog()
	})
}

func TestABanIsNotWrittenToAPageThatWasSplit(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	s.do("del", keyPrefix+"p:1")
	s.do("hset", keyPrefix+"list", "weight", 1000)
	// The split has read SQL before the ban, and is written before it too.
	split := hold(s, server, keyPrefix+"p:2", func(other *blocklist.List) error { return errorOf(other.Verify(ctx)) })
	ban := hold(s, server, `"expect"`, func(other *blocklist.List) error { return errorOf(other.Ban(ctx, ip(address(1)))) })
	split()
	ban()
	want(t, "the ban", blocked(t, list, address(1)), true)
}

func TestAnImportThatOutgrowsRedisRebuildsIt(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, list, mirror, client := t.Context(), s.create(blocklist.Settings{}), s.mirror(), server.Client()
	importer := s.openWith(client).List("bans")
	must(importer.Info(ctx))
	client.Close()
	// Long reasons make pages large, which the steps of a copy must allow for.
	im := importer.Import(blocklist.ImportOptions{})
	for i := range 3000 {
		wantError(t, im.Add(blocklist.Entry{Kind: blocklist.IP, Value: address(i), Reason: fmt.Sprintf("%500d", i)}), nil)
	}
	want(t, "published", must(im.Commit(ctx)).Unpublished == nil, false)

	var largest atomic.Int64
	proxy := redistest.StartProxy(t, server.Addr)
	proxy.DropReply(func(request []byte) bool { largest.Store(max(largest.Load(), int64(len(request)))); return false })
	published(t)(s.openBehind(proxy).List("bans").Ban(ctx, ip(address(5000))))
	want(t, "a call of over 512 KiB", largest.Load() > 512<<10, false)
	awaitRevision(t, mirror, list)
	want(t, "the mirror", mirrored(t, mirror, address(1)) && mirrored(t, mirror, address(5000)), true)
	wantSound(t, list, 3001)
}

func TestReplaceGuardAndDryRun(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(feed(list, 0, 200).Commit(ctx))
		must(list.Ban(ctx, ip(address(1))))
		wantError(t, errorOf(feed(list, 0, 0).Commit(ctx)), blocklist.ErrInvalid)
		wantError(t, errorOf(feed(list, 0, 99).Commit(ctx)), blocklist.ErrInvalid)

		options := blocklist.ImportOptions{Source: "feed", Replace: true, Force: true, DryRun: true}
		for _, left := range []int{201, 31} {
			r := must(fill(fill(list.Import(options), 190, 220), 190, 195).Commit(ctx))
			want(t, "added, unchanged, removed and repeated", [4]int{r.Added, r.Unchanged, r.Removed, r.Repeated}, [4]int{20, 10, 190, 5})
			wantSound(t, list, left)
			options.DryRun = false
		}
		want(t, "another source's ban", blocked(t, list, address(1)), true)

		want(t, "a dry run on no list", must(fill(s.open().List(blocklist.DefaultList).Import(blocklist.ImportOptions{DryRun: true}), 0, 3).Commit(ctx)).Added, 3)
		want(t, "the lists", fmt.Sprint(must(s.open().Lists(ctx))), "[bans]")
	})
}

func TestCSVImportsBackWhole(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(feed(list, 0, 150).Commit(ctx))
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "2001:db8::/32", For: time.Hour, Reason: "a, \"b\"\nc"}))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "10.0.0.1-10.0.0.9", Operator: "@ops"}))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "=1+1", Source: "-x"}))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.Device, Value: " \xff\x00"}))
		var file bytes.Buffer
		written, left, err := list.Export(ctx, &file, blocklist.CSV, blocklist.Filter{})
		wantError(t, err, nil)
		want(t, "written and left", [2]int{written, left}, [2]int{154, 0})

		s.clock.pass(time.Minute)
		copied := s.open().List(blocklist.DefaultList)
		im := copied.Import(blocklist.ImportOptions{WithAllowances: true})
		wantError(t, im.ReadFile("export.csv", &file, blocklist.FileOptions{KeepPrivate: true}), nil)
		must(im.Commit(ctx))
		all := blocklist.Query{Limit: 200}
		if got, wanted := must(copied.Entries(ctx, all)).Entries, must(list.Entries(ctx, all)).Entries; !slices.Equal(got, wanted) {
			t.Fatalf("got %v\nwant %v", got, wanted)
		}
	})
}

func TestAdoptASet(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	adopt := func(key string) (blocklist.ImportReport, error) {
		im := list.Import(blocklist.ImportOptions{Replace: true})
		_ = im.ReadSet(ctx, s.client, key, blocklist.IP) // Commit reports it.
		return im.Commit(ctx)
	}
	s.do("sadd", "blacklist:ip", "10.0.0.1", "192.0.2.1", "nonsense")
	r := must(adopt("blacklist:ip"))
	want(t, "added and bad", [2]int{r.Added, r.Inputs[0].Bad}, [2]int{2, 1})
	s.do("srem", "blacklist:ip", "10.0.0.1")
	s.do("sadd", "blacklist:ip", "192.0.2.2")
	r = must(adopt("blacklist:ip"))
	want(t, "added, unchanged and removed", [3]int{r.Added, r.Unchanged, r.Removed}, [3]int{1, 1, 1})
	wantError(t, errorOf(adopt("absent")), blocklist.ErrNotFound)
	wantError(t, errorOf(adopt(keyPrefix+"list")), blocklist.ErrInvalid)
}

func TestAdoptATable(t *testing.T) {
	forDialects(t, sqltest.Dialects, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, theirs := t.Context(), s.create(blocklist.Settings{}), s.database.Open()
		adopt := func(query string) (blocklist.ImportReport, error) {
			im := list.Import(blocklist.ImportOptions{Replace: true})
			_ = im.ReadQuery(ctx, theirs, query) // Commit reports it.
			return im.Commit(ctx)
		}
		must(theirs.ExecContext(ctx, `CREATE TABLE blacklist (type SMALLINT, value VARCHAR(64), reason TEXT, operator TEXT, status SMALLINT, created_at TIMESTAMP NULL)`))
		must(theirs.ExecContext(ctx, `INSERT INTO blacklist VALUES (1, '192.0.2.1', 'spam', 'ops', 1, '2025-03-04 05:06:07'),
			(2, '42', NULL, NULL, 1, NULL), (3, 'DevA', '', '', 0, NULL), (9, 'x', '', '', 1, NULL)`))
		r := must(adopt(""))
		want(t, "added, skipped and bad", [3]int{r.Added, r.Inputs[0].Skipped, r.Inputs[0].Bad}, [3]int{2, 1, 1})
		want(t, "the entry", must(list.Check(ctx, blocklist.IP, "192.0.2.1"))[0].Entries[0], blocklist.Entry{
			Kind: blocklist.IP, Value: "192.0.2.1", Action: blocklist.Ban, Source: "import", Reason: "spam", Operator: "ops", Created: time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC),
		})
		must(theirs.ExecContext(ctx, `UPDATE blacklist SET status = 1 - status WHERE type IN (2, 3)`))
		r = must(adopt(""))
		want(t, "added, unchanged and removed", [3]int{r.Added, r.Unchanged, r.Removed}, [3]int{1, 1, 1})
		want(t, "the revision of no change", must(adopt("")).Revision, 0)
		wantError(t, errorOf(adopt("SELECT value FROM blacklist")), blocklist.ErrInvalid)
	})
}
