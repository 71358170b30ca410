package blocklist_test

import (
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestAnImportIsHeldToItsPreview(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, list := t.Context(), s.create(blocklist.Settings{})
		must(feed(list, 0, 150).Commit(ctx))
		run := func(dryRun bool, expect string) (blocklist.ImportReport, error) {
			options := blocklist.ImportOptions{Source: "feed", Replace: true, For: time.Hour, DryRun: dryRun, Expect: expect}
			return fill(list.Import(options), 1, 152).Commit(ctx)
		}
		preview := must(run(true, "")).Preview
		want(t, "the source", preview.Source, "feed")
		want(t, "shortened", [2]int{preview.Shortened, len(preview.Shortenings)}, [2]int{149, 100})
		want(t, "removals", len(preview.Removals), 1)
		want(t, "the removal", preview.Removals[0].Value, address(0))

		// The counts stay as they were, but another ban would go.
		must(list.Remove(ctx, ip(address(0))))
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address(500), Source: "feed"}))
		wantError(t, errorOf(run(false, preview.Fingerprint)), blocklist.ErrInvalid)
		want(t, "the unseen ban", blocked(t, list, address(500)), true)
		want(t, "a new ban", blocked(t, list, address(151)), false)

		preview = must(run(true, "")).Preview
		must(list.Ban(ctx, ip(address(600)))) // Another source's is no concern of the import.
		done := must(run(false, preview.Fingerprint))
		want(t, "added and removed", [2]int{done.Added, done.Removed}, [2]int{2, 1})
		s.clock.pass(time.Minute)
		again := must(run(false, preview.Fingerprint))
		want(t, "the differences of a repeat", again.Added+again.Changed+again.Removed, 0)
	})
}

func TestThePreviewOfAListToBeCreatedHolds(t *testing.T) {
	s, _ := alone(t, "")
	ctx, list := t.Context(), s.open().List(blocklist.DefaultList)
	held := blocklist.ImportOptions{Expect: must(fill(list.Import(blocklist.ImportOptions{DryRun: true}), 0, 20).Commit(ctx)).Preview.Fingerprint}
	wantError(t, errorOf(fill(list.Import(held), 1, 21).Commit(ctx)), blocklist.ErrInvalid)
	want(t, "added", must(fill(list.Import(held), 0, 20).Commit(ctx)).Added, 20)
}
