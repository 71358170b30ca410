package blocklist_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestEntriesExpireAndAreSwept(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, mirror := t.Context(), s.create(blocklist.Settings{PlainSets: true}, withUpkeep), s.mirror()
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(1), For: time.Minute, Reason: "short-lived"}))
		must(list.Ban(ctx, ip(address(300))))
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "11.0.1.0/24", For: time.Minute}))
		awaitRevision(t, mirror, list)
		s.clock.pass(time.Minute - time.Millisecond)
		wantEverywhere(s, list, mirror, address(1), true)
		wantEverywhere(s, list, mirror, address(300), false)
		s.clock.pass(time.Millisecond)
		want(t, "a check or the mirror", blocked(t, list, address(1)) || mirrored(t, mirror, address(1)), false)
		redistest.Eventually(t, "the sweep", func() bool { return !s.inPlainSet(address(1)) })
		wantEverywhere(s, list, mirror, address(300), true)
		want(t, "the entry in its page", strings.Contains(s.client.Get(ctx, keyPrefix+"p:1").Val(), "short-lived"), false)
		s.clock.pass(time.Hour)
		if s.database != nil {
			redistest.Eventually(t, "the periodic sync to sweep SQL", func() bool { return s.rows("entries") == 1 })
		}
		s.wantQuietLog()
	})
}

func TestDropAndCreateAgain(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, mirror := t.Context(), s.create(blocklist.Settings{PlainSets: true}), s.mirror()
		must(feed(list, 0, 600).Commit(ctx))
		bystander := s.list(withUpkeep)
		must(bystander.Info(ctx))
		wantError(t, errorOf(s.open().Create(ctx, "bans", blocklist.Settings{})), blocklist.ErrInvalid)
		wantError(t, s.open().Drop(ctx, "bans"), nil)
		want(t, "the keys left", fmt.Sprint(s.keys("*")), "["+keyPrefix+"list]")
		wantError(t, errorOf(s.list().Check(ctx, blocklist.IP, address(1))), blocklist.ErrNotFound)

		must(s.create(blocklist.Settings{Structure: blocklist.Bitmap}).Ban(ctx, ip(address(1000))))
		redistest.Eventually(t, "the new list", func() bool { return mirrored(t, mirror, address(1000)) && !mirrored(t, mirror, address(1)) })
		published(t)(list.Ban(ctx, ip(address(1001))))
		wantSound(t, bystander, 2)
		want(t, "a complaint from the upkeep", strings.Contains(s.log.String(), "upkeep failed"), false)
	})
}

func TestADropThatWasCutShortSaysSo(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	must(s.database.Open().ExecContext(ctx, "UPDATE rd_block_lists SET live_name = NULL"))
	wantError(t, errorOf(list.Ban(ctx, ip(address(1)))), blocklist.ErrNotFound)
	wantError(t, s.open().Drop(ctx, "bans"), nil)
	want(t, "the lists", len(must(s.open().Lists(ctx))), 0)
}

func (s *site) pageBytes() (total int64) {
	for _, key := range s.keys("p:*") {
		total += must(s.client.StrLen(s.t.Context(), key).Result())
	}
	return total
}

func TestABitmapIsPaged(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.create(blocklist.Settings{Structure: blocklist.Bitmap})
	im := list.Import(blocklist.ImportOptions{})
	for id := 0; id < 12_288; id += 2 {
		wantError(t, im.Add(blocklist.Entry{Kind: blocklist.User, Value: strconv.Itoa(id)}), nil)
	}
	must(im.Commit(ctx))
	dense, pages := s.pageBytes(), len(s.keys("p:*"))
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "18446744073709551615"}))
	if huge := s.pageBytes() - dense; dense > 12_288/8+300 || huge > 100 || len(s.keys("p:*")) != pages {
		t.Fatalf("the dense ids take %d bytes, and the huge one %d", dense, huge)
	}
	d := must(list.Check(ctx, blocklist.User, "4096", "4097", "04096", "18446744073709551615"))
	want(t, "the decisions", [4]bool{d[0].Blocked, d[1].Blocked, d[2].Blocked, d[3].Blocked}, [4]bool{true, false, false, true})
}

func TestABloomFilterKeepsItsErrorRate(t *testing.T) {
	t.Parallel()
	for _, unconfirmed := range []bool{false, true} {
		s := newSite(t, redistest.Start(t).Client(), sqlx.SQLite)
		ctx, list := t.Context(), s.create(blocklist.Settings{Structure: blocklist.Bloom, ErrorRate: 0.02, Unconfirmed: unconfirmed})
		must(feed(list, 0, 1500).Commit(ctx))
		mirror, filter := s.mirror(), s.mirror(withoutSQL)
		const tries = 20_000
		var wrong []string
		for i := range tries {
			if innocent := address(1e6 + i); mirrored(t, filter, innocent) {
				wrong = append(wrong, innocent)
			}
		}
		if rate := float64(len(wrong)) / tries; rate < 0.01 || rate > 0.026 || s.pageBytes() > 2*1500 {
			t.Fatalf("the error rate is %v, in %d bytes", rate, s.pageBytes())
		}
		for _, d := range must(list.Check(ctx, blocklist.IP, wrong[:10]...)) {
			want(t, "a false hit", [3]bool{d.Blocked, d.Unconfirmed, mirrored(t, mirror, d.Value)}, [3]bool{unconfirmed, unconfirmed, unconfirmed})
		}
		for i := range 20 {
			want(t, "a ban", blocked(t, list, address(i)) && mirrored(t, mirror, address(i)), true)
			must(list.Remove(ctx, ip(address(i))))
		}
		awaitRevision(t, mirror, list)
		stillHit := 0
		for i := range 20 {
			want(t, "an unban in the mirror", mirrored(t, mirror, address(i)), false)
			if blocked(t, list, address(i)) {
				stillHit++
			}
		}
		want(t, "lifted bans beyond the error rate", stillHit > 5 || stillHit > 0 && !unconfirmed, false)
		wantSound(t, list, 1480)
	}
}

func history(t *testing.T, list *blocklist.List, limit int) (events []blocklist.Event) {
	for q, more := (blocklist.HistoryQuery{Limit: limit}), true; more; more = q.Cursor != "" {
		page := must(list.History(t.Context(), q))
		events, q.Cursor = append(events, page.Events...), page.Next
	}
	return events
}

func TestHistoryIsPaged(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(feed(list, 0, 20).Commit(ctx))
		must(feed(list, 5, 200).Commit(ctx))
		must(list.Remove(ctx, ip(address(7))))
		events := history(t, list, 100)
		want(t, "events", len(events), 22)
		want(t, "the same in small pages", slices.Equal(history(t, list, 3), events), true)
		if e := events[1]; e.Action != blocklist.Imported || e.Added != 180 || e.Removed != 5 || e.Source != "feed" {
			t.Fatalf("the import's event is %+v", e)
		}
		imported := must(list.History(ctx, blocklist.HistoryQuery{Kind: blocklist.IP, Value: address(100)})).Events
		want(t, "a large import itemised", len(imported), 1)
		wantError(t, errorOf(list.History(ctx, blocklist.HistoryQuery{Cursor: "nonsense"})), blocklist.ErrInvalid)
	})
}

func TestTheFeedIsBoundedAndAMirrorThatMissedItReloads(t *testing.T) {
	s, server := alone(t, "")
	ctx, list, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
	mirror := must(s.openBehind(proxy).List("bans").Mirror(ctx, blocklist.MirrorOptions{}))
	proxy.Cut()
	must(list.Ban(ctx, ip(address(1000))))
	for round := range 25 {
		im := list.Import(blocklist.ImportOptions{})
		for i := range 100 {
			wantError(t, im.Add(blocklist.Entry{Kind: blocklist.IP, Value: address(i), Reason: fmt.Sprintf("%250d%250d", round, i)}), nil)
		}
		must(im.Commit(ctx))
	}
	if events := history(t, list, 1000); len(events) < 1000 || len(events) > 2000 || events[0].Revision != 26 {
		t.Fatalf("the history has %d events", len(events))
	}
	want(t, "receipts", s.client.HLen(ctx, keyPrefix+"receipts").Val(), s.client.XLen(ctx, keyPrefix+"feed").Val())
	want(t, "a feed of over 1 MiB", must(s.client.MemoryUsage(ctx, keyPrefix+"feed", 0).Result()) > 1<<20, false)
	proxy.Restore()
	awaitRevision(t, mirror, list)
	want(t, "the ban that left the feed", mirrored(t, mirror, address(1000)), true)
	want(t, "losses", mirror.Status().Losses, 0)
}

func TestSearchAndCount(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(feed(list, 0, 300).Commit(ctx))
		must(list.Ban(ctx, ip("11.0.0.0/16")))
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.User, Value: "42", Reason: "100% Trusted"}))
		for filter, entries := range map[blocklist.Filter]int{
			{Search: "11.0.1.0/24"}: 45, {Search: "11.0.0.7"}: 2, {Search: "% trusted"}: 1, {Search: "_"}: 0,
			{Source: "manual"}: 2, {Kind: blocklist.IP}: 301, {Action: blocklist.Allow}: 1,
		} {
			listed := must(list.Entries(ctx, blocklist.Query{Filter: filter, Limit: 500})).Entries
			want(t, fmt.Sprint(filter), [2]int{len(listed), size(t, list, filter)}, [2]int{entries, entries})
		}
		want(t, "the counts", fmt.Sprint(must(list.Count(ctx, blocklist.Filter{}))), "[{feed ip 300 0} {manual ip 1 0} {manual user 0 1}]")
		want(t, "what still covers a lifted address", must(list.Remove(ctx, ip(address(7)))).Entries[0].Value, "11.0.0.0/16")
	})
}
