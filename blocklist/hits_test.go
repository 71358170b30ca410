package blocklist_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func deny(t *testing.T, mirror *blocklist.Mirror, times int, v blocklist.Visitor) {
	t.Helper()
	for range times {
		want(t, "the denial", mirror.Enforce(t.Context(), v), true)
	}
}

func from(address string) blocklist.Visitor { return visitorOf(blocklist.IP, address) }

// hitsIn spells a report as "sources / entries".
func hitsIn(t *testing.T, list *blocklist.List, q blocklist.HitsQuery) (text string) {
	report := must(list.Hits(t.Context(), q))
	for _, s := range report.Sources {
		text += fmt.Sprintf("%s=%d ", s.Source, s.Hits.Count)
	}
	text += "/"
	for _, e := range report.Entries {
		text += fmt.Sprintf(" %s:%s=%d", e.Source, e.Value, e.Hits.Count)
		if e.Ended {
			text += "(ended)"
		}
	}
	return text
}

func TestAHitCountsForTheBanThatDecides(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		// One mirror has the bans from the feed, and looks up their sources. The other loads them.
		early := s.mirror()
		for _, c := range []blocklist.Change{
			{Kind: blocklist.IP, Value: "11.0.0.0/8", Source: "wide", For: time.Hour},
			{Kind: blocklist.IP, Value: "11.0.0.1", Source: "b"},
			{Kind: blocklist.IP, Value: "11.0.0.1", Source: "a"},
			{Kind: blocklist.IP, Value: "11.0.0.2", Source: "a", For: time.Minute},
			{Kind: blocklist.IP, Value: "2001:db8::/32", Source: "a"},
			{Kind: blocklist.User, Value: "42", Source: "b"},
			{Kind: blocklist.Device, Value: "42", Source: "b"},
		} {
			must(list.Ban(ctx, c))
		}
		awaitRevision(t, early, list)
		const scan = 10_000
		for _, mirror := range []*blocklist.Mirror{early, s.mirror()} {
			for i := range scan {
				deny(t, mirror, 1, from(address(2+i)))
			}
			deny(t, mirror, 4, blocklist.Visitor{IP: netip.MustParseAddr("::ffff:11.0.0.1"), User: "42"})
			deny(t, mirror, 3, blocklist.Visitor{IP: netip.MustParseAddr("12.0.0.1"), User: "42"})
			deny(t, mirror, 2, from("2001:db8::7"))
			deny(t, mirror, 1, blocklist.Visitor{Device: "42"})
			want(t, "what is no hit", mirror.Enforce(ctx, from("12.0.0.1")) || !mirrored(t, mirror, "11.0.0.1"), false)
			s.clock.pass(time.Second)
			mirror.Close()
			want(t, "the mirror's own", fmt.Sprint(mirror.Hits()), "map[a:6 b:4 wide:10000]")
		}
		want(t, "the hits", hitsIn(t, list, blocklist.HitsQuery{}),
			"wide=20000 a=12 b=8 / wide:11.0.0.0/8=20000 a:11.0.0.1=8 b:42=6 a:2001:db8::/32=4 b:42=2")
		hits := must(list.HitsOf(ctx, must(list.Check(ctx, blocklist.IP, "11.0.0.1"))[0].Entries...))
		want(t, "each covering entry's", [3]int64{hits[0].Count, hits[1].Count, hits[2].Count}, [3]int64{8, 0, 2 * scan})
		want(t, "the last hit", s.clock.now().Sub(hits[0].Last) <= time.Second, true)

		must(list.Remove(ctx, blocklist.Change{Kind: blocklist.IP, Value: "11.0.0.1", Source: "a"}))
		s.clock.pass(time.Hour)
		want(t, "a lifted ban", hitsIn(t, list, blocklist.HitsQuery{Source: "a", Limit: 1}), "a=12 / a:11.0.0.1=8(ended)")
		want(t, "an expired ban", hitsIn(t, list, blocklist.HitsQuery{Source: "wide"}), "wide=20000 / wide:11.0.0.0/8=20000(ended)")
		wantError(t, errorOf(list.Hits(ctx, blocklist.HitsQuery{Limit: -1})), blocklist.ErrInvalid)
		wantError(t, errorOf(s.open().List("bnas").Hits(ctx, blocklist.HitsQuery{})), blocklist.ErrNotFound)
		s.wantQuietLog()
	})
}

func TestHitsWaitForRedisAndCountOnce(t *testing.T) {
	s, server := alone(t, "")
	ctx, list, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
	must(list.Ban(ctx, ip(address(1))))
	mirror := must(s.openBehind(proxy, impatient).List("bans").Mirror(ctx, blocklist.MirrorOptions{}))
	stored := func(hits int64) func() bool {
		return func() bool { return must(list.Hits(ctx, blocklist.HitsQuery{})).Total.Count == hits }
	}

	// Redis has room for this ban, but hits must leave that alone.
	s.do("setrange", "ballast", 16<<20, "x")
	used := must(strconv.Atoi(must(redisx.Info(ctx, s.client, "memory"))["used_memory"]))
	s.do("config", "set", "maxmemory", used+1<<20)
	deny(t, mirror, 1, from(address(1)))
	redistest.Eventually(t, "a warning", func() bool { return strings.Contains(s.log.String(), "kept for bans") })
	must(list.Ban(ctx, ip(address(2))))
	want(t, "the keys of hits", len(s.keys("hit*")), 0)
	s.do("del", "ballast")
	redistest.Eventually(t, "the hit that waited", stored(1))

	proxy.DropReply(having("hit-writers"))
	deny(t, mirror, 2, from(address(1)))
	redistest.Eventually(t, "the batch whose reply is lost", stored(3))
	proxy.Cut()
	deny(t, mirror, 4, from(address(1)))
	redistest.Eventually(t, "the outage", func() bool { return mirror.Status().Err != nil })
	proxy.Restore()
	redistest.Eventually(t, "its end", func() bool { return mirror.Status().Err == nil })
	mirror.Close()
	want(t, "the hits", hitsIn(t, list, blocklist.HitsQuery{}), "manual=7 / manual:11.0.0.1=7")
}

func TestHitsEndWithTheirList(t *testing.T) {
	t.Parallel()
	s := newSite(t, redistest.StartCluster(t, 2, 0).Client(), "")
	ctx, db, list := t.Context(), s.open(), s.create(blocklist.Settings{})
	must(feed(list, 0, 200).Commit(ctx))
	first, second := s.mirror(), s.mirror()
	for i := range 200 {
		deny(t, first, 1, from(address(i)))
	}
	first.Close()
	report := must(list.Hits(ctx, blocklist.HitsQuery{Limit: 1000}))
	want(t, "the entries and their hits", [2]int{len(report.Entries), int(report.Total.Count)}, [2]int{200, 200})

	deny(t, second, 1, from(address(1)))
	wantError(t, db.ForceDrop(ctx, "bans"), nil)
	want(t, "the keys that a drop leaves", s.client.Exists(ctx, keyPrefix+"hits", keyPrefix+"hits:7", keyPrefix+"hit-writers").Val(), 0)
	list = s.create(blocklist.Settings{})
	second.Close()
	want(t, "the new list's hits", hitsIn(t, list, blocklist.HitsQuery{}), "/")
}

func TestRedisKeepsTheMostHitAndTheLatest(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.create(blocklist.Settings{})
	const entries, eachMirror = 18_000, 9000
	must(feed(list, 0, entries+1).Commit(ctx))
	for start := 0; start < entries; start += eachMirror {
		mirror := s.mirror()
		for i := start; i < start+eachMirror; i++ {
			deny(t, mirror, 2, from(address(i)))
			if i%1000 == 0 {
				mirror.Hits() // This empties the table that checks write to.
			}
		}
		if start == 0 {
			deny(t, mirror, 5, from(address(0)))
		} else {
			mirror.Hits()
			s.clock.pass(time.Minute)
			deny(t, mirror, 1, from(address(entries)))
		}
		mirror.Close()
		s.clock.pass(time.Minute)
	}
	var kept int64
	for _, key := range s.keys("hits:*") {
		kept += s.client.HLen(ctx, key).Val()
	}
	want(t, "the bound", kept <= 16384, true)
	report := must(list.Hits(ctx, blocklist.HitsQuery{Limit: 1}))
	want(t, "the total", report.Total.Count, 2*entries+6)
	want(t, "the unattributed", report.Sources[0].Unattributed, 2*(entries+1-kept))
	want(t, "the most hit", fmt.Sprint(report.Entries[0].Value, "=", report.Entries[0].Hits.Count), address(0)+"=7")
	want(t, "the latest", must(list.HitsOf(ctx, blocklist.Entry{Kind: blocklist.IP, Value: address(entries), Source: "feed"}))[0].Count, 1)
}

func TestTheLogOfDenialsSaysWhatItLeavesOut(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list, mirror := t.Context(), s.create(blocklist.Settings{}), s.mirror()
	must(list.Ban(ctx, ip("192.0.2.0/24")))
	awaitRevision(t, mirror, list)
	handler := blocklist.Middleware(mirror, blocklist.MiddlewareOptions{LogDenials: 3})(http.NotFoundHandler())
	const denials = 50
	for range denials {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	}
	mirror.Close()
	logged := strings.Count(s.log.String(), "list=bans kind=ip value=192.0.2.1 entry=192.0.2.0/24 source=manual\n")
	leftOut := 0
	for _, match := range regexp.MustCompile(`list=bans left_out=(\d+)`).FindAllStringSubmatch(s.log.String(), -1) {
		leftOut += must(strconv.Atoi(match[1]))
	}
	if logged < 3 || leftOut == 0 || logged+leftOut != denials {
		t.Errorf("of %d denials, the log has:\n%s", denials, s.log.String())
	}
	want(t, "the hits", hitsIn(t, list, blocklist.HitsQuery{}), "manual=50 / manual:192.0.2.0/24=50")
}

// With Redis's own clock, a mirror spares itself the reading of it for a ban that ends much later.
func TestEnforcingIsOnTimeAndAllocatesNothing(t *testing.T) {
	s := newSite(t, redistest.Start(t).Client(), "")
	ownClock := func(o *blocklist.Options) { o.Clock = nil }
	ctx, list, long := t.Context(), s.create(blocklist.Settings{}, ownClock), strings.Repeat("x", 256)
	for _, c := range []blocklist.Change{ip("11.0.0.1"), ip("12.0.0.0/8"), ip("2001:db8::1"), {Kind: blocklist.User, Value: long}, {Kind: blocklist.Device, Value: "7"}} {
		c.For = time.Hour
		must(list.Ban(ctx, c))
	}
	mirror := must(list.Mirror(ctx, blocklist.MirrorOptions{}))
	visitors := []blocklist.Visitor{from("11.0.0.1"), from("12.0.0.1"), from("2001:db8::1"), {User: long}, {Device: "7"}}
	want(t, "allocations", testing.AllocsPerRun(1000, func() {
		for _, v := range visitors {
			if !mirror.Enforce(ctx, v) {
				t.Fatal("a visitor was let in")
			}
		}
	}), 0)

	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "11.0.0.1", For: 50 * time.Millisecond}))
	awaitRevision(t, mirror, list)
	redistest.Eventually(t, "the ban's end", func() bool { return !blocked(t, list, "11.0.0.1") })
	want(t, "the mirror after it", mirrored(t, mirror, "11.0.0.1"), false)
}
