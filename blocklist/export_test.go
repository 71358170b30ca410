package blocklist_test

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestAnExportBansNothingThatIsAllowed(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(load(t, list, `kind,value,action,source
ip,192.0.2.0/24,ban,feed
ip,192.0.2.20,ban,feed
ip,192.0.2.128/25,ban,other
ip,198.51.100.1-198.51.100.2,ban,feed
ip,2001:db8::/126,ban,feed
ip,2001:db8::3,allow,feed
ip,192.0.2.16/28,allow,office
user,7,ban,feed
user,8,ban,feed
user,0.0.0.0/0,ban,feed
user,7,allow,office
device,7,ban,feed
`, importOptions{WithAllowances: true}, fileOptions{}))
		const (
			pieces = "192.0.2.0/28 192.0.2.32/27 192.0.2.64/26 192.0.2.128/25 198.51.100.1-198.51.100.2 2001:db8::/127 2001:db8::2"
			denied = "deny 192.0.2.0/28; deny 192.0.2.32/27; deny 192.0.2.64/26; deny 192.0.2.128/25; deny 198.51.100.1; deny 198.51.100.2; "
		)
		for _, c := range []struct {
			format blocklist.Format
			filter blocklist.Filter
			want   string
		}{
			{blocklist.Plain, blocklist.Filter{}, pieces + " 8 7"},
			{blocklist.Plain, blocklist.Filter{Kind: blocklist.IP, Source: "feed", Action: blocklist.Ban}, pieces},
			{blocklist.Plain, blocklist.Filter{Kind: blocklist.User, Source: "feed"}, "0.0.0.0/0 8"},
			{blocklist.Plain, blocklist.Filter{Kind: blocklist.Device}, "7"},
			{blocklist.Nginx, blocklist.Filter{}, "allow 192.0.2.16/28; allow 2001:db8::3; deny 192.0.2.0/24; deny 192.0.2.20; deny 192.0.2.128/25; " +
				"deny 198.51.100.1; deny 198.51.100.2; deny 2001:db8::/126;"},
			{blocklist.Nginx, blocklist.Filter{Source: "feed"}, "allow 2001:db8::3; " + denied + "deny 2001:db8::/126;"},
			{blocklist.Nginx, blocklist.Filter{Action: blocklist.Ban}, denied + "deny 2001:db8::/127; deny 2001:db8::2;"},
		} {
			var file strings.Builder
			_, _, err := list.Export(ctx, &file, c.format, c.filter)
			wantError(t, err, nil)
			want(t, string(c.format), strings.Join(strings.Fields(file.String()), " "), c.want)
		}
	})
}

func TestPlainSetsHoldNothingAllowedAndSayWhatTheyLack(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{PlainSets: true})
		members := func() int64 { return s.client.SCard(ctx, keyPrefix+"ip").Val() }
		want(t, "an import's ranges", must(load(t, list, lines("192.0.2.%d", 0, 200)+"203.0.113.0/24\n", importOptions{}, fileOptions{})).NotInPlainSets, 1)
		must(list.Allow(ctx, ip("192.0.2.0/28")))
		want(t, "after an allowed range", members(), 184)
		must(load(t, list, lines("198.51.100.%d", 0, 150)+"192.0.2.16/28\n192.0.2.99\n", importOptions{Source: "partners"}, fileOptions{Allow: true}))
		want(t, "after an import of allowances", members(), 167)

		want(t, "a range", must(list.Ban(ctx, ip("198.18.0.0/24"))).NotInPlainSet, true)
		want(t, "an address", must(list.Ban(ctx, ip("198.18.0.1"))).NotInPlainSet, false)
		want(t, "an address left to its range", must(list.Remove(ctx, ip("198.18.0.1"))).NotInPlainSet, true)
		want(t, "a list with no sets", must(s.open().List(blocklist.DefaultList).Ban(ctx, ip("198.18.0.0/24"))).NotInPlainSet, false)
	})
}
