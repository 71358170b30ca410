package blocklist_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestACheckWithoutAScriptMissesNothing(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, server *redistest.Server) {
		ctx, writer, proxy := t.Context(), s.create(blocklist.Settings{}), redistest.StartProxy(t, server.Addr)
		var scripts atomic.Int64
		proxy.DropReply(func(request []byte) bool { scripts.Add(int64(bytes.Count(request, []byte("eval")))); return false })
		checker := s.openBehind(proxy).List("bans")
		// Each change is first met by a process that knows only the marker from before it.
		expect := func(after, address string, banned bool) {
			t.Helper()
			want(t, "a check after "+after, blocked(t, checker, address), banned)
		}
		expect("the creation", address(1), false)

		before := scripts.Load()
		must(writer.Ban(ctx, ip(address(1))))
		expect("a ban", address(1), true)
		must(writer.Remove(ctx, ip(address(1))))
		expect("an unban", address(1), false)
		want(t, "the scripts run", scripts.Load()-before, 0)

		must(feed(writer, 0, 1200).Commit(ctx))
		expect("a split", address(1199), true)
		for _, network := range []string{"12.0.0.0/24", "13.0.0.0/16", "14.0.0.0/8"} {
			must(writer.Ban(ctx, ip(network)))
			expect("the first range of its length", network[:2]+".0.0.7", true)
		}

		finish := hold(s, server, `"tidying":"1"`, func(other *blocklist.List) error { return errorOf(feed(other, 150, 1350).Commit(ctx)) })
		expect("an import that the pages lack", address(1349), true)
		expect("an import that the pages lack", address(0), false)
		finish()
		expect("its reconciliation", address(1349), true)
		before = scripts.Load()
		expect("its reconciliation", address(0), false)
		want(t, "the scripts run", scripts.Load()-before, 0)

		if s.database == nil {
			s.do("del", keyPrefix+"list")
			wantError(t, errorOf(checker.Blocked(ctx, visitorOf(blocklist.IP, address(0)))), blocklist.ErrDamaged)
		}
	})
}
