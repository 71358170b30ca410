package blocklist_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestAChangeCanKeepWhatIsStronger(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		lasting := func(term time.Duration) blocklist.Change {
			return blocklist.Change{Kind: blocklist.IP, Value: address(1), For: term, KeepStronger: true}
		}
		must(list.Ban(ctx, lasting(time.Hour)))
		wantError(t, errorOf(list.Ban(ctx, lasting(time.Minute))), blocklist.ErrStronger)
		must(list.Ban(ctx, lasting(0)))
		wantError(t, errorOf(list.Ban(ctx, lasting(time.Hour))), blocklist.ErrStronger)
		must(list.Allow(ctx, lasting(time.Hour)))
		wantError(t, errorOf(list.Ban(ctx, lasting(0))), blocklist.ErrStronger)
		wantError(t, errorOf(list.Allow(ctx, lasting(time.Minute))), blocklist.ErrStronger)
		want(t, "the revision", must(list.Info(ctx)).Revision, 3)
	})
}
