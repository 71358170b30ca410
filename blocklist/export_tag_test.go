package blocklist_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestAnExportsTagHoldsUntilAChangeOrAnExpiry(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list, tag := t.Context(), s.create(blocklist.Settings{}), ""
		export := func(what string, format blocklist.Format, wanted string) {
			t.Helper()
			var file strings.Builder
			done := must(s.list().ExportIfChanged(ctx, &file, format, blocklist.Filter{}, "other", tag))
			if done.Unchanged {
				file.WriteString("unchanged")
			}
			tag = done.Tag
			want(t, what, file.String(), wanted)
		}
		export("at first", blocklist.HAProxy, "")
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.0/31", For: time.Hour}))
		must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1", For: time.Minute}))
		export("after changes", blocklist.HAProxy, "192.0.2.0\n")
		s.clock.pass(59 * time.Second)
		export("before an expiry", blocklist.HAProxy, "unchanged")
		s.clock.pass(time.Second)
		export("after the allowance's", blocklist.HAProxy, "192.0.2.0/31\n")
		export("in another format", blocklist.Plain, "192.0.2.0/31\n")
		s.clock.pass(time.Hour)
		export("after the ban's", blocklist.Plain, "")
	})
}
