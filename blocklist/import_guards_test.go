package blocklist_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

type (
	importOptions = blocklist.ImportOptions
	fileOptions   = blocklist.FileOptions
)

func load(t *testing.T, list *blocklist.List, text string, options importOptions, file fileOptions) (blocklist.ImportReport, error) {
	im := list.Import(options)
	_ = im.ReadFile("file", strings.NewReader(text), file) // Commit reports it.
	return im.Commit(t.Context())
}

// contents spells a list's entries in order.
func contents(t *testing.T, list *blocklist.List) string {
	var all []string
	for _, e := range must(list.Entries(t.Context(), blocklist.Query{Limit: 1000})).Entries {
		all = append(all, fmt.Sprint(e.Action, " ", e.Value))
	}
	return strings.Join(all, ", ")
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	wantError(t, err, blocklist.ErrInvalid)
	if !strings.Contains(err.Error(), words) {
		t.Fatalf("the error %q lacks %q", err, words)
	}
}

func lines(format string, from, until int) string {
	var text strings.Builder
	for i := from; i < until; i++ {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func TestAFileWithAllowancesNeedsAChoice(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		list := s.create(blocklist.Settings{})
		const rules = "deny 192.0.2.7;\nallow 192.0.2.8;\n"
		for _, file := range []string{rules, "Allow from 192.0.2.8\n", "kind,value,action\nuser,7,allow\n"} {
			wantRefusal(t, errorOf(load(t, list, file, importOptions{Force: true}, fileOptions{})), "--with-allowances")
		}
		wantRefusal(t, errorOf(load(t, list, rules, importOptions{WithAllowances: true, BansOnly: true}, fileOptions{})), "--bans-only")
		wantRefusal(t, errorOf(load(t, list, rules, importOptions{BansOnly: true}, fileOptions{Allow: true})), "--bans-only")
		want(t, "after the refusals", contents(t, list), "")

		want(t, "ignored", must(load(t, list, rules, importOptions{BansOnly: true}, fileOptions{})).IgnoredAllowances, 1)
		want(t, "with bans only", contents(t, list), "ban 192.0.2.7")
		must(load(t, list, rules, importOptions{WithAllowances: true}, fileOptions{}))
		want(t, "with allowances", contents(t, list), "ban 192.0.2.7, allow 192.0.2.8")
	})
}

func TestBansAndAllowancesDoNotReplaceEachOther(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		list, replace, allow := s.create(blocklist.Settings{}), importOptions{Replace: true}, fileOptions{Allow: true}
		must(load(t, list, "192.0.2.1\n192.0.2.2\n", replace, allow))
		r := must(load(t, list, "192.0.2.2\n192.0.2.3\n", replace, fileOptions{}))
		want(t, "added, overruled and spared", [3]int{r.Added, r.Overruled, r.Spared}, [3]int{1, 1, 1})
		want(t, "after bans", contents(t, list), "allow 192.0.2.1, allow 192.0.2.2, ban 192.0.2.3")

		wantRefusal(t, errorOf(load(t, list, "192.0.2.3\n", importOptions{}, allow)), "a source of their own")
		must(load(t, list, "192.0.2.4\n", replace, allow))
		want(t, "after allowances", contents(t, list), "ban 192.0.2.3, allow 192.0.2.4")

		must(load(t, list, "deny 192.0.2.3;\n", importOptions{Replace: true, WithAllowances: true}, fileOptions{}))
		want(t, "after a feed has dropped its last allowance", contents(t, list), "ban 192.0.2.3")
		must(load(t, list, "192.0.2.3\n", importOptions{Force: true}, allow))
		want(t, "after a forced allowance", contents(t, list), "allow 192.0.2.3")
	})
}

func TestAFeedDoesNotCutShortAnotherSourcesBan(t *testing.T) {
	s, _ := alone(t, "")
	list := s.create(blocklist.Settings{})
	must(list.Ban(t.Context(), ip("192.0.2.1")))
	const row = "kind,value,source,expires\nip,192.0.2.1,manual,2026-01-01T00:00:01Z\n"
	wantRefusal(t, errorOf(load(t, list, row, importOptions{Source: "feed"}, fileOptions{})), `source "manual"`)
	want(t, "renewed by an edited export", must(load(t, list, row, importOptions{}, fileOptions{})).Renewed, 1)
}

func TestReplaceTouchesOnlyTheImportsKinds(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		list, users := s.create(blocklist.Settings{}), fileOptions{Kind: blocklist.User}
		replace, forced := importOptions{Replace: true}, importOptions{Replace: true, Force: true}
		sizes := func() [2]int {
			return [2]int{size(t, list, blocklist.Filter{Kind: blocklist.IP}), size(t, list, blocklist.Filter{Kind: blocklist.User})}
		}
		must(load(t, list, lines("192.0.2.%d", 0, 200), replace, fileOptions{}))
		must(load(t, list, lines("%d", 0, 20), replace, users))
		want(t, "spared", must(load(t, list, lines("%d", 5, 20), replace, users)).Spared, 200)
		want(t, "addresses and users", sizes(), [2]int{200, 15})

		// Many addresses do not make up for the users.
		mixed := "kind,value\nuser,5\n" + lines("ip,192.0.2.%d", 0, 200)
		wantRefusal(t, errorOf(load(t, list, mixed, replace, fileOptions{})), "the 15 user bans")

		wantRefusal(t, errorOf(load(t, list, "", replace, users)), "--force")
		must(load(t, list, "", forced, fileOptions{Kind: blocklist.Device}))
		want(t, "after no devices", sizes(), [2]int{200, 15})
		must(load(t, list, "# nothing\n", forced, fileOptions{}))
		want(t, "after no addresses", sizes(), [2]int{0, 15})
		must(load(t, list, "", forced, users))
		want(t, "after no users", sizes(), [2]int{0, 0})
	})
}

func TestWideEntriesNeedForce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		for _, value := range []string{
			"0.0.0.0/0", "12.0.0.0/7", "10.0.0.0/7", "12.0.0.0-13.0.0.0", "::ffff:0:0/96", "::ffff:12.0.0.0/103", "::ffff:12.0.0.0-::ffff:13.0.0.0",
			"::/0", "2000::/15", "2001::-2002::",
		} {
			c := ip(value)
			wantRefusal(t, errorOf(list.Ban(ctx, c)), "--force")
			wantRefusal(t, errorOf(list.Allow(ctx, c)), "--force")
			wantRefusal(t, errorOf(load(t, list, value, importOptions{}, fileOptions{KeepPrivate: true})), "--force")
			wantRefusal(t, errorOf(load(t, list, value, importOptions{DryRun: true}, fileOptions{Allow: true})), "--force")
			c.Force = true
			must(list.Allow(ctx, c))
			want(t, "removed with no force", len(must(list.Remove(ctx, ip(value))).Replaced), 1)
		}
		want(t, "after the refusals", contents(t, list), "")
		for _, value := range []string{"12.0.0.0/8", "14.0.0.1-15.0.0.0", "::ffff:16.0.0.0/104", "2001::/16", "224.0.0.0/3", "fc00::/7", "fe80::/10", "ff00::/8"} {
			must(list.Ban(ctx, ip(value)))
			must(load(t, list, value, importOptions{}, fileOptions{Allow: true}))
		}
	})
}

func TestPiecesThatAddUpNeedForce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		db, list := s.open(), s.create(blocklist.Settings{})
		for _, c := range []struct {
			text           string
			allow, refused bool
		}{
			{"12.0.0.0/8\n13.0.0.0/24\n", false, true},
			{"2001::/16\n2002::/16\n", false, true},
			{lines("%d.0.0.0/9", 11, 76), false, true},
			{lines("%d.0.0.0/9", 11, 75), false, false},
			{"223.254.0.0/15\n224.0.0.0/3\n", false, false},
			{lines("%d.0.0.0/9", 11, 14), true, true},
			{lines("%d.0.0.0/9", 11, 13) + "11.0.0.0/10\n10.0.0.0/8\n127.0.0.0/8\n", true, false},
		} {
			_, err := load(t, list, c.text, importOptions{DryRun: true}, fileOptions{Allow: c.allow})
			want(t, fmt.Sprintf("refused %.40q (%v)", c.text, err), err != nil, c.refused)
		}

		const halves = "allow 0.0.0.0/1;\nallow 128.0.0.0/1;\n"
		wantRefusal(t, errorOf(load(t, db.List(blocklist.DefaultList), halves, importOptions{WithAllowances: true}, fileOptions{})), "--force")
		want(t, "the lists", fmt.Sprint(must(db.Lists(t.Context()))), "[bans]")

		// What was forced once is refreshed with the guards on.
		must(load(t, list, "12.0.0.0/7\n", importOptions{Force: true}, fileOptions{}))
		must(load(t, list, "12.0.0.0/7\n192.0.2.0/24\n", importOptions{Replace: true, Reason: "again"}, fileOptions{}))
		wantRefusal(t, errorOf(load(t, list, "12.0.0.0/7\n14.0.0.0/8\n", importOptions{}, fileOptions{})), "12.0.0.0-14.255.255.255")
		wantRefusal(t, errorOf(load(t, list, "allow 12.0.0.0/7;\ndeny 192.0.2.1;\n", importOptions{WithAllowances: true}, fileOptions{})), "--force")
	})
}
