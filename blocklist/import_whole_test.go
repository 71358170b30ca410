package blocklist_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// feedText has a line of some format for each of the addresses 11.0.100.100 and on.
func feedText(format string, from, until int) string {
	var text strings.Builder
	for i := from; i < until; i++ {
		fmt.Fprintf(&text, format+"\n", fmt.Sprintf("11.0.%d.%d", 100+i/100, 100+i%100))
	}
	return text.String()
}

func TestAFileCutAtAnyByteReplacesNothing(t *testing.T) {
	s, _ := alone(t, "")
	list, replace := s.create(blocklist.Settings{}), importOptions{Replace: true}
	for _, format := range []string{"%s", "%s\t12\r", "%s/32 ; REF", "deny %s;", `{"ip":"%s"}`} {
		whole := feedText(format, 0, 300)
		must(load(t, list, whole, replace, fileOptions{}))
		cut := len(whole) * 6 / 10
		for end := cut; end < cut+len(whole)/300; end++ {
			wantRefusal(t, errorOf(load(t, list, whole[:end], replace, fileOptions{})), "--force")
		}
	}
	want(t, "the revision", must(list.Info(t.Context())).Revision, 1)
}

func TestWhatTellsACutFileFromAnHonestOne(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		list := s.create(blocklist.Settings{})
		plain := func(from, until int) string { return feedText("%s", from, until) }
		unended := func(from, until int) string { return strings.TrimSpace(plain(from, until)) }
		must(load(t, list, plain(0, 500), importOptions{}, fileOptions{}))
		for i, c := range []struct{ text, refusal string }{
			{unended(0, 500), ""},
			{unended(0, 492), ""},
			{unended(100, 560), ""},
			{unended(500, 900), ""},
			{plain(0, 410), ""},
			{plain(100, 500), ""},
			{plain(0, 500) + "Total: 500", ""},
			{`["` + strings.ReplaceAll(unended(0, 300), "\n", `","`) + `"]`, ""},

			{plain(500, 900) + unended(0, 200), "ended last time"},
			{unended(0, 480), "has no line end"},
			{plain(0, 499) + "11.0.104.19", `ends in "11.0.104.19", where the source has "11.0.104.199"`},
			{plain(0, 499) + plain(500, 520) + "11.0.104.19", `ends in "11.0.104.19"`},
			{plain(0, 492) + "12.0.0.1", "has no line end"},
			{plain(0, 399), "nothing shows that it is all there"},
			{plain(0, 600) + "11.0.", "breaks off in the middle of its last line"},
			{plain(50, 350) + plain(500, 520), "nothing shows that it is all there"},
			{plain(0, 450) + "Fatal error: out of time\n", "ends in a bad line"},
			{plain(0, 10) + feedText("%s.example", 10, 60) + plain(60, 500), "has 50 bad lines"},
			{plain(0, 500) + feedText("%s.example", 0, 501), "--skip-bad"},
		} {
			_, err := load(t, list, c.text, importOptions{Replace: true, DryRun: true}, fileOptions{})
			if c.refusal == "" {
				want(t, fmt.Sprint("the error of file ", i), err, nil)
				continue
			}
			wantRefusal(t, err, c.refusal)
			must(load(t, list, c.text, importOptions{Replace: true, DryRun: true, Force: true}, fileOptions{}))
		}

		r := must(load(t, list, feedText("%s\t3", 600, 610)+"11.0.106.11", importOptions{}, fileOptions{}))
		want(t, "added and bad, where half a line lacks its count", [2]int{r.Added, r.Inputs[0].Bad}, [2]int{10, 1})
	})
}

func TestListingAndRemovingSources(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, began := t.Context(), s.create(blocklist.Settings{}), s.clock.now()
		must(feed(list, 0, 150).Commit(ctx))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: "7", Source: "feed"}))
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1", Source: "feed"}))
		must(list.Ban(ctx, ip(address(0))))
		s.clock.pass(time.Hour)
		must(feed(list, 0, 150).Commit(ctx))
		want(t, "the sources", [2]blocklist.Source(must(list.Sources(ctx))), [2]blocklist.Source{
			{Name: "feed", Bans: 151, Allowances: 1, Updated: s.clock.now()}, {Name: "manual", Bans: 1, Updated: began},
		})

		type removal = blocklist.SourceRemoval
		wantRefusal(t, errorOf(list.RemoveSource(ctx, removal{Source: "feed"})), "151 bans and 1 allowance")
		wantRefusal(t, errorOf(list.RemoveSource(ctx, removal{})), "name the source")
		want(t, "a dry run", must(list.RemoveSource(ctx, removal{Source: "feed", WithAllowances: true, DryRun: true})), blocklist.RemovedSource{Bans: 151, Allowances: 1})
		want(t, "the bans", must(list.RemoveSource(ctx, removal{Source: "feed", BansOnly: true})), blocklist.RemovedSource{Revision: 5, Bans: 151, KeptAllowances: 1})
		want(t, "the rest", must(list.RemoveSource(ctx, removal{Source: "feed", WithAllowances: true})), blocklist.RemovedSource{Revision: 6, Allowances: 1})
		want(t, "what is left", contents(t, list), "ban "+address(0))
		wantError(t, errorOf(list.RemoveSource(ctx, removal{Source: "feed"})), blocklist.ErrNotFound)
	})
}

func TestAnImportThatHasLostItsTurnStoresNothing(t *testing.T) {
	s, _ := alone(t, "")
	list := s.create(blocklist.Settings{})
	paused := list.Import(importOptions{Source: "feed", Replace: true, Precondition: func(ctx context.Context) error {
		s.do("HSET", keyPrefix+"list", "job_until", 0)
		return errorOf(feed(s.list(), 10, 11).Commit(ctx))
	}})
	wantError(t, errorOf(fill(paused, 0, 3).Commit(t.Context())), blocklist.ErrTryAgain)
	want(t, "the list", contents(t, list), "ban "+address(10))
}
